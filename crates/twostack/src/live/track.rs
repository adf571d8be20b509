//! One live series: its rows, its clock, and the caches over them.

use super::frame::Frame;
use super::late::Late;
use super::rules::{Motion, Rules, Spec, View};
use crate::error::error;
use crate::window::{RowRange, TimeWindow};
use crate::{Duration, Error, Result};

/// The frame and the clock are the whole state. A step goes `push` or `advance`, then `eval`, and
/// then `commit` or, after a failure, `rewind`; no row is dropped before `commit`.
pub(super) struct Track<R: Rules> {
    pub frame: Frame<R::Entry>,
    /// The key of the latest time so far.
    pub clock: Option<i128>,
    cache: Cache<R>,
    /// For windows later than the clock. Moving one cache there and back would cost O(w) each way.
    ahead: Option<Box<Cache<R>>>,
}

/// The work done for the last window that was asked for.
struct Cache<R: Rules> {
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
        Self { frame, clock, cache: Cache::new(), ahead: None }
    }

    #[inline(always)]
    pub(super) fn mark(&self) -> Mark {
        Mark(self.frame.end(), self.clock)
    }

    pub(super) fn rewind(&mut self, Mark(end, clock): Mark) {
        // A row that was refused before it was added has touched no cache.
        if (end, clock) != (self.frame.end(), self.clock) {
            self.frame.truncate(end);
            self.clock = clock;
            self.drop_caches();
        }
    }

    #[cold]
    fn drop_caches(&mut self) {
        (self.cache, self.ahead) = (Cache::new(), None);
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
            self.drop_caches();
        }
        self.frame.push(entry, key);
        self.clock = self.clock.max(key);
        let result = self.cache.eval(spec, &mut self.frame, self.clock);
        self.bring_along(spec);
        result
    }

    /// The result at the time `at`, or at the clock if that is later.
    pub(super) fn eval(&mut self, spec: &Spec<R>, at: Option<i128>) -> Result<R::Output> {
        let cache = match at > self.clock {
            true => self.ahead.get_or_insert_with(|| Box::new(Cache::new())),
            false => &mut self.cache,
        };
        cache.eval(spec, &mut self.frame, at.max(self.clock))
    }

    /// Moves the clock on, if `key` is later.
    pub(super) fn advance(&mut self, spec: &Spec<R>, key: i128) {
        self.clock = self.clock.max(Some(key));
        self.cache.advance(spec, &mut self.frame, self.clock);
        self.bring_along(spec);
    }

    /// Makes `ahead` let go of the rows that `commit` will drop, once the clock has overtaken it.
    #[inline(always)]
    fn bring_along(&mut self, spec: &Spec<R>) {
        if let Some(ahead) = self.ahead.as_mut().filter(|it| it.horizon < self.cache.horizon) {
            ahead.advance(spec, &mut self.frame, self.clock);
        }
    }

    /// Whether `row` lies before the last window and all later ones.
    #[inline(always)]
    pub(super) fn is_past(&self, row: i64) -> bool {
        self.frame.keys.front().map_or(row.into(), |_| self.frame.key(row)) < self.cache.horizon
    }

    /// Drops the rows that the last window has left behind for good.
    #[inline(always)]
    pub(super) fn commit(&mut self) {
        let horizon = self.cache.horizon;
        self.frame.evict(|row, key| key.map_or(row.into(), |&key| key) < horizon);
    }
}

impl<R: Rules> Cache<R> {
    fn new() -> Self {
        Self { horizon: i128::MIN, engine: None, late: None }
    }

    /// The result at the time `at`.
    #[inline(always)]
    fn eval(
        &mut self,
        spec: &Spec<R>,
        frame: &mut Frame<R::Entry>,
        at: Option<i128>,
    ) -> Result<R::Output> {
        let Some(span) = self.locate(spec, frame, at) else {
            let late = self.late.get_or_insert_with(|| Box::new(Late::new(&spec.rules)));
            return late.eval(&spec.rules, frame);
        };
        let grid = if let Motion::Rows(grid) = &spec.motion {
            Some(grid).filter(|grid| grid.is_chunked())
        } else {
            None
        };
        let engine = self.engine.get_or_insert_with(|| spec.rules.engine());
        spec.rules.eval(engine, &View { rows: &frame.rows, span, grid })
    }

    /// Lets go of the rows before the window at `at`.
    #[inline(never)]
    fn advance(&mut self, spec: &Spec<R>, frame: &mut Frame<R::Entry>, at: Option<i128>) {
        if let (Some(span), Some(engine)) = (self.locate(spec, frame, at), &mut self.engine) {
            spec.rules.release(engine, &View { rows: &frame.rows, span, grid: None });
        }
    }

    /// Finds the window at `at`: as a span, or for rows out of order in the store of `late`.
    #[inline(always)]
    fn locate(
        &mut self,
        spec: &Spec<R>,
        frame: &mut Frame<R::Entry>,
        at: Option<i128>,
    ) -> Option<RowRange> {
        let held = frame.rows.held();
        let (ruler, at) = match (&spec.motion, at) {
            (Motion::Times(ruler), Some(at)) => (ruler, at),
            (Motion::Times(_), None) => return Some(RowRange::new(held.end, held.end, held.end)),
            (Motion::Rows(grid), _) => {
                let span = grid.ranges(held.end - 1..held.end, held).next().unwrap_or_default();
                self.horizon = span.start.into();
                return Some(span);
            }
        };
        let reach = ruler.range(at);
        self.horizon = ruler.earliest(&reach);
        if spec.lateness.is_none() {
            return Some(frame.locate(&reach));
        }
        // It is out while it slides, so that a panic cannot leave it half changed.
        let mut late = self.late.take().unwrap_or_else(|| Box::new(Late::new(&spec.rules)));
        late.slide(&spec.rules, frame, &reach, spec.window.first_row as i64);
        self.late = Some(late);
        None
    }
}

#[cold]
pub(super) fn out_of_order(
    ruler: &TimeWindow,
    key: i128,
    clock: i128,
    lateness: Option<i128>,
) -> Error {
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
