//! The snapshot format, which `docs/snapshots.md` describes.
//!
//! A snapshot holds a definition, a position, and rows, totals or panes, but no cache. Restoring
//! checks every invariant that the windows rely on, so no snapshot can make one panic.

pub(super) mod definition;
mod envelope;
pub(super) mod items;
mod v1;
pub(super) mod v2;

pub(super) use envelope::{INTERVALS, REORDER, corrupt, ensure, open, seal};

/// More rows than any window has seen.
pub(super) const MOST_ROWS: u64 = 1 << 52;
