//! plimsoll: render, check, diff and apply Kubernetes operators without losing data.

#![cfg_attr(feature = "fuzz", no_main, allow(dead_code, unused_imports))]

mod apply;
mod cel;
mod check;
mod cli;
mod cluster;
mod diagnostic;
#[cfg(any(test, feature = "fuzz"))]
mod fuzz;
mod gitops;
mod masking;
mod net;
mod object;
mod package;
mod parallel;
mod pattern;
mod pipeline;
mod plan;
mod release;
mod render;
mod schema;
mod values;
mod yaml;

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
    Arc::unwrap_or_clone(net::tls::provider()).install_default().ok();
    let worker = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(cli::main);
    worker.ok().and_then(|worker| worker.join().ok()).unwrap_or(ExitCode::from(2))
}
