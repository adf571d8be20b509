//! Distinct counts that follow a window row by row. Counts are integers, so removal is exact.

use std::hash::Hash;

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;

use crate::number::Number;
use crate::stat::sketch::{Code, Registers, hash_number, hash_text};

/// A value as the distinct counts see it. Equal numbers are one key: 0 and -0, and every NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Key<T> {
    Number(u64, i16),
    Text(T),
}

impl<T: AsRef<[u8]>> Key<T> {
    #[inline]
    pub(crate) fn number(number: Number) -> Self {
        let Number { value, rounding_error } = number.canonical();
        Self::Number(value.to_bits(), rounding_error as i16)
    }

    pub(crate) fn code(&self, precision: u8) -> Code {
        let hash = match self {
            &Self::Number(bits, rounding_error) => hash_number(Number {
                value: f64::from_bits(bits),
                rounding_error: rounding_error.into(),
            }),
            Self::Text(text) => hash_text(text.as_ref()),
        };
        Code::new(hash, precision)
    }
}

/// Counts `key` once more or once less, and says whether that made it appear or vanish.
#[inline]
fn count<K: Hash + Eq>(counts: &mut HashMap<K, u64>, key: K, enters: bool) -> bool {
    match counts.entry(key) {
        Entry::Vacant(entry) => _ = entry.insert(1),
        Entry::Occupied(entry) if !enters && *entry.get() == 1 => _ = entry.remove(),
        Entry::Occupied(mut entry) => {
            *entry.get_mut() = if enters { entry.get() + 1 } else { entry.get() - 1 };
            return false;
        }
    }
    true
}

/// The values in a window, as far as a distinct count needs them.
#[derive(Clone, Debug)]
pub(crate) enum Distinct<T> {
    Exact(HashMap<Key<T>, u64>),
    Sketched(SlidingSketch),
}

/// A HyperLogLog that can forget. It counts the rows at each rank of each register, so its size is
/// bounded by the sketch's, whatever the window's.
#[derive(Clone, Debug, Default)]
pub(crate) struct SlidingSketch {
    precision: u8,
    rows: HashMap<Code, u64>,
    /// For each register in use, a bit for each rank that has rows.
    ranks: HashMap<u32, u64>,
    registers: Registers,
    estimate: Option<u64>,
}

impl<T: AsRef<[u8]> + Hash + Eq> Distinct<T> {
    /// An exact count, or an estimate of the given precision.
    pub(crate) fn new(precision: Option<u8>) -> Self {
        match precision {
            None => Self::Exact(HashMap::new()),
            Some(precision) => {
                Self::Sketched(SlidingSketch { precision, ..SlidingSketch::default() })
            }
        }
    }

    /// Makes room for one more value, or fails if there is no memory for it.
    #[inline]
    pub(crate) fn make_room(&mut self) -> crate::Result<()> {
        let Self::Exact(counts) = self else { return Ok(()) };
        counts.try_reserve(1).map_err(|_| crate::memory::exhausted::<(Key<T>, u64)>(counts.len()))
    }

    /// Adds a value, or removes one that is held.
    #[inline]
    pub(crate) fn change(&mut self, key: Key<T>, enters: bool) {
        match self {
            Self::Exact(counts) => _ = count(counts, key, enters),
            Self::Sketched(sketch) => sketch.change(key.code(sketch.precision), enters),
        }
    }

    #[inline]
    pub(crate) fn count(&mut self) -> u64 {
        match self {
            Self::Exact(counts) => counts.len() as u64,
            Self::Sketched(SlidingSketch { estimate, registers, precision, .. }) => {
                *estimate.get_or_insert_with(|| registers.estimate(*precision))
            }
        }
    }
}

impl SlidingSketch {
    fn change(&mut self, code: Code, enters: bool) {
        if !count(&mut self.rows, code, enters) {
            return;
        }
        let register = code.register() as u32;
        let ranks = self.ranks.entry(register).or_default();
        let highest = |ranks: u64| Registers::one(ranks.checked_ilog2().unwrap_or(0) as u8);
        let before = highest(*ranks);
        *ranks ^= 1 << code.rank();
        let after = highest(*ranks);
        if *ranks == 0 {
            self.ranks.remove(&register);
        }
        if before != after {
            (self.registers, self.estimate) = (self.registers.changed(after, before), None);
        }
    }
}
