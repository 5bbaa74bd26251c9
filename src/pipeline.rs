//! Wires the stages together. Each command is a prefix of values → render → check → plan → apply.

mod api_versions;
pub mod deploy;
mod derived;
mod manifests;
pub mod offline;
mod prepare;
pub mod releases;
mod renderer;
mod trace;

pub use manifests::read_crds;
pub use prepare::{PackageRequest, Prepared};
pub use renderer::Renderer;
