//! Rows as delimited text or JSON Lines.

use arrow_schema::DataType;
use twostack::{Duration, Value};

use super::columns::{Column, Source};
use crate::arrow::spell;
use crate::batch::{Batch, Cells};
use crate::job::Job;
use crate::parse::number::{self, Mark};
use crate::parse::time;
use crate::record::{Format, Kind, Layout, Stamp, Verbatim, write_json};

#[derive(Clone)]
pub struct Style {
    format: Format,
    delimiter: u8,
    pub mark: Mark,
    /// Whether times are instants, and so are written with a `Z`.
    pub zoned: bool,
    excel: bool,
    /// Where each column comes from and, if the rows' times do not decide it, whether its times
    /// have a zone.
    sources: Vec<(Source, Option<bool>)>,
    /// How many columns the input's line stands for, if it may be copied as it came.
    copied: Option<usize>,
    /// For JSON, `"name":` for each column.
    keys: Vec<Vec<u8>>,
}

impl Style {
    pub fn new(
        job: &Job,
        layout: &Layout,
        format: Format,
        columns: &[Column],
        mark: Option<Mark>,
    ) -> Self {
        let delimiter = match (format, layout.format, layout.delimiter) {
            (Format::Csv, Format::Csv, Some(own)) => own,
            (Format::Csv, ..) if mark == Some(Mark::Comma) => b';',
            (Format::Csv, ..) => b',',
            _ => b'\t',
        };
        let key = |column: &Column| {
            let mut key = Vec::new();
            write_json(column.name.as_bytes(), Kind::Text, &mut key);
            key.push(b':');
            key
        };
        let source = |column: &Column| {
            let data_type = column.field.as_ref().map(|field| field.data_type());
            let zoned = matches!(data_type, Some(DataType::Timestamp(_, Some(_))));
            (column.source, (!column.follows_times).then_some(zoned))
        };
        let is_whole = job.args.select.is_empty() && !job.args.excel;
        Self {
            format,
            delimiter,
            mark: mark.unwrap_or(Mark::Point),
            zoned: true,
            excel: job.args.excel,
            sources: columns.iter().map(source).collect(),
            copied: is_whole.then(|| columns.len() - job.results.len()),
            keys: columns.iter().filter(|_| format == Format::Jsonl).map(key).collect(),
        }
    }

    pub fn write_header(&self, columns: &[Column], out: &mut Vec<u8>) {
        if matches!(self.format, Format::Csv | Format::Tsv) {
            // Without the mark, Excel does not take the file for UTF-8.
            out.extend_from_slice(if self.excel { "\u{feff}".as_bytes() } else { b"" });
            for (index, column) in columns.iter().enumerate() {
                out.extend((index > 0).then_some(self.delimiter));
                self.write_cell(column.name.as_bytes(), Kind::Text, out);
            }
            out.push(b'\n');
        }
    }

    /// Appends the rows that a batch keeps to `out`.
    pub fn write(&self, batch: &Batch, out: &mut Vec<u8>) {
        let (is_json, mut scratch) = (self.format == Format::Jsonl, Vec::new());
        // Numbers need no care unless they can hold the delimiter.
        let plain_numbers =
            is_json || self.mark == Mark::Point && matches!(self.delimiter, b',' | b';' | b'\t');
        // The bits of each result's last float, and where its text is. Extremes often repeat.
        let mut recent = vec![(f64::NAN.to_bits(), 0..0); batch.results.len()];
        for &row in &batch.kept {
            let (cells, start) = (batch.cells(row), out.len());
            let copied = self.copy_line(&cells, out).unwrap_or_else(|| {
                out.extend(is_json.then_some(b'{'));
                0
            });
            for (index, &(source, zoned)) in self.sources.iter().enumerate().skip(copied) {
                if is_json {
                    out.extend((!out.ends_with(b"{")).then_some(b','));
                    out.extend_from_slice(&self.keys[index]);
                } else if index > 0 {
                    out.push(self.delimiter);
                }
                match source {
                    Source::Result(result) => match batch.results[result].float(row) {
                        Some(value) if plain_numbers && value.is_finite() => {
                            let (bits, text) = &mut recent[result];
                            if std::mem::replace(bits, value.to_bits()) == value.to_bits() {
                                out.extend_from_within(text.clone());
                            } else {
                                text.start = out.len();
                                number::write_float(value, out);
                                text.end = out.len();
                            }
                        }
                        _ => self.write_result(
                            &batch.results[result].get(row),
                            zoned,
                            &mut scratch,
                            out,
                        ),
                    },
                    // The end of an interval has no text of its own, unless it is a local time.
                    Source::Time(cell)
                        if let ([], Some(Stamp::Nanos(end))) =
                            (cells.get(cell).0, batch.time(row)) =>
                    {
                        self.write_result(&Value::Instant(end), zoned, &mut scratch, out);
                    }
                    Source::Cell(cell) | Source::Typed(cell, _) | Source::Time(cell) => {
                        self.write_input(&cells, cell, &mut scratch, out);
                    }
                }
            }
            match is_json {
                true => out.push(b'}'),
                // A reader would pass over an empty line.
                false if out.len() == start => out.extend_from_slice(b"\"\""),
                false => {}
            }
            out.push(b'\n');
        }
    }

    /// Copies the line that a row came from, if that is what would be written, and gives the
    /// number of columns that it stands for.
    #[inline]
    fn copy_line(&self, cells: &Cells, out: &mut Vec<u8>) -> Option<usize> {
        let (columns, is_json) = (self.copied?, self.format == Format::Jsonl);
        let len = match cells.verbatim {
            Verbatim::Object { len } if is_json => len,
            Verbatim::Delimited { delimiter, len } if !is_json && delimiter == self.delimiter => {
                len
            }
            _ => return None,
        };
        out.extend_from_slice(cells.text.get(..len)?);
        Some(columns)
    }

    fn write_input(&self, cells: &Cells, column: usize, scratch: &mut Vec<u8>, out: &mut Vec<u8>) {
        let (text, kind) = spell::cell_of(cells, column, scratch);
        if self.format != Format::Jsonl {
            return self.write_cell(text, kind, out);
        }
        // With decimal commas, `1.234` is not the number that JSON would take it for.
        let misleads = self.mark == Mark::Comma && text.contains(&b'.');
        let is_number = kind == Kind::Plain && !misleads && number::is_json(text);
        write_json(text, if is_number { Kind::Number } else { kind }, out);
    }

    fn write_result(
        &self,
        value: &Value,
        zoned: Option<bool>,
        text: &mut Vec<u8>,
        out: &mut Vec<u8>,
    ) {
        text.clear();
        let kind = write_value(value, zoned.unwrap_or(self.zoned), text);
        if self.format == Format::Jsonl {
            return write_json(text, kind, out);
        }
        if let (Kind::Number, Some(point)) = (kind, text.iter_mut().find(|byte| **byte == b'.')) {
            *point = self.mark.byte();
        }
        self.write_cell(text, kind, out);
    }

    fn write_cell(&self, text: &[u8], kind: Kind, out: &mut Vec<u8>) {
        // A spreadsheet splits at the separator of its own locale, whichever the file uses.
        let risky: &[u8] = if self.excel && kind != Kind::Number { b",;\t" } else { b"" };
        let special = |byte: &u8| {
            *byte == self.delimiter || matches!(byte, b'"' | b'\n' | b'\r') || risky.contains(byte)
        };
        let needs_quotes = text.iter().any(special);
        out.extend(needs_quotes.then_some(b'"'));
        out.extend((self.excel && could_be_formula(text, kind)).then_some(b'\''));
        for piece in text.split_inclusive(|&byte| byte == b'"') {
            out.extend_from_slice(piece);
            out.extend(piece.ends_with(b"\"").then_some(b'"'));
        }
        out.extend(needs_quotes.then_some(b'"'));
    }
}

/// Writes a result of any type as the text of a cell.
pub fn write_value(value: &Value, zoned: bool, out: &mut Vec<u8>) -> Kind {
    let (text, kind) = match *value {
        Value::Instant(nanos) => (time::format(nanos, zoned), Kind::Text),
        Value::Duration(nanos) => (Duration::from_nanos(nanos).to_string(), Kind::Text),
        Value::Decimal(digits, scale) => (spell::decimal(digits, scale), Kind::Number),
        _ => return number::write_value(value, out),
    };
    out.extend_from_slice(text.as_bytes());
    kind
}

/// Whether a spreadsheet might evaluate a cell. It leaves numbers with a sign alone.
fn could_be_formula(text: &[u8], kind: Kind) -> bool {
    let is_number = || {
        kind != Kind::Text
            && text.last().is_some_and(u8::is_ascii_digit)
            && [Mark::Point, Mark::Comma].iter().any(|&mark| number::float(text, mark).is_some())
    };
    let start = String::from_utf8_lossy(text);
    let start = start.trim_start_matches(|c: char| c.is_whitespace() || c.is_control());
    let signs = ['=', '+', '-', '@', '\u{ff1d}', '\u{ff0b}', '\u{ff0d}', '\u{ff20}'];
    matches!(text.first(), Some(b'\t' | b'\r')) || start.starts_with(signs) && !is_number()
}
