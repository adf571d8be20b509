//! Folding ranges that the two stacks cannot follow.

use std::ops::Range;

use super::Series;
use crate::window::RowRange;

/// A segment tree, for ranges that jump about: O(log w) combines each.
pub(crate) struct Tree<S> {
    /// Node `i` covers nodes `2i` and `2i + 1`, and the rows follow the inner nodes.
    inner: Vec<S>,
    /// What to add to a row to get its node.
    offset: i64,
}

impl<S: Clone> Tree<S> {
    pub(crate) fn new(series: &impl Series<State = S>, rows: Range<i64>) -> Self {
        let count = rows.end - rows.start;
        let mut tree =
            Self { inner: vec![series.empty(); count as usize], offset: count - rows.start };
        for node in (1..count as usize).rev() {
            let mut total =
                series.combine(&tree.node(series, 2 * node), &tree.node(series, 2 * node + 1));
            series.settle(&mut total);
            tree.inner[node] = total;
        }
        tree
    }

    fn node(&self, series: &impl Series<State = S>, node: usize) -> S {
        self.inner.get(node).cloned().unwrap_or_else(|| {
            let mut unit = series.empty();
            series.append(&mut unit, node as i64 - self.offset);
            unit
        })
    }

    pub(crate) fn query(&self, series: &impl Series<State = S>, range: RowRange) -> S {
        let (mut left, mut right) =
            ((range.start + self.offset) as usize, (range.end + self.offset) as usize);
        let (mut older, mut newer) = (series.empty(), series.empty());
        while left < right {
            if left % 2 == 1 {
                older = series.combine(&older, &self.node(series, left));
            }
            if right % 2 == 1 {
                newer = series.combine(&self.node(series, right - 1), &newer);
            }
            (left, right) = (left.div_ceil(2), right / 2);
        }
        series.combine(&older, &newer)
    }
}
