//! Why a run stops, and how that is told.

use std::cell::{Cell, RefCell};
use std::fmt::Display;
use std::io::{self, Write};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The flags are wrong.
    Usage,
    /// One row is bad and has changed nothing, so `--on-error skip` may pass over it.
    Row,
    /// The input cannot be read any further, but all that came before is sound.
    Input,
    /// The windows and the output may disagree with the read position, so no state may be saved.
    Broken,
    /// Nobody reads the output any more.
    ClosedPipe,
}

#[derive(Debug)]
pub struct Error {
    pub fault: Fault,
    pub message: Box<str>,
}

impl Error {
    #[cold]
    pub fn new(fault: Fault, message: impl Display) -> Self {
        Self { fault, message: message.to_string().into() }
    }

    pub fn usage(message: impl Display) -> Self {
        Self::new(Fault::Usage, message)
    }

    pub fn row(message: impl Display) -> Self {
        Self::new(Fault::Row, message)
    }

    pub fn input(message: impl Display) -> Self {
        Self::new(Fault::Input, message)
    }

    pub fn writing(target: impl Display, error: &io::Error) -> Self {
        let fault = match error.kind() {
            io::ErrorKind::BrokenPipe => Fault::ClosedPipe,
            _ => Fault::Broken,
        };
        Self::new(fault, format_args!("cannot write {target}: {error}"))
    }

    /// Puts the place where it happened in front of the message.
    pub fn at(self, place: impl Display) -> Self {
        Self::new(self.fault, format_args!("{place}: {}", self.message))
    }

    pub fn status(&self) -> u8 {
        match self.fault {
            Fault::ClosedPipe => 0,
            Fault::Row | Fault::Input | Fault::Broken => 1,
            Fault::Usage => 2,
        }
    }
}

thread_local! {
    /// The notes of this thread, while they are held back.
    static HELD: RefCell<Option<Vec<String>>> = const { RefCell::new(None) };
    static HOLDS_ANY: Cell<bool> = const { Cell::new(false) };
}

/// Writes one line to standard error. If that is closed, there is nobody left to tell.
pub fn tell(message: impl Display) {
    HELD.with_borrow_mut(|held| match held {
        Some(notes) => {
            notes.push(message.to_string());
            HOLDS_ANY.set(true);
        }
        None => drop(io::stderr().write_all(format!("twostack: {message}\n").as_bytes())),
    });
}

/// Runs `work`, and gives what it would have told.
pub fn hold_notes<T>(work: impl FnOnce() -> T) -> (T, Vec<String>) {
    HELD.set(Some(Vec::new()));
    let result = work();
    HOLDS_ANY.set(false);
    (result, HELD.take().unwrap_or_default())
}

/// Whether [`hold_notes`] has held any back so far.
#[inline]
pub fn holds_notes() -> bool {
    HOLDS_ANY.get()
}

/// A user's text for a message: in quotes, cut short, and with control characters escaped.
pub fn quoted(text: impl AsRef<[u8]>) -> String {
    const MOST: usize = 60;
    let text = text.as_ref();
    let start = String::from_utf8_lossy(&text[..text.len().min(4 * MOST + 4)]);
    let mut shown: String = start.chars().take(MOST).collect();
    if shown.len() < start.len() {
        shown.push('…');
    }
    format!("{shown:?}")
}
