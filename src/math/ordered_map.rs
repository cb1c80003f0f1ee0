//! A parallel map whose results are consumed in input order while later inputs are still being processed.

use std::{
    collections::BTreeMap,
    sync::{
        atomic::{AtomicUsize, Ordering},
        mpsc,
    },
};

/// Applies `compute` to each of `inputs` in parallel, and passes the results to `consume` in order on the calling
/// thread. That thread also computes whenever no result is ready, so the number of busy threads never exceeds the pool
/// size. Each thread has one scratch value `S`.
pub fn map_in_order<I: Sync, S: Default, R: Send, E>(
    inputs: &[I],
    compute: impl Fn(&mut S, &I) -> R + Sync,
    mut consume: impl FnMut(&I, R) -> Result<(), E>,
) -> Result<(), E> {
    // A single input does not justify starting the thread pool.
    if let [single_input] = inputs {
        return consume(single_input, compute(&mut S::default(), single_input));
    }
    let next_index = AtomicUsize::new(0);
    let compute_next = |scratch: &mut S| {
        let index = next_index.fetch_add(1, Ordering::Relaxed);
        Some((index, compute(scratch, inputs.get(index)?)))
    };
    rayon::in_place_scope(|scope| {
        let (sender, receiver) = mpsc::channel();
        for sender in vec![sender; rayon::current_num_threads().min(inputs.len()).saturating_sub(1)] {
            let compute_next = &compute_next;
            scope.spawn(move |_| {
                let mut scratch = S::default();
                while compute_next(&mut scratch).is_some_and(|completed| sender.send(completed).is_ok()) {}
            });
        }
        let (mut scratch, mut ready_results) = (S::default(), BTreeMap::new());
        for (index, input) in inputs.iter().enumerate() {
            while !ready_results.contains_key(&index) {
                // `recv` fails only if another thread panicked, and the scope propagates that panic.
                let completed =
                    receiver.try_recv().ok().or_else(|| compute_next(&mut scratch)).or_else(|| receiver.recv().ok());
                let Some((result_index, result)) = completed else { return Ok(()) };
                ready_results.insert(result_index, result);
            }
            ready_results.remove(&index).into_iter().try_for_each(|result| consume(input, result))?;
        }
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_are_consumed_in_order_until_first_error() {
        for thread_count in [1, 2, 5] {
            let (inputs, mut consumed) = (Vec::from_iter(0..300u64), Vec::new());
            let compute_with_delay = |(): &mut (), &input: &u64| {
                (0..input % 7 * 1000).map(std::hint::black_box).min().map_or(input, |zero| input + zero)
            };
            let consume = |&input: &u64, result| {
                consumed.push(result);
                if input == 200 { Err(input) } else { Ok(()) }
            };
            let pool = rayon::ThreadPoolBuilder::new().num_threads(thread_count).build().unwrap();
            assert_eq!(pool.install(|| map_in_order(&inputs, compute_with_delay, consume)), Err(200));
            assert_eq!(consumed, inputs[..=200]);
        }
    }
}
