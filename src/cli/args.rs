//! The commands and their flags.

mod allow;
mod groups;
pub mod helm;
pub mod helm_variables;
mod lock;
mod project;
mod publish;
mod revision;
mod unittest;
mod upgrade;

use std::path::PathBuf;

use clap::builder::FalseyValueParser;
use clap::parser::ValueSource;
use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum};
pub use groups::{Connection, ConsentFlags, PackageFlags, RenderFlags, RunFlags, ValuesFlags};
pub use lock::LockArgs;
pub use project::{ProjectArgs, ProjectFlags};
pub use publish::{PackageArgs, PushArgs};
pub use revision::{
    GetArgs, GetCommand, HandBackArgs, HistoryArgs, HistoryFlags, RevisionFlags, StatusArgs, TestArgs, TestFilter,
};
pub use unittest::{UnittestArgs, UnittestFormat};
pub use upgrade::UpgradeReportArgs;

use crate::gitops::Controller;
use crate::gitops::flux::SourceRef;
use crate::pipeline::ReleaseSpec;

/// Render, check, diff and apply Kubernetes operators without losing data.
#[derive(Parser)]
#[command(
    name = "plimsoll",
    version,
    max_term_width = 110,
    args_override_self = true,
    after_help = "\
Examples:
  plimsoll init my-app                            start a package
  plimsoll render my-app -f prod.yaml             print checked manifests; needs no cluster
  plimsoll diff awx-dev ./chart -f values.yaml    preview an upgrade of a Helm chart, CRDs included
  plimsoll apply awx-dev ./chart -f values.yaml   do it
  plimsoll apply -e prod                          apply every release in ./plimsoll.yaml

Exit status: 0 done; 1 `diff` found changes or `check` found errors; 2 failed or refused."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: CliCommand,
    #[command(flatten)]
    pub connection: Connection,
    /// When to use colour
    #[arg(
        long,
        global = true,
        alias = "colour",
        value_name = "WHEN",
        default_value = "auto",
        help_heading = "Display"
    )]
    pub color: clap::ColorChoice,
    /// The same as --color never
    #[arg(long, global = true, hide = true)]
    pub no_color: bool,
    /// Log each request, retry and decision to standard error
    #[arg(short, long, global = true, alias = "debug", env = "PLIMSOLL_LOG", hide_env_values = true,
          value_parser = FalseyValueParser::new(), help_heading = "Display")]
    pub verbose: bool,
    /// Do not report the warnings and notes with this code (repeats)
    #[arg(long, global = true, value_name = "CODE", value_delimiter = ',', value_parser = allow::code,
          help_heading = "Display")]
    pub allow: Vec<plimsoll_core::diagnostic::Code>,
}

impl Cli {
    pub fn from_command_line() -> Result<Self, clap::Error> {
        let matches = Self::command().try_get_matches()?;
        let mut cli = Self::from_arg_matches(&matches)?;
        cli.connection.is_timeout_given = matches.value_source("timeout") == Some(ValueSource::CommandLine);
        Ok(cli)
    }
}

// Only the flags of the command that is run are built. A doc comment on a struct of flags would replace its summary.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum CliCommand {
    /// Print checked manifests, in apply order
    #[command(
        alias = "template",
        override_usage = "plimsoll render [OPTIONS] [[RELEASE] <PACKAGE>]",
        after_help = "\
Examples:
  plimsoll render builtin:jobset -f values.yaml
  plimsoll render web ./chart -n prod --set image.tag=1.10
  plimsoll render web ./chart -n prod --for argocd --output-dir rendered/prod
  plimsoll render --all-environments --for flux --output-dir rendered    (the project in ./plimsoll.yaml)"
    )]
    Render(RenderArgs),
    /// Show what `apply` would do, and write nothing
    #[command(after_help = "\
Examples:
  plimsoll diff web ./chart -n prod -f prod.yaml
  plimsoll diff web ./chart -n prod -f prod.yaml --against rendered/prod -o markdown")]
    Diff(DiffArgs),
    /// Install or upgrade a release: CRDs first, then everything else in order
    #[command(aliases = ["install", "upgrade"], after_help = "\
Examples:
  plimsoll apply web ./chart -n prod --create-namespace -f prod.yaml --wait
  plimsoll apply web ./chart -n prod -f prod.yaml --adopt    (takes over from Helm or kubectl)")]
    Apply(ApplyArgs),
    /// Check manifests, CRDs or packages offline, as the API server would
    #[command(after_help = "\
Examples:
  plimsoll check manifests/ --schemas crds/ --kube-version 1.31
  plimsoll check ./chart -f prod.yaml
  plimsoll check config/crd --against released/crd
  kustomize build . | plimsoll check -
  plimsoll check --all-environments    (the project in ./plimsoll.yaml)")]
    Check(CheckArgs),
    /// Print a project, resolved for one environment
    #[command(after_help = "Example:\n  plimsoll project -e prod -l tier=app")]
    Project(ProjectArgs),
    /// Pin a project's remote packages in plimsoll.lock
    #[command(after_help = "Examples:\n  plimsoll lock\n  plimsoll lock --update cert-manager")]
    Lock(LockArgs),
    /// Print a package's merged values; without overrides, with its comments
    #[command(after_help = "Example:\n  plimsoll values ./chart -f prod.yaml --set replicas=3 --origins")]
    Values(ValuesArgs),
    /// Show what another version of a package does to your values and objects; needs no cluster
    #[command(after_help = "\
Examples:
  plimsoll upgrade-report ./chart-1.0 ./chart-2.0 -f prod.yaml
  plimsoll upgrade-report oci://example.com/charts/web --from-version 1.0.0 --version 2.0.0 -f prod.yaml
  plimsoll upgrade-report -e prod    (the project, against its lock)")]
    UpgradeReport(UpgradeReportArgs),
    /// List releases
    #[command(alias = "ls", after_help = "Example:\n  plimsoll list --all-namespaces")]
    List(ListArgs),
    /// Show a release and the state of its objects
    #[command(after_help = "Example:\n  plimsoll status web -n prod")]
    Status(StatusArgs),
    /// List a release's revisions
    #[command(after_help = "Example:\n  plimsoll history web -n prod")]
    History(HistoryArgs),
    /// Print the values, the manifests or the notes that a revision stored
    #[command(
        subcommand,
        after_help = "\
Examples:
  plimsoll get values web -n prod
  plimsoll get manifest web -n prod --revision 3"
    )]
    Get(GetCommand),
    /// Run a release's test hooks; exits with 1 if one fails
    #[command(after_help = "Example:\n  plimsoll test web -n prod --logs")]
    Test(TestArgs),
    /// Apply an earlier revision again; CRDs stay as they are
    #[command(after_help = "Examples:\n  plimsoll rollback web -n prod\n  plimsoll rollback web 3 -n prod --dry-run")]
    Rollback(RollbackArgs),
    /// Delete a release; CRDs, namespaces and volume claims stay
    #[command(alias = "uninstall", after_help = "Example:\n  plimsoll delete web -n prod")]
    Delete(DeleteArgs),
    /// Give a release to Helm, as it is deployed now
    #[command(after_help = "Example:\n  plimsoll hand-back web -n prod")]
    HandBack(HandBackArgs),
    /// Start a package or a project
    #[command(
        alias = "create",
        after_help = "\
Examples:
  plimsoll init my-app
  plimsoll init my-awx --from builtin:awx
  plimsoll init my-certificates --from-crd certificate.crd.yaml
  plimsoll init --project"
    )]
    Init(InitArgs),
    /// Run a package's test suites, in helm-unittest's format; exits with 1 if a test fails
    #[command(after_help = "\
Examples:
  plimsoll unittest ./chart
  plimsoll unittest ./chart -f 'tests/**/*_test.yaml' --check
  plimsoll unittest charts/* -o junit > report.xml")]
    Unittest(UnittestArgs),
    /// Download the dependencies and the pinned CRDs of a package or a chart
    #[command(after_help = "Example:\n  plimsoll vendor ./chart")]
    Vendor(VendorArgs),
    /// Write a package or a chart as NAME-VERSION.tgz; the same files give the same bytes
    #[command(after_help = "Example:\n  plimsoll package ./web -d dist --version 1.2.0")]
    Package(PackageArgs),
    /// Upload such an archive to an OCI registry
    #[command(after_help = "Example:\n  plimsoll push dist/web-1.2.0.tgz oci://registry.example.com/packages")]
    Push(PushArgs),
    /// Run the language server for an editor, on standard input and output
    Lsp {
        /// Changes nothing; some editors pass it
        #[arg(long, hide = true)]
        stdio: bool,
    },
    /// Explain a diagnostic code, or list them all
    #[command(after_help = "Example:\n  plimsoll explain unknown-field")]
    Explain(ExplainArgs),
    /// Print a shell's completion script
    #[command(alias = "completion", after_help = "Example:\n  source <(plimsoll completions bash)")]
    Completions { shell: clap_complete::Shell },
    /// Render as an Argo CD plugin, from Argo CD's environment
    ArgocdPlugin,
}

/// Whether a command that promises JSON was asked for it, going by arguments that could not be parsed.
pub fn asks_for_json() -> bool {
    let words: Vec<_> = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    let line = format!(" {} ", words.join(" "));
    let has_any = |texts: &[&str]| texts.iter().any(|text| line.contains(&format!(" {text} ")));
    has_any(&[
        "check",
        "diff",
        "apply",
        "install",
        "upgrade",
        "upgrade-report",
        "test",
        "unittest",
        "rollback",
        "delete",
        "uninstall",
    ]) && has_any(&["-o json", "-ojson", "-o=json", "--output json", "--output=json"])
}

const PACKAGE: &str = "A package or chart (directory or .tgz), manifests (file, directory or -), builtin:NAME, \
                       git+URL#REF:SUBDIR, oci://..., or a chart's name with --repo";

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
pub struct InspectArgs {
    /// The release's name
    pub release: String,
    /// The format
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    pub output: TextFormat,
}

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

#[derive(Args)]
pub struct VendorArgs {
    /// The directory of a package or chart [default: those of the project]
    #[arg(value_name = "PACKAGE", conflicts_with_all = ["project_path", "environment", "selectors"])]
    pub directory: Option<PathBuf>,
    /// Take the newest versions in range, and rewrite a chart's lock file
    #[arg(short, long)]
    pub update: bool,
    #[command(flatten)]
    pub source: PackageFlags,
    #[command(flatten)]
    pub project: ProjectFlags,
}

#[derive(Args)]
pub struct ExplainArgs {
    /// The word in brackets after `error` or `warning`
    pub code: Option<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum DataFormat {
    Yaml,
    Json,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum TextFormat {
    #[value(alias = "table")]
    Text,
    Json,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum DiffFormat {
    Text,
    Json,
    Markdown,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum CheckFormat {
    Text,
    Json,
    Github,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum DryRunMode {
    #[value(alias = "false")]
    None,
    #[value(alias = "client", alias = "true")]
    Server,
}
