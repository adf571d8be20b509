//! Statistics, windows and feature sets, to and from the snapshot format.

use super::envelope::{corrupt, ensure, unknown};
use super::v2::{self, Length};
use crate::error::Result;
use crate::formula::{Definition, Source};
use crate::plan::Features;
use crate::stat::Stat;
use crate::window::{Duration, Extent, LONGEST, Window};

pub(crate) fn save_stat(stat: &Stat) -> v2::Stat {
    v2::Stat { name: stat.name().to_owned(), options: stat.settings() }
}

pub(crate) fn load_stat(v2::Stat { name, options }: &v2::Stat) -> Result<Stat> {
    let set = |stat: Stat, (option, value): &(String, String)| stat.set(option, value);
    name.parse().and_then(|stat| options.iter().try_fold(stat, set)).map_err(unknown)
}

pub(crate) fn save_length(extent: &Extent) -> Length {
    match *extent {
        Extent::Rows(rows) => Length::Rows(rows),
        Extent::Duration(Duration { months, days, nanos }) => Length::Duration(months, days, nanos),
        Extent::Span(span) => Length::Span(span),
        // No live window has explicit bounds.
        Extent::Expanding | Extent::Bounds(_) => Length::All,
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

pub(crate) fn load_length(length: &Length) -> Result<Window> {
    match *length {
        Length::Rows(rows) => Window::rows(rows.try_into().map_err(corrupt)?),
        Length::Duration(months, days, nanos) => Window::duration(duration(months, days, nanos)?),
        Length::Span(span) => Window::span(span),
        Length::All => Ok(Window::expanding()),
    }
    .map_err(corrupt)
}

/// Lengths are kept as numbers, since the longest have no text that reads back.
pub(crate) fn save_window(window: &Window) -> v2::Window {
    let options = Window { extent: Extent::Expanding, offset: None, ..window.clone() }.settings();
    v2::Window {
        length: save_length(&window.extent),
        offset: window.offset.as_ref().map(save_length),
        options: options.into_iter().map(|(name, text)| (name.to_owned(), text)).collect(),
    }
}

pub(crate) fn load_window(saved: &v2::Window) -> Result<Window> {
    let window = load_length(&saved.length)?;
    let window = match saved.offset {
        None => window,
        Some(Length::Rows(rows)) => window.offset_rows(rows.try_into().map_err(corrupt)?),
        Some(Length::Duration(months, days, nanos)) => {
            window.offset_duration(duration(months, days, nanos)?)
        }
        Some(Length::Span(span)) => window.offset_span(span),
        Some(Length::All) => return Err(corrupt("its offset is no length")),
    };
    // An unknown zone is the machine's fault, not the snapshot's.
    saved.options.iter().try_fold(window, |window, (name, text)| {
        window.set(name, text).map_err(|error| if name == "tz" { error } else { unknown(error) })
    })
}

pub(crate) fn save_features(features: &Features) -> v2::Features {
    let (graph, defaults) = (&features.graph, &features.graph.defaults);
    let definition = |Definition { name, source }: &Definition| {
        let source = match source {
            Source::Formula(text) => v2::Source::Formula(text.clone()),
            Source::Line(text, number) => v2::Source::Line(text.clone(), *number as u64),
            Source::Statistic(stat, columns, window) => {
                v2::Source::Statistic(save_stat(stat), columns.clone(), save_window(window))
            }
        };
        (name.clone(), source)
    };
    let mut options = vec![
        ("nan_policy".into(), defaults.nan_policy.to_string()),
        ("warm_up".into(), defaults.warm_up.to_string()),
    ];
    options.extend(defaults.zone.clone().map(|zone| ("tz".into(), zone)));
    v2::Features {
        columns: graph.columns.clone(),
        times: features.times.map(|index| graph.columns[index].clone()),
        keys: features.keys.iter().map(|&index| graph.columns[index].clone()).collect(),
        options,
        definitions: graph.definitions.iter().map(definition).collect(),
        gives_inputs: features.gives_inputs,
    }
}

pub(crate) fn load_features(saved: v2::Features) -> Result<Features> {
    let mut features = Features::new();
    saved.columns.iter().for_each(|name| _ = features.graph.column(name));
    features = saved.times.iter().fold(features, |features, name| features.times(name));
    features = saved.keys.iter().fold(features, |features, name| features.by(name));
    for (name, text) in &saved.options {
        features = match name.as_str() {
            "nan_policy" => features.nan_policy(text.parse().map_err(unknown)?),
            "warm_up" => features.warm_up(text.parse().map_err(unknown)?),
            "tz" => features.tz(text)?,
            _ => return Err(unknown(format_args!("it has the option {name:?}"))),
        };
    }
    for (name, source) in saved.definitions {
        let source = match source {
            v2::Source::Formula(text) => Source::Formula(text),
            v2::Source::Line(text, number) => Source::Line(text, number as usize),
            v2::Source::Statistic(stat, columns, window) => {
                Source::Statistic(load_stat(&stat)?, columns, load_window(&window)?)
            }
        };
        features.graph.define(&name, source).map_err(unknown)?;
    }
    if saved.gives_inputs {
        features.split().map(|parts| parts.0).map_err(corrupt)
    } else {
        Ok(features)
    }
}
