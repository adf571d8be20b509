//! Records out of a source of text.

use std::borrow::Cow;
use std::io;
use std::ops::Range;
use std::time::Duration;

use encoding_rs::{Encoding, UTF_8};

use super::array::{self, Element};
use super::feed::{Fill, Watch};
use super::source::Source;
use super::step::{MAX_RECORD, Step, cannot_read, too_long};
use super::syntax::Syntax;
use crate::detect::charset;
use crate::error::{Error, Result, quoted, tell};
use crate::follow::identity::{HEAD, Likeness, Position};
use crate::parse::delimited::{Split, count_breaks, line_end_len, line_len};
use crate::record::Record;

/// How much of a pipe is held to settle a doubtful number or date, and how long it is waited for.
const LOOK_AHEAD: (usize, Duration) = (8 << 20, Duration::from_secs(1));

/// A line whose end may be the next thing to read.
#[derive(Clone)]
pub enum BrokenLine {
    /// An earlier run took its start for a whole row.
    Taken,
    /// A truncation cut it after these bytes.
    Cut(Vec<u8>),
}

pub struct TextReader {
    pub source: Source,
    pub syntax: Syntax,
    /// The encoding of the lines that are not ASCII.
    charset: Option<&'static Encoding>,
    /// The lines consumed.
    line: u64,
    /// The first bytes consumed after the header.
    head: Vec<u8>,
    data_start: u64,
    /// The bytes and lines that the last call consumed for its record.
    last: (usize, u64),
    /// Whether the read position is inside a line too long to hold.
    discarding: bool,
    pub broken_line: Option<BrokenLine>,
    /// The position that was resumed from, whose digest reaches further back than the source's.
    resumed_at: Option<Position>,
    /// Whether to leave a last line unread if it has no line end.
    pub awaits_line_end: bool,
    is_fork: bool,
}

impl TextReader {
    /// Starts after the bytes and lines in `skip`.
    pub fn new(mut source: Source, syntax: Syntax, skip: (usize, u64)) -> Self {
        let charset = source.is_unicode().then_some(UTF_8);
        source.consume(skip.0);
        Self {
            data_start: source.offset(),
            source,
            syntax,
            charset,
            line: skip.1,
            head: Vec::new(),
            last: (0, 0),
            discarding: false,
            broken_line: None,
            resumed_at: None,
            awaits_line_end: false,
            is_fork: false,
        }
    }

    pub fn next(&mut self, record: &mut Record, wait: Duration) -> Result<Step> {
        if let Syntax::JsonArray(_) = self.syntax {
            return self.next_element(record, wait);
        }
        loop {
            self.last = (0, 0);
            record.line = self.line + 1;
            if self.source.pending().first() == Some(&b'\n') && self.source.tail().ends_with(b"\r")
            {
                self.consume(1, 0);
                continue;
            }
            let pending = self.source.pending();
            let ended = self.source.ended;
            let awaits_line_end =
                ended && (self.awaits_line_end || self.source.feed.is_truncated());
            let split = match &self.syntax {
                _ if pending.is_empty() => Split::Short,
                Syntax::Delimited { dialect, .. } if !self.discarding => {
                    dialect.split(pending, ended && !awaits_line_end, record)
                }
                syntax => {
                    line_len(pending, ended && (!awaits_line_end || syntax.is_self_delimiting()))
                        .map_or(Split::Short, |len| Split::Record { len, breaks: 0 })
                }
            };
            match split {
                Split::Record { len, .. } if self.discarding => {
                    self.discarding = false;
                    self.consume_record(len, 0);
                }
                Split::Record { len: len @ ..=MAX_RECORD, breaks } => {
                    let outcome = self.finish_record(len, record);
                    let unfinished = awaits_line_end && len == self.source.pending().len();
                    if unfinished && outcome.is_err() {
                        return Ok(Step::End);
                    }
                    // After a bad record, its other lines may be rows that a torn quote took in.
                    match outcome {
                        Err(_) if breaks > 0 => self.skip_line(),
                        _ => self.consume_record(len, breaks),
                    }
                    if outcome? {
                        return Ok(Step::Row);
                    }
                }
                Split::BadQuote => {
                    let line = quoted(&pending[..line_len(pending, true).unwrap_or(0)]);
                    self.skip_line();
                    return Err(Error::row(format_args!(
                        "a quote in {line} is not closed at the end of its cell; \
                         close it, and write a quote inside a cell as \"\""
                    )));
                }
                Split::Short if self.discarding || pending.len() <= MAX_RECORD => {
                    if self.discarding {
                        self.consume(pending.len(), 0);
                        self.last = (0, 0);
                    }
                    if ended {
                        return Ok(Step::End);
                    }
                    if self.source.fill(wait).map_err(cannot_read)? == Fill::Quiet {
                        return Ok(Step::Quiet);
                    }
                }
                Split::Record { .. } | Split::Short => {
                    self.skip_line();
                    return Err(too_long());
                }
            }
        }
    }

    fn next_element(&mut self, record: &mut Record, wait: Duration) -> Result<Step> {
        loop {
            self.last = (0, 0);
            let pending = self.source.pending();
            let element = array::next_element(pending);
            let start = if let Element::At(range) = &element {
                range.start
            } else {
                pending.len() - pending.trim_ascii_start().len()
            };
            record.line = self.line + 1 + count_breaks(&pending[..start]);
            match element {
                Element::At(range) => {
                    let lines = count_breaks(&pending[..range.end]);
                    let fits = range.len() <= MAX_RECORD;
                    let outcome =
                        if fits { self.parse(range.clone(), record) } else { Err(too_long()) };
                    self.consume(range.end, lines);
                    return outcome.map(|_| Step::Row);
                }
                // The bracket stays unread, so that a later run finds more elements in its place.
                Element::Closed if self.source.ended => return Ok(Step::End),
                _ if pending.len() > MAX_RECORD => return Err(Error::input(too_long().message)),
                _ if self.source.ended => {
                    return Err(Error::input(
                        "the JSON array is not closed, so the input may have been cut short; \
                         complete it, or look for a missing bracket",
                    ));
                }
                _ if self.source.fill(wait).map_err(cannot_read)? == Fill::Quiet => {
                    return Ok(Step::Quiet);
                }
                _ => {}
            }
        }
    }

    /// Checks and reads the line in the next `len` bytes. False if it is not a row.
    #[inline]
    fn finish_record(&mut self, len: usize, record: &mut Record) -> Result<bool> {
        match self.broken_line {
            None => self.parse(0..len, record),
            Some(_) => self.after_broken_line(len, record),
        }
    }

    #[inline]
    fn parse(&mut self, range: Range<usize>, record: &mut Record) -> Result<bool> {
        let raw = &self.source.pending()[range];
        if raw.is_ascii() {
            return self.syntax.read(raw, record);
        }
        let text = decode(raw, &mut self.charset, self.is_fork)?;
        if let Syntax::Delimited { dialect, .. } = self.syntax
            && !std::ptr::eq(text.as_bytes(), raw)
        {
            dialect.split(text.as_bytes(), true, record);
        }
        self.syntax.read(text.as_bytes(), record)
    }

    #[cold]
    fn after_broken_line(&mut self, len: usize, record: &mut Record) -> Result<bool> {
        let (broken, outcome) = (self.broken_line.take(), self.parse(0..len, record));
        let line = &self.source.pending()[..len];
        match broken {
            Some(BrokenLine::Taken) if len > 0 => Err(Error::row(format_args!(
                "{} continues a line that an earlier run took as whole",
                quoted(line)
            ))),
            Some(BrokenLine::Cut(start))
                if outcome
                    .as_ref()
                    .map_or(true, |&is_row| is_row && self.syntax.completes(&start, line)) =>
            {
                if !self.is_fork {
                    tell(format_args!(
                        "{} is taken for the end of the line that the truncation cut, and is left out",
                        quoted(line)
                    ));
                }
                Ok(false)
            }
            _ => outcome,
        }
    }

    fn skip_line(&mut self) {
        match line_len(self.source.pending(), self.source.ended) {
            Some(len) => self.consume_record(len, 0),
            None => self.discarding = true,
        }
    }

    #[inline]
    fn consume_record(&mut self, len: usize, breaks: u64) {
        let end = line_end_len(&self.source.pending()[len..]);
        self.consume(len + end, breaks + u64::from(end > 0));
    }

    #[inline]
    fn consume(&mut self, bytes: usize, lines: u64) {
        if self.head.len() < HEAD {
            let room = HEAD - self.head.len();
            self.head.extend_from_slice(&self.source.pending()[..bytes.min(room)]);
        }
        self.source.consume(bytes);
        self.line += lines;
        self.last = (bytes, lines);
    }

    /// Puts back the record that the last call read or refused.
    pub fn rewind(&mut self) {
        let (bytes, lines) = std::mem::take(&mut self.last);
        self.source.unconsume(bytes);
        self.line -= lines;
        self.head.truncate((self.source.offset() - self.data_start).min(HEAD as u64) as usize);
    }

    pub fn position(&self) -> Position {
        match &self.resumed_at {
            Some(position) if position.offset == self.source.offset() => position.clone(),
            _ => Position {
                head_len: self.head.len(),
                head: crc32fast::hash(&self.head),
                offset: self.source.offset(),
                tail: crc32fast::hash(self.source.tail()),
                digest: self.source.digest(),
                line: self.line,
                charset: self.charset,
            },
        }
    }

    /// The first bytes read after the header.
    pub fn head(&self) -> &[u8] {
        &self.head
    }

    /// Goes to `position`, if this file holds the same bytes up to there as the one that it was
    /// taken in. If that is `vouched` for, only the last of them are compared.
    pub fn resume(&mut self, position: &Position, vouched: bool) -> io::Result<Likeness> {
        let from = if vouched { position.offset } else { position.digest.map_or(0, |it| it.from) };
        let Some(mut source) = self.source.fork_file(from, self.source.feed.watch())? else {
            return Ok(Likeness::Shorter);
        };
        source.start_digest();
        if !source.skip_to(position.offset)? {
            return Ok(Likeness::Shorter);
        }
        let is_proven = vouched || position.digest.is_none_or(|it| source.digest() == Some(it));
        if !is_proven || crc32fast::hash(source.tail()) != position.tail {
            return Ok(Likeness::Different);
        }
        let read = position.offset.saturating_sub(self.data_start).min(HEAD as u64);
        self.head = self.source.pending().iter().copied().take(read as usize).collect();
        (self.line, self.charset) = (position.line, position.charset);
        let at_line_start = matches!(source.tail().last(), None | Some(b'\n' | b'\r'));
        self.broken_line = (!at_line_start).then_some(BrokenLine::Taken);
        self.resumed_at = vouched.then(|| position.clone());
        self.source = source;
        Ok(Likeness::Same)
    }

    /// A second reader from the read position: over the bytes at hand or, if `far`, over the rest
    /// of a file or as much of a pipe as comes soon.
    pub fn fork(&mut self, far: bool) -> io::Result<Self> {
        let mut whole = None;
        if far && self.source.feed.regular_file().is_some() {
            whole = self.source.fork_file(self.source.offset(), Watch::Nothing)?;
        } else if far {
            self.last = (0, 0);
            self.source.fill_to(LOOK_AHEAD.0, LOOK_AHEAD.1)?;
        }
        let source = whole.unwrap_or_else(|| self.source.fork_pending());
        let fork = Self::new(source, self.syntax.clone(), (0, 0));
        Ok(Self { is_fork: true, broken_line: self.broken_line.clone(), ..fork })
    }
}

/// A line that is not all ASCII, as UTF-8. The first such line settles the encoding of the file.
fn decode<'a>(
    raw: &'a [u8],
    settled: &mut Option<&'static Encoding>,
    quietly: bool,
) -> Result<Cow<'a, str>> {
    let encoding = charset::of_line(raw);
    if settled.is_none() && encoding != UTF_8 && !quietly {
        tell("the input is not UTF-8, so it is read as Windows-1252; --encoding names another");
    }
    if *settled.get_or_insert(encoding) != encoding {
        return Err(Error::row(format_args!(
            "{} is not in the encoding of the lines before it; name the right one with --encoding",
            quoted(raw)
        )));
    }
    Ok(encoding.decode_with_bom_removal(raw).0)
}
