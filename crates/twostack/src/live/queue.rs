//! A built-in statistic, chosen at run time, over a first-in, first-out queue.

use std::collections::VecDeque;
use std::fmt;

use super::Row;
use super::builtin::{Bag, Builtin};
use super::engine::Cell;
use super::pane::Merger;
use super::rules::{Current, Holder, Rules, Statistic};
use crate::error::refuse;
use crate::{DabaLite, NanPolicy, Result, Stat, TwoStack, Value, Window};

/// A [`TwoStack`] or a [`DabaLite`] of a [`Stat`], on [`Value`]s of any type.
///
/// Positions count every row ever pushed, and the current row is the last one pushed.
///
/// ```
/// use twostack::live::{Queue, Row};
/// use twostack::{NanPolicy, Stat, Value};
///
/// let mut queue = Queue::two_stack(Stat::median(), NanPolicy::Omit)?;
/// for value in [9.0, 1.0, 4.0] {
///     queue.push(Row::new(value))?;
/// }
/// queue.pop();
/// assert_eq!(queue.eval()?, Value::Float(2.5));
/// # Ok::<(), twostack::Error>(())
/// ```
pub struct Queue {
    rules: Builtin,
    store: Store,
    pushed: i64,
    current: Cell,
}

enum Store {
    TwoStack(Box<TwoStack<Merger>>),
    Daba(Box<DabaLite<Merger>>),
    Bag(Bag, VecDeque<Cell>),
}

impl Store {
    fn new(rules: &Builtin, daba: bool) -> Result<Self> {
        Ok(match rules.holder() {
            Holder::Merger(merger) if daba => Self::Daba(DabaLite::new(merger).into()),
            Holder::Merger(merger) => Self::TwoStack(TwoStack::new(merger).into()),
            Holder::Bag(_) if daba => {
                refuse!(
                    Value,
                    "{} does not merge, so DABA cannot compute it; use a two-stack queue",
                    rules.stat.name()
                )
            }
            Holder::Bag(bag) => Self::Bag(bag, VecDeque::new()),
        })
    }
}

impl Queue {
    /// A queue with amortized O(1) calls; O(log n) for exact order statistics.
    pub fn two_stack(stat: Stat, nan_policy: NanPolicy) -> Result<Self> {
        Self::new(stat, nan_policy, false)
    }

    /// A queue with worst-case O(1) calls. Exact order statistics and `distinct` are refused.
    pub fn daba(stat: Stat, nan_policy: NanPolicy) -> Result<Self> {
        Self::new(stat, nan_policy, true)
    }

    fn new(stat: Stat, nan_policy: NanPolicy, daba: bool) -> Result<Self> {
        let rules = Stat::rules(stat, &Window::expanding().min_periods(0).nan_policy(nan_policy))?;
        Ok(Self { store: Store::new(&rules, daba)?, rules, pushed: 0, current: Cell::Missing })
    }

    /// Adds a row at the newer end.
    pub fn push(&mut self, row: Row) -> Result<()> {
        let row = (self.pushed, Stat::admit(&mut self.rules, row)?);
        if self.pushed == 0 {
            // The first row may have settled how the statistic is computed.
            self.store = Store::new(&self.rules, matches!(self.store, Store::Daba(_)))?;
        }
        match &mut self.store {
            Store::TwoStack(queue) => queue.push(&row),
            Store::Daba(queue) => queue.push(&row),
            Store::Bag(bag, cells) => {
                self.rules.toss(bag, &row.1, true);
                cells.push_back(row.1.clone());
            }
        }
        (self.pushed, self.current) = (self.pushed + 1, row.1);
        Ok(())
    }

    /// Drops the oldest row, and says whether there was one.
    pub fn pop(&mut self) -> bool {
        match &mut self.store {
            Store::TwoStack(queue) => queue.pop(),
            Store::Daba(queue) => queue.pop(),
            Store::Bag(bag, cells) => {
                cells.pop_front().map(|cell| self.rules.toss(bag, &cell, false)).is_some()
            }
        }
    }

    /// The result for the rows held.
    pub fn eval(&mut self) -> Result<Value> {
        let current = Current { entry: Some(&self.current), row: self.pushed - 1, inside: true };
        match &mut self.store {
            Store::TwoStack(queue) => self.rules.conclude(&queue.eval(), current),
            Store::Daba(queue) => self.rules.conclude(&queue.eval(), current),
            Store::Bag(bag, _) => self.rules.pick(bag, current),
        }
    }

    /// How many rows it holds, missing ones included.
    pub fn len(&self) -> usize {
        match &self.store {
            Store::TwoStack(queue) => queue.len(),
            Store::Daba(queue) => queue.len(),
            Store::Bag(_, cells) => cells.len(),
        }
    }

    /// Whether it holds no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The statistic that it computes.
    pub fn stat(&self) -> &Stat {
        &self.rules.stat
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Queue({}; {} rows)", self.rules.stat, self.len())
    }
}
