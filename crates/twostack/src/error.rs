//! The library's one error type.

use std::fmt;

/// What kind of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An argument or a row has a value that cannot be used.
    Value,
    /// An argument or a column has a type that cannot be used.
    Type,
    /// An integer result does not fit in 64 bits.
    Overflow,
    /// A keyed window has as many keys as it may.
    TooManyKeys,
    /// The caller asked a long computation to stop.
    Interrupted,
    /// There is not enough memory for the input or its results.
    Memory,
}

/// A refusal. Its message names the argument or row, the value, and the way out.
///
/// ```
/// let error = twostack::Window::rows(0).unwrap_err();
/// assert_eq!(error.to_string(), "window is 0; it must be at least 1 row");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    kind: ErrorKind,
    message: String,
    row: Option<usize>,
    /// Where the message goes on after a leading "row 7: ".
    reason_start: usize,
}

/// A result whose error is this library's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: String) -> Self {
        Self(Box::new(Details { kind, message, row: None, reason_start: 0 }))
    }

    /// The same error, said of one row of many.
    pub(crate) fn at_row(self, row: usize) -> Self {
        let message = format!("row {row}: {}", self.reason());
        let reason_start = message.len() - self.reason().len();
        Self(Box::new(Details { kind: self.kind(), message, row: Some(row), reason_start }))
    }

    /// The same error, whose message names `row` already.
    pub(crate) fn about_row(mut self, row: usize) -> Self {
        self.0.row = Some(row);
        self
    }

    /// The row that it is about, counted from 0 among the rows of the call, if it is about one.
    ///
    /// ```
    /// use twostack::{Rolling, Stat, Times, Window};
    ///
    /// let rolling = Rolling::new(Window::span(5.0)?).times(Times::numbers(&[1, 3, 2]));
    /// assert_eq!(rolling.compute(Stat::sum(), &[1, 1, 1]).unwrap_err().row(), Some(2));
    /// # Ok::<(), twostack::Error>(())
    /// ```
    pub fn row(&self) -> Option<usize> {
        self.0.row
    }

    /// The message without a leading "row 7: ", for a caller that has its own name for the row.
    pub fn reason(&self) -> &str {
        &self.0.message[self.0.reason_start..]
    }

    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {}

/// An [`Error`] of the named kind, with a formatted message.
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, format!($($message)+))
    };
}

/// Returns an [`Error`] of the named kind, with a formatted message.
macro_rules! refuse {
    ($($error:tt)+) => {
        return Err($crate::error::error!($($error)+))
    };
}

/// Gives an enum its words: `name`, `Display`, and a `FromStr` that lists them when it fails.
macro_rules! words {
    ($type:ident, $option:literal, $($variant:ident = $word:literal $(| $alias:literal)?),+) => {
        impl $type {
            /// The word for this choice, which `parse` reads back.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $word),+
                }
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.name())
            }
        }

        impl std::str::FromStr for $type {
            type Err = $crate::Error;

            fn from_str(word: &str) -> $crate::Result<Self> {
                match word {
                    $($word $(| $alias)? => Ok(Self::$variant),)+
                    _ => Err($crate::error::error!(
                        Value, "{} is {word:?}; use one of {}", $option, [$($word),+].join(", ")
                    )),
                }
            }
        }
    };
}

pub(crate) use {error, refuse, words};
