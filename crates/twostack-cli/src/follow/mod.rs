//! Knowing a file again, and following a log from one file to the next.
//!
//! A read position belongs to a file's [identity], never to its name. A name is a *log*: a series
//! of files, its *generations*, of which only the newest has that name. [`rotation`] is the state
//! machine that gives them in order, both while a run follows the log and when a later run returns.

pub mod bookmarks;
pub mod identity;
pub mod rotation;
pub mod siblings;
