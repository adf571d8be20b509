//! Where results go: through `--step` and `--where` to a writer, and to the plot.

pub mod destination;
mod parquet;
mod text;

use std::collections::HashSet;

use arrow_schema::{DataType, Field, TimeUnit};
use twostack::Value;

use self::destination::{Destination, Written};
use self::parquet::ParquetWriter;
use self::text::Style;
use crate::cells::OutputFormat;
use crate::convert::{Converter, Item};
use crate::engine::Stamp;
use crate::error::{Error, Result, quoted};
use crate::input::{Input, json};
use crate::job::{Every, Job};
use crate::parse::{number, time};
use crate::plot::Plot;
use crate::record::Type;
use crate::record::{Format, Kind, Layout, Record};

/// How much output is gathered into one write while input is plentiful.
const BATCH: usize = 128 << 10;

enum Writer {
    Text { style: Style, buffer: Vec<u8> },
    Parquet(Box<ParquetWriter>),
}

pub struct Sink<'a> {
    job: &'a Job,
    writer: Writer,
    destination: Destination,
    plot: Option<Plot>,
    /// How many rows there have been before `--step` and `--where`.
    pub rows: u64,
    /// Whether times are written with a zone.
    zoned: bool,
    interval: Record,
}

impl<'a> Sink<'a> {
    /// Opens the output, carrying on from `written` if that is the same file.
    pub fn new(
        job: &'a Job,
        layout: &Layout,
        input: &Input,
        converter: &Converter,
        written: Option<&Written>,
    ) -> Result<Self> {
        let format = job.to.unwrap_or(layout.format);
        let (mut names, types) = columns(job, layout, input, converter);
        if let Some(taken) = job.results.iter().find(|result| names.contains(&result.name)) {
            return Err(json::name_taken(&taken.name));
        }
        if matches!(format, Format::Jsonl | Format::Parquet) {
            check_unique(&names)?;
        }
        let shown = names.len();
        names.extend(job.result_names());
        let destination = Destination::open(job, format, written)?;
        let writer = if format == Format::Parquet {
            let times = match job.every {
                Some(_) => Some(0),
                None => converter.time.filter(|_| layout.format != Format::Parquet),
            };
            Writer::Parquet(Box::new(ParquetWriter::new(job, names, types, times)))
        } else {
            let style =
                Style::new(job, layout, format, &names, shown, converter.cells.detected.mark());
            let mut buffer = Vec::with_capacity(BATCH + BATCH / 8);
            if destination.is_empty() {
                style.write_header(&names, &mut buffer);
            }
            Writer::Text { style, buffer }
        };
        let plot = job.args.plot.is_some().then(|| Plot::new(job));
        Ok(Self {
            job,
            writer,
            destination,
            plot,
            rows: 0,
            zoned: true,
            interval: Record::default(),
        })
    }

    /// Follows what the input has shown about its decimal mark and its times.
    #[inline]
    pub fn adopt(&mut self, manner: OutputFormat) {
        self.zoned = manner.zoned;
        match &mut self.writer {
            Writer::Text { style, .. } => style.mark = manner.mark,
            Writer::Parquet(writer) => writer.zoned = self.zoned,
        }
    }

    #[inline]
    pub fn write_row(&mut self, item: &Item, results: &[Value]) -> Result<()> {
        if let Some(plot) = &mut self.plot {
            plot.add_values(item);
            plot.add_results(&item.key, item.time, results);
        }
        let in_step = self.job.args.step.is_none_or(|step| self.rows % step == 0);
        self.rows += 1;
        if in_step && self.job.filter.passes(&item.values, results) {
            self.writer.write(&item.record, results, &mut self.destination)?;
        }
        Ok(())
    }

    pub fn draw_values(&mut self, item: &Item) {
        if let Some(plot) = &mut self.plot {
            plot.add_values(item);
        }
    }

    /// Writes a row of `--every`. Its `end` is a time, or a count of rows reached at time `now`.
    pub fn write_interval(
        &mut self,
        end: Stamp,
        now: Option<Stamp>,
        key: &[u8],
        cells: &Record,
        results: &[Value],
    ) -> Result<()> {
        if let Some(plot) = &mut self.plot {
            plot.add_results(key, if let Stamp::Nanos(_) = end { Some(end) } else { now }, results);
        }
        self.rows += 1;
        if !self.job.filter.passes(&[], results) {
            return Ok(());
        }
        let record = &mut self.interval;
        record.clear();
        match end {
            Stamp::Nanos(end) => record.push(time::format(end, self.zoned).as_bytes(), Kind::Text),
            rows => record.push_with(|out| number::write_float(rows.to_float(), out)),
        }
        for (text, kind) in (0..cells.cells.len()).map(|column| cells.get(column)) {
            record.push(text, kind);
        }
        self.writer.write(record, results, &mut self.destination)
    }

    /// Hands on all the text so far. Parquet goes out in whole row groups.
    pub fn flush(&mut self) -> Result<()> {
        match &mut self.writer {
            Writer::Text { buffer, .. } => self.destination.send(buffer),
            Writer::Parquet(_) => Ok(()),
        }
    }

    /// Whether what is written so far is of use without [`Self::close`].
    pub fn is_streamed(&self) -> bool {
        matches!(self.writer, Writer::Text { .. })
    }

    pub fn close(&mut self) -> Result<()> {
        if let Writer::Parquet(writer) = &mut self.writer {
            writer.close(&mut self.destination)?;
        }
        self.flush()
    }

    /// Puts all output on disk, and describes it for a state file.
    pub fn sync(&mut self, replayable: bool) -> Result<Option<Written>> {
        self.flush()?;
        self.destination.sync(replayable)
    }

    pub fn draw(&self) -> Result<()> {
        let (Some(plot), Some(path)) = (&self.plot, &self.job.args.plot) else { return Ok(()) };
        plot.save(path, self.zoned)
    }
}

/// Makes the output and the plot of a run whose input was empty.
pub fn leave_empty(job: &Job) -> Result<()> {
    let format = job.to.unwrap_or(Format::Csv);
    let mut destination = Destination::open(job, format, None)?;
    if format == Format::Parquet {
        ParquetWriter::new(job, job.result_names(), Vec::new(), None).close(&mut destination)?;
    }
    job.args.plot.as_ref().map_or(Ok(()), |path| Plot::new(job).save(path, true))
}

impl Writer {
    #[inline]
    fn write(&mut self, record: &Record, results: &[Value], to: &mut Destination) -> Result<()> {
        match self {
            Self::Text { style, buffer } => {
                style.write(record, results, buffer);
                if buffer.len() < BATCH { Ok(()) } else { to.send(buffer) }
            }
            Self::Parquet(writer) => writer.write(record, results, to),
        }
    }
}

/// Readers of JSON and Parquet would drop one of two columns with the same name, or fail.
fn check_unique(names: &[String]) -> Result<()> {
    let mut seen = HashSet::new();
    names.iter().find(|&name| !seen.insert(name)).map_or(Ok(()), |name| {
        Err(Error::usage(format_args!(
            "two columns would be called {}, which JSON Lines and Parquet cannot hold; rename one \
             in the input, or use --to csv",
            quoted(name)
        )))
    })
}

/// The columns that stand before the results, and the Parquet types of those that have one.
fn columns(
    job: &Job,
    layout: &Layout,
    input: &Input,
    converter: &Converter,
) -> (Vec<String>, Vec<Option<Field>>) {
    let timestamp = DataType::Timestamp(TimeUnit::Nanosecond, None);
    let field = |data_type| Field::new("", data_type, true);
    let describe = |column: usize| {
        let name = &layout.names[column];
        let own = input.schema().and_then(|schema| schema.field_with_name(name).ok());
        let stated =
            converter.typed.iter().find(|typed| typed.0 == column).map(|typed| match typed.1 {
                Type::Int => DataType::Int64,
                Type::Float => DataType::Float64,
                Type::Text => DataType::Utf8,
            });
        let is_time = converter.time == Some(column) && job.args.span.is_empty();
        let time = (is_time && layout.format != Format::Parquet).then(|| timestamp.clone());
        (name.clone(), time.or(stated).map(field).or(own.cloned()))
    };
    let end = match (job.every, converter.time) {
        (None, _) => return (0..layout.shown).map(describe).unzip(),
        (Some(Every::Rows(_)), _) => ("rows".to_owned(), Some(field(DataType::Int64))),
        (Some(Every::Nanos(_)), time) => {
            let name = time.map_or("time", |column| &layout.names[column]);
            (name.to_owned(), Some(field(timestamp.clone())))
        }
    };
    std::iter::once(end).chain(converter.keys.iter().map(|key| describe(key.0))).unzip()
}
