//! What the end-to-end tests share. See `docs/internals/testing.md`.

#![allow(clippy::panic, clippy::unwrap_used, reason = "a test fails by panicking, in its helpers too")]
#![allow(clippy::new_without_default, reason = "these make directories and namespaces, which a default should not")]

pub mod audit;
pub mod command;
pub mod control_plane;
pub mod http;
pub mod proxy;
pub mod sandbox;
pub mod scratch;
pub mod webhook;
pub mod widgets;

use std::time::{Duration, Instant};

pub use command::{Output, Run, Running};
pub use control_plane::{ControlPlane, optional_program, program, repository, shared, size};
pub use proxy::{Fault, Proxy};
pub use sandbox::Sandbox;
pub use scratch::Scratch;
pub use webhook::Webhook;

/// Polls until `condition` holds. The deadline only keeps a broken test from hanging.
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}
