//! The flags that decide what a revision stores.

use clap::Args;
use plimsoll_deploy::plan::PlanOptions;
use plimsoll_deploy::release::MOST_REVISIONS;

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
