//! Second looks at a text whose layout was guessed: where it carries on an earlier file, where the
//! guess deserves a note, and which flag would cure a refusal.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use super::layout::{self, Clues, Cut, Shape, is_value};
use crate::error::quoted;
use crate::names;
use crate::parse::delimited::{Delimiter, Dialect};
use crate::parse::time::{self, Order};
use crate::parse::{log, number};
use crate::record::{Format, Layout};

/// The most lines of units and the like that are looked for below a header.
const MOST_UNIT_LINES: usize = 10;

/// What came before a file under the same name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Predecessor {
    None,
    Whole,
    /// It ended in half a line, so this file may start with the other half.
    Cut,
}

/// The shape of a text that carries on the table of `first` with no header, if it does. That needs
/// a first line that looks like a row or, in a later generation of a log, any line that does.
pub fn continuation(
    shape: &Shape,
    first: &Layout,
    sample: &[u8],
    before: Predecessor,
) -> Option<Shape> {
    shape.header?;
    let cut = match shape.cut {
        _ if first.format == Format::Jsonl => Cut::JsonLines,
        _ if first.names == log::ACCESS_COLUMNS && first.delimiter.is_none() => Cut::AccessLog,
        Cut::Delimited(dialect) => {
            Cut::Delimited(Dialect { delimiter: first.delimiter, ..dialect })
        }
        cut => cut,
    };
    let is_numeric = |cell: &String| cell.starts_with(|c: char| c.is_ascii_digit() || c == '-');
    let is_row =
        |cells: &[String]| cells.len() == first.names.len() && cells.iter().any(is_numeric);
    let has_rows = match before {
        Predecessor::None => {
            (first.delimiter.is_some() || matches!(cut, Cut::Spaced)) && is_row(&shape.names)
        }
        Predecessor::Whole => {
            let lines = layout::lines(sample, false);
            lines.is_empty() || lines.iter().any(|line| cut.cells(line.text).iter().any(is_numeric))
        }
        Predecessor::Cut => true,
    };
    let has_names = || {
        let cells: HashSet<String> = shape.names.iter().map(|cell| names::fold(cell)).collect();
        first.names.iter().any(|name| !name.is_empty() && cells.contains(&names::fold(name)))
    };
    (has_rows && !has_names())
        .then(|| Shape::headless(first.format, cut, first.names.clone(), sample))
}

/// A note on a header that may be none.
pub fn doubt(shape: &Shape, clues: &Clues, sample: &[u8], ended: bool) -> Option<String> {
    let line = shape.header?;
    let is_plain_value = |text: &str| {
        let text = text.trim().as_bytes();
        number::plain(text).is_some() || time::parse(text, Order::DayFirst, false).is_some()
    };
    if shape.below_a_row {
        Some(format!(
            "line {line} is taken for the header, and the lines above it, which look like rows, \
             are left out; if they are rows, check the names of the columns in the flags"
        ))
    } else if shape.names.iter().all(|name| name.split([',', ';', '\t', '|']).all(is_plain_value)) {
        Some(format!(
            "line {line} is taken for the header, although it looks like a row; if it is one, \
             name the columns with --names"
        ))
    } else if clues.wanted.is_empty() && is_unknown(shape, sample, ended) {
        Some(format!(
            "the input is in no known format, and line {line} is taken for a header; describe a \
             log with --regex, or name the columns with --names"
        ))
    } else {
        None
    }
}

/// Why a text lacks the wanted columns, if the cause seems to be its layout and not their names.
pub fn misfit(shape: &Shape, clues: &Clues, sample: &[u8], ended: bool) -> Option<String> {
    let header = shape.header.filter(|_| !shape.sure)?;
    let lines = layout::lines(sample, ended);
    let opens_json = |line: &&layout::Line| {
        matches!(line.text.trim_ascii(), [b'['] | [b'[', b'{', ..] | [b'{', b'"', ..])
    };
    if let Some(json) = lines.iter().take(10).find(opens_json).filter(|line| line.index > 0) {
        return Some(format!(
            "it seems to be JSON from line {} on; remove the lines around the JSON",
            json.index + 1
        ));
    }
    let spaced = Clues { delimiter: Some(Delimiter::Whitespace), ..clues.clone() };
    let is_aligned = |table: Shape| {
        let mut rows = lines.iter().filter(|line| line.index >= table.skip.1);
        table.sure
            && table.names.len() > 1
            && rows.any(|row| Cut::Spaced.cells(row.text).len() == table.names.len())
    };
    if layout::detect(sample, ended, &spaced).is_some_and(is_aligned) {
        return Some("its cells seem to be separated by spaces; use --delimiter whitespace".into());
    }
    let uncommented = lines.iter().find(|it| it.index + 1 >= header && !layout::is_comment(it));
    let (line, names) = match uncommented.filter(|it| it.index + 1 > header) {
        Some(row) => {
            let cells = row.text.split(|byte| b",;\t|".contains(byte));
            (row.index + 1, cells.map(|cell| String::from_utf8_lossy(cell).into()).collect())
        }
        None => (header, shape.names.clone()),
    };
    // A table with a column for each year has a header, and then the fault is in a flag.
    let is_year = |name: &String| name.parse().is_ok_and(|year: u16| (1800..2200).contains(&year));
    let values = names.iter().filter(|name| is_value(name) && !is_year(name)).count();
    if names.first().is_some_and(|first| is_value(first)) || 2 * values >= names.len().max(1) {
        return Some(format!(
            "it seems to have no header, since line {line} looks like a row of {} cell{}; name \
             the columns with --names, or describe a log with --regex",
            names.len(),
            if names.len() == 1 { "" } else { "s" },
        ));
    }
    let first = lines.first().filter(|_| is_unknown(shape, sample, ended))?;
    Some(format!(
        "it is in no known format, and starts {}; describe a log with --regex, as in \
         --regex '(?<time>\\S+) took (?<ms>\\d+)', or read aligned columns with --delimiter \
         whitespace and --names",
        quoted(first.text)
    ))
}

/// Whether what was taken for a header is a line of a log, of markup or of binary data.
fn is_unknown(shape: &Shape, sample: &[u8], ended: bool) -> bool {
    let lines = layout::lines(sample, ended);
    let Some(header) = lines.iter().find(|line| Some(line.index + 1) == shape.header) else {
        return false;
    };
    let rows = lines.iter().filter(|line| line.index > header.index);
    let alike = rows.clone().filter(|row| shape.cut.cells(row.text).len() == shape.names.len());
    let is_table = shape.names.len() > 1 && 2 * alike.count() >= rows.clone().count();
    let words = |text| Cut::Spaced.cells(text);
    let has_time = |text| {
        let words = words(text);
        let bare = words.iter().map(|word| word.trim_matches(['[', ']', '(', ')', ',', ':']));
        words.len() > 2 && bare.take(5).any(|word| word.contains([':', '-', '/']) && is_value(word))
    };
    let is_prose = || {
        let mut all = rows.clone().chain([header]).take(5);
        all.all(|line| words(line.text).len() > 2 && !is_value(&String::from_utf8_lossy(line.text)))
    };
    let is_binary = header.text.iter().any(|byte| byte.is_ascii_control() && *byte != b'\t');
    let is_markup = header.text.trim_ascii().starts_with(b"<") && !is_table;
    let is_nested = header.text.starts_with(b"[[");
    let starts_with_time = shape.names.first().is_some_and(|name| has_time(name.as_bytes()));
    is_binary || is_markup || is_nested || starts_with_time || !is_table && is_prose()
}

/// The lines at the top of a table that may well be refused because of a flag, and the advice on it.
pub fn on_first_lines(
    shape: &Shape,
    clues: &Clues,
    sample: &[u8],
    ended: bool,
) -> Option<(RangeInclusive<u64>, String)> {
    if !matches!(shape.cut, Cut::Delimited(_) | Cut::Spaced) {
        return None;
    }
    let (start, skipped) = shape.skip;
    let rows = layout::lines(sample.get(start..)?, ended);
    let cells = || rows.iter().take(MOST_UNIT_LINES).map(|row| shape.cut.cells(row.text));
    if !clues.names.is_empty() && cells().all(|cells| cells.len() != clues.names.len()) {
        let advice =
            "or give --names a name for each cell, with --delimiter whitespace for aligned columns";
        return Some((0..=skipped + rows.last()?.index + 1, advice.into()));
    }
    // Lines with no number or time, above one that has some, may be units.
    let above = cells().position(|cells| cells.iter().any(|cell| is_value(cell)))?;
    let count = rows[..above].last()?.index + 1;
    let advice = format!(
        "if the line holds units or names, --skip-after-header {} leaves it out",
        clues.skip_after_header + count
    );
    Some((skipped + 1..=skipped + count, advice))
}
