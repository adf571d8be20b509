//! Takes back a call that fails or panics.

/// Runs `work`, and then `undo` if it failed or panicked.
#[inline(always)]
pub(super) fn attempt<T, R>(
    target: &mut T,
    work: impl FnOnce(&mut T) -> crate::Result<R>,
    undo: impl FnOnce(&mut T),
) -> crate::Result<R> {
    struct Guard<'a, T, F: FnOnce(&mut T)>(&'a mut T, Option<F>);

    impl<T, F: FnOnce(&mut T)> Drop for Guard<'_, T, F> {
        fn drop(&mut self) {
            if let Some(undo) = self.1.take() {
                undo(self.0);
            }
        }
    }

    let mut guard = Guard(target, Some(undo));
    let result = work(guard.0)?;
    guard.1 = None;
    Ok(result)
}
