//! The debug log of `-v`. Any of our crates writes to it with `tracing::debug!`, and it masks each line.

use std::cell::Cell;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Instant;
use std::{fmt, io};

use plimsoll_core::object::{ObjectId, Secrets};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::time::FormatTime;
use tracing_subscriber::prelude::*;

/// Set only if the log is on.
static SECRETS: OnceLock<Mutex<Secrets>> = OnceLock::new();

thread_local! {
    static IS_MUTED: Cell<bool> = const { Cell::new(false) };
}

/// Turns the log on. Until then an event costs one comparison, and its arguments are not evaluated.
pub fn start(print_line: fn(&str)) {
    SECRETS.get_or_init(Mutex::default);
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(move || MaskingWriter { print_line })
        .with_timer(SinceStart(Instant::now()))
        .with_target(false);
    // The events of libraries could show headers and whole URLs. A target matches by its prefix.
    let only_ours = Targets::new().with_target("plimsoll", Level::DEBUG);
    // It fails only if the log is already on.
    tracing_subscriber::registry().with(lines).with(only_ours).try_init().ok();
}

pub fn is_on() -> bool {
    SECRETS.get().is_some()
}

/// Masks `secrets` in every later line. Call it before a request or an event can mention one of them.
pub fn hide(secrets: &Secrets) {
    if let Some(mut hidden) = hidden() {
        hidden.extend(secrets);
    }
}

/// Drops the lines that this thread logs during `work`, which may mention secrets that are not known yet.
pub fn muted<T>(work: impl FnOnce() -> T) -> T {
    let was_muted = IS_MUTED.replace(true);
    let result = work();
    IS_MUTED.set(was_muted);
    result
}

fn hidden() -> Option<MutexGuard<'static, Secrets>> {
    Some(SECRETS.get()?.lock().unwrap_or_else(PoisonError::into_inner))
}

/// A name that was made from a secret is masked wherever it stands alone, however short it is.
fn mask(line: &str, secrets: &Secrets) -> String {
    let is_separator = |c: char| c.is_whitespace() || "/?:,".contains(c);
    let mask_name = |piece: &str| {
        let word = piece.trim_end_matches(is_separator);
        format!("{}{}", secrets.id(&ObjectId::new("", "", None, word)).name, &piece[word.len()..])
    };
    secrets.redact(line).split_inclusive(is_separator).map(mask_name).collect()
}

struct MaskingWriter {
    print_line: fn(&str),
}

impl io::Write for MaskingWriter {
    /// The subscriber writes each event whole, so no secret is split between two calls.
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        if let Some(secrets) = hidden().filter(|_| !IS_MUTED.get()) {
            (self.print_line)(mask(&String::from_utf8_lossy(event), &secrets).trim_end());
        }
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct SinceStart(Instant);

impl FormatTime for SinceStart {
    fn format_time(&self, writer: &mut Writer<'_>) -> fmt::Result {
        write!(writer, "{:7.3}s", self.0.elapsed().as_secs_f64())
    }
}
