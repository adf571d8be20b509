//! Keys and their clocks, to and from the snapshot format.

use super::freeing::Confirmed;
use super::{Keys, NO_TIME, Series, Status, Timing};
use crate::error::Result;
use crate::live::snapshot::{MOST_ROWS, ensure, v2};

pub(crate) fn known(time: i128) -> Option<i128> {
    (time != NO_TIME).then_some(time)
}

impl<T: Series> Keys<T> {
    /// `series` saves each key's.
    pub(crate) fn save(&self, mut series: impl FnMut(&T) -> v2::Series) -> v2::Keys {
        let mut entries = Vec::from_iter(self.entries.iter().zip(&self.liveness.statuses));
        entries.sort_unstable_by_key(|((key, _), _)| key);
        let key = |((key, own), status): (&(Box<[u8]>, T), &Status)| v2::Key {
            key: key.to_vec(),
            clock: known(status.clock),
            lag: status.lag,
            is_live: status.is_live,
            series: series(own),
        };
        let mut freed = Vec::from_iter(self.freed.keys.iter().map(|(&hash, &time)| (hash, time)));
        freed.sort_unstable_by_key(|&(hash, _)| hash);
        let confirmed = [(self.clock.value, &self.clock.votes), (self.lag.value, &self.lag.votes)];
        v2::Keys {
            series: entries.into_iter().map(key).collect(),
            max_keys: self.max_keys as u64,
            latest: known(self.liveness.latest),
            lag: self.liveness.lag,
            confirmed: confirmed
                .map(|(value, votes)| v2::Confirmed { value: known(value), votes: votes.clone() }),
            freed,
            freed_buckets: self
                .freed
                .buckets
                .iter()
                .map(|(&bucket, &time)| (bucket, time))
                .collect(),
            counts: self
                .counts
                .iter()
                .flatten()
                .map(|(key, &count)| (key.to_vec(), count as u64))
                .collect(),
            ..Default::default()
        }
    }

    /// Fills keys that are empty. `series` restores each key's, whose times have been checked.
    pub(crate) fn load(
        &mut self,
        saved: v2::Keys,
        (timing, is_keyed): (&Timing, bool),
        mut series: impl FnMut(v2::Series) -> Result<T>,
    ) -> Result<()> {
        let [clock, lag] = saved.confirmed;
        let mut times = saved
            .latest
            .iter()
            .chain(&saved.first_time)
            .chain(&clock.value)
            .chain(clock.votes.iter().map(|(_, time)| time));
        ensure(times.all(|&time| timing.is_valid(time)), "a time is out of range")?;
        let is_lag = |bits: &i128| (0..=f64::INFINITY.to_bits().into()).contains(bits);
        let are_lags = lag.value.iter().chain(lag.votes.iter().map(|(_, bits)| bits)).all(is_lag)
            && saved.lag >= 0.0;
        let mut counts = saved.counts.iter().map(|&(_, count)| count).chain([saved.rows]);
        ensure(are_lags && counts.all(|count| count < MOST_ROWS), "a count is out of range")?;
        let are_keys = is_keyed || saved.series.iter().all(|it| it.key.is_empty());
        ensure(
            are_keys && saved.series.is_sorted_by(|a, b| a.key < b.key),
            "its keys are out of order",
        )?;
        self.max_keys = saved.max_keys.try_into().unwrap_or(usize::MAX);
        (self.liveness.latest, self.liveness.lag) = (saved.latest.unwrap_or(NO_TIME), saved.lag);
        self.clock = Confirmed { value: clock.value.unwrap_or(NO_TIME), votes: clock.votes };
        self.lag = Confirmed { value: lag.value.unwrap_or(0), votes: lag.votes };
        (self.freed.keys, self.freed.buckets) =
            (saved.freed.into_iter().collect(), saved.freed_buckets.into_iter().collect());
        if let Some(counts) = &mut self.counts {
            counts.extend(saved.counts.into_iter().map(|(key, count)| (key.into(), count as i64)));
        }
        for v2::Key { key, clock, lag, is_live, series: own } in saved.series {
            let (times, has_clock) = (&own.times, clock.is_some() == timing.has_times);
            let mut all = times.iter().chain(&clock);
            ensure(
                has_clock && lag >= 0.0 && all.all(|&time| timing.is_valid(time)),
                "a time is out of range",
            )?;
            let in_order =
                times.iter().max() <= clock.as_ref() && (times.is_sorted() || !timing.is_sorted);
            ensure(in_order && clock <= saved.latest, "its times are out of order")?;
            self.insert(
                &key,
                series(own)?,
                Status { clock: clock.unwrap_or(NO_TIME), lag, is_live, touch: 0 },
            )?;
        }
        self.settle(timing);
        Ok(())
    }
}
