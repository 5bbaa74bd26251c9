//! The arguments of `vendor`.

use std::path::PathBuf;

use clap::Args;

use super::{PackageFlags, ProjectFlags};

#[derive(Args)]
pub struct VendorArgs {
    /// The directory of a package or chart [default: those of the project]
    #[arg(value_name = "PACKAGE", conflicts_with_all = ["project_path", "environment", "selectors"])]
    pub directory: Option<PathBuf>,
    /// Take the newest versions in range, and rewrite a chart's lock file
    #[arg(short, long)]
    pub update: bool,
    #[command(flatten)]
    pub source: PackageFlags,
    #[command(flatten)]
    pub project: ProjectFlags,
}
