//! The arguments of the commands for installed releases that need no plan.

use clap::{Args, Subcommand};

use super::{DataFormat, ProjectFlags, TextFormat};

#[derive(Args)]
pub struct ListArgs {
    /// List the releases of every namespace
    #[arg(short = 'A', long)]
    pub all_namespaces: bool,
    /// Print only the names
    #[arg(short = 'q', long)]
    pub short: bool,
    /// The format
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    pub output: TextFormat,
}

#[derive(Args)]
pub struct StatusArgs {
    /// The release's name [default: the project's releases]
    #[arg(conflicts_with_all = ["project_path", "environment", "selectors"])]
    pub release: Option<String>,
    /// The format
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    pub output: TextFormat,
    /// Wait until the release is ready, and fail if it does not become so
    #[arg(long)]
    pub wait: bool,
    #[command(flatten)]
    pub project: ProjectFlags,
}

#[derive(Args)]
pub struct HistoryArgs {
    /// The release's name
    pub release: String,
    /// The format
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    pub output: TextFormat,
    /// Show only the last N revisions
    #[arg(long, value_name = "N")]
    pub max: Option<usize>,
}

#[derive(Subcommand)]
pub enum GetCommand {
    /// Print the values that the user passed
    Values {
        #[command(flatten)]
        revision: GetArgs,
        /// Print them merged with the package's defaults
        #[arg(short, long)]
        all: bool,
        /// The format
        #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
        output: DataFormat,
    },
    /// Print the objects, without CRDs and hooks
    Manifest(GetArgs),
    /// Print a chart's hooks, without its tests
    Hooks(GetArgs),
    /// Print a chart's NOTES.txt
    Notes(GetArgs),
}

#[derive(Args)]
pub struct GetArgs {
    /// The release's name
    pub release: String,
    /// The revision [default: the latest]
    #[arg(long, value_name = "N")]
    pub revision: Option<u32>,
    /// Show secret values
    #[arg(long)]
    pub show_secrets: bool,
}

#[derive(Args)]
pub struct TestArgs {
    /// The release's name
    pub release: String,
    /// Run only the test of this name, or with !name=NAME all but that one (repeats)
    #[arg(long, value_name = "name=NAME", value_delimiter = ',', value_parser = test_filter)]
    pub filter: Vec<TestFilter>,
    /// Show the logs of the tests that pass too
    #[arg(long)]
    pub logs: bool,
    /// Show secret values in the logs
    #[arg(long)]
    pub show_secrets: bool,
    /// The format
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    pub output: TextFormat,
}

#[derive(Clone)]
pub struct TestFilter {
    pub name: String,
    pub excludes: bool,
}

fn test_filter(text: &str) -> Result<TestFilter, &'static str> {
    let (excludes, rest) = text.strip_prefix('!').map_or((false, text), |rest| (true, rest));
    let name = rest.strip_prefix("name=").ok_or("expected name=NAME or !name=NAME")?;
    Ok(TestFilter { name: name.into(), excludes })
}

#[derive(Args)]
pub struct HandBackArgs {
    /// The release's name
    pub release: String,
    /// Do not ask, even on a terminal
    #[arg(short, long)]
    pub yes: bool,
}
