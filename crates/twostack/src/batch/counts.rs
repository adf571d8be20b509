//! Distinct counts over row ranges.

use hashbrown::HashMap;

use super::Runner;
use super::input::Input;
use super::layout::Indexes;
use super::ranges::{Batch, reach};
use super::writer::Writer;
use crate::column::Cell;
use crate::fold::Edges;
use crate::stat::distinct::{Distinct, Key};
use crate::stat::sketch::Registers;
use crate::{Column, NanPolicy, Result, memory};

pub(super) struct CountRunner<'a> {
    values: Values<'a>,
    precision: Option<u8>,
    writer: usize,
    held: Held<'a>,
    edges: Edges,
    results: Vec<f64>,
}

/// The values in a window.
enum Held<'a> {
    /// The code at each place, how many rows have each code, and how many codes have rows. A code
    /// that stands for a missing value starts with one row, so it is never seen to come or go.
    Coded(&'a [u32], Vec<u32>, u32),
    Hashed(Distinct<&'a [u8]>),
}

/// A column's values as the counts see them.
#[derive(Clone, Copy)]
struct Values<'a> {
    column: &'a Column<'a>,
    indexes: Indexes<'a>,
    policy: NanPolicy,
}

impl<'a> Values<'a> {
    #[inline(always)]
    fn of_row(self, row: usize) -> Option<Key<&'a [u8]>> {
        match self.column.cell(row) {
            Cell::Null => None,
            Cell::Number(number) if number.value.is_nan() && self.policy == NanPolicy::Omit => None,
            Cell::Number(number) => Some(Key::number(number)),
            Cell::Text(text) => Some(Key::Text(text)),
        }
    }

    #[inline(always)]
    fn at(self, place: i64) -> Option<Key<&'a [u8]>> {
        self.of_row(self.indexes.at(place as usize))
    }
}

impl<'a> CountRunner<'a> {
    pub(super) fn new(
        input: &'a Input<'a>,
        policy: NanPolicy,
        precision: Option<u8>,
        writer: usize,
    ) -> Result<Self> {
        let codes = input.codes().filter(|_| precision.is_none());
        // Codes are by place already.
        let indexes = if codes.is_some() { Indexes::default() } else { input.layout.indexes()? };
        let values = Values { column: &input.column, indexes, policy };
        let held = match codes {
            Some(codes) => {
                let rows = codes.rows.iter().map(|&row| u32::from(values.of_row(row).is_none()));
                Held::Coded(&codes.by_place, memory::collect(rows)?, 0)
            }
            None => Held::Hashed(Distinct::new(precision)),
        };
        Ok(Self { values, precision, writer, held, edges: Edges::default(), results: Vec::new() })
    }

    /// Answers the ranges in the order of their ends. Going through the rows once, each is credited
    /// with what it adds to the rows after it, so a window's count is the sum of the credits from
    /// its start on. For an exact count, that is one for the latest row of each value. For a
    /// sketch, it is how far the row raises its register above the later rows.
    fn jump(&mut self, batch: &Batch<'_>) -> Result<()> {
        let reach = reach(batch.ranges);
        let mut credits =
            Credits(memory::filled(Registers::default(), (reach.end - reach.start) as usize)?);
        let mut latest = HashMap::new();
        let mut stacks: HashMap<usize, Vec<(usize, Registers, u8)>> = HashMap::new();
        let mut by_end = memory::collect(0..batch.ranges.len())?;
        by_end.sort_unstable_by_key(|&index| batch.ranges[index].end);
        let (none, mut next) = (Registers::default(), reach.start);
        for index in by_end {
            let range = batch.ranges[index];
            for place in std::mem::replace(&mut next, range.end)..range.end {
                batch.pulse.beat(1)?;
                let (Some(key), row) = (self.values.at(place), (place - reach.start) as usize)
                else {
                    continue;
                };
                let Some(precision) = self.precision else {
                    latest
                        .try_reserve(1)
                        .map_err(|_| memory::exhausted::<Key<&[u8]>>(latest.len()))?;
                    latest
                        .insert(key, row)
                        .into_iter()
                        .for_each(|earlier| credits.change(earlier, none, Registers::one(1)));
                    credits.change(row, Registers::one(1), none);
                    continue;
                };
                // Each register keeps a monotonic stack of rows, each with its credit.
                let code = key.code(precision);
                let (stack, own) =
                    (stacks.entry(code.register()).or_default(), Registers::one(code.rank()));
                while let Some((earlier, credit, _)) = stack.pop_if(|step| step.2 <= code.rank()) {
                    credits.change(earlier, none, credit);
                }
                if let Some((earlier, credit, rank)) = stack.last_mut() {
                    let lessened = Registers::one(*rank).changed(none, own);
                    credits.change(*earlier, lessened, std::mem::replace(credit, lessened));
                }
                stack.push((row, own, code.rank()));
                credits.change(row, own, none);
            }
            let total = credits.from((range.start - reach.start) as usize);
            self.results[index] =
                self.precision.map_or(total.used(), |precision| total.estimate(precision)) as f64;
            batch.pulse.beat(1)?;
        }
        Ok(())
    }
}

/// A Fenwick tree, mirrored so that it sums from a row to the end.
struct Credits(Vec<Registers>);

impl Credits {
    fn change(&mut self, row: usize, plus: Registers, minus: Registers) {
        let mut node = row + 1;
        while node > 0 {
            self.0[node - 1] = self.0[node - 1].changed(plus, minus);
            node &= node - 1;
        }
    }

    fn from(&self, row: usize) -> Registers {
        let (mut node, mut total) = (row + 1, Registers::default());
        while let Some(&credit) = self.0.get(node - 1) {
            total = total.changed(credit, Registers::default());
            node += node & node.wrapping_neg();
        }
        total
    }
}

impl Runner for CountRunner<'_> {
    fn run(&mut self, batch: &Batch<'_>, writers: &mut [Writer<'_>]) -> Result<()> {
        memory::resize(&mut self.results, batch.ranges.len(), 0.0)?;
        let (values, results) = (self.values, self.results.iter_mut().zip(batch.ranges));
        match &mut self.held {
            _ if batch.jumps => self.jump(batch)?,
            Held::Coded(codes, rows, present) => {
                let (codes, rows, mut count) = (*codes, rows.as_mut_slice(), *present);
                for (result, &range) in results {
                    self.edges.slide(range, |place, enters| {
                        let rows = &mut rows[codes[place as usize] as usize];
                        if enters {
                            count += u32::from(*rows == 0);
                            *rows += 1;
                        } else {
                            *rows -= 1;
                            count -= u32::from(*rows == 0);
                        }
                    });
                    *result = count.into();
                }
                *present = count;
            }
            Held::Hashed(held) => {
                for (result, &range) in results {
                    let mut room = Ok(());
                    self.edges.slide(range, |place, enters| {
                        if enters && room.is_ok() {
                            room = held.make_room();
                        }
                        if let (Some(key), Ok(())) = (values.at(place), &room) {
                            held.change(key, enters);
                        }
                    });
                    *result = room.map(|()| held.count() as f64)?;
                }
            }
        }
        writers[self.writer].push(&self.results);
        Ok(())
    }
}
