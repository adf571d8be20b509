//! Statistics that share a state, and results at the edges of a state's range.

use twostack::{Backend, Column, Request, Rolling, Stat, Times, Value, Window};

use crate::support::*;

#[test]
fn statistics_computed_together_have_the_bits_that_each_has_alone() {
    let cases = Case::all();
    for (seed, mut rng) in seeds(24) {
        let len = 2600;
        let gaps = [0.0, 0.03][seed as usize / 6 % 2];
        let floats = |rng: &mut fastrand::Rng| -> Vec<f64> {
            (0..len).map(|_| if rng.f64() < gaps { f64::NAN } else { rng.f64() - 0.1 }).collect()
        };
        let (x, y) = (floats(&mut rng), floats(&mut rng));
        let huge: Vec<i64> =
            (0..len).map(|_| (1 << 53) * rng.i64(-1..2) + rng.i64(0..99)).collect();
        let x: Column<'_> = if seed % 6 == 5 { (&huge).into() } else { (&x).into() };
        let times: Vec<f64> = (0..len).map(|row| f64::from(row) + rng.f64()).collect();
        let window = match seed % 6 {
            4 => Window::span(17.0).unwrap(),
            _ => rows([3, 20, 130, 1100, 0, 9][seed as usize % 6]).center(rng.bool()),
        };
        let rolling = Rolling::new(window.min_periods(rng.u64(1..=3)))
            .times(Times::numbers(&times))
            .nulls(rng.bool())
            .backend(pick(&mut rng, &Vec::from_iter(Backend::available())));
        let chosen = Vec::from_iter(cases.iter().filter(|case| case.merges() && rng.u8(..3) > 0));
        let request = |case: &&Case| {
            let request = Request::new(case.stat.clone(), x.clone());
            if case.paired { request.other(&y) } else { request }
        };
        let together = rolling.compute_all(&Vec::from_iter(chosen.iter().map(request))).unwrap();
        for (case, found) in chosen.iter().zip(together) {
            let alone = rolling.compute_all(&[request(case)]).unwrap().remove(0);
            let [found, alone] = [found, alone].map(|output| Vec::from_iter(output.iter()));
            assert_bits(&found, &alone, (seed, case));
        }
    }
}

#[test]
fn a_correlation_does_not_depend_on_the_scale_of_either_column() {
    let mut rng = fastrand::Rng::with_seed(1);
    let [x, y] = [(); 2].map(|()| Vec::from_iter((0..200).map(|_| rng.f64())));
    for backend in Backend::available() {
        let corr = |[x_power, y_power]: [i32; 2]| {
            let scaled = |values: &[f64], power| {
                Vec::from_iter(values.iter().map(|value| value * 2_f64.powi(power)))
            };
            let (x, y) = (scaled(&x, x_power), scaled(&y, y_power));
            let request = Request::new(Stat::corr(), &x).other(&y);
            let output = Rolling::new(rows(7)).backend(backend).compute_all(&[request]).unwrap();
            Vec::from_iter(output[0].iter().skip(6))
        };
        let wanted = corr([0, 0]);
        assert!(wanted.iter().all(|r| r.to_f64().is_some_and(f64::is_finite)));
        for powers in [[500, 500], [-480, -480], [500, -480], [260, 260], [-270, -270], [0, 505]] {
            assert_bits(&corr(powers), &wanted, (powers, backend));
        }
    }
}

#[test]
fn a_fall_to_zero_is_a_drawdown_of_one() {
    let prices = [10.0, 5.0, 0.0, 0.0, 4.0, -1.0];
    let falls = Rolling::new(rows(2)).compute(Stat::max_drawdown(), &prices).unwrap();
    let wanted = [f64::NAN, 0.5, 1.0, 0.0, 0.0, f64::NAN].map(Value::Float);
    assert_bits(&Vec::from_iter(falls.iter()), &wanted, "drawdown");
}

/// The portable back end has no sweep, so it shows the order of operations that the lanes must keep.
#[test]
fn short_groups_of_any_lengths_have_the_bits_of_the_scalar_fold() {
    let cases = Vec::from_iter(Case::all().into_iter().filter(|case| case.merges()));
    let odd = [f64::NAN, f64::INFINITY, -0.0, 1e200];
    for (seed, mut rng) in seeds(150) {
        let (longest, mut keys) = (pick(&mut rng, &[1, 4, 12, 70, 300]), Vec::new());
        while keys.len() < 1500 {
            keys.extend(std::iter::repeat_n(keys.len() as i64, rng.usize(1..=longest)));
        }
        let share = pick(&mut rng, &[0.0, 0.001, 0.1]);
        let [x, y] = [(); 2].map(|()| {
            let value = |_| if rng.f64() < share { pick(&mut rng, &odd) } else { rng.f64() };
            Vec::from_iter(keys.iter().map(value))
        });
        let width = pick(&mut rng, &[1, 2, 5, 8, 30, 400, 1100, 1 << 60]);
        let window = rows(width)
            .min_periods(rng.u64(0..=width.min(6)))
            .offset_rows(pick(&mut rng, &[0, 0, -1, -7, 2, 40, -(1 << 50)]))
            .first_row(pick(&mut rng, &[0, 0, 3, 290, 900]));
        let rolling = Rolling::new(window).by(&keys).nulls(rng.bool());
        let requests = Vec::from_iter(cases.iter().filter(|_| rng.u8(..4) == 0).map(|case| {
            let request = Request::new(case.stat.clone(), &x);
            if case.paired { request.other(&y) } else { request }
        }));
        let results = |backend| {
            let outputs = rolling.clone().backend(backend).compute_all(&requests).unwrap();
            Vec::from_iter(outputs.iter().flat_map(|output| output.iter()))
        };
        let wanted = results(Backend::Portable);
        for backend in Backend::available().filter(|&backend| backend != Backend::Portable) {
            assert_bits(&results(backend), &wanted, (seed, backend));
        }
    }
}

/// Sums take a shorter way while their values keep within a range. These cross its edges.
#[test]
fn sums_of_values_of_any_range_have_the_bits_of_the_scalar_fold() {
    let odd = [f64::NAN, f64::INFINITY, 0.0, -0.0, 5e-324, 1e-13, 1e5, 1e300];
    for (seed, mut rng) in seeds(120) {
        let width = pick(&mut rng, &[1, 3, 10, 100, 1000, 1025, 3100, 1 << 60]);
        let (len, scale) =
            (pick(&mut rng, &[37, 5000, 24_000]), pick(&mut rng, &[1.0, 1e-205, 1e195]));
        // Most values are large and of one sign, so that the sums and their errors grow. The rest
        // are smaller by up to `depth` powers of two.
        let (depth, sign) = (rng.i32(10..60), pick(&mut rng, &[1.0, -1.0]));
        let value = |row: usize| match rng.u8(..8) {
            0 => (1.0 + rng.f64()) * 0.5_f64.powi(depth) * scale,
            _ if seed % 2 == 0 && (row / 50).is_multiple_of(2) => (1.0 + rng.f64()) * -sign * scale,
            _ => (1.0 + rng.f64()) * sign * scale,
        };
        let mut x = Vec::from_iter((0..len).map(value));
        for _ in 0..rng.usize(..3) {
            x[rng.usize(..len)] = pick(&mut rng, &odd);
        }
        let window = rows(width)
            .min_periods(pick(&mut rng, &[0, 1, width.min(7), width]))
            .offset_rows(pick(&mut rng, &[0, 0, 0, -2, 5]))
            .first_row(rng.u64(..2000));
        let rolling = Rolling::new(window)
            .nulls(rng.bool())
            .series_len(if len == 24_000 && rng.bool() { 800 } else { len });
        let stat = if rng.bool() { Stat::sum() } else { Stat::mean() };
        let results = |backend| {
            Vec::from_iter(
                rolling.clone().backend(backend).compute(stat.clone(), &x).unwrap().iter(),
            )
        };
        let wanted = results(Backend::Portable);
        for backend in Backend::available().filter(|&backend| backend != Backend::Portable) {
            assert_bits(&results(backend), &wanted, (seed, backend));
        }
    }
}
