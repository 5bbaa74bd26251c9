//! The flags of `lock`.

use clap::Args;

use super::{PackageFlags, ProjectFlags};

#[derive(Args)]
pub struct LockArgs {
    /// Also move what is pinned to the newest that its version allows [default: for every release]
    #[arg(long, value_name = "RELEASE", num_args = 0.., conflicts_with = "locked")]
    pub update: Option<Vec<String>>,
    #[command(flatten)]
    pub project: ProjectFlags,
    #[command(flatten)]
    pub source: PackageFlags,
}
