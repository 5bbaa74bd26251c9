//! Flags that several commands share, and the options that they stand for.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use clap::builder::{OsStringValueParser, TypedValueParser};
use plimsoll_core::go::duration;
use plimsoll_core::object::{KubeVersion, Naming};
use plimsoll_deploy::cluster;
use plimsoll_deploy::plan::{Consent, Selector};
use plimsoll_render::{Capabilities, values};
use plimsoll_source as source;

use crate::pipeline::{PatchInput, ReleaseSpec};
use crate::project::RunOptions;

#[derive(Args, Clone)]
#[command(next_help_heading = "Cluster", next_display_order = 100)]
pub struct Connection {
    /// The release's namespace [default: the context's]
    #[arg(short, long, global = true, value_parser = namespace)]
    pub namespace: Option<String>,
    /// The kubeconfig file [default: $KUBECONFIG, ~/.kube/config, or the Pod's account]
    #[arg(long, global = true, value_name = "FILE", value_parser = path_or_empty())]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context
    #[arg(long, global = true, visible_alias = "kube-context")]
    pub context: Option<String>,
    /// Act as this user
    #[arg(long = "as", global = true, value_name = "USER", alias = "kube-as-user")]
    pub user: Option<String>,
    /// Act as a member of this group (repeats)
    #[arg(long = "as-group", global = true, value_name = "GROUP", alias = "kube-as-group")]
    pub groups: Vec<String>,
    // Helm's flags that replace a part of the kubeconfig. They are rare, so only the reference lists them.
    /// The server's URL, in place of the kubeconfig's
    #[arg(long, global = true, hide = true)]
    pub kube_apiserver: Option<String>,
    /// A bearer token, in place of the kubeconfig's
    #[arg(long, global = true, hide = true)]
    pub kube_token: Option<String>,
    /// The authority of the server's certificate, in place of the kubeconfig's
    #[arg(long, global = true, hide = true, value_parser = path_or_empty())]
    pub kube_ca_file: Option<PathBuf>,
    /// The name that the server's certificate must have
    #[arg(long, global = true, hide = true)]
    pub kube_tls_server_name: Option<String>,
    /// Do not verify the server's certificate
    #[arg(long, global = true, hide = true, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub kube_insecure_skip_tls_verify: Option<bool>,
    /// The longest that each request and each wait may take
    #[arg(long, global = true, value_name = "DURATION", default_value = "5m", value_parser = timeout)]
    pub timeout: Duration,
    /// Only then does it replace a release's own `timeout`.
    #[arg(skip)]
    pub is_timeout_given: bool,
    /// Under Argo CD, the checkout that a package's dependencies must stay in.
    #[arg(skip)]
    pub repository_top: Option<PathBuf>,
    /// The project's environment that has set `context`.
    #[arg(skip)]
    pub context_environment: Option<String>,
    /// The most requests in flight
    #[arg(long, global = true, value_name = "N", default_value_t = cluster::ConnectOptions::DEFAULT_CONCURRENCY)]
    pub concurrency: NonZeroUsize,
}

impl Connection {
    /// An empty value counts as none, as scripts for kubectl and Helm expect.
    pub fn options(&self) -> cluster::ConnectOptions {
        let text = |value: &Option<String>| value.clone().filter(|text| !text.is_empty());
        let path = |value: &Option<PathBuf>| value.clone().filter(|path| !path.as_os_str().is_empty());
        cluster::ConnectOptions {
            kubeconfig: path(&self.kubeconfig),
            context: text(&self.context),
            environment: self.context_environment.clone(),
            server: text(&self.kube_apiserver),
            token: text(&self.kube_token).map(Into::into),
            ca_file: path(&self.kube_ca_file),
            tls_server_name: text(&self.kube_tls_server_name),
            insecure_skip_tls_verify: self.kube_insecure_skip_tls_verify.unwrap_or_default(),
            user: text(&self.user),
            groups: self.groups.clone(),
            timeout: self.timeout,
            concurrency: self.concurrency,
        }
    }
}

// What `render`, `diff` and `apply` share, so that all three see the same objects.
#[derive(Args)]
pub struct RenderFlags {
    /// Add the release's namespace if there is none
    #[arg(long)]
    pub create_namespace: bool,
    #[command(flatten)]
    source: PackageFlags,
    #[command(flatten)]
    values: ValuesFlags,
    #[command(flatten)]
    patches: PatchFlags,
    #[command(flatten)]
    pub checks: CheckFlags,
    #[command(flatten)]
    pub helm: super::helm::AlwaysOn,
}

impl RenderFlags {
    /// Each command has its own `--no-hooks`, since the flag's help differs.
    pub fn spec(&self, name: &str, package: &str, no_hooks: bool, connection: &Connection) -> ReleaseSpec {
        ReleaseSpec {
            flux: None,
            name: name.into(),
            namespace: connection.namespace.clone(),
            package: package.into(),
            source: self.source.options(connection),
            dependencies: Vec::new(),
            values: self.values.inputs(),
            crds: self.checks.crds.clone(),
            schemas: self.checks.schemas.clone(),
            patches: self.patches.files.iter().cloned().map(PatchInput::File).collect(),
            post_renderer: self.patches.post_renderer(),
            rules: self.checks.rules.clone(),
            offline_capabilities: self.checks.capabilities(),
            create_namespace: self.create_namespace,
            skip_crds: self.checks.skip_crds,
            no_hooks,
            no_check: self.checks.no_check,
            only_checks: false,
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Values")]
pub struct ValuesFlags {
    /// A values file, plain or encrypted with sops; - is standard input (repeats)
    #[arg(short = 'f', long = "values", value_name = "FILE")]
    files: Vec<String>,
    /// Set values: a.b=1,c[0]=x
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Set values that are always text
    #[arg(long, value_name = "KEY=TEXT")]
    set_string: Vec<String>,
    /// Set values from JSON
    #[arg(long, value_name = "KEY=JSON")]
    set_json: Vec<String>,
    /// Set values to the contents of files
    #[arg(long, value_name = "KEY=FILE")]
    set_file: Vec<String>,
    /// Set one value to text, commas and all
    #[arg(long, value_name = "KEY=TEXT")]
    set_literal: Vec<String>,
}

impl ValuesFlags {
    pub fn inputs(&self) -> values::ValuesInputs {
        values::ValuesInputs {
            layers: Vec::new(),
            files: self.files.clone(),
            set: self.set.clone(),
            set_string: self.set_string.clone(),
            set_json: self.set_json.clone(),
            set_file: self.set_file.clone(),
            set_literal: self.set_literal.clone(),
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Changing the objects")]
struct PatchFlags {
    /// Patches as in Kustomize: a strategic merge patch, or a target with a merge or JSON patch (repeats)
    #[arg(id = "patch", long = "patch", value_name = "FILE")]
    files: Vec<PathBuf>,
    /// A program that reads the manifests and prints those to use, as in Helm 3
    #[arg(long, value_name = "PROGRAM")]
    post_renderer: Option<String>,
    /// An argument for that program (repeats)
    #[arg(long, value_name = "ARGUMENT", allow_hyphen_values = true, requires = "post_renderer")]
    post_renderer_args: Vec<String>,
}

impl PatchFlags {
    /// An empty name counts as none, as in Helm.
    fn post_renderer(&self) -> Option<source::PostRenderer> {
        let program = self.post_renderer.clone().filter(|program| !program.is_empty())?;
        Some(source::PostRenderer { program, args: self.post_renderer_args.clone() })
    }
}

#[derive(Args)]
#[command(next_help_heading = "Remote charts")]
pub struct PackageFlags {
    /// The chart's version, or a range such as ^1.2
    #[arg(long, value_name = "RANGE")]
    version: Option<String>,
    /// Take pre-releases too; the same as --version '>0.0.0-0'
    #[arg(long)]
    devel: bool,
    /// The repository that holds the chart
    #[arg(long, value_name = "URL")]
    repo: Option<String>,
    #[command(flatten)]
    registry: RegistryFlags,
}

// How to reach a registry or a repository.
#[derive(Args)]
pub struct RegistryFlags {
    /// The user name for the repository or registry
    #[arg(long, value_name = "NAME")]
    username: Option<String>,
    /// That user's password
    #[arg(long, env = "PLIMSOLL_PASSWORD", hide_env_values = true)]
    password: Option<String>,
    /// Send the password also to other hosts that the repository's index leads to
    #[arg(long)]
    pass_credentials: bool,
    /// Trust the certificates in this file too
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// A client certificate for the repository or registry
    #[arg(long, value_name = "FILE")]
    cert_file: Option<PathBuf>,
    /// That certificate's key
    #[arg(long, value_name = "FILE", requires = "cert_file")]
    key_file: Option<PathBuf>,
    /// Do not verify the server's certificate
    #[arg(long)]
    insecure_skip_tls_verify: bool,
    /// Reach the registry without TLS
    #[arg(long)]
    plain_http: bool,
}

impl PackageFlags {
    pub fn options(&self, connection: &Connection) -> source::SourceOptions {
        source::SourceOptions {
            version: self.version.clone().or_else(|| self.devel.then(|| source::SourceOptions::ANY_VERSION.into())),
            repo: self.repo.clone(),
            ..self.registry.options(connection)
        }
    }
}

impl RegistryFlags {
    pub fn options(&self, connection: &Connection) -> source::SourceOptions {
        source::SourceOptions {
            built_in: crate::builtin::PACKAGES,
            plain_http: self.plain_http,
            username: self.username.clone(),
            password: self.password.clone().map(Into::into),
            pass_credentials: self.pass_credentials,
            ca_file: self.ca_file.clone(),
            cert_file: self.cert_file.clone(),
            key_file: self.key_file.clone(),
            insecure_skip_tls_verify: self.insecure_skip_tls_verify,
            timeout: Some(connection.timeout),
            repository_top: connection.repository_top.clone(),
            ..Default::default()
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "CRDs and checks")]
pub struct CheckFlags {
    /// CRDs to install with the release, in place of the package's of the same name (repeats)
    #[arg(long, value_name = "PATH")]
    crds: Vec<PathBuf>,
    /// CRDs that something else installs, only to check against: a path, a package, or `cluster` (repeats)
    #[arg(long, value_name = "SOURCE")]
    schemas: Vec<PathBuf>,
    /// Rules and readiness as in package.yaml, and fields to leave to others (repeats)
    #[arg(long, value_name = "FILE")]
    rules: Vec<PathBuf>,
    /// Neither print nor apply CRDs
    #[arg(long)]
    pub skip_crds: bool,
    /// The server to assume without a cluster [default: 1.34 or newer]
    #[arg(long, value_name = "VERSION", value_parser = kube_version)]
    kube_version: Option<String>,
    /// APIs to assume without a cluster, as GROUP/VERSION[/KIND] (repeats)
    #[arg(short, long, value_name = "API", value_delimiter = ',')]
    api_versions: Vec<String>,
    /// Fail on warnings too
    #[arg(long)]
    pub strict: bool,
    /// Skip the offline checks
    #[arg(long)]
    pub no_check: bool,
}

impl CheckFlags {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            version: self.kube_version.as_deref().map(Into::into),
            api_versions: self.api_versions.iter().map(Into::into).collect(),
            discovered: false,
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Consent, for one kind of risk each")]
pub struct ConsentFlags {
    /// Take over objects that Helm, kubectl or another release made
    #[arg(long, alias = "take-ownership")]
    adopt: bool,
    /// Take fields that another manager owns
    #[arg(long)]
    force_conflicts: bool,
    /// Delete this object and create it again, if an immutable field changes (repeats)
    #[arg(long, value_name = "KIND[.GROUP]/[NAMESPACE/]NAME")]
    recreate: Vec<Selector>,
    /// Let a change to this CRD lose stored data, after saving its objects to a file (repeats)
    #[arg(long, value_name = "CRD", value_delimiter = ',')]
    allow_data_loss: Vec<String>,
}

impl ConsentFlags {
    pub fn consent(&self) -> Consent {
        Consent {
            adopt: self.adopt,
            force_conflicts: self.force_conflicts,
            recreate: self.recreate.clone(),
            allow_data_loss: self.allow_data_loss.clone(),
        }
    }
}

// `diff` takes these too, so that one command line serves both it and `apply`.
#[derive(Args)]
#[command(next_help_heading = "Applying")]
pub struct RunFlags {
    /// Do not ask, even on a terminal; this gives no consent to any risk
    #[arg(short, long)]
    pub yes: bool,
    /// Wait for each stage to be ready before the next
    #[arg(long, alias = "wait-for-jobs")]
    pub wait: bool,
    /// Keep objects that are no longer rendered
    #[arg(long)]
    pub no_prune: bool,
    /// Do not run a chart's hooks
    #[arg(long)]
    pub no_hooks: bool,
    /// Show secret values in the diff
    #[arg(long)]
    pub show_secrets: bool,
    /// Show one line for each object in the diff
    #[arg(long, conflicts_with = "full")]
    pub summary: bool,
    /// Show every change in the diff whole, also hooks, deletions and repeated changes
    #[arg(long)]
    pub full: bool,
}

impl RunFlags {
    pub fn options(&self) -> RunOptions {
        RunOptions { wait: self.wait, no_prune: self.no_prune, ..Default::default() }
    }
}

fn path_or_empty() -> impl TypedValueParser<Value = PathBuf> {
    OsStringValueParser::new().map(PathBuf::from)
}

pub(super) fn namespace(text: &str) -> Result<String, &'static str> {
    let is_valid = Naming::Label.accepts(text);
    is_valid.then(|| text.into()).ok_or("expected up to 63 lower-case letters, digits and inner dashes")
}

fn timeout(text: &str) -> Result<Duration, &'static str> {
    let nanoseconds =
        duration::parse(text).ok().and_then(|parsed| u64::try_from(parsed).ok()).filter(|parsed| *parsed > 0);
    nanoseconds.map(Duration::from_nanos).ok_or("expected a duration with a unit, such as 30s or 5m")
}

/// Keeps the text, since a chart sees all of it.
fn kube_version(text: &str) -> Result<String, &'static str> {
    text.parse::<KubeVersion>().map(|_| text.into())
}
