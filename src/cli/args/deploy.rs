//! The arguments of `diff`, `apply`, `rollback` and `delete`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::{
    Connection, ConsentFlags, DiffFormat, HistoryFlags, PACKAGE, ProjectFlags, RenderFlags, RevisionFlags, RunFlags,
    TextFormat,
};
use crate::gitops::Controller;
use crate::pipeline::ReleaseSpec;

// What `diff` and `apply` share, so that one previews exactly the other.
#[derive(Args)]
pub struct DeployArgs {
    /// The release's name [default: the project's releases]
    #[arg(requires = "package")]
    pub release: Option<String>,
    #[arg(help = PACKAGE)]
    pub package: Option<String>,
    #[command(flatten)]
    pub rendering: RenderFlags,
    #[command(flatten)]
    pub project: ProjectFlags,
    /// Delete the releases that the project once applied and no longer lists
    #[arg(long, conflicts_with = "release", help_heading = "Project")]
    pub prune_releases: bool,
    #[command(flatten)]
    pub run: RunFlags,
    #[command(flatten)]
    pub consent: ConsentFlags,
    #[command(flatten)]
    pub revision: RevisionFlags,
}

impl DeployArgs {
    pub fn spec(&self, connection: &Connection) -> ReleaseSpec {
        let [release, package] = [&self.release, &self.package].map(|text| text.as_deref().unwrap_or_default());
        self.rendering.spec(release, package, self.run.no_hooks, connection)
    }
}

#[derive(Args)]
pub struct DiffArgs {
    /// The format
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    pub output: DiffFormat,
    /// Show only objects of this kind; the exit status is still that of the whole plan (repeats)
    #[arg(long = "kind", value_name = "KIND[.GROUP]", value_delimiter = ',')]
    pub kinds: Vec<String>,
    /// Compare with an earlier render instead of a cluster
    #[arg(long, value_name = "PATH", conflicts_with = "reuse_values")]
    pub against: Option<PathBuf>,
    /// The controller that the earlier render was for [default: judged from that render]
    #[arg(long = "for", value_name = "CONTROLLER", requires = "against")]
    pub controller: Option<Controller>,
    /// Save the plan, for `apply --plan`; $PLIMSOLL_PLAN_KEY encrypts it
    #[arg(long, value_name = "FILE", conflicts_with = "against")]
    pub save: Option<PathBuf>,
    #[command(flatten)]
    pub deploy: DeployArgs,
}

/// The flags, and groups of flags, that decide what a plan writes. A saved one has had them from `diff`.
const PLANNED: [&str; 14] = [
    "release",
    "create_namespace",
    "prune_releases",
    "no_prune",
    "no_hooks",
    "reuse_values",
    "version",
    "repo",
    "project_path",
    "selectors",
    "ValuesFlags",
    "PatchFlags",
    "CheckFlags",
    "ConsentFlags",
];

#[derive(Args)]
pub struct ApplyArgs {
    /// Apply exactly the plan that `diff --save` wrote, or nothing if the cluster has changed since
    #[arg(long, value_name = "FILE", conflicts_with_all = PLANNED)]
    pub plan: Option<PathBuf>,
    /// Do not print a chart's notes
    #[arg(long)]
    pub hide_notes: bool,
    #[command(flatten)]
    pub write: WriteFlags,
    #[command(flatten)]
    pub deploy: DeployArgs,
}

#[derive(Args)]
pub struct RollbackArgs {
    /// The release's name
    pub release: String,
    /// The revision to return to [default: the one before the last]
    pub revision: Option<u32>,
    #[command(flatten)]
    pub write: WriteFlags,
    #[command(flatten)]
    pub run: RunFlags,
    #[command(flatten)]
    pub consent: ConsentFlags,
    #[command(flatten)]
    pub history: HistoryFlags,
    /// Skip the offline checks
    #[arg(long, help_heading = "Checks")]
    pub no_check: bool,
    /// Needs no cluster-wide rights; a rollback never changes CRDs
    #[arg(long, hide = true)]
    pub skip_crds: bool,
}

#[derive(Args)]
pub struct DeleteArgs {
    /// The release's name; without it, pass -p, -e or -l to delete those of a project
    #[arg(required_unless_present_any = ["project_path", "environment", "selectors"])]
    pub release: Option<String>,
    /// Succeed if there is no such release
    #[arg(long)]
    pub ignore_not_found: bool,
    /// Delete this CRD too, and with it all of its objects in every namespace (repeats)
    #[arg(long, value_name = "CRD")]
    pub allow_data_loss: Vec<String>,
    /// Leave CRDs unread and untouched; needs no cluster-wide rights
    #[arg(long)]
    pub skip_crds: bool,
    #[command(flatten)]
    pub write: WriteFlags,
    #[command(flatten)]
    pub project: ProjectFlags,
    /// Also delete the releases that the project once applied and no longer lists
    #[arg(long, conflicts_with = "release", help_heading = "Project")]
    pub prune_releases: bool,
    #[command(flatten)]
    pub run: RunFlags,
}

// For the commands that change a cluster.
#[derive(Args)]
pub struct WriteFlags {
    /// The format
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    pub output: TextFormat,
    /// Show the diff and write nothing
    #[arg(long, value_name = "MODE", num_args = 0..=1, require_equals = true, default_missing_value = "server",
          default_value = "none", hide_default_value = true, hide_possible_values = true)]
    pub dry_run: DryRunMode,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum DryRunMode {
    #[value(alias = "false")]
    None,
    #[value(alias = "client", alias = "true")]
    Server,
}
