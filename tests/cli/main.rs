//! End-to-end tests that run the binary on stores in temporary directories.

mod damage;
mod erasure;
mod evaluation;
mod formats;
mod harness;
#[cfg(feature = "serve")]
mod http;
mod ingest;
#[cfg(target_os = "linux")]
mod memory;
mod next;
mod orders;
mod output;
mod queries;
mod reader_methods;
#[cfg(feature = "serve")]
mod serve;
#[cfg(feature = "serve")]
mod serve_guards;
mod sharing;
#[cfg(unix)]
mod soak;
mod storefront;
mod undo;
