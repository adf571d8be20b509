//! The order in which rows are worked on: series by series, and within each, group by group.
//!
//! A row's index in that order is its *place*. Each group is then a run of places, and the engines
//! need not know that there are groups.

use std::ops::Range;
use std::sync::OnceLock;

use super::keys::Ids;
use super::threads::Workers;
use crate::Result;
use crate::column::Column;
use crate::error::refuse;
use crate::simd::{Cpu, fill_in_parts, large_vec, prefetch};

pub(super) struct Layout {
    /// Rows in all, and in one series.
    pub len: usize,
    pub rows: usize,
    groups: Option<Groups>,
}

/// The groups of one series, in the order in which they first appear.
struct Groups {
    /// The first place of each group, and then the end of the last.
    starts: Vec<u32>,
    place_of: Vec<u32>,
    row_at: OnceLock<Vec<u32>>,
}

impl Groups {
    /// A counting sort, which keeps each group's rows in order.
    fn new(Ids(mut ids, count): Ids) -> Self {
        let mut starts = vec![0_u32; count + 1];
        ids.iter().for_each(|&id| starts[id as usize + 1] += 1);
        (0..count).for_each(|id| starts[id + 1] += starts[id]);
        let mut next = starts.clone();
        for id in &mut ids {
            let place = &mut next[*id as usize];
            (*id, *place) = (*place, *place + 1);
        }
        Self { starts, place_of: ids, row_at: OnceLock::new() }
    }
}

impl Layout {
    /// `len` values in series of `rows` rows, grouped by `keys`.
    pub(super) fn new(
        len: usize,
        rows: usize,
        keys: &[Column<'_>],
        cpu: Cpu,
        workers: &Workers<'_>,
    ) -> Result<Self> {
        let mut grouping: Option<Ids> = None;
        for column in keys {
            if column.len() != rows {
                refuse!(
                    Value,
                    "by has {} rows but the data has {rows}; their lengths must be equal",
                    column.len()
                );
            }
            if u32::try_from(rows).is_err() {
                refuse!(
                    Value,
                    "by takes fewer than 2^32 rows, but there are {rows}; split the data by key"
                );
            }
            let own = Ids::of(column, cpu, workers)?;
            grouping = Some(match grouping {
                None => own,
                Some(outer) => outer.split_by(&own, workers)?,
            });
        }
        Ok(Self { len, rows, groups: grouping.map(Groups::new) })
    }

    pub(super) fn is_grouped(&self) -> bool {
        self.groups.is_some()
    }

    /// How many groups there are in all the series together.
    pub(super) fn group_count(&self) -> usize {
        self.len / self.rows.max(1)
            * self.groups.as_ref().map_or(1, |groups| groups.starts.len() - 1)
    }

    /// Each group that meets `places`, and the part of `places` that is in it.
    pub(super) fn groups(
        &self,
        places: Range<usize>,
    ) -> impl Iterator<Item = (Range<i64>, Range<i64>)> {
        let starts = self.groups.as_ref().map(|groups| groups.starts.as_slice());
        let mut base = places.start - places.start % self.rows.max(1);
        let mut index = starts.map_or(0, |starts| {
            starts.partition_point(|&start| base + start as usize <= places.start) - 1
        });
        let mut next = places.start;
        std::iter::from_fn(move || {
            if next >= places.end {
                return None;
            }
            let (start, end) = starts.map_or((0, self.rows), |starts| {
                (starts[index] as usize, starts[index + 1] as usize)
            });
            let group = (base + start) as i64..(base + end) as i64;
            let part = next as i64..group.end.min(places.end as i64);
            next = base + end;
            (base, index) = if end == self.rows { (next, 0) } else { (base, index + 1) };
            Some((group, part))
        })
    }

    /// The place in its series of each row of a series, if there are groups.
    pub(super) fn places(&self) -> Option<&[u32]> {
        self.groups.as_ref().map(|groups| groups.place_of.as_slice())
    }

    /// The index in the input of the value at `place`.
    #[inline]
    pub(super) fn index_at(&self, place: usize) -> usize {
        let Some(groups) = &self.groups else { return place };
        let row_at = groups.row_at.get_or_init(|| self.arrange(self.rows, |row| row as u32));
        let within = if self.len == self.rows { place } else { place % self.rows };
        place - within + row_at[within] as usize
    }

    /// The first `len` values, of whole series, put in their places.
    pub(super) fn arrange<T: Copy + Default>(
        &self,
        len: usize,
        value: impl Fn(usize) -> T,
    ) -> Vec<T> {
        let Some(places) = self.places() else { return (0..len).map(value).collect() };
        let mut arranged = large_vec(len);
        arranged.resize(len, T::default());
        for (series, slots) in arranged.chunks_mut(self.rows.max(1)).enumerate() {
            for (row, &place) in places.iter().enumerate() {
                fetch_after(slots, place);
                slots[place as usize] = value(series * self.rows + row);
            }
        }
        arranged
    }

    /// The results of rows 0, `step`, 2 `step`, ... of each series, back in the input's order.
    pub(super) fn restore<T>(&self, step: usize, mut result: impl FnMut(usize) -> T) -> Vec<T> {
        let mut restored = large_vec(self.len / self.rows.max(1) * self.rows.div_ceil(step));
        for base in (0..self.len).step_by(self.rows.max(1)) {
            match self.places() {
                Some(places) if step == 1 => {
                    restored.extend(places.iter().map(|&place| result(base + place as usize)))
                }
                Some(places) => restored.extend(
                    places.iter().step_by(step).map(|&place| result(base + place as usize)),
                ),
                None => restored.extend((base..base + self.rows).step_by(step).map(&mut result)),
            }
        }
        restored
    }

    /// The same for results that are at hand, which threads can share.
    pub(super) fn restore_all<T: Copy + Send + Sync>(
        &self,
        step: usize,
        results: &[T],
        workers: &Workers<'_>,
    ) -> Result<Vec<T>> {
        let Some(places) = self.places().filter(|_| step == 1 && self.len == self.rows) else {
            return Ok(self.restore(step, |place| results[place]));
        };
        let parts = workers.parts(self.len, 100_000);
        let (mut restored, _) = fill_in_parts(1, &parts, |slots| {
            let tasks = slots.into_iter().flatten().zip(&parts).collect();
            workers.each(tasks, |(mut slots, rows), _| {
                slots.extend(&places[rows.clone()], |place| {
                    fetch_after(results, place);
                    results[place as usize]
                });
                Ok(())
            })
        })?;
        Ok(restored.remove(0))
    }
}

/// Fetches the cache line that the group at `place` needs next. A CPU follows only a few groups.
#[inline(always)]
fn fetch_after<T>(values: &[T], place: u32) {
    prefetch(values.as_ptr().wrapping_add(place as usize).addr().wrapping_add(64));
}
