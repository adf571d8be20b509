//! The flags.

use std::ffi::OsString;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;

use clap::{CommandFactory, FromArgMatches, Parser, ValueEnum, ValueHint};
use clap_complete::Shell;
use encoding_rs::Encoding;

use crate::parse::delimited::Delimiter;
use crate::parse::log::LinePattern;
use crate::parse::number::Mark;
use crate::parse::pattern::TimeFormat;
use crate::record::{Format, Type};

const EXAMPLES: &str = "\
Examples:
  seq 10 | twostack -w 4 -a sum
  twostack prices.csv --by ticker -w 20 -w 100 -a mean:close --plot prices.svg
  twostack noise.csv -t time -w 30s -a max:db --where 'db_max > 70'
  twostack noise.csv -t time -e 'leq = 10 * log10(mean(10 ** (db / 10), 30s))' --where 'leq > 65'
  twostack flights.csv -t sched -w 1h --by origin -a mean:dep_delay --lateness 8h
  tail -f access.jsonl | twostack -t ts -w 5m --by path --every 10s --lateness 5s \\
      -a p99:ms -a users=distinct:user
  twostack app.jsonl --follow -t ts -w 1h -a count --state app.state -o counts.jsonl

Exit status: 0, 1 for bad data or a failed read or write, 2 for bad usage.";

pub const AGGREGATE_NOTES: &str = "
pNN is a quantile (p99, p99.9), and approx_pNN its sketch.
Options go in brackets, and further columns after commas: -a 'std(ddof=0):x' -a corr:x,y
";

/// Rolling statistics on files and live logs: writes each row with the results of its window added
#[derive(Clone, Debug, Parser)]
#[command(name = "twostack", bin_name = "twostack", version, after_help = EXAMPLES)]
#[command(arg_required_else_help = true, max_term_width = 100)]
pub struct Args {
    /// Files to read in turn, plain, gzip or zstd; standard input if none, or for `-`
    #[arg(value_name = "FILE", default_value = "-", hide_default_value = true)]
    pub files: Vec<PathBuf>,

    /// A result column, such as max:db, p99:ms or users=distinct:user; repeats
    #[arg(short, long, value_name = "[NAME=]AGGREGATE[:COLUMN,...]", requires = "length")]
    #[arg(required_unless_present_any = ["expr", "features"])]
    pub agg: Vec<String>,
    /// The window of --agg: rows (20), a duration (30s, 1h30m, 1mo) or `all` rows so far; repeats
    #[arg(short, long, allow_hyphen_values = true, group = "length", requires = "agg")]
    pub window: Vec<String>,
    /// A window over a numeric --time column, in its unit; repeats
    #[arg(long, value_name = "NUMBER", allow_hyphen_values = true, group = "length")]
    #[arg(requires_all = ["time", "agg"])]
    pub span: Vec<String>,
    /// A result column from a formula, such as 'ratio = x / mean(x, 1h)'; repeats
    #[arg(short, long, value_name = "NAME = FORMULA")]
    pub expr: Vec<String>,
    /// A file of such formulas, one a line; repeats
    #[arg(long, value_name = "FILE")]
    pub features: Vec<PathBuf>,
    // Each --agg, --expr and --features, in the order in which they were given.
    #[arg(skip)]
    pub definitions: Vec<Definition>,
    /// The column of times, or several as in Date,Time; without it, rows from a pipe or --follow take their time of arrival
    #[arg(short, long, value_name = "COLUMN")]
    pub time: Option<String>,
    /// Keep a window for each value of these columns; repeats, or takes a list with commas
    #[arg(short, long, value_name = "COLUMN", value_delimiter = ',')]
    pub by: Vec<String>,
    /// Write only the rows for which a formula is true, such as 'db_max > 85'; repeats
    #[arg(long = "where", value_name = "CONDITION", allow_hyphen_values = true)]
    pub conditions: Vec<String>,
    /// Take the rows in order of time, which holds them all in memory
    #[arg(long, requires = "time", conflicts_with_all = ["lateness", "follow", "state", "max_ahead"])]
    pub sort: bool,
    /// Write the rows of this file in place of the input's, each with the results at its time
    #[arg(long, value_name = "FILE", requires = "time")]
    #[arg(conflicts_with_all = ["every", "lateness", "follow", "state", "max_ahead"])]
    pub at: Option<PathBuf>,
    /// The most threads to use [default: TWOSTACK_THREADS, or the number of cores]
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = threads)]
    pub threads: Option<NonZeroUsize>,
    /// List the aggregates
    #[arg(long, exclusive = true)]
    pub list_aggregates: bool,
    /// Print a script of completions for a shell
    #[arg(long, value_name = "SHELL", exclusive = true)]
    pub completions: Option<Shell>,

    /// Fewest values that give a result [default: the window for rows, else 1]
    #[arg(long, value_name = "N", help_heading = "Windows", allow_negative_numbers = true)]
    #[arg(requires = "agg")]
    pub min_periods: Option<u64>,
    /// Which ends of the window count: right, left, both or neither [default: right]
    #[arg(long, value_name = "SIDE", help_heading = "Windows")]
    #[arg(requires = "agg")]
    pub closed: Option<String>,
    /// Move the window by rows or a duration; negative moves it earlier
    #[arg(long, help_heading = "Windows", allow_hyphen_values = true)]
    #[arg(requires = "agg")]
    pub offset: Option<String>,
    /// Write only rows 0, N, 2N, ...
    #[arg(long, value_name = "N", help_heading = "Windows", conflicts_with = "every")]
    pub step: Option<NonZeroU64>,
    /// The position of the first row in a longer series
    #[arg(long, value_name = "N", help_heading = "Windows")]
    #[arg(requires = "agg")]
    pub first_row: Option<u64>,
    /// What NaN is: `omit` takes it as missing, `propagate` as a value [default: omit]
    #[arg(long, value_name = "POLICY", help_heading = "Windows")]
    pub nan_policy: Option<String>,
    /// The IANA zone of calendar units, and of times written without an offset [default: the
    /// zone that the times name]
    #[arg(long, value_name = "ZONE", help_heading = "Windows")]
    pub tz: Option<String>,
    /// Centre the window on its row, which then waits for the rows after it
    #[arg(long, help_heading = "Windows", requires = "agg")]
    pub center: bool,
    /// Whether later rows at the same time count: row or include [default: row]
    #[arg(long, value_name = "RULE", help_heading = "Windows", requires = "agg")]
    pub ties: Option<String>,
    /// Let a duration window also hold the last row before it
    #[arg(long, help_heading = "Windows", requires = "agg")]
    pub prevailing: bool,
    /// Leave a result missing while its duration window starts before the first row
    #[arg(long, help_heading = "Windows")]
    pub warm_up: bool,

    /// Keep reading the last file as it grows and is rotated
    #[arg(short, long, help_heading = "Live use")]
    pub follow: bool,
    /// Write one row per key at each interval (10s) or count of rows (100), not each input row
    #[arg(long, value_name = "INTERVAL", help_heading = "Live use", allow_hyphen_values = true)]
    pub every: Option<String>,
    /// End intervals on the local calendar: days at midnight, and weeks on Monday at 00:00
    #[arg(long, help_heading = "Live use", requires = "every")]
    pub calendar: bool,
    /// Stop the intervals at the last row, not once all windows have emptied
    #[arg(long, help_heading = "Live use", requires = "every")]
    pub no_drain: bool,
    /// Keep the intervals passing while a pipe is quiet, as --follow does
    #[arg(long, help_heading = "Live use", requires = "every", conflicts_with = "sort")]
    pub tick: bool,
    /// Accept rows out of order by up to this much, and write them sorted by time
    #[arg(long, value_name = "DURATION", help_heading = "Live use", requires = "time")]
    #[arg(allow_hyphen_values = true)]
    pub lateness: Option<String>,
    /// Refuse a row whose time is more than this ahead of the others
    #[arg(long, value_name = "DURATION", help_heading = "Live use", requires = "time")]
    #[arg(allow_hyphen_values = true, conflicts_with = "span")]
    pub max_ahead: Option<String>,
    /// Continue from this file, and save to it
    #[arg(long, value_name = "FILE", help_heading = "Live use", value_hint = ValueHint::FilePath)]
    pub state: Option<PathBuf>,
    /// No more input will come: write what --state still holds back
    #[arg(long, help_heading = "Live use", requires = "state", conflicts_with = "follow")]
    pub finish: bool,
    /// Most keys to hold at once
    #[arg(long, value_name = "N", help_heading = "Live use", default_value_t = 10_000_000)]
    pub max_keys: usize,

    /// The format of the input [default: detected]
    #[arg(long, value_name = "FORMAT", help_heading = "Input")]
    pub from: Option<Format>,
    /// The separator of cells: one character, `tab` or `whitespace` [default: detected]
    #[arg(long, value_name = "CHAR", help_heading = "Input")]
    pub delimiter: Option<Delimiter>,
    /// The columns of a file that has no header, with commas between
    #[arg(long, value_name = "NAMES", help_heading = "Input", value_delimiter = ',')]
    pub names: Vec<String>,
    /// Leave out this many lines below the header, such as a row of units
    #[arg(long, value_name = "N", help_heading = "Input", allow_negative_numbers = true)]
    pub skip_after_header: Option<u64>,
    /// Read each line by a pattern, whose named groups are the columns: '(?<t>\S+) took (?<ms>\d+)'
    #[arg(long, value_name = "PATTERN", help_heading = "Input", allow_hyphen_values = true)]
    #[arg(conflicts_with_all = ["from", "delimiter", "names"])]
    pub regex: Option<LinePattern>,
    /// A number or a mark that stands for no value, such as -999; repeats
    #[arg(long, value_name = "TEXT", help_heading = "Input", allow_hyphen_values = true)]
    pub missing: Vec<String>,
    /// The decimal mark [default: detected]
    #[arg(long, value_name = "MARK", help_heading = "Input")]
    pub decimal: Option<Mark>,
    /// dmy or mdy; s, ms, us or ns since 1970; excel; or a strftime pattern [default: detected]
    #[arg(long, value_name = "FORMAT", help_heading = "Input", requires = "time")]
    #[arg(conflicts_with = "span")]
    pub time_format: Option<TimeFormat>,
    /// The year of the first time, where times have none [default: the latest that has come]
    #[arg(long, help_heading = "Input", requires = "time", value_parser = 0..=9999)]
    pub year: Option<i64>,
    /// The encoding, such as shift_jis [default: UTF-8, UTF-16 or Windows-1252, detected]
    #[arg(long, value_name = "NAME", help_heading = "Input", value_parser = encoding)]
    pub encoding: Option<&'static Encoding>,
    /// Read a column as int, float or text; repeats
    #[arg(long = "type", value_name = "COLUMN=TYPE", help_heading = "Input")]
    #[arg(value_parser = column_type)]
    pub types: Vec<(String, Type)>,
    /// What to do at a bad row
    #[arg(long, value_name = "ACTION", help_heading = "Input", default_value = "stop")]
    pub on_error: OnError,

    /// Write only these columns and results, in this order; repeats, or takes a list with commas
    #[arg(long, value_name = "COLUMN", help_heading = "Output", value_delimiter = ',')]
    pub select: Vec<String>,
    /// Write to this file, not to standard output
    #[arg(short, long, value_name = "FILE", help_heading = "Output")]
    pub output: Option<PathBuf>,
    /// The format of the output [default: by the ending of --output, else as the input]
    #[arg(long, value_name = "FORMAT", help_heading = "Output")]
    pub to: Option<Format>,
    /// Write CSV in which a spreadsheet cannot take text for a formula
    #[arg(long, help_heading = "Output")]
    pub excel: bool,
    /// Draw the data and the results in an .svg or .png file
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub plot: Option<PathBuf>,
}

/// A flag that defines results, by its index among those of its kind.
#[derive(Clone, Copy, Debug)]
pub enum Definition {
    Aggregate(usize),
    Formula(usize),
    File(usize),
}

impl Args {
    pub fn read(args: impl IntoIterator<Item = OsString>) -> Result<Self, clap::Error> {
        let matches = Self::command().try_get_matches_from(args)?;
        let given = |flag, kind: fn(usize) -> Definition| {
            matches.indices_of(flag).into_iter().flatten().zip((0..).map(kind))
        };
        let mut definitions: Vec<_> = given("agg", Definition::Aggregate)
            .chain(given("expr", Definition::Formula))
            .chain(given("features", Definition::File))
            .collect();
        definitions.sort_by_key(|&(place, _)| place);
        let definitions = definitions.into_iter().map(|(_, definition)| definition).collect();
        Ok(Self { definitions, ..Self::from_arg_matches(&matches)? })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum OnError {
    Stop,
    Skip,
}

fn threads(text: &str) -> Result<NonZeroUsize, &'static str> {
    text.trim().parse().map_err(|_| "use a whole number from 1 up")
}

fn encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or("use a name such as utf-8, utf-16le, windows-1251 or shift_jis")
}

fn column_type(text: &str) -> Result<(String, Type), &'static str> {
    let parse = |(name, kind): (&str, &str)| Some((name.into(), Type::from_str(kind, true).ok()?));
    text.rsplit_once('=').and_then(parse).ok_or("write COLUMN=int, COLUMN=float or COLUMN=text")
}
