//! The types of a state file of version 1. They are frozen: postcard stores no names, so the order of
//! the fields and variants is the format. Version 2 shares those that it did not change.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::engine;

#[derive(Deserialize)]
pub struct Stored {
    pub job: Vec<String>,
    pub input: Progress,
    pub detected: DetectedFormat,
    pub engine: engine::stored::v1::Saved,
    pub rows: u64,
    pub output: Option<Written>,
    pub tested: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Progress {
    pub layout: Option<Layout>,
    pub bookmarks: Vec<Bookmark>,
    pub latest: Option<usize>,
    pub unfinished: Option<Unfinished>,
}

#[derive(Serialize, Deserialize)]
pub struct Layout {
    pub format: Format,
    pub delimiter: Option<u8>,
    pub names: Vec<String>,
    pub shown: usize,
}

#[derive(Serialize, Deserialize)]
pub enum Format {
    Csv,
    Tsv,
    Jsonl,
    Parquet,
    Numbers,
}

#[derive(Serialize, Deserialize)]
pub struct Bookmark {
    /// Empty once another file has taken the name.
    pub path: String,
    pub inode: Option<u64>,
    pub position: Position,
}

#[derive(Serialize, Deserialize)]
pub struct Position {
    /// In Parquet, the head is the last bytes of the file.
    pub head_len: usize,
    pub head: u32,
    pub offset: u64,
    pub tail: u32,
    pub line: u64,
    pub charset: Charset,
}

#[derive(Serialize, Deserialize)]
pub enum Charset {
    Unknown,
    Utf8,
    Windows1252,
}

#[derive(Serialize, Deserialize)]
pub struct Unfinished {
    pub row: Result<Record, String>,
    pub bookmark: usize,
    pub after: Position,
}

#[derive(Serialize, Deserialize)]
pub struct Record {
    pub text: Vec<u8>,
    pub cells: Vec<Cell>,
    pub verbatim: Verbatim,
    pub line: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Cell {
    pub start: usize,
    pub end: usize,
    pub kind: Kind,
}

#[derive(Serialize, Deserialize)]
pub enum Kind {
    Plain,
    Text,
    Number,
    Float32,
    Json,
    Null,
    Absent,
}

#[derive(Serialize, Deserialize)]
pub enum Verbatim {
    No,
    Delimited { delimiter: u8, len: usize },
    Object { len: usize },
}

#[derive(Serialize, Deserialize)]
pub struct DetectedFormat {
    pub mark: Settled<Mark>,
    pub order: Settled<Order>,
    pub count: Settled<Count>,
    pub zoned: Option<bool>,
    pub last: Option<i128>,
    pub repeats: BTreeMap<i128, Repeat>,
    pub zone: Option<String>,
    pub unseen: Vec<usize>,
}

#[derive(Serialize, Deserialize)]
pub struct Settled<T> {
    pub here: Option<T>,
    pub before: Option<T>,
}

#[derive(Serialize, Deserialize)]
pub enum Mark {
    Point,
    Comma,
}

#[derive(Serialize, Deserialize)]
pub enum Order {
    DayFirst,
    MonthFirst,
}

#[derive(Serialize, Deserialize)]
pub enum Count {
    Epoch(i128),
    Elapsed,
    Digits,
}

#[derive(Serialize, Deserialize)]
pub struct Repeat {
    pub change: Change,
    pub keys: BTreeMap<Vec<u8>, KeyTimes>,
    pub last_key: Vec<u8>,
    pub newest: i128,
    pub lag: i128,
    pub mingled: bool,
    pub open: u64,
    pub guessed: bool,
    pub told: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Change {
    pub at: i128,
    pub shift: i128,
    pub wall: i128,
}

#[derive(Serialize, Deserialize)]
pub struct KeyTimes {
    pub latest: i128,
    pub ties: u64,
    pub beat: Option<u64>,
    pub open: bool,
    pub by_beat: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Written {
    pub path: String,
    pub len: u64,
    pub tail: u32,
    pub replayable: bool,
}
