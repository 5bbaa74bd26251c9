//! The arguments of `package` and `push`.

use std::path::PathBuf;

use clap::Args;

use super::source::RegistryFlags;

#[derive(Args)]
pub struct PackageArgs {
    /// The directories of packages or charts
    #[arg(value_name = "PACKAGE", required = true)]
    pub packages: Vec<String>,
    /// Where to write the archive; it is created if need be
    #[arg(short, long, value_name = "DIR", default_value = ".")]
    pub destination: PathBuf,
    /// Give the archive this version
    #[arg(long, value_name = "VERSION")]
    pub version: Option<String>,
    /// Give a chart's archive this appVersion
    #[arg(long, value_name = "VERSION")]
    pub app_version: Option<String>,
    /// Run `vendor --update` first
    #[arg(short = 'u', long)]
    pub dependency_update: bool,
    /// Fail on warnings too
    #[arg(long)]
    pub strict: bool,
    #[command(flatten, next_help_heading = "Remote dependencies")]
    pub registry: RegistryFlags,
}

#[derive(Args)]
pub struct PushArgs {
    /// The .tgz of a package or a chart
    pub archive: PathBuf,
    /// oci://HOST/PATH, without the package's name and version
    pub remote: String,
    #[command(flatten, next_help_heading = "Registry")]
    pub registry: RegistryFlags,
}
