//! Telling from the first lines what a text file is, and where its header stands.

use std::cmp::Reverse;

use super::charset;
use crate::names;
use crate::parse::delimited::{Delimiter, Dialect, Split, line_end_len, line_len};
use crate::parse::log::{self, LinePattern};
use crate::parse::number::{self, Mark};
use crate::parse::time::{self, Order};
use crate::record::{Format, Record};

pub const BOM: &[u8] = "\u{feff}".as_bytes();
/// How many lines may stand above the header.
const MAX_TITLE: usize = 100;
/// The name of the one column of bare numbers.
pub const VALUE: &str = "value";

/// What the flags say about the layout of the input.
#[derive(Clone, Debug, Default)]
pub struct Clues {
    pub format: Option<Format>,
    pub delimiter: Option<Delimiter>,
    pub regex: Option<LinePattern>,
    /// The columns of a file that has no header.
    pub names: Vec<String>,
    /// How many lines below the header are not rows.
    pub skip_after_header: u64,
    /// Columns that the header must have. They tell it from a title.
    pub wanted: Vec<String>,
    /// The one of `wanted` that names the time, which may be a list of columns.
    pub time: Option<String>,
}

/// How a text is cut into records and cells.
#[derive(Clone, Copy, Debug)]
pub enum Cut {
    Delimited(Dialect),
    Spaced,
    AccessLog,
    Pattern,
    JsonLines,
    JsonArray,
}

#[derive(Debug)]
pub struct Shape {
    pub format: Format,
    pub cut: Cut,
    /// Empty for JSON.
    pub names: Vec<String>,
    /// The bytes and the lines that come before the first row.
    pub skip: (usize, u64),
    /// The line of the header, from 1, if there is one.
    pub header: Option<u64>,
    /// Whether every wanted column was found. If not, more lines may change the answer.
    pub sure: bool,
    /// Whether the line above the header would pass for a row of the same table.
    pub below_a_row: bool,
}

/// A line that is not blank.
pub(super) struct Line<'a> {
    pub text: &'a [u8],
    start: usize,
    /// How many lines come before it.
    pub index: u64,
}

impl Clues {
    /// The wanted columns in a table with `names`. A time such as `Date,Time` is several, unless the
    /// table has a column of that very name.
    pub fn wanted_in(&self, names: &[String]) -> Vec<String> {
        self.wanted.iter().flat_map(|wanted| self.parts(wanted, names)).map(Into::into).collect()
    }

    pub fn parts<'a>(&self, wanted: &'a str, names: &[String]) -> Vec<&'a str> {
        let is_list = self.time.as_deref() == Some(wanted)
            && wanted.contains(',')
            && names::matches(wanted, names).is_empty();
        if is_list { wanted.split(',').map(str::trim).collect() } else { vec![wanted] }
    }

    /// How many of the wanted columns are among `names`, in which each part of a time counts.
    fn found_in(&self, names: &[String]) -> (usize, bool) {
        let wanted = self.wanted_in(names);
        let found = wanted.iter().filter(|name| !names::matches(name, names).is_empty()).count();
        (found, found == wanted.len())
    }
}

impl Shape {
    /// A text whose rows start at its first line.
    pub fn headless(format: Format, cut: Cut, names: Vec<String>, sample: &[u8]) -> Self {
        let skip = (if sample.starts_with(BOM) { BOM.len() } else { 0 }, 0);
        Self { format, cut, names, skip, header: None, sure: true, below_a_row: false }
    }

    pub fn delimiter(&self) -> Option<u8> {
        if let Cut::Delimited(dialect) = self.cut { dialect.delimiter } else { None }
    }
}

impl Cut {
    /// The cells of one line of a table.
    pub(super) fn cells(self, line: &[u8]) -> Vec<String> {
        let mut record = Record::default();
        match self {
            Self::Delimited(dialect) => drop(dialect.split(line, true, &mut record)),
            _ => log::split_at_spaces(line, &mut record),
        }
        record.texts().map(name).collect()
    }
}

/// What a format that cannot be read looks like, and what to do about it.
pub fn foreign_format(start: &[u8]) -> Option<&'static str> {
    Some(match start {
        [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => {
            "it is a spreadsheet or a zip archive; save it as CSV, or unpack it"
        }
        [0xfd, b'7', b'z', b'X', b'Z', ..] => "it is compressed with xz; pipe it through `xz -dc`",
        [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] => {
            "it is compressed with bzip2; pipe it through `bzip2 -dc`"
        }
        _ => return None,
    })
}

pub fn is_parquet(start: &[u8], clues: &Clues) -> bool {
    clues.format.map_or(start.starts_with(b"PAR1\x15"), |format| format == Format::Parquet)
}

/// None if `sample` does not reach to the end of the header or, where there is none, of a first row.
pub fn detect(sample: &[u8], ended: bool, clues: &Clues) -> Option<Shape> {
    let mut shape = guess(sample, ended, clues)?;
    for _ in 0..clues.skip_after_header {
        let rest = &sample[shape.skip.0..];
        let len = line_len(rest, ended).filter(|len| ended || rest[*len..] != *b"\r")?;
        if rest.is_empty() {
            break;
        }
        shape.skip = (shape.skip.0 + len + line_end_len(&rest[len..]), shape.skip.1 + 1);
    }
    Some(shape)
}

fn guess(sample: &[u8], ended: bool, clues: &Clues) -> Option<Shape> {
    let headless = |format, cut, names| Some(Shape::headless(format, cut, names, sample));
    let text = sample.strip_prefix(BOM).unwrap_or(sample);
    let is_free = clues.delimiter.is_none() && clues.regex.is_none() && clues.names.is_empty();
    let is_free = is_free && clues.format.is_none();
    let may_be_json = is_free || clues.format == Some(Format::Jsonl);
    match may_be_json.then(|| is_json_array(text)) {
        Some(Some(true)) => return headless(Format::Jsonl, Cut::JsonArray, Vec::new()),
        Some(None) if !ended => return None,
        _ => {}
    }
    let lines = lines(sample, ended);
    let first = lines.first()?.text.trim_ascii();
    if let Some(regex) = &clues.regex {
        return headless(Format::Csv, Cut::Pattern, regex.names());
    }
    let numbers = clues.wanted.iter().all(|name| name == VALUE)
        && (number::is_missing(first) || number::boolean(first).is_some() || is_number(first));
    if clues.names.is_empty() && clues.format == Some(Format::Numbers) || is_free && numbers {
        return headless(Format::Numbers, Cut::Delimited(Dialect::default()), vec![VALUE.into()]);
    }
    let tab = (clues.format == Some(Format::Tsv)).then_some(Delimiter::Byte(b'\t'));
    let delimiters = match clues.delimiter.or(tab) {
        Some(Delimiter::Whitespace) if clues.names.is_empty() => {
            return find_spaced_header(sample, ended, &lines, clues);
        }
        Some(Delimiter::Whitespace) => {
            return headless(Format::Csv, Cut::Spaced, clues.names.clone());
        }
        Some(Delimiter::Byte(only)) => vec![only],
        None => b",;\t|".to_vec(),
    };
    if !clues.names.is_empty() {
        return named_table(sample, ended, &lines, &delimiters, &clues.names);
    }
    let table = find_header(sample, ended, &lines, &delimiters, clues);
    let named = !clues.wanted.is_empty() && table.as_ref().is_some_and(|table| table.sure);
    // A log that is read from the middle starts with half a line.
    let is_object = |line: &Line| line.text.trim_ascii_start().starts_with(b"{");
    let json = lines.iter().take(2).any(is_object) || first == b"[";
    if clues.format == Some(Format::Jsonl) || is_free && json && (!named || is_object(&lines[0])) {
        return headless(Format::Jsonl, Cut::JsonLines, Vec::new());
    }
    if is_free && !named && lines.iter().take(2).any(|line| log::is_access(line.text)) {
        return headless(Format::Csv, Cut::AccessLog, log::ACCESS_COLUMNS.map(Into::into).into());
    }
    table
}

/// Whether a text starts an array of objects, or is an empty one. None if it is too short to say.
fn is_json_array(text: &[u8]) -> Option<bool> {
    let mut marks = text.iter().filter(|byte| !byte.is_ascii_whitespace());
    Some(
        *marks.next()? == b'['
            && match marks.next()? {
                b'{' => b"\"}".contains(marks.next()?),
                mark => *mark == b']' && marks.next().is_none_or(|next| *next == b'['),
            },
    )
}

pub(super) fn lines(sample: &[u8], ended: bool) -> Vec<Line<'_>> {
    let mut start = if sample.starts_with(BOM) { BOM.len() } else { 0 };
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

fn dialect_of(line: &[u8], delimiter: u8) -> Dialect {
    let mut after = line.split(|&byte| byte == delimiter).skip(1).peekable();
    let padded = after.peek().is_some() && after.all(|cell| cell.starts_with(b" "));
    Dialect { delimiter: Some(delimiter), padded }
}

fn table_format(dialect: Dialect, width: usize) -> (Format, Cut) {
    let dialect = if width > 1 { dialect } else { Dialect::default() };
    let format = if dialect.delimiter == Some(b'\t') { Format::Tsv } else { Format::Csv };
    (format, Cut::Delimited(dialect))
}

pub(super) fn is_comment(line: &Line) -> bool {
    line.text.trim_ascii_start().starts_with(b"#")
}

/// A table with no header, whose delimiter is the one that gives most lines a cell for each name.
fn named_table(
    sample: &[u8],
    ended: bool,
    lines: &[Line],
    delimiters: &[u8],
    names: &[String],
) -> Option<Shape> {
    let width = |line: &Line, delimiter| {
        Cut::Delimited(dialect_of(line.text, delimiter)).cells(line.text).len()
    };
    let rank = |&delimiter: &u8| {
        let widths = lines.iter().map(|line| width(line, delimiter));
        (widths.clone().filter(|&it| it == names.len()).count(), widths.sum::<usize>())
    };
    let delimiter = delimiters.iter().rev().copied().max_by_key(rank)?;
    let is_row = |line: &&Line| {
        let fits = names.len() > 1 && width(line, delimiter) == names.len();
        // Some exports name their separator, for a spreadsheet.
        (!is_comment(line) || fits) && !matches!(line.text, [b's', b'e', b'p', b'=', _])
    };
    let first = lines.iter().find(is_row).or(lines.first().filter(|_| ended))?;
    let (format, cut) = table_format(dialect_of(first.text, delimiter), names.len());
    let shape = Shape::headless(format, cut, names.to_vec(), sample);
    Some(if lines[0].index < first.index {
        Shape { skip: (first.start, first.index), ..shape }
    } else {
        shape
    })
}

/// The header of aligned columns is the line, in a comment or not, that has the most wanted columns
/// and is as wide as the row below it. Of two alike, it is the one nearer to the rows.
fn find_spaced_header(sample: &[u8], ended: bool, lines: &[Line], clues: &Clues) -> Option<Shape> {
    let has_values = |line: &Line| {
        !is_comment(line) && Cut::Spaced.cells(line.text).iter().any(|cell| is_value(cell))
    };
    let candidates = lines.iter().enumerate().map(|(at, line)| {
        let text = line.text.trim_ascii_start();
        let names = Cut::Spaced.cells(&text[text.iter().take_while(|&&it| it == b'#').count()..]);
        let mut below = lines[at + 1..].iter().filter(|line| !is_comment(line));
        let row = below.clone().find(|line| has_values(line)).or(below.next());
        let fits = row.map(|row| Cut::Spaced.cells(row.text).len() == names.len());
        let (found, has_all) = clues.found_in(&names);
        let words = !names.is_empty() && !names.iter().any(|name| is_value(name));
        let nearness = if is_comment(line) { line.index as i64 } else { -(line.index as i64) };
        let rank = (found, fits != Some(false), words, !is_comment(line), nearness);
        let end = line.start + line.text.len();
        let shape = Shape {
            skip: (end + line_end_len(&sample[end..]), line.index + 1),
            header: Some(line.index + 1),
            // A comment may be prose that happens to have the names, until a row shows its width.
            sure: has_all && (ended || fits.is_some() || !is_comment(line)),
            ..Shape::headless(Format::Csv, Cut::Spaced, names, sample)
        };
        (rank, shape)
    });
    candidates.max_by_key(|(rank, _)| *rank).map(|(_, shape)| shape)
}

/// Tries each line with each delimiter. The header is the first that has the most wanted columns
/// and is as wide as most of the lines below it.
fn find_header(
    sample: &[u8],
    ended: bool,
    lines: &[Line],
    delimiters: &[u8],
    clues: &Clues,
) -> Option<Shape> {
    let mut record = Record::default();
    let mut best = None;
    // The lines that some delimiter so far makes the header of a table.
    let mut table_lines = Vec::new();
    for &delimiter in delimiters {
        let (mut widths, mut width_of_last) = (Vec::new(), 0);
        for (at, line) in lines.iter().enumerate().rev() {
            let dialect = dialect_of(line.text, delimiter);
            let rest = &sample[line.start..];
            let Split::Record { len, breaks } = dialect.split(rest, ended, &mut record) else {
                continue;
            };
            let mut names: Vec<String> = record.texts().map(name).collect();
            // NumPy writes its header as a comment, whose mark then sticks to the first name.
            if let Some(bare) = names[0].strip_prefix('#').map(|bare| [bare.trim().to_owned()])
                && names.len() > 1
                && clues.wanted_in(&names).iter().any(|wanted| {
                    names::matches(wanted, &names).is_empty()
                        && !names::matches(wanted, &bare).is_empty()
                })
            {
                [names[0]] = bare;
            }
            let width = names.len();
            let alike = widths.iter().filter(|&&below| below == width).count();
            let fits = 2 * alike >= widths.len() || width == width_of_last;
            widths.push(width);
            width_of_last = if width_of_last == 0 { width } else { width_of_last };

            // The header `a,b` is no single column, even if a flag names one so.
            let (found, sure) = match width == 1 && table_lines.contains(&at) {
                true => (0, clues.wanted.is_empty()),
                false => clues.found_in(&names),
            };
            // Without names to go by, a line of data must not pass for a header, as `1,5` would
            // below the header of a single column.
            let words = record.texts().all(|cell| number::plain(cell.trim_ascii()).is_none());
            let table = width > 1 && (words || found > 0);
            table_lines.extend((table && fits).then_some(at));
            let filled = names.iter().filter(|name| !name.is_empty()).count();
            let rank =
                (found, table && fits, table, 2 * filled > width, Reverse(line.index), width);
            let (format, cut) = table_format(dialect, width);
            let shape = Shape {
                format,
                cut,
                header: Some(line.index + breaks + 1),
                names,
                skip: (line.start + len + line_end_len(&rest[len..]), line.index + breaks + 1),
                sure,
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

fn is_number(text: &[u8]) -> bool {
    let amount = number::amount(text);
    let text = amount.as_ref().map_or(text, |amount| amount.number.as_bytes());
    [Mark::Point, Mark::Comma].iter().any(|&mark| number::float(text, mark).is_some())
}

/// Whether a cell is a number or a time, which a name seldom is.
pub(super) fn is_value(cell: &str) -> bool {
    let cell = cell.trim().as_bytes();
    cell.iter().any(u8::is_ascii_digit)
        && (is_number(cell)
            || time::is_time_of_day(cell)
            || [Order::DayFirst, Order::MonthFirst]
                .iter()
                .any(|&it| time::parse(cell, it, true).is_some()))
}

fn name(cell: &[u8]) -> String {
    charset::of_line(cell).decode_without_bom_handling(cell).0.trim().to_owned()
}
