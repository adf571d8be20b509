//! One row of any format, as cells of text.

use std::sync::Arc;

use arrow_array::RecordBatch;
use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use twostack::{Duration, Time, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Csv,
    Tsv,
    #[value(alias = "ndjson")]
    Jsonl,
    Parquet,
    Numbers,
}

/// What the format says about a cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    /// Nothing: a cell of delimited text.
    Plain,
    Text,
    /// A number in JSON's syntax.
    Number,
    /// The same, but naming the nearest float32.
    Float32,
    /// Other JSON: a boolean, an array or an object.
    Json,
    Null,
    /// A field that a JSON object does not have.
    Absent,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Cell {
    pub start: usize,
    pub end: usize,
    pub kind: Kind,
}

impl Cell {
    /// The cell's part of the text of its record.
    #[inline]
    pub fn of<'a>(&self, text: &'a [u8]) -> (&'a [u8], Kind) {
        text.get(self.start..self.end).map_or((&[], Kind::Absent), |text| (text, self.kind))
    }
}

/// Writes a cell as a JSON value.
pub fn write_json(text: &[u8], kind: Kind, out: &mut Vec<u8>) {
    match kind {
        Kind::Null | Kind::Absent => out.extend_from_slice(b"null"),
        Kind::Plain if text.is_empty() => out.extend_from_slice(b"null"),
        // Writing a string to memory cannot fail.
        Kind::Plain | Kind::Text => {
            drop(serde_json::to_writer(out, &String::from_utf8_lossy(text)))
        }
        Kind::Number | Kind::Float32 | Kind::Json => out.extend_from_slice(text),
    }
}

/// The line that a record came from, where a writer of the same format can copy it.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub enum Verbatim {
    #[default]
    No,
    /// `text[..len]` is the cells joined by `delimiter`, and none needs quotes.
    Delimited { delimiter: u8, len: usize },
    /// `text[..len]` is a JSON object without its closing brace.
    Object { len: usize },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Record {
    /// UTF-8, which the cells index.
    pub text: Vec<u8>,
    pub cells: Vec<Cell>,
    pub verbatim: Verbatim,
    /// Where the record starts in its file, from 1. In Parquet, the row.
    pub line: u64,
    /// For Parquet, the row that has the cells which are absent here.
    #[serde(skip)]
    pub arrow: Option<ArrowRow>,
}

#[derive(Clone, Debug)]
pub struct ArrowRow {
    pub table: Arc<RecordBatch>,
    pub row: usize,
}

impl Record {
    pub fn clear(&mut self) {
        self.text.clear();
        self.cells.clear();
        self.verbatim = Verbatim::No;
        self.arrow = None;
    }

    #[inline]
    pub fn get(&self, column: usize) -> (&[u8], Kind) {
        self.cells.get(column).map_or((&[], Kind::Absent), |cell| cell.of(&self.text))
    }

    pub fn texts(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.cells.len()).map(|column| self.get(column).0)
    }

    /// Appends a cell whose text `write` adds to the buffer, and whose kind it returns.
    pub fn push_with(&mut self, write: impl FnOnce(&mut Vec<u8>) -> Kind) {
        let start = self.text.len();
        let kind = write(&mut self.text);
        self.cells.push(Cell { start, end: self.text.len(), kind });
    }

    pub fn push(&mut self, text: &[u8], kind: Kind) {
        self.push_with(|buffer| {
            buffer.extend_from_slice(text);
            kind
        });
    }

    /// Moves the last cell into the place of the cell at `column`.
    pub fn move_last_to(&mut self, column: usize) {
        self.cells.swap_remove(column);
    }

    pub fn is_blank(&self) -> bool {
        self.texts().all(|text| text.trim_ascii().is_empty())
    }
}

/// The columns of every record of a run. The first input sets them.
#[derive(Clone, Debug)]
pub struct Layout {
    pub format: Format,
    pub delimiter: Option<u8>,
    pub names: Vec<String>,
    /// How many columns are written. The rest are paths into JSON that are only read.
    pub shown: usize,
}

/// What a cell is read as.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Type {
    Int,
    Float,
    Text,
}

impl Type {
    pub fn name(self) -> &'static str {
        match self {
            Self::Int => "int",
            Self::Float => "float",
            Self::Text => "text",
        }
    }
}

/// The value of a cell.
#[derive(Clone, Debug)]
pub enum Datum {
    Missing,
    Float(f64),
    Int(i64),
    Text(Box<str>),
    /// A whole number too large for `Int`.
    UInt(u64),
}

impl From<Datum> for Value {
    #[inline]
    fn from(datum: Datum) -> Self {
        match datum {
            Datum::Missing => Self::Missing,
            Datum::Float(value) => Self::Float(value),
            Datum::Int(value) => Self::Int(value),
            Datum::UInt(value) => Self::UInt(value),
            Datum::Text(text) => Self::Text(text),
        }
    }
}

/// The time of a row. All of a run's are of one variant.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Stamp {
    Nanos(i128),
    Int(i64),
    Float(f64),
}

impl Stamp {
    /// How long after `earlier` this is.
    #[inline]
    pub fn after(self, earlier: Self) -> Self {
        match (self, earlier) {
            (Self::Nanos(this), Self::Nanos(that)) => Self::Nanos(this - that),
            (Self::Int(this), Self::Int(that)) => Self::Int(this.saturating_sub(that)),
            _ => Self::Float(self.to_float() - earlier.to_float()),
        }
    }

    /// The same, as `--lateness` takes it.
    pub fn since(self, earlier: Self) -> String {
        match self.after(earlier) {
            Self::Nanos(nanos) => Duration::from_nanos(nanos).to_string(),
            number => Time::from(number).to_string(),
        }
    }

    /// Seconds, or the unit of `--span`.
    pub fn to_float(self) -> f64 {
        match self {
            Self::Nanos(nanos) => nanos as f64 / 1e9,
            Self::Int(time) => time as f64,
            Self::Float(time) => time,
        }
    }
}

impl From<Stamp> for Time {
    #[inline]
    fn from(stamp: Stamp) -> Self {
        match stamp {
            Stamp::Nanos(nanos) => Self::Nanos(nanos),
            Stamp::Int(time) => Self::Int(time),
            Stamp::Float(time) => Self::Float(time),
        }
    }
}

impl From<Time> for Stamp {
    #[inline]
    fn from(time: Time) -> Self {
        match time {
            Time::Nanos(nanos) => Self::Nanos(nanos),
            Time::Int(time) => Self::Int(time),
            Time::Float(time) => Self::Float(time),
            _ => unreachable!("the library gives back only the kinds of time that it is given"),
        }
    }
}
