//! Stops the requests and waits of a run from another thread.

use std::time::Duration;

use tokio::sync::watch;

use super::{Error, Preview, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cancellation {
    Interrupted,
    LockLost,
}

/// Clones share one state.
#[derive(Clone, Default)]
pub struct CancelToken(watch::Sender<Option<Cancellation>>);

impl CancelToken {
    /// Only the first reason is kept.
    pub fn cancel(&self, reason: Cancellation) {
        self.0.send_modify(|state| *state = state.or(Some(reason)));
    }

    /// Resolves once the token is cancelled.
    pub(super) async fn cancelled(&self) -> Error {
        let mut state = self.0.subscribe();
        let reason = state.wait_for(Option::is_some).await.ok().and_then(|reason| *reason);
        Error::Cancelled(reason.unwrap_or(Cancellation::Interrupted))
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
        self.cancel_token.0.borrow().map_or(Ok(()), |reason| Err(Error::Cancelled(reason)))
    }

    /// Fails early if the run is cancelled.
    pub fn sleep(&self, duration: Duration) -> Result<()> {
        let cancelled =
            self.shared.runtime.block_on(async { tokio::time::timeout(duration, self.cancel_token.cancelled()).await });
        cancelled.map_or(Ok(()), Err)
    }
}
