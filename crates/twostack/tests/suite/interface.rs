//! What programs may assume of the public types.

use twostack::aggregates::{ApproxDistinct, ApproxQuantile, Max, Sum};
use twostack::live::{Every, HoppingWindow, KeyedWindow, LiveWindow, Queue, Row, Rows};
use twostack::*;

/// Does not compile unless each type is `Send` and `Sync`.
macro_rules! assert_send_and_sync {
    ($($type:ty),+) => {
        const _: () = {
            const fn check<T: Send + Sync>() {}
            $(check::<$type>();)+
        };
    };
}

type Composed = (Sum, Max, ApproxQuantile, ApproxDistinct<f64>);

assert_send_and_sync!(Window, Duration, Stat, Value, Time, Error, laws::Violation, Backend);
assert_send_and_sync!(Rolling<'_>, Request<'_>, Column<'_>, Times<'_>, Output);
assert_send_and_sync!(LiveWindow, KeyedWindow, HoppingWindow, Queue, Every, Row, Rows<'_>);
assert_send_and_sync!(LiveWindow<Composed>, KeyedWindow<Composed>, HoppingWindow<Composed>);
assert_send_and_sync!(TwoStack<Composed>, DabaLite<Composed>, OutOfOrder<u64, Composed>);

#[test]
fn only_none_is_missing_to_an_aggregate_whatever_the_nan_policy() {
    let values = [Some(1.0), Some(f64::NAN), None];
    for policy in [NanPolicy::Omit, NanPolicy::Propagate] {
        let window = Window::rows(2).unwrap().nan_policy(policy);
        let array = Rolling::new(window.clone()).aggregate_with(&Sum, 3, |row| values[row]);
        let rows = values.iter().map(|value| Row::of(value.as_ref()));
        let live = LiveWindow::new(Sum, window).unwrap().push_all(rows);
        assert_eq!([array.unwrap(), live.unwrap()], [[None, Some(1.0), None]; 2]);
    }
}
