//! Rows as delimited text or JSON Lines.

use twostack::Value;

use crate::job::Job;
use crate::parse::number::{self, Mark};
use crate::record::{Format, Kind, Layout, Record, Verbatim};

pub struct Style {
    format: Format,
    delimiter: u8,
    pub mark: Mark,
    excel: bool,
    /// How many cells of a record are written.
    shown: usize,
    /// For JSON, `"name":` for each column.
    keys: Vec<Vec<u8>>,
    scratch: Vec<u8>,
    /// For each result, the bits and the text of its last float. Extremes and quantiles repeat.
    recent: Vec<(u64, Vec<u8>)>,
}

impl Style {
    pub fn new(
        job: &Job,
        layout: &Layout,
        format: Format,
        names: &[String],
        shown: usize,
        mark: Option<Mark>,
    ) -> Self {
        let delimiter = match (format, layout.format, layout.delimiter) {
            (Format::Csv, Format::Csv, Some(own)) => own,
            (Format::Csv, ..) if mark == Some(Mark::Comma) => b';',
            (Format::Csv, ..) => b',',
            _ => b'\t',
        };
        let key = |name: &String| {
            let mut key = Vec::new();
            write_json_string(name.as_bytes(), &mut key);
            key.push(b':');
            key
        };
        let (keys, excel) = (names.iter().map(key).collect(), job.args.excel);
        let recent = vec![(0.0_f64.to_bits(), b"0".to_vec()); job.results.len()];
        let mark = mark.unwrap_or(Mark::Point);
        Self { format, delimiter, mark, excel, shown, keys, scratch: Vec::new(), recent }
    }

    pub fn write_header(&self, names: &[String], out: &mut Vec<u8>) {
        if matches!(self.format, Format::Csv | Format::Tsv) {
            // Without the mark, Excel does not take the file for UTF-8.
            out.extend_from_slice(if self.excel { "\u{feff}".as_bytes() } else { b"" });
            for name in names {
                self.write_cell(name.as_bytes(), Kind::Text, out);
                out.push(self.delimiter);
            }
            out.pop();
            out.push(b'\n');
        }
    }

    #[inline]
    pub fn write(&mut self, record: &Record, results: &[Value], out: &mut Vec<u8>) {
        if self.format == Format::Jsonl {
            return self.write_object(record, results, out);
        }
        match record.verbatim {
            Verbatim::Delimited { delimiter, len }
                if delimiter == self.delimiter && !self.excel =>
            {
                out.extend_from_slice(record.text.get(..len).unwrap_or_default());
            }
            _ => {
                for column in 0..self.shown {
                    out.extend((column > 0).then_some(self.delimiter));
                    let (text, kind) = record.get(column);
                    self.write_cell(text, kind, out);
                }
            }
        }
        // Numbers need no care unless they can hold the delimiter.
        let simple = self.mark == Mark::Point && matches!(self.delimiter, b',' | b';' | b'\t');
        for (index, result) in results.iter().enumerate() {
            out.push(self.delimiter);
            match *result {
                Value::Float(value) if simple && value.is_finite() => {
                    let (bits, text) = &mut self.recent[index];
                    if std::mem::replace(bits, value.to_bits()) != value.to_bits() {
                        text.clear();
                        number::write_float(value, text);
                    }
                    out.extend_from_slice(text);
                }
                _ => {
                    self.scratch.clear();
                    let kind = number::write_value(result, &mut self.scratch);
                    if let Some(point) = self.scratch.iter_mut().find(|byte| **byte == b'.') {
                        *point = self.mark.byte();
                    }
                    self.write_cell(&self.scratch, kind, out);
                }
            }
        }
        out.push(b'\n');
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

    fn write_object(&mut self, record: &Record, results: &[Value], out: &mut Vec<u8>) {
        let separate = |out: &mut Vec<u8>| out.extend((!out.ends_with(b"{")).then_some(b','));
        if let Verbatim::Object { len } = record.verbatim {
            out.extend_from_slice(record.text.get(..len).unwrap_or_default());
        } else {
            out.push(b'{');
            for (column, key) in self.keys[..self.shown].iter().enumerate() {
                separate(out);
                out.extend_from_slice(key);
                let (text, kind) = record.get(column);
                // With decimal commas, `1.234` is not the number that JSON would take it for.
                let misleads = self.mark == Mark::Comma && text.contains(&b'.');
                let is_number = kind == Kind::Plain && !misleads && number::is_json(text);
                write_json(text, if is_number { Kind::Number } else { kind }, out);
            }
        }
        for (key, result) in self.keys[self.shown..].iter().zip(results) {
            separate(out);
            out.extend_from_slice(key);
            self.scratch.clear();
            let kind = number::write_value(result, &mut self.scratch);
            write_json(&self.scratch, kind, out);
        }
        out.extend_from_slice(b"}\n");
    }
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

/// Writes a cell as a JSON value.
pub fn write_json(text: &[u8], kind: Kind, out: &mut Vec<u8>) {
    match kind {
        Kind::Null | Kind::Absent => out.extend_from_slice(b"null"),
        Kind::Plain if text.is_empty() => out.extend_from_slice(b"null"),
        Kind::Plain | Kind::Text => write_json_string(text, out),
        Kind::Number | Kind::Float32 | Kind::Json => out.extend_from_slice(text),
    }
}

fn write_json_string(text: &[u8], out: &mut Vec<u8>) {
    // Writing a string to memory cannot fail.
    let _ = serde_json::to_writer(out, &String::from_utf8_lossy(text));
}
