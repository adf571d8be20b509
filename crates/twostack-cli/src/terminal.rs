//! What passes between a run and the person at it: signals, progress and skipped rows.

use std::io::{self, IsTerminal};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::args::{Args, OnError};
use crate::error::{Error, Fault, Result, tell};
use crate::paths;

/// How many skipped rows are described.
const DESCRIBED: u64 = 5;
/// How long a run must take to get a progress bar.
const BAR_DELAY: Duration = Duration::from_millis(500);

/// The signal that has asked the run to stop.
#[derive(Clone)]
pub struct Signal(Arc<AtomicUsize>);

impl Signal {
    #[inline]
    pub fn get(&self) -> Option<u8> {
        Some(self.0.load(Ordering::Relaxed) as u8).filter(|&number| number != 0)
    }
}

pub struct Terminal {
    pub signal: Signal,
    on_error: OnError,
    skipped: AtomicU64,
    started: Instant,
    /// The size of all inputs, if a bar is to be shown.
    total: Option<u64>,
    bar: OnceLock<ProgressBar>,
}

impl Terminal {
    pub fn new(args: &Args) -> Result<Self> {
        let (signal, stopping) = (Arc::default(), Arc::new(AtomicBool::new(false)));
        for number in [SIGINT, SIGTERM] {
            // The first signal asks the run to stop. A second one does not wait for it.
            flag::register_conditional_default(number, Arc::clone(&stopping))
                .and_then(|_| flag::register(number, Arc::clone(&stopping)))
                .and_then(|_| flag::register_usize(number, Arc::clone(&signal), number as usize))
                .map_err(|error| Error::input(format_args!("cannot handle signals: {error}")))?;
        }
        let rows_on_screen = args.output.is_none() && io::stdout().is_terminal();
        let finite = !args.follow && args.files.iter().all(|path| path.is_file());
        let total = (io::stderr().is_terminal() && finite && !rows_on_screen)
            .then(|| args.files.iter().map(|path| paths::size(path)).sum());
        let (signal, on_error) = (Signal(signal), args.on_error);
        Ok(Self {
            signal,
            on_error,
            skipped: 0.into(),
            started: Instant::now(),
            total,
            bar: OnceLock::new(),
        })
    }

    pub fn show_progress(&self, bytes_read: impl FnOnce() -> u64) {
        let Some(total) = self.total.filter(|_| self.started.elapsed() > BAR_DELAY) else { return };
        let bar = self.bar.get_or_init(|| {
            let style =
                ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}, {eta} left");
            ProgressBar::new(total)
                .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        });
        bar.set_position(bytes_read());
    }

    /// Passes over a bad row if `--on-error` says so, and gives back any other error.
    #[cold]
    pub fn skip(&self, error: Error) -> Result<()> {
        if error.fault != Fault::Row || self.on_error == OnError::Stop {
            return Err(error);
        }
        let skipped = self.skipped.fetch_add(1, Ordering::Relaxed) + 1;
        let describe = || tell(format_args!("skipped {}", error.message));
        match self.bar.get() {
            _ if skipped > DESCRIBED => {}
            Some(bar) => bar.suspend(describe),
            None => describe(),
        }
        Ok(())
    }

    pub fn close(&self) {
        if let Some(bar) = self.bar.get() {
            bar.finish_and_clear();
        }
        match self.skipped.load(Ordering::Relaxed) {
            0 => {}
            1 => tell("skipped 1 bad row"),
            count => tell(format_args!("skipped {count} bad rows")),
        }
    }
}
