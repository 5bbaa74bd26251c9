//! End-to-end tests: they run the built program, against a real API server where it needs one.

#![allow(clippy::panic, clippy::unwrap_used, reason = "a test fails by panicking, in its helpers too")]

mod admission;
mod apply;
mod built_in_kinds;
mod builtin;
mod cel;
mod chart_functions;
mod charts;
mod check;
mod command_line;
mod crds;
mod deletion;
mod docs;
mod first_release;
mod fix;
mod flux;
mod gitops;
mod harness;
mod helmfile;
mod incidents;
mod init;
mod limits;
mod log;
mod lsp;
mod masking;
mod packages;
mod patches;
mod platform;
mod project;
mod projects;
mod releases;
mod review;
mod saved;
mod signals;
mod snapshots;
mod sources;
mod unittest;
mod upgrade_report;
mod values;
