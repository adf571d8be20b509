//! `--agg`: a statistic of some columns, over each window.

use twostack::{Stat, Window};

use super::{Job, Read};
use crate::error::{Error, Result, quoted};
use crate::record::Type;

/// One result of an `--agg`.
#[derive(Clone)]
pub struct Aggregate {
    /// Its index among the results.
    pub result: usize,
    pub stat: &'static str,
    /// The features' names of its columns.
    pub inputs: Vec<String>,
}

/// Adds `[NAME=]AGGREGATE[(OPTION=VALUE,...)][:COLUMN[,COLUMN...]]` over each labelled window.
pub fn add(job: &mut Job, text: &str, windows: &[(String, Window)]) -> Result<()> {
    let (head, columns) = text.split_once(':').map_or((text, None), |(a, b)| (a, Some(b)));
    let (name, call) = match head.split_once('=') {
        Some((name, call)) if !name.contains('(') || name.contains(')') => (Some(name), call),
        _ => (None, head),
    };
    let bracketed = call.strip_suffix(')').and_then(|call| call.split_once('('));
    let (kind, options) = bracketed.unwrap_or((call, ""));
    let kind = kind.trim();
    let stat = statistic(kind, options)?;
    let columns: Vec<&str> = match columns {
        Some(list) if *stat.inputs().end() > 1 => list.split(',').map(str::trim).collect(),
        one => one.into_iter().collect(),
    };
    if !stat.inputs().contains(&columns.len().max(1)) {
        return Err(Error::usage(match *stat.inputs().end() {
            2 => format!("{kind} takes two columns, as in {kind}:x,y"),
            most => format!("{kind} takes from two columns to {most}, as in {kind}:y,a,b"),
        }));
    }
    if name.is_some_and(str::is_empty) || columns.contains(&"") {
        return Err(Error::usage("a name is empty; write [NAME=]AGGREGATE[:COLUMN[,COLUMN]]"));
    }
    let inputs: Vec<String> = match columns[..] {
        [] => vec![input(job, &stat, None)?],
        _ => columns.iter().map(|&it| input(job, &stat, Some(it))).collect::<Result<_>>()?,
    };
    let name = name.map_or_else(|| [&columns[..], &[kind]].concat().join("_"), str::to_owned);
    let results = match stat.expand(columns.get(1..).unwrap_or_default()) {
        Some(results) => {
            results.into_iter().map(|(own, stat)| (format!("{name}_{own}"), stat)).collect()
        }
        None => vec![(name, stat)],
    };
    for ((label, window), (name, stat)) in
        windows.iter().flat_map(|window| results.iter().map(move |result| (window, result)))
    {
        let name = if windows.len() > 1 { format!("{name}_{label}") } else { name.clone() };
        let result = job.features.names().len();
        if job.features.names().any(|taken| taken == name) {
            return Err(Error::usage(format_args!(
                "two results would be called {}; name one with --agg NAME=...",
                quoted(name)
            )));
        }
        let names: Vec<&str> = inputs.iter().map(String::as_str).collect();
        job.extend(|features| features.statistic(&name, stat.clone(), &names, window.clone()))?;
        job.aggregates.push(Aggregate { result, stat: stat.name(), inputs: inputs.clone() });
    }
    Ok(())
}

fn statistic(name: &str, options: &str) -> Result<Stat> {
    let mut stat: Stat = name.parse().map_err(Error::usage)?;
    for option in options.split(',').filter(|option| !option.is_empty()) {
        let Some((option, value)) = option.split_once('=') else {
            return Err(Error::usage("write an option as NAME=VALUE, as in std(ddof=0)"));
        };
        stat = stat.set(option.trim(), value.trim()).map_err(Error::usage)?;
    }
    Ok(stat)
}

/// The features' name for a column of `stat`, which may be an earlier formula.
fn input(job: &mut Job, stat: &Stat, column: Option<&str>) -> Result<String> {
    if let Some(formula) = column.filter(|name| job.features.defines(name)) {
        return Ok(formula.to_owned());
    }
    let read = match (job.stated_type(column), stat.name()) {
        (_, "count") if column.is_none() => Read::Presence,
        (Some(stated), _) => Read::As(stated),
        (None, "count") => Read::Presence,
        (None, "distinct" | "approx_distinct") => Read::Label,
        (None, _) => Read::As(Type::Float),
    };
    let slot = job.slot(column, read);
    Ok(job.slots[slot].name.clone())
}
