//! The rows that a live window holds, and their times.

use std::collections::VecDeque;
use std::ops::Range;

use crate::window::{RowRange, TimeRange, seek};

/// The latest items of a sequence, under their numbers in the whole of it.
#[derive(Clone, Debug)]
pub struct Ring<T> {
    items: VecDeque<T>,
    start: i64,
}

impl<T> Ring<T> {
    #[inline(always)]
    pub(super) fn held(&self) -> Range<i64> {
        self.start..self.start + self.items.len() as i64
    }

    #[inline(always)]
    pub(super) fn get(&self, row: i64) -> &T {
        &self.items[(row - self.start) as usize]
    }

    #[inline(always)]
    pub(super) fn last(&self) -> Option<&T> {
        self.items.back()
    }

    pub(super) fn last_mut(&mut self) -> Option<&mut T> {
        self.items.back_mut()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &T> {
        self.items.iter()
    }
}

/// Rows or panes, with a key for each if the window is over times.
#[derive(Clone, Debug)]
pub(super) struct Frame<T> {
    pub rows: Ring<T>,
    pub keys: VecDeque<i128>,
    /// The last span found, from which the next search starts.
    near: RowRange,
}

impl<T> Frame<T> {
    /// An empty frame whose first row will have the number `start`.
    pub(super) fn new(start: i64) -> Self {
        Self {
            rows: Ring { items: VecDeque::new(), start },
            keys: VecDeque::new(),
            near: RowRange::default(),
        }
    }

    #[inline(always)]
    pub(super) fn end(&self) -> i64 {
        self.rows.held().end
    }

    #[inline(always)]
    pub(super) fn key(&self, row: i64) -> i128 {
        self.keys[(row - self.rows.start) as usize]
    }

    #[inline(always)]
    pub(super) fn push(&mut self, item: T, key: Option<i128>) {
        self.rows.items.push_back(item);
        if let Some(key) = key {
            self.keys.push_back(key);
        }
    }

    /// Takes back the rows from `end` on.
    pub(super) fn truncate(&mut self, end: i64) {
        let len = (end - self.rows.start) as usize;
        self.rows.items.truncate(len);
        self.keys.truncate(len);
    }

    /// Drops the oldest rows for as long as `is_stale` holds of a row's number and key, but never
    /// the newest, which stays the current row.
    #[inline(always)]
    pub(super) fn evict(&mut self, is_stale: impl Fn(i64, Option<&i128>) -> bool) {
        while self.rows.items.len() > 1 && is_stale(self.rows.start, self.keys.front()) {
            self.rows.items.pop_front();
            self.keys.pop_front();
            self.rows.start += 1;
        }
        let room = 2 * self.rows.items.len() + 16;
        if self.rows.items.capacity() > 4 * room {
            self.rows.items.shrink_to(room);
            self.keys.shrink_to(room);
        }
    }

    /// The rows within `reach`, for keys that are in order.
    #[inline(always)]
    pub(super) fn locate(&mut self, reach: &TimeRange) -> RowRange {
        let start = self.rows.start;
        let find = |near: i64, key: i128| {
            start
                + seek(
                    |index| self.keys[index],
                    0..self.keys.len(),
                    (near - start).max(0) as usize,
                    key,
                ) as i64
        };
        self.near = RowRange::new(
            find(self.near.start, reach.first),
            find(self.near.split, reach.anchor),
            find(self.end(), reach.last + 1),
        );
        self.near
    }
}
