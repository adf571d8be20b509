//! One row of any format, as cells of text.

use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use twostack::Value;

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
}

impl Record {
    pub fn clear(&mut self) {
        self.text.clear();
        self.cells.clear();
        self.verbatim = Verbatim::No;
    }

    #[inline]
    pub fn get(&self, column: usize) -> (&[u8], Kind) {
        let found = self.cells.get(column);
        found
            .and_then(|cell| Some((self.text.get(cell.start..cell.end)?, cell.kind)))
            .unwrap_or((&[], Kind::Absent))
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
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Datum {
    Missing,
    Float(f64),
    Int(i64),
    Text(Box<str>),
    /// A whole number too large for `Int`.
    UInt(u64),
}

impl Datum {
    #[inline]
    pub fn to_value(&self) -> Value {
        match self {
            Self::Missing => Value::Missing,
            Self::Float(value) => Value::Float(*value),
            Self::Int(value) => Value::Int(*value),
            Self::UInt(value) => Value::UInt(*value),
            Self::Text(text) => Value::Text(text.clone()),
        }
    }
}
