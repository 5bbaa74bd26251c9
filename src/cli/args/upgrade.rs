//! The arguments of `upgrade-report`.

use clap::Args;

use super::{ProjectFlags, RenderFlags, TextFormat};

#[derive(Args)]
pub struct UpgradeReportArgs {
    /// The package as it is deployed now [default: for each release of the project, the one in its lock]
    pub old: Option<String>,
    /// The package to upgrade to [default: OLD, at --version]
    pub new: Option<String>,
    /// The version of OLD, if it is a remote chart
    #[arg(long, value_name = "VERSION", requires = "old")]
    pub from_version: Option<String>,
    /// The release's name, which templates may use [default: release-name]
    #[arg(long, value_name = "NAME", requires = "old")]
    pub release: Option<String>,
    /// The format
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    pub output: TextFormat,
    #[command(flatten)]
    pub rendering: RenderFlags,
    #[command(flatten)]
    pub project: ProjectFlags,
}
