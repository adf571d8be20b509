//! What may not change a bit: values outside the window, the back end, threads and other groups.

use fastrand::Rng;
use twostack::{Backend, Rolling, Stat, Value};

use crate::support::*;

/// The data with rows outside `kept` replaced by the worst values of their type.
pub fn spoiled(rng: &mut Rng, data: &Data, kept: impl Fn(usize) -> bool) -> Data {
    let worst: Vec<Value> = match data.cells[0] {
        Value::Float(_) => [f64::NAN, f64::INFINITY, -1e300, 1e300, 1e-300].map(Value::from).into(),
        Value::Float32(_) => [f32::NAN, f32::NEG_INFINITY, 3e38].map(Value::from).into(),
        Value::Int(_) => vec![((1_i64 << 53) + 1).into(), (-(1_i64 << 53) - 1).into()],
        Value::UInt(_) => vec![0_u64.into(), ((1_u64 << 53) + 1).into()],
        _ => vec![data.cells[0].clone()],
    };
    let cell = |(row, cell): (usize, &Value)| match rng.u8(..8) {
        _ if kept(row) => cell.clone(),
        0 if row > 0 => Value::Missing,
        _ => pick(rng, &worst),
    };
    Data::new(data.cells.iter().enumerate().map(cell).collect())
}

#[test]
fn values_outside_a_window_change_no_bit() {
    for (seed, mut rng) in seeds(330) {
        let (shape, flavour) = match seed {
            0..30 => {
                let length = pick(&mut rng, &[100, 1024, 1100]);
                let flavour = pick(&mut rng, &[Flavour::Prices, Flavour::Int]);
                (Shape::around(&mut rng, Length::Rows(length, 0), 2600, false), flavour)
            }
            _ => (Shape::random(&mut rng, 100, false), Flavour::cycle(seed)),
        };
        let len = shape.ticks.len();
        let (table, row) = (Table::random(&mut rng, flavour, len), rng.usize(..len));
        let members = shape.members(&Vec::from_iter(0..len), row);
        let kept = |other| other == row || members.binary_search(&other).is_ok();
        let changed =
            Table { x: spoiled(&mut rng, &table.x, kept), y: spoiled(&mut rng, &table.y, kept) };
        let rolling = shape.rolling(0..len);
        for case in table.cases() {
            let [before, after] = [&table, &changed].map(|table| {
                rolling.compute_all(&[table.request(&case, 0..len)]).unwrap()[0].get(row)
            });
            assert_bits(&[after], &[before], (seed, &case));
        }
    }
}

/// Asserts that each of `others` gives the bits of `rolling` for each of `cases`.
fn assert_alike(table: &Table, rolling: &Rolling<'_>, others: &[Rolling<'_>], cases: &[Case]) {
    let len = table.x.cells.len();
    for case in cases {
        let wanted = table.compute(rolling, case, 0..len);
        for (index, other) in others.iter().enumerate() {
            assert_bits(&table.compute(other, case, 0..len), &wanted, (case, len, index, rolling));
        }
    }
}

#[test]
fn every_back_end_gives_the_same_bits_at_every_ragged_length() {
    for (seed, mut rng) in seeds(176) {
        let (len, width) = match seed {
            0..160 => (seed as usize + 1, rng.u64(1..20)),
            _ => (2400 + seed as usize, pick(&mut rng, &[3, 64, 255, 1024, 1025, 1100])),
        };
        let length =
            if seed % 5 == 4 { Length::Fixed(4 * width as i64, 0) } else { Length::Rows(width, 0) };
        let flavour = if len > 200 { Flavour::WIDE[len % 4] } else { Flavour::cycle(rng.u64(..)) };
        let (shape, table) =
            (Shape::around(&mut rng, length, len, false), Table::random(&mut rng, flavour, len));
        let rolling = shape.rolling(0..len).nulls(rng.bool());
        let others: Vec<_> =
            Backend::available().map(|each| rolling.clone().backend(each)).collect();
        assert_alike(&table, &rolling, &others, &table.cases());
    }
}

#[test]
fn every_thread_count_gives_the_same_bits() {
    let lengths =
        [Length::Rows(7, 0), Length::Rows(3000, 2), Length::Fixed(200, 0), Length::Expanding(0)];
    let cases = [
        ["sum", "argmax", "median"],
        ["kurt", "slope", "distinct"],
        ["corr paired", "approx_distinct", "rank"],
        ["var", "max", "product"],
    ];
    for ((seed, mut rng), (length, cases)) in seeds(4).zip(lengths.into_iter().zip(cases)) {
        let len = 400_001 + 3 * seed as usize;
        let (shape, table) = (
            Shape::around(&mut rng, length, len, false),
            Table::random(&mut rng, Flavour::Prices, len),
        );
        let keys: Vec<_> = (0..len).map(|_| rng.u8(..5)).collect();
        let rolling = shape.rolling(0..len).threads(1);
        let rolling = if seed == 3 { rolling.by(&keys) } else { rolling };
        let others = [2, 3].map(|most| rolling.clone().threads(most));
        assert_alike(&table, &rolling, &others, &cases.map(Case::new));
    }
}

#[test]
fn a_group_among_many_has_the_bits_that_it_has_alone() {
    for (seed, mut rng) in seeds(36) {
        let (len, width) = if seed < 4 { (5000, 1030) } else { (300, rng.u64(1..20)) };
        let length =
            if seed % 3 == 2 { Length::Fixed(8 * width as i64, 0) } else { Length::Rows(width, 0) };
        let shape = Shape::around(&mut rng, length, len, false);
        let table = Table::random(&mut rng, Flavour::Prices, len);
        let keys: Vec<_> =
            (0..len).map(|row| if row == 0 || rng.bool() { 0 } else { rng.u8(..30) }).collect();
        let group: Vec<_> = (0..len).filter(|&row| keys[row] == 0).collect();
        let select =
            |cells: &[Value]| group.iter().map(|&row| cells[row].clone()).collect::<Vec<_>>();
        let alone =
            Table { x: Data::new(select(&table.x.cells)), y: Data::new(select(&table.y.cells)) };
        let own = shape.at(group.iter().map(|&row| shape.ticks[row]).collect());
        // Positions are those of the whole input, so they differ by design.
        for case in table.cases().iter().filter(|case| !case.stat.name().starts_with("arg")) {
            let among = table.compute(&shape.rolling(0..len).by(&keys), case, 0..len);
            let wanted = alone.compute(&own.rolling(0..group.len()), case, 0..group.len());
            assert_bits(&select(&among), &wanted, (seed, case));
        }
    }
}

fn pairs(stat: Stat, values: &[f64]) -> Vec<u64> {
    let results = Rolling::new(rows(2)).compute(stat, values).unwrap().into_floats();
    results.into_iter().map(f64::to_bits).collect()
}

#[test]
fn a_value_that_has_left_leaves_no_trace() {
    let wanted = [f64::NAN, 1e20, 1.0, 0.0].map(f64::to_bits);
    assert_eq!(pairs(Stat::sum(), &[1e20, 1.0, 0.0, 0.0]), wanted);
}

#[test]
fn there_is_one_nan() {
    let (infinity, odd) = (f64::INFINITY, f64::from_bits(0xfff8_0000_dead_beef));
    let wanted = [f64::NAN, f64::NAN, f64::NAN, f64::NAN, 3.0].map(f64::to_bits);
    assert_eq!(pairs(Stat::sum(), &[infinity, -infinity, odd, 1.0, 2.0]), wanted);
}

#[test]
fn minus_zero_is_less_than_zero() {
    let (zeros, lowest) = ([0.0, -0.0, 0.0], Stat::quantile(0.0).unwrap());
    for (stat, wanted) in
        [(Stat::min(), -0.0), (lowest, -0.0), (Stat::max(), 0.0), (Stat::argmin(), 1.0)]
    {
        assert_eq!(pairs(stat, &zeros)[1..], [f64::to_bits(wanted); 2]);
    }
}
