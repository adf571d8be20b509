//! Allocations whose size follows the input. They fail with an error, where `Vec` would abort.

use crate::error::error;
use crate::{Error, Result};

/// The error for `len` values of type `T` that there is no memory for.
#[cold]
pub(crate) fn exhausted<T>(len: usize) -> Error {
    let megabytes = (len as u128 * size_of::<T>() as u128).div_ceil(1_000_000);
    error!(
        Memory,
        "{len} values ({megabytes} MB) do not fit in memory; take the rows in parts, or ask for fewer results at once"
    )
}

/// Makes room in `values` for `more`, and grows it as `Vec::reserve` does.
#[inline]
pub(crate) fn reserve<T>(values: &mut Vec<T>, more: usize) -> Result<()> {
    values.try_reserve(more).map_err(|_| exhausted::<T>(values.len().saturating_add(more)))
}

/// An empty vector with room for `len` values.
pub(crate) fn with_capacity<T>(len: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    values.try_reserve_exact(len).map_err(|_| exhausted::<T>(len))?;
    Ok(values)
}

/// `len` copies of `value`.
pub(crate) fn filled<T: Clone>(value: T, len: usize) -> Result<Vec<T>> {
    let mut values = with_capacity(len)?;
    values.resize(len, value);
    Ok(values)
}

/// The items in a vector.
#[inline(always)]
pub(crate) fn collect<T>(items: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
    let mut values = with_capacity(items.len())?;
    values.extend(items);
    Ok(values)
}
