//! The inputs, one after another, as one stream of records.

mod delimited;
mod detect;
mod feed;
pub mod json;
mod open;
mod parquet;
pub mod resume;
mod source;
mod text;

use std::collections::VecDeque;
use std::io::{self, Seek};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow_schema::SchemaRef;

use self::feed::Feed;
use self::open::Start;
use self::parquet::ParquetReader;
use self::resume::{Bookmark, HEAD, Position, Progress, Unfinished};
use self::source::Source;
use self::text::{TextReader, cannot_read};
use crate::error::{Error, Fault, Result, tell};
use crate::job::Job;
use crate::paths;
use crate::record::{Format, Layout, Record, Verbatim};

/// How long a live input may show only lines that are not its header.
const TITLE_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// A file's header has been read. It is `resumed` if it is the one the last run stopped in.
    Opened {
        resumed: bool,
    },
    /// What comes next is the row that the last run left unfinished.
    Leftover,
    Row,
    /// Nothing yet, but more may come.
    Quiet,
    End,
}

/// The way of an unfinished row once no more can be added to it.
#[derive(Clone, Copy)]
enum Leftover {
    Announced,
    /// It counts as read unless it is rewound.
    Taken,
}

enum Reader {
    Text(TextReader),
    Parquet(ParquetReader),
}

/// An open input.
struct Table {
    reader: Reader,
    /// Where this input has each column of the layout, unless all are in place.
    order: Option<Vec<usize>>,
    delimiter: Option<u8>,
}

impl Table {
    #[inline]
    fn next(&mut self, record: &mut Record, wait: Duration) -> Result<Step> {
        let step = match &mut self.reader {
            Reader::Text(reader) => reader.next(record, wait)?,
            Reader::Parquet(reader) => reader.next(record)?,
        };
        if let (Step::Row, Some(order)) = (step, &self.order) {
            record.cells = order.iter().filter_map(|&at| record.cells.get(at).copied()).collect();
            record.verbatim = Verbatim::No;
        }
        Ok(step)
    }

    fn position(&self) -> Position {
        match &self.reader {
            Reader::Text(reader) => reader.position(),
            Reader::Parquet(reader) => reader.position(),
        }
    }
}

/// Where a record is, for a message.
pub fn place(format: Option<Format>, name: &str, line: u64) -> String {
    format!("{name}, {} {line}", if format == Some(Format::Parquet) { "row" } else { "line" })
}

pub struct Input<'a> {
    job: &'a Job,
    queue: VecDeque<PathBuf>,
    /// The input at hand, and the name that messages give it.
    path: PathBuf,
    pub name: Arc<str>,
    /// The input at hand until its header is known, with the time that its first bytes came.
    opening: Option<(Source, Option<Instant>)>,
    table: Option<Table>,
    /// The bookmark that follows `table`.
    bookmark: Option<usize>,
    progress: Progress,
    /// Whether the input at hand has replaced a followed file, and so is new whatever it holds.
    rotated: bool,
    leftover: Option<Leftover>,
    /// The sizes of the files already read.
    bytes_done: u64,
}

impl<'a> Input<'a> {
    pub fn new(job: &'a Job, mut progress: Progress) -> Self {
        let mut queue = VecDeque::new();
        for path in &job.args.files {
            if let Some(old) = progress.rotated(path) {
                if let Some(mark) = progress.latest.and_then(|at| progress.bookmarks.get_mut(at)) {
                    mark.path = old.to_string_lossy().into_owned();
                }
                queue.push_back(old);
            }
            queue.push_back(path.clone());
        }
        Self {
            job,
            queue,
            path: PathBuf::new(),
            name: "".into(),
            opening: None,
            table: None,
            bookmark: None,
            progress,
            rotated: false,
            leftover: None,
            bytes_done: 0,
        }
    }

    /// Reads on, waiting at most about `wait` for a pipe or a followed file.
    #[inline]
    pub fn next(&mut self, record: &mut Record, wait: Duration) -> Result<Step> {
        loop {
            if let Some(leftover) = self.leftover {
                return self.take_leftover(leftover, record);
            }
            if let Some(table) = &mut self.table {
                match table.next(record, wait) {
                    Ok(Step::End) => self.close(),
                    Ok(step) => return Ok(step),
                    Err(error) => return Err(error.at(self.place(&self.name, record.line))),
                }
            } else if self.opening.is_none() && self.queue.is_empty() {
                let finished = self.job.args.finish && self.announce_leftover();
                return Ok(if finished { Step::Leftover } else { Step::End });
            } else if let Some(step) = self.open(wait).map_err(|error| error.at(&self.name))? {
                return Ok(step);
            }
        }
    }

    pub fn place(&self, name: &str, line: u64) -> String {
        place(self.layout().map(|layout| layout.format), name, line)
    }

    pub fn layout(&self) -> Option<&Layout> {
        self.progress.layout.as_ref()
    }

    pub fn delimiter(&self) -> Option<u8> {
        self.table.as_ref()?.delimiter
    }

    pub fn schema(&self) -> Option<&SchemaRef> {
        match &self.table.as_ref()?.reader {
            Reader::Parquet(reader) => Some(&reader.schema),
            Reader::Text(_) => None,
        }
    }

    /// The dotted paths in the lines of JSON at hand.
    pub fn json_paths(&self) -> Vec<String> {
        let is_json = self.layout().is_some_and(|layout| layout.format == Format::Jsonl);
        self.source().filter(|_| is_json).map(open::all_json_paths).unwrap_or_default()
    }

    fn source(&self) -> Option<&Source> {
        match &self.table.as_ref()?.reader {
            Reader::Text(reader) => Some(&reader.source),
            Reader::Parquet(_) => None,
        }
    }

    /// Whether the input at hand cannot be read a second time.
    pub fn is_pipe(&self) -> bool {
        self.source().is_some_and(|source| source.feed().file().is_none())
    }

    /// Whether all that is left of the input at hand is in memory or on disk.
    pub fn is_all_there(&self) -> bool {
        self.source().is_none_or(|source| source.ended || !self.is_pipe() && !self.follows())
    }

    fn follows(&self) -> bool {
        self.job.args.follow && self.queue.is_empty()
    }

    pub fn bytes_read(&self) -> u64 {
        let in_this = match self.table.as_ref().map(|table| &table.reader) {
            Some(Reader::Text(reader)) => {
                reader.source.feed().file().and_then(|mut file| file.stream_position().ok())
            }
            Some(Reader::Parquet(reader)) => {
                let share = reader.row as f64 / reader.rows.max(1) as f64;
                Some((paths::size(&self.path) as f64 * share) as u64)
            }
            None => None,
        };
        self.bytes_done + in_this.unwrap_or(0)
    }

    /// Shows `visit` the coming rows of the input at hand, which stay unread: those in memory or,
    /// if `far`, all of a file and what a pipe gives soon.
    pub fn look_ahead(
        &mut self,
        far: bool,
        mut visit: impl FnMut(&Record) -> ControlFlow<()>,
    ) -> Result<()> {
        let path = Some(&*self.path).filter(|_| !self.is_pipe());
        let Some(table) = &mut self.table else { return Ok(()) };
        let reader = match &mut table.reader {
            Reader::Text(reader) => Reader::Text(reader.fork(far, path).map_err(cannot_read)?),
            Reader::Parquet(reader) if far => Reader::Parquet(reader.at(reader.row)?),
            Reader::Parquet(_) => return Ok(()),
        };
        let mut fork = Table { reader, order: table.order.clone(), delimiter: None };
        let mut record = Record::default();
        loop {
            match fork.next(&mut record, Duration::ZERO) {
                Ok(Step::Row) if visit(&record).is_continue() => {}
                // The run will meet the errors in their turn.
                Err(error) if error.fault == Fault::Row => {}
                _ => return Ok(()),
            }
        }
    }

    /// Counts the last row as unread, so that the next run starts with it.
    pub fn rewind(&mut self) {
        self.leftover = None;
        match self.table.as_mut().map(|table| &mut table.reader) {
            Some(Reader::Text(reader)) => reader.rewind(),
            Some(Reader::Parquet(reader)) => reader.rewind(),
            None => {}
        }
    }

    pub fn progress(&mut self) -> &Progress {
        if let Some(Leftover::Taken) = self.leftover
            && let Some(row) = self.progress.unfinished.take()
            && let Some(mark) = self.progress.bookmarks.get_mut(row.bookmark)
        {
            mark.position = row.after;
        }
        if let (Some(table), Some(index)) = (&self.table, self.bookmark) {
            self.progress.bookmarks[index].position = table.position();
        }
        &self.progress
    }

    /// Takes the next input as far as its header. None if it is empty.
    fn open(&mut self, wait: Duration) -> Result<Option<Step>> {
        let (mut source, since) = match self.opening.take() {
            Some(opening) => opening,
            None => {
                self.path = self.queue.pop_front().unwrap_or_default();
                self.name = paths::input_name(&self.path).into();
                let feed = match paths::is_standard(&self.path) {
                    true => Feed::pipe(|| Ok(io::stdin())),
                    false => Feed::open(&self.path, self.follows()),
                };
                (Source::new(feed.map_err(cannot_read)?, self.job.args.encoding), None)
            }
        };
        let young = since.is_none_or(|since| since.elapsed() < TITLE_PATIENCE);
        let start = open::start(&mut source, self.job, wait, young)?;
        let file = source.feed().file().map(|file| file.metadata()).transpose();
        let file = file.map_err(cannot_read)?;
        let mut table = match start {
            Start::Quiet => {
                let since = since.or((!source.pending().is_empty()).then(Instant::now));
                self.opening = Some((source, since));
                return Ok(Some(Step::Quiet));
            }
            Start::Empty => {
                self.reopen_if_followed(source.feed());
                return Ok(None);
            }
            Start::Parquet => open::parquet(source, self.job, &mut self.progress.layout)?,
            Start::Text(shape) => open::text(source, shape, self.job, &mut self.progress.layout)?,
        };
        let resumed = match file.filter(|_| self.job.args.state.is_some()) {
            Some(file) => self.resume(&mut table, resume::inode(&file))?,
            None => None,
        };
        self.table = Some(table);
        Ok(Some(match resumed {
            None if self.announce_leftover() => Step::Leftover,
            _ => Step::Opened { resumed: resumed.unwrap_or(false) },
        }))
    }

    /// Gives a file its bookmark, and goes to it. None if no run has read rows of this file, and
    /// otherwise whether the last run stopped in it.
    fn resume(&mut self, table: &mut Table, inode: Option<u64>) -> Result<Option<bool>> {
        let path = paths::resolved(&self.path).to_string_lossy().into_owned();
        let mut mark = Bookmark { path, inode, position: table.position() };
        let head = match &mut table.reader {
            Reader::Text(reader) => {
                let growing = matches!(reader.source.feed(), Feed::File(_));
                reader.awaits_line_end = growing && self.queue.is_empty() && !self.job.args.finish;
                reader.source.fill_to(HEAD, Duration::ZERO).map_err(cannot_read)?;
                reader.source.pending()
            }
            Reader::Parquet(reader) => &reader.footer,
        };
        let progress = &mut self.progress;
        let found = progress.find(&mark, head, self.job.args.time.is_some());
        let found = found.filter(|_| !self.rotated);
        let begun = found.map(|at| &progress.bookmarks[at]).filter(|old| old.position.head_len > 0);
        // An unfinished row is read anew if its file is here, and is final once a new file comes.
        progress.unfinished.take_if(|last| {
            Some(last.bookmark) == found
                && (begun.is_some() || last.row.is_err() || last.after.starts_like(head))
        });
        if let Some(old) = begun {
            match &mut table.reader {
                Reader::Parquet(reader) => *reader = reader.at(old.position.offset)?,
                Reader::Text(reader) => {
                    if !reader.resume(&old.position).map_err(cannot_read)? {
                        return Err(Error::input(format_args!(
                            "it starts like a file that was read to line {}, but has been changed \
                             or cut before that line; restore it, or use a new --state file",
                            old.position.line
                        )));
                    }
                }
            }
            mark.position = old.position.clone();
        }
        let resumed = begun.map(|_| found == progress.latest);
        for other in progress.bookmarks.iter_mut().filter(|other| other.path == mark.path) {
            other.path.clear();
            if found.is_none() && !self.rotated {
                tell(format_args!("{} has been replaced, so it is read from its start", self.name));
            }
        }
        match found {
            Some(index) => progress.bookmarks[index] = mark,
            None => progress.bookmarks.push(mark),
        }
        self.bookmark = Some(found.unwrap_or(progress.bookmarks.len() - 1));
        progress.latest = self.bookmark;
        Ok(resumed)
    }

    fn close(&mut self) {
        self.progress();
        self.bytes_done += paths::size(&self.path);
        let (Some(mut table), bookmark) = (self.table.take(), self.bookmark.take()) else { return };
        let Reader::Text(reader) = &mut table.reader else { return };
        self.reopen_if_followed(reader.source.feed());
        if let (Some(bookmark), false) = (bookmark, reader.source.pending().trim_ascii().is_empty())
        {
            reader.awaits_line_end = false;
            self.keep_unfinished(table, bookmark);
        }
    }

    /// Keeps the rest of a file, which is not a whole row, in case the file never comes again.
    fn keep_unfinished(&mut self, mut table: Table, bookmark: usize) {
        let mut record = Record::default();
        let first = table.next(&mut record, Duration::ZERO);
        let place = self.place(&self.name, record.line);
        tell(format_args!(
            "{place}: the row has no line end or an open quote and may be half written, so it \
             waits for its end, the next file or --finish"
        ));
        let row = match first {
            Ok(Step::Row) => Ok(record),
            Ok(_) => return,
            Err(error) => {
                let mut lines = 0;
                while !matches!(table.next(&mut record, Duration::ZERO), Ok(Step::End)) {
                    lines += 1;
                }
                let rest = match lines {
                    0 => String::new(),
                    _ => format!(", which has {lines} more unread below it,"),
                };
                Err(format!("{place}: {}; then name that file{rest} again", error.message))
            }
        };
        self.progress.unfinished = Some(Unfinished { row, bookmark, after: table.position() });
    }

    fn reopen_if_followed(&mut self, feed: &Feed) {
        if matches!(feed, Feed::Followed(_)) {
            self.queue.push_back(Path::to_owned(&self.path));
            self.rotated = true;
        }
    }

    /// Puts the unfinished row next, under the name of its own file. False if there is none.
    fn announce_leftover(&mut self) -> bool {
        let Some(row) = &self.progress.unfinished else { return false };
        let path = self.progress.bookmarks.get(row.bookmark).map_or("", |mark| &mark.path);
        self.name = if path.is_empty() { "the last run's input" } else { path }.into();
        self.leftover = Some(Leftover::Announced);
        true
    }

    #[cold]
    fn take_leftover(&mut self, leftover: Leftover, record: &mut Record) -> Result<Step> {
        if let (Leftover::Announced, Some(last)) = (leftover, &self.progress.unfinished) {
            self.leftover = Some(Leftover::Taken);
            *record = last.row.clone().map_err(Error::row)?;
            return Ok(Step::Row);
        }
        self.progress();
        self.leftover = None;
        self.name = paths::input_name(&self.path).into();
        Ok(if self.table.is_some() { Step::Opened { resumed: false } } else { Step::End })
    }
}
