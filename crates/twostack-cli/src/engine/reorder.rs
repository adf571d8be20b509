//! The rows that `--lateness` holds back, in a stable order by time.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Lateness, Stamp};
use crate::convert::Item;
use crate::error::{Error, Result};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Reorder {
    /// By the rank of the time, then by arrival.
    rows: BTreeMap<(i128, u64), Item>,
    arrivals: u64,
    pub newest: Option<Stamp>,
    /// The time of the last row passed on.
    released: Option<Stamp>,
}

impl Reorder {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn hold(&mut self, item: &Item, lateness: Option<Lateness>) -> Result<()> {
        let Some(time) = item.time else { return Err(Error::row("the row has no time")) };
        let newest = self.newest.filter(|&newest| newest > time).unwrap_or(time);
        if time < horizon(newest, lateness) {
            let limit = newest.since(time);
            return Err(Error::row(format_args!(
                "the row is {limit} behind the latest one, too late to be sorted into place; \
                 --lateness {limit} would take it"
            )));
        }
        if let Some(released) = self.released.filter(|&released| time < released) {
            return Err(Error::row(format_args!(
                "the row is {} behind one that is already written, too late to be sorted into \
                 place; start again with --lateness {} and without --finish",
                released.since(time),
                newest.since(time),
            )));
        }
        self.newest = Some(newest);
        self.rows.insert((rank(time), self.arrivals), item.clone());
        self.arrivals += 1;
        Ok(())
    }

    pub fn release(&mut self, horizon: Option<Stamp>) -> Option<Item> {
        let first = self.rows.first_entry()?;
        let item = horizon.is_none_or(|end| first.key().0 <= rank(end)).then(|| first.remove())?;
        self.released = item.time;
        Some(item)
    }
}

/// The earliest time that a row may have once one has come at `newest`.
pub fn horizon(newest: Stamp, lateness: Option<Lateness>) -> Stamp {
    match (newest, lateness) {
        (Stamp::Nanos(time), Some(Lateness::Nanos(by))) => Stamp::Nanos(time.saturating_sub(by)),
        (Stamp::Int(time), Some(Lateness::Number(by))) => {
            Stamp::Int(time.saturating_sub(by as i64))
        }
        // Rounded down, so that the limit that an error suggests is enough.
        (Stamp::Float(time), Some(Lateness::Number(by))) if by > 0.0 => {
            Stamp::Float((time - by.next_up()).next_down())
        }
        _ => newest,
    }
}

/// An integer that sorts as the time does.
fn rank(time: Stamp) -> i128 {
    match time {
        Stamp::Nanos(nanos) => nanos,
        Stamp::Int(time) => time.into(),
        Stamp::Float(time) if time < 0.0 => -i128::from(time.abs().to_bits()),
        Stamp::Float(time) => time.abs().to_bits().into(),
    }
}
