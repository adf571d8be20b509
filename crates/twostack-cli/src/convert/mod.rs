//! From the text of a record to its time, key and values.

pub mod keys;

use std::ops::ControlFlow;
use std::sync::Arc;

use arrow_schema::DataType;
use serde::{Deserialize, Serialize};
use twostack::Value;

use crate::cells::{CellReader, DetectedFormat};
use crate::detect::LookAhead;
use crate::engine::Stamp;
use crate::error::{Error, Result, quoted, tell};
use crate::input::Input;
use crate::job::{Job, Read};
use crate::names;
use crate::parse::number::{self, Mark};
use crate::parse::time;
use crate::record::{Datum, Format, Kind, Layout, Record, Type};

/// A row on its way through.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Item {
    pub file: Arc<str>,
    pub record: Record,
    pub time: Option<Stamp>,
    /// The `--by` cells, encoded so that keys sort as their text does.
    pub key: Vec<u8>,
    /// One for each slot of the job.
    pub values: Vec<Datum>,
}

impl Item {
    /// Takes the name of the file from `other`.
    #[inline]
    pub fn share_file(&mut self, other: &Self) {
        if !Arc::ptr_eq(&self.file, &other.file) {
            self.file = other.file.clone();
        }
    }
}

pub struct Converter<'a> {
    job: &'a Job,
    pub cells: CellReader,
    names: Vec<String>,
    /// The column of the time, if it has just one.
    pub time: Option<usize>,
    pub keys: Vec<(usize, Option<Type>)>,
    slots: Vec<(Option<usize>, Read)>,
    /// The columns whose type is known, and the type.
    pub typed: Vec<(usize, Type)>,
    /// The output format, if it has types that cells must be rewritten for.
    retypes_for: Option<Format>,
    lookalikes: keys::Lookalikes,
    /// The zone in the type of the time column of the file at hand.
    column_zone: Option<String>,
    /// The paths that the first lines of JSON had, to suggest in place of one that never comes.
    paths: Vec<String>,
}

impl<'a> Converter<'a> {
    pub fn new(job: &'a Job, layout: &Layout, detected: Option<DetectedFormat>) -> Result<Self> {
        let find = |name: &String| names::find(name, &layout.names);
        let is_json = layout.format == Format::Jsonl;
        let only = (layout.names.len() == 1 && !is_json).then_some(0);
        let mut slots = Vec::new();
        for slot in &job.slots {
            let column = slot.column.as_ref().map(find).transpose()?.or(only);
            if column.is_none() && slot.read != Read::Presence {
                return Err(Error::usage(
                    "the input has named columns, so say which to aggregate, as in --agg mean:price",
                ));
            }
            slots.push((column, slot.read));
        }
        let key = |name: &String| Ok((find(name)?, job.stated_type(Some(name))));
        let keys: Vec<_> = job.args.by.iter().map(key).collect::<Result<_>>()?;
        let clues = job.clues();
        let parts = job.args.time.iter().flat_map(|time| clues.parts(time, &layout.names));
        let times: Vec<_> = parts.map(|name| find(&name.into())).collect::<Result<_>>()?;
        let time = times.first().copied().filter(|_| times.len() == 1);
        if times.len() > 1 && !job.args.span.is_empty() {
            return Err(Error::usage("--span measures along one column; give --time only that"));
        }

        let mut typed = Vec::new();
        // Of two for one column, the last counts.
        for (name, stated) in job.args.types.iter().rev() {
            typed.push((find(name)?, *stated));
        }
        let keeps_text = keys.iter().filter(|_| !is_json).map(|&(column, _)| (column, Type::Text));
        let is_read = slots.iter().filter_map(|&(column, read)| match read {
            Read::As(kind @ (Type::Float | Type::Int)) if !is_json => Some((column?, kind)),
            _ => None,
        });
        if layout.format != Format::Parquet {
            typed.extend(keeps_text.chain(is_read));
        }
        typed.sort_by_key(|&(column, _)| column);
        typed.dedup_by_key(|&mut (column, _)| column);

        let is_number = |read| matches!(read, Read::As(Type::Float | Type::Int));
        let numeric = slots.iter().filter(|slot| is_number(slot.1)).filter_map(|slot| slot.0);
        let numeric = numeric.chain(time.filter(|_| !job.args.span.is_empty())).collect();
        let fields: Vec<_> = clues
            .wanted_in(&layout.names)
            .iter()
            .filter(|_| is_json)
            .map(find)
            .collect::<Result<_>>()?;
        let mut detected = detected
            .unwrap_or_else(|| DetectedFormat { unseen: fields.clone(), ..Default::default() });
        // The `--where` of an earlier run may have wanted others.
        detected.unseen.retain(|column| fields.contains(column));
        let to = job.to.unwrap_or(layout.format);
        let has_types = to == Format::Parquet || to == Format::Jsonl && !is_json;
        Ok(Self {
            job,
            cells: CellReader::new(job.cell_options(numeric, times)?, &layout.names, detected),
            names: layout.names.clone(),
            time,
            keys,
            slots,
            typed,
            retypes_for: has_types.then_some(to),
            lookalikes: keys::Lookalikes::default(),
            column_zone: None,
            paths: Vec::new(),
        })
    }

    /// Learns what the first rows of a file can teach.
    pub fn open(&mut self, input: &mut Input, resumed: bool) -> Result<()> {
        self.column_zone = self.time.and_then(|time| zone_of_column(&self.names[time], input));
        self.cells.open(input, resumed)?;
        if self.cells.detected.unseen.is_empty() {
            return Ok(());
        }
        let (unseen, all_there) = (&mut self.cells.detected.unseen, input.is_all_there());
        let mut rows = 0;
        input.look_ahead(all_there, &mut |record| {
            rows += 1;
            unseen.retain(|&column| record.get(column).1 == Kind::Absent);
            if unseen.is_empty() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        self.paths = input.json_paths();
        match self.check_all_seen() {
            Err(error) if rows > 0 && all_there && self.job.args.files.len() == 1 => {
                return Err(error.at(&input.name));
            }
            Err(error) if rows > 0 => tell(format_args!("so far {}", error.message)),
            _ => {}
        }
        Ok(())
    }

    /// Fails if some wanted field has been in no line of JSON.
    pub fn check_all_seen(&self) -> Result<()> {
        match self.cells.detected.unseen.first().and_then(|&column| self.names.get(column)) {
            Some(name) if !self.paths.is_empty() => {
                Err(Error::usage(self.job.input_options().unknown_column(name, &self.paths)))
            }
            _ => Ok(()),
        }
    }

    /// Fills in the time, key and values of `item` from its record.
    #[inline]
    pub fn convert(&mut self, item: &mut Item, input: &mut Input) -> Result<()> {
        let record = &item.record;
        if !self.cells.detected.unseen.is_empty() {
            self.cells.detected.unseen.retain(|&column| record.get(column).1 == Kind::Absent);
        }
        item.time = match self.job.args.time {
            Some(_) => Some(self.stamp(record, input)?),
            None if self.job.by_arrival => Some(Stamp::Nanos(self.cells.detected.now())),
            None => None,
        };
        item.key.clear();
        for index in 0..self.keys.len() {
            self.add_to_key(self.keys[index], record, input, &mut item.key)?;
        }
        self.lookalikes.watch(&item.key);
        item.values.clear();
        for index in 0..self.slots.len() {
            item.values.push(match self.slots[index] {
                (Some(column), read) => self.datum(record, column, read, input)?,
                (None, _) => Datum::Float(1.0),
            });
        }
        if self.job.takes_zone {
            self.cells
                .learn_zone(record, self.column_zone.as_deref())
                .map_err(|error| self.locate(error, record, self.cells.time_columns(), input))?;
        }
        // Last, so that a bad row, which a later run may read again, leaves no trace.
        if let Some(Stamp::Nanos(time)) = &mut item.time {
            *time = self.cells.settle(*time, &item.key);
        }
        self.retypes_for.map_or(Ok(()), |format| self.retype(item, format, input))
    }

    #[cold]
    fn locate(&self, error: Error, record: &Record, columns: &[usize], input: &Input) -> Error {
        let place = input.place(&input.name, record.line);
        let names: Vec<_> = columns.iter().map(|&column| quoted(&self.names[column])).collect();
        let plural = if names.len() > 1 { "s" } else { "" };
        let error = input.advise(error, record.line);
        error.at(format_args!("{place}, column{plural} {}", names.join(", ")))
    }

    #[inline]
    fn stamp(&mut self, record: &Record, input: &mut Input) -> Result<Stamp> {
        let stamp = match self.time.filter(|_| !self.job.args.span.is_empty()) {
            None => self.cells.time(record, input).map(Stamp::Nanos),
            Some(column) => {
                let stated = self.job.stated_type(self.job.args.time.as_deref());
                match self.datum(record, column, Read::As(stated.unwrap_or(Type::Float)), input)? {
                    Datum::Int(time) => Ok(Stamp::Int(time)),
                    Datum::Float(time) if time.abs() < 2_f64.powi(53) => {
                        Ok(Stamp::Float(time + 0.0))
                    }
                    _ => Err(Error::row(format_args!(
                        "{} is not a time for --span, which needs a number below 2^53, or a whole \
                         number with --type COLUMN=int",
                        quoted(record.get(column).0)
                    ))),
                }
            }
        };
        stamp.map_err(|error| self.locate(error, record, self.cells.time_columns(), input))
    }

    #[inline]
    fn datum(
        &mut self,
        record: &Record,
        column: usize,
        read: Read,
        input: &mut Input,
    ) -> Result<Datum> {
        let label = match read {
            Read::As(kind) => {
                let datum = self.cells.value(record, column, kind, input);
                return datum.map_err(|error| self.locate(error, record, &[column], input));
            }
            Read::Label | Read::Presence => self.cells.label(record, column),
        };
        Ok(match (label, read) {
            (None, _) => Datum::Missing,
            (Some(_), Read::Presence) => Datum::Float(1.0),
            (Some(text), _) => Datum::Text(String::from_utf8_lossy(text).into()),
        })
    }

    fn add_to_key(
        &mut self,
        (column, stated): (usize, Option<Type>),
        record: &Record,
        input: &mut Input,
        key: &mut Vec<u8>,
    ) -> Result<()> {
        let mut number = Vec::new();
        let (mut text, mut kind) = record.get(column);
        if let Some(stated @ (Type::Int | Type::Float)) = stated {
            let value = match self.datum(record, column, Read::As(stated), input)? {
                // -0 and 0 are one key.
                Datum::Float(value) => Value::Float(value + 0.0),
                other => other.to_value(),
            };
            kind = number::write_value(&value, &mut number);
            text = &number;
        }
        keys::push(key, text, kind);
        Ok(())
    }

    /// Rewrites the cells whose type is known, for an output format that has types.
    fn retype(&mut self, item: &mut Item, format: Format, input: &mut Input) -> Result<()> {
        for index in 0..self.typed.len() {
            let (column, kind) = self.typed[index];
            let value = self.datum(&item.record, column, Read::As(kind), input)?.to_value();
            let as_written = self.cells.detected.mark() != Some(Mark::Comma)
                && matches!(value, Value::Float(_))
                && number::is_json(item.record.get(column).0);
            if as_written {
                item.record.cells[column].kind = Kind::Number;
            } else {
                item.record.push_with(|out| number::write_value(&value, out));
                item.record.move_last_to(column);
            }
        }
        if let (Format::Parquet, Some(column), Some(Stamp::Nanos(nanos))) =
            (format, self.time, item.time)
            && input.layout().is_some_and(|layout| layout.format != Format::Parquet)
        {
            item.record
                .push(time::format(nanos, self.cells.detected.zoned()).as_bytes(), Kind::Text);
            item.record.move_last_to(column);
        }
        Ok(())
    }
}

/// The zone in the type of a Parquet column.
fn zone_of_column(name: &str, input: &Input) -> Option<String> {
    let fields = input.schema()?.fields();
    let names: Vec<String> = fields.iter().map(|field| field.name().clone()).collect();
    match fields.get(*names::matches(name, &names).first()?)?.data_type() {
        DataType::Timestamp(_, zone) => zone.as_deref().map(str::to_owned),
        _ => None,
    }
}
