//! Users' own aggregates in live windows. A window stores each value's state, never the value.

use std::convert::Infallible;
use std::sync::Arc;

use super::Row;
use super::rules::{Append, Current, Holder, Rules, Sealed, Statistic, View};
use crate::fold::{Fold, StateSeries};
use crate::{Aggregate, Result, Window};

pub struct Custom<A> {
    pub(super) aggregate: Arc<A>,
    least: u64,
}

impl<A> Clone for Custom<A> {
    fn clone(&self) -> Self {
        Self { aggregate: self.aggregate.clone(), least: self.least }
    }
}

impl<A: Aggregate> Sealed for A {}

impl<A: Aggregate> Statistic for A {
    type Value<'a>
        = Option<&'a A::Input>
    where
        A: 'a;
    type Output = Option<A::Output>;
    type Rules = Custom<A>;

    fn rules(aggregate: A, window: &Window) -> Result<Custom<A>> {
        Ok(Custom { aggregate: Arc::new(aggregate), least: window.least() })
    }

    fn admit<'a>(rules: &mut Custom<A>, row: Row<Self::Value<'a>>) -> Result<Option<A::State>>
    where
        A: 'a,
    {
        Ok(row.value.map(|input| rules.aggregate.unit(input)))
    }
}

/// The aggregate on states that may be missing, with a count of those that are not.
impl<A: Aggregate> Aggregate for Custom<A> {
    type Input = (i64, Option<A::State>);
    type State = (u64, A::State);
    type Output = Self::State;

    fn empty(&self) -> Self::State {
        (0, self.aggregate.empty())
    }

    fn unit(&self, (_, state): &Self::Input) -> Self::State {
        state.clone().map_or_else(|| self.empty(), |state| (1, state))
    }

    fn combine(&self, older: &Self::State, newer: &Self::State) -> Self::State {
        (older.0 + newer.0, self.aggregate.combine(&older.1, &newer.1))
    }

    fn finalize(&self, state: &Self::State) -> Self::State {
        state.clone()
    }
}

impl<A: Aggregate> Append for Custom<A> {}

impl<A: Aggregate> Custom<A> {
    fn output(&self, (count, state): &(u64, A::State)) -> Option<A::Output> {
        (*count >= self.least).then(|| self.aggregate.finalize(state))
    }
}

impl<A: Aggregate> Rules for Custom<A> {
    type Entry = Option<A::State>;
    type Output = Option<A::Output>;
    type Engine = Option<Fold<(u64, A::State)>>;
    type Pane = (u64, A::State);
    type Merger = Self;
    type Bag = Infallible;

    fn engine(&self) -> Self::Engine {
        None
    }

    fn eval(
        &self,
        engine: &mut Self::Engine,
        view: &View<'_, Self::Entry>,
    ) -> Result<Option<A::Output>> {
        let series = StateSeries(&*self.aggregate, |row| {
            view.rows.get(row).as_ref().map(|state| (1, state))
        });
        Ok(self.output(&engine.get_or_insert_with(|| Fold::new(&series)).query(&series, view.span)))
    }

    fn holder(&self) -> Holder<Self, Infallible> {
        Holder::Merger(self.clone())
    }

    fn conclude(
        &self,
        pane: &(u64, A::State),
        _: Current<'_, Self::Entry>,
    ) -> Result<Option<A::Output>> {
        Ok(self.output(pane))
    }

    fn toss(&self, bag: &mut Infallible, _: &Self::Entry, _: bool) {
        match *bag {}
    }

    fn pick(&self, bag: &mut Infallible, _: Current<'_, Self::Entry>) -> Result<Option<A::Output>> {
        match *bag {}
    }

    fn missing(&self) -> Option<A::Output> {
        None
    }
}
