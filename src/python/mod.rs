//! The native module of the Python package in `parvecmf/`. Requests and summaries cross between the two as JSON, and
//! tables as Arrow data.

mod arguments;
mod call;
mod errors;
mod exports;
mod store;
mod tables;

#[pyo3::pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use super::store::Store;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Runs a command line and returns its exit code.
    #[pyfunction]
    fn main(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
        py.detach(|| crate::cli::main(arguments))
    }
}
