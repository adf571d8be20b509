//! An owned column of text.

use std::fmt;
use std::ops::Range;

use crate::{Result, memory};

/// The texts of an [`Output`](crate::Output). A text is any bytes, and a missing one is empty.
#[derive(Clone, Default)]
pub struct Texts {
    /// Where each row's text is in `bytes`. Rows may share their bytes.
    ranges: Vec<Range<usize>>,
    bytes: Vec<u8>,
}

impl Texts {
    /// `len` empty texts.
    pub(crate) fn blank(len: usize) -> Result<Self> {
        Ok(Self { ranges: memory::filled(0..0, len)?, bytes: Vec::new() })
    }

    /// Replaces the text of a row.
    pub(crate) fn set(&mut self, row: usize, text: &[u8]) -> Result<()> {
        // Successive results are often the same text, which is then stored once.
        if !self.bytes.ends_with(text) {
            memory::reserve(&mut self.bytes, text.len())?;
            self.bytes.extend_from_slice(text);
        }
        self.ranges[row] = self.bytes.len() - text.len()..self.bytes.len();
        Ok(())
    }

    /// How many texts there are.
    pub fn len(&self) -> usize {
        self.ranges.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.ranges.is_empty()
    }

    /// The text of a row, unless that is past the end.
    pub fn get(&self, row: usize) -> Option<&[u8]> {
        self.ranges.get(row).map(|range| &self.bytes[range.clone()])
    }

    /// Each text in turn.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.ranges.iter().map(|range| &self.bytes[range.clone()])
    }
}

impl PartialEq for Texts {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl fmt::Debug for Texts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter().map(String::from_utf8_lossy)).finish()
    }
}
