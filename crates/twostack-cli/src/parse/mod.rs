//! Cells, numbers and times, read from text and written to it. Nothing here guesses.

pub mod delimited;
pub mod log;
pub mod number;
pub mod pattern;
mod scanner;
pub mod time;
