//! `serve`.

use std::{
    env,
    io::{self, Write},
    net::{SocketAddr, ToSocketAddrs},
    time::Duration,
};

use clap::{Args, value_parser};

use super::{
    context::Context,
    error::{CliError, Result},
};
use crate::serve::{self, Guard, ServerConfig};

/// The token is not a flag, because every user of a machine can read a process's command line.
const TOKEN_VARIABLE: &str = "PARVECMF_TOKEN";

/// Answer queries over HTTP, from the newest model; requests never modify the store
#[derive(Args)]
#[command(after_help = "If PARVECMF_TOKEN is set, every request needs `Authorization: Bearer` and its value.

Example:
  parvecmf serve &
  curl 'http://127.0.0.1:7700/recommend?user=ann&n=10&max_price=20'")]
pub struct ServeCommand {
    /// Port 0 selects a free port; a non-loopback address requires PARVECMF_TOKEN
    #[arg(long, default_value = "127.0.0.1:7700", value_name = "ADDRESS", value_parser = parse_address)]
    listen: SocketAddr,
    /// Maximum number of open connections
    #[arg(long, default_value_t = 512, value_name = "N", value_parser = value_parser!(u32).range(1..=100_000))]
    max_connections: u32,
    /// Size of the response cache, which is cleared when the store changes; 0 disables it
    #[arg(long, default_value_t = 64, value_name = "MB", value_parser = value_parser!(u64).range(..=1_000_000))]
    cache: u64,
    /// Close a connection that takes longer to read a response and send its next request
    #[arg(long, default_value_t = 10, value_name = "SECONDS", value_parser = value_parser!(u64).range(1..=86_400))]
    timeout: u64,
}

fn parse_address(text: &str) -> Result<SocketAddr, String> {
    let address = text.to_socket_addrs().ok().and_then(|addresses| addresses.min_by_key(SocketAddr::is_ipv6));
    address.ok_or_else(|| "expected a host and a port, such as 127.0.0.1:7700".into())
}

impl ServeCommand {
    pub fn run_command(self, context: &mut Context) -> Result {
        let Self { listen: address, max_connections, cache, timeout } = self;
        let token = env::var_os(TOKEN_VARIABLE).map(|token| token.to_string_lossy().into_owned());
        let guard = Guard::new(address.ip(), token.as_deref())
            .map_err(|requirement| CliError::Usage(format!("{TOKEN_VARIABLE} {requirement}")))?;
        let (timeout, log) = (Duration::from_secs(timeout), context.terminal.clone());
        let print_address = |address| writeln!(io::stdout(), "listening on http://{address}");
        // Migrate before listening, so that no request waits for it and a failure ends the command.
        context.migrate_store()?;
        serve::run_server(
            context.open_reader()?,
            ServerConfig { address, guard, max_connections, cache_bytes: cache * 1_000_000, timeout, log },
            print_address,
        )
        .map_err(|cause| CliError::Other(format!("cannot serve on {address}: {cause}")))
    }
}
