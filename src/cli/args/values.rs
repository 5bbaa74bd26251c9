//! The arguments of `values`.

use std::path::PathBuf;

use clap::Args;

use super::{DataFormat, PACKAGE, PackageFlags, ValuesFlags};

#[derive(Args)]
pub struct ValuesArgs {
    #[arg(help = PACKAGE)]
    pub package: String,
    /// Say where each value came from
    #[arg(long)]
    pub origins: bool,
    /// Print a JSON Schema for its values files, for an editor
    #[arg(long, conflicts_with_all = ["origins", "show_secrets", "strict"])]
    pub schema: bool,
    /// For --schema, CRDs that the package does not bring: a file, a directory or a package (repeats)
    #[arg(long, value_name = "SOURCE", requires = "schema")]
    pub schemas: Vec<PathBuf>,
    /// Show values that came from an encrypted file
    #[arg(long)]
    pub show_secrets: bool,
    /// Fail on warnings too
    #[arg(long)]
    pub strict: bool,
    /// The format
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    pub output: DataFormat,
    #[command(flatten)]
    pub source: PackageFlags,
    #[command(flatten)]
    pub values: ValuesFlags,
}
