//! A second reading of the input's files, for advice that covers all their rows.

use crate::batch::Item;
use crate::convert::scan::Scan;
use crate::error::{self, Fault};
use crate::job::Job;
use crate::paths;
use crate::record::Stamp;
use crate::terminal::Signal;

pub struct Survey {
    /// The least `--lateness` that takes every row, if any is late.
    pub lateness: Option<String>,
    pub is_newest_first: bool,
}

/// None if some input cannot be read again, or could not be read to its end.
pub fn read(job: &Job, signal: &Signal) -> Option<Survey> {
    if !job.args.files.iter().all(|path| !paths::is_standard(path) && path.is_file()) {
        return None;
    }
    let mut job = job.clone();
    (job.args.follow, job.args.state, job.args.finish) = (false, None, false);
    // The run itself tells what there is to tell about these rows.
    error::hold_notes(|| read_times(&job, signal)).0
}

fn read_times(job: &Job, signal: &Signal) -> Option<Survey> {
    let (mut scan, mut item) = (Scan::new(job), Item::default());
    let (mut last, mut latest, mut worst) = (None, None, None::<(Stamp, Stamp)>);
    let (mut forward, mut back) = (0_u64, 0_u64);
    loop {
        match (scan.next(&mut item, signal), item.time) {
            (Ok(true), Some(time)) => {
                forward += u64::from(last.is_some_and(|last| time > last));
                back += u64::from(Some(time) < last.replace(time));
                let newest = *latest.insert(latest.filter(|&it| it > time).unwrap_or(time));
                if newest.after(time) > worst.map_or(time.after(time), |it| it.0.after(it.1)) {
                    worst = Some((newest, time));
                }
            }
            (Ok(false), _) if signal.get().is_none() => {
                let lateness = worst.map(|(newest, time)| newest.since(time));
                return Some(Survey { lateness, is_newest_first: 3 * forward < back });
            }
            (Err(error), _) if error.fault == Fault::Row => {}
            _ => return None,
        }
    }
}
