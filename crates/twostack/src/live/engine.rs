//! A kernel on live rows and on panes.

use std::sync::Arc;

use super::frame::Ring;
use super::rules::View;
use crate::fold::{KernelFold, KernelSeries};
use crate::kernels::{Kernel, MOST_FIELDS, Sample, Threshold, conclude, merge_parts};
use crate::number::Number;
use crate::simd::{Exact, Lane};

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
pub(crate) trait Engines {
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
    kernel: &K,
    state: K::State<Exact>,
    current: &Cell,
    least: f64,
) -> Option<Number> {
    // `conclude` gives one NaN only, so another can stand for missing.
    let missing = -f64::NAN;
    let value = conclude(kernel, state, &current.sample(0), Threshold { least, missing }).0;
    (value.to_bits() != missing.to_bits()).then(|| Number { value, excess: kernel.excess(state).0 })
}

impl<K: Kernel> Engines for K {
    fn live_fold(&self, rows: &Ring<Cell>, origin: i64) -> Box<dyn LiveFold> {
        Box::new(Live {
            kernel: *self,
            origin,
            fold: KernelFold::new(&series(*self, rows, origin)),
        })
    }

    fn field_count(&self) -> usize {
        self.empty::<Exact>().as_ref().len()
    }

    fn unit_fields(&self, cell: &Cell, at: i64) -> Fields {
        pack(self.unit(&cell.sample(if self.origin_field().is_some() { 0 } else { at })))
    }

    fn merge_fields(&self, older: &Fields, older_rows: u64, newer: &Fields) -> Fields {
        let mut newer = unpack(self, newer);
        if let Some(field) = self.origin_field() {
            newer.as_mut()[field].0 += older_rows as f64;
        }
        pack(merge_parts(self, unpack(self, older), newer))
    }

    fn conclude_fields(&self, fields: &Fields, current: &Cell, least: f64) -> Option<Number> {
        outcome(self, unpack(self, fields), current, least)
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
    kernel: K,
    origin: i64,
    fold: KernelFold<K, true>,
}

impl<K: Kernel> LiveFold for Live<K> {
    fn eval(&mut self, view: &View<'_, Cell>, least: f64) -> Option<Number> {
        let series = series(self.kernel, view.rows, self.origin);
        let state = match view.grid {
            Some(grid) => {
                self.fold.query_chunked(&series, grid, view.rows.held().end - 1, view.span)
            }
            None => self.fold.fold.query(&series, view.span),
        };
        outcome(&self.kernel, state, view.rows.last().unwrap_or(&Cell::Missing), least)
    }
}
