//! The options of statistics. Each is declared beside the state that uses it.

use std::fmt::Display;
use std::str::FromStr;

use crate::Result;
use crate::error::error;

/// An option with values of the type `T`. One that has no default has an `Option` for its type.
pub(crate) struct StatOption<T> {
    pub name: &'static str,
    pub default: T,
    /// Reads and checks a value.
    pub read: fn(&str) -> Result<T>,
    /// Writes a value in a form that `read` takes, unless it stands for no value or goes without saying.
    pub write: fn(T) -> Option<String>,
}

impl<T: Copy> StatOption<T> {
    pub(super) fn get(&self, settings: &Settings) -> Result<T> {
        settings.get(self.name).map_or(Ok(self.default), self.read)
    }
}

/// A [`StatOption`] of any type.
pub(super) trait AnyOption: Sync + std::panic::RefUnwindSafe {
    fn name(&self) -> &'static str;
    /// Checks a value, and writes it in the one form that equal values share.
    fn canonical(&self, value: &str) -> Result<Option<String>>;
    /// The value that is set, or else the default.
    fn text(&self, settings: &Settings) -> Option<String>;
}

impl<T: Copy + Sync + std::panic::RefUnwindSafe> AnyOption for StatOption<T> {
    fn name(&self) -> &'static str {
        self.name
    }

    fn canonical(&self, value: &str) -> Result<Option<String>> {
        (self.read)(value).map(self.write)
    }

    fn text(&self, settings: &Settings) -> Option<String> {
        settings.get(self.name).map(str::to_owned).or_else(|| (self.write)(self.default))
    }
}

/// The options that have been set, each with its value in canonical form.
#[derive(Clone, Default)]
pub(super) struct Settings(Vec<(&'static str, String)>);

impl Settings {
    fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|setting| setting.0 == name).map(|setting| setting.1.as_str())
    }

    pub(super) fn set(&mut self, name: &'static str, value: Option<String>) {
        self.0.retain(|setting| setting.0 != name);
        self.0.extend(value.map(|value| (name, value)));
    }
}

/// Reads a number or a truth value. `wanted` says what would do.
pub(super) fn parse<T: FromStr>(option: &str, value: &str, wanted: &str) -> Result<T> {
    let text = value.trim().to_lowercase();
    text.parse().map_err(|_| error!(Value, "{option} is {value}; use {wanted}"))
}

pub(super) fn text<T: Display>(value: T) -> Option<String> {
    Some(value.to_string())
}

/// An option that is true or false, and is written only when it is not the default.
macro_rules! truth {
    ($name:literal, $default:literal) => {
        StatOption {
            name: $name,
            default: $default,
            read: |value| $crate::stat::options::parse($name, value, "true or false"),
            write: |value| (value != $default).then(|| value.to_string()),
        }
    };
}

pub(super) use truth;
