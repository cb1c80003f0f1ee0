//! Fault injection. Every write step calls [`fail_point`], so that tests can fail each step in turn.

use crate::Result;

#[cfg(not(test))]
#[inline(always)]
pub fn fail_point(_name: &'static str) -> Result<()> {
    Ok(())
}

#[cfg(test)]
thread_local! {
    /// The number of fail points that still succeed on this thread. All later ones fail, which simulates a crash.
    pub static STEPS_UNTIL_FAILURE: std::cell::Cell<Option<u32>> = const { std::cell::Cell::new(None) };
}

#[cfg(test)]
pub fn fail_point(name: &'static str) -> Result<()> {
    let remaining_steps = STEPS_UNTIL_FAILURE.get();
    STEPS_UNTIL_FAILURE.set(remaining_steps.map(|steps| steps.saturating_sub(1)));
    match remaining_steps {
        Some(0) => Err(crate::Error::Io { path: name.into(), cause: std::io::ErrorKind::StorageFull.into() }),
        _ => Ok(()),
    }
}
