//! Each command: turn its arguments into a run of the pipeline, and print what comes back.

pub mod check;
pub mod deploy;
pub mod explain;
pub mod get;
pub mod hand_back;
pub mod history;
pub mod init;
pub mod list;
pub mod lock;
pub mod lsp;
pub mod project;
pub mod publish;
pub mod render;
pub mod status;
pub mod test;
pub mod unittest;
pub mod upgrade;
pub mod values;
pub mod vendor;
