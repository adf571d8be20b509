//! The inputs, one after another, as one stream of records.

mod array;
mod feed;
mod generations;
pub mod json;
mod open;
mod options;
mod parquet;
mod recognize;
#[cfg(all(test, unix))]
mod schedules;
mod source;
mod step;
mod syntax;
mod table;
mod text;

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Seek};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use arrow_schema::SchemaRef;

use self::feed::{Feed, Watch};
use self::generations::{Generations, Placed};
use self::open::Start;
pub use self::options::Options;
use self::source::Source;
use self::step::cannot_read;
pub use self::step::{Step, place};
use self::syntax::Syntax;
use self::table::{Reader, Table};
use crate::detect::LookAhead;
use crate::error::{Error, Fault, Result};
use crate::follow::bookmarks::Progress;
use crate::follow::rotation::Next;
use crate::paths;
use crate::record::{Layout, Record};

/// How long a live input may show only lines that are not its header.
const TITLE_PATIENCE: Duration = Duration::from_secs(2);

/// The way of an unfinished row once no more can be added to it.
#[derive(Clone, Copy)]
enum Leftover {
    Announced,
    /// It counts as read unless it is rewound.
    Taken,
}

pub struct Input {
    pub options: Options,
    queue: VecDeque<PathBuf>,
    /// The input at hand, and the name that messages give it.
    path: PathBuf,
    pub name: Arc<str>,
    /// The input at hand until its header is known, with the time that its first bytes came.
    opening: Option<(Source, Option<Instant>)>,
    table: Option<Table>,
    generations: Generations,
    leftover: Option<Leftover>,
    /// The sizes of the files already read.
    bytes_done: u64,
}

impl Input {
    pub fn new(options: Options, progress: Progress) -> Self {
        Self {
            queue: options.files.iter().cloned().collect(),
            options,
            path: PathBuf::new(),
            name: "".into(),
            opening: None,
            table: None,
            generations: Generations::new(progress),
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
                    Ok(Step::Quiet) if self.generations.leave_if_superseded(table) => {}
                    Ok(step) => return Ok(step),
                    Err(error) => {
                        let place = self.place(&self.name, record.line);
                        return Err(self.advise(error, record.line).at(place));
                    }
                }
            } else if self.opening.is_none()
                && self.queue.is_empty()
                && !self.generations.is_in_log()
            {
                let finished = self.options.finish && self.announce_leftover();
                return Ok(if finished { Step::Leftover } else { Step::End });
            } else if let Some(step) = self.open(wait).map_err(|error| error.at(&self.name))? {
                return Ok(step);
            }
        }
    }

    pub fn place(&self, name: &str, line: u64) -> String {
        place(self.layout().map(|layout| layout.format), name, line)
    }

    /// Adds to the error of a `line` the flag that may cure it.
    #[cold]
    pub fn advise(&self, error: Error, line: u64) -> Error {
        match self.table.as_ref().and_then(|table| table.advice.as_ref()) {
            Some((lines, advice)) if error.fault == Fault::Row && lines.contains(&line) => {
                Error::row(format_args!("{}; {advice}", error.message))
            }
            _ => error,
        }
    }

    pub fn layout(&self) -> Option<&Layout> {
        self.generations.progress.layout.as_ref()
    }

    pub fn schema(&self) -> Option<&SchemaRef> {
        match &self.table.as_ref()?.reader {
            Reader::Parquet(reader) => Some(&reader.schema),
            Reader::Text(_) => None,
        }
    }

    /// The dotted paths in the JSON at hand.
    pub fn json_paths(&self) -> Vec<String> {
        let Some(reader) = self.table.as_ref().and_then(Table::text) else { return Vec::new() };
        let is_array = match reader.syntax {
            Syntax::JsonLines(_) => false,
            Syntax::JsonArray(_) => true,
            _ => return Vec::new(),
        };
        syntax::json_paths(reader.source.pending(), is_array, open::LISTED_DEPTH)
    }

    fn source(&self) -> Option<&Source> {
        Some(&self.table.as_ref()?.text()?.source)
    }

    /// Whether the input at hand cannot be read a second time.
    pub fn is_pipe(&self) -> bool {
        self.source().is_some_and(|source| source.feed.regular_file().is_none())
    }

    fn follows(&self) -> bool {
        self.options.follow && self.queue.is_empty()
    }

    pub fn bytes_read(&self) -> u64 {
        let in_this = match self.table.as_ref().map(|table| &table.reader) {
            Some(Reader::Text(reader)) => {
                reader.source.feed.regular_file().and_then(|file| (&**file).stream_position().ok())
            }
            Some(Reader::Parquet(reader)) => {
                let share = reader.row as f64 / reader.rows.max(1) as f64;
                Some((paths::size(&self.path) as f64 * share) as u64)
            }
            None => None,
        };
        self.bytes_done + in_this.unwrap_or(0)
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
        if let Some(Leftover::Taken) = self.leftover {
            self.generations.pass_unfinished();
        }
        if let Some(table) = &self.table {
            self.generations.advance(table);
        }
        &self.generations.progress
    }

    /// Opens the next file of the log at hand, or else of the next name. The error is the step to
    /// give if there is none.
    fn next_source(
        &mut self,
        wait: Duration,
    ) -> io::Result<std::result::Result<Source, Option<Step>>> {
        if !self.generations.is_in_log() {
            let path = self.queue.pop_front().unwrap_or_default();
            self.set_path(&path);
            if paths::is_standard(&path)
                || !path.is_file()
                || !self.options.resumable && !self.follows()
            {
                return Ok(Ok(Source::new(open_untracked(path)?, self.options.encoding)));
            }
            self.generations.enter(&path, self.follows())?;
        }
        Ok(match self.generations.next()? {
            Next::Read(sibling, file, _) => {
                self.set_path(&sibling.path);
                let watch = if self.follows() { Watch::Growth } else { Watch::Truncation };
                let mut source =
                    Source::new(Feed::file(&file.into(), watch)?, self.options.encoding);
                if self.follows()
                    && !source.feed.is_followed()
                    && Some(&sibling.path) == self.options.files.last()
                {
                    return Err(io::Error::other("--follow cannot follow gzip or zstd; drop it"));
                }
                source.start_digest();
                Ok(source)
            }
            Next::Wait => {
                thread::sleep(wait);
                Err(Some(Step::Quiet))
            }
            Next::Done => Err(None),
        })
    }

    fn set_path(&mut self, path: &Path) {
        (self.path, self.name) = (path.into(), paths::input_name(path).into());
    }

    /// Takes the next file as far as its header. None if it has nothing to read.
    fn open(&mut self, wait: Duration) -> Result<Option<Step>> {
        let (mut source, since) = match self.opening.take() {
            Some(opening) => opening,
            None => match self.next_source(wait).map_err(cannot_read)? {
                Ok(source) => (source, None),
                Err(step) => return Ok(step),
            },
        };
        let young = since.is_none_or(|since| since.elapsed() < TITLE_PATIENCE);
        let before = self.generations.predecessor();
        let layout = &mut self.generations.progress.layout;
        let start = open::start(&mut source, &self.options, layout.as_ref(), before, wait, young)?;
        let mut table = match start {
            Start::Quiet => {
                let since = since.or((!source.pending().is_empty()).then(Instant::now));
                self.generations.leave_source_if_superseded(&mut source);
                self.opening = Some((source, since));
                return Ok(Some(Step::Quiet));
            }
            Start::Empty => {
                self.generations.close_empty(&source, &self.name);
                return Ok(None);
            }
            Start::Parquet => open::parquet(source, &self.options, layout)?,
            Start::Text(shape) => open::text(source, shape, &self.options, layout)?,
        };
        let may_grow = self.queue.is_empty() && !self.options.finish;
        let placed = self.generations.place(&mut table, may_grow, &self.options)?;
        self.table = Some(table).filter(|_| placed != Placed::Passed);
        Ok(match placed {
            Placed::Passed => None,
            Placed::Resumed { was_latest } => Some(Step::Opened { resumed: was_latest }),
            Placed::AtStart if self.announce_leftover() => Some(Step::Leftover),
            Placed::AtStart => Some(Step::Opened { resumed: false }),
        })
    }

    fn close(&mut self) {
        self.bytes_done += paths::size(&self.path);
        if let Some(table) = self.table.take() {
            self.generations.close(table, &self.name);
        }
    }

    /// Puts the unfinished row next, under the name of its own file. False if there is none.
    fn announce_leftover(&mut self) -> bool {
        let Some(path) = self.generations.unfinished_path() else { return false };
        self.name = if path.is_empty() { "the last run's input" } else { path }.into();
        self.leftover = Some(Leftover::Announced);
        true
    }

    #[cold]
    fn take_leftover(&mut self, leftover: Leftover, record: &mut Record) -> Result<Step> {
        if let (Leftover::Announced, Some(last)) = (leftover, &self.generations.progress.unfinished)
        {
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

impl LookAhead for Input {
    fn look_ahead(
        &mut self,
        far: bool,
        visit: &mut dyn FnMut(&Record) -> ControlFlow<()>,
    ) -> Result<()> {
        let Some(table) = &mut self.table else { return Ok(()) };
        let reader = match &mut table.reader {
            Reader::Text(reader) => Reader::Text(reader.fork(far).map_err(cannot_read)?),
            Reader::Parquet(reader) if far => Reader::Parquet(reader.fork()?),
            Reader::Parquet(_) => return Ok(()),
        };
        let (mut fork, mut record) = (Table::new(reader, table.order.clone()), Record::default());
        loop {
            match fork.next(&mut record, Duration::ZERO) {
                Ok(Step::Row) if visit(&record).is_continue() => {}
                // The run will meet the errors in their turn.
                Err(error) if error.fault == Fault::Row => {}
                _ => return Ok(()),
            }
        }
    }

    fn is_all_there(&self) -> bool {
        self.source().is_none_or(|source| source.ended || !self.is_pipe() && !self.follows())
    }

    fn delimiter(&self) -> Option<u8> {
        self.table.as_ref()?.delimiter
    }
}

/// Opens an input that is neither followed nor bookmarked.
fn open_untracked(path: PathBuf) -> io::Result<Feed> {
    if paths::is_standard(&path) {
        Feed::pipe(|| Ok(io::stdin()))
    } else if path.metadata()?.is_dir() {
        Err(io::Error::other("it is a folder; name the files in it"))
    } else if path.is_file() {
        Feed::file(&File::open(path)?.into(), Watch::Nothing)
    } else {
        // Opening a named pipe waits for its writer.
        Feed::pipe(move || File::open(path))
    }
}
