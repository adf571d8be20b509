//! A window to and from *settings*: pairs of an option's name and its value as text.

use std::num::IntErrorKind;
use std::str::FromStr;

use super::{Closed, Extent, NanPolicy, Ties, Window};
use crate::error::{error, refuse};
use crate::{Error, Result};

const OPTIONS: &str =
    "min_periods, closed, ties, center, offset, first_row, nan_policy, tz, warm_up and prevailing";

fn read<T: FromStr>(option: &str, text: &str, wanted: &str) -> Result<T> {
    text.trim().parse().map_err(|_| error!(Value, "{option} is {text}; it must be {wanted}"))
}

/// Reads a count. One too large for 64 bits is as good as the largest that is not.
fn count(option: &str, text: &str, least: u64) -> Result<u64> {
    match text.trim().parse::<u64>() {
        Err(error) if *error.kind() == IntErrorKind::PosOverflow => Ok(u64::MAX),
        _ => read(option, text, &format!("at least {least}, and a whole number")),
    }
}

/// Reads a switch. Naming it with no value turns it on.
fn switch(option: &str, text: &str) -> Result<bool> {
    if text.is_empty() { Ok(true) } else { read(option, &text.to_lowercase(), "true or false") }
}

fn is_number(text: &str) -> bool {
    text.trim().parse::<f64>().is_ok()
}

impl Window {
    /// Sets the length or an option from text, and keeps the others.
    ///
    /// | Name | Text |
    /// | --- | --- |
    /// | `window` | A number of rows, a duration or `all` |
    /// | `rows`, `duration`, `span` | A length of that kind |
    /// | `offset` | A duration, or a number in the window's own unit |
    /// | `offset_rows`, `offset_duration`, `offset_span` | An offset of that kind |
    /// | `min_periods`, `first_row` | A whole number |
    /// | `closed`, `ties`, `nan_policy`, `tz` | The option's word |
    /// | `center`, `warm_up`, `prevailing` | `true` or `false` |
    ///
    /// ```
    /// use twostack::{Closed, Window};
    ///
    /// let window = "1h".parse::<Window>()?.set("closed", "left")?;
    /// assert_eq!(window, Window::duration("1h".parse()?)?.closed(Closed::Left));
    /// assert_eq!(window.settings(), [("duration", "1h".into()), ("closed", "left".into())]);
    /// # Ok::<(), twostack::Error>(())
    /// ```
    pub fn set(self, name: &str, text: &str) -> Result<Self> {
        Ok(match name {
            "window" if text == "all" => Self { extent: Extent::Expanding, ..self },
            "window" => self.set(if is_number(text) { "rows" } else { "duration" }, text)?,
            "rows" => Self { extent: Self::rows(count("window", text, 1)?)?.extent, ..self },
            "duration" => Self { extent: Self::duration(text.parse()?)?.extent, ..self },
            "span" => {
                Self { extent: Self::span(read("window", text, "a number")?)?.extent, ..self }
            }
            "offset" => match (&self.extent, text.trim().parse::<f64>()) {
                (_, Ok(0.0)) => Self { offset: None, ..self },
                (Extent::Span(_), Ok(_)) => self.set("offset_span", text)?,
                (Extent::Duration(_), _) | (_, Err(_)) => self.set("offset_duration", text)?,
                _ => self.set("offset_rows", text)?,
            },
            "offset_rows" => {
                self.offset_rows(read("offset", text, "a whole number within 64 bits")?)
            }
            "offset_duration" => self.offset_duration(text.parse()?),
            "offset_span" => self.offset_span(read("offset", text, "a number")?),
            "min_periods" => self.min_periods(count(name, text, 0)?),
            "first_row" => self.first_row(count(name, text, 0)?),
            "closed" => self.closed(text.parse()?),
            "ties" => self.ties(text.parse()?),
            "nan_policy" => self.nan_policy(text.parse()?),
            "tz" => self.tz(text)?,
            "center" => self.center(switch(name, text)?),
            "warm_up" => self.warm_up(switch(name, text)?),
            "prevailing" => self.prevailing(switch(name, text)?),
            _ => refuse!(Type, "unknown window option {name:?}; the options are {OPTIONS}"),
        })
    }

    /// The length and each option that is not the default. [Setting](Self::set) them on
    /// [`Window::expanding`] gives this window again, unless it has explicit bounds.
    pub fn settings(&self) -> Vec<(&'static str, String)> {
        let length = |extent: &Extent, [rows, duration, span]: [&'static str; 3]| match extent {
            Extent::Rows(length) => Some((rows, length.to_string())),
            Extent::Duration(length) => Some((duration, length.to_string())),
            Extent::Span(length) => Some((span, length.to_string())),
            Extent::Expanding | Extent::Bounds(_) => None,
        };
        let offsets = ["offset_rows", "offset_duration", "offset_span"];
        let on = |name, is_on: bool| is_on.then(|| (name, "true".to_owned()));
        let settings = [
            length(&self.extent, ["rows", "duration", "span"]),
            self.min_periods.map(|least| ("min_periods", least.to_string())),
            (self.closed != Closed::Right).then(|| ("closed", self.closed.to_string())),
            (self.ties != Ties::Row).then(|| ("ties", self.ties.to_string())),
            on("center", self.center),
            self.offset.as_ref().and_then(|offset| length(offset, offsets)),
            (self.first_row != 0).then(|| ("first_row", self.first_row.to_string())),
            (self.nan_policy != NanPolicy::Omit)
                .then(|| ("nan_policy", self.nan_policy.to_string())),
            self.zone.as_ref().map(|zone| ("tz", zone.name().to_owned())),
            on("warm_up", self.warm_up),
            on("prevailing", self.prevailing),
        ];
        settings.into_iter().flatten().collect()
    }
}

impl FromStr for Window {
    type Err = Error;

    /// Reads a number of rows, a duration or `all`.
    fn from_str(text: &str) -> Result<Self> {
        Self::expanding().set("window", text)
    }
}
