//! From a source to a reader whose records have the columns of the run.

use std::time::Duration;

use super::array::{self, Element};
use super::feed::{CHUNK, Fill};
use super::json::Fields;
use super::options::Options;
use super::parquet::ParquetReader;
use super::source::Source;
use super::step::{MAX_RECORD, cannot_read, too_long};
use super::syntax::{self, Syntax};
use super::table::{Reader, Table};
use super::text::TextReader;
use crate::detect::advice::{self, Predecessor};
use crate::detect::layout::{self, Cut, Shape};
use crate::error::{Error, Result, quoted, tell};
use crate::names;
use crate::record::{Format, Layout};

/// How deep into JSON objects names are looked for, to match their letter case or suggest them.
pub const LISTED_DEPTH: usize = 8;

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
///
/// `first` is the layout of the earlier inputs.
pub fn start(
    source: &mut Source,
    options: &Options,
    first: Option<&Layout>,
    before: Predecessor,
    wait: Duration,
    young: bool,
) -> Result<Start> {
    // The first lines of a pipe may come in several writes.
    let gather = Duration::from_millis(if source.feed.regular_file().is_none() { 10 } else { 0 });
    let mut fill = source.fill(wait).map_err(cannot_read)?;
    loop {
        source.fill_to(CHUNK, gather).map_err(cannot_read)?;
        let (sample, ended) = (source.pending(), source.ended && !source.feed.is_truncated());
        if layout::is_parquet(sample, &options.clues) {
            return Ok(Start::Parquet);
        }
        if let Some(advice) = layout::foreign_format(sample) {
            return Err(Error::input(advice));
        }
        let shape = layout::detect(sample, ended, &options.clues).map(|shape| {
            let rest = first.and_then(|it| advice::continuation(&shape, it, sample, before));
            rest.unwrap_or(shape)
        });
        let patient = young && !source.ended && sample.len() < CHUNK;
        // The fields of an array are not known before its first element is whole.
        let element = shape.as_ref().filter(|shape| matches!(shape.cut, Cut::JsonArray));
        match (element.map(|shape| array::next_element(&sample[shape.skip.0..])), shape) {
            (Some(Element::Closed), _) if source.ended => return Ok(Start::Empty),
            (Some(Element::Closed | Element::Short), _)
                if !source.ended && sample.len() <= MAX_RECORD => {}
            (_, Some(shape)) if shape.sure || !patient => return Ok(Start::Text(shape)),
            (_, None) if sample.len() > MAX_RECORD => return Err(Error::input(too_long().message)),
            (_, None) if ended && sample.contains(&b'"') => {
                return Err(Error::input("a quote in the header is not closed; close it"));
            }
            (_, None) if source.ended => return Ok(Start::Empty),
            _ => {}
        }
        if fill == Fill::Quiet {
            return Ok(Start::Quiet);
        }
        fill = source.fill(wait).map_err(cannot_read)?;
    }
}

pub fn parquet(source: Source, options: &Options, layout: &mut Option<Layout>) -> Result<Table> {
    let clues = &options.clues;
    if options.follow {
        return Err(Error::usage("--follow cannot follow Parquet, which never grows; drop it"));
    }
    if clues.regex.is_some() || !clues.names.is_empty() || clues.skip_after_header > 0 {
        return Err(Error::usage(
            "it is Parquet, which has no lines for --names, --regex or --skip-after-header; drop that",
        ));
    }
    let file = source.into_file().map_err(cannot_read)?;
    let mut reader = ParquetReader::open(&file, 0)?;
    let names: Vec<String> = reader.schema.fields().iter().map(|f| f.name().clone()).collect();
    reader.arrange(arrange(&names, Format::Parquet, None, options, layout)?)?;
    Ok(Table {
        whole: Some((file, Default::default())),
        ..Table::new(Reader::Parquet(reader), None)
    })
}

pub fn text(
    source: Source,
    shape: Shape,
    options: &Options,
    layout: &mut Option<Layout>,
) -> Result<Table> {
    let (clues, sample, ended) = (&options.clues, source.pending(), source.ended);
    let header = shape.names.clone();
    let syntax = match (shape.cut, &clues.regex) {
        (Cut::JsonLines | Cut::JsonArray, _) => return json(source, &shape, options, layout),
        (Cut::Delimited(dialect), _) => Syntax::Delimited { dialect, header },
        (Cut::Spaced, _) => Syntax::Spaced { header },
        (Cut::Pattern, Some(regex)) => Syntax::Pattern(regex.clone()),
        (Cut::AccessLog | Cut::Pattern, _) => Syntax::AccessLog,
    };
    if let Some(cause) = advice::misfit(&shape, clues, sample, ended) {
        return Err(Error::usage(cause));
    }
    let delimiter = shape.delimiter();
    let order = arrange(&shape.names, shape.format, delimiter, options, layout)?;
    advice::doubt(&shape, clues, sample, ended).into_iter().for_each(tell);
    let advice = advice::on_first_lines(&shape, clues, sample, ended);
    let reader = Reader::Text(TextReader::new(source, syntax, shape.skip));
    Ok(Table { delimiter, advice, ..Table::new(reader, order) })
}

fn json(
    source: Source,
    shape: &Shape,
    options: &Options,
    run: &mut Option<Layout>,
) -> Result<Table> {
    let is_array = matches!(shape.cut, Cut::JsonArray);
    if is_array && source.feed.is_followed() {
        return Err(Error::usage(
            "--follow cannot follow a JSON array, whose end is rewritten as it grows; drop it, or \
             write one object a line",
        ));
    }
    let paths = |depth| syntax::json_paths(&source.pending()[shape.skip.0..], is_array, depth);
    let found = paths(LISTED_DEPTH);
    let layout = run.get_or_insert_with(|| {
        let mut names = if options.json_as_table { paths(0) } else { Vec::new() };
        let shown = names.len();
        for wanted in options.clues.wanted_in(&found).into_iter().chain(options.optional.clone()) {
            let exact = found.contains(&wanted) && !names.contains(&wanted);
            if exact || names::matches(&wanted, &names).is_empty() {
                names.push(wanted);
            }
        }
        Layout { format: Format::Jsonl, delimiter: None, names, shown }
    });
    if layout.format != Format::Jsonl {
        return Err(mixed_formats());
    }
    if options.json_as_table && layout.shown == 0 {
        return Err(Error::input(
            "no fields are known to make columns of, since the input began without a whole JSON \
             object or was first written as JSON; use --to jsonl",
        ));
    }
    let fields = Fields::new(layout, &found, options.added.clone());
    let syntax = if is_array { Syntax::JsonArray(fields) } else { Syntax::JsonLines(fields) };
    Ok(Table::new(Reader::Text(TextReader::new(source, syntax, shape.skip)), None))
}

/// Sets the layout from the first table. For a later one, gives the place that it has each column
/// of the layout in, unless all are in place.
fn arrange(
    names: &[String],
    format: Format,
    delimiter: Option<u8>,
    options: &Options,
    layout: &mut Option<Layout>,
) -> Result<Option<Vec<usize>>> {
    let wanted = options.clues.wanted_in(names);
    if let Some(lost) = wanted.iter().find(|name| names::matches(name, names).is_empty()) {
        return Err(Error::usage(options.unknown_column(lost, names)));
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
    match names::pair(&first.names, names) {
        Ok(order) => Ok(Some(order)),
        Err(names::Unpaired::Lacks(name)) => Err(differs("lacks", name)),
        Err(names::Unpaired::Has(name)) => Err(differs("has", name)),
    }
}

fn mixed_formats() -> Error {
    Error::input("JSON Lines and tables cannot be read in one job; convert one of them first")
}
