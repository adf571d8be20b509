//! From the text of a cell to its number, label or time.

mod numbers;
pub mod repeats;
mod times;
mod zone;

use self::numbers::Numbers;
use self::times::Times;
pub use self::times::{DetectedTimes, TimeOptions};
use crate::detect::{self, LookAhead, Settled};
use crate::error::{Result, quoted, tell};
use crate::parse::number::{self, Mark, MissingCodes};
use crate::parse::time::Clock;
use crate::record::{Datum, Kind, Record, Type};

pub struct Options {
    /// The columns that are read as numbers.
    pub numeric: Vec<usize>,
    pub decimal: Option<Mark>,
    pub missing: MissingCodes,
    /// Whether NaN is a value.
    pub keeps_nan: bool,
    pub time: TimeOptions,
    /// Whether a window or an interval is shorter than a day, so that dates alone cannot serve it.
    pub needs_time_of_day: bool,
}

/// All that the input has shown about how it is written, which a state file keeps.
#[derive(Clone, Debug, Default)]
pub struct DetectedFormat {
    pub mark: Settled<Mark>,
    pub times: DetectedTimes,
    /// The zone that the times name, if calendar units need one.
    pub zone: Option<String>,
    /// The JSON paths that no line has had so far, as columns.
    pub unseen: Vec<usize>,
}

/// The part of the detected format that the output follows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct OutputFormat {
    pub mark: Mark,
    pub zoned: bool,
}

impl DetectedFormat {
    #[inline]
    pub fn output(&self) -> OutputFormat {
        OutputFormat { mark: self.mark().unwrap_or(Mark::Point), zoned: self.zoned() }
    }

    /// Whether times are instants, and not readings of a clock in an unknown zone.
    pub fn zoned(&self) -> bool {
        self.times.zoned.unwrap_or(true)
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

/// Reads the cells of a run's records. Its errors do not say which cell they are about.
pub struct CellReader {
    pub detected: DetectedFormat,
    decimal: Option<Mark>,
    keeps_nan: bool,
    numbers: Numbers,
    times: Times,
    /// The names of all columns, until the first row has been checked for an unused time of day.
    unchecked_names: Option<Vec<String>>,
}

impl CellReader {
    pub fn new(options: Options, names: &[String], detected: DetectedFormat) -> Self {
        let Options { numeric, decimal, missing, keeps_nan, time, needs_time_of_day } = options;
        Self {
            detected,
            decimal,
            keeps_nan,
            numbers: Numbers::new(numeric, missing, keeps_nan),
            unchecked_names: (needs_time_of_day && time.columns.len() == 1).then(|| names.to_vec()),
            times: Times::new(time),
        }
    }

    /// Learns what the first rows of a file show. It is `resumed` if the last run stopped in it.
    pub fn open(&mut self, rows: &mut dyn LookAhead, resumed: bool) -> Result<()> {
        let DetectedFormat { mark, times, .. } = &mut self.detected;
        if !resumed {
            mark.next_file();
            times.order.next_file();
            times.count.next_file();
        }
        self.times.has_days = false;
        mark.here = self.decimal.or(mark.here);
        self.numbers.detector.open(rows, mark)
    }

    /// Reads a cell as `kind`.
    #[inline]
    pub fn value(
        &mut self,
        record: &Record,
        column: usize,
        kind: Type,
        rows: &mut dyn LookAhead,
    ) -> Result<Datum> {
        Ok(match (kind, record.get(column)) {
            (_, (_, Kind::Null | Kind::Absent)) | (Type::Text, ([], Kind::Plain)) => Datum::Missing,
            (Type::Text, (text, _)) if self.numbers.missing.has_text(text) => Datum::Missing,
            (Type::Text, (text, _)) => Datum::Text(String::from_utf8_lossy(text).into()),
            _ => return self.numbers.read(record, column, kind, rows, &mut self.detected.mark),
        })
    }

    /// The text of a cell that is counted, unless it is `NA` or the like.
    #[inline]
    pub fn label<'a>(&self, record: &'a Record, column: usize) -> Option<&'a [u8]> {
        let (text, kind) = record.get(column);
        let missing = &self.numbers.missing;
        let is_code = || {
            let number = number::float(text, self.detected.output().mark);
            missing.has_text(text) || number.is_some_and(|it| missing.has_number(&Datum::Float(it)))
        };
        let is_missing = match kind {
            Kind::Null | Kind::Absent => true,
            Kind::Plain => number::is_missing(text) || number::is_nan(text) && !self.keeps_nan,
            _ => false,
        };
        (!is_missing && (missing.is_empty() || !is_code())).then_some(text)
    }

    /// The columns that together hold the time of a row.
    pub fn time_columns(&self) -> &[usize] {
        &self.times.options.columns
    }

    /// The time of a row, in nanoseconds since 1970. [`Self::settle`] has the last word on it.
    #[inline]
    pub fn time(&mut self, record: &Record, rows: &mut dyn LookAhead) -> Result<i128> {
        let time = self.times.read(record, rows, &mut self.detected.times)?;
        if self.unchecked_names.is_some() {
            self.tell_of_unused_time_of_day(record);
        }
        Ok(time)
    }

    /// The same for a time that came as one, and not as text.
    #[inline]
    pub fn typed_time(&mut self, clock: Option<Clock>) -> Result<i128> {
        self.times.take(clock, &mut self.detected.times)
    }

    #[cold]
    fn tell_of_unused_time_of_day(&mut self, record: &Record) {
        let (names, date) =
            (self.unchecked_names.take().unwrap_or_default(), self.time_columns()[0]);
        if let Some(clock) = detect::times::time_of_day_column(record, date, &names) {
            tell(format_args!(
                "{} has only dates, so a window shorter than a day holds the day so far; --time {} \
                 adds the time of day",
                quoted(&names[date]),
                quoted(format!("{},{}", names[date], names[clock])),
            ));
        }
    }

    /// Moves the time just read to the second pass through a repeated hour, if it belongs there.
    /// Call it once the row is known to be good, since the order of the rows is its evidence.
    #[inline]
    pub fn settle(&mut self, time: i128, key: &[u8]) -> i128 {
        if self.times.has_zone() {
            self.times.settle(time, key, &mut self.detected.times)
        } else {
            time
        }
    }

    /// Takes the zone that the time of a row names, or else the type of its column, as that of
    /// calendar units.
    #[inline]
    pub fn learn_zone(&mut self, record: &Record, of_column: Option<&str>) -> Result<()> {
        let Some(&column) = self.time_columns().last() else { return Ok(()) };
        zone::learn(&mut self.detected.zone, record.get(column).0, of_column)
    }
}
