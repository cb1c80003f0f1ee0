//! A producer-consumer pipeline that overlaps parsing with SQLite inserts.

use std::{ops::ControlFlow, sync::mpsc, thread};

use crate::{
    Progress, Result,
    error::check_not_stopped,
    input::{FileReport, InputError, ReaderCallback, ReaderEvent, Row},
};

/// Events are sent in chunks of this size, because waking the consumer costs as much as parsing many short rows.
const CHUNK_BYTES: usize = 128 << 10;
/// The channel's capacity, in chunks.
const MAX_QUEUED_CHUNKS: usize = 4;

/// Runs `produce` on a new thread, and passes its events to `consume` on the calling thread, in order.
pub fn run_pipeline<T: Send>(
    produce: impl FnOnce(ReaderCallback<'_, T>) -> Result<Vec<FileReport>, InputError> + Send,
    progress: &dyn Progress,
    count_text_bytes: fn(&T) -> usize,
    mut consume: impl FnMut(&ReaderEvent<T>) -> Result<()>,
) -> Result<Vec<FileReport>> {
    progress.phase("read", 0);
    let (sender, receiver) = mpsc::sync_channel(MAX_QUEUED_CHUNKS);
    thread::scope(|scope| {
        let producer = scope.spawn(move || {
            let (mut chunk, mut chunk_bytes) = (Vec::new(), 0);
            let reports = produce(&mut |event| {
                chunk_bytes += size_of_val(&event)
                    + match &event {
                        ReaderEvent::Row(Row::Good(row)) => count_text_bytes(row),
                        ReaderEvent::Row(Row::Bad(reject)) => reject.row.len(),
                        _ => 0,
                    };
                chunk.push(event);
                if chunk_bytes >= CHUNK_BYTES {
                    chunk_bytes = 0;
                    if sender.send(std::mem::take(&mut chunk)).is_err() {
                        return ControlFlow::Break(());
                    }
                }
                ControlFlow::Continue(())
            });
            // A send fails only if the consumer has failed, and the consumer reports that error.
            let _ = sender.send(chunk);
            reports
        });
        for chunk in receiver {
            chunk.iter().try_for_each(&mut consume)?;
            progress.advance(chunk.len() as u64);
            check_not_stopped(progress)?;
        }
        Ok(producer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?)
    })
}
