//! The rank of the current row.

use std::ops::Range;

use super::super::options::{StatOption, truth};
use crate::error::words;

/// The rank that equal values share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tied {
    Average,
    Least,
    Greatest,
}

words!(Tied, "method", Average = "average", Least = "min", Greatest = "max");

pub(crate) const METHOD: StatOption<Tied> = StatOption {
    name: "method",
    default: Tied::Average,
    read: str::parse,
    write: |method| (method != Tied::Average).then(|| method.to_string()),
};
pub(crate) const ASCENDING: StatOption<bool> = truth!("ascending", true);
pub(crate) const PCT: StatOption<bool> = truth!("pct", false);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Rank {
    pub method: Tied,
    pub ascending: bool,
    /// Whether the rank is given as a fraction of the count.
    pub pct: bool,
}

impl Rank {
    /// The rank, from 1, of the values at the places `ties` among `count` in ascending order.
    #[inline(always)]
    pub(super) fn of(self, ties: Range<u64>, count: u64) -> f64 {
        let ties = if self.ascending { ties } else { count - ties.end..count - ties.start };
        let twice = match self.method {
            Tied::Average => ties.start + 1 + ties.end,
            Tied::Least => 2 * (ties.start + 1),
            Tied::Greatest => 2 * ties.end,
        };
        let rank = twice as i64 as f64 * 0.5;
        if self.pct { rank / count as i64 as f64 } else { rank }
    }
}
