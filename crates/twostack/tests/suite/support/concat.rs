//! An aggregate that shows exactly which rows it was given, and in what order.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use twostack::Aggregate;

thread_local! {
    static COMBINES: Cell<usize> = const { Cell::new(0) };
    /// How many more calls `Concat` survives; `None` for any number.
    static FUSE: Cell<Option<usize>> = const { Cell::new(None) };
}

/// Whether `call` panics when `Concat` survives only `fuse` calls.
pub fn panics(fuse: usize, call: impl FnOnce()) -> bool {
    FUSE.set(Some(fuse));
    let outcome = catch_unwind(AssertUnwindSafe(call));
    FUSE.set(None);
    outcome.is_err()
}

fn burn(text: String) -> String {
    if FUSE.get() == Some(0) {
        // Unlike `panic!`, this prints nothing.
        resume_unwind(Box::new("the fuse ran out"));
    }
    FUSE.set(FUSE.get().map(|calls| calls - 1));
    text
}

/// String concatenation.
#[derive(Clone, Debug)]
pub struct Concat;

impl Concat {
    /// The text that stands for a row.
    pub fn label(row: usize) -> String {
        format!("{row},")
    }

    /// The result for `rows`, if there are `least` of them.
    pub fn of(rows: impl IntoIterator<Item = usize>, least: u64) -> Option<String> {
        let labels: Vec<_> = rows.into_iter().map(Self::label).collect();
        (labels.len() as u64 >= least).then(|| labels.concat())
    }

    /// How many combines this thread has made since it last asked.
    pub fn take_combines() -> usize {
        COMBINES.take()
    }
}

impl Aggregate for Concat {
    type Input = str;
    type State = String;
    type Output = String;

    fn empty(&self) -> String {
        burn(String::new())
    }

    fn unit(&self, text: &str) -> String {
        burn(text.to_owned())
    }

    fn combine(&self, older: &String, newer: &String) -> String {
        COMBINES.set(COMBINES.get() + 1);
        burn([older.as_str(), newer].concat())
    }

    fn finalize(&self, text: &String) -> String {
        burn(text.clone())
    }
}
