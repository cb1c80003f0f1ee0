//! The `parvecmf` command: a thin layer over the library.

mod cli;
#[cfg(feature = "serve")]
mod serve;

fn main() -> std::process::ExitCode {
    cli::main(std::env::args_os()).into()
}
