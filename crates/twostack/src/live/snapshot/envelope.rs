//! The bytes around a snapshot's payload, and the errors of one that cannot be read.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{v1, v2};
use crate::error::{Error, Result, error, refuse};

const MAGIC: &[u8; 8] = b"TWOSTACK";
const VERSION: u16 = 2;

pub(crate) fn corrupt(fault: impl std::fmt::Display) -> Error {
    error!(Value, "the snapshot is corrupt: {fault}; restore an earlier one, or start a new window")
}

/// For a variant or a name that this release does not know, in a snapshot whose checksum matches.
pub(crate) fn unknown(fault: impl std::fmt::Display) -> Error {
    error!(Value, "the snapshot is from a later release, or corrupt: {fault}; upgrade twostack")
}

/// Fails with `fault` unless `holds`.
pub(crate) fn ensure(holds: bool, fault: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(corrupt(fault)) }
}

impl v2::Body {
    /// The error for a snapshot that is not of the kind `wanted`.
    pub(crate) fn is_not(&self, wanted: &str) -> Error {
        let found = match self {
            Self::Live(_) => "a live window",
            Self::Keyed(_) => "a keyed window",
            Self::Hopping(_) => "a hopping window",
            Self::Stream(_) => "a stream of features",
        };
        error!(Value, "the snapshot is of {found}, not {wanted}; restore it as what it is")
    }
}

impl v2::Snapshot {
    pub(crate) fn checked_lateness(&self) -> Result<Option<i128>> {
        let in_range =
            self.lateness.is_none_or(|nanos| (0..=crate::window::LONGEST).contains(&nanos));
        ensure(in_range, "its lateness is out of range").map(|()| self.lateness)
    }

    pub(crate) fn encode(&self) -> Vec<u8> {
        seal(MAGIC, self)
    }

    /// A length inside the payload allocates nothing ahead that the payload has no bytes for.
    pub(crate) fn decode(bytes: &[u8]) -> Result<Self> {
        match unseal(MAGIC, bytes)? {
            (1, payload) => read::<v1::Snapshot>(payload).map(Into::into),
            (_, payload) => read(payload),
        }
    }
}

/// The snapshots that hold a position but no definition, and so start with other bytes.
pub(crate) const REORDER: &[u8; 8] = b"TWOSTORD";
pub(crate) const INTERVALS: &[u8; 8] = b"TWOSTINT";

pub(crate) fn seal(magic: &[u8; 8], body: &impl Serialize) -> Vec<u8> {
    let payload = postcard::to_stdvec(body).expect("plain data always encodes");
    let length = (payload.len() as u64).to_le_bytes();
    let mut bytes = [magic.as_slice(), &VERSION.to_le_bytes(), &length, &payload].concat();
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

/// The body of a snapshot whose form is the same in every version that has it.
pub(crate) fn open<T: DeserializeOwned>(magic: &[u8; 8], bytes: &[u8]) -> Result<T> {
    read(unseal(magic, bytes)?.1)
}

fn read<T: DeserializeOwned>(payload: &[u8]) -> Result<T> {
    let (body, unread) = postcard::take_from_bytes(payload).map_err(unknown)?;
    ensure(unread.is_empty(), "bytes follow its end").map(|()| body)
}

/// The version and the payload.
fn unseal<'a>(magic: &[u8; 8], bytes: &'a [u8]) -> Result<(u16, &'a [u8])> {
    if !magic.starts_with(&bytes[..bytes.len().min(magic.len())]) {
        refuse!(
            Value,
            "this is not a twostack snapshot: it does not start with {}",
            magic.escape_ascii()
        );
    }
    let truncated =
        || error!(Value, "the snapshot is truncated at {} bytes; restore a whole one", bytes.len());
    let (version, rest) =
        bytes.get(magic.len()..).and_then(<[u8]>::split_first_chunk).ok_or_else(truncated)?;
    match u16::from_le_bytes(*version) {
        1 | VERSION => {}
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
    Ok((u16::from_le_bytes(*version), payload))
}
