//! Generated columns, which can be read as cells or as typed arrays.

use std::ops::Range;

use fastrand::Rng;
use twostack::live::{Row, Rows};
use twostack::{Column, Request, Rolling, Value};

use super::{Case, pick};

/// What a column holds. Every finite number is a multiple of 2^-40.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flavour {
    /// Positive floats whose sums round.
    Prices,
    /// A few floats that tie often, with both zeros, the infinities and NaN.
    Awkward,
    Float32,
    Int,
    /// Integers so large and close that neighbours round to one float.
    Huge,
    HugeUnsigned,
    /// Small integers with a huge one now and then.
    Mixed,
    Bool,
    Text,
}

pub const WORDS: [&str; 6] = ["", "a", "b", "ab", "é", "1"];

impl Flavour {
    /// The flavours whose sums fit in 64 bits at any width.
    pub const WIDE: [Self; 4] = [Self::Prices, Self::Mixed, Self::Float32, Self::Prices];

    pub fn cycle(seed: u64) -> Self {
        use Flavour::*;
        let all = [Prices, Awkward, Float32, Int, Huge, Awkward, HugeUnsigned, Mixed, Bool, Text];
        all[seed as usize % all.len()]
    }

    fn draw(self, rng: &mut Rng) -> Value {
        let specials = [f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0, -0.0, 0.0];
        match self {
            Self::Prices => (rng.u64(1 << 40..1 << 53) as f64 / (1_u64 << 40) as f64).into(),
            Self::Awkward if rng.u8(..6) == 0 => pick(rng, &specials).into(),
            Self::Awkward => (f64::from(rng.i8(-3..12)) / 4.0).into(),
            Self::Float32 if rng.u16(..200) == 0 => f32::NAN.into(),
            Self::Float32 => (rng.i32(-9999..99999) as f32 / 1000.0).into(),
            Self::Mixed if rng.u16(..40) == 0 => (rng.i64(-(1 << 56)..1 << 56) | 1).into(),
            Self::Int | Self::Mixed => rng.i64(-3..20).into(),
            Self::Huge => (rng.i64(-9..9) - (1 << 55)).into(),
            Self::HugeUnsigned => (rng.u64(..20) + (1 << 56)).into(),
            Self::Bool => rng.bool().into(),
            Self::Text => pick(rng, &WORDS).into(),
        }
    }
}

#[derive(Clone)]
enum Typed {
    Float(Vec<f64>),
    Float32(Vec<f32>),
    Int(Vec<i64>),
    UInt(Vec<u64>),
    Bool(Vec<bool>),
    Text(Vec<Box<str>>),
}

#[derive(Clone)]
pub struct Data {
    pub cells: Vec<Value>,
    typed: Typed,
    validity: Option<Vec<u8>>,
}

impl Data {
    /// From cells of one type, of which one at least is not missing.
    pub fn new(cells: Vec<Value>) -> Self {
        let sample = cells.iter().find(|cell| **cell != Value::Missing).unwrap();
        // A null hides a real value, which no result may show.
        macro_rules! typed {
            ($($kind:ident),+) => {
                match sample {
                    $(Value::$kind(hidden) => Typed::$kind(
                        cells.iter().map(|cell| match cell {
                            Value::$kind(value) => value,
                            _ => hidden,
                        }).cloned().collect(),
                    ),)+
                    other => panic!("no column holds {other:?}"),
                }
            };
        }
        let typed = typed!(Float, Float32, Int, UInt, Bool, Text);
        let byte = |eight: &[Value]| {
            eight.iter().rev().fold(0, |byte, cell| byte << 1 | u8::from(*cell != Value::Missing))
        };
        let validity = cells.contains(&Value::Missing).then(|| cells.chunks(8).map(byte).collect());
        Self { cells, typed, validity }
    }

    /// Nulls come singly, in runs or not at all. The first cell is a number, so that a live window
    /// knows the type from the start.
    pub fn random(rng: &mut Rng, flavour: Flavour, len: usize) -> Self {
        let (odds, longest) = pick(rng, &[(0, 1), (0, 1), (15, 1), (4, 12)]);
        let mut cells = vec![];
        while cells.len() < len {
            match flavour.draw(rng) {
                cell if cells.is_empty() && cell.to_f64().is_some_and(f64::is_nan) => {}
                cell => cells.push(cell),
            }
            if !cells.is_empty() && rng.u8(..100) < odds {
                cells.extend(vec![Value::Missing; rng.usize(1..=longest)]);
            }
        }
        cells.truncate(len);
        Self::new(cells)
    }

    pub fn column(&self, rows: Range<usize>) -> Column<'_> {
        let start = rows.start;
        let column: Column<'_> = match &self.typed {
            Typed::Float(values) => values[rows].into(),
            Typed::Float32(values) => values[rows].into(),
            Typed::Int(values) => values[rows].into(),
            Typed::UInt(values) => values[rows].into(),
            Typed::Bool(values) => values[rows].into(),
            Typed::Text(values) => Column::text(&values[rows]),
        };
        match &self.validity {
            Some(bits) => column.with_validity(bits, start).unwrap(),
            None => column,
        }
    }
}

/// The two columns that statistics read.
#[derive(Clone)]
pub struct Table {
    pub x: Data,
    pub y: Data,
}

impl Table {
    pub fn random(rng: &mut Rng, flavour: Flavour, len: usize) -> Self {
        Self { x: Data::random(rng, flavour, len), y: Data::random(rng, flavour, len) }
    }

    /// Every statistic that takes these columns.
    pub fn cases(&self) -> Vec<Case> {
        let is_text = matches!(self.x.typed, Typed::Text(_));
        Case::all().into_iter().filter(|case| !is_text || case.stat.accepts_text()).collect()
    }

    pub fn request(&self, case: &Case, rows: Range<usize>) -> Request<'_> {
        let request = Request::new(case.stat.clone(), self.x.column(rows.clone()));
        if case.paired { request.other(self.y.column(rows)) } else { request }
    }

    /// The array call's results for `rows`.
    pub fn compute(&self, rolling: &Rolling<'_>, case: &Case, rows: Range<usize>) -> Vec<Value> {
        rolling.compute_all(&[self.request(case, rows)]).unwrap()[0].iter().collect()
    }

    pub fn row(&self, case: &Case, index: usize) -> Row {
        let row = Row::new(self.x.cells[index].clone());
        if case.paired { row.other(self.y.cells[index].clone()) } else { row }
    }

    pub fn rows(&self, case: &Case, range: Range<usize>) -> Rows<'_> {
        let rows = Rows::new(self.x.column(range.clone())).nulls(true);
        if case.paired { rows.other(self.y.column(range)) } else { rows }
    }
}
