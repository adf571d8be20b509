//! How far each file has been read: what a state file keeps of the input.

use std::collections::{BTreeMap, HashMap};
use std::ops::Index;

use super::identity::{FileId, FileStatus, Position};
use crate::record::{Layout, Record};

/// The most bytes that are read again to prove a file that has kept its place on the disk.
const MOST_REREAD: u64 = 16 << 20;
/// A file up to this size is always read again, since it could be rewritten within one tick of the
/// file system's clock.
const ALWAYS_REREAD: u64 = 64 << 10;

#[derive(Clone, Debug, Default)]
pub struct Progress {
    pub layout: Option<Layout>,
    pub bookmarks: Bookmarks,
    /// By the name that the command was given.
    pub logs: BTreeMap<String, Log>,
    /// The bookmark of the file opened last.
    pub latest: Option<usize>,
    pub unfinished: Option<Unfinished>,
    pub upgrade: Option<Upgrade>,
}

#[derive(Clone, Debug)]
pub struct Bookmark {
    /// Where the file was when it was last opened.
    pub path: String,
    /// The file as it was then. None once other content has taken its place.
    pub file: Option<FileStatus>,
    pub position: Position,
    /// Whether a last line with no line end is to be taken for one that a truncation cut.
    pub truncated: bool,
}

/// What is known of the files that have had one name.
#[derive(Clone, Debug, Default)]
pub struct Log {
    /// The bookmark of the generation opened last.
    pub current: Option<usize>,
    /// A rotated file that was last written before this moment is no longer to be read.
    pub since: Option<i128>,
    /// Nor are these, unless they change.
    pub passed: Vec<FileStatus>,
    /// The start of a line that a truncation cut. The next generation may begin with its end.
    pub cut: Vec<u8>,
    /// The bookmark of the file that still ends with that start, if one does.
    pub cut_in: Option<usize>,
}

/// A last row that had no end, and so may have been half written.
#[derive(Clone, Debug)]
pub struct Unfinished {
    /// The row, or why it is none as it stands.
    pub row: Result<Record, String>,
    pub bookmark: usize,
    /// Where its file has been read to once this row is taken.
    pub after: Position,
}

/// What a state file of version 1 shows of the Parquet files that it could not tell apart.
#[derive(Clone, Copy, Debug)]
pub struct Upgrade {
    /// When it was saved.
    pub saved: i128,
    /// The latest time of any row, if that can be compared with the times in a file.
    pub newest: Option<i128>,
}

impl Bookmark {
    pub fn is_of(&self, id: FileId) -> bool {
        self.file.is_some_and(|file| file.id == id)
    }

    /// Whether `file` is this very file, not written to since.
    pub fn is_unchanged(&self, file: &FileStatus) -> bool {
        self.file.as_ref() == Some(file) && file.len > ALWAYS_REREAD
    }

    /// Whether the first and the last bytes read are proof enough that `file` holds the same rows.
    pub fn vouches_for(&self, file: &FileStatus) -> bool {
        let from = self.position.digest.map_or(0, |digest| digest.from);
        self.is_unchanged(file)
            || self.is_of(file.id) && self.position.offset.saturating_sub(from) > MOST_REREAD
    }
}

/// The bookmarks of all files ever read, with indexes so that finding one does not take longer as
/// they grow in number. An index may have stale entries, so each hit is checked.
#[derive(Clone, Debug, Default)]
pub struct Bookmarks {
    all: Vec<Bookmark>,
    by_inode: HashMap<u64, usize>,
    /// By the length of the head, and then its checksum.
    by_head: BTreeMap<usize, HashMap<u32, Vec<usize>>>,
}

impl Bookmarks {
    /// Replaces the bookmark at `index` or adds one, and gives its index.
    pub fn put(&mut self, index: Option<usize>, mark: Bookmark) -> usize {
        let index = index.unwrap_or(self.all.len());
        self.by_inode.extend(mark.file.map(|file| (file.id.inode, index)));
        self.index_head(index, &mark.position);
        match self.all.get_mut(index) {
            Some(old) => *old = mark,
            None => self.all.push(mark),
        }
        index
    }

    pub fn advance(&mut self, index: usize, position: Position) {
        self.index_head(index, &position);
        self.all[index].position = position;
    }

    /// Notes that other content has taken the place of a file.
    pub fn truncate(&mut self, index: usize) {
        (self.all[index].file, self.all[index].truncated) = (None, true);
    }

    fn index_head(&mut self, index: usize, position: &Position) {
        let key = |position: &Position| (position.head_len, position.head);
        if position.is_begun()
            && self.all.get(index).map(|old| key(&old.position)) != Some(key(position))
        {
            self.by_head
                .entry(position.head_len)
                .or_default()
                .entry(position.head)
                .or_default()
                .push(index);
        }
    }

    pub fn with_id(&self, id: FileId) -> Option<usize> {
        self.by_inode.get(&id.inode).copied().filter(|&index| self.all[index].is_of(id))
    }

    /// The files whose rows start with `head`, or with a part of it.
    pub fn with_head(&self, head: &[u8]) -> Vec<usize> {
        let (mut found, mut checksum, mut done) = (Vec::new(), crc32fast::Hasher::new(), 0);
        for (&len, by_checksum) in self.by_head.range(..=head.len()) {
            checksum.update(&head[done..len]);
            done = len;
            let alike = by_checksum.get(&checksum.clone().finalize()).into_iter().flatten();
            found.extend(alike.filter(|&&index| self.all[index].position.head_len == len));
        }
        found
    }
}

impl Index<usize> for Bookmarks {
    type Output = Bookmark;

    fn index(&self, index: usize) -> &Bookmark {
        &self.all[index]
    }
}

impl IntoIterator for Bookmarks {
    type Item = Bookmark;
    type IntoIter = std::vec::IntoIter<Bookmark>;

    fn into_iter(self) -> Self::IntoIter {
        self.all.into_iter()
    }
}

impl FromIterator<Bookmark> for Bookmarks {
    fn from_iter<I: IntoIterator<Item = Bookmark>>(marks: I) -> Self {
        let mut bookmarks = Self::default();
        for mark in marks {
            bookmarks.put(None, mark);
        }
        bookmarks
    }
}
