//! The flags that choose a project, an environment and releases.

use std::path::PathBuf;

use clap::Args;

use super::DataFormat;
use crate::project::LabelSelector;

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Project")]
pub struct ProjectFlags {
    /// The project's file or directory, a helmfile, or a Flux cluster directory [default: ./plimsoll.yaml]
    #[arg(short = 'p', long = "project", value_name = "PATH")]
    pub project_path: Option<PathBuf>,
    /// The project's environment
    #[arg(short, long, value_name = "NAME")]
    pub environment: Option<String>,
    /// Only the releases with these labels; name and namespace are labels too (repeats)
    #[arg(short = 'l', long = "selector", value_name = "KEY=VALUE")]
    pub selectors: Vec<LabelSelector>,
    /// Fail if a remote package has no pin, or plimsoll.lock is stale
    #[arg(long)]
    pub locked: bool,
    /// Run the programs that a helmfile names, and let Kustomize fetch a Flux repository's remote bases
    #[arg(long)]
    pub allow_exec: bool,
    /// A file of values for a helmfile's templates (repeats)
    #[arg(long, help_heading = "Helmfile", value_name = "FILE")]
    pub state_values_file: Vec<String>,
    /// A value for a helmfile's templates (repeats)
    #[arg(long, help_heading = "Helmfile", value_name = "KEY=VALUE")]
    pub state_values_set: Vec<String>,
    /// The same, but the value is always text (repeats)
    #[arg(long, help_heading = "Helmfile", value_name = "KEY=VALUE")]
    pub state_values_set_string: Vec<String>,
    /// For the commands that fetch no package, or that write the lock.
    #[arg(skip)]
    pub ignores_lock: bool,
}

impl ProjectFlags {
    pub fn is_given(&self) -> bool {
        self.project_path.is_some() || self.environment.is_some() || !self.selectors.is_empty()
    }

    pub fn has_state_values(&self) -> bool {
        [&self.state_values_file, &self.state_values_set, &self.state_values_set_string].iter().any(|it| !it.is_empty())
    }
}

#[derive(Args)]
pub struct ProjectArgs {
    /// The format
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    pub output: DataFormat,
    #[command(flatten)]
    pub project: ProjectFlags,
}
