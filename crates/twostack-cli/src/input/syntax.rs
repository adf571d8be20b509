//! From the text of one record to its cells, in each text format.

use super::array::{self, Element};
use super::json::{self, Fields};
use crate::error::{Error, Result, quoted};
use crate::parse::delimited::Dialect;
use crate::parse::log::{self, LinePattern};
use crate::record::{Kind, Record, Verbatim};

#[derive(Clone)]
pub enum Syntax {
    Delimited { dialect: Dialect, header: Vec<String> },
    Spaced { header: Vec<String> },
    AccessLog,
    Pattern(LinePattern),
    JsonLines(Fields),
    JsonArray(Fields),
}

impl Syntax {
    /// Completes `record` from its `text`. False if that is not a row.
    ///
    /// Delimited text has been split already, since only that finds where its records end.
    #[inline]
    pub fn read(&mut self, text: &[u8], record: &mut Record) -> Result<bool> {
        let read = match self {
            Self::Delimited { header, .. } => return is_row(record, header, text),
            _ if text.trim_ascii().is_empty() => return Ok(false),
            Self::Spaced { .. } if text.trim_ascii_start().starts_with(b"#") => return Ok(false),
            Self::Spaced { header } => {
                log::split_at_spaces(text, record);
                return is_row(record, header, text);
            }
            Self::AccessLog => log::split_access(text, record).ok_or_else(|| {
                Error::row(format_args!(
                    "{} is not in the format of an access log, unlike the first lines; correct it, \
                     pass over such lines with --on-error skip, or describe the log with --regex",
                    quoted(text)
                ))
            }),
            Self::Pattern(pattern) => pattern.split(text, record).ok_or_else(|| {
                Error::row(format_args!(
                    "{} does not match --regex; widen the pattern, or pass over such lines with \
                     --on-error skip",
                    quoted(text)
                ))
            }),
            Self::JsonLines(fields) => fields.read(text, record),
            Self::JsonArray(fields) => fields.read(&array::on_one_line(text), record),
        };
        read.map(|()| true)
    }

    /// Whether a record shows by itself that it is whole, with no need of a line end.
    pub fn is_self_delimiting(&self) -> bool {
        matches!(self, Self::JsonLines(_) | Self::JsonArray(_))
    }

    /// Whether `line`, which has passed for a row, would also complete the line that `cut` begins.
    pub fn completes(&mut self, cut: &[u8], line: &[u8]) -> bool {
        let (whole, mut record) = ([cut, line].concat(), Record::default());
        match self {
            Self::Delimited { dialect, .. } => drop(dialect.split(&whole, true, &mut record)),
            Self::Spaced { .. } => {}
            _ => return false,
        }
        self.read(&whole, &mut record).is_ok()
    }
}

/// The dotted paths in the JSON objects of `sample`, to `depth` below the top.
pub fn json_paths(mut sample: &[u8], is_array: bool, depth: usize) -> Vec<String> {
    if !is_array {
        return json::paths(sample.split(|byte| matches!(byte, b'\n' | b'\r')), depth);
    }
    let elements = std::iter::from_fn(|| {
        let Element::At(range) = array::next_element(sample) else { return None };
        let element;
        (element, sample) = (&sample[range.clone()], &sample[range.end..]);
        Some(element)
    });
    json::paths(elements, depth)
}

/// Checks the cells of a table against its header. False if they are blank, or the header again.
#[inline]
fn is_row(record: &mut Record, header: &[String], text: &[u8]) -> Result<bool> {
    // A lone `""` is how writers keep a missing value in a table of one column.
    if record.is_blank() && (header.len() > 1 || text.trim_ascii().is_empty()) {
        return Ok(false);
    }
    if record.cells.len() != header.len() {
        fit(record, header, text)?;
    }
    // Files joined with `cat` repeat the header.
    let is_name = |(cell, name): (&[u8], &String)| cell.trim_ascii() == name.as_bytes();
    Ok(header.len() == 1 || !record.texts().zip(header).all(is_name))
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
