//! What the reading side of a run is told of the job.

use twostack::live::Every;
use twostack::{Duration, Length, Window};

use super::Job;
use crate::cells::{self, TimeOptions};
use crate::detect::layout::Clues;
use crate::error::{Error, Result};
use crate::input;
use crate::parse::number::MissingCodes;
use crate::parse::time::DAY;
use crate::record::Format;

impl Job {
    pub fn clues(&self) -> Clues {
        let args = &self.args;
        Clues {
            format: args.from,
            delimiter: args.delimiter,
            regex: args.regex.clone(),
            names: args.names.iter().map(|name| name.trim().to_owned()).collect(),
            skip_after_header: args.skip_after_header.unwrap_or(0),
            wanted: self.wanted.clone(),
            time: args.time.clone(),
        }
    }

    pub fn input_options(&self) -> input::Options {
        let args = &self.args;
        let writes_rows = args.every.is_none() && args.select.is_empty();
        let is_tested = |name: &&String| args.conditions.iter().any(|text| text.contains(*name));
        input::Options {
            files: args.files.clone(),
            follow: args.follow,
            resumable: args.state.is_some(),
            finish: args.finish,
            encoding: args.encoding,
            clues: self.clues(),
            json_as_table: writes_rows && self.to.is_some_and(|to| to != Format::Jsonl),
            optional: self.optional.clone(),
            added: if writes_rows { self.results.clone() } else { Vec::new() },
            in_conditions: self.wanted.iter().filter(is_tested).cloned().collect(),
            results: self.results.clone(),
        }
    }

    /// The options for cells, given the columns that are read as numbers and those of the time.
    pub fn cell_options(&self, numeric: Vec<usize>, time: Vec<usize>) -> Result<cells::Options> {
        let args = &self.args;
        let zoned = args.tz.as_deref().map(|zone| Window::expanding().tz(zone)).transpose();
        let is_short = |length: Duration| length.fixed_nanos().is_some_and(|nanos| nanos < DAY);
        let windows = self.features.stages().map_err(Error::usage)?.concat();
        Ok(cells::Options {
            numeric,
            decimal: args.decimal,
            missing: MissingCodes::new(&args.missing),
            keeps_nan: self.keeps_nan,
            time: TimeOptions {
                columns: time,
                format: args.time_format.clone(),
                year: args.year.and_then(|year| year.try_into().ok()),
                zone: zoned.map_err(Error::usage)?.and_then(|it| it.time_zone().cloned()),
                lateness: if let Some(Length::Duration(by)) = self.lateness {
                    by.fixed_nanos()
                } else {
                    None
                },
            },
            needs_time_of_day: windows
                .iter()
                .any(|it| matches!(it.length(), Length::Duration(it) if is_short(it)))
                || matches!(self.every, Some(Every::Duration(it) | Every::Calendar(it)) if is_short(it)),
        })
    }
}
