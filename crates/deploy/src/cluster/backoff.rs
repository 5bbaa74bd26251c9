//! The pauses between the attempts of a polling loop.

use std::time::{Duration, Instant};

use super::{Error, Preview, Result};

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// Use it as `loop { if done()? { break } backoff.pause()? }`.
pub struct Backoff<'a> {
    cluster: &'a Preview,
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

impl Preview {
    /// Starts one wait, which may last as long as the timeout.
    pub fn backoff(&self) -> Backoff<'_> {
        Backoff { cluster: self, started: Instant::now(), next_pause: FIRST_PAUSE }
    }
}
