//! Waiting, stopping, and doing several things at once.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use plimsoll_core::parallel;
use tokio::sync::watch;

use super::{Cluster, Error, Result};

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cancellation {
    Interrupted,
    LockLost,
}

#[derive(Default)]
pub(super) struct CancelToken {
    state: watch::Sender<Option<Cancellation>>,
    listens_for_signals: AtomicBool,
    catches_signals: AtomicBool,
}

impl CancelToken {
    fn throw(&self, reason: Cancellation) {
        self.state.send_modify(|state| *state = state.or(Some(reason)));
    }

    /// Resolves once the switch is thrown.
    pub(super) async fn thrown(&self) -> Error {
        let mut state = self.state.subscribe();
        let reason = state.wait_for(Option::is_some).await.ok().and_then(|reason| *reason);
        Error::Cancelled(reason.unwrap_or(Cancellation::Interrupted))
    }
}

/// Paces a polling loop: `loop { if done()? { break } patience.pause()? }`.
pub struct Backoff<'a> {
    cluster: &'a Cluster,
    started: Instant,
    next_pause: Duration,
}

impl Backoff<'_> {
    /// Sleeps a little longer each time. Fails once the timeout has passed, or the run is cancelled.
    pub fn pause(&mut self) -> Result<()> {
        let pause = self.next_pause.min(self.remaining());
        if pause.is_zero() {
            return Err(Error::TimedOut { after: self.cluster.timeout });
        }
        self.next_pause = (self.next_pause * 2).min(LONGEST_PAUSE);
        self.cluster.sleep(pause)
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    pub fn remaining(&self) -> Duration {
        self.cluster.timeout.saturating_sub(self.elapsed())
    }
}

impl Cluster {
    /// Starts the clock on one wait.
    pub fn patience(&self) -> Backoff<'_> {
        Backoff { cluster: self, started: Instant::now(), next_pause: FIRST_PAUSE }
    }

    /// Fails early if the run is cancelled.
    pub fn sleep(&self, duration: Duration) -> Result<()> {
        let cancelled =
            self.shared.runtime.block_on(async { tokio::time::timeout(duration, self.cancellation.thrown()).await });
        cancelled.map_or(Ok(()), Err)
    }

    /// Makes every request and wait of this handle and its clones fail from now on.
    pub fn cancel(&self, reason: Cancellation) {
        self.cancellation.throw(reason);
    }

    pub fn ensure_not_cancelled(&self) -> Result<()> {
        self.cancellation.state.borrow().map_or(Ok(()), |reason| Err(Error::Cancelled(reason)))
    }

    /// Runs `work` so that Ctrl-C or SIGTERM cancels it instead of ending the process. A second signal still does.
    pub fn catching_signals<T>(&self, work: impl FnOnce() -> T) -> T {
        let switch = Arc::clone(&self.cancellation);
        switch.catches_signals.store(true, Ordering::SeqCst);
        if !switch.listens_for_signals.swap(true, Ordering::SeqCst) {
            self.shared.runtime.on_signal(move || {
                if !switch.catches_signals.swap(false, Ordering::SeqCst) {
                    std::process::exit(2);
                }
                switch.throw(Cancellation::Interrupted);
            });
        }
        let result = work();
        self.cancellation.catches_signals.store(false, Ordering::SeqCst);
        result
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
}
