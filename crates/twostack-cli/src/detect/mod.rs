//! All guessing about how an input is written: its format and header, its character set, its
//! decimal mark and the form of its times.
//!
//! Each guess has a flag that states the answer. Where the input could be read in two ways, the
//! guess ends in an error or a note that names that flag.

pub mod advice;
pub mod charset;
pub mod layout;
pub mod marks;
pub mod times;

use std::ops::ControlFlow;

use crate::error::Result;
use crate::record::Record;

/// The rows of an input that have not been read yet, which may settle a guess.
pub trait LookAhead {
    /// Shows `visit` the coming rows, which stay unread: those in memory or, if `far`, all of a file
    /// and what a pipe gives soon.
    fn look_ahead(
        &mut self,
        far: bool,
        visit: &mut dyn FnMut(&Record) -> ControlFlow<()>,
    ) -> Result<()>;

    /// Whether all that is left of the input is in memory or on disk.
    fn is_all_there(&self) -> bool;

    fn delimiter(&self) -> Option<u8>;
}

/// What the file at hand has shown about how it is written, and what earlier files showed.
#[derive(Clone, Copy, Debug)]
pub struct Settled<T> {
    pub here: Option<T>,
    pub before: Option<T>,
}

impl<T> Default for Settled<T> {
    fn default() -> Self {
        Self { here: None, before: None }
    }
}

impl<T: Copy> Settled<T> {
    pub fn next_file(&mut self) {
        self.before = self.here.take().or(self.before);
    }
}
