//! The [`Aggregate`] trait and the ways to compose aggregates.

use alloc::boxed::Box;
use core::borrow::Borrow;
use core::fmt;
use core::marker::PhantomData;

/// A summary of a sequence that can be put together from summaries of its parts.
///
/// [`combine`](Self::combine) must be associative, with [`empty`](Self::empty) as its identity.
/// It needs no inverse and need not commute. [`laws::check`](crate::laws::check) tests that.
///
/// ```
/// use twostack_core::{Aggregate, TwoStack};
///
/// struct Join;
///
/// impl Aggregate for Join {
///     type Input = str;
///     type State = String;
///     type Output = String;
///
///     fn empty(&self) -> String {
///         String::new()
///     }
///     fn unit(&self, input: &str) -> String {
///         input.to_owned()
///     }
///     fn combine(&self, older: &String, newer: &String) -> String {
///         format!("{older}{newer}")
///     }
///     fn finalize(&self, state: &String) -> String {
///         state.clone()
///     }
/// }
///
/// let mut window = TwoStack::new(Join);
/// for word in ["a", "b", "c"] {
///     window.push(word);
/// }
/// window.pop();
/// assert_eq!(window.eval(), "bc");
/// ```
pub trait Aggregate {
    /// One value of the sequence.
    type Input: ?Sized;
    /// The summary of a run of values.
    type State: Clone;
    /// What a summary tells its reader.
    type Output;

    /// The summary of no values.
    fn empty(&self) -> Self::State;

    /// The summary of one value.
    fn unit(&self, input: &Self::Input) -> Self::State;

    /// The summary of the run `older` followed by the run `newer`.
    fn combine(&self, older: &Self::State, newer: &Self::State) -> Self::State;

    /// The result that a summary stands for.
    fn finalize(&self, state: &Self::State) -> Self::Output;

    /// This aggregate, with `convert` applied to each value first.
    fn map_input<I, T, F>(self, convert: F) -> MapInput<Self, F, I>
    where
        Self: Sized,
        I: ?Sized,
        T: Borrow<Self::Input>,
        F: Fn(&I) -> T,
    {
        MapInput { inner: self, convert, input: PhantomData }
    }

    /// This aggregate, with `convert` applied to each result.
    fn map_output<O, F>(self, convert: F) -> MapOutput<Self, F>
    where
        Self: Sized,
        F: Fn(Self::Output) -> O,
    {
        MapOutput { inner: self, convert }
    }
}

/// Implements `empty` and `combine` by handing them to the aggregate that `$inner` names.
macro_rules! delegate_state {
    ($this:ident => $inner:expr) => {
        #[inline]
        fn empty(&$this) -> Self::State {
            $inner.empty()
        }

        #[inline]
        fn combine(&$this, older: &Self::State, newer: &Self::State) -> Self::State {
            $inner.combine(older, newer)
        }
    };
}

/// A borrowed or boxed aggregate is that aggregate.
macro_rules! pointer_aggregate {
    ($($pointer:ty),+) => {$(
        impl<A: Aggregate + ?Sized> Aggregate for $pointer {
            type Input = A::Input;
            type State = A::State;
            type Output = A::Output;

            delegate_state!(self => **self);

            #[inline]
            fn unit(&self, input: &A::Input) -> A::State {
                (**self).unit(input)
            }

            #[inline]
            fn finalize(&self, state: &A::State) -> A::Output {
                (**self).finalize(state)
            }
        }
    )+};
}

pointer_aggregate!(&A, Box<A>);

/// The aggregate that [`Aggregate::map_input`] returns.
pub struct MapInput<A, F, I: ?Sized> {
    inner: A,
    convert: F,
    input: PhantomData<fn(&I)>,
}

impl<A: Clone, F: Clone, I: ?Sized> Clone for MapInput<A, F, I> {
    fn clone(&self) -> Self {
        Self { inner: self.inner.clone(), convert: self.convert.clone(), input: PhantomData }
    }
}

impl<A: fmt::Debug, F, I: ?Sized> fmt::Debug for MapInput<A, F, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("MapInput").field(&self.inner).finish_non_exhaustive()
    }
}

impl<A, F, I, T> Aggregate for MapInput<A, F, I>
where
    A: Aggregate,
    I: ?Sized,
    T: Borrow<A::Input>,
    F: Fn(&I) -> T,
{
    type Input = I;
    type State = A::State;
    type Output = A::Output;

    delegate_state!(self => self.inner);

    fn unit(&self, input: &I) -> A::State {
        self.inner.unit((self.convert)(input).borrow())
    }

    fn finalize(&self, state: &A::State) -> A::Output {
        self.inner.finalize(state)
    }
}

/// The aggregate that [`Aggregate::map_output`] returns.
#[derive(Clone)]
pub struct MapOutput<A, F> {
    inner: A,
    convert: F,
}

impl<A: fmt::Debug, F> fmt::Debug for MapOutput<A, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("MapOutput").field(&self.inner).finish_non_exhaustive()
    }
}

impl<A: Aggregate, O, F: Fn(A::Output) -> O> Aggregate for MapOutput<A, F> {
    type Input = A::Input;
    type State = A::State;
    type Output = O;

    delegate_state!(self => self.inner);

    fn unit(&self, input: &A::Input) -> A::State {
        self.inner.unit(input)
    }

    fn finalize(&self, state: &A::State) -> O {
        (self.convert)(self.inner.finalize(state))
    }
}

/// A tuple of aggregates over one input is an aggregate with a tuple of results.
macro_rules! tuple_aggregate {
    ($($name:ident $index:tt),*) => {
        impl<A: Aggregate, $($name: Aggregate<Input = A::Input>),*> Aggregate for (A, $($name),*) {
            type Input = A::Input;
            type State = (A::State, $($name::State),*);
            type Output = (A::Output, $($name::Output),*);

            fn empty(&self) -> Self::State {
                (self.0.empty(), $(self.$index.empty()),*)
            }

            fn unit(&self, input: &A::Input) -> Self::State {
                (self.0.unit(input), $(self.$index.unit(input)),*)
            }

            fn combine(&self, older: &Self::State, newer: &Self::State) -> Self::State {
                (
                    self.0.combine(&older.0, &newer.0),
                    $(self.$index.combine(&older.$index, &newer.$index)),*
                )
            }

            fn finalize(&self, state: &Self::State) -> Self::Output {
                (self.0.finalize(&state.0), $(self.$index.finalize(&state.$index)),*)
            }
        }
    };
}

tuple_aggregate!(B 1);
tuple_aggregate!(B 1, C 2);
tuple_aggregate!(B 1, C 2, D 3);
tuple_aggregate!(B 1, C 2, D 3, E 4);
tuple_aggregate!(B 1, C 2, D 3, E 4, F 5);
tuple_aggregate!(B 1, C 2, D 3, E 4, F 5, G 6);
tuple_aggregate!(B 1, C 2, D 3, E 4, F 5, G 6, H 7);
