//! Numbers and times, read from text and written to it.

pub mod number;
mod scanner;
pub mod time;
