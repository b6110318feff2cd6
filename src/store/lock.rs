//! File locks, which the kernel releases however a process ends.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;

use crate::ui::Ui;

#[derive(Clone, Copy)]
pub enum Mode {
    Shared,
    Exclusive,
}

/// Holds a lock until it is dropped.
#[derive(Debug)]
pub struct Guard {
    _file: File,
}

impl Guard {
    pub(super) fn take(path: &Path, mode: Mode, title: &str, ui: &Ui) -> io::Result<Self> {
        let file = open(path)?;
        let attempt = match mode {
            Mode::Shared => file.try_lock_shared(),
            Mode::Exclusive => file.try_lock(),
        };
        let outcome = match attempt {
            Ok(()) => Ok(()),
            Err(TryLockError::Error(error)) => Err(error),
            Err(TryLockError::WouldBlock) => {
                ui.say(format!("Waiting for another cudaenv to finish with {title}"));
                match mode {
                    Mode::Shared => file.lock_shared(),
                    Mode::Exclusive => file.lock(),
                }
            }
        };
        if let Err(error) = outcome {
            ui.debug(format!("going on without a lock on {title}: {error}"));
        }
        Ok(Self { _file: file })
    }

    /// Takes the lock unless somebody is seen to hold it.
    pub(super) fn try_take(path: &Path) -> io::Result<Option<Self>> {
        let file = open(path)?;
        Ok((!matches!(file.try_lock(), Err(TryLockError::WouldBlock))).then_some(Self { _file: file }))
    }
}

fn open(path: &Path) -> io::Result<File> {
    // NFS grants a lock only on a file that is open in the matching mode.
    let file = fs_err::OpenOptions::new().read(true).write(true).create(true).truncate(false).open(path)?;
    Ok(file.into_parts().0)
}
