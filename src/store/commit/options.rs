//! Options for opening a store for writing.

use std::sync::Arc;

use crate::{Progress, Silent};

/// What a writer does if the store does not exist.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum IfMissing {
    /// Fail with [`Error::NoStore`](crate::Error::NoStore).
    #[default]
    Fail,
    /// Create the store. It is removed again if nothing is written to it.
    Create,
}

/// What a writer does if another writer holds the lock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum IfLocked {
    /// Block until the lock is free.
    #[default]
    Wait,
    /// Fail with [`Error::Locked`](crate::Error::Locked).
    Fail,
}

/// How to open a [`Writer`](crate::Writer).
#[derive(Clone)]
pub struct WriterOptions {
    /// The behaviour if the store does not exist.
    pub if_missing: IfMissing,
    /// The behaviour if another writer holds the lock.
    pub if_locked: IfLocked,
    /// Receives the progress of the lock wait, of a migration and of all later operations.
    pub progress: Arc<dyn Progress>,
}

impl Default for WriterOptions {
    fn default() -> Self {
        Self { if_missing: IfMissing::default(), if_locked: IfLocked::default(), progress: Arc::new(Silent) }
    }
}
