//! Time windows: which times each one reaches.
//!
//! Times are compared as integer *keys*: nanoseconds for durations, and [`span_key`] for spans.

use super::calendar::{Zone, timestamp};
use super::duration::{DAY, Duration, HOUR, LONGEST};
use super::{Closed, Ties, Window};
use crate::error::refuse;
use crate::number::Number;
use crate::{Result, Time};

/// The keys that a window holds, both ends included, and the key at which its stacks meet.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reach {
    pub first: i128,
    pub anchor: i128,
    pub last: i128,
}

#[derive(Clone, Debug)]
pub(crate) struct Ruler {
    measure: Measure,
    closed: Closed,
    /// Whether the window goes no further than the current row, short of later rows at the same time.
    pub stops_at_row: bool,
}

#[derive(Clone, Debug)]
enum Measure {
    /// The edges less the current time, in half nanoseconds so that a centre is exact.
    Fixed {
        left: i128,
        right: i128,
    },
    Calendar(Box<Calendar>),
    /// The edges less the current time.
    Span {
        left: f64,
        right: f64,
    },
}

#[derive(Clone, Debug)]
struct Calendar {
    zone: Zone,
    looks_ahead: bool,
    /// The steps from the current time to each edge. Their parts may differ in sign.
    left: Duration,
    right: Duration,
    /// The distance between anchors: shorter than any window, so that each window holds one.
    period: i128,
    /// How far a later window's left edge can lie before this one's.
    setback: i128,
}

/// The key of a numeric time.
#[inline]
pub(crate) fn span_key(time: Number) -> i128 {
    time.canonical().order()
}

impl Ruler {
    fn new(window: &Window, measure: Measure) -> Self {
        let ends_now = match &measure {
            Measure::Fixed { right, .. } => *right == 0,
            // A step back into a day that the zone skipped lands on the current time.
            Measure::Calendar(calendar) => !calendar.looks_ahead,
            Measure::Span { right, .. } => *right == 0.0,
        };
        let stops_at_row = ends_now && window.closed.right() && window.ties == Ties::Row;
        Self { measure, closed: window.closed, stops_at_row }
    }

    pub(super) fn duration(window: &Window, length: Duration, offset: Duration) -> Result<Self> {
        if let (Some(length), Some(offset)) =
            (window.fixed_length(length), window.fixed_length(offset))
        {
            let right = 2 * offset + if window.center { length } else { 0 };
            return Ok(Self::new(window, Measure::Fixed { left: right - 2 * length, right }));
        }
        let (mut left, mut right) = (-length, Duration::default());
        if window.center {
            if length.months % 2 != 0 {
                refuse!(
                    Value,
                    "center cannot halve {length}; use days, or an even number of months"
                );
            }
            let nanos = (length.days % 2 * DAY + length.nanos) / 2;
            right = Duration { months: length.months / 2, days: length.days / 2, nanos };
            left = -right;
        }
        // Each edge is one step from the current time. Two steps would not cancel at a month's end
        // or a clock change, and `offset = length` could then reach back over the current row.
        let [left, right] = [left, right].map(|edge| Duration {
            months: edge.months + offset.months,
            days: edge.days + offset.days,
            nanos: edge.nanos + offset.nanos,
        });
        let zone = window.zone.clone().unwrap_or_else(Zone::utc);
        let change = zone.largest_change();
        // A step can go back by the clock change it starts in, the one it lands in, and, when a
        // month's end is clamped, a day.
        let setback = match (left.months, left.days) {
            (0, 0) => 0,
            (0, _) => 2 * change,
            _ => 2 * change + DAY,
        };
        let calendar = Calendar {
            zone,
            looks_ahead: offset.nominal_nanos() > 0 || window.center,
            left,
            right,
            period: (length.nominal_nanos() - 6 * HOUR).max((length.nominal_nanos() + 1) / 2),
            setback,
        };
        Ok(Self::new(window, Measure::Calendar(Box::new(calendar))))
    }

    pub(super) fn span(window: &Window, length: f64, offset: f64) -> Result<Self> {
        let right = offset + if window.center { length / 2.0 } else { 0.0 };
        if !(right - length).is_finite() {
            refuse!(Value, "offset is {offset}; it must be finite");
        }
        Ok(Self::new(window, Measure::Span { left: right - length, right }))
    }

    /// Whether a window can hold rows that come after its own.
    pub(crate) fn looks_ahead(&self) -> bool {
        match &self.measure {
            Measure::Fixed { right, .. } => *right > 0,
            Measure::Calendar(calendar) => calendar.looks_ahead,
            Measure::Span { right, .. } => *right > 0.0,
        }
    }

    /// Whether times are plain numbers, not instants.
    pub(crate) fn is_span(&self) -> bool {
        matches!(self.measure, Measure::Span { .. })
    }

    /// For a window of fixed length: `(period, lead)`, where the anchor of a time `t` is `t + lead`
    /// rounded down to a multiple of `period`. Its edges then keep one distance from every time.
    pub(crate) fn fixed_anchors(&self) -> Option<(i128, i128)> {
        match self.measure {
            Measure::Fixed { left, right } => Some(((right - left) / 2, right >> 1)),
            _ => None,
        }
    }

    /// The key of a time, which must be of this window's kind.
    #[inline]
    pub(crate) fn key(&self, time: Time) -> Result<i128> {
        match (time, &self.measure) {
            (Time::Int(time), Measure::Span { .. }) => Ok(span_key(Number::integer(time.into()))),
            (Time::Float(time), Measure::Span { .. }) if time.is_finite() => {
                Ok(span_key(Number::float(time)))
            }
            (Time::Float(_), Measure::Span { .. }) => {
                refuse!(Value, "the time is {time}; it must be finite")
            }
            (_, Measure::Span { .. }) => {
                refuse!(
                    Type,
                    "a span window needs numeric times, but the time is {time}; use a duration such as 30s"
                )
            }
            (Time::Nanos(nanos), Measure::Fixed { .. })
                if nanos.unsigned_abs() < LONGEST as u128 =>
            {
                Ok(nanos)
            }
            (Time::Nanos(nanos), _) if timestamp(nanos).is_some() => Ok(nanos),
            (Time::Nanos(_), _) => {
                refuse!(Value, "the time {time} is outside the calendar; check its unit")
            }
            _ => refuse!(
                Type,
                "a duration window needs dates or timestamps, but the time is the number {time}; use a span for numeric times"
            ),
        }
    }

    /// The time that a key stands for.
    pub(crate) fn time(&self, key: i128) -> Time {
        if !self.is_span() {
            return Time::Nanos(key);
        }
        match Number::from_order(key) {
            number if number.excess == 0.0 => Time::Float(number.value),
            number => Time::Int(number.to_integer() as i64),
        }
    }

    /// What the window at `key` holds.
    #[inline]
    pub(crate) fn reach(&self, key: i128) -> Reach {
        let (open_left, open_right) =
            (i128::from(!self.closed.left()), i128::from(!self.closed.right()));
        match &self.measure {
            Measure::Fixed { left, right } => Reach {
                first: key + ((left + open_left + 1) >> 1),
                anchor: floor(key + (right >> 1), (right - left) / 2),
                last: key + ((right - open_right) >> 1),
            },
            Measure::Calendar(calendar) => {
                let Calendar { zone, left, right, period, .. } = &**calendar;
                let (left, right) = (zone.step(key, *left), zone.step(key, *right));
                Reach {
                    first: left + open_left,
                    anchor: floor(right, *period),
                    last: right - open_right,
                }
            }
            &Measure::Span { left, right } => {
                let (end, length) = (Number::from_order(key).value + right, right - left);
                Reach {
                    first: span_edge(key, left, 1, !self.closed.left()),
                    anchor: span_key(Number::float((end / length).floor() * length)),
                    last: span_edge(key, right, -1, !self.closed.right()),
                }
            }
        }
    }

    /// At least the distance from the time of `earlier` to that of `later`.
    pub(crate) fn distance(&self, earlier: i128, later: i128) -> f64 {
        let value = |key: i128| Number::from_order(key).value;
        if self.is_span() {
            value(later).next_up() - value(earlier)
        } else {
            (later - earlier) as f64
        }
        .next_up()
    }

    /// The key of a time at least `distance` before that of `key`.
    pub(crate) fn before(&self, key: i128, distance: f64) -> i128 {
        if self.is_span() {
            span_edge(key, -distance, -1, false)
        } else {
            key - (distance as i128).min(2 * LONGEST)
        }
    }

    /// The earliest key that this window or any later one can hold.
    #[inline]
    pub(crate) fn earliest(&self, reach: &Reach) -> i128 {
        match &self.measure {
            Measure::Calendar(calendar) => reach.first - calendar.setback,
            _ => reach.first,
        }
    }
}

/// `key` rounded down to a multiple of `period`. Dividing in 128 bits is several times slower.
#[inline]
fn floor(key: i128, period: i128) -> i128 {
    match (i64::try_from(key), i64::try_from(period)) {
        (Ok(narrow), Ok(period)) => key - i128::from(narrow.rem_euclid(period)),
        _ => key - key.rem_euclid(period),
    }
}

/// The key of an edge at `distance` from the time whose key is `key`, moved one step `inward` if
/// it is `open`. The sum is rounded as floats are, but is exact among integers too large for floats.
fn span_edge(key: i128, distance: f64, inward: i128, open: bool) -> i128 {
    let time = Number::from_order(key);
    let sum = time.value + distance;
    let huge = 2_f64.powi(52)..=2_f64.powi(64);
    if huge.contains(&time.value.abs()) && huge.contains(&sum.abs()) {
        let whole = if inward > 0 { distance.ceil() } else { distance.floor() };
        let step = if open && whole == distance { inward } else { 0 };
        return span_key(Number::integer(time.to_integer() + whole as i128 + step));
    }
    match span_key(Number::float(sum)) {
        // An edge lost in the rounding of a large time still lies on its own side of it.
        edge if edge == key && distance != 0.0 => key + distance.signum() as i128,
        edge => edge + if open { inward } else { 0 },
    }
}
