//! A buffer of UTF-8 (or Windows-1252) bytes over a file or a pipe.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;
use std::time::{Duration, Instant};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};
use xxhash_rust::xxh3::Xxh3Default;

use super::feed::{CHUNK, Feed, Fill, Watch};
use crate::detect::charset;
use crate::follow::identity::Digest;

/// How many bytes before the read position stay in the buffer, to fingerprint it.
pub const TAIL: usize = 256;

pub struct Source {
    pub feed: Feed,
    /// How many NULs the input starts with. They are no part of the text.
    hole: u64,
    /// Bytes from the feed that are not decoded yet.
    raw: Vec<u8>,
    encoding: Option<&'static Encoding>,
    /// Whether enough bytes have come to show a byte-order mark.
    started: bool,
    decoder: Option<Decoder>,
    buffer: Vec<u8>,
    /// The read position in `buffer`.
    start: usize,
    /// How many decoded bytes came before `buffer`.
    base: u64,
    /// The hash of the bytes from an offset up to `base`, if a digest is wanted.
    hasher: Option<(u64, Box<Xxh3Default>)>,
    pub ended: bool,
}

impl Source {
    pub fn new(feed: Feed, encoding: Option<&'static Encoding>) -> Self {
        Self {
            feed,
            hole: 0,
            raw: Vec::new(),
            encoding,
            started: false,
            decoder: None,
            buffer: Vec::new(),
            start: 0,
            base: 0,
            hasher: None,
            ended: false,
        }
    }

    /// Starts a digest of all that is read from here on.
    pub fn start_digest(&mut self) {
        self.hasher = Some((self.offset(), Box::default()));
    }

    pub fn digest(&self) -> Option<Digest> {
        let (from, mut hasher) = self.hasher.clone()?;
        hasher.update(&self.buffer[from.saturating_sub(self.base) as usize..self.start]);
        Some(Digest { from, hash: hasher.digest() })
    }

    /// Whether the encoding was stated or marked, so that bytes that are not UTF-8 are damage.
    pub fn is_unicode(&self) -> bool {
        self.encoding.is_some()
    }

    #[inline]
    pub fn pending(&self) -> &[u8] {
        &self.buffer[self.start..]
    }

    /// The last bytes before the read position.
    #[inline]
    pub fn tail(&self) -> &[u8] {
        &self.buffer[self.start.saturating_sub(TAIL)..self.start]
    }

    #[inline]
    pub fn consume(&mut self, count: usize) {
        self.start += count;
    }

    /// Gives back bytes consumed since the last `fill`.
    pub fn unconsume(&mut self, count: usize) {
        self.start -= count;
    }

    pub fn offset(&self) -> u64 {
        self.base + self.start as u64
    }

    /// Reads more, waiting at most `wait` for a pipe or a followed file.
    pub fn fill(&mut self, wait: Duration) -> io::Result<Fill> {
        let spent = self.start.saturating_sub(TAIL);
        if let Some((from, hasher)) = &mut self.hasher {
            hasher.update(&self.buffer[spent.min(from.saturating_sub(self.base) as usize)..spent]);
        }
        self.buffer.drain(..spent);
        self.base += spent as u64;
        self.start -= spent;
        // Readers scan a long record anew after each fill. Doubling it keeps that linear.
        let long = self.pending().len() > CHUNK;
        let goal = self.buffer.len() + self.pending().len();
        let first = self.read(wait)?;
        while long && self.buffer.len() < goal && self.read(Duration::from_millis(5))? == Fill::More
        {
        }
        Ok(first)
    }

    /// Reads until `count` bytes are pending, the input ends, or `patience` runs out.
    pub fn fill_to(&mut self, count: usize, patience: Duration) -> io::Result<()> {
        let deadline = Instant::now() + patience;
        while self.pending().len() < count
            && self.fill(deadline.saturating_duration_since(Instant::now()))? == Fill::More
        {
        }
        Ok(())
    }

    fn read(&mut self, wait: Duration) -> io::Result<Fill> {
        if self.ended {
            return Ok(Fill::End);
        }
        let fill = self.feed.read(&mut self.raw, wait)?;
        self.ended = fill == Fill::End;
        if !self.started {
            self.skip_hole();
            let line = self.raw.len() > 1 && self.raw.contains(&b'\n');
            if self.raw.len() < 5 && !line && !self.ended {
                return Ok(fill);
            }
            self.started = true;
            let marked = Encoding::for_bom(&self.raw).map(|(encoding, _)| encoding);
            self.encoding = marked.or(self.encoding).or(charset::of_start(&self.raw));
            let foreign = self.encoding.filter(|&encoding| encoding != UTF_8);
            self.decoder = foreign.map(Encoding::new_decoder_without_bom_handling);
        }
        match &mut self.decoder {
            None => self.buffer.extend_from_slice(&self.raw),
            Some(decoder) => decode(decoder, &self.raw, self.ended, &mut self.buffer),
        }
        self.raw.clear();
        Ok(fill)
    }

    /// A writer that does not append keeps its offset when its log is truncated, and the system
    /// fills the file with NULs up to there.
    fn skip_hole(&mut self) {
        if self.hole > 0 || self.raw.starts_with(&[0, 0]) {
            let count = self.raw.iter().take_while(|&&byte| byte == 0).count();
            self.raw.drain(..count);
            self.hole += count as u64;
        }
    }

    /// Moves on to `offset`. False if the input is not that long.
    pub fn skip_to(&mut self, offset: u64) -> io::Result<bool> {
        let from = offset.saturating_sub(TAIL as u64);
        let far = from > self.base + self.buffer.len() as u64;
        let may_seek = self.started && self.decoder.is_none() && self.hasher.is_none();
        if far && may_seek && self.feed.seek(self.hole + from) {
            self.buffer.clear();
            (self.base, self.start) = (from, 0);
        }
        while self.offset() + (self.pending().len() as u64) < offset {
            self.start = self.buffer.len();
            if self.fill(Duration::ZERO)? != Fill::More && self.pending().is_empty() {
                return Ok(false);
            }
        }
        let ahead = offset.checked_sub(self.offset());
        Ok(ahead.map(|ahead| self.consume(ahead as usize)).is_some())
    }

    /// A second source over the bytes pending in this one.
    pub fn fork_pending(&self) -> Self {
        let buffer = self.pending().to_vec();
        Self { buffer, started: true, ended: self.ended, ..Self::new(Feed::Nothing, self.encoding) }
    }

    /// A second source over the file that this one is reading, at `offset`. None if the file is not
    /// that long, or this is a pipe.
    pub fn fork_file(&self, offset: u64, watch: Watch) -> io::Result<Option<Self>> {
        let Some(file) = self.feed.regular_file() else { return Ok(None) };
        let mut fork = Self::new(Feed::file(file, watch)?, self.encoding);
        while !fork.started && fork.fill(Duration::ZERO)? == Fill::More {}
        Ok(fork.skip_to(offset)?.then_some(fork))
    }

    /// All the input as a file that can seek, copied to a temporary one if need be.
    pub fn into_file(mut self) -> io::Result<Arc<File>> {
        if let (Feed::File(_) | Feed::Watched(_), Some(file)) =
            (&self.feed, self.feed.regular_file())
        {
            return Ok(file.clone());
        }
        let mut file = tempfile::tempfile()?;
        while !self.ended || !self.pending().is_empty() {
            io::copy(self.pending().by_ref(), &mut file)?;
            self.start = self.buffer.len();
            self.fill(Duration::from_secs(1))?;
        }
        file.seek(SeekFrom::Start(0))?;
        Ok(file.into())
    }
}

/// Appends `raw` to `out` as UTF-8. Damage becomes a byte that is not UTF-8, for the reader to
/// report with its line.
fn decode(decoder: &mut Decoder, mut raw: &[u8], last: bool, out: &mut Vec<u8>) {
    let mut piece = [0; 4096];
    loop {
        let (result, read, written) =
            decoder.decode_to_utf8_without_replacement(raw, &mut piece, last);
        out.extend_from_slice(&piece[..written]);
        raw = &raw[read..];
        match result {
            DecoderResult::InputEmpty => return,
            DecoderResult::OutputFull => {}
            DecoderResult::Malformed(..) => out.push(0xff),
        }
    }
}
