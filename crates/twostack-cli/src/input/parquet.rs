//! Parquet rows as records.
//!
//! Each value passes through its JSON text, which names it exactly and which the Parquet writer
//! turns back into the same type.

use std::cell::Cell;
use std::fs::File;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Once};

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Array, RecordBatch};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_json::writer::{Encoder, EncoderFactory, EncoderOptions, NullableEncoder, make_encoder};
use arrow_schema::{ArrowError, DataType, FieldRef, SchemaRef};
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};

use super::json;
use super::step::{MAX_RECORD, Step, too_long};
use crate::error::{Error, Result};
use crate::parse::number;
use crate::record::{Kind, Record};

type Failure = Box<dyn std::error::Error>;

pub struct ParquetReader {
    file: File,
    batches: ParquetRecordBatchReader,
    pub schema: SchemaRef,
    /// The rest of the batch at hand.
    records: std::vec::IntoIter<Record>,
    pub row: u64,
    pub rows: u64,
    /// Whether the last call read a row.
    stepped: bool,
}

impl ParquetReader {
    pub fn open(file: &File, row: u64) -> Result<Self> {
        guarded(|| {
            let file = file.try_clone()?;
            let builder = ParquetRecordBatchReaderBuilder::try_new(file.try_clone()?)?;
            let schema = builder.schema().clone();
            let rows = builder.metadata().file_metadata().num_rows().try_into()?;
            let batches = builder.with_offset(row.try_into()?).build()?;
            let records = Vec::new().into_iter();
            Ok(Self { file, batches, schema, records, row, rows, stepped: false })
        })
    }

    /// A second reader, from `row` on.
    pub fn at(&self, row: u64) -> Result<Self> {
        Self::open(&self.file, row)
    }

    pub fn next(&mut self, record: &mut Record) -> Result<Step> {
        self.stepped = false;
        loop {
            record.line = self.row + 1;
            if let Some(next) = self.records.next() {
                (self.row, self.stepped) = (self.row + 1, true);
                *record = Record { line: self.row, ..next };
                return if record.text.len() > MAX_RECORD {
                    Err(too_long())
                } else {
                    Ok(Step::Row)
                };
            }
            match guarded(|| self.batches.next().map(|batch| to_records(&batch?)).transpose())? {
                Some(records) => self.records = records.into_iter(),
                None => return Ok(Step::End),
            }
        }
    }

    /// Counts the last row as unread. No more may be read afterwards.
    pub fn rewind(&mut self) {
        self.row -= u64::from(std::mem::take(&mut self.stepped));
    }
}

fn to_records(batch: &RecordBatch) -> std::result::Result<Vec<Record>, Failure> {
    let options = EncoderOptions::default().with_explicit_nulls(true);
    let options = options.with_encoder_factory(Arc::new(Lossless));
    let mut records = vec![Record::default(); batch.num_rows()];
    let mut text = Vec::new();
    for (field, column) in batch.schema().fields().iter().zip(batch.columns()) {
        let mut encoder = make_encoder(field, column, &options)?;
        let nulls = column.logical_nulls();
        for (row, record) in records.iter_mut().enumerate() {
            if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
                record.push(b"", Kind::Null);
                continue;
            }
            text.clear();
            encoder.encode(row, &mut text);
            match (&text[..], field.data_type()) {
                ([b'"', word @ .., b'"'], float) if float.is_floating() => {
                    record.push(word, Kind::Plain);
                }
                (digits, DataType::Float32) => record.push(digits, Kind::Float32),
                (value, _) => {
                    json::push_value(record, value).map_err(|error| error.message.into_string())?
                }
            }
        }
    }
    Ok(records)
}

/// Keeps what the usual encoders lose or refuse: NaN and the infinities, durations as counts, and
/// maps whose keys are not text.
#[derive(Debug)]
struct Lossless;

struct EncodeWith<F>(F);

impl<F: FnMut(usize, &mut Vec<u8>)> Encoder for EncodeWith<F> {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        self.0(row, out);
    }
}

impl EncoderFactory for Lossless {
    fn make_default_encoder<'a>(
        &self,
        _: &'a FieldRef,
        array: &'a dyn Array,
        _: &'a EncoderOptions,
    ) -> std::result::Result<Option<NullableEncoder<'a>>, ArrowError> {
        let encoder: Box<dyn Encoder> = match array.data_type() {
            float if float.is_floating() => {
                let narrow = *float == DataType::Float32;
                let values = arrow_cast::cast(array, &DataType::Float64)?;
                let values = values.as_primitive::<Float64Type>().clone();
                Box::new(EncodeWith(move |row, out: &mut Vec<u8>| match values.value(row) {
                    value if !value.is_finite() => out.extend(format!("\"{value}\"").bytes()),
                    value if narrow => out.extend(zmij::Buffer::new().format(value as f32).bytes()),
                    value => drop(number::write_float(value, out)),
                }))
            }
            DataType::Duration(_) => {
                let counts = arrow_cast::cast(array, &DataType::Int64)?;
                let counts = counts.as_primitive::<Int64Type>().clone();
                Box::new(EncodeWith(move |row, out: &mut Vec<u8>| {
                    out.extend(itoa::Buffer::new().format(counts.value(row)).bytes());
                }))
            }
            DataType::Map(..) if !array.as_map().keys().data_type().is_string() => {
                let formatter = ArrayFormatter::try_new(array, &FormatOptions::new())?;
                Box::new(EncodeWith(move |row, out: &mut Vec<u8>| {
                    let text = formatter.value(row).to_string();
                    out.extend(serde_json::Value::from(text).to_string().bytes());
                }))
            }
            _ => return Ok(None),
        };
        Ok(Some(NullableEncoder::new(encoder, array.nulls().cloned())))
    }
}

/// Runs Parquet's decoder, which panics on some damaged files, and makes an error of any failure.
fn guarded<T>(read: impl FnOnce() -> std::result::Result<T, Failure>) -> Result<T> {
    thread_local!(static GUARDED: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !GUARDED.get() {
                report(panic);
            }
        }));
    });
    GUARDED.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(read));
    GUARDED.set(false);
    outcome.unwrap_or_else(|_| Err("the file is damaged".into())).map_err(|cause| {
        Error::input(format_args!("cannot read it as Parquet ({cause}); write or copy it anew"))
    })
}
