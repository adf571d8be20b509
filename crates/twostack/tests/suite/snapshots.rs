//! Snapshots that every release must open, and damaged ones that none may trip over.
//!
//! Each file that a `results.txt` in `fixtures` names is the snapshot of [`recipe`] after [`SAVED`]
//! rows of [`feed`]. The files and those lines never change.

use std::ops::Range;

use fastrand::Rng;
use twostack::live::{Every, HoppingWindow, KeyedWindow, LiveWindow, Row};
use twostack::{Closed, NanPolicy, Result, Value, Window};

use crate::support::*;

const SAVED: i64 = 14;
const HEADER: usize = 18;

/// Each fixture that the file `list` names: its name, its bytes, and the results of the rows that
/// follow it.
pub fn fixtures(version: u8, list: &str) -> Vec<(&'static str, Vec<u8>, &'static str)> {
    let folder = format!("{}/tests/fixtures/v{version}", env!("CARGO_MANIFEST_DIR"));
    let fixture = |line: &'static str| {
        let (name, results) = line.split_once(": ").unwrap();
        (name, std::fs::read(format!("{folder}/{name}.bin")).unwrap(), results)
    };
    std::fs::read_to_string(format!("{folder}/{list}"))
        .unwrap()
        .leak()
        .lines()
        .map(fixture)
        .collect()
}

fn windows(version: u8) -> Vec<(&'static str, Vec<u8>, &'static str)> {
    fixtures(version, "results.txt")
}

/// From a name of the form `kind-window-statistic-values`.
fn recipe(name: &'static str) -> Result<AnyWindow> {
    let [kind, window, stat, values] = name.split('-').collect::<Vec<_>>()[..] else {
        panic!("{name} is no recipe");
    };
    let (window, every) = match window {
        "rows" => (rows(7).min_periods(2).first_row(100), Every::Rows(3)),
        "wide" => (rows(2000).min_periods(0), Every::Rows(3)),
        "all" => (Window::expanding().offset_rows(-1), Every::Rows(3)),
        "span" => (Window::span(6.5)?.offset_span(-0.5), Every::Rows(3)),
        "day" => (lasting("1d").tz("Europe/Oslo")?.offset_duration("-1s".parse()?), every("3s")),
        "brief" => (lasting("2s"), every("3s")),
        _ => (lasting("8s").closed(Closed::Both), every("3s")),
    };
    let policy = if values == "nan" { NanPolicy::Propagate } else { NanPolicy::Omit };
    let (stat, window) = (stat.parse()?, window.nan_policy(policy));
    Ok(match kind {
        "live" => AnyWindow::Live(LiveWindow::new(stat, window)?.into()),
        "late" => AnyWindow::Live(LiveWindow::new(stat, window)?.lateness("5s".parse()?)?.into()),
        "keyed" => AnyWindow::Keyed(KeyedWindow::new(stat, window)?.max_keys(9).into()),
        _ => AnyWindow::Hopping(HoppingWindow::new(stat, window, every)?.into()),
    })
}

fn feed(name: &str, window: &mut AnyWindow, rows: Range<i64>) -> Vec<Result<Vec<Value>>> {
    let push = |row: i64| {
        let number = (row * row * row + 5 * row + 11) % 29;
        let value: Value = match name.rsplit('-').next().unwrap() {
            _ if row % 6 == 4 => Value::Missing,
            "nan" if row == 9 => f64::NAN.into(),
            "signed" => (number as f64 - 8.0).into(),
            "int" => (number + (1 << 59)).into(),
            "uint" => (u64::MAX - number as u64).into(),
            "single" => (number as f32 / 8.0).into(),
            "bool" => (number > 4).into(),
            "text" => format!("user {number}").into(),
            _ => (number as f64 * 0.75 + 0.1).into(),
        };
        let tick = if name.starts_with("late") { row ^ 3 } else { row };
        let time = if name.contains("span") { twostack::Time::Int(tick) } else { second(tick) };
        let is_paired = *window.stat().inputs().start() == 2;
        let new = Row::new(value).at(time);
        window.push((row / 3 % 3) as u8, if is_paired { new.other(row % 4 + 1) } else { new })
    };
    rows.map(push).collect()
}

fn continued(name: &str, mut window: AnyWindow) -> String {
    shown(feed(name, &mut window, SAVED..SAVED + 8))
}

/// Floats have nine digits, since a later release may add in another order.
pub fn shown(results: Vec<Result<Vec<Value>>>) -> String {
    let results = results.into_iter().flat_map(Result::unwrap);
    let show = |value| match value {
        Value::Float(value) => format!("{value:.8e}"),
        other => format!("{other:?}"),
    };
    results.map(show).collect::<Vec<_>>().join(" ")
}

fn assert_carry_on(version: u8) {
    for (name, bytes, wanted) in windows(version) {
        assert_eq!(continued(name, AnyWindow::from_bytes(name, &bytes).unwrap()), wanted, "{name}");
        let mut unbroken = recipe(name).unwrap();
        feed(name, &mut unbroken, 0..SAVED);
        assert_eq!(continued(name, unbroken), wanted, "{name}");
    }
}

#[test]
fn version_1_snapshots_carry_on_as_though_never_stopped() {
    assert_carry_on(1);
}

#[test]
fn version_2_snapshots_carry_on_as_though_never_stopped() {
    assert!(windows(2).len() > windows(1).len());
    assert_carry_on(2);
}

/// A sum over 2 rows after a push of 1.5, in version 1.
fn example_of_version_1() -> Vec<u8> {
    let hex = "54 57 4f 53 54 41 43 4b 01 00 2b 00 00 00 00 00 00 00 01 03 73 75 6d 00 01 04 01 00 00 04 00 \
        05 72 69 67 68 74 00 00 04 6f 6d 69 74 00 00 00 00 01 02 00 00 00 00 00 00 f8 3f 00 00 00 30 56 0d 82";
    hex.split(' ').map(|byte| u8::from_str_radix(byte, 16).unwrap()).collect()
}

#[test]
fn a_migrated_snapshot_is_the_one_that_this_release_writes() {
    let mut live = LiveWindow::new(twostack::Stat::sum(), rows(2)).unwrap();
    live.push(Row::new(1.5)).unwrap();
    assert_eq!(
        LiveWindow::from_bytes(&example_of_version_1()).unwrap().to_bytes(),
        live.to_bytes()
    );
}

#[test]
fn truncated_corrupt_newer_and_foreign_snapshots_are_refused() {
    for (name, bytes, _) in windows(1) {
        let open = |bytes: &[u8]| AnyWindow::from_bytes(name, bytes);
        let with = |at: usize, byte: u8| [&bytes[..at], &[byte], &bytes[at + 1..]].concat();
        for at in 0..bytes.len() {
            assert_refused(open(&bytes[..at]), &["truncated"]);
            assert_refused(open(&with(at, bytes[at] ^ 1 << (at % 8))), &["snapshot"]);
        }
        assert_refused(open(&with(8, 3)), &["version 3", "upgrade"]);
        assert_refused(open(&[&bytes[..], &[0]].concat()), &["corrupt"]);
        let other = if name.starts_with("keyed") { "live" } else { "keyed" };
        assert_refused(AnyWindow::from_bytes(other, &bytes), &["not a", other]);
        let own = LiveWindow::from_bytes_with(Concat, &bytes, |_| None);
        assert_refused(own, &["built-in"]);
    }
}

/// Changes, adds or removes some bytes of the payload, and repairs the length and the checksum.
pub fn mutated(rng: &mut Rng, bytes: &[u8]) -> Vec<u8> {
    let mut payload = bytes[HEADER..bytes.len() - 4].to_vec();
    for _ in 0..pick(rng, &[1, 1, 2, 3]) {
        let at = rng.usize(..payload.len());
        let odd = pick(rng, &[f64::NAN, f64::INFINITY, -1.0, 1e300, -1e300, 9.3e18, 0.0]);
        let (removed, new) = match rng.u8(..8) {
            0 => (1, vec![rng.u8(..)]),
            1 | 2 => (1, vec![rng.u8(..8)]),
            3 => (1, vec![payload[at] ^ 1 << rng.u8(..8)]),
            4 => (8, odd.to_le_bytes().to_vec()),
            // A variable-length integer of any size, in place of a short or a long one.
            5 | 6 => {
                let old = payload[at..].iter().take_while(|&&byte| byte >= 0x80).count() + 1;
                (old, [vec![rng.u8(0xfe..); rng.usize(1..19)], vec![rng.u8(1..4)]].concat())
            }
            _ => (rng.usize(..3), vec![1; rng.usize(..3)]),
        };
        payload.splice(at..payload.len().min(at + removed), new);
    }
    sealed_as(&bytes[..10], &payload)
}

fn sealed(payload: &[u8]) -> Vec<u8> {
    sealed_as(b"TWOSTACK\x01\x00", payload)
}

/// `start` has the version.
fn sealed_as(start: &[u8], payload: &[u8]) -> Vec<u8> {
    let bytes = [start, &(payload.len() as u64).to_le_bytes()[..], payload].concat();
    [&bytes[..], &crc32fast::hash(&bytes).to_le_bytes()].concat()
}

#[test]
fn a_name_or_a_variant_that_a_later_release_may_add_asks_for_an_upgrade() {
    let bytes = example_of_version_1();
    // The statistic, its kind, closed, nan_policy, the body and the item.
    for at in [2, 7, 14, 22, 28, 31] {
        let mut payload = bytes[HEADER..bytes.len() - 4].to_vec();
        payload[at] = b'z';
        assert_refused(LiveWindow::from_bytes(&sealed(&payload)), &["later release", "upgrade"]);
    }
}

#[test]
fn a_hopping_window_whose_count_of_rows_is_off_is_refused() {
    let bytes = include_bytes!("../fixtures/v1/hopping-rows-sum-int.bin");
    let mut payload = bytes[HEADER..bytes.len() - 4].to_vec();
    let rows = payload.len() - 5;
    assert_eq!(i64::from(payload[rows]), SAVED);
    payload[rows] += 1;
    assert_refused(HoppingWindow::from_bytes(&sealed(&payload)), &["corrupt", "count of rows"]);
}

#[test]
fn a_window_restored_from_any_payload_keeps_working() {
    let (fixtures, mut accepted) = ([windows(1), windows(2)].concat(), 0);
    for (seed, mut rng) in seeds(60_000) {
        let (name, bytes, _) = &fixtures[rng.usize(..fixtures.len())];
        if let Ok(mut window) = AnyWindow::from_bytes(name, &mutated(&mut rng, bytes)) {
            accepted += 1;
            feed(name, &mut window, SAVED..SAVED + 12);
            _ = window.advance(second(40));
            let again = AnyWindow::from_bytes(name, &window.to_bytes());
            assert!(again.is_ok(), "seed {seed}, {name}: {again:?}");
        }
    }
    assert!(accepted > 5000, "only {accepted} payloads got past the decoder");
}
