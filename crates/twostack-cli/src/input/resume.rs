//! How far each file has been read, and how a later run knows the file again.

use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::text::Charset;
use crate::paths;
use crate::record::{Layout, Record};

/// How many bytes of a file's first rows its fingerprint covers.
pub const HEAD: usize = 1024;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Position {
    /// The length and CRC-32 of the first bytes read after the header (in Parquet, of the footer).
    pub head_len: usize,
    pub head: u32,
    /// Bytes of decoded text read (in Parquet, rows).
    pub offset: u64,
    /// The CRC-32 of the last bytes read.
    pub tail: u32,
    pub line: u64,
    pub charset: Charset,
}

impl Position {
    pub fn starts_like(&self, head: &[u8]) -> bool {
        head.get(..self.head_len).is_some_and(|head| crc32fast::hash(head) == self.head)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Bookmark {
    /// Empty once another file has taken the name.
    pub path: String,
    pub inode: Option<u64>,
    pub position: Position,
}

/// A last row that had no end, and so may have been half written.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unfinished {
    /// The row, or why it is none as it stands.
    pub row: Result<Record, String>,
    pub bookmark: usize,
    /// Where its file has been read to once this row is taken.
    pub after: Position,
}

/// What a state file keeps of the input.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Progress {
    pub layout: Option<Layout>,
    pub bookmarks: Vec<Bookmark>,
    /// The bookmark of the file opened last.
    pub latest: Option<usize>,
    pub unfinished: Option<Unfinished>,
}

impl Progress {
    /// The bookmark of a file whose rows start with `head`.
    ///
    /// Rows without times can repeat by chance, so there the name or the inode must agree too.
    /// Rows with times are known by themselves, even in a copy or a compressed log.
    pub fn find(&self, file: &Bookmark, head: &[u8], timed: bool) -> Option<usize> {
        let rank = |mark: &Bookmark| {
            let same_inode = mark.inode.is_some() && mark.inode == file.inode;
            let known = same_inode || mark.path == file.path || timed && mark.position.head_len > 0;
            let begun = mark.position.head_len > 0;
            (known && mark.position.starts_like(head)).then_some((
                begun,
                same_inode,
                mark.position.offset,
            ))
        };
        let ranked =
            self.bookmarks.iter().zip(0..).filter_map(|(mark, at)| Some((rank(mark)?, at)));
        ranked.max().map(|(_, index)| index)
    }

    /// The file that was being read under the name `path`, if it has been renamed since.
    pub fn rotated(&self, path: &Path) -> Option<PathBuf> {
        let mark = self.bookmarks.get(self.latest?)?;
        let is_it = |path: &Path| fs::metadata(path).is_ok_and(|file| inode(&file) == mark.inode);
        let path = paths::resolved(path);
        if mark.path != path.to_string_lossy() || mark.inode.is_none() || is_it(&path) {
            return None;
        }
        // A new file may have been given the inode of a deleted one, so the name must be akin.
        let stem = path.file_stem()?.as_encoded_bytes();
        let siblings = fs::read_dir(path.parent()?).ok()?.flatten();
        let akin = siblings.filter(|file| file.file_name().as_encoded_bytes().starts_with(stem));
        akin.map(|file| file.path()).find(|path| is_it(path))
    }
}

#[cfg(unix)]
pub fn inode(file: &Metadata) -> Option<u64> {
    Some(std::os::unix::fs::MetadataExt::ino(file))
}

#[cfg(not(unix))]
pub fn inode(_: &Metadata) -> Option<u64> {
    None
}
