//! Numbers the groups of a key column, in the order of their first rows.

use std::hash::Hash;

use hashbrown::HashMap;

use super::threads::Workers;
use crate::Result;
use crate::column::{Cell, Column};
use crate::simd::{Cpu, large_vec};
use crate::value::Type;

/// An id for each row, and how many ids there are.
#[derive(Default)]
pub(super) struct Ids(pub Vec<u32>, pub usize);

impl Ids {
    pub(super) fn of(column: &Column<'_>, cpu: Cpu, workers: &Workers<'_>) -> Result<Self> {
        let rows = column.len();
        if matches!(column.kind(), Type::Int | Type::UInt | Type::Bool) {
            let magnitude = column.magnitude(cpu);
            if magnitude <= rows as u64 + 1024 {
                return Ok(Self::by_table(column, cpu, magnitude as usize));
            }
        }
        let text =
            |row| Some(if let Cell::Text(text) = column.cell(row) { Some(text) } else { None });
        let short = Self::by_hash(
            rows,
            workers,
            #[inline(always)]
            |row| packed(column.cell(row)),
        )?;
        short.map_or_else(|| Self::by_hash(rows, workers, text).map(Option::unwrap_or_default), Ok)
    }

    /// The groups of rows that agree in both ids.
    pub(super) fn split_by(&self, inner: &Self, workers: &Workers<'_>) -> Result<Self> {
        let pair = |row: usize| Some(u64::from(self.0[row]) << 32 | u64::from(inner.0[row]));
        Ok(Self::by_hash(self.0.len(), workers, pair)?.unwrap_or_default())
    }

    /// For integers no larger than `magnitude`, which index a table.
    fn by_table(column: &Column<'_>, cpu: Cpu, magnitude: usize) -> Self {
        // Each entry is an id plus one. Nulls have the first.
        let (mut table, mut count) = (vec![0_u32; 2 * magnitude + 2], 0);
        let (mut ids, mut floats) = (large_vec(column.len()), [0.0; 512]);
        while ids.len() < column.len() {
            let floats = &mut floats[..(column.len() - ids.len()).min(512)];
            column.read(cpu, ids.len()..ids.len() + floats.len(), floats);
            ids.extend(floats.iter().map(|key| {
                let entry = &mut table[(key + (magnitude + 1) as f64) as i64 as usize];
                if *entry == 0 {
                    count += 1;
                    *entry = count;
                }
                *entry - 1
            }));
        }
        Self(ids, count as usize)
    }

    /// Each thread numbers its own part, and the later parts are then renumbered to follow the
    /// first. It gives up if `key` has none for some row.
    fn by_hash<K: Copy + Hash + Eq + Send>(
        rows: usize,
        workers: &Workers<'_>,
        key: impl Fn(usize) -> Option<K> + Sync,
    ) -> Result<Option<Self>> {
        let mut ids = large_vec(rows);
        ids.resize(rows, 0);
        let size = workers.parts(rows, 1 << 16)[0].len().max(1);
        let parts =
            workers.each(ids.chunks_mut(size).enumerate().collect(), |(part, ids), pulse| {
                let (mut known, mut row) = (Known::default(), part * size);
                for block in ids.chunks_mut(1024) {
                    for slot in block {
                        let Some(key) = key(row) else { return Ok(None) };
                        (*slot, row) = (known.id(key), row + 1);
                    }
                    pulse.beat(1024)?;
                }
                Ok(Some((known, ids)))
            })?;
        let Some(mut parts) = parts.into_iter().collect::<Option<Vec<_>>>().map(Vec::into_iter)
        else {
            return Ok(None);
        };
        let mut known = parts.next().map(|(known, _)| known).unwrap_or_default();
        for (own, ids) in parts {
            let mut keys: Vec<Option<K>> = vec![None; own.0.len()];
            own.0.into_iter().for_each(|(key, id)| keys[id as usize] = Some(key));
            let renumbered: Vec<u32> =
                keys.into_iter().flatten().map(|key| known.id(key)).collect();
            ids.iter_mut().for_each(|id| *id = renumbered[*id as usize]);
        }
        let count = known.0.len();
        Ok(Some(Self(ids, count)))
    }
}

/// The id of each key so far.
struct Known<K>(HashMap<K, u32>);

impl<K> Default for Known<K> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<K: Copy + Hash + Eq> Known<K> {
    #[inline(always)]
    fn id(&mut self, key: K) -> u32 {
        self.0.get(&key).copied().unwrap_or_else(|| self.add(key))
    }

    #[cold]
    fn add(&mut self, key: K) -> u32 {
        let id = self.0.len() as u32;
        self.0.insert(key, id);
        id
    }
}

/// A key as one integer, so that comparing it needs no second lookup; `None` for text of over 15
/// bytes. A column has one type, so only its nulls need a tag of their own.
#[inline(always)]
fn packed(cell: Cell<'_>) -> Option<u128> {
    let text = match cell {
        Cell::Null => return Some(1 << 127),
        Cell::Number(number) => return Some(number.canonical().order() as u128),
        Cell::Text(text) => text,
    };
    // Two reads that may overlap cover any length without a loop.
    let len = text.len();
    let (low, high) =
        match (text.first_chunk(), text.last_chunk(), text.first_chunk(), text.last_chunk()) {
            _ if len > 15 => return None,
            (Some(first), Some(last), ..) => {
                (u64::from_le_bytes(*first), u64::from_le_bytes(*last) >> 8)
            }
            (.., Some(first), Some(last)) => {
                (u32::from_le_bytes(*first).into(), u32::from_le_bytes(*last).into())
            }
            _ if len == 0 => (0, 0),
            _ => (u32::from_le_bytes([text[0], text[len / 2], text[len - 1], 0]).into(), 0),
        };
    Some(u128::from(low) | u128::from(high | (len as u64) << 56) << 64)
}
