//! Sends several requests at once, up to `--concurrency`.

use std::ops::ControlFlow;

use plimsoll_core::parallel;

use super::{Preview, Result};

impl Preview {
    /// Calls `work` on each item, at most `--concurrency` at a time, and returns the results in the items' order.
    /// After a `Break` no further item is started, so the results are those of a prefix of `items`.
    pub fn each<'a, T: Sync, R: Send>(
        &self,
        items: &'a [T],
        work: impl Fn(&'a T) -> ControlFlow<R, R> + Sync,
    ) -> Vec<R> {
        parallel::each(items, self.shared.concurrency, work)
    }

    /// [`Self::each`] for work that stops at its first error.
    pub fn try_each<'a, T: Sync, R: Send, E: Send>(
        &self,
        items: &'a [T],
        work: impl Fn(&'a T) -> Result<R, E> + Sync,
    ) -> Result<Vec<R>, E> {
        let until_error = |item| match work(item) {
            Ok(result) => ControlFlow::Continue(Ok(result)),
            Err(error) => ControlFlow::Break(Err(error)),
        };
        self.each(items, until_error).into_iter().collect()
    }
}
