//! A kernel on live rows and on panes.

use std::sync::Arc;

use super::frame::Ring;
use super::rules::View;
use crate::fold::{KernelFold, KernelSeries};
use crate::number::Number;
use crate::simd::{Exact, Lane};
use crate::stat::{Kernel, MOST_FIELDS, Pass, Sample, Threshold, Visitor, conclude, merge_parts};

/// A row of a built-in statistic.
#[derive(Clone, Debug)]
pub enum Cell {
    Missing,
    /// Only under `nan_policy="propagate"`.
    Nan,
    /// The two columns; the second is zero if there is only one.
    Numbers(Number, Number),
    /// A value of `argmin` or `argmax`, and the position to report for it.
    Numbered(Number, f64),
    Text(Arc<[u8]>),
}

impl Cell {
    /// The numbers that a statistic sees. NaN and text count as an ordinary value, and the result
    /// of a window that holds a NaN is overwritten after.
    #[inline(always)]
    pub(super) fn numbers(&self) -> (Number, Number) {
        match *self {
            Self::Numbers(x, y) => (x, y),
            Self::Numbered(x, _) => (x, Number::float(0.0)),
            Self::Missing => (Number::NAN, Number::NAN),
            Self::Nan | Self::Text(_) => (Number::float(1.0), Number::float(1.0)),
        }
    }

    #[inline(always)]
    fn sample(&self, at: i64) -> Sample<Exact> {
        let (x, y) = self.numbers();
        Sample::new(
            x,
            y,
            if let Self::Numbered(_, position) = *self { position } else { at as f64 },
        )
    }
}

/// A kernel's state, padded with zeros.
pub(super) type Fields = [f64; MOST_FIELDS];

pub(crate) trait LiveFold: Send + Sync {
    fn eval(&mut self, view: &View<'_, Cell>, least: f64) -> Option<Number>;
}

/// What a kernel offers to live windows.
pub(crate) trait Engines: Send + Sync {
    /// A fold whose row 0 has the position `origin`.
    fn live_fold(&self, rows: &Ring<Cell>, origin: i64) -> Box<dyn LiveFold>;
    fn field_count(&self) -> usize;
    /// The state of one row. A kernel that needs only distances between positions counts from the
    /// start of each state, so that late rows take their place by time.
    fn unit_fields(&self, cell: &Cell, at: i64) -> Fields;
    /// `older` stands for `older_rows` rows, missing ones included.
    fn merge_fields(&self, older: &Fields, older_rows: u64, newer: &Fields) -> Fields;
    fn conclude_fields(&self, fields: &Fields, current: &Cell, least: f64) -> Option<Number>;
}

struct Finished<K: Kernel>(K, K::Finisher);

/// The engines of a pass's first result.
pub(super) fn engines(pass: &Pass) -> Arc<dyn Engines> {
    struct Erase;

    impl Visitor for Erase {
        type Output = Arc<dyn Engines>;

        fn visit<K: Kernel>(self, kernel: K, finishers: &[K::Finisher]) -> Self::Output {
            Arc::new(Finished(kernel, finishers[0]))
        }
    }

    pass.visit(Erase)
}

fn unpack<K: Kernel>(kernel: &K, fields: &Fields) -> K::State<Exact> {
    let mut state = kernel.empty();
    state.as_mut().iter_mut().zip(fields).for_each(|(field, &value)| *field = Exact::splat(value));
    state
}

fn pack(state: impl AsRef<[Exact]>) -> Fields {
    std::array::from_fn(|field| state.as_ref().get(field).map_or(0.0, |value| value.0))
}

#[inline(always)]
fn outcome<K: Kernel>(
    Finished(kernel, finisher): &Finished<K>,
    state: K::State<Exact>,
    current: &Cell,
    least: f64,
) -> Option<Number> {
    // `conclude` gives one NaN only, so another can stand for missing.
    let missing = -f64::NAN;
    let value =
        conclude(kernel, *finisher, state, &current.sample(0), Threshold { least, missing }).0;
    (value.to_bits() != missing.to_bits())
        .then(|| Number { value, rounding_error: kernel.rounding_error(state).0 })
}

impl<K: Kernel> Engines for Finished<K> {
    fn live_fold(&self, rows: &Ring<Cell>, origin: i64) -> Box<dyn LiveFold> {
        Box::new(Live {
            kernel: Finished(self.0, self.1),
            origin,
            fold: KernelFold::new(&series(self.0, rows, origin)),
        })
    }

    fn field_count(&self) -> usize {
        self.0.empty::<Exact>().as_ref().len()
    }

    fn unit_fields(&self, cell: &Cell, at: i64) -> Fields {
        pack(self.0.unit(&cell.sample(if self.0.origin_field().is_some() { 0 } else { at })))
    }

    fn merge_fields(&self, older: &Fields, older_rows: u64, newer: &Fields) -> Fields {
        let mut newer = unpack(&self.0, newer);
        if let Some(field) = self.0.origin_field() {
            newer.as_mut()[field].0 += older_rows as f64;
        }
        pack(merge_parts(&self.0, unpack(&self.0, older), newer))
    }

    fn conclude_fields(&self, fields: &Fields, current: &Cell, least: f64) -> Option<Number> {
        outcome(self, unpack(&self.0, fields), current, least)
    }
}

#[inline(always)]
fn series<K: Kernel>(
    kernel: K,
    rows: &Ring<Cell>,
    origin: i64,
) -> KernelSeries<K, impl Fn(i64) -> Sample<Exact>, true> {
    KernelSeries(kernel, move |row| rows.get(row).sample(origin + row))
}

struct Live<K: Kernel> {
    kernel: Finished<K>,
    origin: i64,
    fold: KernelFold<K, true>,
}

impl<K: Kernel> LiveFold for Live<K> {
    fn eval(&mut self, view: &View<'_, Cell>, least: f64) -> Option<Number> {
        let series = series(self.kernel.0, view.rows, self.origin);
        let state = match view.grid {
            Some(grid) => {
                self.fold.query_chunked(&series, grid, view.rows.held().end - 1, view.span)
            }
            None => self.fold.fold.query(&series, view.span),
        };
        outcome(&self.kernel, state, view.rows.last().unwrap_or(&Cell::Missing), least)
    }
}
