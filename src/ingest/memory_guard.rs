//! Stops an ingest early when the model update for its rows cannot fit in memory.

use crate::{Error, Result, Settings, input::ParsedRow, model::Workload, store::require_memory};

/// The number of rows between two estimates.
const CHECK_INTERVAL_ROWS: u64 = 16_384;

/// The state at the first estimate that exceeded the memory limit.
struct MemoryOverflow {
    row_count: u64,
    workload: Workload,
    limit_bytes: u64,
}

/// After an overflow, rows are only counted, so that the error can state the memory that the entire input needs.
#[derive(Default)]
pub struct MemoryGuard {
    row_count: u64,
    text_bytes: u64,
    overflow: Option<MemoryOverflow>,
}

impl MemoryGuard {
    pub fn has_overflowed(&self) -> bool {
        self.overflow.is_some()
    }

    /// `estimate_workload` returns the workload of the rows so far, `row` included, without their text.
    pub fn record_row(&mut self, row: &ParsedRow, settings: &Settings, estimate_workload: impl FnOnce() -> Workload) {
        self.row_count += 1;
        if let ParsedRow::Review(review) = row {
            self.text_bytes += (review.summary.len() + review.text.len()) as u64;
        }
        if self.has_overflowed() || !self.row_count.is_multiple_of(CHECK_INTERVAL_ROWS) {
            return;
        }
        let mut workload = estimate_workload();
        workload.text_bytes = self.text_bytes / self.row_count * workload.reviews;
        let min_bytes = workload.estimate_update_bytes(settings).min(workload.estimate_training_bytes(settings));
        if let Err(Error::NotEnoughMemory { limit, .. }) = require_memory(min_bytes) {
            self.overflow = Some(MemoryOverflow { row_count: self.row_count, workload, limit_bytes: limit });
        }
    }

    /// After an overflow, fails with the estimate extrapolated to all rows.
    pub fn finish(self, settings: &Settings) -> Result<()> {
        let Some(overflow) = self.overflow else { return Ok(()) };
        let workload = overflow.workload.scale_by(self.row_count as f64 / overflow.row_count as f64);
        // An input of this size usually triggers a retraining too.
        let needed = workload.estimate_update_bytes(settings).max(workload.estimate_training_bytes(settings));
        Err(Error::NotEnoughMemory { needed, limit: overflow.limit_bytes })
    }
}
