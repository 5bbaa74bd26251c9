//! The arguments of `init`.

use std::path::PathBuf;

use clap::Args;

use super::PackageFlags;

#[derive(Args)]
pub struct InitArgs {
    /// The directory to create; for a package, it must be empty if it exists
    #[arg(value_name = "DIR", required_unless_present = "project")]
    pub directory: Option<PathBuf>,
    /// Start a project, around the packages in the directory [default DIR: .]
    #[arg(long, conflicts_with_all = ["from", "from_crd"])]
    pub project: bool,
    /// Write the project from the Helm and plimsoll releases in the cluster, or in the namespace of -n
    #[arg(long, requires = "project")]
    pub from_cluster: bool,
    /// Copy this package or chart
    #[arg(long, value_name = "PACKAGE")]
    pub from: Option<String>,
    /// Build the package around the CRDs in this file
    #[arg(long, value_name = "FILE", conflicts_with = "from")]
    pub from_crd: Option<PathBuf>,
    /// The kind that the package renders, if there are several CRDs [default: the first]
    #[arg(long, requires = "from_crd")]
    pub kind: Option<String>,
    /// Put the CRDs in schemas/, to be checked against and not installed
    #[arg(long, requires = "from_crd", alias = "schemas")]
    pub skip_crds: bool,
    #[command(flatten)]
    pub source: PackageFlags,
}
