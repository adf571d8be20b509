//! Telling from the first lines what a text file is, and where its header stands.

use std::cmp::Reverse;

use encoding_rs::WINDOWS_1252;

use super::delimited::{Dialect, Split, line_end_len, line_len};
use crate::names;
use crate::parse::number::{self, Mark};
use crate::parse::time::{self, Order};
use crate::record::{Format, Record};

pub const BOM: &[u8] = "\u{feff}".as_bytes();
/// How many lines may stand above the header.
const MAX_TITLE: usize = 100;
/// The name of the one column of bare numbers.
pub const VALUE: &str = "value";

#[derive(Debug)]
pub struct Shape {
    pub format: Format,
    pub dialect: Dialect,
    /// Empty for JSON Lines.
    pub names: Vec<String>,
    /// The bytes and the lines that come before the first row.
    pub skip: (usize, u64),
    /// Whether every wanted column was found. If not, more lines may change the answer.
    pub sure: bool,
    /// Whether the line above the header would pass for a row of the same table.
    pub below_a_row: bool,
}

pub struct Clues<'a> {
    pub format: Option<Format>,
    pub delimiter: Option<u8>,
    /// Columns that the header must have. They tell it from a title.
    pub wanted: &'a [String],
}

/// A line that is not blank.
struct Line<'a> {
    text: &'a [u8],
    start: usize,
    /// How many lines come before it.
    index: u64,
}

/// What a format that cannot be read looks like, and what to do about it.
pub fn foreign_format(start: &[u8]) -> Option<&'static str> {
    Some(match start {
        [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => {
            "it is a spreadsheet or a zip archive; save it as CSV, or unpack it"
        }
        [0x28, 0xb5, 0x2f, 0xfd, ..] => "it is compressed with zstd; pipe it through `zstd -dc`",
        [0xfd, b'7', b'z', b'X', b'Z', ..] => "it is compressed with xz; pipe it through `xz -dc`",
        [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] => {
            "it is compressed with bzip2; pipe it through `bzip2 -dc`"
        }
        _ => return None,
    })
}

/// None if `sample` has no whole line with anything on it.
pub fn detect(sample: &[u8], ended: bool, clues: &Clues) -> Option<Shape> {
    let bom = if sample.starts_with(BOM) { BOM.len() } else { 0 };
    let lines = lines(sample, bom, ended);
    let first = lines.first()?.text.trim_ascii();
    let headless = |format, names| {
        let (dialect, skip) = (Dialect::default(), (bom, 0));
        Some(Shape { format, dialect, names, skip, sure: true, below_a_row: false })
    };
    // A log that is read from the middle starts with half a line.
    let is_object = |line: &Line| line.text.trim_ascii_start().starts_with(b"{");
    let json = lines.iter().take(2).any(is_object) || first == b"[" || first.starts_with(b"[{");
    let numbers = clues.wanted.iter().all(|name| name == VALUE)
        && (number::is_missing(first)
            || number::boolean(first).is_some()
            || [Mark::Point, Mark::Comma].iter().any(|&mark| number::float(first, mark).is_some()));
    let guess = clues.format.is_none() && clues.delimiter.is_none();
    if clues.format == Some(Format::Numbers) || guess && numbers {
        return headless(Format::Numbers, vec![VALUE.into()]);
    }
    let tab = (clues.format == Some(Format::Tsv)).then_some(b'\t');
    let delimiters = clues.delimiter.or(tab).map_or(b",;\t|".to_vec(), |only| vec![only]);
    let table = find_header(sample, ended, &lines, &delimiters, clues.wanted);
    let named = !clues.wanted.is_empty() && table.as_ref().is_some_and(|table| table.sure);
    if clues.format == Some(Format::Jsonl) || guess && json && (!named || is_object(&lines[0])) {
        return headless(Format::Jsonl, Vec::new());
    }
    table
}

fn lines(sample: &[u8], mut start: usize, ended: bool) -> Vec<Line<'_>> {
    let (mut lines, mut index) = (Vec::new(), 0);
    while start < sample.len() && lines.len() <= MAX_TITLE {
        let Some(len) = line_len(&sample[start..], ended) else { break };
        let text = &sample[start..start + len];
        if text.iter().any(|byte| !b" \t,;".contains(byte)) {
            lines.push(Line { text, start, index });
        }
        start += len + line_end_len(&sample[start + len..]);
        index += 1;
    }
    lines
}

/// Tries each line with each delimiter. The header is the first that has the most wanted columns
/// and is as wide as most of the lines below it.
fn find_header(
    sample: &[u8],
    ended: bool,
    lines: &[Line],
    delimiters: &[u8],
    wanted: &[String],
) -> Option<Shape> {
    let mut record = Record::default();
    let mut best = None;
    // The lines that some delimiter so far makes the header of a table.
    let mut table_lines = Vec::new();
    for &delimiter in delimiters {
        let (mut widths, mut width_of_last) = (Vec::new(), 0);
        for (at, line) in lines.iter().enumerate().rev() {
            let mut after = line.text.split(|&byte| byte == delimiter).skip(1).peekable();
            let padded = after.peek().is_some() && after.all(|cell| cell.starts_with(b" "));
            let dialect = Dialect { delimiter: Some(delimiter), padded };
            let rest = &sample[line.start..];
            let Split::Record { len, breaks } = dialect.split(rest, ended, &mut record) else {
                continue;
            };
            let names: Vec<String> = record.texts().map(name).collect();
            let width = names.len();
            let alike = widths.iter().filter(|&&below| below == width).count();
            let fits = 2 * alike >= widths.len() || width == width_of_last;
            widths.push(width);
            width_of_last = if width_of_last == 0 { width } else { width_of_last };

            let found = wanted.iter().filter(|name| !names::matches(name, &names).is_empty());
            // The header `a,b` is no single column, even if a flag names one so.
            let found = if width == 1 && table_lines.contains(&at) { 0 } else { found.count() };
            // Without names to go by, a line of data must not pass for a header, as `1,5` would
            // below the header of a single column.
            let words = record.texts().all(|cell| number::plain(cell.trim_ascii()).is_none());
            let table = width > 1 && (words || found > 0);
            table_lines.extend((table && fits).then_some(at));
            let filled = names.iter().filter(|name| !name.is_empty()).count();
            let rank =
                (found, table && fits, table, 2 * filled > width, Reverse(line.index), width);
            let shape = Shape {
                format: if delimiter == b'\t' && width > 1 { Format::Tsv } else { Format::Csv },
                dialect: if width > 1 { dialect } else { Dialect::default() },
                names,
                skip: (line.start + len + line_end_len(&rest[len..]), line.index + breaks + 1),
                sure: found == wanted.len(),
                below_a_row: lines[..at].last().is_some_and(|above| {
                    dialect.split(above.text, true, &mut record);
                    let filled = record.texts().filter(|cell| !cell.trim_ascii().is_empty());
                    width > 1 && record.cells.len() == width && 2 * filled.count() > width
                }),
            };
            if best.as_ref().is_none_or(|(best, _)| rank > *best) {
                best = Some((rank, shape));
            }
        }
    }
    best.map(|(_, shape)| shape)
}

/// Whether the names of a header are all numbers or times, as in a table that has none.
pub fn looks_like_a_row(names: &[String]) -> bool {
    let is_value = |text: &str| {
        let text = text.trim().as_bytes();
        number::plain(text).is_some() || time::parse(text, Order::DayFirst, false).is_some()
    };
    names.iter().all(|name| name.split([',', ';', '\t', '|']).all(is_value))
}

fn name(cell: &[u8]) -> String {
    match str::from_utf8(cell) {
        Ok(name) => name.trim().to_owned(),
        Err(_) => WINDOWS_1252.decode_without_bom_handling(cell).0.trim().to_owned(),
    }
}
