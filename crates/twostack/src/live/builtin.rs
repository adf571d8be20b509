//! The built-in statistics in live windows.

use std::sync::Arc;

use super::Row;
use super::engine::{Cell, LiveFold, engines};
use super::pane::{Merger, Summary};
use super::rules::{Current, Holder, Rules, Sealed, Seen, Statistic, View};
use crate::error::refuse;
use crate::fold::Edges;
use crate::number::Number;
use crate::stat::distinct::Distinct;
use crate::stat::order::{CountedTree, Picker};
use crate::stat::{Method, Yields};
use crate::value::Type;
use crate::{NanPolicy, Result, Stat, Value, Window};

#[derive(Clone)]
pub struct Builtin {
    pub(super) stat: Stat,
    /// For rows of one column, and of two. Only `slope` takes either; its first row decides.
    methods: [Method; 2],
    least: u64,
    policy: NanPolicy,
    origin: i64,
    seen: Seen,
}

/// The values of a window, for a statistic that removes them exactly, and how many are NaN.
pub struct Bag {
    nans: u64,
    values: Values,
}

enum Values {
    /// A kernel keeps its own states.
    Folded,
    Sorted(Box<(CountedTree, Picker)>),
    Counted(Box<Distinct<Arc<[u8]>>>),
}

pub struct Engine {
    fold: Option<Box<dyn LiveFold>>,
    /// The rows that are in the bag.
    edges: Edges,
    bag: Bag,
}

impl Sealed for Stat {}

impl Statistic for Stat {
    type Value<'a> = Value;
    type Output = Value;
    type Rules = Builtin;

    fn rules(stat: Self, window: &Window) -> Result<Builtin> {
        let (fewest, most) = stat.inputs().into_inner();
        let methods = [stat.method(fewest)?, stat.method(most)?];
        let least = methods[0].least(stat.yields(), window.least());
        let (policy, origin) = (window.nan_policy, window.first_row as i64);
        Ok(Builtin { stat, methods, least, policy, origin, seen: Seen::default() })
    }

    #[inline(always)]
    fn admit<'a>(rules: &mut Builtin, Row { value, other, position, .. }: Row) -> Result<Cell>
    where
        Self: 'a,
    {
        let mut seen = rules.with_columns(other.is_some())?;
        let mut read = |value: &Value| match value.number() {
            Some((number, _)) if number.value.is_nan() && rules.policy == NanPolicy::Omit => {
                Ok(None)
            }
            Some((number, kind)) => {
                seen.widen(kind);
                Ok(Some(number))
            }
            None if matches!(value, Value::Missing) => Ok(None),
            None if rules.stat.accepts_text() => Ok(None),
            None => Stat::sum()
                .check_input(Type::Text)
                .and(Ok(None))
                .map_err(|fault| rules.stat.check_input(Type::Text).err().unwrap_or(fault)),
        };
        let cell = match (
            read(&value)?,
            other.as_ref().map_or(Ok(Some(Number::float(0.0))), read)?,
            &value,
        ) {
            (Some(x), Some(y), _) if x.value.is_nan() || y.value.is_nan() => Cell::Nan,
            (Some(x), Some(y), _) => match position.filter(|_| rules.gives_positions()) {
                None => Cell::Numbers(x, y),
                Some(position) if position < 1 << 53 => Cell::Numbered(x, position as f64),
                Some(position) => {
                    refuse!(Value, "a row's position is {position}; keep it below 2^53")
                }
            },
            (.., Value::Text(text)) => Cell::Text(text.as_bytes().into()),
            _ => Cell::Missing,
        };
        rules.seen = seen;
        Ok(cell)
    }
}

impl Builtin {
    /// What has been seen once rows of one or two columns have, if those suit the statistic.
    #[inline(always)]
    pub(super) fn with_columns(&self, paired: bool) -> Result<Seen> {
        if self.seen.paired != Some(paired) {
            self.stat.method(1 + usize::from(paired))?;
            if self.seen.paired.is_some() {
                refuse!(Type, "{} needs a second column in every row or in none", self.stat.name());
            }
        }
        Ok(Seen { paired: Some(paired), ..self.seen })
    }

    #[inline(always)]
    pub(super) fn method(&self) -> &Method {
        &self.methods[usize::from(self.seen.paired == Some(true))]
    }

    /// The type of the results, or `None` if each is whichever of int64 and uint64 holds it.
    #[inline(always)]
    pub(super) fn result_type(&self) -> Option<Type> {
        let kind = self.stat.yields().result(self.seen.kind.unwrap_or(Type::Float));
        (kind != Type::UInt || !self.seen.both_signs).then_some(kind)
    }

    fn bag(&self) -> Bag {
        let values = match self.method() {
            Method::Kernel(_) => Values::Folded,
            Method::Order(order) => {
                Values::Sorted(Box::new((CountedTree::default(), Picker::new(*order, self.least))))
            }
            Method::Distinct(precision) => Values::Counted(Box::new(Distinct::new(*precision))),
        };
        Bag { nans: 0, values }
    }

    /// Applies the NaN policy and the result's type.
    #[inline(always)]
    fn output(
        &self,
        result: Option<Number>,
        has_nan: bool,
        current: &Current<'_, Cell>,
    ) -> Result<Value> {
        let Some(number) = result else { return Ok(Value::Missing) };
        let has_nan =
            has_nan || matches!(current.entry, Some(Cell::Nan)) && self.method().uses_current();
        let poisoned = has_nan && self.stat.yields() != Yields::Count;
        let number = if poisoned { Number::NAN } else { number };
        let kind = self.result_type().unwrap_or_else(|| {
            if number.to_integer() > i64::MAX.into() { Type::UInt } else { Type::Int }
        });
        Value::result(number, kind, self.origin + current.row)
    }
}

impl Rules for Builtin {
    type Entry = Cell;
    type Output = Value;
    type Engine = Engine;
    type Pane = Summary;
    type Merger = Merger;
    type Bag = Bag;

    fn engine(&self) -> Engine {
        Engine { fold: None, edges: Edges::default(), bag: self.bag() }
    }

    #[inline(always)]
    fn eval(&self, engine: &mut Engine, view: &View<'_, Cell>) -> Result<Value> {
        self.release(engine, view);
        let row = view.rows.held().end - 1;
        let current = Current {
            entry: view.rows.last(),
            row,
            inside: (view.span.start..view.span.end).contains(&row),
        };
        let Method::Kernel(kernel) = self.method() else {
            return self.pick(&mut engine.bag, current);
        };
        let fold =
            engine.fold.get_or_insert_with(|| engines(kernel).live_fold(view.rows, self.origin));
        self.output(fold.eval(view, self.least as f64), engine.bag.nans > 0, &current)
    }

    #[inline(always)]
    fn release(&self, Engine { edges, bag, .. }: &mut Engine, view: &View<'_, Cell>) {
        if self.policy == NanPolicy::Propagate || !matches!(bag.values, Values::Folded) {
            edges.slide(view.span, |row, enters| self.toss(bag, view.rows.get(row), enters));
        }
    }

    fn holder(&self) -> Holder<Merger, Bag> {
        Merger::new(self.method()).map_or_else(|| Holder::Bag(self.bag()), Holder::Merger)
    }

    fn conclude(&self, pane: &Summary, current: Current<'_, Cell>) -> Result<Value> {
        let result = match self.method() {
            Method::Kernel(kernel) => engines(kernel).conclude_fields(
                &pane.fields,
                current.entry.unwrap_or(&Cell::Missing),
                self.least as f64,
            ),
            Method::Distinct(precision) => {
                precision.map(|precision| Number::float(pane.distinct.estimate(precision) as f64))
            }
            Method::Order(order) => order.of_sketch(&pane.quantile, self.least).map(Number::float),
        };
        self.output(result, pane.has_nan, &current)
    }

    fn toss(&self, bag: &mut Bag, cell: &Cell, enters: bool) {
        match (&mut bag.values, cell) {
            (Values::Folded, _) | (_, Cell::Missing) => {}
            (Values::Sorted(sorted), _) => sorted.0.change(cell.numbers().0, enters),
            (Values::Counted(counts), _) => {
                cell.key().into_iter().for_each(|key| counts.change(key, enters))
            }
        }
        if matches!(cell, Cell::Nan) {
            bag.nans = if enters { bag.nans + 1 } else { bag.nans - 1 };
        }
    }

    fn pick(&self, bag: &mut Bag, current: Current<'_, Cell>) -> Result<Value> {
        let result = match &mut bag.values {
            Values::Folded => None,
            Values::Sorted(sorted) => {
                let (tree, picker) = &mut **sorted;
                picker.pick(tree, || {
                    (current.entry.unwrap_or(&Cell::Missing).numbers().0, current.inside)
                })
            }
            Values::Counted(counts) => Some(counts.count() as f64),
        };
        self.output(result.map(Number::float), bag.nans > 0, &current)
    }

    fn missing(&self) -> Value {
        Value::Missing
    }

    fn gives_positions(&self) -> bool {
        self.stat.yields() == Yields::Position
    }

    #[inline(always)]
    fn seen(&self) -> Seen {
        self.seen
    }

    #[inline(always)]
    fn set_seen(&mut self, seen: Seen) {
        self.seen = seen;
    }
}
