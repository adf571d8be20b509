//! Version 1 of the snapshot format, which `docs/snapshots.md` describes.
//!
//! These types are the format: their fields and the order of their variants never change. A new
//! variant may go at the end of an enum; anything else needs a new version and a migration.

use serde::{Deserialize, Serialize};

use crate::error::{error, refuse};
use crate::{Error, Result};

const MAGIC: &[u8; 8] = b"TWOSTACK";
const VERSION: u16 = 1;

#[derive(Serialize, Deserialize)]
pub(super) struct Snapshot {
    /// None for a user's aggregate.
    pub stat: Option<Stat>,
    pub window: Window,
    /// In nanoseconds.
    pub lateness: Option<i128>,
    pub body: Body,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Stat {
    pub name: String,
    pub options: Vec<(String, String)>,
    /// The type of the values so far.
    pub kind: Option<Kind>,
    /// Whether rows have a second column.
    pub paired: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Kind {
    Bool,
    Int,
    UInt,
    Float32,
    Float,
    Text,
    /// Signed and unsigned integers.
    Integers,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Window {
    pub length: Length,
    pub min_periods: Option<u64>,
    pub closed: String,
    pub offset: Option<Length>,
    pub first_row: u64,
    pub nan_policy: String,
    pub zone: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Length {
    Rows(i128),
    /// Months, days and nanoseconds.
    Duration(i128, i128, i128),
    Span(f64),
    Expanding,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Body {
    Live(Series),
    Keyed(Keyed),
    Hopping(Hopping),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Series {
    /// The number of the first item.
    pub start: u64,
    pub items: Vec<Item>,
    /// One for each item, or none for a row window.
    pub times: Vec<i128>,
    pub clock: Option<i128>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Keyed {
    /// In the order of their keys.
    pub series: Vec<(Vec<u8>, Series)>,
    pub max_keys: u64,
    pub clock: Option<i128>,
    pub lag: f64,
    pub forgotten: Vec<(u16, i128)>,
    pub counts: Vec<(Vec<u8>, u64)>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Hopping {
    pub every: Length,
    /// Panes or rows. Its clock is the earliest time that the next row may have.
    pub series: Series,
    pub current: Option<Item>,
    pub rows: u64,
    pub next_end: Option<i128>,
    pub was_full: bool,
}

/// A row or a pane.
#[derive(Serialize, Deserialize)]
pub(super) enum Item {
    Missing,
    Nan,
    /// A float, less an integer rounding error.
    Number(f64, i16),
    Pair(f64, i16, f64, i16),
    Text(Vec<u8>),
    /// A user's state, and how many values it stands for.
    State(u64, Vec<u8>),
    Pane {
        rows: u64,
        has_nan: bool,
        summary: Summary,
    },
}

#[derive(Serialize, Deserialize)]
pub(super) enum Summary {
    Fields(Vec<f64>),
    /// Each register in use, and its rank.
    Registers(Vec<(u32, u8)>),
    /// Each bucket in use, and its count.
    Buckets(Vec<(i32, u64)>),
}

pub(super) fn corrupt(fault: impl std::fmt::Display) -> Error {
    error!(Value, "the snapshot is corrupt: {fault}; restore an earlier one, or start a new window")
}

/// For a variant or a name that this release does not know, in a snapshot whose checksum matches.
pub(super) fn unknown(fault: impl std::fmt::Display) -> Error {
    error!(Value, "the snapshot is from a later release, or corrupt: {fault}; upgrade twostack")
}

/// Fails with `fault` unless `holds`.
pub(super) fn ensure(holds: bool, fault: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(corrupt(fault)) }
}

impl Snapshot {
    pub(super) fn encode(&self) -> Vec<u8> {
        let payload = postcard::to_stdvec(self).expect("plain data always encodes");
        let mut bytes = [
            MAGIC.as_slice(),
            &VERSION.to_le_bytes(),
            &(payload.len() as u64).to_le_bytes(),
            &payload,
        ]
        .concat();
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }

    /// A length inside the payload allocates nothing ahead that the payload has no bytes for.
    pub(super) fn decode(bytes: &[u8]) -> Result<Self> {
        if !MAGIC.starts_with(&bytes[..bytes.len().min(MAGIC.len())]) {
            refuse!(Value, "this is not a twostack snapshot: it does not start with TWOSTACK");
        }
        let truncated = || {
            error!(Value, "the snapshot is truncated at {} bytes; restore a whole one", bytes.len())
        };
        let (version, rest) =
            bytes.get(MAGIC.len()..).and_then(<[u8]>::split_first_chunk).ok_or_else(truncated)?;
        match u16::from_le_bytes(*version) {
            VERSION => {}
            0 => return Err(corrupt("its version is 0")),
            newer => refuse!(
                Value,
                "the snapshot has format version {newer}, newer than version {VERSION} that this release reads; upgrade twostack"
            ),
        }
        let (length, rest) = rest.split_first_chunk().ok_or_else(truncated)?;
        let (payload, checksum) = rest.split_last_chunk().ok_or_else(truncated)?;
        if (payload.len() as u64) < u64::from_le_bytes(*length) {
            return Err(truncated());
        }
        ensure(
            crc32fast::hash(&bytes[..bytes.len() - 4]).to_le_bytes() == *checksum,
            "its checksum does not match",
        )?;
        let (snapshot, unread) = postcard::take_from_bytes(payload).map_err(unknown)?;
        ensure(unread.is_empty(), "bytes follow its end")?;
        Ok(snapshot)
    }
}
