//! What tells one file from another: its place on the disk, and its content.

use std::fs::{File, Metadata};
use std::io;
use std::time::{SystemTime, UNIX_EPOCH};

use encoding_rs::Encoding;

/// How many bytes of a file's first rows its head is.
pub const HEAD: usize = 1024;

/// A file on its disk, whatever its name. The device is left out, as its number may change at a reboot.
#[derive(Clone, Copy, Debug)]
pub struct FileId {
    pub inode: u64,
    /// When it was created, if the system says. A new file may get the inode of a deleted one.
    pub born: Option<i128>,
}

impl PartialEq for FileId {
    fn eq(&self, other: &Self) -> bool {
        self.inode == other.inode && self.born.zip(other.born).is_none_or(|(a, b)| a == b)
    }
}

/// A file as it is at one moment.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FileStatus {
    pub id: FileId,
    pub len: u64,
    /// In nanoseconds since 1970.
    pub modified: i128,
}

impl FileStatus {
    pub fn of(file: &File) -> io::Result<Self> {
        let metadata = file.metadata()?;
        let id =
            FileId { inode: inode(file, &metadata)?, born: metadata.created().ok().map(nanos) };
        Ok(Self { id, len: metadata.len(), modified: metadata.modified().map_or(0, nanos) })
    }
}

fn nanos(time: SystemTime) -> i128 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as i128)
}

#[cfg(unix)]
fn inode(_: &File, metadata: &Metadata) -> io::Result<u64> {
    Ok(std::os::unix::fs::MetadataExt::ino(metadata))
}

/// Other systems show their number for a file only through a handle's hash.
#[cfg(not(unix))]
fn inode(file: &File, _: &Metadata) -> io::Result<u64> {
    use std::hash::BuildHasher;
    let handle = same_file::Handle::from_file(file.try_clone()?)?;
    Ok(xxhash_rust::xxh3::Xxh3DefaultBuilder.hash_one(handle))
}

/// How far a file has been read, and the proof that another file holds the same rows up to there.
#[derive(Clone, Debug, Default)]
pub struct Position {
    /// The length and CRC-32 of the first bytes read after the header, by which files are looked up.
    /// In Parquet, those of a hash of the whole file.
    pub head_len: usize,
    pub head: u32,
    /// Bytes of decoded text read. In Parquet, rows.
    pub offset: u64,
    /// The CRC-32 of the last bytes read.
    pub tail: u32,
    /// None in a state file of version 1.
    pub digest: Option<Digest>,
    pub line: u64,
    /// The encoding of the lines that were not ASCII.
    pub charset: Option<&'static Encoding>,
}

/// The XXH3 hash of all bytes from the offset `from` up to the read position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Digest {
    pub from: u64,
    pub hash: u64,
}

impl Position {
    /// Whether any row has been read.
    pub fn is_begun(&self) -> bool {
        self.head_len > 0
    }

    pub fn starts_like(&self, head: &[u8]) -> bool {
        head.get(..self.head_len).is_some_and(|head| crc32fast::hash(head) == self.head)
    }
}

/// How a file compares with the one that a position was taken in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Likeness {
    Same,
    /// It ends before the position.
    Shorter,
    Different,
}
