//! Tracks how long the store has been unavailable, to decide whether a failed query is retried.

use std::{
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

/// Queries are retried for this long after the first failure, because another store may be moving to the same path.
const GRACE_PERIOD: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct OutageTracker {
    outage: Mutex<Option<Outage>>,
    /// Mirrors `outage.is_some()`, so that a successful query takes no lock.
    has_outage: AtomicBool,
}

/// A period in which every query has failed with a store error.
struct Outage {
    start_time: Instant,
    has_expired: bool,
}

pub enum FailureAction {
    Retry,
    /// The grace period is over. `is_first` is true once in each outage.
    Fail {
        is_first: bool,
    },
}

impl OutageTracker {
    pub fn has_outage(&self) -> bool {
        self.has_outage.load(Ordering::Relaxed)
    }

    /// Starts an outage, or continues the current one.
    pub fn record_failure(&self) -> FailureAction {
        let mut outage = self.outage.lock().unwrap_or_else(PoisonError::into_inner);
        let outage = outage.get_or_insert_with(|| Outage { start_time: Instant::now(), has_expired: false });
        self.has_outage.store(true, Ordering::Relaxed);
        if outage.start_time.elapsed() < GRACE_PERIOD {
            FailureAction::Retry
        } else {
            FailureAction::Fail { is_first: !std::mem::replace(&mut outage.has_expired, true) }
        }
    }

    pub fn end_outage(&self) {
        let mut outage = self.outage.lock().unwrap_or_else(PoisonError::into_inner);
        self.has_outage.store(false, Ordering::Relaxed);
        *outage = None;
    }
}
