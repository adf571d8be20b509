//! The hour that clocks repeat in autumn: which pass through it each row belongs to.

use std::collections::BTreeMap;
use std::ops::Range;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::error::tell;
use crate::parse::time::{self, DAY, SECOND};

/// A step back no longer than this looks more like disorder than like a second pass.
const JITTER: i128 = 300 * SECOND;

/// A moment at which the clocks go back.
#[derive(Clone, Copy, Debug)]
pub struct Change {
    pub at: i128,
    /// How far they go back, which is the length of each pass.
    pub shift: i128,
    /// The first reading of the clock that comes twice.
    pub wall: i128,
}

impl Change {
    /// The next change of offset after `time`. Its shift is not above zero if the clocks go forward.
    pub fn after(time: i128, zone: &TimeZone) -> Option<Self> {
        let time = Timestamp::from_second(time.div_euclid(SECOND).try_into().ok()?).ok()?;
        let next = zone.following(time).next()?;
        let [before, after] =
            [zone.to_offset(time), next.offset()].map(|it| i128::from(it.seconds()) * SECOND);
        let at = next.timestamp().as_nanosecond();
        Some(Self { at, shift: before - after, wall: at + after })
    }

    /// The first pass, and as long again before it, which shows how far apart the rows come.
    pub fn approach(&self) -> Range<i128> {
        self.at - 2 * self.shift.max(0)..self.at
    }
}

/// What the rows have shown around each change.
#[derive(Clone, Debug, Default)]
pub struct Repeats(pub BTreeMap<i128, Repeat>);

#[derive(Clone, Debug)]
pub struct Repeat {
    pub change: Change,
    pub keys: BTreeMap<Vec<u8>, KeyTimes>,
    pub last_key: Vec<u8>,
    pub newest: i128,
    /// The most that a row has been behind `newest`.
    pub lag: i128,
    /// Whether the keys move through time together, and not one after another.
    pub mingled: bool,
    /// How many keys are [`KeyTimes::open`].
    pub open: u64,
    /// Whether a row was put in the likelier of two passes that both fit.
    pub guessed: bool,
    pub told: bool,
}

/// The rows of one key.
#[derive(Clone, Copy, Debug)]
pub struct KeyTimes {
    pub latest: i128,
    /// How many rows have come at `latest`.
    pub ties: u64,
    /// How many came at the time before, if that was just one pass earlier, as in hourly data.
    pub beat: Option<u64>,
    /// Whether it has rows in the repeated hour whose pass its own rows do not prove.
    pub open: bool,
    /// Whether the beat alone has put it in the second pass.
    pub by_beat: bool,
}

impl Repeats {
    /// The time of a row that is at `early` unless it is in the second pass. `oldest` is the
    /// earliest time that `--lateness` still accepts.
    pub fn place(&mut self, change: Change, key: &[u8], early: i128, oldest: Option<i128>) -> i128 {
        let repeat = self.0.entry(change.at).or_insert_with(|| Repeat {
            change,
            keys: BTreeMap::new(),
            last_key: Vec::new(),
            newest: early,
            lag: 0,
            mingled: false,
            open: 0,
            guessed: false,
            told: false,
        });
        repeat.place(key, early, oldest)
    }

    /// Tells of the doubts that remain at `time`, and forgets what all keys have long passed.
    pub fn reach(&mut self, time: i128) {
        self.0.retain(|&at, repeat| {
            if time >= at + repeat.change.shift {
                repeat.tell_doubt();
            }
            time < at + DAY || !repeat.in_step()
        });
    }

    /// Tells of the doubts that remain at the end of the input.
    pub fn end(&mut self) {
        self.0.values_mut().for_each(Repeat::tell_doubt);
    }
}

impl Repeat {
    fn place(&mut self, key: &[u8], early: i128, oldest: Option<i128>) -> i128 {
        let Change { at, shift, .. } = self.change;
        let own = self.keys.get(key).copied();
        self.mingled |= oldest.is_some() || own.is_some() && self.last_key != key;
        key.clone_into(&mut self.last_key);

        let repeated = early >= at - shift;
        let on_beat = own.is_some_and(|own| own.latest == early && own.beat == Some(own.ties));
        let second = repeated && (on_beat || self.is_second(own, early, oldest));
        let time = if second { early + shift } else { early };

        let mut times = own.unwrap_or(KeyTimes {
            latest: time,
            ties: 0,
            beat: None,
            open: false,
            by_beat: false,
        });
        let was_open = times.open;
        if time > times.latest {
            let beat = Some(times.ties).filter(|_| time - times.latest == shift);
            times = KeyTimes { latest: time, ties: 0, beat, by_beat: second && on_beat, ..times };
            self.guessed |= own.is_some_and(|own| own.by_beat);
        }
        times.ties += u64::from(time == times.latest);
        times.open =
            repeated && times.latest < at || times.by_beat && times.beat != Some(times.ties);
        self.open = self.open.saturating_sub(was_open.into()) + u64::from(times.open);
        self.keys.insert(key.to_vec(), times);
        self.lag = self.lag.max(self.newest - time);
        self.newest = self.newest.max(time);
        time
    }

    /// Whether the order of the rows puts this one in the second pass.
    fn is_second(&mut self, own: Option<KeyTimes>, early: i128, oldest: Option<i128>) -> bool {
        let Change { at, shift, .. } = self.change;
        let (own_back, back) = (own.map_or(0, |own| own.latest - early), self.newest - early);
        match oldest {
            Some(oldest) if early < oldest => {
                self.guessed |= self.newest < at && back <= JITTER;
                return true;
            }
            // Both passes are within the limit, so the nearer is the likelier.
            Some(_) => {
                let keeps_up = back >= shift / 2 && self.lag < shift / 2 && own_back >= 0;
                let second = own_back >= shift / 2 || keeps_up && back < 3 * shift / 2;
                self.guessed |= second;
                return second;
            }
            None if own_back > 0 => {
                self.guessed |= own_back <= JITTER && self.newest < at;
                return true;
            }
            None => {}
        }
        // A key with few rows follows the others.
        let slack = self.lag.max(JITTER);
        let crossed = self.newest >= at || back > shift / 2;
        let follows = self.in_step() && crossed && (slack + 1..=shift + slack).contains(&back);
        self.guessed |= !follows && self.newest >= at && self.in_step() && back > self.lag;
        follows
    }

    /// Whether the rows of all keys are so near to sorted that one key's pass is that of the rest.
    fn in_step(&self) -> bool {
        self.mingled && self.lag < self.change.shift / 2
    }

    fn tell_doubt(&mut self) {
        let proven_by_others = self.in_step() && self.newest >= self.change.at;
        let uneven = || self.keys.values().any(|times| times.open && times.by_beat);
        if !self.told && (self.guessed || self.open > 0 && (!proven_by_others || uneven())) {
            self.told = true;
            tell(format_args!(
                "the clocks of --tz show the times from {} twice, and the order of the rows does \
                 not settle which pass each is in; they count as the first until the times step \
                 back, so write them with their offset from UTC to be sure",
                time::format(self.change.wall, false)
            ));
        }
    }
}
