//! An aggregate of your own: the longest run of failed checks among the last six.
//!
//! It has no inverse and does not commute. It needs only a `combine` that is associative.

use twostack::live::{LiveWindow, Row};
use twostack::{Aggregate, Rolling, Window, laws};

struct LongestOutage;

/// What a stretch of checks must remember, so that an outage can carry on into the next stretch.
#[derive(Clone, Default)]
struct Stretch {
    checks: u32,
    leading: u32,
    longest: u32,
    trailing: u32,
}

impl Aggregate for LongestOutage {
    type Input = str;
    type State = Stretch;
    type Output = u32;

    fn empty(&self) -> Stretch {
        Stretch::default()
    }

    fn unit(&self, status: &str) -> Stretch {
        let failed = u32::from(status != "up");
        Stretch { checks: 1, leading: failed, longest: failed, trailing: failed }
    }

    fn combine(&self, older: &Stretch, newer: &Stretch) -> Stretch {
        let across = older.trailing + newer.leading;
        Stretch {
            checks: older.checks + newer.checks,
            leading: if older.leading == older.checks { across } else { older.leading },
            longest: older.longest.max(newer.longest).max(across),
            trailing: if newer.trailing == newer.checks { across } else { newer.trailing },
        }
    }

    fn finalize(&self, stretch: &Stretch) -> u32 {
        stretch.longest
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let checks = ["up", "down", "down", "down", "up", "down", "up", "up", "up", "up", "up", "up"];
    laws::check(&LongestOutage, &checks, |a, b| a == b)?;

    let window = Window::rows(6)?.min_periods(1);
    let outages = Rolling::new(window.clone()).aggregate(&LongestOutage, &checks)?;
    assert_eq!(outages, [0, 1, 2, 3, 3, 3, 3, 2, 1, 1, 1, 0].map(Some));

    // The same aggregate works a row at a time.
    let mut live = LiveWindow::new(LongestOutage, window)?;
    for (status, outage) in checks.into_iter().zip(outages) {
        assert_eq!(live.push(Row::of(Some(status)))?, outage);
        println!("{status:4}  {}", outage.unwrap_or_default());
    }
    Ok(())
}

#[test]
fn runs() -> Result<(), Box<dyn std::error::Error>> {
    main()
}
