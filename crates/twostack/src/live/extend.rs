//! Feeds a live window whole columns, through the array kernels.

use super::builtin::Builtin;
use super::engine::Cell;
use super::frame::Frame;
use super::rules::{Motion, Rules, Statistic};
use super::track::Track;
use super::{LiveWindow, Row};
use crate::batch::column_type;
use crate::column::Cell as ColumnCell;
use crate::error::refuse;
use crate::value::Type;
use crate::{Column, ErrorKind, Output, Request, Result, Rolling, Stat, Time, Times};

/// Columns to [`extend`](LiveWindow::extend) a live window with.
#[derive(Clone, Debug)]
pub struct Rows<'a> {
    values: Column<'a>,
    other: Option<Column<'a>>,
    times: Option<Times<'a>>,
    nulls: bool,
}

impl<'a> Rows<'a> {
    /// Rows of one column.
    pub fn new(values: impl Into<Column<'a>>) -> Self {
        Self { values: values.into(), other: None, times: None, nulls: false }
    }

    /// Adds the second column of `cov`, `corr`, `slope` or `weighted_mean`.
    pub fn other(self, other: impl Into<Column<'a>>) -> Self {
        Self { other: Some(other.into()), ..self }
    }

    /// Adds the time of each row.
    pub fn times(self, times: Times<'a>) -> Self {
        Self { times: Some(times), ..self }
    }

    /// Sets the form of the results, as [`Rolling::nulls`] does.
    pub fn nulls(self, nulls: bool) -> Self {
        Self { nulls, ..self }
    }

    /// The time of a row, if the window has a use for it.
    fn time(&self, index: usize, motion: &Motion) -> Result<Option<Time>> {
        let times = self.times.as_ref().filter(|_| matches!(motion, Motion::Times(_)));
        times.map(|times| times.get(index)).transpose()
    }

    /// What a window stores of a row, once the columns' types have passed its checks.
    fn cell(&self, index: usize, rules: &mut Builtin) -> Result<Cell> {
        // A column's text is any bytes, which a `Value` cannot hold.
        if self.values.kind() == Type::Text
            && let ColumnCell::Text(bytes) = self.values.cell(index)
        {
            return Ok(Cell::Text(bytes.into()));
        }
        let other = self.other.as_ref().map(|other| other.get(index));
        Stat::admit(rules, Row { other, ..Row::new(self.values.get(index)) })
    }
}

impl LiveWindow {
    /// Adds all of the rows and gives their results, or adds none. The bits are those of
    /// [`push`](Self::push).
    ///
    /// Rows go one at a time until the window has left the earlier rows behind, and the rest go
    /// through the array call. So input much longer than the window goes at about its speed. Every
    /// row goes one at a time with [`lateness`](Self::lateness), and in a column whose type is not
    /// that of the earlier values and does not hold them, such as integers after floats.
    ///
    /// ```
    /// use twostack::live::{LiveWindow, Rows};
    /// use twostack::{Stat, Window};
    ///
    /// let mut sums = LiveWindow::new(Stat::sum(), Window::rows(2)?)?;
    /// sums.extend(&Rows::new(&[1.0, 2.0]))?;
    /// assert_eq!(sums.extend(&Rows::new(&[4.0, 8.0]))?.into_floats(), [6.0, 12.0]);
    /// # Ok::<(), twostack::Error>(())
    /// ```
    pub fn extend(&mut self, rows: &Rows<'_>) -> Result<Output> {
        let len = rows.values.len();
        if let Some(other) = rows.other.as_ref().filter(|other| other.len() != len) {
            refuse!(
                Value,
                "one column has {len} rows but another has {}; their lengths must be equal",
                other.len()
            );
        }
        crate::memory::probe::<f64>(len)?;
        rows.times.as_ref().map_or(Ok(()), |times| times.check_len(len))?;
        let kind = Type::join(Some(rows.values.kind()), rows.other.as_ref().map(Column::kind));
        self.atomically(|this| {
            let rules = &mut this.spec.rules;
            let mut seen = rules.with_columns(rows.other.is_some())?;
            rules.stat.check_input(kind.unwrap_or(Type::Float))?;
            if kind == Some(Type::Text) && !rules.stat.accepts_text() {
                Stat::sum().check_input(Type::Text)?;
            }
            if len > 0 {
                rows.other.iter().chain([&rows.values]).for_each(|it| seen.widen(it.kind()));
                rules.set_seen(seen);
            }
            // No integer column holds both signs and all 64 bits.
            let result = rules.result_type();
            let output_type =
                column_type(rules.stat.yields(), result.unwrap_or(Type::Float), rows.nulls);
            let mut fast = seen.kind == kind && result.is_some() && this.spec.lateness.is_none();

            // Rows go one by one until no window reaches back to those from before the call.
            let start = this.track.frame.end();
            let (mut head, mut output) = (Vec::new(), None);
            while head.len() < len && output.is_none() {
                let index = head.len();
                let time = rows.time(index, &this.spec.motion)?;
                let result = this.step_with(time, |rules| rows.cell(index, rules));
                head.push(result.map_err(|fault| fault.at_row(index))?);
                let (left, held) = (len - head.len(), this.rows_held());
                if fast && left > held + 64 && (held == head.len() || this.track.is_past(start - 1))
                {
                    output = this.leap(rows, start)?;
                    fast = false;
                }
            }
            let mut output = output.map_or_else(|| Output::blank(output_type, len), Ok)?;
            head.iter()
                .enumerate()
                .try_for_each(|(index, result)| output.set(index, result, rows.nulls))?;
            Ok(output)
        })
    }

    /// Computes all of `rows`, the first of which has the number `start`, as an array, and keeps
    /// only the last of them. Results whose windows begin before `rows` are wrong, and one of those
    /// may overflow when the true result would not; that gives `None`.
    fn leap(&mut self, rows: &Rows<'_>, start: i64) -> Result<Option<Output>> {
        let window = self.spec.window.clone();
        let mut rolling = Rolling::new(window.clone().first_row(window.first_row + start as u64))
            .nulls(rows.nulls);
        let mut request = Request::new(self.stat().clone(), rows.values.clone());
        if let Some(times) = &rows.times {
            rolling = rolling.times(times.clone());
        }
        if let Some(other) = &rows.other {
            request = request.other(other.clone());
        }
        let output = match rolling.compute_all(&[request]) {
            Err(fault) if fault.kind() == ErrorKind::Overflow => return Ok(None),
            outputs => outputs?.pop(),
        };

        let (last, motion) = (rows.values.len() - 1, &self.spec.motion);
        let key = |index: usize| motion.key(rows.time(index, motion)?);
        let (clock, mut first) = (key(last)?, last);
        match (motion, clock) {
            (Motion::Rows(grid), _) => {
                first = (last as i64 + grid.shift + 1 - grid.width).clamp(0, last as i64) as usize
            }
            (Motion::Times(ruler), _) => {
                let earliest = clock.map(|clock| ruler.earliest(&ruler.range(clock)));
                while first > 0 && key(first - 1)? >= earliest {
                    first -= 1;
                }
            }
        }
        let mut frame = Frame::new(start + first as i64);
        for index in first..=last {
            frame.push(rows.cell(index, &mut self.spec.rules)?, key(index)?);
        }
        self.track = Track::new(frame, clock);
        Ok(output)
    }
}
