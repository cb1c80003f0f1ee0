//! Starts the runtime and the listener, and shuts down on a signal.

use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use parvecmf::Reader;
use tokio::{net::TcpListener, runtime};

use super::{config::ServerConfig, connections::accept_until, service::Service};

/// How often the server releases stale files and cache entries, even when idle.
const CLEANUP_INTERVAL: Duration = Duration::from_millis(500);

/// Serves until SIGTERM or Ctrl-C, and then finishes the requests in flight.
pub fn run_server(
    reader: Reader,
    config: ServerConfig,
    on_listening: impl FnOnce(SocketAddr) -> io::Result<()>,
) -> io::Result<()> {
    // The first query migrates a store of an older format, so run one before any request can wait on it. If it fails,
    // requests get the same error as a 503.
    let _ = reader.trained_at();
    let thread_count = rayon::current_num_threads();
    // Each thread that runs a query holds a SQLite connection, so this also bounds the number of open files.
    let runtime = runtime::Builder::new_multi_thread()
        .worker_threads(thread_count)
        .max_blocking_threads(thread_count + 2)
        .enable_all()
        .build()?;
    runtime.block_on(async {
        let (listener, shutdown) = (TcpListener::bind(config.address).await?, listen_for_shutdown()?);
        let service = Arc::new(Service::new(reader, config)?);
        let cleanup_service = service.clone();
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(CLEANUP_INTERVAL).await;
                let cleanup_service = cleanup_service.clone();
                let _ = tokio::task::spawn_blocking(move || cleanup_service.release_stale_resources()).await;
            }
        });
        on_listening(listener.local_addr()?)?;
        accept_until(shutdown, listener, service).await;
        Ok(())
    })
}

/// The signal handlers are installed before this returns, so no signal is missed.
#[cfg(unix)]
fn listen_for_shutdown() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn listen_for_shutdown() -> io::Result<impl Future<Output = ()>> {
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}
