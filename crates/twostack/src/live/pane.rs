//! The mergeable built-in statistics as one aggregate, chosen at run time.

use std::sync::Arc;

use super::engine::{Cell, Engines, Fields, engines};
use super::rules::Append;
use crate::Aggregate;
use crate::number::Number;
use crate::stat::Method;
use crate::stat::distinct::Key;
use crate::stat::order::Order;
use crate::stat::sketch::{Buckets, DistinctSketch, QuantileSketch};

#[derive(Clone)]
pub struct Merger(Merging);

#[derive(Clone)]
enum Merging {
    Kernel(Arc<dyn Engines>),
    Distinct(u8),
    Quantile(Buckets),
}

/// The state of a run of rows. Only the part that its statistic uses is filled.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    /// How many rows it stands for, missing ones included.
    pub(super) rows: u64,
    pub(super) has_nan: bool,
    pub(super) fields: Fields,
    pub(super) distinct: DistinctSketch,
    pub(super) quantile: QuantileSketch,
}

impl Cell {
    /// The value as the distinct counts see it.
    pub(super) fn key(&self) -> Option<Key<Arc<[u8]>>> {
        match self {
            Self::Missing => None,
            Self::Nan => Some(Key::number(Number::NAN)),
            Self::Numbers(x, _) | Self::Numbered(x, _) => Some(Key::number(*x)),
            Self::Text(text) => Some(Key::Text(text.clone())),
        }
    }
}

impl Merger {
    pub(super) fn new(method: &Method) -> Option<Self> {
        Some(Self(match method {
            Method::Kernel(kernel) => Merging::Kernel(engines(kernel)),
            Method::Distinct(precision) => Merging::Distinct((*precision)?),
            Method::Order(Order::Quantile(_, buckets)) => Merging::Quantile((*buckets)?),
            Method::Order(Order::Rank) => return None,
        }))
    }
}

impl Aggregate for Merger {
    type Input = (i64, Cell);
    type State = Summary;
    type Output = Summary;

    fn empty(&self) -> Summary {
        match &self.0 {
            Merging::Kernel(kernel) => {
                Summary { fields: kernel.unit_fields(&Cell::Missing, 0), ..Summary::default() }
            }
            _ => Summary::default(),
        }
    }

    fn unit(&self, row: &(i64, Cell)) -> Summary {
        let mut summary = Summary::default();
        self.append(&mut summary, row);
        summary
    }

    fn combine(&self, older: &Summary, newer: &Summary) -> Summary {
        let both = Summary {
            rows: older.rows + newer.rows,
            has_nan: older.has_nan | newer.has_nan,
            ..Summary::default()
        };
        match &self.0 {
            Merging::Kernel(kernel) => Summary {
                fields: kernel.merge_fields(&older.fields, older.rows, &newer.fields),
                ..both
            },
            Merging::Distinct(precision) => {
                Summary { distinct: older.distinct.merged(&newer.distinct, *precision), ..both }
            }
            Merging::Quantile(_) => {
                Summary { quantile: older.quantile.merged(&newer.quantile), ..both }
            }
        }
    }

    fn finalize(&self, summary: &Summary) -> Summary {
        summary.clone()
    }
}

impl Append for Merger {
    fn append(&self, summary: &mut Summary, (at, cell): &(i64, Cell)) {
        match &self.0 {
            Merging::Kernel(kernel) if summary.rows == 0 => {
                summary.fields = kernel.unit_fields(cell, *at)
            }
            Merging::Kernel(kernel) => {
                summary.fields = kernel.merge_fields(
                    &summary.fields,
                    summary.rows,
                    &kernel.unit_fields(cell, *at),
                );
            }
            _ if matches!(cell, Cell::Missing) => {}
            Merging::Distinct(precision) => {
                cell.key()
                    .into_iter()
                    .for_each(|key| summary.distinct.insert(key.code(*precision), *precision));
            }
            Merging::Quantile(buckets) => {
                summary.quantile.insert(buckets.key(cell.numbers().0.value))
            }
        }
        summary.rows += 1;
        summary.has_nan |= matches!(cell, Cell::Nan);
    }
}
