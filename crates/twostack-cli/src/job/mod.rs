//! The flags, checked and turned into the library's features and the values to read for them.

mod aggregate;
mod condition;
mod reading;
mod slots;
mod windows;

use std::fs;

use twostack::live::Every;
use twostack::{Duration, Features, Length, NanPolicy};

pub use self::aggregate::Aggregate;
pub use self::condition::not_a_condition;
pub use self::slots::{KEY, Read, Slot, TIME};
use crate::args::{Args, Definition};
use crate::error::{Error, Result, quoted};
use crate::record::Format;
use crate::{names, paths};

#[derive(Clone)]
pub struct Job {
    pub args: Args,
    /// The results, and after them the conditions of `--where`.
    pub features: Features,
    /// The names of the results, in the order they are written.
    pub results: Vec<String>,
    /// The results that `--agg` defines.
    pub aggregates: Vec<Aggregate>,
    /// The text of each `--features` file.
    feature_files: Vec<String>,
    /// The values to read from each row.
    pub slots: Vec<Slot>,
    /// How many of the slots the results need. The others are for `--where` alone.
    pub needed_slots: usize,
    /// Every column that the flags name.
    pub wanted: Vec<String>,
    /// Columns that a condition may mean, depending on which of them the input has.
    pub optional: Vec<String>,
    /// The names in conditions that were taken for results although they are spelled otherwise.
    loose: Vec<String>,
    pub every: Option<Every>,
    pub lateness: Option<Length>,
    pub max_ahead: Option<Duration>,
    /// Whether the results depend on the times of the rows.
    pub uses_times: bool,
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

impl Job {
    /// The job as far as it can be known before any input is read.
    pub fn new(mut args: Args) -> Result<Self> {
        args.output.take_if(|path| paths::is_standard(path));
        let read = |path: &std::path::PathBuf| {
            let text = fs::read_to_string(path).map_err(Error::usage);
            text.map_err(|error| error.at(format_args!("--features {}", path.display())))
        };
        let files = args.features.iter().map(read).collect::<Result<_>>()?;
        Self::build(args, files, None)
    }

    /// The job for an input with the given columns, which settle how some conditions are read.
    pub fn for_columns(&self, columns: &[String]) -> Result<Self> {
        let job = match self.optional.is_empty() {
            true => self.clone(),
            false => Self::build(self.args.clone(), self.feature_files.clone(), Some(columns))?,
        };
        job.check_names(columns).map(|()| job)
    }

    fn build(args: Args, feature_files: Vec<String>, columns: Option<&[String]>) -> Result<Self> {
        let nan_policy = args.nan_policy.as_deref().map(str::parse).transpose();
        let nan_policy = nan_policy.map_err(|error| Error::usage(error).at("--nan-policy"))?;
        let mut features = Features::new().warm_up(args.warm_up);
        features = nan_policy.into_iter().fold(features, Features::nan_policy);
        if let Some(zone) = &args.tz {
            features = features.tz(zone).map_err(windows::blame("tz", zone))?;
        }
        let mut job = Self {
            features,
            results: Vec::new(),
            aggregates: Vec::new(),
            feature_files,
            slots: Vec::new(),
            needed_slots: 0,
            wanted: Vec::new(),
            optional: Vec::new(),
            loose: Vec::new(),
            every: windows::every(&args)?,
            lateness: windows::lateness(&args)?,
            max_ahead: windows::max_ahead(&args)?,
            uses_times: false,
            by_arrival: false,
            takes_zone: false,
            keeps_nan: nan_policy == Some(NanPolicy::Propagate),
            to: output_format(&args)?,
            threads: threads(&args)?,
            args,
        };
        job.define_results()?;
        job.needed_slots = job.slots.len();
        for (number, text) in (1..).zip(job.args.conditions.clone()) {
            let at_flag = |error: Error| error.at(format_args!("--where {}", quoted(&text)));
            condition::add(&mut job, &text, number, columns).map_err(at_flag)?;
        }
        job.settle_times()?;
        job.settle_slots();
        Ok(job)
    }

    /// Adds the features of `--agg`, `--expr` and `--features`, in the order of the flags.
    fn define_results(&mut self) -> Result<()> {
        let windows = windows::list(&self.args)?;
        for definition in self.args.definitions.clone() {
            match definition {
                Definition::Aggregate(index) => {
                    let text = self.args.agg[index].clone();
                    let added = aggregate::add(self, &text, &windows);
                    added.map_err(|error| error.at(format_args!("--agg {}", quoted(&text))))?;
                }
                Definition::Formula(index) => {
                    let text = self.args.expr[index].clone();
                    self.extend(|features| features.formulas(&text))
                        .map_err(|it| it.at("--expr"))?;
                }
                Definition::File(index) => {
                    let (text, path) =
                        (self.feature_files[index].clone(), self.args.features[index].clone());
                    let added = self.extend(|features| features.formulas(&text));
                    added.map_err(|error| error.at(path.display()))?;
                }
            }
        }
        self.results = self.features.names().map(str::to_owned).collect();
        if self.results.is_empty() && self.args.conditions.is_empty() {
            return Err(Error::usage(
                "there is no result to write; define one whose name does not start with _",
            ));
        }
        Ok(())
    }

    /// Adds to the features, and gives a slot to each new column that a formula reads.
    fn extend(&mut self, add: impl FnOnce(Features) -> twostack::Result<Features>) -> Result<()> {
        let known = self.features.columns().len();
        self.features = add(std::mem::take(&mut self.features)).map_err(Error::usage)?;
        let named = self.features.columns()[known..].iter().filter(|name| !slots::is_own(name));
        self.slots.extend(named.map(|name| Slot::of_formula(name)));
        Ok(())
    }

    fn settle_times(&mut self) -> Result<()> {
        let stages = self.features.stages().map_err(Error::usage)?;
        let (args, mut windows) = (&self.args, stages.iter().flatten());
        let is_timed = matches!(self.every, Some(Every::Duration(_) | Every::Calendar(_)));
        let needs_times = self.features.needs_times() || is_timed;
        self.by_arrival = needs_times && args.time.is_none();
        self.uses_times = needs_times
            || args.at.is_some()
            || args.max_ahead.is_some()
            || args.time.is_some() && windows.clone().any(twostack::Window::uses_times);
        let follows_calendar = match self.every {
            Some(Every::Duration(length)) => length.fixed_nanos().is_none(),
            other => matches!(other, Some(Every::Calendar(_))),
        };
        self.takes_zone =
            args.tz.is_none() && (follows_calendar || windows.any(|it| it.has_calendar_units()));
        if self.uses_times {
            self.features = std::mem::take(&mut self.features).times(TIME);
        }
        if !args.by.is_empty() {
            self.features = std::mem::take(&mut self.features).by(KEY);
        }
        Ok(())
    }

    /// Refuses a name that loosely matched a result or a `--type` before the columns were known,
    /// if it turns out to be another column.
    fn check_names(&self, columns: &[String]) -> Result<()> {
        if let Some(name) = self.loose.iter().find(|name| columns.contains(name))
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

    /// Notes on durations that may not mean what their writer thinks.
    pub fn cautions(&self) -> impl Iterator<Item = String> {
        let args = &self.args;
        let durations =
            args.window.iter().chain(&args.every).chain(&args.offset).chain(&args.lateness);
        durations.filter_map(|text| Duration::caution(text))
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
            ("calendar", &args.calendar.then(String::new)),
            ("warm-up", &args.warm_up.then(String::new)),
            ("prevailing", &args.prevailing.then(String::new)),
        ] {
            add(flag, &mut value.iter().cloned());
        }
        let types = args.types.iter();
        add("type", &mut types.map(|(name, kind)| format!("{name}={}", kind.name())));
        let lines = args.expr.iter().chain(&self.feature_files).flat_map(|text| text.lines());
        let lines = lines.map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
        add("expr", &mut lines.map(|line| format!("'{line}'")));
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
