//! The arguments of `render`.

use std::path::PathBuf;

use clap::Args;

use super::{DataFormat, PACKAGE, ProjectFlags, RenderFlags};
use crate::gitops::Controller;
use crate::gitops::flux::SourceRef;

#[derive(Args)]
pub struct RenderArgs {
    /// The release's name [default: release-name]
    #[arg(value_name = "RELEASE")]
    pub release: Option<String>,
    #[arg(help = PACKAGE)]
    pub package: Option<String>,
    /// The format
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml", conflicts_with = "output_dir")]
    pub output: DataFormat,
    /// Write a file an object, and a kustomization.yaml
    #[arg(long, value_name = "DIR")]
    pub output_dir: Option<PathBuf>,
    /// Add the ordering and the protections that this controller needs
    #[arg(long = "for", value_name = "CONTROLLER", requires_if("flux", "output_dir"))]
    pub controller: Option<Controller>,
    /// The source from which Flux reads the output
    #[arg(long, value_name = "KIND/NAME[.NAMESPACE]", default_value = "GitRepository/flux-system")]
    pub flux_source: SourceRef,
    /// The output directory's path in that source [default: its path in the git checkout]
    #[arg(long, value_name = "PATH")]
    pub flux_path: Option<String>,
    /// The Secret with the keys with which Flux decrypts the files that you encrypt
    #[arg(long, value_name = "NAME")]
    pub flux_decryption_secret: Option<String>,
    /// Have Flux decrypt with its own identity, and no such Secret
    #[arg(long, value_name = "PROVIDER", value_parser = ["sops"])]
    pub flux_decryption_provider: Option<String>,
    /// Name Flux's Kustomizations RELEASE-STAGE, as in a directory from the first version
    #[arg(long)]
    pub flux_legacy_names: bool,
    /// Print only what this template renders (repeats)
    #[arg(short, long, value_name = "TEMPLATE", conflicts_with = "output_dir")]
    pub show_only: Vec<String>,
    /// Tell a chart that this is an upgrade
    #[arg(long)]
    pub is_upgrade: bool,
    /// Leave out a chart's hooks
    #[arg(long)]
    pub no_hooks: bool,
    /// Write each of the project's environments to a directory of its name
    #[arg(long, requires = "output_dir", conflicts_with_all = ["environment", "release"])]
    pub all_environments: bool,
    #[command(flatten)]
    pub rendering: RenderFlags,
    #[command(flatten)]
    pub project: ProjectFlags,
}
