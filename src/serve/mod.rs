//! The read-only HTTP API. A request passes from `connections` to `service`, which applies `guard`, `routes`, `cache`,
//! `parameters` and `limits`, and then encodes the answer in `response`.

mod cache;
mod client_timer;
mod config;
mod connections;
mod guard;
mod limits;
mod metrics;
mod openapi;
mod outage;
mod parameters;
mod response;
mod routes;
mod server;
mod service;

pub use config::ServerConfig;
pub use guard::Guard;
pub use server::run_server;
