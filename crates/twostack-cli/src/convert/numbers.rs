//! Reading numbers, and settling from the file which decimal mark it uses.

use std::ops::ControlFlow;

use super::{Datum, Settled};
use crate::args::Type;
use crate::error::{Error, Result, quoted};
use crate::input::Input;
use crate::job::Job;
use crate::parse::number::{self, Mark};
use crate::record::{Kind, Record};

pub struct Numbers {
    /// The columns read as numbers.
    columns: Vec<usize>,
    stated: Option<Mark>,
    keeps_nan: bool,
    /// The mark that goes with the separator of the file at hand.
    usual: Option<Mark>,
    /// Whether `1.234` may be more than a thousand in the file at hand.
    doubts_points: bool,
}

/// The marks that cells have proved.
#[derive(Default)]
struct Evidence {
    /// The first in a column that is read as numbers. It decides.
    own: Option<Mark>,
    /// Those in other columns, which may as well be versions or lists.
    point: bool,
    comma: bool,
    /// Whether a column that is read as numbers has one with no mark.
    whole: bool,
}

impl Evidence {
    fn add(&mut self, record: &Record, columns: &[usize]) -> ControlFlow<()> {
        for column in 0..record.cells.len() {
            let (text, Kind::Plain | Kind::Text) = record.get(column) else { continue };
            match number::proven_mark(text) {
                Some(mark) if columns.contains(&column) => {
                    self.own = Some(mark);
                    return ControlFlow::Break(());
                }
                Some(Mark::Point) => self.point |= text.contains(&b'.'),
                Some(Mark::Comma) => self.comma |= text.contains(&b','),
                None if number::has_mark(text) || !columns.contains(&column) => {}
                None => self.whole |= text.last().is_some_and(u8::is_ascii_digit),
            }
        }
        ControlFlow::Continue(())
    }

    fn of_others(&self) -> Option<Mark> {
        (self.point != self.comma).then_some(if self.point { Mark::Point } else { Mark::Comma })
    }
}

impl Numbers {
    pub fn new(columns: Vec<usize>, job: &Job) -> Self {
        let (stated, keeps_nan) = (job.args.decimal, job.keeps_nan);
        Self { columns, stated, keeps_nan, usual: None, doubts_points: false }
    }

    pub fn open(&mut self, input: &mut Input, mark: &mut Settled<Mark>) -> Result<()> {
        self.usual = match input.delimiter() {
            Some(b',') => Some(Mark::Point),
            Some(b';') => Some(Mark::Comma),
            _ => None,
        };
        mark.here = self.stated.or(mark.here);
        if mark.here.is_some() {
            return Ok(());
        }
        // The first result is written with the mark, so where commas are likely, look far for one.
        let far = self.usual == Some(Mark::Comma) && input.is_all_there();
        let mut evidence = Evidence::default();
        input.look_ahead(far, |record| evidence.add(record, &self.columns))?;
        let others = evidence.of_others();
        mark.here = evidence.own;
        mark.before =
            others.filter(|_| others == self.usual || self.usual.is_none()).or(mark.before);
        // Tabs go with either mark, and `529` above `1.400` is how thousands look.
        let looks_grouped = evidence.whole && self.usual.is_none() && input.delimiter().is_some();
        self.doubts_points = match others.or(mark.before) {
            _ if self.usual == Some(Mark::Comma) => true,
            Some(hint) => hint == Mark::Comma,
            None => looks_grouped,
        };
        Ok(())
    }

    #[inline]
    pub fn read(
        &self,
        record: &Record,
        column: usize,
        kind: Type,
        input: &mut Input,
        settled: &mut Settled<Mark>,
    ) -> Result<Datum> {
        let (text, cell) = record.get(column);
        let mark = match settled.here {
            _ if matches!(cell, Kind::Number | Kind::Float32) => Mark::Point,
            Some(mark) => mark,
            None if !number::has_mark(text) => Mark::Point,
            None => self.settle(record, text, input, settled)?,
        };
        let datum = match (kind, cell) {
            (Type::Int, _) => number::integer(text, mark).map(Datum::Int),
            (_, Kind::Float32) => {
                fast_float2::parse(text).ok().map(|x: f32| Datum::Float(x.into()))
            }
            _ => number::float(text, mark).map(Datum::Float),
        };
        datum.map_or_else(|| self.not_a_number(text, kind, mark), Ok)
    }

    /// The mark to read `text` with, in a file that has not shown its own yet.
    #[cold]
    fn settle(
        &self,
        record: &Record,
        text: &[u8],
        input: &mut Input,
        settled: &mut Settled<Mark>,
    ) -> Result<Mark> {
        let readings = (number::float(text, Mark::Point), number::float(text, Mark::Comma));
        let as_decimal = if text.contains(&b',') { Mark::Comma } else { Mark::Point };
        let mark = match readings {
            (None, None) => return Ok(Mark::Point),
            (Some(_), None) => Mark::Point,
            (None, Some(_)) => Mark::Comma,
            (Some(_), Some(_)) if as_decimal == Mark::Point && !self.doubts_points => Mark::Point,
            (Some(point), Some(comma)) => {
                let mut evidence = Evidence::default();
                if evidence.add(record, &self.columns).is_continue() {
                    input.look_ahead(true, |record| evidence.add(record, &self.columns))?;
                }
                // Other columns alone may not make thousands of it against the separator's custom.
                let credible =
                    |&mark: &Mark| mark == as_decimal || self.usual.is_none_or(|u| u == mark);
                let found = evidence.own.or(evidence.of_others().filter(credible));
                found.or(settled.before).ok_or_else(|| {
                    Error::input(format_args!(
                        "{} could be {point} or {comma}, and the input does not settle it; use \
                         --decimal point or --decimal comma",
                        quoted(text)
                    ))
                })?
            }
        };
        settled.here = Some(mark);
        Ok(mark)
    }

    #[cold]
    fn not_a_number(&self, text: &[u8], kind: Type, mark: Mark) -> Result<Datum> {
        if number::is_missing(text) || number::is_nan(text) && !self.keeps_nan {
            return Ok(Datum::Missing);
        }
        if let Some(bit) = number::boolean(text) {
            return Ok(if kind == Type::Int {
                Datum::Int(bit.into())
            } else {
                Datum::Float(bit.into())
            });
        }
        let cause = match (number::proven_mark(text), mark) {
            (Some(Mark::Comma), Mark::Point) => {
                "has a decimal comma, but the input is being read \
                with decimal points; correct it, or use --decimal comma"
            }
            (Some(Mark::Point), Mark::Comma) => {
                "has a decimal point, but the input is being read \
                with decimal commas; correct it, or use --decimal point"
            }
            _ if number::float(text, mark).is_some() => {
                "is not a whole number that fits in 64 bits; correct it, or drop --type"
            }
            _ => "is not a number; correct it, or leave the cell empty",
        };
        Err(Error::row(format_args!("{} {cause}", quoted(text))))
    }
}
