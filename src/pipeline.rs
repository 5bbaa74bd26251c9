//! Wires the stages together. Each command is a prefix of load → build → plan → apply.

mod added_dependencies;
mod api_versions;
mod build;
mod builds;
pub mod check;
pub mod deploy;
mod derived;
mod details;
pub mod fix;
pub mod from_cluster;
mod lint;
mod load;
mod manifests;
pub mod offline;
mod outline;
mod patches;
mod post_render;
pub mod project;
pub mod releases;

mod rerender;
mod reuse_values;
mod schemas;
mod secret_values;
mod spec;
mod trace;
pub mod upgrade;

pub use added_dependencies::AddedDependency;
pub use api_versions::defined_by as apis_defined_by;
pub use build::{Built, Destination, Provenance, build};
pub use lint::lint;
pub use load::LoadedRelease;
pub use manifests::read_crds;
pub use patches::PatchInput;
pub use schemas::{is_package, is_schemas_path, names_the_cluster, read as read_schemas, schemas_options};
pub use spec::{ReleaseSpec, is_reference};
