//! The options of a window that are a choice among words.

use crate::error::words;

/// Which ends of a window belong to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Closed {
    /// `(t - d, t]`
    #[default]
    Right,
    /// `[t - d, t)`
    Left,
    /// `[t - d, t]`
    Both,
    /// `(t - d, t)`
    Neither,
}

words!(
    Closed,
    "closed",
    Right = "right",
    Left = "left",
    Both = "both",
    Neither = "neither" | "none"
);

impl Closed {
    pub(crate) fn left(self) -> bool {
        matches!(self, Self::Left | Self::Both)
    }

    pub(crate) fn right(self) -> bool {
        matches!(self, Self::Right | Self::Both)
    }
}

/// What a window that ends at the current time does with later rows at that same time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ties {
    /// It ends at the current row, as a live stream must.
    #[default]
    Row,
    /// It holds them too, as SQL's `RANGE` does.
    Include,
}

words!(Ties, "ties", Row = "row", Include = "include");

/// What a NaN in the data means.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum NanPolicy {
    /// It is missing, like a null.
    #[default]
    Omit,
    /// It is a value, and makes the results of its windows NaN. The counts count it.
    Propagate,
}

words!(NanPolicy, "nan_policy", Omit = "omit", Propagate = "propagate");
