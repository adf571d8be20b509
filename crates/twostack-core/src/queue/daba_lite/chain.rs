//! A double-ended queue whose every operation takes constant time in the worst case.

use alloc::collections::{LinkedList, VecDeque};
use core::fmt;
use core::hint::cold_path;

/// A linked list of bounded chunks. No call moves, frees or allocates more than a chunk, and
/// there is no directory to outgrow.
///
/// No chunk is empty, except that an emptied chain keeps its last one to use again.
#[derive(Clone)]
pub struct Chain<T> {
    chunks: LinkedList<VecDeque<T>>,
}

impl<T> Chain<T> {
    /// The most items in a chunk: about a page of them. Unit tests cross more seams with fewer.
    const CHUNK_LEN: usize = match size_of::<T>() {
        _ if cfg!(test) => 4,
        size @ 1..=512 => (4096 / size).next_power_of_two(),
        _ => 8,
    };

    pub fn new() -> Self {
        Self { chunks: LinkedList::new() }
    }

    #[inline]
    pub fn front(&self) -> Option<&T> {
        self.chunks.front()?.front()
    }

    #[inline]
    pub fn back(&self) -> Option<&T> {
        self.chunks.back()?.back()
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.chunks.iter().flatten()
    }

    #[inline]
    pub fn push_front(&mut self, item: T) {
        match self.chunks.front_mut() {
            Some(chunk) if chunk.len() < Self::CHUNK_LEN => chunk.push_front(item),
            _ => self.push_front_chunk(item),
        }
    }

    #[inline]
    pub fn push_back(&mut self, item: T) {
        match self.chunks.back_mut() {
            Some(chunk) if chunk.len() < Self::CHUNK_LEN => chunk.push_back(item),
            _ => self.push_back_chunk(item),
        }
    }

    #[cold]
    fn push_front_chunk(&mut self, item: T) {
        self.chunks.push_front(self.chunk_of(item));
    }

    #[cold]
    fn push_back_chunk(&mut self, item: T) {
        self.chunks.push_back(self.chunk_of(item));
    }

    /// A chain's first chunk starts small, so that a short chain takes little memory.
    fn chunk_of(&self, item: T) -> VecDeque<T> {
        let capacity = if self.chunks.is_empty() { 1 } else { Self::CHUNK_LEN };
        let mut chunk = VecDeque::with_capacity(capacity);
        chunk.push_back(item);
        chunk
    }

    #[inline]
    pub fn pop_front(&mut self) -> Option<T> {
        let chunk = self.chunks.front_mut()?;
        let item = chunk.pop_front();
        if chunk.is_empty() && self.chunks.len() > 1 {
            cold_path();
            self.chunks.pop_front();
        }
        item
    }

    #[inline]
    pub fn pop_back(&mut self) -> Option<T> {
        let chunk = self.chunks.back_mut()?;
        let item = chunk.pop_back();
        if chunk.is_empty() && self.chunks.len() > 1 {
            cold_path();
            self.chunks.pop_back();
        }
        item
    }

    /// Moves every item of `other` to the back of this chain, which must not be empty.
    pub fn append(&mut self, other: &mut Self) {
        if other.iter().nth(Self::CHUNK_LEN / 4).is_some() {
            self.chunks.append(&mut other.chunks);
        } else {
            // `other` keeps its chunk, so that a small window runs without allocating.
            while let Some(item) = other.pop_front() {
                self.push_back(item);
            }
        }
    }

    #[cfg(test)]
    pub fn check_invariants(&self) {
        for chunk in &self.chunks {
            assert!(chunk.len() <= Self::CHUNK_LEN);
            assert!(!chunk.is_empty() || self.chunks.len() == 1);
        }
        // Only the two ends, and the two sides of an `append`, may be short of full.
        let short_chunks = 4;
        assert!(self.chunks.len() <= self.iter().count() / Self::CHUNK_LEN + short_chunks);
    }
}

impl<T: fmt::Debug> fmt::Debug for Chain<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}
