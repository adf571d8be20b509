//! Cutting delimited text into cells.
//!
//! The `csv` crate accepts any quoting, so one torn line swallows the rows after it without a
//! word. This splitter is strict about quotes, and otherwise tested to agree with it.

use std::str::FromStr;

use memchr::{memchr, memchr2, memchr3};

use crate::record::{Cell, Kind, Record, Verbatim};

/// The value of `--delimiter`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delimiter {
    Byte(u8),
    /// Any run of spaces and tabs.
    Whitespace,
}

impl FromStr for Delimiter {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.as_bytes() {
            b"whitespace" => Ok(Self::Whitespace),
            b"tab" | b"\\t" => Ok(Self::Byte(b'\t')),
            &[byte] if !b"\"\r\n".contains(&byte) => Ok(Self::Byte(byte)),
            _ => Err(
                "use `tab`, `whitespace` or one ASCII character that is not a quote or a line end",
            ),
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Dialect {
    /// None if each line is one cell.
    pub delimiter: Option<u8>,
    /// Whether a space after each delimiter is part of it.
    pub padded: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Split {
    /// The record is this many bytes, without its line end, and holds this many line breaks.
    Record {
        len: usize,
        breaks: u64,
    },
    /// More input is needed.
    Short,
    BadQuote,
}

/// The length of the first line, if all of it is here.
pub fn line_len(bytes: &[u8], ended: bool) -> Option<usize> {
    memchr2(b'\n', b'\r', bytes).or(ended.then_some(bytes.len()))
}

/// The length of the line end that `bytes` starts with.
#[inline]
pub fn line_end_len(bytes: &[u8]) -> usize {
    match bytes {
        [b'\r', b'\n', ..] => 2,
        [b'\r' | b'\n', ..] => 1,
        _ => 0,
    }
}

impl Dialect {
    /// Reads the first record of `bytes`. `ended` says that no more bytes will come.
    #[inline]
    pub fn split(self, bytes: &[u8], ended: bool, record: &mut Record) -> Split {
        let len = match memchr3(b'\n', b'\r', b'"', bytes) {
            None if !ended => return Split::Short,
            Some(len) if bytes[len] != b'"' && !self.padded => len,
            _ => return self.split_with_care(bytes, ended, record),
        };
        self.split_literally(&bytes[..len], record);
        if let Some(delimiter) = self.delimiter {
            record.verbatim = Verbatim::Delimited { delimiter, len };
        }
        Split::Record { len, breaks: 0 }
    }

    #[inline]
    fn split_literally(self, line: &[u8], record: &mut Record) {
        record.clear();
        record.text.extend_from_slice(line);
        let delimiter = self.delimiter.unwrap_or(b'\n');
        let mut start = 0;
        for end in memchr::memchr_iter(delimiter, line) {
            record.cells.push(Cell { start, end, kind: Kind::Plain });
            start = end + 1;
        }
        record.cells.push(Cell { start, end: line.len(), kind: Kind::Plain });
    }

    fn split_with_care(self, bytes: &[u8], ended: bool, record: &mut Record) -> Split {
        match (self.split_quoted(bytes, ended, record), self.delimiter) {
            // Many writers of TSV quote nothing, so a stray quote there is text.
            (Split::BadQuote, Some(b'\t')) => line_len(bytes, ended).map_or(Split::Short, |len| {
                self.split_literally(&bytes[..len], record);
                Split::Record { len, breaks: 0 }
            }),
            (split, _) => split,
        }
    }

    fn split_quoted(self, bytes: &[u8], ended: bool, record: &mut Record) -> Split {
        let delimiter = self.delimiter.unwrap_or(b'\n');
        let spaces = |at: usize| {
            bytes[at..].iter().take_while(|&&byte| byte == b' ' && byte != delimiter).count()
        };
        record.clear();
        let (mut at, mut breaks) = (0, 0);
        loop {
            let start = record.text.len();
            at += if self.padded { spaces(at) } else { 0 };
            if bytes.get(at) == Some(&b'"') {
                loop {
                    let Some(len) = memchr(b'"', &bytes[at + 1..]) else {
                        return if ended { Split::BadQuote } else { Split::Short };
                    };
                    record.text.extend_from_slice(&bytes[at + 1..at + 1 + len]);
                    at += len + 2;
                    if bytes.get(at) != Some(&b'"') {
                        break;
                    }
                    record.text.push(b'"');
                }
                breaks += count_breaks(&record.text[start..]);
                at += spaces(at);
            } else {
                let len = memchr3(delimiter, b'\n', b'\r', &bytes[at..]);
                let end = len.map_or(bytes.len(), |len| at + len);
                record.text.extend_from_slice(&bytes[at..end]);
                at = end;
            }
            record.cells.push(Cell { start, end: record.text.len(), kind: Kind::Plain });
            match bytes.get(at) {
                None if !ended => return Split::Short,
                None | Some(b'\n' | b'\r') => return Split::Record { len: at, breaks },
                Some(&byte) if byte == delimiter => at += 1,
                Some(_) => return Split::BadQuote,
            }
        }
    }
}

pub fn count_breaks(text: &[u8]) -> u64 {
    let ends = memchr::memchr2_iter(b'\n', b'\r', text);
    ends.filter(|&at| line_end_len(&text[at..]) == 1).count() as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    const CSV: Dialect = Dialect { delimiter: Some(b','), padded: false };

    #[test]
    fn fuzzed_text_splits_as_the_csv_crate_splits_it_wherever_it_is_cut() {
        let mut rng = fastrand::Rng::with_seed(4);
        let (mut record, mut compared) = (Record::default(), 0);
        for _ in 0..3000 {
            let text: Vec<u8> =
                (0..rng.usize(1..16)).filter_map(|_| rng.choice(*b"ab,,\"\"\"\n\r")).collect();
            let whole = CSV.split(&text, true, &mut record);
            if matches!(whole, Split::Record { len: 1.., .. }) {
                let mut theirs = csv::ReaderBuilder::new().has_headers(false).from_reader(&*text);
                let theirs = theirs.byte_records().next().unwrap().unwrap();
                assert!(record.texts().eq(&theirs), "{}", text.escape_ascii());
                compared += 1;
            }
            for cut in 0..text.len() {
                let part = CSV.split(&text[..cut], false, &mut record);
                assert!(part == Split::Short || part == whole, "{}", text.escape_ascii());
            }
        }
        assert!(compared > 1000);
    }

    #[test]
    fn a_torn_quote_is_not_passed_over() {
        let mut record = Record::default();
        assert_eq!(CSV.split(b"1,\"to\n2,\"whole\"\n", true, &mut record), Split::BadQuote);
        assert_eq!(CSV.split(b"1,\"to\n2,3\n", true, &mut record), Split::BadQuote);
    }
}
