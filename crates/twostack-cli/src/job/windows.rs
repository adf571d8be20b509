//! The flags that shape windows and intervals, handed to the library.

use std::fmt::Display;

use twostack::live::Every;
use twostack::{Duration, Length, Window};

use crate::args::Args;
use crate::error::{Error, Result};

/// Makes a usage error that starts with the flag and its value.
pub fn blame<E: Display>(flag: &str, value: impl Display) -> impl Fn(E) -> Error {
    move |cause| Error::usage(format_args!("--{flag} {value}: {cause}"))
}

/// The count in a flag that takes rows or a duration. None if it is not a number.
fn rows(flag: &str, text: &str) -> Result<Option<u64>> {
    let count = text.parse::<f64>().is_ok().then(|| text.parse().ok().filter(|&rows| rows > 0));
    let advice = "use a whole number of rows from 1 up, or a duration such as 30s";
    count.map(|count| count.ok_or_else(|| blame(flag, text)(advice))).transpose()
}

/// Each `--window` or `--span` as it was written, and with the options applied.
pub fn list(args: &Args) -> Result<Vec<(String, Window)>> {
    args.window.iter().try_for_each(|text| rows("window", text).map(drop))?;
    let on = |is_on: bool| is_on.then(String::new);
    let options = [
        ("closed", args.closed.clone()),
        ("min-periods", args.min_periods.map(|count| count.to_string())),
        ("ties", args.ties.clone()),
        ("nan-policy", args.nan_policy.clone()),
        ("tz", args.tz.clone()),
        ("first-row", args.first_row.map(|row| row.to_string())),
        ("offset", args.offset.clone()),
        ("center", on(args.center)),
        ("warm-up", on(args.warm_up)),
        ("prevailing", on(args.prevailing)),
    ];
    let set = |window: Window, (flag, text): (&str, &String)| {
        let window = window.set(&flag.replace('-', "_"), text).map_err(blame(flag, text))?;
        window.check().map_err(blame(flag, text)).map(|()| window)
    };
    let lengths = args.window.iter().map(|text| ("window", text));
    let lengths = lengths.chain(args.span.iter().map(|text| ("span", text)));
    let window = |length: (_, &String)| {
        let options = options.iter().filter_map(|(flag, text)| Some((*flag, text.as_ref()?)));
        let window = [length].into_iter().chain(options).try_fold(Window::expanding(), set)?;
        Ok((length.1.clone(), window))
    };
    lengths.map(window).collect()
}

pub fn every(args: &Args) -> Result<Option<Every>> {
    let Some(text) = &args.every else { return Ok(None) };
    let refuse = |advice| Err(blame("every", text)(advice));
    match rows("every", text)? {
        Some(_) if args.calendar || args.tick || args.no_drain => {
            refuse("--calendar, --tick and --no-drain need a duration, such as 1d")
        }
        Some(rows) => Ok(Some(Every::Rows(rows))),
        None if !args.span.is_empty() => refuse("with --span, use a count of rows"),
        None => {
            let every = if args.calendar { Every::Calendar } else { Every::Duration };
            Ok(Some(every(text.parse().map_err(blame("every", text))?)))
        }
    }
}

fn fixed_duration(flag: &str, text: &str) -> Result<Duration> {
    let duration: Duration = text.parse().map_err(blame(flag, text))?;
    match duration.fixed_nanos() {
        Some(0..) => Ok(duration),
        Some(_) => Err(blame(flag, text)("use a duration from 0s up")),
        None => Err(blame(flag, text)("months vary in length; use days")),
    }
}

pub fn lateness(args: &Args) -> Result<Option<Length>> {
    let read = |text: &String| match args.span[..] {
        [] => fixed_duration("lateness", text).map(Length::Duration),
        _ => {
            let number = text.parse().ok().filter(|number| (0.0..f64::MAX).contains(number));
            let advice = "with --span, use a number from 0 up";
            number.map(Length::Span).ok_or_else(|| blame("lateness", text)(advice))
        }
    };
    args.lateness.as_ref().map(read).transpose()
}

pub fn max_ahead(args: &Args) -> Result<Option<Duration>> {
    args.max_ahead.as_ref().map(|text| fixed_duration("max-ahead", text)).transpose()
}
