//! The flags, checked and turned into what a run computes.

pub mod filter;
mod reading;
mod windows;

use twostack::{NanPolicy, Stat, Window};

use self::filter::Filter;
pub use self::windows::Every;
use crate::args::Args;
use crate::engine::Lateness;
use crate::error::{Error, Result, quoted};
use crate::record::{Format, Type};
use crate::{names, paths};

pub struct Job {
    pub args: Args,
    /// Every column that the flags name.
    pub wanted: Vec<String>,
    /// The values to read from each row.
    pub slots: Vec<Slot>,
    /// The result columns, in the order they are written.
    pub results: Vec<Outcome>,
    pub filter: Filter,
    pub every: Option<Every>,
    pub lateness: Option<Lateness>,
    /// Whether rows take the time at which they are read.
    pub by_arrival: bool,
    /// Whether calendar units take their zone from the times.
    pub takes_zone: bool,
    /// Whether NaN is a value.
    pub keeps_nan: bool,
    /// The output format, unless it is to be the input's.
    pub to: Option<Format>,
    /// The most threads to compute on.
    pub threads: usize,
}

/// One value of a row.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slot {
    /// None for the only column there is or, to count, for the row itself.
    pub column: Option<String>,
    pub read: Read,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Read {
    As(Type),
    /// Text, in which `NA` and the like are missing.
    Label,
    /// Only whether a label is there.
    Presence,
}

/// A result column.
pub struct Outcome {
    pub name: String,
    pub stat: Stat,
    pub window: Window,
    /// Roughly how far back in time the window reaches. Infinite for rows.
    pub reach: f64,
    /// The slots of its value and, for two-column aggregates, of the other.
    pub inputs: (usize, Option<usize>),
}

impl Job {
    pub fn new(mut args: Args) -> Result<Self> {
        args.output.take_if(|path| paths::is_standard(path));
        let extents = windows::extents(&args)?;
        let every = args.every.as_deref().map(|text| windows::every(text, &args)).transpose()?;
        let needs_time = extents.iter().any(|extent| extent.window.needs_times())
            || matches!(every, Some(Every::Nanos(_)));
        let mut job = Self {
            wanted: Vec::new(),
            slots: Vec::new(),
            results: Vec::new(),
            filter: Filter::default(),
            every,
            lateness: args
                .lateness
                .as_deref()
                .map(|text| windows::lateness(text, &args))
                .transpose()?,
            by_arrival: needs_time && args.time.is_none(),
            takes_zone: args.tz.is_none()
                && extents.iter().any(|it| it.window.has_calendar_units()),
            keeps_nan: args.nan_policy.as_ref().and_then(|it| it.parse().ok())
                == Some(NanPolicy::Propagate),
            to: output_format(&args)?,
            threads: threads(&args)?,
            args,
        };
        for text in job.args.agg.clone() {
            let at_flag = |error: Error| error.at(format_args!("--agg {}", quoted(&text)));
            let (name, stat, inputs) = job.aggregate(&text).map_err(at_flag)?;
            for extent in &extents {
                let suffix =
                    if extents.len() > 1 { format!("_{}", extent.label) } else { "".into() };
                let name = format!("{name}{suffix}");
                if job.results.iter().any(|result| result.name == name) {
                    return Err(Error::usage(format_args!(
                        "two results would be called {}; name one with --agg NAME=...",
                        quoted(name)
                    )));
                }
                let (window, reach) = (extent.window.clone(), extent.reach);
                job.results.push(Outcome { name, stat: stat.clone(), window, reach, inputs });
            }
        }
        job.filter = Filter::new(&mut job)?;
        let typed = job.args.types.iter().map(|(name, _)| name);
        let read = job.slots.iter().filter_map(|slot| slot.column.as_ref());
        for name in job.args.time.iter().chain(&job.args.by).chain(read).chain(typed) {
            if !job.wanted.contains(name) {
                job.wanted.push(name.clone());
            }
        }
        Ok(job)
    }

    /// Reads `[NAME=]AGGREGATE[(OPTION=VALUE,...)][:COLUMN[,COLUMN]]`.
    fn aggregate(&mut self, text: &str) -> Result<(String, Stat, (usize, Option<usize>))> {
        let (head, columns) = text.split_once(':').map_or((text, None), |(a, b)| (a, Some(b)));
        let (name, call) = match head.split_once('=') {
            Some((name, call)) if !name.contains('(') || name.contains(')') => (Some(name), call),
            _ => (None, head),
        };
        let bracketed = call.strip_suffix(')').and_then(|call| call.split_once('('));
        let (kind, options) = bracketed.unwrap_or((call, ""));
        let kind = kind.trim();
        let mut stat: Stat = kind.parse().map_err(Error::usage)?;
        for option in options.split(',').filter(|option| !option.is_empty()) {
            let Some((option, value)) = option.split_once('=') else {
                return Err(Error::usage("write an option as NAME=VALUE, as in std(ddof=0)"));
            };
            stat = stat.set(option.trim(), value.trim()).map_err(Error::usage)?;
        }
        let columns: Vec<&str> = match columns {
            Some(list) if *stat.inputs().end() > 1 => list.split(',').map(str::trim).collect(),
            one => one.into_iter().collect(),
        };
        if !stat.inputs().contains(&columns.len().max(1)) {
            return Err(Error::usage(format_args!("{kind} takes two columns, as in {kind}:x,y")));
        }
        if name.is_some_and(str::is_empty) || columns.contains(&"") {
            return Err(Error::usage("a name is empty; write [NAME=]AGGREGATE[:COLUMN[,COLUMN]]"));
        }
        let mut slot = |column: Option<&str>| {
            let read = match (self.stated_type(column), stat.name()) {
                (_, "count") if column.is_none() => Read::Presence,
                (Some(Type::Text), _) if !stat.accepts_text() => {
                    return Err(Error::usage(format_args!("{kind} needs numbers; drop --type")));
                }
                (Some(stated), _) => Read::As(stated),
                (None, "count") => Read::Presence,
                (None, "distinct" | "approx_distinct") => Read::Label,
                (None, _) => Read::As(Type::Float),
            };
            Ok(self.slot(column, read))
        };
        let value = slot(columns.first().copied())?;
        let other = columns.get(1).map(|column| slot(Some(column))).transpose()?;
        let name = name.map_or_else(|| [&columns[..], &[kind]].concat().join("_"), str::to_owned);
        Ok((name, stat, (value, other)))
    }

    /// What `--type` says of a column, or of the only one.
    pub fn stated_type(&self, column: Option<&str>) -> Option<Type> {
        let types = &self.args.types;
        let Some(column) = column else { return types.last().map(|(_, stated)| *stated) };
        let typed: Vec<String> = types.iter().map(|(name, _)| name.clone()).collect();
        names::matches(column, &typed).last().map(|&index| types[index].1)
    }

    /// Refuses a name that loosely matched a result or a `--type` before the columns were known,
    /// if it turns out to be another column.
    pub fn check_names(&self, columns: &[String]) -> Result<()> {
        if let Some(name) = self.filter.loose.iter().find(|name| columns.contains(name))
            && self.every.is_none()
        {
            return Err(Error::usage(format_args!(
                "--where: {} could mean the column or a result; name the result otherwise, with \
                 --agg NAME=...",
                quoted(name)
            )));
        }
        let typed: Vec<String> = self.args.types.iter().map(|(name, _)| name.clone()).collect();
        for name in &self.wanted {
            if let Some(&index) = names::matches(name, &typed).last()
                && names::matches(name, columns) != names::matches(&typed[index], columns)
            {
                return Err(Error::usage(format_args!(
                    "the columns {} and {} are too alike for one --type; give each its own",
                    quoted(&typed[index]),
                    quoted(name)
                )));
            }
        }
        Ok(())
    }

    fn slot(&mut self, column: Option<&str>, read: Read) -> usize {
        let slot = Slot { column: column.map(str::to_owned), read };
        self.slots.iter().position(|known| *known == slot).unwrap_or_else(|| {
            self.slots.push(slot);
            self.slots.len() - 1
        })
    }

    /// Describes the slots that `--where` alone reads, which come after those of the results.
    pub fn tested(&self) -> Vec<String> {
        let inputs = self.results.iter().flat_map(|it| [Some(it.inputs.0), it.inputs.1]);
        let first = inputs.flatten().max().map_or(0, |last| last + 1);
        let describe = |slot: &Slot| {
            let kind = if let Read::As(kind) = slot.read { kind.name() } else { "" };
            format!("{}={kind}", slot.column.as_deref().unwrap_or_default())
        };
        self.slots[first..].iter().map(describe).collect()
    }

    pub fn result_names(&self) -> Vec<String> {
        self.results.iter().map(|result| result.name.clone()).collect()
    }

    /// The flags that give the saved windows their meaning. A state file must agree on all.
    pub fn identity(&self) -> Vec<String> {
        let args = &self.args;
        let mut flags = Vec::new();
        let mut add = |flag: &str, values: &mut dyn Iterator<Item = String>| {
            flags.extend(values.map(|value| format!("--{flag} {value}")));
        };
        for (flag, list) in
            [("agg", &args.agg), ("window", &args.window), ("span", &args.span), ("by", &args.by)]
        {
            add(flag, &mut list.iter().cloned());
        }
        for (flag, value) in [
            ("time", &args.time),
            ("every", &args.every),
            ("closed", &args.closed),
            ("offset", &args.offset),
            ("nan-policy", &args.nan_policy),
            ("tz", &args.tz),
            ("min-periods", &args.min_periods.map(|count| count.to_string())),
            ("first-row", &args.first_row.map(|row| row.to_string())),
            ("step", &args.step.map(|step| step.to_string())),
        ] {
            add(flag, &mut value.iter().cloned());
        }
        let types = args.types.iter();
        add("type", &mut types.map(|(name, kind)| format!("{name}={}", kind.name())));
        flags
    }
}

fn threads(args: &Args) -> Result<usize> {
    args.threads
        .map_or_else(twostack::default_threads, |count| Ok(count.get()))
        .map_err(Error::usage)
}

fn output_format(args: &Args) -> Result<Option<Format>> {
    let by_ending = match args.output.as_deref().map(paths::extension).as_deref() {
        Some("csv") => Some(Format::Csv),
        Some("tsv" | "tab") => Some(Format::Tsv),
        Some("jsonl" | "ndjson" | "json") => Some(Format::Jsonl),
        Some("parquet") => Some(Format::Parquet),
        Some(ending @ ("gz" | "zst" | "zip" | "xlsx" | "xls")) => {
            return Err(Error::usage(format_args!(
                "--output cannot write .{ending}; use .csv, .tsv, .jsonl or .parquet, or pipe the \
                 output to a program that does"
            )));
        }
        _ => None,
    };
    match (args.to.or(by_ending), args.excel) {
        (None | Some(Format::Csv), true) => Ok(Some(Format::Csv)),
        (_, true) => Err(Error::usage("--excel writes CSV; drop it, or write to a .csv file")),
        (format, false) => Ok(format),
    }
}
