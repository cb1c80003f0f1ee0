//! The writer lock: an advisory file lock, which the operating system releases when its process dies.

use std::{
    fmt::Display,
    fs::{self, File, TryLockError},
    io::{Seek, Write},
    thread,
    time::Duration,
};

use super::options::IfLocked;
use crate::{
    Error, Progress, Result,
    error::{WithPath, check_not_stopped},
    store::directory::{StoreDirectory, private_file_options},
};

/// The lock is polled, because a blocking call could not be cancelled.
const POLL_INTERVAL: Duration = Duration::from_millis(5);

pub struct WriterLock(File);

/// Unlocks explicitly, since closing the file does not release the lock while a forked child has the descriptor.
impl Drop for WriterLock {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

impl WriterLock {
    /// Returns `None` if the previous holder deleted the lock file with its empty store. The caller should retry.
    pub fn acquire(directory: &StoreDirectory, if_locked: IfLocked, progress: &dyn Progress) -> Result<Option<Self>> {
        let path = directory.lock_path();
        let file = private_file_options().open(&path).with_path(&path)?;
        let try_lock = || match file.try_lock() {
            Ok(()) => Ok(true),
            Err(TryLockError::WouldBlock) => Ok(false),
            Err(TryLockError::Error(cause)) => Err(cause).with_path(&path),
        };
        if !try_lock()? {
            let contents = fs::read_to_string(&path).unwrap_or_default();
            let holder = contents.lines().next().unwrap_or("starting").trim();
            if if_locked == IfLocked::Fail {
                return Err(Error::Locked { holder: holder.to_owned() });
            }
            report_lock_wait(holder, progress);
            while !try_lock()? {
                check_not_stopped(progress)?;
                thread::sleep(POLL_INTERVAL);
            }
        }
        #[cfg(unix)]
        if std::os::unix::fs::MetadataExt::nlink(&file.metadata().with_path(&path)?) == 0 {
            return Ok(None);
        }
        let lock = Self(file);
        lock.set_holder_label("starting");
        Ok(Some(lock))
    }

    /// Writes `operation` and the process id to the lock file, for waiting writers to display. Errors are ignored.
    pub fn set_holder_label(&self, operation: impl Display) {
        let mut file = &self.0;
        let label = format!("{:<40}\n", format!("{operation}, process {}", std::process::id()));
        let _ = file.rewind().and_then(|()| file.write_all(label.as_bytes()));
    }
}

pub fn report_lock_wait(holder: &str, progress: &dyn Progress) {
    progress.notice(&format!("waiting for another writer ({holder})"));
    progress.phase("wait", 0);
}
