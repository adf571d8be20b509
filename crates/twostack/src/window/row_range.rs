//! The rows of one window, and the search for its edges.

/// The rows of one window, and where its two stacks meet.
///
/// ```text
/// start                 split                  end
///   | suffix totals ...   | running total ...   |
/// ```
///
/// The split is anchored to row numbers or times, never to history. So threads, partitions, live
/// windows and restored snapshots all add in the same order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RowRange {
    pub(crate) start: i64,
    pub(crate) split: i64,
    pub(crate) end: i64,
}

impl RowRange {
    /// The range, put in order. An empty one stays at its end.
    #[inline(always)]
    pub(crate) fn new(start: i64, split: i64, end: i64) -> Self {
        let start = start.min(end);
        Self { start, split: split.max(start).min(end), end }
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        (self.end - self.start) as usize
    }
}

/// The first index in `range` whose value is at least `limit`, for values in order. The search starts
/// at `near`, and takes the logarithm of the distance from there.
#[inline(always)]
pub(crate) fn seek<T: Ord>(
    value: impl Fn(usize) -> T,
    range: std::ops::Range<usize>,
    near: usize,
    limit: T,
) -> usize {
    // The answer is in `low..=high`. Gallop until that is so, and then halve.
    let near = near.clamp(range.start, range.end);
    let (mut low, mut high, mut stride) = (near, near, 1);
    while high < range.end && value(high) < limit {
        (low, high, stride) = (high + 1, (high + stride).min(range.end), stride * 2);
    }
    if high == near {
        while low > range.start && value(low - 1) >= limit {
            (low, high, stride) =
                (low.saturating_sub(stride).max(range.start), low - 1, stride * 2);
        }
    }
    while low < high {
        let middle = low.midpoint(high);
        (low, high) = if value(middle) < limit { (middle + 1, high) } else { (low, middle) };
    }
    low
}
