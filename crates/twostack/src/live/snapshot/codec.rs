//! Statistics, their rows and their panes, to and from the snapshot format.

use super::format::{self, Item, Kind, corrupt, ensure, unknown};
use crate::error::refuse;
use crate::live::builtin::Builtin;
use crate::live::custom::Custom;
use crate::live::engine::{Cell, engines};
use crate::live::pane::Summary;
use crate::live::rules::{Rules, Seen, Spec};
use crate::number::{EXACT_INTEGERS, Number};
use crate::stat::Method;
use crate::stat::sketch::Code;
use crate::value::Type;
use crate::{Aggregate, Result, Stat, Window};

pub(super) trait Encode<R: Rules> {
    fn stat(&self, rules: &R) -> Option<format::Stat>;
    fn entry(&mut self, entry: &R::Entry) -> Item;
    fn pane(&mut self, rules: &R, pane: &R::Pane) -> Item;
}

pub(super) trait Decode<R: Rules> {
    fn spec(&mut self, stat: Option<format::Stat>, window: Window) -> Result<Spec<R>>;
    fn entry(&mut self, rules: &R, item: Item) -> Result<R::Entry>;
    /// A pane, and how many rows it stands for.
    fn pane(&mut self, rules: &R, item: Item) -> Result<(R::Pane, u64)>;
}

/// Each type, with whether it stands for integers of both signs.
const KINDS: [((Type, bool), Kind); 7] = [
    ((Type::Bool, false), Kind::Bool),
    ((Type::Int, false), Kind::Int),
    ((Type::UInt, false), Kind::UInt),
    ((Type::Float32, false), Kind::Float32),
    ((Type::Float, false), Kind::Float),
    ((Type::Text, false), Kind::Text),
    ((Type::UInt, true), Kind::Integers),
];

/// The codec of the built-in statistics.
pub(super) struct Plain;

impl Encode<Builtin> for Plain {
    fn stat(&self, rules: &Builtin) -> Option<format::Stat> {
        let Seen { kind, both_signs, paired } = rules.seen();
        let kind = kind.map(|kind| (kind, both_signs));
        let kind = KINDS.iter().find(|pair| Some(pair.0) == kind).map(|pair| pair.1);
        Some(format::Stat {
            name: rules.stat.name().to_owned(),
            options: rules.stat.settings(),
            kind,
            paired,
        })
    }

    fn entry(&mut self, cell: &Cell) -> Item {
        match cell {
            Cell::Missing => Item::Missing,
            Cell::Nan => Item::Nan,
            Cell::Numbers(x, y) if y.value.to_bits() == 0 => {
                Item::Number(x.value, x.rounding_error as i16)
            }
            Cell::Numbers(x, y) => {
                Item::Pair(x.value, x.rounding_error as i16, y.value, y.rounding_error as i16)
            }
            Cell::Numbered(x, position) => {
                Item::Pair(x.value, x.rounding_error as i16, position + 1.0, 0)
            }
            Cell::Text(text) => Item::Text(text.to_vec()),
        }
    }

    fn pane(&mut self, rules: &Builtin, pane: &Summary) -> Item {
        let summary = match rules.method() {
            Method::Kernel(kernel) => {
                format::Summary::Fields(pane.fields[..engines(kernel).field_count()].to_vec())
            }
            Method::Distinct(_) => format::Summary::Registers(
                pane.distinct.codes().map(|code| (code.register() as u32, code.rank())).collect(),
            ),
            Method::Order(_) => format::Summary::Buckets(pane.quantile.counts.clone()),
        };
        Item::Pane { rows: pane.rows, has_nan: pane.has_nan, summary }
    }
}

fn number(value: f64, rounding_error: i16) -> Result<Number> {
    let most = if value.abs() >= EXACT_INTEGERS as f64 { 1024 } else { 0 };
    ensure(!value.is_nan() && rounding_error.unsigned_abs() <= most, "a number is malformed")?;
    Ok(Number { value, rounding_error: rounding_error.into() })
}

impl Decode<Builtin> for Plain {
    fn spec(&mut self, stat: Option<format::Stat>, window: Window) -> Result<Spec<Builtin>> {
        let Some(format::Stat { name, options, kind, paired }) = stat else {
            refuse!(
                Value,
                "the snapshot is of a user's own aggregate; restore it together with that aggregate"
            );
        };
        let set = |stat: Stat, (option, value): &(String, String)| stat.set(option, value);
        let stat = name.parse().and_then(|stat| options.iter().try_fold(stat, set));
        let mut spec = Spec::new(stat.map_err(unknown)?, window).map_err(corrupt)?;
        paired.map(|paired| spec.rules.with_columns(paired)).transpose().map_err(corrupt)?;
        let (kind, both_signs) =
            KINDS.iter().find(|pair| Some(pair.1) == kind).map(|pair| pair.0).unzip();
        spec.rules.set_seen(Seen { kind, both_signs: both_signs == Some(true), paired });
        Ok(spec)
    }

    fn entry(&mut self, rules: &Builtin, item: Item) -> Result<Cell> {
        Ok(match item {
            Item::Missing => Cell::Missing,
            Item::Nan => Cell::Nan,
            Item::Number(x, rounding_error) => {
                Cell::Numbers(number(x, rounding_error)?, Number::float(0.0))
            }
            Item::Pair(x, rounding_error, count, rest) if rules.gives_positions() => {
                let is_count =
                    (1.0..=EXACT_INTEGERS as f64).contains(&count) && count.fract() == 0.0;
                ensure(is_count && rest == 0, "a position is malformed")?;
                Cell::Numbered(number(x, rounding_error)?, count - 1.0)
            }
            Item::Pair(x, x_error, y, y_error) => {
                Cell::Numbers(number(x, x_error)?, number(y, y_error)?)
            }
            Item::Text(text) if rules.stat.accepts_text() => Cell::Text(text.into()),
            _ => return Err(corrupt("a row does not suit its statistic")),
        })
    }

    fn pane(&mut self, rules: &Builtin, item: Item) -> Result<(Summary, u64)> {
        let Item::Pane { rows, has_nan, summary } = item else {
            return Err(corrupt("a row stands where a pane belongs"));
        };
        let mut pane = Summary { rows, has_nan, ..Summary::default() };
        match (rules.method(), summary) {
            (Method::Kernel(kernel), format::Summary::Fields(fields))
                if fields.len() == engines(kernel).field_count() =>
            {
                pane.fields[..fields.len()].copy_from_slice(&fields);
            }
            (&Method::Distinct(Some(precision)), format::Summary::Registers(registers)) => {
                for (register, rank) in registers {
                    ensure(
                        register < 1 << precision && (1..=65 - precision).contains(&rank),
                        "a register is out of range",
                    )?;
                    pane.distinct.insert(Code::of(register as usize, rank), precision);
                }
            }
            (Method::Order(_), format::Summary::Buckets(counts)) => {
                let total: u128 = counts.iter().map(|&(_, count)| u128::from(count)).sum();
                ensure(
                    total <= rows.into() && counts.is_sorted_by(|a, b| a.0 < b.0),
                    "a sketch is malformed",
                )?;
                pane.quantile.counts = counts;
            }
            _ => return Err(corrupt("a pane does not suit its statistic")),
        }
        Ok((pane, rows))
    }
}

/// Writes a user's states with their function.
pub(super) struct Writer<F>(pub F);

impl<A: Aggregate, F: FnMut(&A::State) -> Vec<u8>> Encode<Custom<A>> for Writer<F> {
    fn stat(&self, _: &Custom<A>) -> Option<format::Stat> {
        None
    }

    fn entry(&mut self, entry: &Option<A::State>) -> Item {
        entry.as_ref().map_or(Item::Missing, |state| Item::State(1, self.0(state)))
    }

    fn pane(&mut self, _: &Custom<A>, (count, state): &(u64, A::State)) -> Item {
        Item::State(*count, self.0(state))
    }
}

/// A user's aggregate until its window has it, and their function that reads its states.
pub(super) struct Reader<A, F>(pub Option<A>, pub F);

impl<A: Aggregate, F: FnMut(&[u8]) -> Option<A::State>> Decode<Custom<A>> for Reader<A, F> {
    fn spec(&mut self, stat: Option<format::Stat>, window: Window) -> Result<Spec<Custom<A>>> {
        match (stat, self.0.take()) {
            (None, Some(aggregate)) => Spec::new(aggregate, window).map_err(corrupt),
            _ => refuse!(
                Value,
                "the snapshot is of a built-in statistic; restore it without an aggregate"
            ),
        }
    }

    fn entry(&mut self, rules: &Custom<A>, item: Item) -> Result<Option<A::State>> {
        if matches!(item, Item::Missing) { Ok(None) } else { Ok(Some(self.pane(rules, item)?.0.1)) }
    }

    fn pane(&mut self, _: &Custom<A>, item: Item) -> Result<((u64, A::State), u64)> {
        let Item::State(count, bytes) = item else {
            return Err(corrupt("a row does not suit its statistic"));
        };
        Ok(((count, self.1(&bytes).ok_or_else(|| corrupt("a state cannot be read"))?), count))
    }
}
