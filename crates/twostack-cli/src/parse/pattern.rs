//! `--time-format`, and times that are read by a `strftime` pattern.

use std::str::FromStr;

use jiff::civil::{Date, DateTime};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

use super::time::{Clock, EPOCH, Order, SECOND, from_civil};

type Failure = Box<dyn std::error::Error>;

#[derive(Clone, Debug)]
pub enum TimeFormat {
    Ordered(Order),
    /// A count since 1970 of this many nanoseconds.
    Epoch(i128),
    Spreadsheet,
    Pattern(Pattern),
}

impl FromStr for TimeFormat {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(match text {
            "dmy" => Self::Ordered(Order::DayFirst),
            "mdy" => Self::Ordered(Order::MonthFirst),
            "s" => Self::Epoch(SECOND),
            "ms" => Self::Epoch(1_000_000),
            "us" => Self::Epoch(1_000),
            "ns" => Self::Epoch(1),
            "excel" => Self::Spreadsheet,
            _ if text.contains('%') => Self::Pattern(Pattern::new(text)),
            _ => return Err("use dmy, mdy, s, ms, us, ns, excel or a pattern such as '%d %b %Y'"),
        })
    }
}

#[derive(Clone, Debug)]
pub struct Pattern {
    text: String,
    /// The pattern with `%z` as `+01:00` or `+01`, and as `Z`. Python's `%z` takes these too.
    other_offsets: Option<[String; 2]>,
}

/// The fields that a pattern has read.
pub struct Fields(BrokenDownTime);

impl Pattern {
    pub fn new(text: &str) -> Self {
        let with_offset = |offset: &str| {
            let pieces = text.split("%%").map(|it| it.replace("%:z", "%z").replace("%z", offset));
            pieces.collect::<Vec<_>>().join("%%")
        };
        let other_offsets = [with_offset("%:::z"), with_offset("Z")];
        Self { text: text.into(), other_offsets: Some(other_offsets).filter(|it| it[1] != text) }
    }

    pub fn parse(&self, text: &[u8]) -> Result<Fields, jiff::Error> {
        let fields = BrokenDownTime::parse(&self.text, text).or_else(|error| {
            let Some([colons, zulu]) = &self.other_offsets else { return Err(error) };
            BrokenDownTime::parse(colons, text).or_else(|_| {
                let mut fields = BrokenDownTime::parse(zulu, text).map_err(|_| error)?;
                fields.set_offset(Some(Offset::UTC));
                Ok(fields)
            })
        });
        fields.map(Fields)
    }
}

impl Fields {
    /// Whether they give a day within a year, but not the year.
    pub fn lack_year(&self) -> bool {
        let Self(fields) = self;
        (fields.month().is_some() || fields.day_of_year().is_some())
            && fields.year().is_none()
            && fields.iso_week_year().is_none()
            && fields.timestamp().is_none()
    }

    /// The time that they name, in `year` if they [lack one](Self::lack_year).
    pub fn to_clock(&self, year: Option<i16>) -> Result<Clock, Failure> {
        let Self(fields) = self;
        if let Some(time) = fields.timestamp() {
            return Ok(Clock { nanos: time.as_nanosecond(), zoned: true });
        }
        let wall = DateTime::from_parts(self.date(year)?, fields.to_time()?);
        let offset = match (fields.offset(), fields.iana_time_zone()) {
            (None, Some(name)) => {
                match TimeZone::get(name)?.to_ambiguous_timestamp(wall).offset() {
                    AmbiguousOffset::Unambiguous { offset } => Some(offset),
                    _ => return Err(format!("the clocks of {name} skipped or repeated it").into()),
                }
            }
            (offset, _) => offset,
        };
        let east = offset.map_or(0, |offset| i128::from(offset.seconds()) * SECOND);
        Ok(Clock { nanos: from_civil(wall) - east, zoned: offset.is_some() })
    }

    fn date(&self, given_year: Option<i16>) -> Result<Date, Failure> {
        let Self(fields) = self;
        let weeks = [fields.iso_week(), fields.sunday_based_week(), fields.monday_based_week()];
        let by_week = fields.weekday().is_some()
            || fields.iso_week_year().is_some()
            || weeks.iter().any(Option::is_some);
        Ok(match (given_year.or(fields.year()), fields.month(), fields.day(), fields.day_of_year()) {
            (Some(year), _, _, Some(day)) if given_year.is_some() => {
                Date::new(year, 1, 1)?.with().day_of_year(day).build()?
            }
            (Some(year), Some(month), Some(day), _) if given_year.is_some() => {
                Date::new(year, month, day)?
            }
            // A month or a year stands for its first day.
            (Some(year), month, None, None) if !by_week => Date::new(year, month.unwrap_or(1), 1)?,
            // A pattern with no date reads the times of one day.
            (None, None, None, None) if !by_week && fields.hour().is_some() => EPOCH.date(),
            (_, _, None, None) if by_week => fields.to_date().map_err(|_| {
                "a weekday or a week alone does not tell the date; give the pattern a year and a \
                 day, or number the days and use --span"
            })?,
            _ => fields.to_date()?,
        })
    }
}
