//! A user's aggregate in live windows: its rows, its snapshots and its panics.

use std::fmt::Debug;

use twostack::live::{Every, HoppingWindow, KeyedWindow, LiveWindow, Row};
use twostack::{Duration, Time};

use crate::support::*;

type Text<'a> = Row<Option<&'a str>>;

fn write(state: &impl AsRef<[u8]>) -> Vec<u8> {
    state.as_ref().to_vec()
}

fn read(bytes: &[u8]) -> Option<String> {
    String::from_utf8(bytes.to_vec()).ok()
}

/// What the three kinds of window have in common.
trait Fed: Sized {
    type Out: Debug + PartialEq;

    fn feed(&mut self, row: Text<'_>) -> Self::Out;
    /// Moves to `time` and evaluates, as far as this kind of window can.
    fn probe(&mut self, time: Time);
    fn save(&self) -> Vec<u8>;
    fn load(bytes: &[u8]) -> Self;
}

macro_rules! fed {
    ($($window:ident -> $out:ty, [$($key:literal)?], $probe:expr;)+) => {$(
        impl Fed for $window<Concat> {
            type Out = $out;

            fn feed(&mut self, row: Text<'_>) -> $out {
                self.push($($key,)? row).unwrap()
            }

            fn probe(&mut self, time: Time) {
                _ = $probe(self, time);
            }

            fn save(&self) -> Vec<u8> {
                self.to_bytes_with(write)
            }

            fn load(bytes: &[u8]) -> Self {
                Self::from_bytes_with(Concat, bytes, read).unwrap()
            }
        }
    )+};
}

fed! {
    LiveWindow -> Option<String>, [], |live: &mut Self, time| live.advance(time).map(|()| live.eval().is_ok());
    KeyedWindow -> Option<String>, [b"key"], |keyed: &mut Self, _| keyed.eval(b"key");
    HoppingWindow -> Vec<(Time, Option<String>)>, [], Self::advance;
}

/// Feeds every row, between calls that panic part of the way, and gives the results. Each must
/// be that of a window restored from the snapshot before it, which has seen no panic.
fn feed_all<W: Fed>(seed: u64, shape: &Shape, new: impl Fn(Concat) -> W) -> Vec<W::Out> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut window = new(Concat);
    let feed = |row: usize| {
        let (before, ahead) = (window.save(), shape.ticks[(row + rng.usize(..9)).min(59)]);
        let mut calm = W::load(&before);
        let (time, pushes) = (shape.time(ahead.max(shape.ticks[row])), rng.bool());
        let panicked = panics(rng.usize(..8), || match pushes {
            true => _ = window.feed(Row::of(Some("stray,")).at(time)),
            false => window.probe(time),
        });
        // A probe is two calls, and the first may have succeeded.
        if !panicked || !pushes && window.save() != before {
            window = W::load(&before);
        }
        assert_eq!(window.save(), before, "seed {seed}, row {row}");
        let label = Concat::label(row);
        let row =
            Row::of((row % 5 != 2).then_some(label.as_str())).at(shape.time(shape.ticks[row]));
        let result = window.feed(row.clone());
        assert_eq!(result, calm.feed(row), "seed {seed}: {}", shape.window());
        result
    };
    (0..60).map(feed).collect()
}

fn text_of(shape: &Shape, members: Vec<usize>) -> Option<String> {
    Concat::of(members.into_iter().filter(|row| row % 5 != 2), shape.least())
}

#[test]
fn live_and_keyed_windows_hold_the_right_rows_through_panics() {
    let all = Vec::from_iter(0..60);
    for (seed, mut rng) in seeds(200) {
        let shape = Shape::random(&mut rng, 60, true);
        let wanted: Vec<_> = (0..60).map(|row| text_of(&shape, shape.members(&all, row))).collect();
        let window = shape.window();
        assert_eq!(
            feed_all(seed, &shape, |it| LiveWindow::new(it, window.clone()).unwrap()),
            wanted
        );
        assert_eq!(
            feed_all(seed, &shape, |it| KeyedWindow::new(it, window.clone()).unwrap()),
            wanted
        );
    }
}

#[test]
fn late_windows_hold_the_right_rows_through_panics() {
    for (seed, mut rng) in seeds(100) {
        let length = Length::Fixed(rng.i64(1..80), rng.i64(-9..9).min(0));
        let mut shape = Shape::around(&mut rng, length, 60, true);
        shape.axis = Axis::SECONDS;
        shape.ticks.iter_mut().for_each(|tick| *tick -= rng.i64(0..=5));
        let window_at = |row: usize| {
            let mut sorted = Vec::from_iter(0..=row);
            sorted.sort_by_key(|&row| shape.ticks[row]);
            text_of(&shape, shape.within(&sorted, shape.ticks[sorted[row]]))
        };
        let (wanted, late): (Vec<_>, _) = ((0..60).map(window_at).collect(), "5s".parse().unwrap());
        let live = |it| LiveWindow::new(it, shape.window()).unwrap().lateness(late).unwrap();
        let keyed = |it| KeyedWindow::new(it, shape.window()).unwrap().lateness(late).unwrap();
        assert_eq!(feed_all(seed, &shape, live), wanted);
        assert_eq!(feed_all(seed, &shape, keyed), wanted);
    }
}

#[test]
fn hopping_windows_hold_the_right_rows_through_panics() {
    let all = Vec::from_iter(0..60);
    for (seed, mut rng) in seeds(300) {
        let (shape, hop) = (Shape::random(&mut rng, 60, true), rng.u64(1..7));
        let (every, nanos) = match (&shape.length, shape.axis) {
            (Length::Calendar(..), _) => (every("49h"), 1_000_000_000),
            (Length::Fixed(..), Axis::Instants(_, nanos)) => {
                (Every::Duration(Duration::from_nanos(i128::from(hop) * nanos)), nanos)
            }
            (Length::Fixed(..), _) => continue,
            _ => (Every::Rows(hop), 1),
        };
        let new = |it| HoppingWindow::new(it, shape.window(), every).unwrap();
        for (end, got) in feed_all(seed, &shape, new).concat() {
            let now = match end {
                Time::Nanos(end) => (end / nanos) as i64,
                Time::Int(rows) => rows - 1 - shape.first_row as i64,
                other => panic!("no window ends at {other}"),
            };
            assert_eq!(got, text_of(&shape, shape.within(&all, now)), "seed {seed}");
        }
    }
}

#[test]
fn a_refused_row_costs_the_next_one_nothing() {
    fn cost(refuses: bool, mut push: impl FnMut(Text<'_>) -> bool) -> usize {
        let row = |now| Row::of(Some("")).at(second(now));
        assert!((0..500).all(|now| push(row(now))));
        Concat::take_combines();
        if refuses {
            assert!(!push(row(400)));
            assert!(panics(0, || _ = push(row(500))));
        }
        assert!(push(row(500)));
        Concat::take_combines()
    }
    let costs = [false, true].map(|refuses| {
        let late = "5s".parse().unwrap();
        let mut live = LiveWindow::new(Concat, lasting("300s")).unwrap().lateness(late).unwrap();
        let mut keyed = KeyedWindow::new(Concat, lasting("300s")).unwrap().lateness(late).unwrap();
        let mut hopping = HoppingWindow::new(Concat, lasting("300s"), every("1s")).unwrap();
        [
            cost(refuses, |row| live.push(row).is_ok()),
            cost(refuses, |row| keyed.push(b"key", row).is_ok()),
            cost(refuses, |row| hopping.push(row).is_ok()),
        ]
    });
    assert_eq!(costs[1], costs[0]);
}

#[test]
fn looking_at_a_key_that_lags_costs_its_rows_nothing() {
    /// The combines of all the pushes, and of all the looks.
    fn costs(mut keyed: KeyedWindow<Concat>, looks: bool) -> (usize, usize) {
        let (mut in_pushes, mut in_looks) = (0, 0);
        Concat::take_combines();
        for now in 0..1000 {
            keyed.push(b"ahead", Row::of(Some("")).at(second(now + 4))).unwrap();
            let pushed = keyed.push(b"behind", Row::of(Some("x")).at(second(now))).unwrap();
            assert_eq!(pushed.unwrap().len() as i64, 300.min(now + 1));
            in_pushes += Concat::take_combines();
            if looks {
                let seen = keyed.eval(b"behind").unwrap();
                assert_eq!(seen.unwrap().len() as i64, 296.min(now + 1));
                in_looks += Concat::take_combines();
            }
        }
        (in_pushes, in_looks)
    }
    let plain = KeyedWindow::new(Concat, lasting("300s")).unwrap();
    for keyed in [plain.clone().lateness("5s".parse().unwrap()).unwrap(), plain] {
        let (in_pushes, in_looks) = costs(keyed.clone(), true);
        assert_eq!(in_pushes, costs(keyed, false).0);
        assert!(in_looks < 15 * 1000, "{in_looks}");
    }
}
