//! `max_ahead`: refuses a row whose time lies far beyond those of the stream.

use super::snapshot::{ensure, v2};
use crate::error::{Result, refuse};
use crate::value::Time;
use crate::window::{Duration, LONGEST};

/// How many successive rows that agree move the clock.
pub(crate) const AGREEING_ROWS: u64 = 10;

/// Its times are nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct AheadGuard {
    pub limit: i128,
    /// The latest time that it believes, and how many rows have been near that time.
    pub clock: Option<(i128, u64)>,
    /// The last of the successive rows that are far from the clock but near each other, and their
    /// number.
    pub dissent: Option<(i128, u64)>,
}

/// What a row has done to an [`AheadGuard`]'s clock.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Verdict {
    Taken,
    /// The clock had been set by fewer rows than now agree on an earlier time, so those were strays.
    AfterStrays,
}

impl AheadGuard {
    pub(crate) fn new(max_ahead: Duration) -> Result<Self> {
        let Some(limit @ 1..) = max_ahead.fixed_nanos() else {
            refuse!(Value, "max_ahead is {max_ahead}; use a fixed length above zero, such as 1d");
        };
        Ok(Self { limit, clock: None, dissent: None })
    }

    /// Takes the caller's word that the stream has reached `time`.
    pub(crate) fn confirm(&mut self, time: i128) {
        self.clock = Some((self.clock.map_or(time, |(clock, _)| clock.max(time)), AGREEING_ROWS));
    }

    /// Judges the time of the next row. A row that it refuses still counts towards moving the clock.
    pub(crate) fn admit(&mut self, time: i128) -> Result<Verdict> {
        let (clock, support) = self.clock.unwrap_or((time, 0));
        if time.abs_diff(clock) <= self.limit as u128 {
            (self.clock, self.dissent) = (Some((clock.max(time), support.saturating_add(1))), None);
            return Ok(Verdict::Taken);
        }
        let agreeing = self.dissent.filter(|(last, _)| time.abs_diff(*last) <= self.limit as u128);
        let count = agreeing.map_or(1, |(_, count)| count + 1);
        self.dissent = Some((time, count));
        if count >= AGREEING_ROWS {
            (self.clock, self.dissent) = (Some((time, count)), None);
            let were_strays = time < clock && support < AGREEING_ROWS;
            return Ok(if were_strays { Verdict::AfterStrays } else { Verdict::Taken });
        }
        if time > clock {
            let (ahead, limit) =
                (Duration::from_nanos(time - clock), Duration::from_nanos(self.limit));
            refuse!(
                Value,
                "the time {} is {ahead} ahead of the stream, which is more than the max_ahead of {limit}; \
                 drop the row, or raise the limit. {AGREEING_ROWS} such rows in a row move the clock",
                Time::Nanos(time)
            );
        }
        Ok(Verdict::Taken)
    }
}

impl AheadGuard {
    pub(crate) fn save(self) -> v2::Guard {
        v2::Guard { limit: self.limit, clock: self.clock, dissent: self.dissent }
    }

    /// Takes the clock of a snapshot, and keeps its own limit.
    pub(crate) fn resume(&mut self, v2::Guard { clock, dissent, .. }: v2::Guard) -> Result<()> {
        let is_sound =
            clock.iter().chain(&dissent).all(|(time, _)| time.unsigned_abs() < LONGEST as u128);
        ensure(
            is_sound && dissent.is_none_or(|(_, rows)| rows < AGREEING_ROWS),
            "its clock is out of range",
        )?;
        (self.clock, self.dissent) = (clock, dissent);
        Ok(())
    }
}
