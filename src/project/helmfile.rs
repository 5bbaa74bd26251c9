//! Reads a helmfile into a [`Project`].
//!
//! `state` renders each file's documents one after another, and follows `bases` and `helmfiles`. `declared` completes
//! each release from its templates. `assemble` makes the project of them, with `settings`, `chart` and `values` for
//! each release. Every node keeps its place in the user's own file. No program runs except through `programs`.

mod arguments;
mod assemble;
mod chart;
mod declared;
mod environment;
mod files;
mod form;
mod functions;
mod installation;
mod keys;
mod legacy;
mod merge;
mod name;
mod origin;
mod programs;
mod settings;
mod state;
mod template;
mod transformers;
mod values;

use std::collections::BTreeSet;
use std::path::Path;

pub use files::{USUAL_NAMES, is_helmfile};
pub use functions::UNSET_VARIABLE;
pub use installation::HelmfileInstallation;
pub use keys::keys_below;
pub(super) use name::{git_origin, repository_address};
use plimsoll_core::diagnostic::Diagnostics;
use plimsoll_core::vfs::Vfs;
use plimsoll_gotemplate::CachedHost;
use programs::HelmfileTools;
pub use programs::{POST_RENDERER, has_reference};
use state::StateLoader;

use super::{LabelSelector, Project};

/// What Helmfile takes when no environment is named. It need not be declared.
const DEFAULT_ENVIRONMENT: &str = "default";

/// What the command line says.
pub struct HelmfileRequest<'a> {
    /// A file, or a directory of them.
    pub path: &'a Path,
    pub vfs: &'static dyn Vfs,
    pub environment: Option<&'a str>,
    /// Without an environment, take all that are declared.
    pub all_environments: bool,
    pub namespace: Option<&'a str>,
    pub context: Option<&'a str>,
    /// Whether `--kubeconfig` was given.
    pub has_kubeconfig: bool,
    pub selectors: &'a [LabelSelector],
    pub state_files: &'a [String],
    pub state_set: &'a [String],
    pub state_set_string: &'a [String],
    pub allows_exec: bool,
    /// Ours, such as `render`.
    pub command: &'a str,
    /// Lends its keys, hashes and randomness to all environments. Not for a result that is applied, since they would
    /// get the same passwords.
    pub shared_host: Option<&'a CachedHost<'static>>,
}

/// One reading, for one environment.
struct HelmfileReader<'a> {
    request: &'a HelmfileRequest<'a>,
    environment: &'a str,
    /// Whether the user named the environment.
    is_chosen: bool,
    host: CachedHost<'static>,
    tools: HelmfileTools,
}

impl<'a> HelmfileReader<'a> {
    fn new(request: &'a HelmfileRequest<'a>, environment: Option<&'a str>) -> Self {
        Self {
            request,
            environment: environment.unwrap_or(DEFAULT_ENVIRONMENT),
            is_chosen: environment.is_some(),
            host: request.shared_host.map_or_else(CachedHost::offline, |host| host.in_cluster(|_| Ok(None))),
            tools: HelmfileTools::new(request.vfs, request.allows_exec),
        }
    }

    fn read(&self) -> (Project, Diagnostics) {
        let mut loader = StateLoader::new(self);
        let loaded = loader.load();
        let StateLoader { states, mut found, .. } = loader;
        let mut project = Project {
            name: Some(name::project_name(self.request)),
            file: Some(files::main_file(self.request.path, self.request.vfs)),
            environment: Some(self.environment.into()),
            ..Project::default()
        };
        if found.accept(loaded).is_some() && !found.has_errors() {
            self.assemble(&states, &mut project, &mut found);
        }
        project.secrets = self.tools.secrets();
        (project, keys::without_repeats(found))
    }
}

/// A project for each environment that is asked for, which is whole only if it comes with no error.
pub fn read(request: &HelmfileRequest<'_>) -> Vec<(Project, Diagnostics)> {
    let from_variable = std::env::var("HELMFILE_ENVIRONMENT").ok().filter(|name| !name.is_empty());
    let mut declared = BTreeSet::new();
    if request.all_environments && request.environment.is_none() {
        let reader = HelmfileReader::new(request, None);
        let mut loader = StateLoader::new(&reader);
        // Each environment's own reading reports what is wrong.
        loader.load().ok();
        declared = loader.environments;
    }
    if declared.is_empty() {
        return vec![HelmfileReader::new(request, request.environment.or(from_variable.as_deref())).read()];
    }
    declared.iter().map(|name| HelmfileReader::new(request, Some(name)).read()).collect()
}
