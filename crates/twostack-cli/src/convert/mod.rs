//! From the text of a record to its time, key and values.

pub mod keys;
mod numbers;
mod repeats;
mod times;
mod zone;

use std::ops::ControlFlow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use twostack::Value;

use self::numbers::Numbers;
pub use self::times::TimeFormat;
use self::times::Times;
use crate::args::Type;
use crate::engine::Stamp;
use crate::error::{Error, Result, quoted, tell};
use crate::input::Input;
use crate::job::{Job, Read};
use crate::names;
use crate::parse::number::{self, Mark};
use crate::parse::time;
use crate::record::{Format, Kind, Layout, Record};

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

/// The value of a cell. Unlike the library's `Value`, its saved form belongs to the state file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Datum {
    Missing,
    Float(f64),
    Int(i64),
    Text(Box<str>),
}

impl Datum {
    #[inline]
    pub fn to_value(&self) -> Value {
        match self {
            Self::Missing => Value::Missing,
            Self::Float(value) => Value::Float(*value),
            Self::Int(value) => Value::Int(*value),
            Self::Text(text) => Value::Text(text.clone()),
        }
    }
}

/// What a file has shown about how it is written, and what earlier files showed.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Settled<T> {
    here: Option<T>,
    before: Option<T>,
}

impl<T> Default for Settled<T> {
    fn default() -> Self {
        Self { here: None, before: None }
    }
}

impl<T: Copy> Settled<T> {
    fn next_file(&mut self) {
        self.before = self.here.take().or(self.before);
    }
}

/// All that the input has taught, which a state file keeps.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Habits {
    mark: Settled<Mark>,
    times: times::Habits,
    /// The zone that the times name, if calendar units need one.
    zone: Option<String>,
    /// The JSON paths that no line has had so far, as columns.
    unseen: Vec<usize>,
}

/// The habits that the output follows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Manner {
    pub mark: Mark,
    pub zoned: bool,
}

impl Habits {
    #[inline]
    pub fn manner(&self) -> Manner {
        Manner { mark: self.mark().unwrap_or(Mark::Point), zoned: self.zoned() }
    }

    /// Whether times are instants, and not readings of a clock in an unknown zone.
    pub fn zoned(&self) -> bool {
        self.times.zoned.unwrap_or(true)
    }

    /// Notes a column of JSON that no line has had so far.
    pub fn expect(&mut self, column: usize) {
        self.unseen.push(column);
    }

    /// The time of arrival of a row that comes now.
    pub fn now(&mut self) -> i128 {
        self.times.now()
    }

    /// Tells of the rows in a repeated hour whose pass the input has not settled.
    pub fn tell_doubts(&mut self) {
        self.times.repeats.end();
    }

    pub fn zone(&self) -> Option<&str> {
        self.zone.as_deref().filter(|name| zone::matters(name))
    }

    pub fn mark(&self) -> Option<Mark> {
        self.mark.here.or(self.mark.before)
    }
}

pub struct Converter<'a> {
    job: &'a Job,
    pub habits: Habits,
    names: Vec<String>,
    pub time: Option<usize>,
    pub keys: Vec<(usize, Option<Type>)>,
    slots: Vec<(Option<usize>, Read)>,
    /// The columns whose type is known, and the type.
    pub typed: Vec<(usize, Type)>,
    /// The output format, if it has types that cells must be rewritten for.
    retypes_for: Option<Format>,
    lookalikes: keys::Lookalikes,
    numbers: Numbers,
    times: Times<'a>,
    /// The zone in the type of the time column of the file at hand.
    column_zone: Option<String>,
    /// The paths that the first lines of JSON had, to suggest in place of one that never comes.
    paths: Vec<String>,
}

impl<'a> Converter<'a> {
    pub fn new(job: &'a Job, layout: &Layout, habits: Option<Habits>) -> Result<Self> {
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
        let time = job.args.time.as_ref().map(find).transpose()?;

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
        let fields: Vec<_> =
            job.wanted.iter().filter(|_| is_json).map(find).collect::<Result<_>>()?;
        let mut habits =
            habits.unwrap_or_else(|| Habits { unseen: fields.clone(), ..Habits::default() });
        // The `--where` of an earlier run may have wanted others.
        habits.unseen.retain(|column| fields.contains(column));
        let to = job.to.unwrap_or(layout.format);
        let has_types = to == Format::Parquet || to == Format::Jsonl && !is_json;
        Ok(Self {
            job,
            habits,
            names: layout.names.clone(),
            time,
            keys,
            slots,
            typed,
            retypes_for: has_types.then_some(to),
            lookalikes: keys::Lookalikes::default(),
            numbers: Numbers::new(numeric, job),
            times: Times::new(job)?,
            column_zone: None,
            paths: Vec::new(),
        })
    }

    /// Learns what the first rows of a file can teach.
    pub fn open(&mut self, input: &mut Input, resumed: bool) -> Result<()> {
        if !resumed {
            self.habits.mark.next_file();
            self.habits.times.next_file();
        }
        self.column_zone = self.time.and_then(|time| zone::of_column(&self.names[time], input));
        self.numbers.open(input, &mut self.habits.mark)?;
        if self.habits.unseen.is_empty() {
            return Ok(());
        }
        let (unseen, all_there) = (&mut self.habits.unseen, input.is_all_there());
        let mut rows = 0;
        input.look_ahead(all_there, |record| {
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
        match self.habits.unseen.first().and_then(|&column| self.names.get(column)) {
            Some(name) if !self.paths.is_empty() => {
                Err(Error::usage(self.job.unknown_column(name, &self.paths)))
            }
            _ => Ok(()),
        }
    }

    /// Fills in the time, key and values of `item` from its record.
    #[inline]
    pub fn convert(&mut self, item: &mut Item, input: &mut Input) -> Result<()> {
        let record = &item.record;
        if !self.habits.unseen.is_empty() {
            self.habits.unseen.retain(|&column| record.get(column).1 == Kind::Absent);
        }
        item.time = match self.time {
            Some(column) => Some(self.stamp(record, column, input)?),
            None if self.job.by_arrival => Some(Stamp::Nanos(self.habits.now())),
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
        if let (true, Some(column)) = (self.job.takes_zone, self.time) {
            zone::learn(&mut self.habits.zone, record.get(column).0, self.column_zone.as_deref())
                .map_err(|error| self.locate(error, record, column, input))?;
        }
        // Last, so that a bad row, which a later run may read again, leaves no trace.
        if let (true, Some(Stamp::Nanos(time))) = (self.times.has_zone(), &mut item.time) {
            *time = self.times.settle(*time, &item.key, &mut self.habits.times);
        }
        self.retypes_for.map_or(Ok(()), |format| self.retype(item, format, input))
    }

    #[cold]
    fn locate(&self, error: Error, record: &Record, column: usize, input: &Input) -> Error {
        let place = input.place(&input.name, record.line);
        error.at(format_args!("{place}, column {}", quoted(&self.names[column])))
    }

    #[inline]
    fn stamp(&mut self, record: &Record, column: usize, input: &mut Input) -> Result<Stamp> {
        let stamp = if self.job.args.span.is_empty() {
            self.times.read(record, column, input, &mut self.habits.times).map(Stamp::Nanos)
        } else {
            let stated = self.job.stated_type(self.job.args.time.as_deref());
            match self.datum(record, column, Read::As(stated.unwrap_or(Type::Float)), input)? {
                Datum::Int(time) => Ok(Stamp::Int(time)),
                Datum::Float(time) if time.abs() < 2_f64.powi(53) => Ok(Stamp::Float(time + 0.0)),
                _ => Err(Error::row(format_args!(
                    "{} is not a time for --span, which needs a number below 2^53, or a whole \
                     number with --type COLUMN=int",
                    quoted(record.get(column).0)
                ))),
            }
        };
        stamp.map_err(|error| self.locate(error, record, column, input))
    }

    #[inline]
    fn datum(
        &mut self,
        record: &Record,
        column: usize,
        read: Read,
        input: &mut Input,
    ) -> Result<Datum> {
        let (text, kind) = record.get(column);
        let is_label = || {
            let nan = number::is_nan(text) && !self.job.keeps_nan;
            kind != Kind::Plain || !number::is_missing(text) && !nan
        };
        Ok(match (read, kind) {
            (_, Kind::Null | Kind::Absent) => Datum::Missing,
            (Read::As(number @ (Type::Float | Type::Int)), _) => {
                let datum = self.numbers.read(record, column, number, input, &mut self.habits.mark);
                return datum.map_err(|error| self.locate(error, record, column, input));
            }
            (Read::As(Type::Text), Kind::Plain) if text.is_empty() => Datum::Missing,
            (Read::Label | Read::Presence, _) if !is_label() => Datum::Missing,
            (Read::Presence, _) => Datum::Float(1.0),
            (Read::Label | Read::As(Type::Text), _) => {
                Datum::Text(String::from_utf8_lossy(text).into())
            }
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
            let as_written = self.habits.mark() != Some(Mark::Comma)
                && kind == Type::Float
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
            item.record.push(time::format(nanos, self.habits.zoned()).as_bytes(), Kind::Text);
            item.record.move_last_to(column);
        }
        Ok(())
    }
}
