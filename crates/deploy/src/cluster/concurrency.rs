//! Sends several requests at once, up to `--concurrency`.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::sync::{Condvar, Mutex, PoisonError};

use plimsoll_core::parallel;

use super::{ConnectOptions, Preview, Result, locked};

impl Preview {
    /// The most requests in flight.
    pub fn concurrency(&self) -> NonZeroUsize {
        self.shared.concurrency
    }

    /// If the server turns out to be far, the connections for those requests are opened beside the first one.
    pub fn expect_concurrent_requests(&self) {
        self.shared.client.expect_connections(self.concurrency().min(ConnectOptions::DEFAULT_CONCURRENCY).get());
    }

    /// Calls both at the same time. With `--concurrency 1` they keep their order.
    pub fn both<A: Send, B>(&self, first: impl Fn() -> A + Sync, second: impl FnOnce() -> B) -> (A, B) {
        if self.concurrency() == NonZeroUsize::MIN { (first(), second()) } else { parallel::beside(first, second) }
    }

    /// [`Self::both`] for work that can fail. The error of `first` comes before that of `second`.
    pub fn try_both<A: Send, B, E: Send>(
        &self,
        first: impl Fn() -> Result<A, E> + Sync,
        second: impl FnOnce() -> Result<B, E>,
    ) -> Result<(A, B), E> {
        if self.concurrency() == NonZeroUsize::MIN {
            return Ok((first()?, second()?));
        }
        let (first, second) = parallel::beside(first, second);
        Ok((first?, second?))
    }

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

    /// Calls `work` with each position in `after`, once the calls for the positions that it lists have returned.
    /// These must form no cycle. Of the positions that are ready, the lowest starts first.
    pub fn each_after(&self, after: &[Vec<usize>], work: impl Fn(usize) + Sync) {
        let mut successors = vec![Vec::new(); after.len()];
        for (later, earlier) in after.iter().enumerate() {
            earlier.iter().for_each(|earlier| successors[*earlier].push(later));
        }
        let ready = (0..after.len()).filter(|at| after[*at].is_empty()).collect();
        let (queue, has_grown) =
            (Mutex::new(Queue { ready, unmet: after.iter().map(Vec::len).collect() }), Condvar::new());
        self.each(after, |_| {
            let waited = has_grown.wait_while(locked(&queue), |queue| queue.ready.is_empty());
            let next = waited.unwrap_or_else(PoisonError::into_inner).ready.pop_first();
            if let Some(next) = next {
                let _turn = Turn { queue: &queue, has_grown: &has_grown, successors: &successors[next] };
                work(next);
            }
            ControlFlow::Continue(())
        });
    }
}

struct Queue {
    ready: BTreeSet<usize>,
    /// For each position, how many of its predecessors have not finished.
    unmet: Vec<usize>,
}

/// Lets the successors start when it is dropped, so that even a panic leaves no thread waiting.
struct Turn<'a> {
    queue: &'a Mutex<Queue>,
    has_grown: &'a Condvar,
    successors: &'a [usize],
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let mut queue = locked(self.queue);
        for &later in self.successors {
            queue.unmet[later] -= 1;
            if queue.unmet[later] == 0 {
                queue.ready.insert(later);
                self.has_grown.notify_one();
            }
        }
    }
}
