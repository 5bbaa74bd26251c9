//! Flags that several commands share, and the options that they stand for.

use std::path::PathBuf;

use clap::{ArgAction, Args};
use plimsoll_core::object::KubeVersion;
use plimsoll_deploy::plan::{Consent, Selector};
use plimsoll_render::{Capabilities, values};
use plimsoll_source as source;

use super::helm::{HelmFlags, wait_strategy};
use super::{Connection, PackageFlags};
use crate::pipeline::{PatchInput, ReleaseSpec};
use crate::project::RunOptions;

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
    pub helm: HelmFlags,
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
    #[arg(long, alias = "wait-for-jobs", value_name = "STRATEGY", action = ArgAction::Set, num_args = 0..=1,
          require_equals = true, default_missing_value = "true", default_value = "false", hide_default_value = true,
          value_parser = wait_strategy(), hide_possible_values = true)]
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

/// Keeps the text, since a chart sees all of it.
fn kube_version(text: &str) -> Result<String, &'static str> {
    text.parse::<KubeVersion>().map(|_| text.into())
}
