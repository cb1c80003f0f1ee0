//! The timeout for slow clients.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::time::{Instant, sleep_until};

/// Runs while the server waits for the client to read the last response and send all of its next request.
pub struct ClientTimer {
    /// `None` while paused.
    start_time: Mutex<Option<Instant>>,
}

impl ClientTimer {
    /// The timer starts at once.
    pub fn new() -> Self {
        Self { start_time: Mutex::new(Some(Instant::now())) }
    }

    pub fn pause_timer(&self) {
        *self.lock_start_time() = None;
    }

    pub fn restart_timer(&self) {
        *self.lock_start_time() = Some(Instant::now());
    }

    /// Completes once the timer has run for `timeout` with no pause or restart.
    pub async fn wait_for_timeout(&self, timeout: Duration) {
        loop {
            let start_time = *self.lock_start_time();
            match start_time.unwrap_or_else(Instant::now) + timeout {
                deadline if deadline <= Instant::now() => return,
                deadline => sleep_until(deadline).await,
            }
        }
    }

    fn lock_start_time(&self) -> MutexGuard<'_, Option<Instant>> {
        self.start_time.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
