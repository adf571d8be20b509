//! Distinct counts over spans.

use hashbrown::HashMap;

use super::Runner;
use super::input::Input;
use super::spans::{Batch, reach};
use super::writer::Writer;
use crate::column::Cell;
use crate::fold::Edges;
use crate::stat::distinct::{Distinct, Key};
use crate::stat::sketch::Registers;
use crate::{NanPolicy, Result};

pub(super) struct CountRunner<'a> {
    input: &'a Input<'a>,
    policy: NanPolicy,
    precision: Option<u8>,
    writer: usize,
    held: Distinct<&'a [u8]>,
    edges: Edges,
    results: Vec<f64>,
}

#[inline(always)]
fn key<'a>(input: &'a Input<'a>, policy: NanPolicy, place: i64) -> Option<Key<&'a [u8]>> {
    match input.cell(place as usize) {
        Cell::Null => None,
        Cell::Number(number) if number.value.is_nan() && policy == NanPolicy::Omit => None,
        Cell::Number(number) => Some(Key::number(number)),
        Cell::Text(text) => Some(Key::Text(text)),
    }
}

impl<'a> CountRunner<'a> {
    pub(super) fn new(
        input: &'a Input<'a>,
        policy: NanPolicy,
        precision: Option<u8>,
        writer: usize,
    ) -> Self {
        Self {
            input,
            policy,
            precision,
            writer,
            held: Distinct::new(precision),
            edges: Edges::default(),
            results: Vec::new(),
        }
    }

    /// Answers the spans in the order of their ends. Going through the rows once, each is credited
    /// with what it adds to the rows after it, so a window's count is the sum of the credits from
    /// its start on. For an exact count, that is one for the latest row of each value. For a
    /// sketch, it is how far the row raises its register above the later rows.
    fn jump(&mut self, batch: &Batch<'_>) {
        let reach = reach(batch.spans);
        let mut credits = Credits(vec![Registers::default(); (reach.end - reach.start) as usize]);
        let mut latest = HashMap::new();
        let mut stairs: HashMap<usize, Vec<(usize, Registers, u8)>> = HashMap::new();
        let mut by_end: Vec<usize> = (0..batch.spans.len()).collect();
        by_end.sort_by_key(|&index| batch.spans[index].end);
        self.results.resize(by_end.len(), 0.0);
        let (none, mut next) = (Registers::default(), reach.start);
        for index in by_end {
            let span = batch.spans[index];
            for place in std::mem::replace(&mut next, span.end)..span.end {
                let (Some(key), row) =
                    (key(self.input, self.policy, place), (place - reach.start) as usize)
                else {
                    continue;
                };
                let Some(precision) = self.precision else {
                    latest
                        .insert(key, row)
                        .into_iter()
                        .for_each(|earlier| credits.change(earlier, none, Registers::one(1)));
                    credits.change(row, Registers::one(1), none);
                    continue;
                };
                // A register's stair has the rows that no later row matches, each with its credit.
                let code = key.code(precision);
                let (stair, own) =
                    (stairs.entry(code.register()).or_default(), Registers::one(code.rank()));
                while let Some((earlier, credit, _)) = stair.pop_if(|step| step.2 <= code.rank()) {
                    credits.change(earlier, none, credit);
                }
                if let Some((earlier, credit, rank)) = stair.last_mut() {
                    let lessened = Registers::one(*rank).changed(none, own);
                    credits.change(*earlier, lessened, std::mem::replace(credit, lessened));
                }
                stair.push((row, own, code.rank()));
                credits.change(row, own, none);
            }
            let total = credits.from((span.start - reach.start) as usize);
            self.results[index] =
                self.precision.map_or(total.used(), |precision| total.estimate(precision)) as f64;
        }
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
        self.results.clear();
        if batch.jumps {
            self.jump(batch);
        } else {
            for &span in batch.spans {
                self.edges.slide(span, |place, enters| {
                    if let Some(key) = key(self.input, self.policy, place) {
                        self.held.change(key, enters);
                    }
                });
                self.results.push(self.held.count() as f64);
            }
        }
        writers[self.writer].push(&self.results);
        Ok(())
    }
}
