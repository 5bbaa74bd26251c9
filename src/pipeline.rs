//! Wires the stages together. Each command is a prefix of load → build → plan → apply.

mod api_versions;
mod build;
pub mod check;
pub mod deploy;
mod derived;
mod load;
mod manifests;
pub mod offline;
pub mod project;
pub mod releases;

mod rerender;
mod spec;
mod trace;

pub use build::{Built, Destination, Provenance, build};
pub use load::LoadedRelease;
pub use manifests::read_crds;
pub use spec::ReleaseSpec;
