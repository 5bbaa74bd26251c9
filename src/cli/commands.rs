//! Each command: turn its arguments into a run of the pipeline, and print what comes back.

pub mod check;
pub mod deploy;
pub mod explain;
pub mod from_cluster;
pub mod get;
pub mod hand_back;
pub mod lock;
pub mod lsp;
pub mod package;
pub mod project;
pub mod project_status;
pub mod publish;
pub mod releases;
pub mod render;
pub mod test;
pub mod unittest;
pub mod upgrade;
pub mod values;
