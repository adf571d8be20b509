//! What a call is asked to compute.

use crate::{Column, Stat};

/// A statistic and the columns that it reads.
#[derive(Clone, Debug)]
pub struct Request<'a> {
    pub(super) stat: Stat,
    pub(super) columns: Vec<Column<'a>>,
}

impl<'a> Request<'a> {
    /// A statistic of one column.
    pub fn new(stat: Stat, values: impl Into<Column<'a>>) -> Self {
        Self::of(stat, vec![values.into()])
    }

    /// A statistic of as many columns as it [takes](Stat::inputs).
    pub fn of(stat: Stat, columns: Vec<Column<'a>>) -> Self {
        Self { stat, columns }
    }

    /// Adds the second column of `cov`, `corr`, `slope` or `weighted_mean`.
    pub fn other(mut self, other: impl Into<Column<'a>>) -> Self {
        self.columns.truncate(1);
        self.columns.push(other.into());
        self
    }
}
