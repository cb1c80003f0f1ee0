//! The commands that send a `Request`.

pub mod audience;
pub mod predict;
pub mod recommend;
pub mod similar;
pub mod together;
