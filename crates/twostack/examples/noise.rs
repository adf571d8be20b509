//! A noise detector: the maximum and the energy-average level over the last 30 seconds.
//!
//! The readings are generated, not measured: a quiet street, one slammed door and one lorry.

use twostack::aggregates::{Max, Mean};
use twostack::live::{LiveWindow, Row};
use twostack::{Aggregate, Time, Window};

const LIMIT_DB: f64 = 72.0;

/// The generated level at each second, in decibels.
fn reading(second: u32) -> f64 {
    match second {
        40 => 85.0,
        120..150 => 78.0,
        _ => 50.0 + f64::from(second % 5),
    }
}

fn main() -> twostack::Result<()> {
    // Decibels are logarithms, so their average is taken over the energies that they stand for.
    let average = Mean
        .map_input(|db: &f64| 10_f64.powf(db / 10.0))
        .map_output(|energy| energy.map(|energy| 10.0 * energy.log10()));
    let mut levels = LiveWindow::new((Max, average), Window::duration("30s".parse()?)?)?;

    let (mut peaks, mut sustained) = (Vec::new(), Vec::new());
    println!("generated data\nsecond  maximum  average");
    for second in 0..240 {
        let time = Time::Nanos(i128::from(second) * 1_000_000_000);
        let row = levels.push(Row::of(Some(&reading(second))).at(time))?;
        let Some((Some(maximum), Some(average))) = row else { continue };
        peaks.extend((maximum > LIMIT_DB).then_some(second));
        sustained.extend((average > LIMIT_DB).then_some(second));
        if second % 20 == 0 {
            println!("{second:6}  {maximum:7.1}  {average:7.1}");
        }
    }

    // The door lifts only the maximum. Eight seconds of the lorry lift the average too.
    assert_eq!(peaks, Vec::from_iter((40..70).chain(120..179)));
    assert_eq!(sustained, Vec::from_iter(127..172));
    Ok(())
}

#[test]
fn runs() -> twostack::Result<()> {
    main()
}
