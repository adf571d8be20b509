//! The run itself: read, convert, compute, write, and save at the right moments.
//!
//! A state is saved only between rows, and only once all output before it is on disk. So the read
//! position, the windows and the length of the output in a state file always belong together.

mod ahead;
mod flow;

use std::time::{Duration, Instant};

use self::ahead::{Ahead, RUN_UP};
use self::flow::Flow;
use crate::cells::DetectedFormat;
use crate::convert::{Converter, Item};
use crate::engine::{Engine, Stamp};
use crate::error::{Error, Fault, Result, tell};
use crate::follow::bookmarks::Progress;
use crate::input::{Input, Step};
use crate::job::{Every, Job};
use crate::output::Sink;
use crate::output::destination::Written;
use crate::record::Format;
use crate::state::{State, StateFile};
use crate::terminal::Terminal;
use crate::{output, paths, plot};

/// How long a wait for input lasts before the run looks at the clock and for signals.
const POLL: Duration = Duration::from_millis(25);
/// The least time between saves. A large state is saved less often, to keep its cost under 5%.
const SAVE_INTERVAL: Duration = Duration::from_millis(500);
/// How long a quiet log is given to write a row of a moment that has passed. Times in whole
/// seconds alone can lag by one.
const GRACE: Duration = Duration::from_millis(1500);
/// How long a stopping run goes on with rows already taken from a pipe, which nobody can reread.
const LAST_CALL: Duration = Duration::from_secs(1);

/// Runs a job to its end, and gives the exit status.
pub fn run(job: &Job) -> Result<u8> {
    let engine = Engine::new(job)?;
    check(job)?;
    let (state_file, state) = StateFile::open(job)?;
    let mut run = Run {
        job,
        input: Input::new(
            job.input_options(),
            state.as_ref().map_or_else(Progress::default, |it| it.input.clone()),
        ),
        engine,
        stages: None,
        inherited: None,
        state_file,
        next_save: Instant::now(),
        rereadable: job.args.files.iter().all(|path| !paths::is_standard(path) && path.is_file()),
        changed: false,
        awaits_zone: job.takes_zone,
        newest: (None, Instant::now()),
        terminal: Terminal::new(&job.args)?,
    };
    if let (Some(state), Some(path)) = (state, &job.args.state) {
        let at_flag = |error: Error| error.at(format_args!("--state {}", path.display()));
        run.engine.restore(state.engine).map_err(at_flag)?;
        run.engine.default_tz(state.detected.zone())?;
        run.inherited = Some((state.detected, state.rows, state.output));
    }
    let outcome = run.read_all();
    let outcome = run.end(outcome).or_else(|error| run.draw_if_cut_short(error));
    run.terminal.close();
    outcome
}

/// Refuses what can be seen to fail before anything is read or written.
fn check(job: &Job) -> Result<()> {
    paths::check(&job.args)?;
    job.args.plot.as_deref().map_or(Ok(()), plot::check)?;
    let growing = usize::from(
        job.args.follow && !job.args.files.last().is_some_and(|it| paths::is_standard(it)),
    );
    let whole = &job.args.files[..job.args.files.len().saturating_sub(growing)];
    match whole.iter().find(|path| job.by_arrival && paths::is_stored(path)) {
        Some(path) => Err(Error::usage(format_args!(
            "a duration needs the time of each row of {}; name its column with --time",
            paths::input_name(path)
        ))),
        None => Ok(()),
    }
}

/// The parts that need to know the columns.
struct Stages<'a> {
    converter: Converter<'a>,
    sink: Sink<'a>,
    /// The columns of `--by`.
    keys: Vec<usize>,
    /// The format of the input.
    format: Format,
}

impl<'a> Stages<'a> {
    /// The converter, and all that comes after it.
    #[inline]
    fn split<'run>(
        &'run mut self,
        engine: &'run mut Engine<'a>,
        terminal: &'run mut Terminal,
    ) -> (&'run mut Converter<'a>, Flow<'run, 'a>) {
        let Self { converter, sink, keys, format } = self;
        (converter, Flow { engine, sink, terminal, keys, format: *format })
    }
}

/// Takes a step in the input and, if that gives a row, converts it.
#[inline]
fn read(
    input: &mut Input,
    converter: Option<&mut Converter>,
    item: &mut Item,
    wait: Duration,
) -> Result<Step> {
    let step = input.next(&mut item.record, wait)?;
    if let (Step::Row, Some(converter)) = (step, converter) {
        converter.convert(item, input)?;
    }
    Ok(step)
}

struct Run<'a> {
    job: &'a Job,
    input: Input,
    engine: Engine<'a>,
    stages: Option<Stages<'a>>,
    /// What the stages are to take from the saved state.
    inherited: Option<(DetectedFormat, u64, Option<Written>)>,
    state_file: Option<StateFile>,
    next_save: Instant,
    /// Whether every input is a named file, which a restart can read again.
    rereadable: bool,
    /// Whether anything has happened since the last save.
    changed: bool,
    /// Whether the windows have yet to be given the zone of the times.
    awaits_zone: bool,
    /// The latest time in the data, and when it was first seen to be.
    newest: (Option<Stamp>, Instant),
    terminal: Terminal,
}

impl Run<'_> {
    /// Reads to the end of the input, or to a signal, which it gives.
    fn read_all(&mut self) -> Result<Option<u8>> {
        let mut item = Item::default();
        let (mut wait, mut steps) = (Duration::ZERO, 0_u32);
        let mut stopping: Option<Instant> = None;
        let (mut ahead, mut streak) = (Ahead::new(self.job), 0_u32);
        loop {
            if let Some(signal) = self.terminal.signal.get() {
                let since = stopping.get_or_insert_with(Instant::now);
                if !self.input.is_pipe() || wait > Duration::ZERO || since.elapsed() > LAST_CALL {
                    return Ok(Some(signal));
                }
            }
            let step = match (&mut self.stages, &mut ahead) {
                (Some(stages), Some(ahead)) if streak >= RUN_UP && stopping.is_none() => {
                    let (converter, mut flow) = stages.split(&mut self.engine, &mut self.terminal);
                    streak = 0;
                    ahead.read(&mut self.input, converter, &mut item, &mut flow)?
                }
                (stages, _) => {
                    let converter = stages.as_mut().map(|stages| &mut stages.converter);
                    read(&mut self.input, converter, &mut item, std::mem::take(&mut wait))
                }
            };
            streak = if matches!(step, Ok(Step::Row)) { streak.saturating_add(1) } else { 0 };
            let outcome = match step {
                Ok(Step::End) => return Ok(None),
                Ok(Step::Row) => self.take_row(&item),
                Ok(Step::Opened { resumed }) => {
                    item.file = self.input.name.clone();
                    self.open(Some(resumed))
                }
                Ok(Step::Leftover) => {
                    item.file = self.input.name.clone();
                    self.open(None)
                }
                Ok(Step::Quiet) => {
                    wait = POLL;
                    self.idle()
                }
                Err(error) => Err(error),
            };
            if let Err(error) = outcome {
                self.terminal.skip(error).inspect_err(|_| self.input.rewind())?;
                self.changed = true;
            }
            steps = steps.wrapping_add(1);
            if steps % 1024 == 0 {
                self.terminal.show_progress(|| self.input.bytes_read());
                self.save_if_due()?;
            }
        }
    }

    /// Prepares for the rows of a new input, if there is one, and opens the output the first time.
    fn open(&mut self, resumed: Option<bool>) -> Result<()> {
        if let Some(stages) = &mut self.stages {
            return resumed.map_or(Ok(()), |it| stages.converter.open(&mut self.input, it));
        }
        let Some(layout) = self.input.layout().cloned() else { return Ok(()) };
        let mut columns = self.input.json_paths();
        let shown = &layout.names[..layout.shown];
        columns.retain(|path| !shown.contains(path));
        self.job.check_names(&[&columns, shown].concat())?;
        let (detected, rows, written) = match self.inherited.take() {
            Some((detected, rows, written)) => (Some(detected), rows, written),
            None => (None, 0, None),
        };
        let mut converter = Converter::new(self.job, &layout, detected)?;
        if let Some(resumed) = resumed {
            converter.open(&mut self.input, resumed)?;
        }
        let mut sink = Sink::new(self.job, &layout, &self.input, &converter, written.as_ref())?;
        sink.rows = rows;
        sink.adopt(converter.cells.detected.output());
        let keys = converter.keys.iter().map(|key| key.0).collect();
        self.stages = Some(Stages { converter, sink, keys, format: layout.format });
        // Saved at once, so that a restart knows which output is this run's.
        self.changed = true;
        self.save_if_due()
    }

    #[inline]
    fn take_row(&mut self, item: &Item) -> Result<()> {
        let Some(stages) = &mut self.stages else { return Ok(()) };
        let (converter, mut flow) = stages.split(&mut self.engine, &mut self.terminal);
        self.changed = true;
        flow.sink.adopt(converter.cells.detected.output());
        if self.awaits_zone {
            self.awaits_zone = false;
            flow.engine.default_tz(converter.cells.detected.zone())?;
        }
        flow.take(item)
    }

    fn release(&mut self, horizon: Option<Stamp>) -> Result<()> {
        let Some(stages) = &mut self.stages else { return Ok(()) };
        stages.split(&mut self.engine, &mut self.terminal).1.release(horizon)
    }

    /// While no input comes: lets the intervals of `--every` pass, and hands on the output.
    fn idle(&mut self) -> Result<()> {
        if self.engine.newest() != self.newest.0 {
            self.newest = (self.engine.newest(), Instant::now());
        }
        let Some(stages) = &mut self.stages else { return Ok(()) };
        let now = match (self.job.every, self.newest) {
            (Some(Every::Nanos(_)), _) if self.job.by_arrival => {
                Some(stages.converter.cells.detected.now())
            }
            (Some(Every::Nanos(_)), (Some(Stamp::Nanos(newest)), seen)) if self.job.args.follow => {
                seen.elapsed().checked_sub(GRACE).map(|quiet| newest + quiet.as_nanos() as i128)
            }
            _ => None,
        };
        if let Some(now) = now {
            let before = (stages.sink.rows, self.engine.held());
            self.release(Some(self.engine.horizon(Stamp::Nanos(now))))?;
            self.changed |=
                self.stages.as_ref().is_some_and(|it| (it.sink.rows, self.engine.held()) != before);
        }
        self.stages.as_mut().map_or(Ok(()), |stages| stages.sink.flush())?;
        self.save_if_due()
    }

    fn save_if_due(&mut self) -> Result<()> {
        let Some(Stages { sink, .. }) = &mut self.stages else { return Ok(()) };
        let started = Instant::now();
        if self.changed && sink.is_streamed() && started >= self.next_save {
            // Even with no state, a rare match of `--where` must not wait for a full buffer.
            sink.flush()?;
            self.save(self.rereadable)?;
            self.next_save = Instant::now() + SAVE_INTERVAL.max(20 * started.elapsed());
        }
        Ok(())
    }

    /// `replayable` says that whatever is written after this, a restart would write again.
    fn save(&mut self, replayable: bool) -> Result<()> {
        self.changed = false;
        let (Some(file), Some(stages)) = (&self.state_file, &mut self.stages) else {
            return Ok(());
        };
        file.save(State {
            job: self.job.identity(),
            output: stages.sink.sync(replayable)?,
            input: self.input.progress().clone(),
            detected: stages.converter.cells.detected.clone(),
            engine: self.engine.save(),
            rows: stages.sink.rows,
            tested: self.job.tested(),
        })
    }

    /// Writes and saves what can be, however the reading ended.
    fn end(&mut self, reading: Result<Option<u8>>) -> Result<u8> {
        let complete = matches!(reading, Ok(None));
        let signal = match reading {
            Err(error) if matches!(error.fault, Fault::Broken | Fault::ClosedPipe) => {
                // The results before the failure are sound, if they can still be written.
                let _ = self.stages.as_mut().map(|stages| stages.sink.close());
                return Err(error);
            }
            Err(error) => {
                if let Err(second) = self.wind_up(false) {
                    tell(second.message);
                }
                return Err(error);
            }
            Ok(signal) => signal,
        };
        if complete {
            self.open_for_nothing()?;
        }
        self.wind_up(complete)?;
        if let Some(stages) = &self.stages {
            stages.sink.draw()?;
            if complete {
                stages.converter.check_all_seen()?;
            }
        }
        // A signal is the normal end of following, but cuts other runs short.
        Ok(signal.filter(|_| !self.job.args.follow).map_or(0, |signal| 128 + signal))
    }

    /// A closed pipe is no failure, so it must not leave an old plot, or none.
    fn draw_if_cut_short(&self, error: Error) -> Result<u8> {
        if let (Fault::ClosedPipe, Some(stages), Some(_)) =
            (error.fault, &self.stages, &self.job.args.plot)
        {
            stages.sink.draw()?;
            tell("the output was closed early, so the plot has only the rows read until then");
        }
        Err(error)
    }

    /// Opens the output although no input had a header, so that it exists and is not stale.
    fn open_for_nothing(&mut self) -> Result<()> {
        self.open(None)?;
        if self.stages.is_none() { output::leave_empty(self.job) } else { Ok(()) }
    }

    fn wind_up(&mut self, complete: bool) -> Result<()> {
        let last = self.job.args.state.is_none() || self.job.args.finish && complete;
        let mut drained = if last { self.release(None) } else { Ok(()) };
        let Some(Stages { sink, converter, .. }) = &mut self.stages else { return drained };
        converter.cells.detected.tell_doubts();
        if last && complete {
            drained = drained.and_then(|()| self.engine.drain(sink));
        }
        drained.and(sink.close())?;
        self.save(false)?;
        if complete && self.engine.held() > 0 {
            let held = self.engine.held();
            tell(format_args!(
                "rows held back for --lateness until the next run or --finish: {held}"
            ));
        }
        Ok(())
    }
}
