//! What a hopping window keeps: panes where its statistic merges, and otherwise rows.

use std::collections::VecDeque;

use super::frame::Frame;
use super::rules::{Append, Current, Holder, Rules, View};
use crate::fold::{Fold, StateSeries};
use crate::window::TimeRange;
use crate::{Aggregate, Result};

pub(super) enum Store<R: Rules> {
    Panes(Panes<R>),
    Rows(Frame<R::Entry>, Option<R::Engine>),
}

pub(super) struct Panes<R: Rules> {
    /// Each pane's key is the last that it can hold.
    pub frame: Frame<R::Pane>,
    /// The last row that was added.
    pub current: Option<R::Entry>,
    merger: R::Merger,
    fold: Option<Fold<(u64, R::Pane)>>,
}

/// A point that a store can go back to: its end, and for panes the last of them and the last row.
pub(super) struct Mark<R: Rules>(i64, Option<R::Pane>, Option<R::Entry>);

impl<R: Rules> Store<R> {
    /// Panes need edges that are `regular`.
    pub(super) fn new(rules: &R, regular: bool) -> Self {
        match rules.holder() {
            Holder::Merger(merger) if regular => {
                Self::Panes(Panes { frame: Frame::new(0), current: None, merger, fold: None })
            }
            _ => Self::Rows(Frame::new(0), None),
        }
    }

    pub(super) fn keys(&self) -> &VecDeque<i128> {
        match self {
            Self::Panes(panes) => &panes.frame.keys,
            Self::Rows(frame, _) => &frame.keys,
        }
    }

    /// Adds a position and its entry.
    pub(super) fn add(&mut self, row: (i64, R::Entry), key: i128, pane_key: i128) {
        match self {
            Self::Panes(Panes { frame, current, merger, .. }) => {
                match frame.rows.last_mut().filter(|_| frame.keys.back() == Some(&pane_key)) {
                    Some(pane) => merger.append(pane, &row),
                    None => frame.push(merger.unit(&row), Some(pane_key)),
                }
                *current = Some(row.1);
            }
            Self::Rows(frame, _) => frame.push(row.1, Some(key)),
        }
    }

    /// Whether there are rows within `reach`, and their result. `row` is the last row's number.
    pub(super) fn result(
        &mut self,
        rules: &R,
        reach: &TimeRange,
        row: i64,
    ) -> (bool, Result<R::Output>) {
        match self {
            Self::Panes(Panes { frame, current, merger, fold }) => {
                let span = frame.locate(reach);
                let series = StateSeries(&*merger, |pane| Some((0, frame.rows.get(pane))));
                let (_, pane) = fold.get_or_insert_with(|| Fold::new(&series)).query(&series, span);
                (
                    span.len() > 0,
                    rules.conclude(&pane, Current { entry: current.as_ref(), row, inside: true }),
                )
            }
            Self::Rows(frame, engine) => {
                let view = View { span: frame.locate(reach), rows: &frame.rows, grid: None };
                (
                    view.span.len() > 0,
                    rules.eval(engine.get_or_insert_with(|| rules.engine()), &view),
                )
            }
        }
    }

    /// Drops the panes or rows whose keys are below `horizon`.
    pub(super) fn evict(&mut self, horizon: i128) {
        let is_stale = |_, key: Option<&i128>| key.is_some_and(|&key| key < horizon);
        match self {
            Self::Panes(panes) => panes.frame.evict(is_stale),
            Self::Rows(frame, _) => frame.evict(is_stale),
        }
    }

    pub(super) fn mark(&self) -> Mark<R> {
        match self {
            Self::Panes(Panes { frame, current, .. }) => {
                Mark(frame.end(), frame.rows.last().cloned(), current.clone())
            }
            Self::Rows(frame, _) => Mark(frame.end(), None, None),
        }
    }

    pub(super) fn rewind(&mut self, Mark(end, pane, row): Mark<R>) {
        match self {
            Self::Panes(Panes { frame, current, .. }) => {
                frame.truncate(end);
                frame.rows.last_mut().into_iter().zip(pane).for_each(|(last, pane)| *last = pane);
                *current = row;
            }
            Self::Rows(frame, _) => frame.truncate(end),
        }
    }

    /// Drops the totals that a failed call made, since the panes they cover may yet take rows.
    pub(super) fn drop_cache(&mut self) {
        match self {
            Self::Panes(panes) => panes.fold = None,
            Self::Rows(_, engine) => *engine = None,
        }
    }
}

impl<R: Rules> Clone for Store<R> {
    fn clone(&self) -> Self {
        match self {
            Self::Panes(Panes { frame, current, merger, .. }) => Self::Panes(Panes {
                frame: frame.clone(),
                current: current.clone(),
                merger: merger.clone(),
                fold: None,
            }),
            Self::Rows(frame, _) => Self::Rows(frame.clone(), None),
        }
    }
}
