//! The one error type: what happened, why, and what to do next.

use std::{fmt, io};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The exit codes that scripts rely on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    BadInput = 2,
    NoFit = 3,
    Problems = 4,
    RunFailed = 125,
    CannotExecute = 126,
    CommandNotFound = 127,
}

#[derive(Clone, Debug)]
pub struct Error {
    /// A stable name for scripts, reported by `--json`.
    pub id: &'static str,
    pub exit: Exit,
    pub message: String,
    pub details: Vec<String>,
    pub hints: Vec<String>,
}

impl Error {
    pub fn new(exit: Exit, id: &'static str, message: impl Into<String>) -> Self {
        Self { id, exit, message: message.into(), details: Vec::new(), hints: Vec::new() }
    }

    pub fn failed(id: &'static str, message: impl Into<String>) -> Self {
        Self::new(Exit::Failed, id, message)
    }

    pub fn bad_input(id: &'static str, message: impl Into<String>) -> Self {
        Self::new(Exit::BadInput, id, message)
    }

    #[must_use]
    pub fn detail(mut self, detail: impl fmt::Display) -> Self {
        self.details.extend(detail.to_string().lines().map(str::to_owned));
        self
    }

    #[must_use]
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hints.push(hint.into());
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.details.iter().try_for_each(|detail| write!(f, "\n  {detail}"))
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        use io::ErrorKind::{PermissionDenied, QuotaExceeded, ReadOnlyFilesystem, StorageFull};

        // Our readers hand their errors through decoders wrapped in `io::Error`.
        if let Some(ours) = error.get_ref().and_then(|inner| inner.downcast_ref::<Self>()) {
            return ours.clone();
        }
        match error.kind() {
            StorageFull | QuotaExceeded => Self::failed("disk-full", "the disk is full")
                .detail(error)
                .hint("free some space (`cudaenv gc` may help), or set CUDAENV_HOME to a larger disk"),
            PermissionDenied | ReadOnlyFilesystem => Self::failed("permission-denied", error.to_string())
                .hint("check who owns it, or set CUDAENV_HOME to a folder of your own"),
            _ => Self::failed("io", error.to_string()),
        }
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::other(error)
    }
}
