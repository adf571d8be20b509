//! The order in which rows are worked on: series by series, and within each, group by group.
//!
//! A row's index in that order is its *place*. Each group is then a run of places, and the engines
//! need not know that there are groups.

use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::OnceLock;

use hashbrown::HashMap;

use super::column::{Cell, Column};
use super::threads::Workers;
use crate::Result;
use crate::error::refuse;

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

/// An id for each row, and how many ids there are.
struct Ids(Vec<u32>, usize);

/// A key of a group. Short text is held in place, so that comparing it needs no second lookup.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Label<'a> {
    Packed(u64, u64),
    Long(&'a [u8]),
}

impl Hash for Label<'_> {
    #[inline(always)]
    fn hash<H: Hasher>(&self, state: &mut H) {
        match *self {
            Self::Packed(low, high) => state.write_u128(u128::from(low) | u128::from(high) << 64),
            Self::Long(text) => state.write(text),
        }
    }
}

impl<'a> Label<'a> {
    /// A column has one type, so only its nulls need a tag of their own.
    #[inline(always)]
    fn of(cell: Cell<'a>) -> Self {
        let text = match cell {
            Cell::Null => return Self::Packed(0, 1 << 63),
            Cell::Number(number) => {
                let number = number.canonical();
                return Self::Packed(number.value.to_bits(), (number.excess as i16 as u16).into());
            }
            Cell::Text(text) => text,
        };
        // Two reads that may overlap cover any length without a loop.
        let len = text.len();
        let (low, high) =
            match (text.first_chunk(), text.last_chunk(), text.first_chunk(), text.last_chunk()) {
                _ if len > 15 => return Self::Long(text),
                (Some(first), Some(last), ..) => {
                    (u64::from_le_bytes(*first), u64::from_le_bytes(*last) >> 8)
                }
                (.., Some(first), Some(last)) => {
                    (u32::from_le_bytes(*first).into(), u32::from_le_bytes(*last).into())
                }
                _ if len == 0 => (0, 0),
                _ => (u32::from_le_bytes([text[0], text[len / 2], text[len - 1], 0]).into(), 0),
            };
        Self::Packed(low, high | (len as u64) << 56)
    }
}

/// Numbers the keys in the order of their first rows. Each thread numbers its own part, and the
/// later parts are then renumbered to follow the first.
fn identify<K: Copy + Hash + Eq + Send>(
    rows: usize,
    workers: &Workers<'_>,
    key: impl Fn(usize) -> K + Sync,
) -> Result<Ids> {
    #[inline(always)]
    fn id<K: Hash + Eq>(known: &mut HashMap<K, u32>, key: K) -> u32 {
        let next = known.len() as u32;
        known.get(&key).copied().unwrap_or_else(|| *known.entry(key).or_insert(next))
    }
    let mut ids = vec![0; rows];
    let size = workers.parts(rows, 1 << 16)[0].len().max(1);
    let parts =
        workers.each(ids.chunks_mut(size).enumerate().collect(), |(part, ids), pulse| {
            let mut known = HashMap::new();
            for (offset, slot) in ids.iter_mut().enumerate() {
                *slot = id(&mut known, key(part * size + offset));
                pulse.beat(1)?;
            }
            Ok((known, ids))
        })?;
    let mut parts = parts.into_iter();
    let mut known = parts.next().map(|(known, _)| known).unwrap_or_default();
    for (own, ids) in parts {
        let mut keys: Vec<Option<K>> = vec![None; own.len()];
        own.into_iter().for_each(|(key, id)| keys[id as usize] = Some(key));
        let renumbered: Vec<u32> =
            keys.into_iter().flatten().map(|key| id(&mut known, key)).collect();
        ids.iter_mut().for_each(|id| *id = renumbered[*id as usize]);
    }
    let count = known.len();
    Ok(Ids(ids, count))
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
            let own = identify(rows, workers, |row| Label::of(column.cell(row)))?;
            grouping = Some(match grouping {
                None => own,
                Some(outer) => identify(rows, workers, |row| {
                    u64::from(outer.0[row]) << 32 | u64::from(own.0[row])
                })?,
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
        let mut arranged = vec![T::default(); len];
        for (series, slots) in arranged.chunks_mut(self.rows.max(1)).enumerate() {
            for (row, &place) in places.iter().enumerate() {
                slots[place as usize] = value(series * self.rows + row);
            }
        }
        arranged
    }

    /// The results of rows 0, `step`, 2 `step`, ... of each series, back in the input's order.
    pub(super) fn restore<T>(&self, step: usize, mut result: impl FnMut(usize) -> T) -> Vec<T> {
        let mut restored =
            Vec::with_capacity(self.len / self.rows.max(1) * self.rows.div_ceil(step));
        for base in (0..self.len).step_by(self.rows.max(1)) {
            match self.places() {
                Some(places) => restored.extend(
                    places.iter().step_by(step).map(|&place| result(base + place as usize)),
                ),
                None => restored.extend((base..base + self.rows).step_by(step).map(&mut result)),
            }
        }
        restored
    }
}
