//! What a read gives, in any format.

use std::io;

use crate::error::Error;
use crate::record::Format;

pub const MAX_RECORD: usize = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// A file's header has been read. It is `resumed` if it is the one the last run stopped in.
    Opened {
        resumed: bool,
    },
    /// What comes next is the row that the last run left unfinished.
    Leftover,
    Row,
    /// Nothing yet, but more may come.
    Quiet,
    End,
}

/// Where a record is, for a message.
pub fn place(format: Option<Format>, name: &str, line: u64) -> String {
    format!("{name}, {} {line}", if format == Some(Format::Parquet) { "row" } else { "line" })
}

pub fn cannot_read(error: io::Error) -> Error {
    Error::input(format_args!("cannot read it: {error}"))
}

pub fn too_long() -> Error {
    Error::row("the record is longer than 16 MiB, which is the limit; look for an unclosed quote")
}
