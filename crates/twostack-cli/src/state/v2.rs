//! The types of a state file of version 2, and the migration from version 1. The order of the fields
//! and variants is the format.

use serde::{Deserialize, Serialize};

use super::v1::{self, Charset, Layout, Record, Written};
use crate::engine;

#[derive(Serialize, Deserialize)]
pub struct Stored {
    pub job: Vec<String>,
    pub input: Progress,
    pub detected: DetectedFormat,
    pub engine: engine::stored::Saved,
    pub rows: u64,
    pub output: Option<Written>,
    pub tested: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Progress {
    pub layout: Option<Layout>,
    pub bookmarks: Vec<Bookmark>,
    pub logs: Vec<(String, Log)>,
    pub latest: Option<usize>,
    pub unfinished: Option<Unfinished>,
    pub upgrade: Option<Upgrade>,
}

#[derive(Serialize, Deserialize)]
pub struct Bookmark {
    pub path: String,
    pub file: Option<FileStatus>,
    pub position: Position,
    pub truncated: bool,
}

#[derive(Serialize, Deserialize)]
pub struct FileStatus {
    pub id: FileId,
    pub len: u64,
    pub modified: i128,
}

#[derive(Serialize, Deserialize)]
pub struct FileId {
    pub inode: u64,
    pub born: Option<i128>,
}

#[derive(Serialize, Deserialize)]
pub struct Position {
    pub head_len: usize,
    pub head: u32,
    pub offset: u64,
    pub tail: u32,
    pub digest: Option<Digest>,
    pub line: u64,
    pub charset: Charset,
}

#[derive(Serialize, Deserialize)]
pub struct Digest {
    pub from: u64,
    pub hash: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Log {
    pub current: Option<usize>,
    pub since: Option<i128>,
    pub passed: Vec<FileStatus>,
    pub cut: Vec<u8>,
    pub cut_in: Option<usize>,
}

#[derive(Serialize, Deserialize)]
pub struct Unfinished {
    pub row: Result<Record, String>,
    pub bookmark: usize,
    pub after: Position,
}

#[derive(Serialize, Deserialize)]
pub struct Upgrade {
    pub saved: i128,
    pub newest: Option<i128>,
}

#[derive(Serialize, Deserialize)]
pub struct DetectedFormat {
    pub as_in_version_1: v1::DetectedFormat,
    pub last_yearless: Option<i128>,
}

impl Progress {
    /// Whether every index of a bookmark is that of one.
    pub fn is_sound(&self) -> bool {
        let current = self.logs.iter().filter_map(|(_, log)| log.current);
        let mut indexes =
            current.chain(self.latest).chain(self.unfinished.iter().map(|it| it.bookmark));
        indexes.all(|index| index < self.bookmarks.len())
    }
}

impl Stored {
    /// Migrates a state of version 1 whose file was last written at `saved`.
    pub fn upgrade(old: v1::Stored, saved: i128) -> Self {
        let v1::Stored { job, input, detected, engine, rows, output, tested } = old;
        // Whatever was written to a log's rotated files after the save is still to be read.
        let log = |index| Log {
            current: Some(index),
            since: Some(saved),
            passed: Vec::new(),
            cut: Vec::new(),
            cut_in: None,
        };
        let named = input.bookmarks.iter().enumerate().filter(|(_, mark)| !mark.path.is_empty());
        let logs = named.map(|(index, mark)| (mark.path.clone(), log(index))).collect();
        // Under --tz, the times in a file may be those of a wall clock.
        let newest = engine.newest().filter(|_| !job.iter().any(|flag| flag.starts_with("--tz ")));
        let input = Progress {
            layout: input.layout,
            bookmarks: input.bookmarks.into_iter().map(Bookmark::upgrade).collect(),
            logs,
            latest: input.latest,
            unfinished: input.unfinished.map(|v1::Unfinished { row, bookmark, after }| {
                Unfinished { row, bookmark, after: Position::upgrade(after) }
            }),
            upgrade: Some(Upgrade { saved, newest }),
        };
        let detected = DetectedFormat { as_in_version_1: detected, last_yearless: None };
        Self {
            job,
            input,
            detected,
            engine: engine::stored::Saved::V1(engine),
            rows,
            output,
            tested,
        }
    }
}

impl Bookmark {
    fn upgrade(v1::Bookmark { path, inode, position }: v1::Bookmark) -> Self {
        let file =
            inode.map(|inode| FileStatus { id: FileId { inode, born: None }, len: 0, modified: 0 });
        Self { path, file, position: Position::upgrade(position), truncated: false }
    }
}

impl Position {
    fn upgrade(v1::Position { head_len, head, offset, tail, line, charset }: v1::Position) -> Self {
        Self { head_len, head, offset, tail, digest: None, line, charset }
    }
}
