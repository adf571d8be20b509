//! Rows that are out of order: what is wrong with them, and which flag would take them.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::sync::Arc;

use twostack::{Duration, ErrorKind, Length, Time};

use super::survey::{self, Survey};
use crate::error::{Error, Fault, tell};
use crate::input;
use crate::job::Job;
use crate::parse::time::{DAY, SECOND};
use crate::record::{Format, Stamp};
use crate::terminal::Signal;

/// How many rows with keys are watched for times that go back, where no window reads the times.
const WATCHED_ROWS: usize = 100_000;

/// A row that moved the latest time on further than the rows since have.
struct Leap {
    /// None for the first row.
    from: Option<Stamp>,
    to: Stamp,
    file: Arc<str>,
    line: u64,
}

pub struct Disorder<'job> {
    job: &'job Job,
    signal: Signal,
    format: Format,
    /// The latest time of any row so far.
    pub latest: Option<Stamp>,
    leap: Option<Leap>,
    /// The last time of each key, while nothing else would notice times that go back.
    watched: Option<(HashMap<Vec<u8>, Stamp>, usize)>,
    survey: OnceCell<Option<Survey>>,
}

impl<'job> Disorder<'job> {
    pub fn new(job: &'job Job, signal: Signal, format: Format) -> Self {
        let watched = (!job.uses_times).then(Default::default);
        Self { job, signal, format, latest: None, leap: None, watched, survey: OnceCell::new() }
    }

    /// Notes a row that the windows have taken in the order in which it came.
    #[inline]
    pub fn take(&mut self, time: Option<Stamp>, key: &[u8], origin: (&Arc<str>, u64)) {
        let Some(time) = time else { return };
        let last = match &mut self.watched {
            None => None,
            Some(_) if key.is_empty() => self.latest,
            Some((_, WATCHED_ROWS..)) => None,
            Some((times, rows)) => {
                *rows += 1;
                times.insert(key.to_vec(), time)
            }
        };
        if Some(time) < last {
            self.watched = None;
            tell(format_args!(
                "{}: the times go back, and a window of rows takes the rows as they come; {} puts \
                 them in order of time",
                input::place(Some(self.format), origin.0, origin.1),
                if self.can_sort() { "--sort" } else { "--lateness" },
            ));
        }
        self.see(time, origin);
    }

    #[inline]
    pub fn see(&mut self, time: Stamp, (file, line): (&Arc<str>, u64)) {
        if Some(time) <= self.latest {
            return;
        }
        let from = self.latest.replace(time);
        match (&mut self.leap, from) {
            (Some(leap), Some(from)) => {
                let is_news = leap
                    .from
                    .map(|start| leap.to.after(start))
                    .is_none_or(|size| time.after(from) > size || from.after(leap.to) > size);
                if is_news {
                    (leap.from, leap.to, leap.line) = (Some(from), time, line);
                    if !Arc::ptr_eq(&leap.file, file) {
                        leap.file = file.clone();
                    }
                }
            }
            (leap, _) => *leap = Some(Leap { from, to: time, file: file.clone(), line }),
        }
    }

    fn can_sort(&self) -> bool {
        !self.job.args.follow && self.job.args.state.is_none()
    }

    #[cold]
    pub fn locate(&self, error: Error, file: &str, line: u64) -> Error {
        error.at(input::place(Some(self.format), file, line))
    }

    /// The library's refusal of a row at `time`, in the command line's terms. `released` is the
    /// time of the last row that `--lateness` has let go.
    #[cold]
    pub fn explain(
        &self,
        error: &twostack::Error,
        time: Option<Stamp>,
        released: Option<Time>,
    ) -> Error {
        match (error.kind(), time.zip(self.latest), self.job.max_ahead) {
            (ErrorKind::TooManyKeys, ..) => Error::input(format_args!(
                "more than {} keys are live at once; check --by, or raise the limit with --max-keys",
                self.job.args.max_keys
            )),
            (ErrorKind::Value, Some((time, latest)), _) if time < latest => {
                self.late(time, latest, released.map(Stamp::from))
            }
            (ErrorKind::Value, Some((Stamp::Nanos(time), Stamp::Nanos(latest))), Some(limit))
                if Some(time - latest) > limit.fixed_nanos() =>
            {
                Error::row(format_args!(
                    "the row is {} ahead of the latest one, which is more than --max-ahead \
                     {limit}; correct its time, raise the limit, or pass over such rows with \
                     --on-error skip",
                    Duration::from_nanos(time - latest)
                ))
            }
            (ErrorKind::Value, ..) => Error::row(error.reason()),
            // The intervals that were written before an overflow cannot be taken back.
            _ if self.job.every.is_some() => Error::new(Fault::Broken, error.reason()),
            _ => Error::input(error.reason()),
        }
    }

    fn late(&self, time: Stamp, latest: Stamp, released: Option<Stamp>) -> Error {
        let (job, behind) = (self.job, latest.since(time));
        let is_within_limit = match job.lateness {
            Some(Length::Duration(limit)) => {
                Some(latest.after(time)) <= limit.fixed_nanos().map(Stamp::Nanos)
            }
            Some(Length::Span(limit)) => latest.after(time).to_float() <= limit,
            _ => false,
        };
        if let Some(released) = released.filter(|&it| time < it && is_within_limit) {
            return Error::row(format_args!(
                "the row is {} behind one that is already written, too late to be sorted into \
                 place; start again with a longer --lateness, and without --finish",
                released.since(time),
            ));
        }
        let rule = match (job.lateness, job.every, &job.args.by[..]) {
            (Some(_), ..) => "too late to be sorted into place",
            (_, _, []) => "but times must be sorted",
            (_, Some(_), _) => "but --every needs the rows of all keys sorted by time",
            _ => "but times must be sorted within each key, and idle keys are forgotten",
        };
        let survey = self.survey.get_or_init(|| survey::read(job, &self.signal));
        let has_only_gone_back = self.leap.as_ref().is_some_and(|leap| leap.from.is_none());
        let sort = if self.can_sort() { "use --sort, or " } else { "" };
        let advice = match survey {
            Some(Survey { is_newest_first: true, .. }) if self.can_sort() => {
                return Error::row(format_args!(
                    "the row is {behind} behind the latest one, {rule}; the rows are newest first, \
                     so use --sort"
                ));
            }
            Some(Survey { lateness: Some(most), .. }) => {
                format!("{sort}--lateness {most} would take every row")
            }
            _ if has_only_gone_back && self.can_sort() => {
                format!(
                    "if the rows are newest first use --sort, or --lateness {behind} would take this one"
                )
            }
            _ => format!("{sort}--lateness {behind} would take this one"),
        };
        let stray = self.stray(time).unwrap_or_default();
        Error::row(format_args!(
            "the row is {behind} behind the latest one, {rule}; {stray}{advice}"
        ))
    }

    /// Names the row whose time is likely wrong, if a row at `time` is late only because of it.
    fn stray(&self, time: Stamp) -> Option<String> {
        let Leap { from, to: Stamp::Nanos(to), file, line } = self.leap.as_ref()? else {
            return None;
        };
        let (Stamp::Nanos(time), place) = (time, input::place(Some(self.format), file, *line))
        else {
            return None;
        };
        let (from, least) = match from {
            Some(Stamp::Nanos(from)) => (*from, 60 * SECOND),
            _ => (time, 366 * DAY),
        };
        let size = to - from;
        if size < least || (time - from).abs() > size / 10 {
            return None;
        }
        let limits = [("1d", DAY), ("1h", 3600 * SECOND), ("30s", 30 * SECOND)];
        let (limit, _) = limits.into_iter().find(|limit| 2 * limit.1 <= size)?;
        Some(format!(
            "if the time at {place}, {}, is a stray, --max-ahead {limit} --on-error skip keeps it \
             from stopping the others; otherwise ",
            Time::Nanos(*to)
        ))
    }

    /// The refusal of a row at `time` whose interval was written, as were all up to `end`, although
    /// no later row had come.
    #[cold]
    pub fn closed_interval(&self, time: Stamp, end: Stamp) -> Error {
        let allowed = match self.job.lateness {
            Some(Length::Duration(limit)) => limit.fixed_nanos().unwrap_or(0),
            _ => 0,
        };
        let seconds = end.after(time).to_float().floor() as i128 + 2;
        Error::row(format_args!(
            "the row belongs to an interval that is already written, because the input was quiet \
             or by --finish; --lateness {} would have waited for it",
            Duration::from_nanos(allowed + seconds * SECOND)
        ))
    }
}
