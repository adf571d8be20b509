//! Rows as Parquet, a batch at a time.

use std::fmt::Display;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_json::ReaderBuilder;
use arrow_schema::{ArrowError, DataType, Field, Schema, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use twostack::live::{LiveWindow, Row};
use twostack::{Value, Window};

use super::destination::Destination;
use super::text::write_json;
use crate::error::{Error, Fault, Result, quoted};
use crate::job::{Job, Outcome, Read};
use crate::parse::number;
use crate::record::Type;
use crate::record::{Kind, Record};

const BATCH_ROWS: usize = 8192;
const BATCH_BYTES: usize = 4 << 20;
const GROUP_BYTES: usize = 16 << 20;

pub struct ParquetWriter {
    names: Vec<String>,
    /// None where the first batch is to decide.
    types: Vec<Option<Field>>,
    /// How many cells of a record are written.
    shown: usize,
    /// Whether times that were read from text are instants.
    pub zoned: bool,
    /// The column that holds such times.
    times: Option<usize>,
    batch: Vec<Record>,
    batch_bytes: usize,
    file: Option<(ArrowWriter<Vec<u8>>, SchemaRef)>,
}

impl ParquetWriter {
    pub fn new(
        job: &Job,
        names: Vec<String>,
        mut types: Vec<Option<Field>>,
        times: Option<usize>,
    ) -> Self {
        let shown = types.len();
        types.extend(
            job.results.iter().map(|outcome| Some(Field::new("", result_type(job, outcome), true))),
        );
        Self {
            names,
            types,
            shown,
            zoned: true,
            times,
            batch: Vec::new(),
            batch_bytes: 0,
            file: None,
        }
    }

    pub fn write(
        &mut self,
        record: &Record,
        results: &[Value],
        to: &mut Destination,
    ) -> Result<()> {
        let mut record = record.clone();
        record.cells.truncate(self.shown);
        for result in results {
            record.push_with(|out| number::write_value(result, out));
        }
        self.batch_bytes += record.text.len() + size_of_val(&record.cells[..]);
        self.batch.push(record);
        if self.batch.len() < BATCH_ROWS && self.batch_bytes < BATCH_BYTES {
            return Ok(());
        }
        self.write_batch(to)
    }

    pub fn close(&mut self, to: &mut Destination) -> Result<()> {
        self.write_batch(to)?;
        let Some((file, _)) = self.file.take() else { return Ok(()) };
        to.send(&mut file.into_inner().map_err(failure)?)
    }

    fn write_batch(&mut self, to: &mut Destination) -> Result<()> {
        let batch = std::mem::take(&mut self.batch);
        self.batch_bytes = 0;
        let (file, schema) = match &mut self.file {
            Some(file) => file,
            None => {
                let schema = self.schema(&batch);
                let properties = WriterProperties::builder().set_compression(Compression::SNAPPY);
                let file =
                    ArrowWriter::try_new(Vec::new(), schema.clone(), Some(properties.build()));
                self.file.insert((file.map_err(failure)?, schema))
            }
        };
        if batch.is_empty() {
            return Ok(());
        }
        let column = |(column, field): (usize, &Arc<Field>)| {
            to_array(&batch, column, field.data_type()).map_err(|cause| {
                let name = quoted(field.name());
                failure(format_args!("column {name}: {cause}; set its type with --type"))
            })
        };
        let arrays = schema.fields().iter().enumerate().map(column).collect::<Result<_>>()?;
        file.write(&RecordBatch::try_new(schema.clone(), arrays).map_err(failure)?)
            .map_err(failure)?;
        if file.memory_size() > GROUP_BYTES {
            file.flush().map_err(failure)?;
        }
        to.send(file.inner_mut())
    }

    fn schema(&self, batch: &[Record]) -> SchemaRef {
        let field = |(column, name): (usize, &String)| {
            let known = self.types[column].clone();
            let mut field = known.unwrap_or_else(|| Field::new("", infer(batch, column), true));
            if let (DataType::Timestamp(unit, _), true) =
                (field.data_type(), self.times == Some(column))
            {
                field.set_data_type(DataType::Timestamp(*unit, self.zoned.then(|| "UTC".into())));
            }
            field.with_name(name).with_nullable(true)
        };
        Arc::new(Schema::new(self.names.iter().enumerate().map(field).collect::<Vec<_>>()))
    }
}

fn failure(cause: impl Display) -> Error {
    Error::new(Fault::Broken, format_args!("cannot write Parquet: {cause}"))
}

/// The type of a result, which never depends on the values, found by trying the aggregate.
fn result_type(job: &Job, outcome: &Outcome) -> DataType {
    let sample = |slot: usize, value: i64| match job.slots[slot].read {
        Read::As(Type::Int) => Value::Int(value),
        Read::As(Type::Text) | Read::Label => "text".into(),
        Read::As(Type::Float) | Read::Presence => Value::Float(value as f64),
    };
    let mut row = Row::new(sample(outcome.inputs.0, 1));
    if let Some(other) = outcome.inputs.1 {
        row = row.other(sample(other, 1));
    }
    match LiveWindow::new(outcome.stat.clone(), Window::expanding()).and_then(|mut it| it.push(row))
    {
        Ok(Value::Int(_)) => DataType::Int64,
        Ok(Value::UInt(_)) => DataType::UInt64,
        Ok(Value::Bool(_)) => DataType::Boolean,
        // Only floats need more than one value to give a result.
        _ => DataType::Float64,
    }
}

fn is_integer(text: &[u8]) -> bool {
    text.iter().all(|byte| matches!(byte, b'-' | b'0'..=b'9'))
}

fn infer(batch: &[Record], column: usize) -> DataType {
    let cells = batch.iter().map(|record| record.get(column));
    let cells: Vec<_> = cells.filter(|cell| !matches!(cell.1, Kind::Null | Kind::Absent)).collect();
    let all =
        |test: fn(&[u8], Kind) -> bool| !cells.is_empty() && cells.iter().all(|c| test(c.0, c.1));
    if all(|text, kind| {
        kind == Kind::Number
            && number::integer::<i64>(text, number::Mark::Point).is_some()
            && is_integer(text)
    }) {
        DataType::Int64
    } else if all(|text, kind| kind == Kind::Number && !(is_integer(text) && text.len() > 15)) {
        DataType::Float64
    } else if all(|text, kind| kind == Kind::Json && matches!(text, b"true" | b"false")) {
        DataType::Boolean
    } else {
        DataType::Utf8
    }
}

fn to_array(
    batch: &[Record],
    column: usize,
    data_type: &DataType,
) -> std::result::Result<ArrayRef, ArrowError> {
    if let DataType::Dictionary(_, values) = data_type {
        return arrow_cast::cast(&to_array(batch, column, values)?, data_type);
    }
    let mut json = Vec::new();
    for record in batch {
        let (text, mut kind) = record.get(column);
        match kind {
            Kind::Number | Kind::Float32 | Kind::Json if data_type.is_string() => kind = Kind::Text,
            // The decoder would drop the fraction without a word.
            Kind::Number
                if data_type.is_integer()
                    && number::plain(text).is_none_or(|x| x.fract() != 0.0) =>
            {
                let cause = format!("{} on line {} is not an integer", quoted(text), record.line);
                return Err(ArrowError::ParseError(cause));
            }
            _ => {}
        }
        write_json(text, kind, &mut json);
        json.push(b'\n');
    }
    let reader = ReaderBuilder::new_with_field(Field::new("", data_type.clone(), true));
    let mut reader = reader.with_batch_size(batch.len()).build(&json[..])?;
    let decoded = reader.next().transpose()?.and_then(|it| it.columns().first().cloned());
    decoded.ok_or_else(|| ArrowError::ParseError("no values".into()))
}
