//! plimsoll: render, check, diff and apply Kubernetes operators without losing data.

#![cfg_attr(feature = "fuzz", no_main, allow(dead_code, unused_imports))]

mod builtin;
mod cli;
#[cfg(any(test, feature = "fuzz"))]
mod fuzz;
mod gitops;
mod log;
mod lsp;
mod pipeline;
mod project;
mod unittest;

use std::ffi::c_long;
use std::process::ExitCode;
use std::sync::Arc;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Larger blocks come straight from the system. In an arena they leave gaps, which count against `ulimit -v`.
const LARGEST_ARENA_BLOCK_KIB: c_long = 16 << 10;

/// Parsers and templates recurse, within limits that this much stack covers.
const STACK_BYTES: usize = 128 << 20;

fn main() -> ExitCode {
    mimalloc::option_set(mimalloc::sys::mi_option_arena_max_object_size, LARGEST_ARENA_BLOCK_KIB);
    // It fails only if a provider is already set.
    Arc::unwrap_or_clone(plimsoll_source::net::tls::provider()).install_default().ok();
    let worker = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(cli::main);
    worker.ok().and_then(|worker| worker.join().ok()).unwrap_or(ExitCode::from(2))
}
