//! From a source to a reader whose records have the columns of the run.

use std::time::Duration;

use super::delimited::Dialect;
use super::detect::{self, BOM, Clues, Shape};
use super::feed::{CHUNK, Fill};
use super::json::{self, Fields};
use super::parquet::ParquetReader;
use super::source::Source;
use super::text::{MAX_RECORD, Syntax, TextReader, cannot_read, too_long};
use super::{Reader, Table};
use crate::error::{Error, Result, quoted, tell};
use crate::job::Job;
use crate::names;
use crate::record::{Format, Layout};

/// How deep into JSON objects names are looked for, to match their letter case or suggest them.
const LISTED_DEPTH: usize = 8;

/// What the start of an input shows.
pub enum Start {
    /// Too little so far.
    Quiet,
    Empty,
    Parquet,
    Text(Shape),
}

/// Reads until the format and the header are known. While the input is `young`, a header that
/// lacks some wanted columns is taken for a title, and more is waited for.
pub fn start(source: &mut Source, job: &Job, wait: Duration, young: bool) -> Result<Start> {
    let args = &job.args;
    let clues = Clues { format: args.from, delimiter: args.delimiter, wanted: &job.wanted };
    let mut fill = source.fill(wait).map_err(cannot_read)?;
    loop {
        source.fill_to(CHUNK, Duration::from_millis(10)).map_err(cannot_read)?;
        let sample = source.pending();
        if args.from.map_or(sample.starts_with(b"PAR1\x15"), |format| format == Format::Parquet) {
            return Ok(Start::Parquet);
        }
        if let Some(advice) = detect::foreign_format(sample) {
            return Err(Error::input(advice));
        }
        let patient = young && !source.ended && sample.len() < CHUNK;
        match detect::detect(sample, source.ended, &clues) {
            Some(shape) if shape.sure || !patient => return Ok(Start::Text(shape)),
            None if sample.len() > MAX_RECORD => return Err(Error::input(too_long().message)),
            None if source.ended && sample.contains(&b'"') => {
                return Err(Error::input("a quote in the header is not closed; close it"));
            }
            None if source.ended => return Ok(Start::Empty),
            _ if fill == Fill::Quiet => return Ok(Start::Quiet),
            _ => fill = source.fill(wait).map_err(cannot_read)?,
        }
    }
}

pub fn parquet(source: Source, job: &Job, layout: &mut Option<Layout>) -> Result<Table> {
    if job.args.follow {
        return Err(Error::usage("--follow cannot follow Parquet, which never grows; drop it"));
    }
    let reader = ParquetReader::open(&source.into_file().map_err(cannot_read)?, 0)?;
    let names: Vec<String> = reader.schema.fields().iter().map(|f| f.name().clone()).collect();
    let order = arrange(&names, Format::Parquet, None, job, layout)?;
    Ok(Table { reader: Reader::Parquet(reader), order, delimiter: None })
}

pub fn text(source: Source, shape: Shape, job: &Job, layout: &mut Option<Layout>) -> Result<Table> {
    if shape.format == Format::Jsonl {
        return json_lines(source, &shape, job, layout);
    }
    let Shape { format, mut dialect, mut names, mut skip, below_a_row, .. } = shape;
    // A rotated log or a piece cut from a file carries on without a header.
    if let Some(first) = layout.as_ref().filter(|first| first.delimiter.is_some())
        && first.names.len() == names.len()
        && first.names.iter().all(|name| name.is_empty() || names::matches(name, &names).is_empty())
        && names.iter().any(|cell| cell.starts_with(|c: char| c.is_ascii_digit() || c == '-'))
    {
        dialect = Dialect { delimiter: first.delimiter, ..dialect };
        names.clone_from(&first.names);
        skip = (if source.pending().starts_with(BOM) { BOM.len() } else { 0 }, 0);
    }
    let order = arrange(&names, format, dialect.delimiter, job, layout)?;
    if below_a_row && skip.1 > 0 {
        tell(format_args!(
            "line {} is taken for the header, and the lines above it, which look like rows, are \
             left out; if they are rows, check the names of the columns in the flags",
            skip.1
        ));
    }
    if skip.1 > 0 && detect::looks_like_a_row(&names) {
        tell(format_args!(
            "line {} is taken for the header, although it looks like a row; if it is one, put a \
             line of column names above it",
            skip.1
        ));
    }
    let reader = TextReader::new(source, Syntax::Delimited { dialect, header: names }, skip);
    Ok(Table { reader: Reader::Text(reader), order, delimiter: dialect.delimiter })
}

/// The paths in the first lines of a source of JSON.
pub fn json_paths(source: &Source, depth: usize) -> Vec<String> {
    let sample = source.pending();
    json::paths(sample.strip_prefix(BOM).unwrap_or(sample), depth)
}

pub fn all_json_paths(source: &Source) -> Vec<String> {
    json_paths(source, LISTED_DEPTH)
}

fn json_lines(source: Source, shape: &Shape, job: &Job, run: &mut Option<Layout>) -> Result<Table> {
    let as_table = job.args.every.is_none() && job.to.is_some_and(|to| to != Format::Jsonl);
    let found = all_json_paths(&source);
    let layout = run.get_or_insert_with(|| {
        let mut names = if as_table { json_paths(&source, 0) } else { Vec::new() };
        let shown = names.len();
        for wanted in &job.wanted {
            let exact = found.contains(wanted) && !names.contains(wanted);
            if exact || names::matches(wanted, &names).is_empty() {
                names.push(wanted.clone());
            }
        }
        Layout { format: Format::Jsonl, delimiter: None, names, shown }
    });
    if layout.format != Format::Jsonl {
        return Err(mixed_formats());
    }
    if as_table && layout.shown == 0 {
        return Err(Error::input(
            "no fields are known to make columns of, since the input began without a whole JSON \
             object or was first written as JSON; use --to jsonl",
        ));
    }
    let added = job.results.iter().filter(|_| job.args.every.is_none());
    let fields = Fields::new(layout, &found, added.map(|result| result.name.clone()).collect());
    let reader = TextReader::new(source, Syntax::Json(fields), shape.skip);
    Ok(Table { reader: Reader::Text(reader), order: None, delimiter: None })
}

/// Sets the layout from the first table. For a later one, gives the place that it has each column
/// of the layout in, unless all are in place.
fn arrange(
    names: &[String],
    format: Format,
    delimiter: Option<u8>,
    job: &Job,
    layout: &mut Option<Layout>,
) -> Result<Option<Vec<usize>>> {
    if let Some(lost) = job.wanted.iter().find(|name| names::matches(name, names).is_empty()) {
        return Err(Error::usage(job.unknown_column(lost, names)));
    }
    let shown = names.len();
    let first =
        layout.get_or_insert_with(|| Layout { format, delimiter, names: names.to_vec(), shown });
    if first.format == Format::Jsonl {
        return Err(mixed_formats());
    }
    if first.names == names {
        return Ok(None);
    }
    let differs = |how: &str, name: &str| {
        Error::input(format_args!(
            "it {how} the column {}, unlike the first input; give all inputs the same columns",
            quoted(name)
        ))
    };
    let mut order = Vec::new();
    for name in &first.names {
        let free = names::matches(name, names).into_iter().find(|index| !order.contains(index));
        order.push(free.ok_or_else(|| differs("lacks", name))?);
    }
    match (0..names.len()).find(|index| !order.contains(index)) {
        Some(extra) => Err(differs("has", &names[extra])),
        None => Ok(Some(order)),
    }
}

fn mixed_formats() -> Error {
    Error::input("JSON Lines and tables cannot be read in one job; convert one of them first")
}
