//! One live series: its rows, its clock, and the caches over them.

use super::frame::Frame;
use super::late::Late;
use super::rules::{Motion, Rules, Spec, View};
use crate::error::error;
use crate::window::{Ruler, Span};
use crate::{Duration, Error, Result};

/// The frame and the clock are the whole state. A step goes `push` or `advance`, then `eval`, and
/// then `commit` or, after a failure, `rewind`; no row is dropped before `commit`.
pub(super) struct Track<R: Rules> {
    pub frame: Frame<R::Entry>,
    /// The key of the latest time so far.
    pub clock: Option<i128>,
    /// No row below this number, or for a time window below this key, is needed any more.
    horizon: i128,
    engine: Option<R::Engine>,
    late: Option<Box<Late<R>>>,
}

/// A point that a track can go back to.
#[derive(Clone, Copy)]
pub(super) struct Mark(i64, Option<i128>);

impl<R: Rules> Clone for Track<R> {
    fn clone(&self) -> Self {
        Self::new(self.frame.clone(), self.clock)
    }
}

impl<R: Rules> Track<R> {
    pub(super) fn new(frame: Frame<R::Entry>, clock: Option<i128>) -> Self {
        Self { frame, clock, horizon: i128::MIN, engine: None, late: None }
    }

    #[inline(always)]
    pub(super) fn mark(&self) -> Mark {
        Mark(self.frame.end(), self.clock)
    }

    pub(super) fn rewind(&mut self, Mark(end, clock): Mark) {
        // A row that was refused before it was added has touched no cache.
        if (end, clock) != (self.frame.end(), self.clock) {
            self.frame.truncate(end);
            (self.clock, self.horizon, self.engine, self.late) = (clock, i128::MIN, None, None);
        }
    }

    /// Fails unless a row may still come at `key`.
    #[inline(always)]
    pub(super) fn check(&self, spec: &Spec<R>, key: Option<i128>) -> Result<()> {
        match (&spec.motion, key, self.clock) {
            (Motion::Times(ruler), Some(key), Some(clock))
                if key < clock - spec.lateness.unwrap_or(0) =>
            {
                Err(out_of_order(ruler, key, clock, spec.lateness))
            }
            _ => Ok(()),
        }
    }

    /// Adds a row whose key has passed [`check`](Self::check), and gives its result.
    #[inline(always)]
    pub(super) fn push(
        &mut self,
        spec: &Spec<R>,
        entry: R::Entry,
        key: Option<i128>,
    ) -> Result<R::Output> {
        if self.frame.end() == 0 {
            // The first row may have settled how the statistic is computed.
            (self.engine, self.late) = (None, None);
        }
        self.frame.push(entry, key);
        self.clock = self.clock.max(key);
        self.eval(spec, self.clock)
    }

    /// The result at the time `at`, which may be ahead of the clock.
    #[inline(always)]
    pub(super) fn eval(&mut self, spec: &Spec<R>, at: Option<i128>) -> Result<R::Output> {
        let Some(span) = self.locate(spec, at) else {
            let late = self.late.get_or_insert_with(|| Box::new(Late::new(&spec.rules)));
            return late.eval(&spec.rules, &self.frame);
        };
        let grid = if let Motion::Rows(grid) = &spec.motion {
            Some(grid).filter(|grid| grid.is_chunked())
        } else {
            None
        };
        let engine = self.engine.get_or_insert_with(|| spec.rules.engine());
        spec.rules.eval(engine, &View { rows: &self.frame.rows, span, grid })
    }

    /// Moves the clock on, if `key` is later.
    pub(super) fn advance(&mut self, spec: &Spec<R>, key: i128) {
        self.clock = self.clock.max(Some(key));
        if let (Some(span), Some(engine)) = (self.locate(spec, self.clock), &mut self.engine) {
            spec.rules.release(engine, &View { rows: &self.frame.rows, span, grid: None });
        }
    }

    /// Finds the window at `at`: as a span, or for rows out of order in the store of `late`.
    #[inline(always)]
    fn locate(&mut self, spec: &Spec<R>, at: Option<i128>) -> Option<Span> {
        let held = self.frame.rows.held();
        let (ruler, at) = match (&spec.motion, at) {
            (Motion::Times(ruler), Some(at)) => (ruler, at),
            (Motion::Times(_), None) => return Some(Span::new(held.end, held.end, held.end)),
            (Motion::Rows(grid), _) => {
                let span = grid.spans(held.end - 1..held.end, held).next().unwrap_or_default();
                self.horizon = span.start.into();
                return Some(span);
            }
        };
        let reach = ruler.reach(at);
        self.horizon = ruler.earliest(&reach);
        if spec.lateness.is_none() {
            return Some(self.frame.locate(&reach));
        }
        // It is out while it slides, so that a panic cannot leave it half changed.
        let mut late = self.late.take().unwrap_or_else(|| Box::new(Late::new(&spec.rules)));
        late.slide(&spec.rules, &self.frame, &reach, spec.window.first_row as i64);
        self.late = Some(late);
        None
    }

    /// Whether `row` lies before the last window and all later ones.
    #[inline(always)]
    pub(super) fn is_past(&self, row: i64) -> bool {
        self.frame.keys.front().map_or(row.into(), |_| self.frame.key(row)) < self.horizon
    }

    /// Drops the rows that the last window has left behind for good.
    #[inline(always)]
    pub(super) fn commit(&mut self) {
        let horizon = self.horizon;
        self.frame.evict(|row, key| key.map_or(row.into(), |&key| key) < horizon);
    }
}

#[cold]
pub(super) fn out_of_order(ruler: &Ruler, key: i128, clock: i128, lateness: Option<i128>) -> Error {
    let start =
        format!("times must be sorted, but {} comes after {}", ruler.time(key), ruler.time(clock));
    let late = Duration::from_nanos(clock - key);
    match lateness.map(Duration::from_nanos) {
        _ if ruler.is_span() => error!(Value, "{start}; sort the rows by time"),
        None => error!(Value, "{start}; sort the rows by time, or allow a lateness of {late}"),
        Some(lateness) => error!(
            Value,
            "{start}, which is too late for a lateness of {lateness}; one of {late} would take it"
        ),
    }
}
