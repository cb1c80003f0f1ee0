//! Tests of `ingest`: its flags, the files that it reads, and the identity of their rows.

mod command;
mod dumps;
mod exports;
mod guests;
mod identity;
mod order_files;
