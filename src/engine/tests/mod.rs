//! Model-based tests of the store against in-memory references, under fault injection and random actions.

mod event_reference;
mod events;
mod fault_injection;
mod generators;
mod harness;
mod library;
mod random_actions;
mod reference;
