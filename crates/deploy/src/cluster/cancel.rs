//! Stops the requests and waits of a run from another thread.

use std::time::Duration;

use tokio::sync::watch;

use super::{Cluster, Error, Preview, Result};

/// The graver reason comes last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cancellation {
    Interrupted,
    LockLost,
}

/// Clones share one state.
#[derive(Clone, Default)]
pub struct CancelToken {
    state: watch::Sender<Option<Cancellation>>,
    outlasts_interrupt: bool,
}

impl CancelToken {
    /// Only the gravest reason is kept.
    pub fn cancel(&self, reason: Cancellation) {
        self.state.send_modify(|state| *state = Some(reason).max(*state));
    }

    fn stops_for(&self, reason: &Cancellation) -> bool {
        !(self.outlasts_interrupt && *reason == Cancellation::Interrupted)
    }

    /// Resolves once the token is cancelled.
    pub(super) async fn cancelled(&self) -> Error {
        let mut state = self.state.subscribe();
        let reason = state.wait_for(|state| state.is_some_and(|reason| self.stops_for(&reason))).await;
        Error::Cancelled(reason.ok().and_then(|reason| *reason).unwrap_or(Cancellation::Interrupted))
    }
}

impl Cluster {
    /// If the run has been interrupted, a handle that goes on all the same. A lost lock still stops it.
    pub fn despite_interrupt(&self) -> Option<Self> {
        let cancel_token = CancelToken { outlasts_interrupt: true, ..self.cancel_token() };
        let is_interrupted = *cancel_token.state.borrow() == Some(Cancellation::Interrupted);
        is_interrupted.then(|| Self(Preview { cancel_token, ..self.0.clone() }))
    }
}

impl Preview {
    /// For cancelling this handle and its clones without holding one.
    pub fn cancel_token(&self) -> CancelToken {
        self.cancel_token.clone()
    }

    /// Makes every request and wait of this handle and its clones fail from now on.
    pub fn cancel(&self, reason: Cancellation) {
        self.cancel_token.cancel(reason);
    }

    pub fn ensure_not_cancelled(&self) -> Result<()> {
        let reason = self.cancel_token.state.borrow().filter(|reason| self.cancel_token.stops_for(reason));
        reason.map_or(Ok(()), |reason| Err(Error::Cancelled(reason)))
    }

    /// Fails early if the run is cancelled.
    pub fn sleep(&self, duration: Duration) -> Result<()> {
        let cancelled =
            self.shared.runtime.block_on(async { tokio::time::timeout(duration, self.cancel_token.cancelled()).await });
        cancelled.map_or(Ok(()), Err)
    }
}
