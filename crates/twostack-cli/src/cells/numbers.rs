//! Reading a cell as a number.

use std::collections::HashMap;

use crate::detect::marks::{self, MarkDetector};
use crate::detect::{LookAhead, Settled};
use crate::error::{Error, Result, quoted, tell};
use crate::parse::number::{self, Mark, MissingCodes};
use crate::record::{Datum, Kind, Record, Type};

pub struct Numbers {
    pub detector: MarkDetector,
    pub missing: MissingCodes,
    keeps_nan: bool,
    /// Whether a value that looks like a code for missing still deserves a note.
    watches_codes: bool,
    /// The currency or per cent sign that each column began with. None once a change has been told.
    units: HashMap<usize, Option<String>>,
}

impl Numbers {
    pub fn new(columns: Vec<usize>, missing: MissingCodes, keeps_nan: bool) -> Self {
        Self {
            detector: MarkDetector::new(columns, missing.clone()),
            watches_codes: missing.is_empty(),
            missing,
            keeps_nan,
            units: HashMap::new(),
        }
    }

    #[inline]
    pub fn read(
        &mut self,
        record: &Record,
        column: usize,
        kind: Type,
        rows: &mut dyn LookAhead,
        settled: &mut Settled<Mark>,
    ) -> Result<Datum> {
        let (text, cell) = record.get(column);
        if self.missing.has_text(text) {
            return Ok(Datum::Missing);
        }
        match self.parse(record, (text, cell), kind, rows, settled)? {
            Some(datum) => Ok(self.unless_missing(datum)),
            None => self.read_unusual(record, column, kind, rows, settled),
        }
    }

    /// A value, or `Missing` if `--missing` names it.
    #[inline]
    pub fn unless_missing(&mut self, datum: Datum) -> Datum {
        let value = match datum {
            Datum::Float(value) => value,
            Datum::Int(value) => value as f64,
            _ => return datum,
        };
        if self.watches_codes && marks::is_usual_missing_code(value) {
            self.tell_code(value);
        }
        if self.missing.has_number(&datum) { Datum::Missing } else { datum }
    }

    #[cold]
    fn tell_code(&mut self, value: f64) {
        self.watches_codes = false;
        tell(format_args!(
            "{value} is read as a number; if it stands for no value, use --missing {value}"
        ));
    }

    #[inline(always)]
    fn parse(
        &self,
        record: &Record,
        (text, cell): (&[u8], Kind),
        kind: Type,
        rows: &mut dyn LookAhead,
        settled: &mut Settled<Mark>,
    ) -> Result<Option<Datum>> {
        let mark = match settled.here {
            _ if matches!(cell, Kind::Number | Kind::Float32) => Mark::Point,
            Some(mark) => mark,
            None if !number::has_mark(text) => Mark::Point,
            None => self.detector.settle(record, text, rows, settled)?,
        };
        Ok(match (kind, cell) {
            (Type::Int, _) => number::integer(text, mark)
                .map(Datum::Int)
                .or_else(|| number::integer(text, mark).map(Datum::UInt)),
            (_, Kind::Float32) => {
                fast_float2::parse(text).ok().map(|x: f32| Datum::Float(x.into()))
            }
            _ => number::float(text, mark).map(Datum::Float),
        })
    }

    /// Reads a cell that is not a bare number.
    #[cold]
    fn read_unusual(
        &mut self,
        record: &Record,
        column: usize,
        kind: Type,
        rows: &mut dyn LookAhead,
        settled: &mut Settled<Mark>,
    ) -> Result<Datum> {
        let (text, cell) = record.get(column);
        if number::is_missing(text) || number::is_nan(text) && !self.keeps_nan {
            return Ok(Datum::Missing);
        }
        match (number::boolean(text), kind) {
            (Some(bit), Type::Int) => return Ok(Datum::Int(bit.into())),
            (Some(bit), _) => return Ok(Datum::Float(bit.into())),
            (None, _) => {}
        }
        let amount = number::amount(text);
        if let Some(amount) = &amount
            && let Some(datum) =
                self.parse(record, (amount.number.as_bytes(), cell), kind, rows, settled)?
        {
            self.watch_unit(column, amount.unit);
            return Ok(self.unless_missing(datum));
        }
        let bare = amount.as_ref().map_or(text, |amount| amount.number.as_bytes());
        let mark = settled.here.filter(|_| cell != Kind::Number).unwrap_or(Mark::Point);
        let cause = match (number::proven_mark(bare), mark) {
            (Some(Mark::Comma), Mark::Point) => {
                "has a decimal comma, but the input is being read with decimal points; correct \
                 it, or use --decimal comma"
            }
            (Some(Mark::Point), Mark::Comma) => {
                "has a decimal point, but the input is being read with decimal commas; correct \
                 it, or use --decimal point"
            }
            _ if number::float(bare, mark).is_some() => {
                "is not a whole number that fits in 64 bits; correct it, or drop --type"
            }
            _ => "is not a number; correct it, leave the cell empty, or name it with --missing",
        };
        Err(Error::row(format_args!("{} {cause}", quoted(text))))
    }

    fn watch_unit(&mut self, column: usize, unit: &str) {
        let known = self.units.entry(column).or_insert_with(|| Some(unit.into()));
        if let Some(first) = known.take_if(|first| first != unit) {
            tell(format_args!(
                "a column has amounts in {first} and in {unit}, which count as written and are \
                 not converted"
            ));
        }
    }
}
