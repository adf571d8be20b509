//! Live and keyed windows give the bits of the array call, however they are fed.

use fastrand::Rng;
use twostack::live::{KeyedWindow, LiveWindow, Row, Rows};
use twostack::{Column, Rolling, Stat, TimeUnit, Times, Value};

use crate::support::*;

const LONG: usize = 7;

/// A few long series, and then `short` ones under windows of every kind.
fn scenarios(short: u64) -> impl Iterator<Item = (u64, Rng, Shape, Table)> {
    let long: [_; LONG] = [
        Length::Rows(1024, 0),
        Length::Rows(1100, 0),
        Length::Rows(1030, -5),
        Length::Fixed(7000, 0),
        Length::Fixed(40, 0),
        Length::Fixed(600, -8),
        Length::Rows(9, 0),
    ];
    seeds(short + LONG as u64).map(move |(seed, mut rng)| {
        let (shape, flavour) = match long.get(seed as usize) {
            Some(length) => (
                Shape::around(&mut rng, length.clone(), 3500, true),
                Flavour::WIDE[seed as usize % 4],
            ),
            None => (Shape::random(&mut rng, 120, true), Flavour::cycle(seed)),
        };
        let table = Table::random(&mut rng, flavour, shape.ticks.len());
        (seed, rng, shape, table)
    })
}

#[test]
fn pushes_extensions_and_snapshots_give_the_arrays_bits() {
    for (seed, mut rng, shape, table) in scenarios(200) {
        let len = shape.ticks.len();
        for case in table.cases() {
            let wanted = table.compute(&shape.rolling(0..len), &case, 0..len);
            let fresh = LiveWindow::new(case.stat.clone(), shape.window()).unwrap();
            let push =
                |live: &mut LiveWindow, row| live.push(shape.row(&table, &case, row)).unwrap();

            let mut live = fresh.clone();
            let pushed: Vec<_> = (0..len).map(|row| push(&mut live, row)).collect();
            assert_bits(&pushed, &wanted, ("pushed", seed, &case));

            let (mut live, mut got) = (fresh, vec![]);
            while got.len() < len {
                let longest = pick(&mut rng, &[3, len]);
                let piece = got.len()..len.min(got.len() + rng.usize(..=longest));
                match rng.u8(..3) {
                    0 => got.extend(piece.take(40).map(|row| push(&mut live, row))),
                    _ => {
                        let rows = table.rows(&case, piece.clone());
                        let rows =
                            if shape.is_timed() { rows.times(shape.times(piece)) } else { rows };
                        got.extend(live.extend(&rows).unwrap().iter());
                    }
                }
                if rng.bool() {
                    live = LiveWindow::from_bytes(&live.to_bytes()).unwrap();
                }
                if let Some(last) = got.last() {
                    assert!(same_bits(&live.eval().unwrap(), last), "seed {seed}, {case:?}");
                }
            }
            assert_bits(&got, &wanted, ("in pieces", seed, &case));
        }
    }
}

#[test]
fn a_series_that_starts_later_has_the_same_bits_once_warm() {
    for (seed, mut rng, shape, table) in scenarios(120) {
        let (len, mut later) = (shape.ticks.len(), shape.clone());
        let (start, all) = (rng.usize(1..len / 3), Vec::from_iter(0..len));
        let is_warm =
            |&row: &usize| shape.members(&all, row).first().is_some_and(|&first| first >= start);
        let warm: Vec<_> = (start..len).step_by(len / 100).filter(is_warm).collect();
        for case in table.cases() {
            let needs_position = !shape.is_timed() || case.stat.name().starts_with("arg");
            later.first_row = if needs_position { shape.first_row + start as u64 } else { 0 };
            let whole = table.compute(&shape.rolling(0..len), &case, 0..len);
            let tail = table.compute(&later.rolling(start..len), &case, start..len);
            for &row in &warm {
                assert!(
                    same_bits(&tail[row - start], &whole[row]),
                    "seed {seed}, {case:?}, row {row}"
                );
            }
        }
    }
}

#[test]
fn a_keyed_window_gives_the_bits_of_the_arrays_groups() {
    for (seed, mut rng, shape, table) in scenarios(120) {
        let len = shape.ticks.len();
        let keys: Vec<u8> = (0..len).map(|_| pick(&mut rng, &[0, 0, 0, 0, 0, 1, 1, 2])).collect();
        let place = |row: i64| {
            keys[..row as usize].iter().filter(|&&key| key == keys[row as usize]).count()
        };
        for case in table.cases() {
            let mut wanted = table.compute(&shape.rolling(0..len).by(&keys), &case, 0..len);
            for result in wanted.iter_mut().filter(|_| case.stat.name().starts_with("arg")) {
                if let Value::Int(row) = result {
                    *row = place(*row - shape.first_row as i64) as i64 + shape.first_row as i64;
                }
            }
            let mut keyed = KeyedWindow::new(case.stat.clone(), shape.window()).unwrap();
            let restart = rng.usize(..len);
            let push = |row: usize| {
                if row == restart {
                    keyed = KeyedWindow::from_bytes(&keyed.to_bytes()).unwrap();
                }
                if row % 7 == 3 {
                    keyed.eval(&[1]).unwrap();
                }
                keyed.push(&keys[row..=row], shape.row(&table, &case, row)).unwrap()
            };
            assert_bits(&(0..len).map(push).collect::<Vec<_>>(), &wanted, (seed, &case));
        }
    }
}

#[test]
fn advance_gives_the_window_at_the_new_time() {
    for (seed, mut rng, shape, table) in
        scenarios(120).skip(LONG).filter(|(_, _, shape, _)| shape.is_timed())
    {
        // Each tick either brings its row or only moves the clock.
        let pushed: Vec<_> = (0..120).filter(|&row| row == 0 || rng.u8(..3) > 0).collect();
        let so_far = |tick: usize| &pushed[..pushed.partition_point(|&row| row <= tick)];
        let windows: Vec<_> =
            (0..120).map(|tick| shape.within(so_far(tick), shape.ticks[tick])).collect();
        for case in table.cases().iter().filter(|case| !case.stat.name().starts_with("arg")) {
            let mut live = LiveWindow::new(case.stat.clone(), shape.window()).unwrap();
            for (tick, members) in windows.iter().enumerate() {
                let current = *so_far(tick).last().unwrap();
                match current == tick {
                    true => _ = live.push(shape.row(&table, case, tick)).unwrap(),
                    false => live.advance(shape.time(shape.ticks[tick])).unwrap(),
                }
                if tick % 3 == 0 {
                    let wanted = shape.question(&table, members, current).answer(case);
                    wanted.check(&live.eval().unwrap(), (seed, case, tick));
                }
            }
        }
    }
}

#[test]
fn late_rows_give_the_sorted_window_at_the_latest_time() {
    for (seed, mut rng, shape, table) in scenarios(200).skip(LONG) {
        let (Axis::Instants(_, nanos), true) = (shape.axis, shape.is_timed()) else { continue };
        let lateness = if let Length::Calendar(..) = shape.length { 3600 } else { rng.i64(0..12) };
        let mut ticks = shape.ticks.clone();
        ticks.iter_mut().for_each(|tick| *tick -= rng.i64(0..=lateness));
        let (shape, mut sorted) = (shape.at(ticks), vec![]);
        let arrive = |row: usize| {
            sorted.push(row);
            sorted.sort_by_key(|&row| shape.ticks[row]);
            let latest = shape.ticks[sorted[row]];
            (latest, shape.within(&sorted, latest))
        };
        let windows: Vec<_> = (0..60).map(arrive).collect();
        let allowed = twostack::Duration::from_nanos(i128::from(lateness) * nanos);
        for case in table.cases() {
            let mut live = LiveWindow::new(case.stat.clone(), shape.window())
                .unwrap()
                .lateness(allowed)
                .unwrap();
            for (row, (latest, members)) in windows.iter().enumerate() {
                let got = live.push(shape.row(&table, &case, row)).unwrap();
                shape.question(&table, members, row).answer(&case).check(&got, (seed, &case, row));
                if rng.u8(..30) == 0 {
                    let before = live.to_bytes();
                    let too_late = table.row(&case, 0).at(shape.time(latest - lateness - 1));
                    assert_refused(live.push(too_late), &["too late"]);
                    assert_eq!(live.to_bytes(), before);
                    live = LiveWindow::from_bytes(&before).unwrap();
                }
            }
        }
    }
}

#[test]
fn a_keyed_window_forgets_the_keys_that_time_leaves_behind() {
    let mut keyed = KeyedWindow::new(Stat::sum(), lasting("10s")).unwrap().max_keys(12);
    for now in 0..1000_i64 {
        keyed.push(&now.to_le_bytes(), Row::new(now).at(second(now))).unwrap();
        assert_eq!(keyed.len() as i64, 10.min(now + 1));
    }
    assert_eq!(keyed.eval(&990_i64.to_le_bytes()), Ok(Value::Int(990)));
    assert_eq!(keyed.eval(&989_i64.to_le_bytes()), Ok(Value::Missing));
    let needs_forgotten_rows = Row::new(1).at(second(901));
    assert_refused(keyed.push(&900_i64.to_le_bytes(), needs_forgotten_rows), &["sorted"]);
    for key in [b"a", b"b"] {
        keyed.push(key, Row::new(1).at(second(999))).unwrap();
    }
    assert_refused(keyed.push(b"c", Row::new(1).at(second(999))), &["12", "max_keys"]);
    keyed.advance(second(1009)).unwrap();
    assert!(keyed.is_empty());
}

#[test]
fn keys_may_lag_each_other() {
    let mut keyed = KeyedWindow::new(Stat::sum(), lasting("3s")).unwrap();
    for now in 0..50 {
        for (key, lag) in [(b"ahead ", 0), (b"behind", 1000)] {
            let sum = keyed.push(key, Row::new(1).at(second(now - lag)));
            assert_eq!(sum, Ok(Value::Int(3.min(now + 1))));
        }
    }
}

#[test]
fn a_step_back_into_a_skipped_day_takes_no_later_row() {
    // Samoa had no 30 December 2011, so a day before noon on the 31st is that same instant.
    let window = lasting("1h").offset_duration("-1d".parse().unwrap()).tz("Pacific/Apia").unwrap();
    let noons = [1_325_282_400_i64; 2];
    let rolling = Rolling::new(window.clone()).times(Times::instants(&noons, TimeUnit::Seconds));
    assert_eq!(rolling.compute(Stat::sum(), &[1.0, 2.0]).unwrap().into_floats(), [1.0, 3.0]);
    let mut live = LiveWindow::new(Stat::sum(), window).unwrap();
    assert_eq!(live.push(Row::new(1.0).at(second(noons[0]))), Ok(Value::Float(1.0)));
}

#[test]
fn memory_follows_the_rows_in_the_window() {
    let late =
        LiveWindow::new(Stat::std(), lasting("50s")).unwrap().lateness("5s".parse().unwrap());
    let plain = [rows(50), lasting("50s")].map(|window| LiveWindow::new(Stat::std(), window));
    for mut live in plain.into_iter().chain([late]).map(Result::unwrap) {
        for now in 0..5000 {
            live.push(Row::new(now).at(second(now))).unwrap();
        }
        assert_eq!(live.rows_held(), 50);
    }
}

#[test]
fn looking_at_a_key_gives_its_window_at_the_latest_time_and_changes_no_later_bit() {
    for (seed, mut rng, shape, table) in scenarios(150).skip(LONG) {
        let (Axis::Instants(_, nanos), true) = (shape.axis, shape.is_timed()) else { continue };
        let lateness = if rng.bool() { rng.i64(1..12) } else { 0 };
        let lead = if let Length::Calendar(..) = shape.length { 7200 } else { rng.i64(1..9) };
        let clocks = Vec::from_iter(shape.ticks.iter().map(|tick| tick + lead));
        let shape = shape.at(shape.ticks.iter().map(|tick| tick - rng.i64(0..=lateness)).collect());
        let window_at = |row: usize| {
            let mut sorted = Vec::from_iter(0..=row);
            sorted.sort_by_key(|&row| shape.ticks[row]);
            shape.within(&sorted, clocks[row])
        };
        let looks: Vec<_> = (0..60).map(|row| rng.bool().then(|| window_at(row))).collect();
        for case in table.cases() {
            let mut watched = KeyedWindow::new(case.stat.clone(), shape.window()).unwrap();
            if lateness > 0 {
                let allowed = twostack::Duration::from_nanos(i128::from(lateness) * nanos);
                watched = watched.lateness(allowed).unwrap();
            }
            // A row that lags this far keeps every key from being forgotten.
            let long_ago = table.row(&case, 0).at(shape.time(clocks[0] - 100_000_000));
            watched.advance(shape.time(clocks[0])).unwrap();
            watched.push(b"old", long_ago).unwrap();
            let mut alone = watched.clone();
            for (row, look) in looks.iter().enumerate() {
                let [got, wanted] = [&mut watched, &mut alone].map(|keyed| {
                    keyed.advance(shape.time(clocks[row])).unwrap();
                    keyed.push(b"key", shape.row(&table, &case, row)).unwrap()
                });
                assert_bits(&[got], &[wanted], (seed, &case, row));
                if let Some(members) = look {
                    let wanted = shape.question(&table, members, row).answer(&case);
                    wanted.check(&watched.eval(b"key").unwrap(), (seed, &case, row));
                }
            }
        }
    }
}

#[test]
fn a_mix_of_signed_and_unsigned_integers_has_exact_results_of_either_sign() {
    let values = [Value::UInt(1), Value::Int(-3), Value::UInt(u64::MAX), Value::Int(-1)];
    let wanted =
        [Value::UInt(1), Value::Int(-2), Value::UInt(u64::MAX - 3), Value::UInt(u64::MAX - 1)];
    let mut live = LiveWindow::new(Stat::sum(), lasting("2s")).unwrap();
    for (now, (value, wanted)) in (0..).zip(values.into_iter().zip(wanted)) {
        assert_eq!(live.push(Row::new(value).at(second(now))), Ok(wanted));
        live = LiveWindow::from_bytes(&live.to_bytes()).unwrap();
    }
    assert_eq!(live.push(Row::new(0_u64).at(second(4))), Ok(Value::Int(-1)));
    assert_eq!(live.push(Row::new(i64::MIN).at(second(5))), Ok(Value::Int(i64::MIN)));
    assert_refused(live.push(Row::new(-1).at(second(6))), &["overflow"]);

    // No integer column holds both signs and all 64 bits.
    for nulls in [true, false] {
        let mut least = LiveWindow::new(Stat::min(), rows(2)).unwrap();
        least.push(Row::new(-1)).unwrap();
        let results = least.extend(&Rows::new(&[7_u64; 200]).nulls(nulls)).unwrap();
        assert_eq!([results.get(0), results.get(199)], [Value::Float(-1.0), Value::Float(7.0)]);
        assert_eq!(least.push(Row::new(-5)), Ok(Value::Int(-5)));
    }
}

#[test]
fn extend_compares_text_as_bytes() {
    let bytes = Vec::from_iter(0x80..=0xff_u8);
    let texts = |len| Column::text_with(len, |row| Some(&bytes[row % 128..][..1]));
    for (stat, len) in
        [(Stat::distinct(), 5), (Stat::distinct(), 256), (Stat::approx_distinct(), 256)]
    {
        let wanted = Rolling::new(rows(4)).compute(stat.clone(), texts(len)).unwrap();
        let mut live = LiveWindow::new(stat, rows(4)).unwrap();
        assert_eq!(live.extend(&Rows::new(texts(len))), Ok(wanted));
        assert_eq!(live.push(Row::new("\u{fffd}")), Ok(Value::Int(4)));
    }
}
