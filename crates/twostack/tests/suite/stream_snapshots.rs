//! Snapshots of feature sets that every release must open, and damaged ones.
//!
//! Each `stream-*.bin` in `fixtures/v2` is the snapshot of [`recipe`] after [`SAVED`] rows of
//! [`feed`]. The files and their lines in `streams.txt` never change.

use std::ops::Range;

use twostack::live::Stream;
use twostack::{Features, NanPolicy, Result, Value};

use crate::snapshots::{fixtures, mutated, shown};
use crate::support::seeds;

const SAVED: i64 = 150;

fn recipe(name: &str) -> Result<Stream> {
    let timed = Features::new().times("t");
    match name {
        "stream-nested" => timed.by("few").by("shop").tz("Europe/Oslo")?.warm_up(true).formulas(
            "_rise = x - lag(x, 2)
             calm = std(mean(_rise, 3, min_periods=1), 40s)
             idle = t - last(t, 1d, closed='left', warm_up=false)
             same = first(shop, 9s, prevailing=true) == 'shop 1'
             peak = argmax(big, 5, min_periods=1)",
        ),
        "stream-totals" => timed.nan_policy(NanPolicy::Propagate).formulas(
            "a = kurt(x, all)
             b = approx_distinct(shop, all)
             c = approx_quantile(x, all, q=0.3)
             d = last(shop, all, closed='left')
             e = max(big, all)
             f = ewm_std(x, span=9)
             g = ewm_mean(x, halflife=5s)",
        ),
        "stream-freed" => timed.by("many").formulas("total = sum(x, 3s)\nshops = mode(shop, 2s)"),
        _ => {
            let live =
                timed.by("few").formulas("mid = median(x, 30s)\nsum = sum(x, 1m)")?.live()?;
            return Ok(live.lateness("9s".parse()?)?.max_ahead("1d".parse()?)?.max_keys(5));
        }
    }?
    .live()
}

fn feed(name: &str, stream: &mut Stream, rows: Range<i64>) -> Vec<Result<Vec<Value>>> {
    let push = |row: i64| {
        let number = (row * row * row + 5 * row + 11) % 29;
        let tick = if name == "stream-late" { row ^ 7 } else { row };
        let value = |column: &String| match column.as_str() {
            "t" => Value::Instant(i128::from(1_741_860_000 + tick) * 1_000_000_000),
            "few" => (row % 2).into(),
            "many" => (row / 2).into(),
            _ if row % 7 == 4 => Value::Missing,
            "shop" => format!("shop {}", number % 3).into(),
            "big" => (number + (1 << 59)).into(),
            _ => (number as f64 * 0.75 + 0.1).into(),
        };
        let values = Vec::from_iter(stream.features().columns().iter().map(value));
        stream.push(&values).map(<[Value]>::to_vec)
    };
    rows.map(push).collect()
}

fn continued(name: &str, mut stream: Stream) -> String {
    shown(feed(name, &mut stream, SAVED..SAVED + 8))
}

#[test]
fn stored_streams_carry_on_as_though_never_stopped() {
    assert_eq!(fixtures(2, "streams.txt").len(), 4);
    for (name, bytes, wanted) in fixtures(2, "streams.txt") {
        assert_eq!(continued(name, Stream::from_bytes(&bytes).unwrap()), wanted, "{name}");
        let mut unbroken = recipe(name).unwrap();
        feed(name, &mut unbroken, 0..SAVED);
        assert_eq!(continued(name, unbroken), wanted, "{name}");
    }
}

#[test]
fn a_stream_restored_from_any_payload_keeps_working() {
    let (fixtures, mut accepted) = (fixtures(2, "streams.txt"), 0);
    for (seed, mut rng) in seeds(6000) {
        let (name, bytes, _) = &fixtures[rng.usize(..fixtures.len())];
        if let Ok(mut stream) = Stream::from_bytes(&mutated(&mut rng, bytes)) {
            accepted += 1;
            feed(name, &mut stream, SAVED..SAVED + 12);
            let again = Stream::from_bytes(&stream.to_bytes());
            assert!(again.is_ok(), "seed {seed}, {name}: {again:?}");
        }
    }
    assert!(accepted > 500, "only {accepted} payloads got past the decoder");
}
