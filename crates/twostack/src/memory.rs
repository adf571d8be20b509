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

/// As `Vec::resize`.
#[inline]
pub(crate) fn resize<T: Clone>(values: &mut Vec<T>, len: usize, value: T) -> Result<()> {
    reserve(values, len.saturating_sub(values.len()))?;
    values.resize(len, value);
    Ok(())
}

/// The items in a vector.
#[inline(always)]
pub(crate) fn collect<T>(items: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
    let mut values = with_capacity(items.len())?;
    values.extend(items);
    Ok(values)
}

/// Fails unless there is room for `len` values just now. It is for a large allocation that is made
/// where no error can be returned.
#[inline]
pub(crate) fn probe<T>(len: usize) -> Result<()> {
    // An allocation smaller than this is no likelier to fail than the many that nothing checks.
    if len.saturating_mul(size_of::<T>()) > 1 << 20 {
        std::hint::black_box(with_capacity::<T>(len)?);
    }
    Ok(())
}
