//! Reading the files of a log in turn, each from its bookmark, and telling of what is lost.

use std::io;
use std::path::Path;
use std::time::Duration;

use super::feed::{Feed, Watch};
use super::options::Options;
use super::recognize::{Claims, Recognized, recognize};
use super::source::Source;
use super::step::{Step, place};
use super::syntax::Syntax;
use super::table::{Reader, Table};
use super::text::BrokenLine;
use crate::detect::advice::Predecessor;
use crate::error::{Error, Result, quoted, tell};
use crate::follow::bookmarks::{Bookmark, Progress, Unfinished};
use crate::follow::identity::{FileStatus, Likeness};
use crate::follow::rotation::{Ending, Next, Role, Rotation};
use crate::follow::siblings::{Folders, Sibling};
use crate::paths;
use crate::record::Record;

/// Where the reading of a file starts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Placed {
    AtStart,
    /// After the rows that were read before. `was_latest` says that no file has been opened since.
    Resumed {
        was_latest: bool,
    },
    /// Nowhere, since it is not the file to read next.
    Passed,
}

pub struct Generations {
    pub progress: Progress,
    folders: Folders,
    /// The log at hand. None while the input is a pipe, or a file that needs no bookmark.
    rotation: Option<Rotation>,
    /// Its file at hand, as that was when it was opened.
    file: Option<(Sibling, Role)>,
    /// The bookmark of that file, once its header has been read.
    bookmark: Option<usize>,
    /// The first rows of the file that this run saw truncated, by which a short copy of it is known.
    truncated_head: Option<Vec<u8>>,
}

impl Generations {
    pub fn new(progress: Progress) -> Self {
        let folders = Folders::default();
        Self { progress, folders, rotation: None, file: None, bookmark: None, truncated_head: None }
    }

    pub fn is_in_log(&self) -> bool {
        self.rotation.is_some()
    }

    pub fn enter(&mut self, path: &Path, follows: bool) -> io::Result<()> {
        self.rotation = Some(Rotation::new(path, follows, &mut self.progress)?);
        Ok(())
    }

    pub fn next(&mut self) -> io::Result<Next> {
        let Some(rotation) = &mut self.rotation else { return Ok(Next::Done) };
        let next = rotation.next(&mut self.progress, &mut self.folders)?;
        match &next {
            Next::Read(sibling, _, role) => self.file = Some((sibling.clone(), *role)),
            Next::Wait => {}
            Next::Done => self.rotation = None,
        }
        Ok(next)
    }

    pub fn predecessor(&mut self) -> Predecessor {
        match self.rotation.as_ref().map(|rotation| rotation.log(&mut self.progress)) {
            Some(log) if !log.cut.is_empty() => Predecessor::Cut,
            Some(log) if log.current.is_some() => Predecessor::Whole,
            _ => Predecessor::None,
        }
    }

    fn is_superseded(&mut self) -> bool {
        let rotation = self.rotation.as_mut();
        rotation.is_some_and(|it| it.is_superseded(&mut self.progress, &mut self.folders))
    }

    /// Lets a followed file end, if its writer has moved on.
    #[cold]
    pub fn leave_if_superseded(&mut self, table: &mut Table) -> bool {
        let Reader::Text(reader) = &mut table.reader else { return false };
        self.leave_source_if_superseded(&mut reader.source)
    }

    pub fn leave_source_if_superseded(&mut self, source: &mut Source) -> bool {
        let leaves = source.feed.is_followed() && self.is_superseded();
        if leaves {
            source.feed.stop_following();
        }
        leaves
    }

    /// Gives the file at hand its bookmark, and goes to it. If it `may_grow`, a last line with no
    /// line end is left for a later run.
    pub fn place(
        &mut self,
        table: &mut Table,
        may_grow: bool,
        options: &Options,
    ) -> Result<Placed> {
        let may_grow = may_grow && !self.is_superseded();
        let (Some(rotation), Some((file, role))) = (&mut self.rotation, self.file.clone()) else {
            return Ok(Placed::AtStart);
        };
        let progress = &mut self.progress;
        // The file that has the name after a rotation is a later one, whatever it holds.
        let is_later = rotation.has_rotated || self.truncated_head.is_some();
        let is_packed = table.text().is_some_and(|it| matches!(it.source.feed, Feed::Packed(..)));
        let claims = Claims {
            predecessor: match role {
                Role::Resumed => rotation.log(progress).current,
                Role::Rotated => rotation.lost,
                Role::Named => rotation.lost.filter(|_| !is_later),
            },
            by_content: options.clues.time.is_some() || role == Role::Rotated && is_packed,
            time: options.clues.time.as_deref(),
        };
        let known = match recognize(table, &file, &claims, progress)? {
            Recognized::Known(index) => Some(index),
            Recognized::Misfit { likeness: Likeness::Shorter, .. } if role == Role::Rotated => {
                return Ok(self.pass(Ending::Complete, file.status));
            }
            Recognized::Misfit { bookmark, is_own, .. } if role != Role::Rotated && !is_later => {
                let old = &progress.bookmarks[bookmark];
                return Err(Error::input(format_args!(
                    "it starts like {} that was read to line {}, but has been changed or cut \
                     before that line; restore it, or use a new --state file",
                    if is_own { "a file".into() } else { format!("the file {}", old.path) },
                    old.position.line
                )));
            }
            _ if role == Role::Resumed => return Ok(self.pass(Ending::Truncated, file.status)),
            _ => None,
        };
        if let (None, Role::Rotated, Some(head), Some(reader)) =
            (known, role, &self.truncated_head, table.text())
            && head.starts_with(reader.source.pending())
        {
            return Ok(self.pass(Ending::Complete, file.status));
        }
        let old = known.map(|index| &progress.bookmarks[index]);
        let is_begun = old.is_some_and(|it| it.position.is_begun());
        // A rotated file that was not seen under the log's name may be a copy made in mid-line.
        let truncated = match old.filter(|it| it.is_of(file.status.id)) {
            Some(old) => old.truncated,
            None => role == Role::Rotated,
        };
        let log = rotation.log(progress);
        if let Reader::Text(reader) = &mut table.reader {
            let may_grow = may_grow && reader.source.feed.watch() == Watch::Truncation;
            reader.awaits_line_end = truncated || may_grow;
            // A line that seemed to be cut may have been completed in its own file after all.
            let is_own = known.is_some() && known == log.cut_in;
            if !is_begun && !log.cut.is_empty() && !is_own {
                reader.broken_line = Some(BrokenLine::Cut(log.cut.clone()));
            }
        }
        // A copy of a lost file is older than any later generation, so none is to come after one.
        let is_settled =
            |lost: &mut usize| Some(*lost) == known || !is_begun || role == Role::Named;
        if let Some(lost) = rotation.lost.take_if(is_settled).filter(|_| !is_begun) {
            tell_replaced(&rotation.path, &progress.bookmarks[lost]);
        }
        self.truncated_head.take_if(|_| role == Role::Named);
        self.review_unfinished(known, is_begun, role, table);

        let progress = &mut self.progress;
        let path = paths::resolved(&file.path).to_string_lossy().into_owned();
        let mark =
            Bookmark { path, file: Some(file.status), position: table.position(), truncated };
        let was_latest = known == progress.latest;
        self.bookmark = Some(progress.bookmarks.put(known, mark));
        progress.latest = self.bookmark;
        if let Some(rotation) = self.rotation.as_ref().filter(|it| it.lost.is_none()) {
            rotation.log(progress).current = self.bookmark;
        }
        Ok(if is_begun { Placed::Resumed { was_latest } } else { Placed::AtStart })
    }

    /// An unfinished row is read anew if its file is here, and is no row if that was truncated.
    /// Otherwise it is final once a new file comes.
    fn review_unfinished(
        &mut self,
        known: Option<usize>,
        is_begun: bool,
        role: Role,
        table: &Table,
    ) {
        let Progress { unfinished, bookmarks, .. } = &mut self.progress;
        let Some(last) = unfinished else { return };
        let is_here = Some(last.bookmark) == known;
        let head = table.text().map_or(&[][..], |reader| reader.source.pending());
        let is_in_copy = role == Role::Rotated && last.after.starts_like(head);
        if is_in_copy || is_here && (is_begun || last.row.is_err() || last.after.starts_like(head))
        {
            *unfinished = None;
        } else if is_here || bookmarks[last.bookmark].truncated && !is_begun {
            let (path, position) =
                (&bookmarks[last.bookmark].path, &bookmarks[last.bookmark].position);
            let cells = last.row.as_ref().map(|row| row.texts().collect::<Vec<_>>().join(&b','));
            tell_cut(path, position.line + 1, &cells.unwrap_or_default());
            *unfinished = None;
        }
    }

    pub fn advance(&mut self, table: &Table) {
        if let Some(index) = self.bookmark {
            self.progress.bookmarks.advance(index, table.position());
        }
    }

    pub fn unfinished_path(&self) -> Option<&str> {
        Some(&self.progress.bookmarks[self.progress.unfinished.as_ref()?.bookmark].path)
    }

    /// Counts the unfinished row as read.
    pub fn pass_unfinished(&mut self) {
        if let Some(row) = self.progress.unfinished.take() {
            self.progress.bookmarks.advance(row.bookmark, row.after);
        }
    }

    fn pass(&mut self, ending: Ending, status: FileStatus) -> Placed {
        if let (Some(rotation), Some(_)) = (&mut self.rotation, self.file.take()) {
            rotation.finish(ending, status, &mut self.progress, &mut self.folders);
        }
        Placed::Passed
    }

    /// Leaves a file that ended before a header or a row.
    pub fn close_empty(&mut self, source: &Source, name: &str) {
        let Some((file, role)) = self.file.clone() else { return };
        let known = self.progress.bookmarks.with_id(file.status.id);
        let had_rows =
            known.is_some_and(|index| self.progress.bookmarks[index].position.is_begun());
        if source.feed.is_truncated() {
            self.cut(source.pending(), None, name, 1);
        }
        let is_truncated = source.feed.is_truncated() || role == Role::Resumed && had_rows;
        self.pass(if is_truncated { Ending::Truncated } else { Ending::Complete }, file.status);
    }

    /// Leaves a file that has been read to its end.
    pub fn close(&mut self, mut table: Table, name: &str) {
        self.advance(&table);
        let (Some(bookmark), Some((file, _))) = (self.bookmark.take(), &self.file) else {
            return;
        };
        let status = file.status;
        let Reader::Text(reader) = &mut table.reader else {
            self.pass(Ending::Complete, status);
            return;
        };
        let is_truncated = reader.source.feed.is_truncated();
        let position = &self.progress.bookmarks[bookmark].position;
        let rest =
            if let Syntax::JsonArray(_) = reader.syntax { &[] } else { reader.source.pending() };
        let (line, is_begun, has_rest) =
            (position.line + 1, position.is_begun(), !rest.trim_ascii().is_empty());
        if is_truncated || self.progress.bookmarks[bookmark].truncated {
            self.cut(rest, Some(bookmark).filter(|_| !is_truncated), name, line);
        } else if is_begun {
            self.cut(&[], None, name, line);
        }
        if is_truncated {
            self.truncated_head = Some(reader.head().to_vec());
        } else if has_rest && !self.progress.bookmarks[bookmark].truncated {
            reader.awaits_line_end = false;
            self.keep_unfinished(table, bookmark, name);
        }
        self.pass(if is_truncated { Ending::Truncated } else { Ending::Complete }, status);
    }

    /// Notes the part of a line, if any, that a generation ended with when it was truncated.
    fn cut(&mut self, rest: &[u8], bookmark: Option<usize>, name: &str, line: u64) {
        let Some(rotation) = &self.rotation else { return };
        let log = rotation.log(&mut self.progress);
        if !rest.trim_ascii().is_empty() && log.cut != rest {
            tell_cut(name, line, rest);
        }
        (log.cut, log.cut_in) = (rest.to_vec(), bookmark);
    }

    /// Keeps the rest of a file, which is not a whole row, in case the file never comes again.
    fn keep_unfinished(&mut self, mut table: Table, bookmark: usize, name: &str) {
        let mut record = Record::default();
        let first = table.next(&mut record, Duration::ZERO);
        let place = place(None, name, record.line);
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
}

fn tell_replaced(log: &Path, old: &Bookmark) {
    tell(format_args!(
        "{} has been emptied or replaced, so it is read from its start; any rows that it had after line {} \
         could not be read",
        log.display(),
        old.position.line
    ));
}

fn tell_cut(name: &str, line: u64, start: &[u8]) {
    tell(format_args!(
        "{}: {} has no line end, and seems to have been cut by a truncation, so it is left out",
        place(None, name, line),
        quoted(start)
    ));
}
