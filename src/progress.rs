//! Progress reporting and cancellation for long operations. The library itself never prints.

use std::{sync::Mutex, time::Instant};

/// Receives the progress of long operations. The default methods ignore it.
pub trait Progress: Send + Sync {
    /// A phase begins. `steps` is 0 when its length is unknown.
    fn phase(&self, _name: &'static str, _steps: u64) {}
    /// `steps` more steps of the current phase are complete.
    fn advance(&self, _steps: u64) {}
    /// An informational message, for example about a lock wait, a migration or a repair.
    fn notice(&self, _message: &str) {}
    /// A warning about the data, for example a duplicate dump. By default it is passed to [`Self::notice`].
    fn warning(&self, message: &str) {
        self.notice(message);
    }
    /// Whether to cancel the operation with [`Error::Stopped`](crate::Error::Stopped). Once it returns `true`, it
    /// must keep doing so.
    fn should_stop(&self) -> bool {
        false
    }
}

/// Ignores all progress.
pub struct Silent;

impl Progress for Silent {}

/// Forwards only cancellation, for an operation that is nested in one step of another.
pub(crate) struct MutedProgress<'a>(pub &'a dyn Progress);

impl Progress for MutedProgress<'_> {
    fn should_stop(&self) -> bool {
        self.0.should_stop()
    }
}

/// Forwards progress and measures the duration of each phase.
pub(crate) struct PhaseTimer<'a> {
    inner: &'a dyn Progress,
    phase_starts: Mutex<Vec<(&'static str, Instant)>>,
}

impl<'a> PhaseTimer<'a> {
    pub fn new(inner: &'a dyn Progress) -> Self {
        Self { inner, phase_starts: Mutex::default() }
    }

    /// Returns the name and duration in seconds of each phase, in order.
    pub fn into_phase_seconds(self) -> Vec<(&'static str, f64)> {
        let starts = self.phase_starts.into_inner().unwrap_or_default();
        let ends = starts.iter().skip(1).map(|&(_, start)| start).chain([Instant::now()]);
        starts.iter().zip(ends).map(|(&(name, start), end)| (name, (end - start).as_secs_f64())).collect()
    }
}

impl Progress for PhaseTimer<'_> {
    fn phase(&self, name: &'static str, steps: u64) {
        if let Ok(mut starts) = self.phase_starts.lock() {
            starts.push((name, Instant::now()));
        }
        self.inner.phase(name, steps);
    }

    fn advance(&self, steps: u64) {
        self.inner.advance(steps);
    }

    fn notice(&self, message: &str) {
        self.inner.notice(message);
    }

    fn warning(&self, message: &str) {
        self.inner.warning(message);
    }

    fn should_stop(&self) -> bool {
        self.inner.should_stop()
    }
}
