//! The settings of the server.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use parvecmf::Progress;

use super::guard::Guard;

pub struct ServerConfig {
    pub address: SocketAddr,
    pub guard: Guard,
    pub max_connections: u32,
    /// The capacity of the response cache. 0 disables it.
    pub cache_bytes: u64,
    /// How long a client may take to read a response and send its next request.
    pub timeout: Duration,
    /// Receives warnings about failures. They never contain an id or a query text.
    pub log: Arc<dyn Progress>,
}
