//! The flags that decide what a revision stores, and the commands that read one.

use clap::{Args, Subcommand};
use plimsoll_deploy::plan::PlanOptions;
use plimsoll_deploy::release::MOST_REVISIONS;

use super::{DataFormat, InspectArgs, ProjectFlags, TextFormat};

// For `apply`, and so for `diff`.
#[derive(Args)]
#[command(next_help_heading = "Revisions")]
pub struct RevisionFlags {
    /// Start from the values that the release has; those of this run go over them
    #[arg(long, alias = "reset-then-reuse-values")]
    pub reuse_values: bool,
    /// Undo a run that fails after its first write; implies --wait
    #[arg(long, visible_alias = "rollback-on-failure")]
    pub atomic: bool,
    /// Helm's flag, which changes nothing here: --atomic deletes what the failed run created
    #[arg(long, hide = true, requires = "atomic")]
    cleanup_on_fail: bool,
    #[command(flatten)]
    pub history: HistoryFlags,
}

// For `rollback` too.
#[derive(Args)]
#[command(next_help_heading = "Revisions")]
pub struct HistoryFlags {
    /// A line for `history` to show with the revision
    #[arg(long, value_name = "TEXT", value_parser = crate::project::RunOptions::parse_description)]
    pub description: Option<String>,
    /// Keep this many revisions from now on; 0 keeps 500, the most [default: 10]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=i64::from(MOST_REVISIONS)))]
    pub history_max: Option<u32>,
}

impl RevisionFlags {
    pub fn add_to(&self, options: PlanOptions) -> PlanOptions {
        let (atomic, reuse_values) = (options.atomic || self.atomic, options.reuse_values || self.reuse_values);
        self.history.add_to(PlanOptions { atomic, reuse_values, ..options })
    }
}

impl HistoryFlags {
    pub fn add_to(&self, options: PlanOptions) -> PlanOptions {
        let description = self.description.clone().filter(|text| !text.is_empty()).or(options.description);
        PlanOptions { description, history_max: self.history_max.or(options.history_max), ..options }
    }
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
    #[command(flatten)]
    pub inspect: InspectArgs,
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
