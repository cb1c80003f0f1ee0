//! The commands that print a store's state and contents.

pub mod export;
pub mod status;
