//! The engine's part of a state file. These types are the file's format: a version's are never
//! changed, but an enum may get a new variant at its end.

use serde::{Deserialize, Serialize};
use twostack::Value;

use crate::arrow::spell;
use crate::batch::Item;
use crate::record::{self, Kind};

/// Version 2 of the file has the variant's index first, and version 1 has a bare [`v1::Saved`].
#[derive(Serialize, Deserialize)]
pub enum Saved {
    V2(v2::Saved),
    #[serde(skip)]
    V1(v1::Saved),
}

impl Saved {
    /// Whether it has rows that wait for `--lateness`.
    pub fn holds_rows(&self) -> bool {
        match self {
            Self::V1(saved) => !saved.reorder.rows.is_empty(),
            Self::V2(saved) => !saved.held.is_empty(),
        }
    }
}

pub mod v1 {
    use std::collections::BTreeMap;

    use serde::Deserialize;

    use super::{Record, Row, Stamp};

    #[derive(Deserialize)]
    pub struct Saved {
        pub reorder: Reorder,
        pub windows: Windows,
        /// The position of the next row, among those of all keys.
        pub position: u64,
    }

    impl Saved {
        /// The latest time of any row, in nanoseconds.
        pub fn newest(&self) -> Option<i128> {
            if let Some(Stamp::Nanos(nanos)) = self.reorder.newest { Some(nanos) } else { None }
        }
    }

    #[derive(Deserialize)]
    pub struct Reorder {
        /// By time, and then by arrival.
        pub rows: BTreeMap<(i128, u64), Row>,
        _arrivals: u64,
        pub newest: Option<Stamp>,
        pub released: Option<Stamp>,
    }

    #[derive(Deserialize)]
    pub enum Windows {
        /// The library's snapshot of a window for each result.
        Rolling(Vec<Vec<u8>>),
        Hopping(Clock, Vec<(Vec<u8>, Group)>),
    }

    #[derive(Deserialize)]
    pub struct Clock {
        _due: i128,
        pub written: Option<i128>,
        pub latest: Option<i128>,
    }

    /// The cells of a key, and the library's snapshot of its hopping window for each result.
    #[derive(Deserialize)]
    pub struct Group {
        pub cells: Record,
        pub windows: Vec<Vec<u8>>,
    }
}

pub mod v2 {
    use serde::{Deserialize, Serialize};

    use super::{Record, Row, Stamp};

    #[derive(Serialize, Deserialize)]
    pub struct Saved {
        pub latest: Option<Stamp>,
        /// The library's snapshot of the order of the `held` rows.
        pub reorder: Vec<u8>,
        pub held: Vec<Row>,
        /// The library's snapshot of the stream, or of the intervals.
        pub windows: Vec<u8>,
        /// The cells of each key that has intervals.
        pub keys: Vec<(Vec<u8>, Record)>,
    }
}

#[derive(Serialize, Deserialize)]
pub struct Row {
    file: String,
    record: Record,
    time: Option<Stamp>,
    key: Vec<u8>,
    values: Vec<Datum>,
}

#[derive(Serialize, Deserialize)]
pub struct Record {
    text: Vec<u8>,
    /// The start and the end of each cell, and the index of its kind in `KINDS`.
    cells: Vec<(usize, usize, u32)>,
    verbatim: Verbatim,
    line: u64,
}

const KINDS: [Kind; 7] =
    [Kind::Plain, Kind::Text, Kind::Number, Kind::Float32, Kind::Json, Kind::Null, Kind::Absent];

#[derive(Serialize, Deserialize)]
enum Verbatim {
    No,
    Delimited(u8, usize),
    Object(usize),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Stamp {
    Nanos(i128),
    Int(i64),
    Float(f64),
}

#[derive(Serialize, Deserialize)]
enum Datum {
    Missing,
    Float(f64),
    Int(i64),
    Text(Box<str>),
    UInt(u64),
    Float32(f32),
    Bool(bool),
    Instant(i128),
    Duration(i128),
    Decimal(i128, i8),
}

/// Converts both ways between a working enum and a stored one with variants of the same names.
macro_rules! mirror {
    ($working:ty, $stored:ty, $($variant:ident($($field:ident),+)),+ $(; $other:ident)?) => {
        impl From<$working> for $stored {
            fn from(value: $working) -> Self {
                type Working = $working;
                match value {
                    $(Working::$variant($($field),+) => Self::$variant($($field),+),)+
                    $(_ => Self::$other)?
                }
            }
        }

        impl From<$stored> for $working {
            fn from(value: $stored) -> Self {
                type Stored = $stored;
                match value {
                    $(Stored::$variant($($field),+) => Self::$variant($($field),+),)+
                    $(Stored::$other => Self::$other)?
                }
            }
        }
    };
}

mirror!(record::Stamp, Stamp, Nanos(time), Int(time), Float(time));
mirror!(
    Value, Datum, Float(x), Int(x), Text(x), UInt(x), Float32(x), Bool(x), Instant(x), Duration(x),
    Decimal(digits, scale); Missing
);

impl From<&record::Record> for Record {
    fn from(record: &record::Record) -> Self {
        let mut record = record.clone();
        spell::whole_record(&mut record);
        let index = |kind| KINDS.iter().position(|&known| known == kind).unwrap_or(0) as u32;
        Self {
            cells: record.cells.iter().map(|it| (it.start, it.end, index(it.kind))).collect(),
            verbatim: match record.verbatim {
                record::Verbatim::No => Verbatim::No,
                record::Verbatim::Delimited { delimiter, len } => {
                    Verbatim::Delimited(delimiter, len)
                }
                record::Verbatim::Object { len } => Verbatim::Object(len),
            },
            text: record.text,
            line: record.line,
        }
    }
}

impl From<Record> for record::Record {
    fn from(Record { text, cells, verbatim, line }: Record) -> Self {
        let cell = |(start, end, kind): (_, _, u32)| record::Cell {
            start,
            end,
            kind: KINDS.get(kind as usize).copied().unwrap_or(Kind::Plain),
        };
        let verbatim = match verbatim {
            Verbatim::No => record::Verbatim::No,
            Verbatim::Delimited(delimiter, len) => record::Verbatim::Delimited { delimiter, len },
            Verbatim::Object(len) => record::Verbatim::Object { len },
        };
        Self { text, cells: cells.into_iter().map(cell).collect(), verbatim, line, arrow: None }
    }
}

impl From<&Item> for Row {
    fn from(item: &Item) -> Self {
        Self {
            file: item.file.to_string(),
            record: (&item.record).into(),
            time: item.time.map(Into::into),
            key: item.key.clone(),
            values: item.values.iter().cloned().map(Into::into).collect(),
        }
    }
}

impl From<Row> for Item {
    fn from(row: Row) -> Self {
        Self {
            file: row.file.into(),
            record: row.record.into(),
            time: row.time.map(Into::into),
            key: row.key,
            values: row.values.into_iter().map(Into::into).collect(),
        }
    }
}
