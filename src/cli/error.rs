//! Command errors and their exit codes.

use std::io;

use parvecmf::{Error, input::InputError};

use super::hints::format_error;

pub type Result<T = (), E = CliError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum CliError {
    #[error("{}", format_error(.0))]
    Library(#[from] Error),
    /// Invalid arguments that neither clap nor the library detects.
    #[error("{0}")]
    Usage(String),
    #[error("cannot write the output: {0}")]
    Output(#[from] io::Error),
    #[error("{0}")]
    Other(String),
}

impl CliError {
    /// 2 for invalid arguments, and 1 for any other failure.
    pub fn to_exit_code(&self) -> u8 {
        if matches!(self, Self::Usage(_) | Self::Library(Error::Invalid(_))) { 2 } else { 1 }
    }
}

impl From<InputError> for CliError {
    fn from(error: InputError) -> Self {
        Self::Library(error.into())
    }
}
