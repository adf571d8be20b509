//! Window definitions, to and from the snapshot format.

use super::format::{self, Length, corrupt, ensure, unknown};
use crate::window::{Extent, LONGEST};
use crate::{Duration, Result, Window};

pub(super) fn save_length(extent: &Extent) -> Length {
    match *extent {
        Extent::Rows(rows) => Length::Rows(rows),
        Extent::Duration(Duration { months, days, nanos }) => Length::Duration(months, days, nanos),
        Extent::Span(span) => Length::Span(span),
        // No live window has explicit bounds.
        Extent::Expanding | Extent::Bounds(_) => Length::Expanding,
    }
}

pub(super) fn save(window: &Window) -> format::Window {
    format::Window {
        length: save_length(&window.extent),
        min_periods: window.min_periods,
        closed: window.closed.to_string(),
        offset: window.offset.as_ref().map(save_length),
        first_row: window.first_row,
        nan_policy: window.nan_policy.to_string(),
        zone: window.zone.as_ref().map(|zone| zone.name().to_owned()),
    }
}

fn duration(months: i128, days: i128, nanos: i128) -> Result<Duration> {
    let parts = [months, days, nanos];
    let in_range = months.unsigned_abs().max(days.unsigned_abs()) <= 1 << 56
        && nanos.unsigned_abs() <= LONGEST as u128;
    let one_sign = parts.iter().all(|&part| part >= 0) || parts.iter().all(|&part| part <= 0);
    ensure(in_range && one_sign, "a duration is malformed")?;
    Ok(Duration { months, days, nanos })
}

pub(super) fn load_length(length: &Length) -> Result<Window> {
    match *length {
        Length::Rows(rows) => Window::rows(rows.try_into().map_err(corrupt)?),
        Length::Duration(months, days, nanos) => Window::duration(duration(months, days, nanos)?),
        Length::Span(span) => Window::span(span),
        Length::Expanding => Ok(Window::expanding()),
    }
    .map_err(corrupt)
}

pub(super) fn load(saved: &format::Window) -> Result<Window> {
    let window = load_length(&saved.length)?.first_row(saved.first_row);
    let window = window
        .closed(saved.closed.parse().map_err(unknown)?)
        .nan_policy(saved.nan_policy.parse().map_err(unknown)?);
    let window = match saved.offset {
        None => window,
        Some(Length::Rows(rows)) => window.offset_rows(rows.try_into().map_err(corrupt)?),
        Some(Length::Duration(months, days, nanos)) => {
            window.offset_duration(duration(months, days, nanos)?)
        }
        Some(Length::Span(span)) => window.offset_span(span),
        Some(Length::Expanding) => return Err(corrupt("its offset is no length")),
    };
    let window = Window { min_periods: saved.min_periods, ..window };
    // An unknown zone is the machine's fault, not the snapshot's.
    saved.zone.iter().try_fold(window, |window, zone| window.tz(zone))
}
