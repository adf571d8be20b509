//! The flags that shape windows, handed to the library.

use std::fmt::Display;

use twostack::{Duration, Window};

use crate::args::Args;
use crate::engine::Lateness;
use crate::error::{Error, Result};

/// One `--window` or `--span`, with the options applied.
pub struct Extent {
    pub label: String,
    pub window: Window,
    pub reach: f64,
}

#[derive(Clone, Copy, Debug)]
pub enum Every {
    Rows(u64),
    Nanos(i128),
}

enum Unit {
    Rows,
    Duration,
    Span,
}

/// Makes a usage error that starts with the flag and its value.
fn blame<E: Display>(flag: &str, value: impl Display) -> impl Fn(E) -> Error {
    move |cause| Error::usage(format_args!("--{flag} {value}: {cause}"))
}

fn is_number(text: &str) -> bool {
    text.parse::<f64>().is_ok()
}

fn rows(flag: &str, text: &str) -> Result<u64> {
    text.parse().ok().filter(|&rows| rows > 0).ok_or_else(|| {
        blame(flag, text)("use a whole number of rows from 1 up, or a duration such as 30s")
    })
}

pub fn extents(args: &Args) -> Result<Vec<Extent>> {
    let mut extents = Vec::new();
    let mut add = |label: &str, window, unit, reach| {
        let window = with_options(window, unit, args)?;
        extents.push(Extent { label: label.into(), window, reach });
        Ok::<_, Error>(())
    };
    for text in &args.window {
        if text == "all" {
            add(text, Window::expanding(), Unit::Rows, f64::INFINITY)?;
        } else if is_number(text) {
            let window = Window::rows(rows("window", text)?).map_err(blame("window", text))?;
            add(text, window, Unit::Rows, f64::INFINITY)?;
        } else {
            let duration: Duration = text.parse().map_err(blame("window", text))?;
            let reach = duration.fixed_nanos().map_or(f64::MAX, |nanos| nanos as f64);
            let window = Window::duration(duration).map_err(blame("window", text))?;
            add(text, window, Unit::Duration, reach)?;
        }
    }
    for text in &args.span {
        let span: f64 = text.parse().map_err(|_| blame("span", text)("use a number"))?;
        add(text, Window::span(span).map_err(blame("span", text))?, Unit::Span, span)?;
    }
    Ok(extents)
}

fn with_options(mut window: Window, unit: Unit, args: &Args) -> Result<Window> {
    if let Some(text) = &args.closed {
        window = window.closed(text.parse().map_err(blame("closed", text))?);
    }
    if let Some(count) = args.min_periods {
        window = window.min_periods(count);
        window.check().map_err(blame("min-periods", count))?;
    }
    if let Some(text) = &args.ties {
        window = window.ties(text.parse().map_err(blame("ties", text))?);
    }
    if let Some(text) = &args.nan_policy {
        window = window.nan_policy(text.parse().map_err(blame("nan-policy", text))?);
    }
    if let Some(zone) = &args.tz {
        window = window.tz(zone).map_err(blame("tz", zone))?;
    }
    if let Some(row) = args.first_row {
        window = window.first_row(row);
    }
    if let Some(text) = &args.offset {
        let wrong = |way_out| blame("offset", text)(way_out);
        window = match unit {
            Unit::Rows => window.offset_rows(
                text.parse().map_err(|_| wrong("a window of rows moves by a whole number"))?,
            ),
            Unit::Span => {
                window.offset_span(text.parse().map_err(|_| wrong("a span moves by a number"))?)
            }
            Unit::Duration => window.offset_duration(text.parse().map_err(blame("offset", text))?),
        };
    }
    Ok(window.center(args.center))
}

fn fixed_nanos(flag: &str, text: &str) -> Result<i128> {
    let duration: Duration = text.parse().map_err(blame(flag, text))?;
    duration.fixed_nanos().ok_or_else(|| blame(flag, text)("months vary in length; use days"))
}

pub fn every(text: &str, args: &Args) -> Result<Every> {
    if is_number(text) {
        return rows("every", text).map(Every::Rows);
    }
    match fixed_nanos("every", text)? {
        _ if !args.span.is_empty() => Err(blame("every", text)("with --span, use a count of rows")),
        nanos @ 1.. => Ok(Every::Nanos(nanos)),
        _ => Err(blame("every", text)("use a duration above zero")),
    }
}

pub fn lateness(text: &str, args: &Args) -> Result<Lateness> {
    let lateness = match args.span[..] {
        [] => Some(fixed_nanos("lateness", text)?).filter(|&n| n >= 0).map(Lateness::Nanos),
        _ => text.parse().ok().filter(|n| (0.0..f64::MAX).contains(n)).map(Lateness::Number),
    };
    lateness.ok_or_else(|| {
        blame("lateness", text)("use a duration from 0s up or, with --span, a number from 0 up")
    })
}
