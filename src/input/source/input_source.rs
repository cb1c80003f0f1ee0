//! The inputs that rows can be read from.

use std::{
    fmt,
    path::{Path, PathBuf},
};

/// An input to read rows from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    /// A file, an archive or a directory.
    Path(PathBuf),
    /// Standard input.
    Stdin,
    /// An in-memory table.
    #[cfg(feature = "arrow")]
    Frame(super::frame::Frame),
}

impl From<PathBuf> for Source {
    /// `-` is standard input.
    fn from(path: PathBuf) -> Self {
        if path.as_os_str() == "-" { Self::Stdin } else { Self::Path(path) }
    }
}

impl From<&Path> for Source {
    /// `-` is standard input.
    fn from(path: &Path) -> Self {
        path.to_owned().into()
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(path) => path.display().fmt(f),
            Self::Stdin => f.pad("standard input"),
            #[cfg(feature = "arrow")]
            Self::Frame(frame) => f.pad(&frame.name),
        }
    }
}
