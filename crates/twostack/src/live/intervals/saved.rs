//! Snapshots of [`Intervals`].

use serde::{Deserialize, Serialize};

use super::{Clock, Intervals};
use crate::error::{Result, refuse};
use crate::live::HoppingWindow;
use crate::live::guard::AheadGuard;
use crate::live::snapshot::{self, v2};
use crate::value::Time;

/// The body of a snapshot.
#[derive(Serialize, Deserialize)]
struct Saved {
    zone: Option<String>,
    /// A snapshot of the stream of the statistics' inputs.
    inner: Vec<u8>,
    /// Each key, with a snapshot of each of its windows.
    keys: Vec<(Vec<u8>, Vec<Vec<u8>>)>,
    rows: u64,
    first: Option<i128>,
    latest: Option<i128>,
    completed: Option<i128>,
    guard: Option<v2::Guard>,
}

impl Intervals {
    /// A snapshot of the rows that it holds, for [`resume`](Self::resume).
    pub fn to_bytes(&self) -> Vec<u8> {
        let key = |(key, windows): (&Vec<u8>, &Vec<HoppingWindow>)| {
            (key.clone(), windows.iter().map(HoppingWindow::to_bytes).collect())
        };
        let Clock { rows, first, latest, completed, .. } = self.clock;
        snapshot::seal(
            snapshot::INTERVALS,
            &Saved {
                zone: self.features.graph.defaults.zone.clone(),
                inner: self.inner.to_bytes(),
                keys: self.keys.iter().chain(&self.resting).map(key).collect(),
                rows,
                first,
                latest,
                completed,
                guard: self.guard.map(AheadGuard::save),
            },
        )
    }

    /// Carries on from a snapshot of the same statistics and intervals. The arithmetic around them
    /// may differ. It must have had no row itself.
    pub fn resume(mut self, bytes: &[u8]) -> Result<Self> {
        let Saved { zone, inner, keys, rows, first, latest, completed, guard } =
            snapshot::open(snapshot::INTERVALS, bytes)?;
        zone.iter().try_for_each(|zone| self.default_tz(zone))?;
        self.inner = self.inner.resume(&inner)?;
        let keys = keys
            .iter()
            .map(|(key, windows)| (&key[..], windows.iter().map(Vec::as_slice).collect()));
        self = self.with_keys(keys, Clock { rows, first, latest, completed, due: 0 })?;
        if let (Some(own), Some(saved)) = (&mut self.guard, guard) {
            own.resume(saved)?;
        }
        Ok(self)
    }

    /// Carries on from a snapshot of a [`HoppingWindow`] for each key and each result, where all
    /// results are [statistics](crate::Features::statistic) of columns. `rows` is how many rows
    /// there have been, of all keys. The times are those of the last row, and of the end of
    /// the last interval that was complete.
    pub fn resume_windows<'a>(
        self,
        keys: impl IntoIterator<Item = (&'a [u8], Vec<&'a [u8]>)>,
        rows: u64,
        latest: Option<Time>,
        completed: Option<Time>,
    ) -> Result<Self> {
        let nanos = |time: Option<Time>| time.map_or(Ok(None), |_| self.blank[0].ordinal(time));
        let clock = Clock {
            rows,
            first: None,
            latest: nanos(latest)?,
            completed: nanos(completed)?,
            due: 0,
        };
        // Results that are the same statistic share one window here.
        let nodes: Vec<usize> = self.features.graph.output_nodes().collect();
        let mut results: Vec<usize> = (0..nodes.len()).collect();
        results.retain(|&result| self.features.graph.nodes[nodes[result]].is_windowed());
        results.sort_by_key(|&result| nodes[result]);
        results.dedup_by_key(|result| nodes[*result]);
        let own = |(key, windows): (_, Vec<_>)| {
            (key, results.iter().filter_map(|&result| windows.get(result).copied()).collect())
        };
        self.with_keys(keys.into_iter().map(own), clock)
    }

    fn with_keys<'a>(
        mut self,
        keys: impl Iterator<Item = (&'a [u8], Vec<&'a [u8]>)>,
        clock: Clock,
    ) -> Result<Self> {
        if self.clock.rows > 0 {
            refuse!(Value, "these intervals have had rows; resume new ones");
        }
        for (key, snapshots) in keys {
            let windows: Vec<_> =
                snapshots.into_iter().map(HoppingWindow::from_bytes).collect::<Result<_>>()?;
            let zones = windows.iter().filter_map(|it| it.window().zone.as_ref());
            zones.take(1).try_for_each(|zone| self.default_tz(zone.name()))?;
            let is_same = |(saved, own): (&HoppingWindow, &HoppingWindow)| {
                (saved.stat(), saved.every) == (own.stat(), own.every)
                    && saved.window().clone().tz("UTC").ok() == own.window().clone().tz("UTC").ok()
            };
            if windows.len() != self.blank.len() || !windows.iter().zip(&self.blank).all(is_same) {
                refuse!(
                    Value,
                    "the snapshot is of other statistics or intervals; resume it with those"
                );
            }
            let is_idle = self.is_timed() && windows.iter().all(HoppingWindow::is_idle);
            if is_idle { &mut self.resting } else { &mut self.keys }.insert(key.to_vec(), windows);
        }
        let due = self.keys.values().flatten().filter_map(|window| window.cursor.next).min();
        self.clock = Clock { due: due.unwrap_or(0), ..clock };
        if let (Some(guard), Some(latest)) = (&mut self.guard, clock.latest) {
            guard.confirm(latest);
        }
        Ok(self)
    }
}
