//! The arguments of `check`.

use std::path::PathBuf;

use clap::Args;

use super::{CheckFormat, PackageFlags, ProjectFlags, ValuesFlags};

#[derive(Args)]
pub struct CheckArgs {
    /// Manifests (files, directories, or - for standard input), packages or charts [default: the project]
    #[arg(value_name = "PATH", conflicts_with_all = ["project_path", "environment", "selectors", "locked"])]
    pub paths: Vec<PathBuf>,
    /// Judge the upgrade from the CRDs in this file or directory
    #[arg(long, value_name = "PATH")]
    pub against: Option<PathBuf>,
    /// CRDs to check against: a file, a directory, a package, or `cluster` (repeats)
    #[arg(long, value_name = "SOURCE", alias = "crds")]
    pub schemas: Vec<PathBuf>,
    /// The server to assume [default: 1.34 or newer]
    #[arg(long, value_name = "VERSION")]
    pub kube_version: Option<plimsoll_core::object::KubeVersion>,
    /// Fail on warnings too
    #[arg(long)]
    pub strict: bool,
    /// Mend the mistakes that have one sure fix, in your files
    #[arg(long)]
    pub fix: bool,
    /// The format
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    pub output: CheckFormat,
    /// Check each of the project's environments
    #[arg(long, conflicts_with_all = ["environment", "paths"])]
    pub all_environments: bool,
    #[command(flatten)]
    pub project: ProjectFlags,
    #[command(flatten)]
    pub source: PackageFlags,
    #[command(flatten)]
    pub values: ValuesFlags,
}
