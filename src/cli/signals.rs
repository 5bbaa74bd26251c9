//! Ctrl-C and SIGTERM. They end the process, except while a run holds a release's lock.

use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use plimsoll_deploy::cluster::{CancelToken, Cancellation};

use super::session::Exit;

/// From now on the next signal cancels `token`, and any further one ends the process. With `None`, the next ends it.
pub fn cancel_on_signal(token: Option<CancelToken>) {
    static LISTENER: Once = Once::new();
    *next_to_cancel() = token;
    LISTENER.call_once(listen);
}

fn next_to_cancel() -> MutexGuard<'static, Option<CancelToken>> {
    static TOKEN: Mutex<Option<CancelToken>> = Mutex::new(None);
    TOKEN.lock().unwrap_or_else(PoisonError::into_inner)
}

fn on_signal() {
    match next_to_cancel().take() {
        Some(token) => token.cancel(Cancellation::Interrupted),
        None => std::process::exit(Exit::Failed as i32),
    }
}

/// If the handler cannot be installed, a signal ends the process, and the next run takes the lock over.
#[cfg(unix)]
fn listen() {
    use signal_hook::consts::{SIGINT, SIGTERM};
    if let Ok(mut signals) = signal_hook::iterator::Signals::new([SIGINT, SIGTERM]) {
        std::thread::Builder::new().spawn(move || signals.forever().for_each(|_| on_signal())).ok();
    }
}

#[cfg(not(unix))]
fn listen() {}
