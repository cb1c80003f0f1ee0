//! Runs an operation without the GIL, while the calling thread polls for progress and for Ctrl-C.

use std::{
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
        mpsc::{self, RecvTimeoutError},
    },
    time::Duration,
};

use parvecmf::{Error, Progress};
use pyo3::{exceptions::PyRuntimeError, prelude::*};

use super::errors::to_exception;

const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Buffers the progress of an operation for the calling thread, which is the only thread that runs Python code.
#[derive(Default)]
pub struct CallProgress {
    /// The name and the step count of the current phase.
    phase: Mutex<Option<(&'static str, u64)>>,
    completed_steps: AtomicU64,
    /// Pairs of a listener method's name and the message to pass to it.
    messages: Mutex<Vec<(&'static str, String)>>,
    is_stopped: AtomicBool,
}

impl Progress for CallProgress {
    fn phase(&self, name: &'static str, steps: u64) {
        *lock_mutex(&self.phase) = Some((name, steps));
        self.completed_steps.store(0, Relaxed);
    }

    fn advance(&self, steps: u64) {
        self.completed_steps.fetch_add(steps, Relaxed);
    }

    fn notice(&self, message: &str) {
        lock_mutex(&self.messages).push(("log_notice", message.to_owned()));
    }

    fn warning(&self, message: &str) {
        lock_mutex(&self.messages).push(("queue_warning", message.to_owned()));
    }

    fn should_stop(&self) -> bool {
        self.is_stopped.load(Relaxed)
    }
}

impl CallProgress {
    pub fn check_not_stopped(&self) -> Result<(), Error> {
        if self.should_stop() { Err(Error::Stopped) } else { Ok(()) }
    }

    pub fn forward_messages(&self, listener: &Bound<'_, PyAny>) -> PyResult<()> {
        let messages = std::mem::take(&mut *lock_mutex(&self.messages));
        messages.into_iter().try_for_each(|(method, message)| listener.call_method1(method, (message,)).map(drop))
    }

    fn poll_listener(&self, listener: &Bound<'_, PyAny>) -> PyResult<()> {
        listener.py().check_signals()?;
        self.forward_messages(listener)?;
        let Some((name, steps)) = *lock_mutex(&self.phase) else { return Ok(()) };
        listener.call_method1("show_progress", (name, self.completed_steps.load(Relaxed), steps)).map(drop)
    }
}

/// Runs `operation` on a new pool of `threads` threads, or one per core if it is 0. The pool is dropped afterwards,
/// because a forked child would inherit a global pool without its threads.
pub fn run_without_gil<T: Send>(
    listener: &Bound<'_, PyAny>,
    threads: usize,
    operation: impl FnOnce(&Arc<CallProgress>) -> Result<T, Error> + Send,
) -> PyResult<T> {
    let (py, progress) = (listener.py(), Arc::new(CallProgress::default()));
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
    let pool = pool.map_err(|cause| PyRuntimeError::new_err(cause.to_string()))?;
    let (unbound_listener, mut result, mut interruption) = (listener.as_unbound(), None, None);
    py.detach(|| {
        let (sender, receiver) = mpsc::channel();
        pool.in_place_scope(|scope| {
            let progress = &progress;
            scope.spawn(move |_| drop(sender.send(operation(progress))));
            result = loop {
                match receiver.recv_timeout(POLL_INTERVAL) {
                    Err(RecvTimeoutError::Timeout) if interruption.is_none() => {
                        interruption = Python::attach(|py| progress.poll_listener(unbound_listener.bind(py))).err();
                        progress.is_stopped.store(interruption.is_some(), Relaxed);
                    }
                    Err(RecvTimeoutError::Timeout) => {}
                    received => break received.ok(),
                }
            };
        });
    });
    if let (Some(_), Some(Err(Error::ModelBehind(_)))) = (&interruption, &result) {
        progress
            .warning("the change is stored, but the model is not updated yet; the next ingest() or train() updates it");
    }
    progress.forward_messages(listener)?;
    interruption.map_or_else(|| result.unwrap_or(Err(Error::Stopped)).map_err(|error| to_exception(&error)), Err)
}

pub fn lock_mutex<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
