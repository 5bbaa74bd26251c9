//! The commands. The arguments of each, and the flags that they share, are in the modules below.

mod allow;
mod check;
mod connection;
mod deploy;
mod format;
mod groups;
pub mod helm;
pub mod helm_variables;
mod init;
mod lock;
mod project;
mod publish;
mod releases;
mod render;
mod revision;
mod source;
mod unittest;
mod upgrade;
mod values;
mod vendor;

pub use check::CheckArgs;
use clap::builder::FalseyValueParser;
use clap::parser::ValueSource;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
pub use connection::Connection;
pub use deploy::{ApplyArgs, DeleteArgs, DeployArgs, DiffArgs, DryRunMode, RollbackArgs, WriteFlags};
pub use format::{CheckFormat, DataFormat, DiffFormat, TextFormat, asks_for_json};
pub use groups::{ConsentFlags, RenderFlags, RunFlags, ValuesFlags};
pub use init::InitArgs;
pub use lock::LockArgs;
pub use project::{ProjectArgs, ProjectFlags};
pub use publish::{PackageArgs, PushArgs};
pub use releases::{GetArgs, GetCommand, HandBackArgs, HistoryArgs, ListArgs, StatusArgs, TestArgs, TestFilter};
pub use render::RenderArgs;
pub use revision::{HistoryFlags, RevisionFlags};
pub use source::PackageFlags;
pub use unittest::{UnittestArgs, UnittestFormat};
pub use upgrade::UpgradeReportArgs;
pub use values::ValuesArgs;
pub use vendor::VendorArgs;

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
    Explain {
        /// The word in brackets after `error` or `warning`
        code: Option<String>,
    },
    /// Print a shell's completion script
    #[command(alias = "completion", after_help = "Example:\n  source <(plimsoll completions bash)")]
    Completions { shell: clap_complete::Shell },
    /// Render as an Argo CD plugin, from Argo CD's environment
    ArgocdPlugin,
}

const PACKAGE: &str = "A package or chart (directory or .tgz), manifests (file, directory or -), builtin:NAME, \
                       git+URL#REF:SUBDIR, oci://..., or a chart's name with --repo";
