//! Records out of a source of text.

use std::borrow::Cow;
use std::io;
use std::path::Path;
use std::time::Duration;

use encoding_rs::WINDOWS_1252;
use serde::{Deserialize, Serialize};

use super::Step;
use super::delimited::{Dialect, Split, line_end_len, line_len};
use super::detect::BOM;
use super::feed::Fill;
use super::json::Fields;
use super::resume::{HEAD, Position};
use super::source::Source;
use crate::error::{Error, Result, quoted, tell};
use crate::record::{Kind, Record, Verbatim};

pub const MAX_RECORD: usize = 16 << 20;
/// How much of a pipe is held to settle a doubtful number or date, and how long it is waited for.
const LOOK_AHEAD: (usize, Duration) = (8 << 20, Duration::from_secs(1));

#[derive(Clone)]
pub enum Syntax {
    Delimited { dialect: Dialect, header: Vec<String> },
    Json(Fields),
}

/// What the bytes outside ASCII have turned out to be.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Charset {
    #[default]
    Unknown,
    Utf8,
    Windows1252,
}

pub struct TextReader {
    pub source: Source,
    syntax: Syntax,
    charset: Charset,
    /// The lines consumed.
    line: u64,
    /// The first bytes consumed after the header.
    head: Vec<u8>,
    data_start: u64,
    /// The bytes and lines that the last call consumed for its record.
    last: (usize, u64),
    /// Whether the read position is inside a line too long to hold.
    discarding: bool,
    /// Whether an earlier run took a line that had not ended, up to the read position.
    mid_line: bool,
    /// Whether to leave a last line unread if it has no line end.
    pub awaits_line_end: bool,
    is_fork: bool,
}

impl TextReader {
    /// Starts after the bytes and lines in `skip`.
    pub fn new(mut source: Source, syntax: Syntax, skip: (usize, u64)) -> Self {
        let charset = if source.is_unicode() { Charset::Utf8 } else { Charset::Unknown };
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
            mid_line: false,
            awaits_line_end: false,
            is_fork: false,
        }
    }

    pub fn next(&mut self, record: &mut Record, wait: Duration) -> Result<Step> {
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
            let split = match &self.syntax {
                _ if pending.is_empty() => Split::Short,
                Syntax::Delimited { dialect, .. } if !self.discarding => {
                    dialect.split(pending, ended && !self.awaits_line_end, record)
                }
                _ => line_len(pending, ended)
                    .map_or(Split::Short, |len| Split::Record { len, breaks: 0 }),
            };
            match split {
                Split::Record { len, .. } if self.discarding => {
                    self.discarding = false;
                    self.consume_record(len, 0);
                }
                Split::Record { len: len @ ..=MAX_RECORD, breaks } => {
                    let outcome = self.finish_record(len, record);
                    let unfinished = self.awaits_line_end && len == self.source.pending().len();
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

    /// Checks and decodes the record in the next `len` bytes. False if it is not a row.
    #[inline]
    fn finish_record(&mut self, len: usize, record: &mut Record) -> Result<bool> {
        let raw = &self.source.pending()[..len];
        if std::mem::take(&mut self.mid_line) && len > 0 {
            return Err(Error::row(format_args!(
                "{} continues a line that an earlier run took as whole",
                quoted(raw)
            )));
        }
        let mut text = Cow::Borrowed(raw);
        if !raw.is_ascii() {
            text = decode(raw, &mut self.charset, self.is_fork)?;
        }
        let (dialect, header) = match &self.syntax {
            Syntax::Json(_) if text.trim_ascii().is_empty() => return Ok(false),
            Syntax::Json(fields) => return fields.read(&text, record).map(|()| true),
            Syntax::Delimited { dialect, header } => (dialect, header),
        };
        if !std::ptr::eq(&*text, raw) {
            dialect.split(&text, true, record);
        }
        // A lone `""` is how writers keep a missing value in a table of one column.
        if record.is_blank() && (header.len() > 1 || text.trim_ascii().is_empty()) {
            return Ok(false);
        }
        if record.cells.len() != header.len() {
            fit(record, header, &text)?;
        }
        // Files joined with `cat` repeat the header.
        let is_name = |(cell, name): (&[u8], &String)| cell.trim_ascii() == name.as_bytes();
        Ok(header.len() == 1 || !record.texts().zip(header).all(is_name))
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
        Position {
            head_len: self.head.len(),
            head: crc32fast::hash(&self.head),
            offset: self.source.offset(),
            tail: crc32fast::hash(self.source.tail()),
            line: self.line,
            charset: self.charset,
        }
    }

    /// Goes to a position in a file that starts as this one does. False if it goes on otherwise.
    pub fn resume(&mut self, position: &Position) -> io::Result<bool> {
        self.head = self.source.pending().iter().copied().take(position.head_len).collect();
        (self.line, self.charset) = (position.line, position.charset);
        let found = self.source.skip_to(position.offset)?;
        self.mid_line = !matches!(self.source.tail().last(), None | Some(b'\n' | b'\r'));
        Ok(found && crc32fast::hash(self.source.tail()) == position.tail)
    }

    /// A second reader from the read position: over the bytes at hand or, if `far`, over the rest
    /// of the file at `path` or as much of a pipe as comes soon.
    pub fn fork(&mut self, far: bool, path: Option<&Path>) -> io::Result<Self> {
        let source = match (far, path) {
            (true, Some(path)) => self.source.fork_file(path)?,
            (true, None) => {
                self.last = (0, 0);
                self.source.fill_to(LOOK_AHEAD.0, LOOK_AHEAD.1)?;
                self.source.fork_pending()
            }
            (false, _) => self.source.fork_pending(),
        };
        Ok(Self { is_fork: true, ..Self::new(source, self.syntax.clone(), (0, 0)) })
    }
}

pub fn cannot_read(error: io::Error) -> Error {
    Error::input(format_args!("cannot read it: {error}"))
}

pub fn too_long() -> Error {
    Error::row("the record is longer than 16 MiB, which is the limit; look for an unclosed quote")
}

/// A line that is not all ASCII, as UTF-8. The first such line settles the charset of the file.
fn decode<'a>(raw: &'a [u8], charset: &mut Charset, quietly: bool) -> Result<Cow<'a, [u8]>> {
    match (*charset, str::from_utf8(raw).is_ok()) {
        (Charset::Unknown | Charset::Utf8, true) => {
            *charset = Charset::Utf8;
            return Ok(Cow::Borrowed(raw.strip_prefix(BOM).unwrap_or(raw)));
        }
        (Charset::Utf8, false) | (Charset::Windows1252, true) => {
            return Err(Error::row(format_args!(
                "{} is not in the encoding of the lines before it; name the right one with \
                 --encoding",
                quoted(raw)
            )));
        }
        (Charset::Unknown, false) if !quietly => {
            tell("the input is not UTF-8, so it is read as Windows-1252; --encoding names another");
        }
        _ => {}
    }
    *charset = Charset::Windows1252;
    Ok(Cow::Owned(WINDOWS_1252.decode_without_bom_handling(raw).0.into_owned().into_bytes()))
}

/// Gives a record as many cells as the header, if only empty cells make the difference.
#[cold]
fn fit(record: &mut Record, header: &[String], line: &[u8]) -> Result<()> {
    let count = record.cells.len();
    if record.texts().skip(header.len()).any(|cell| !cell.trim_ascii().is_empty())
        || header.iter().skip(count).any(|name| !name.is_empty())
    {
        return Err(Error::row(format_args!(
            "{} has {count} cell{} but the header has {}; complete the row, or put quotes around \
             cells that hold the separator",
            quoted(line),
            if count == 1 { "" } else { "s" },
            header.len()
        )));
    }
    record.verbatim = Verbatim::No;
    record.cells.truncate(header.len());
    for _ in count..header.len() {
        record.push(b"", Kind::Plain);
    }
    Ok(())
}
