//! Random window definitions, and the rows that each holds, found by looking at every row.

use std::ops::Range;

use fastrand::Rng;
use jiff::tz::{AmbiguousOffset, TimeZone};
use jiff::{Span, Timestamp};
use twostack::live::Row;
use twostack::{Closed, Duration, NanPolicy, Rolling, Ties, Time, TimeUnit, Times, Window};

use super::{Case, Question, Table, lasting, pick, rows};

/// Months, days and hours.
type Steps = [i64; 3];

/// Each zone, and an instant shortly after one of its clock changes or at the end of a month.
const EVENTS: [(&str, &str); 8] = [
    ("America/New_York", "2024-03-10T07:00Z"),
    ("America/New_York", "2024-11-03T06:00Z"),
    ("Europe/London", "2024-03-31T01:00Z"),
    ("Europe/Oslo", "2021-10-31T01:00Z"),
    ("Australia/Lord_Howe", "2024-04-06T15:00Z"),
    ("Pacific/Apia", "2011-12-30T10:00Z"),
    ("Asia/Kolkata", "2023-02-28T12:00Z"),
    ("UTC", "1968-02-29T00:00Z"),
];

/// Each kind but the last has a length and then an offset.
#[derive(Clone, Debug)]
pub enum Length {
    Rows(u64, i64),
    Expanding(i64),
    /// In quarters of a tick.
    Fixed(i64, i64),
    /// With an index into `EVENTS`. A tick is a second.
    Calendar(Steps, Steps, usize),
    Bounds(Vec<i64>, Vec<i64>),
}

/// What a tick is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Axis {
    Instants(TimeUnit, i128),
    Integers,
    Floats,
}

impl Axis {
    pub const SECONDS: Self = Self::Instants(TimeUnit::Seconds, 1_000_000_000);
}

#[derive(Clone)]
pub struct Shape {
    pub length: Length,
    pub axis: Axis,
    pub closed: Closed,
    pub ties: Ties,
    pub center: bool,
    pub min_periods: Option<u64>,
    pub propagate: bool,
    pub first_row: u64,
    pub ticks: Vec<i64>,
    floats: Vec<f64>,
}

impl Shape {
    /// The default options, over the given ticks.
    pub fn new(length: Length, axis: Axis, ticks: Vec<i64>) -> Self {
        let (closed, ties, center, min_periods, propagate, first_row, floats) = Default::default();
        Self {
            length,
            axis,
            closed,
            ties,
            center,
            min_periods,
            propagate,
            first_row,
            ticks: vec![],
            floats,
        }
        .at(ticks)
    }

    /// The same window over other ticks.
    pub fn at(&self, ticks: Vec<i64>) -> Self {
        Self { floats: ticks.iter().map(|&tick| tick as f64).collect(), ticks, ..self.clone() }
    }

    /// Any window over `len` rows that an array takes, or with `live` that a live window takes.
    pub fn random(rng: &mut Rng, len: usize, live: bool) -> Self {
        let offset = if rng.bool() { 0 } else { rng.i64(-9..if live { 0 } else { 9 }) };
        let length = match rng.u8(..if live { 9 } else { 11 }) {
            0..3 => Length::Rows(pick(rng, &[1, 2, 3, 4, 5, 8, 9, 17, 33, 10_u64.pow(18)]), offset),
            3 => Length::Expanding(offset),
            4..7 => Length::Fixed(rng.i64(1..12) * pick(rng, &[1, 4, 4, 16]), offset * 2),
            7 | 8 => {
                let lengths =
                    [[0, 1, 0], [0, 1, 0], [0, 7, 0], [1, 0, 0], [2, 0, 0], [0, 1, 2], [12, 0, 0]];
                let steps = pick(rng, &[[0, 0, 1], [0, 1, 0], [1, 0, 0]]);
                let offset = steps.map(|step| step * offset.signum());
                Length::Calendar(pick(rng, &lengths), offset, rng.usize(..EVENTS.len()))
            }
            _ => bounds(rng, len as i64),
        };
        Self::around(rng, length, len, live)
    }

    /// Random times and options for the given length.
    pub fn around(rng: &mut Rng, mut length: Length, len: usize, live: bool) -> Self {
        let axes = [
            Axis::Instants(TimeUnit::Nanoseconds, 1),
            Axis::Instants(TimeUnit::Microseconds, 1000),
            Axis::Instants(TimeUnit::Milliseconds, 1_000_000),
            Axis::SECONDS,
            Axis::Instants(TimeUnit::Days, 86_400_000_000_000),
            Axis::Integers,
            Axis::Floats,
        ];
        let axis = if let Length::Fixed(..) = length { pick(rng, &axes) } else { Axis::SECONDS };
        if let (Length::Fixed(size, offset), Axis::Instants(_, 1)) = (&mut length, axis) {
            (*size, *offset) = ((*size + 3) / 4 * 4, *offset / 4 * 4);
        }
        let ticks = ticks(rng, &length, len);
        let mut shape = Self::new(length, axis, ticks);
        if !matches!(shape.length, Length::Bounds(..)) {
            use Closed::*;
            shape.closed = pick(rng, &[Right, Right, Left, Both, Neither]);
            let halves =
                !matches!(shape.length, Length::Expanding(_) | Length::Calendar([1, ..], ..));
            shape.center = !live && halves && rng.u8(..4) == 0;
            shape.ties = if !live && rng.bool() { Ties::Include } else { Ties::Row };
        }
        let most = if let Length::Rows(count, _) = shape.length { count.min(5) } else { 5 };
        shape.min_periods = pick(rng, &[None, Some(0), Some(1), Some(most)]);
        shape.propagate = rng.u8(..3) == 0;
        shape.first_row = if rng.bool() { 0 } else { rng.u64(..5000) };
        shape
    }

    pub fn window(&self) -> Window {
        let window = match (&self.length, self.axis) {
            (&Length::Rows(count, offset), _) => rows(count).offset_rows(offset),
            (&Length::Expanding(offset), _) => Window::expanding().offset_rows(offset),
            (&Length::Fixed(size, offset), Axis::Instants(_, nanos)) => {
                let duration = |quarters| Duration::from_nanos(i128::from(quarters) * nanos / 4);
                Window::duration(duration(size)).unwrap().offset_duration(duration(offset))
            }
            (&Length::Fixed(size, offset), _) => {
                Window::span(size as f64 / 4.0).unwrap().offset_span(offset as f64 / 4.0)
            }
            (&Length::Calendar(size, offset, event), _) => lasting(&written(size))
                .offset_duration(written(offset).parse().unwrap())
                .tz(EVENTS[event].0)
                .unwrap(),
            (Length::Bounds(starts, ends), _) => Window::bounds(starts, ends).unwrap(),
        };
        let window = window.closed(self.closed).ties(self.ties).center(self.center);
        let window = window.first_row(self.first_row).nan_policy(self.nan_policy());
        self.min_periods.into_iter().fold(window, Window::min_periods)
    }

    pub fn nan_policy(&self) -> NanPolicy {
        if self.propagate { NanPolicy::Propagate } else { NanPolicy::Omit }
    }

    pub fn is_timed(&self) -> bool {
        matches!(self.length, Length::Fixed(..) | Length::Calendar(..))
    }

    pub fn times(&self, rows: Range<usize>) -> Times<'_> {
        match self.axis {
            Axis::Instants(unit, _) => Times::instants(&self.ticks[rows], unit),
            Axis::Integers => Times::numbers(&self.ticks[rows]),
            Axis::Floats => Times::numbers(&self.floats[rows]),
        }
    }

    pub fn time(&self, tick: i64) -> Time {
        match self.axis {
            Axis::Instants(_, nanos) => Time::Nanos(i128::from(tick) * nanos),
            Axis::Integers => Time::Int(tick),
            Axis::Floats => Time::Float(tick as f64),
        }
    }

    /// A row of the table, at its time.
    pub fn row(&self, table: &Table, case: &Case, row: usize) -> Row {
        table.row(case, row).at(self.time(self.ticks[row]))
    }

    /// The array call over `rows`, with nulls.
    pub fn rolling(&self, rows: Range<usize>) -> Rolling<'_> {
        let rolling = Rolling::new(self.window()).nulls(true);
        if self.is_timed() { rolling.times(self.times(rows)) } else { rolling }
    }

    pub fn least(&self) -> u64 {
        self.min_periods.unwrap_or(if let Length::Rows(count, _) = self.length { count } else { 1 })
    }

    pub fn question<'a>(
        &self,
        table: &'a Table,
        members: &'a [usize],
        current: usize,
    ) -> Question<'a> {
        let (least, propagate, origin) = (self.least(), self.propagate, self.first_row.into());
        Question { table, members, current, least, propagate, origin }
    }

    /// The edges of the window at a tick or a row number, in eighths of one.
    pub fn edges(&self, now: i64) -> [i128; 2] {
        let (center, eighths) = (i128::from(self.center), 8 * i128::from(now));
        let (right, size) = match self.length {
            Length::Rows(count, offset) => {
                let count = i128::from(count);
                (eighths + 8 * (i128::from(offset) + center * (count - 1) / 2), 8 * count)
            }
            Length::Expanding(offset) => (eighths + 8 * i128::from(offset), 1 << 100),
            Length::Fixed(size, offset) => {
                let size = i128::from(size);
                (eighths + 2 * i128::from(offset) + center * size, 2 * size)
            }
            Length::Calendar(size @ [months, days, hours], offset, event) => {
                let zone = TimeZone::get(EVENTS[event].0).unwrap();
                let half = [months / 2, days / 2, (days % 2 * 24 + hours) / 2];
                let (back, ahead) = if self.center { (half, half) } else { (size, [0; 3]) };
                let moved = |by: Steps| std::array::from_fn(|part| by[part] + offset[part]);
                return [back.map(|part| -part), ahead]
                    .map(|by| 8 * i128::from(step(&zone, now, moved(by))));
            }
            Length::Bounds(..) => unreachable!("bounds have no edges"),
        };
        [right - size, right]
    }

    /// Those of `rows` in the window at `now`: a tick, or for a row window a place among `rows`.
    pub fn within(&self, rows: &[usize], now: i64) -> Vec<usize> {
        let [left, right] = self.edges(now);
        let holds = |&(place, &row): &(usize, &usize)| {
            let at = 8 * if self.is_timed() { self.ticks[row].into() } else { place as i128 };
            (left < at || left == at && matches!(self.closed, Closed::Left | Closed::Both))
                && (at < right
                    || at == right && matches!(self.closed, Closed::Right | Closed::Both))
        };
        rows.iter().enumerate().filter(holds).map(|(_, &row)| row).collect()
    }

    /// The rows in the window of `row`, which is one of `group`.
    pub fn members(&self, group: &[usize], row: usize) -> Vec<usize> {
        if let Length::Bounds(starts, ends) = &self.length {
            let range = starts[row] as usize..ends[row] as usize;
            return group.iter().copied().filter(|row| range.contains(row)).collect();
        }
        let place = group.binary_search(&row).unwrap();
        let now = if self.is_timed() { self.ticks[row] } else { place as i64 };
        let ends_now = match self.length {
            Length::Calendar(_, offset, _) => offset <= [0; 3] && !self.center,
            _ => self.edges(now)[1] == 8 * i128::from(now),
        };
        self.within(if ends_now && self.ties == Ties::Row { &group[..=place] } else { group }, now)
    }
}

fn written([months, days, hours]: Steps) -> String {
    let sign = if months + days + hours < 0 { "-" } else { "" };
    format!("{sign}{}mo{}d{}h", months.abs(), days.abs(), hours.abs())
}

fn step(zone: &TimeZone, second: i64, [months, days, hours]: Steps) -> i64 {
    if months == 0 && days == 0 {
        return second + hours * 3600;
    }
    let wall = zone.to_datetime(Timestamp::from_second(second).unwrap());
    let wall = wall + Span::new().months(months) + Span::new().days(days);
    let (AmbiguousOffset::Unambiguous { offset }
    | AmbiguousOffset::Gap { before: offset, .. }
    | AmbiguousOffset::Fold { before: offset, .. }) = zone.to_ambiguous_timestamp(wall).offset();
    offset.to_timestamp(wall).unwrap().as_second() + hours * 3600
}

/// Sorted ticks with ties and gaps. A calendar's gather where its edges meet the zone's event.
fn ticks(rng: &mut Rng, length: &Length, len: usize) -> Vec<i64> {
    let Length::Calendar([months, days, _], _, event) = *length else {
        let (mut now, gap) = (pick(rng, &[-40, 0, 20_000]), pick(rng, &[1, 3, 40]));
        let mut next = || {
            now += pick(rng, &[0, 0, 0, 1, 1, 1, 1, 1, 2, 3, gap]);
            now
        };
        return (0..len).map(|_| next()).collect();
    };
    let event = EVENTS[event].1.parse::<Timestamp>().unwrap().as_second();
    let mut near = || {
        let day = rng.i64(-1..=1) * (months * 30 + days) + rng.i64(-1..=1) * months.min(1);
        event + day * 86_400 + rng.i64(-6..=6) * 900
    };
    let mut ticks: Vec<_> = (0..len).map(|_| near()).collect();
    ticks.sort_unstable();
    ticks
}

/// Bounds that move forward, or slip back a little, or jump anywhere.
fn bounds(rng: &mut Rng, len: i64) -> Length {
    let (style, width) = (rng.u8(..3), rng.i64(1..12));
    let mut range = |row: i64| {
        let (a, b) = match style {
            0 => (row / 2 * 2 - width, row / 3 * 3 + 2),
            1 => (row - rng.i64(0..=width), row + rng.i64(0..3)),
            _ => (rng.i64(0..=len), rng.i64(0..=len)),
        };
        (a.min(b).clamp(0, len), a.max(b).clamp(0, len))
    };
    let (starts, ends) = (0..len).map(&mut range).unzip();
    Length::Bounds(starts, ends)
}
