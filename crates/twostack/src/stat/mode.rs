//! The commonest value. Counts are integers, so removal is exact.

use std::hash::Hash;

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;

use crate::{Result, memory};

/// The values of a window with their counts, in a tournament: a change takes O(log w).
#[derive(Clone, Debug)]
pub(crate) struct Modes<K> {
    /// The slot of each value that is held.
    slots: HashMap<K, usize>,
    /// The count and the value in each slot. A free slot has a count of 0.
    counts: Vec<(u64, K)>,
    free: Vec<usize>,
    /// The slot that wins under each node. Node `i` has the children `2i` and `2i + 1`, and the
    /// second half has a leaf for each slot.
    winners: Vec<usize>,
    len: u64,
}

impl<K> Default for Modes<K> {
    fn default() -> Self {
        let (slots, counts, free, winners, len) = Default::default();
        Self { slots, counts, free, winners, len }
    }
}

impl<K: Clone + Hash + Ord> Modes<K> {
    /// Makes room for `len` different values, or fails if there is no memory for them.
    pub(crate) fn make_room(&self, len: usize) -> Result<()> {
        if len > 2 * self.counts.capacity() { memory::probe::<[(u64, K); 8]>(len) } else { Ok(()) }
    }

    /// Adds a value, or removes one that is held.
    #[inline]
    pub(crate) fn change(&mut self, value: K, enters: bool) {
        let slot = match self.slots.entry(value) {
            Entry::Vacant(entry) => {
                let slot = self.free.pop().unwrap_or(self.counts.len());
                match self.counts.get_mut(slot) {
                    Some(free) => free.1 = entry.key().clone(),
                    None => self.counts.push((0, entry.key().clone())),
                }
                *entry.insert(slot)
            }
            Entry::Occupied(entry) if !enters && self.counts[*entry.get()].0 == 1 => {
                self.free.push(*entry.get());
                entry.remove()
            }
            Entry::Occupied(entry) => *entry.get(),
        };
        for count in [&mut self.counts[slot].0, &mut self.len] {
            *count = if enters { *count + 1 } else { *count - 1 };
        }
        if 2 * slot >= self.winners.len() {
            return self.grow();
        }
        let mut node = (self.winners.len() / 2 + slot) / 2;
        while node > 0 {
            let winner = self.play(node);
            if std::mem::replace(&mut self.winners[node], winner) == winner && winner != slot {
                return;
            }
            node /= 2;
        }
    }

    /// The slot that wins between the children of `node`.
    #[inline]
    fn play(&self, node: usize) -> usize {
        let (left, right) = (self.winners[2 * node], self.winners[2 * node + 1]);
        match (self.counts.get(left), self.counts.get(right)) {
            (Some(a), Some(b)) if (b.0 > a.0) | ((b.0 == a.0) & (b.1 < a.1)) => right,
            _ => left,
        }
    }

    #[cold]
    fn grow(&mut self) {
        let leaves = self.counts.len().next_power_of_two();
        self.winners = (0..leaves).chain(0..leaves).collect();
        for node in (1..leaves).rev() {
            self.winners[node] = self.play(node);
        }
    }

    /// The least of the commonest values, if there are `least` values or more. That is at least 1.
    #[inline]
    pub(crate) fn mode(&self, least: u64) -> Option<&K> {
        (self.len >= least).then(|| &self.counts[self.winners[1]].1)
    }
}
