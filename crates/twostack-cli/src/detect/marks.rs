//! Settling from the rows which decimal mark a file uses.

use std::ops::ControlFlow;

use super::{LookAhead, Settled};
use crate::error::{Error, Result, quoted};
use crate::parse::number::{self, Mark, MissingCodes};
use crate::record::{Kind, Record};

pub struct MarkDetector {
    /// The columns that are read as numbers.
    columns: Vec<usize>,
    missing: MissingCodes,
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
    fn of_others(&self) -> Option<Mark> {
        (self.point != self.comma).then_some(if self.point { Mark::Point } else { Mark::Comma })
    }
}

impl MarkDetector {
    pub fn new(mut columns: Vec<usize>, missing: MissingCodes) -> Self {
        columns.sort_unstable();
        Self { columns, missing, usual: None, doubts_points: false }
    }

    /// Learns what the first rows of a file show.
    pub fn open(&mut self, rows: &mut dyn LookAhead, mark: &mut Settled<Mark>) -> Result<()> {
        self.usual = match rows.delimiter() {
            Some(b',') => Some(Mark::Point),
            Some(b';') => Some(Mark::Comma),
            _ => None,
        };
        if mark.here.is_some() {
            return Ok(());
        }
        // The first result is written with the mark, so where commas are likely, look far for one.
        let far = self.usual == Some(Mark::Comma) && rows.is_all_there();
        let mut evidence = Evidence::default();
        rows.look_ahead(far, &mut |record| self.gather(record, &mut evidence))?;
        let others = evidence.of_others();
        mark.here = evidence.own;
        mark.before =
            others.filter(|_| others == self.usual || self.usual.is_none()).or(mark.before);
        // Tabs go with either mark, and `529` above `1.400` is how thousands look.
        let looks_grouped = evidence.whole && self.usual.is_none() && rows.delimiter().is_some();
        self.doubts_points = match others.or(mark.before) {
            _ if self.usual == Some(Mark::Comma) => true,
            Some(hint) => hint == Mark::Comma,
            None => looks_grouped,
        };
        Ok(())
    }

    /// The mark to read `text` with, in a file that has not shown its own yet.
    #[cold]
    pub fn settle(
        &self,
        record: &Record,
        text: &[u8],
        rows: &mut dyn LookAhead,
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
                if self.gather(record, &mut evidence).is_continue() {
                    rows.look_ahead(true, &mut |record| self.gather(record, &mut evidence))?;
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

    /// Adds what a record proves to `evidence`, and breaks once that is decisive.
    fn gather(&self, record: &Record, evidence: &mut Evidence) -> ControlFlow<()> {
        for column in 0..record.cells.len() {
            let (text, Kind::Plain | Kind::Text) = record.get(column) else { continue };
            if self.missing.has_text(text) {
                continue;
            }
            let is_read = self.columns.binary_search(&column).is_ok();
            let amount = is_read.then(|| number::amount(text)).flatten();
            let text = amount.as_ref().map_or(text, |amount| amount.number.as_bytes());
            match number::proven_mark(text) {
                Some(mark) if is_read => {
                    evidence.own = Some(mark);
                    return ControlFlow::Break(());
                }
                Some(Mark::Point) => evidence.point |= text.contains(&b'.'),
                Some(Mark::Comma) => evidence.comma |= text.contains(&b','),
                None if number::has_mark(text) || !is_read => {}
                None => evidence.whole |= text.last().is_some_and(u8::is_ascii_digit),
            }
        }
        ControlFlow::Continue(())
    }
}

/// Whether a number is one that loggers and archives commonly write for "no value".
pub fn is_usual_missing_code(value: f64) -> bool {
    const CODES: [f64; 9] =
        [-99.9, -99.99, -999.0, -999.9, -999.99, -9999.0, -9999.9, -9999.99, -99999.0];
    value <= CODES[0] && CODES.contains(&value)
}
