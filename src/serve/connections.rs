//! The accept loop: the connection limit, client timeouts and graceful shutdown.

use std::{pin::pin, sync::Arc, time::Duration};

use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::{
    net::{TcpListener, TcpStream},
    sync::{OwnedSemaphorePermit, Semaphore, watch},
    time::{sleep, timeout},
};

use super::{
    client_timer::ClientTimer,
    limits::MAX_HEAD_BYTES,
    response::{HttpError, HttpResponse},
    service::Service,
};

/// This many connections over the limit at a time get a 503 response. Further ones are closed with no response.
const MAX_REJECTING_CONNECTIONS: usize = 32;
const REJECTION_TIMEOUT: Duration = Duration::from_secs(1);
/// `accept` fails when file descriptors run out, so an immediate retry would spin.
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(250);

pub async fn accept_until(shutdown: impl Future<Output = ()>, listener: TcpListener, service: Arc<Service>) {
    let max_connections = service.config.max_connections;
    let (connection_permits, rejection_permits) =
        (Arc::new(Semaphore::new(max_connections as usize)), Arc::new(Semaphore::new(MAX_REJECTING_CONNECTIONS)));
    let (mut shutdown, (shutdown_notice, _)) = (pin!(shutdown), watch::channel(()));
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            () = &mut shutdown => break,
        };
        let stream = match accepted {
            Ok((stream, _)) => stream,
            Err(cause) => {
                service.config.log.warning(&format!("cannot accept a connection: {cause}"));
                sleep(ACCEPT_RETRY_DELAY).await;
                continue;
            }
        };
        if let Ok(permit) = connection_permits.clone().try_acquire_owned() {
            tokio::spawn(serve_connection(stream, service.clone(), shutdown_notice.subscribe(), permit));
            continue;
        }
        service.metrics.refused_connections.inc();
        if let Ok(permit) = rejection_permits.clone().try_acquire_owned() {
            tokio::spawn(reject_connection(stream, max_connections, permit));
        }
    }
    drop(listener);
    shutdown_notice.send_replace(());
    let _ = connection_permits.acquire_many(max_connections).await;
}

async fn serve_connection(
    stream: TcpStream,
    service: Arc<Service>,
    mut shutdown_notice: watch::Receiver<()>,
    _: OwnedSemaphorePermit,
) {
    let _ = stream.set_nodelay(true);
    let timer = ClientTimer::new();
    let handler = service_fn(|request| async {
        let response = service.handle_request(request, &timer).await;
        timer.restart_timer();
        Ok::<_, !>(response)
    });
    let mut http = http1::Builder::new();
    let mut connection =
        pin!(http.max_buf_size(MAX_HEAD_BYTES).half_close(true).serve_connection(TokioIo::new(stream), handler));
    let mut client_timeout = pin!(timer.wait_for_timeout(service.config.timeout));
    service.metrics.connections.inc();
    loop {
        tokio::select! {
            _ = connection.as_mut() => break,
            () = &mut client_timeout => break,
            Ok(()) = shutdown_notice.changed() => connection.as_mut().graceful_shutdown(),
        }
    }
    service.metrics.connections.dec();
}

async fn reject_connection(stream: TcpStream, max_connections: u32, _: OwnedSemaphorePermit) {
    let handler = service_fn(|_| async move {
        Ok::<_, !>(HttpResponse::from(HttpError::service_unavailable(format!(
            "the limit of {max_connections} connections is reached"
        ))))
    });
    let connection = http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), handler);
    let _ = timeout(REJECTION_TIMEOUT, connection).await;
}
