//! Mapped rows to typed records: reviews, events, catalogue entries and id lists.

mod backlog;
pub mod catalog;
mod dump;
mod events;
pub mod id_lines;
mod item_column;
mod kind;
pub mod lists;
pub mod parsed_row;
pub mod reader_event;
mod reviews;
pub mod rules;
pub mod stream;
#[cfg(test)]
mod tests;
mod variants;
