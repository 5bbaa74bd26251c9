//! What a project is, whatever it was read from.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use plimsoll_core::diagnostic::{Code, Diagnostics, SourceKind, Span};
use plimsoll_core::go::duration;
use plimsoll_core::object::Secrets;
use plimsoll_deploy::release::LONGEST_DESCRIPTION;

use super::flux::FluxCluster;
use super::helmfile::HelmfileInstallation;
use super::{ProjectHook, SharedValues};
use crate::pipeline::ReleaseSpec;

/// The releases of one environment. Its paths start from the working directory.
#[derive(Clone, Default)]
pub struct Project {
    /// `None` for a single release on the command line.
    pub name: Option<String>,
    /// The file that it was read from.
    pub file: Option<PathBuf>,
    pub environment: Option<String>,
    /// The kubeconfig's context that the environment names.
    pub context: Option<String>,
    /// Whether `-l` was given, even if it matches every release.
    pub is_filtered: bool,
    /// As written, with those that `-l` left out.
    pub releases: Vec<ProjectRelease>,
    /// The releases that it names but does not apply.
    pub disabled: Vec<DisabledRelease>,
    /// What was decrypted while it was read, and may have reached any release's values.
    pub secrets: Secrets,
    /// Empty without `--allow-exec`.
    pub hooks: Vec<ProjectHook>,
    /// What the hooks that ran while it was read have printed for the user.
    pub hook_output: Vec<String>,
    /// If it was read from a Flux repository.
    pub flux: Option<FluxCluster>,
    /// If it was read from a helmfile.
    pub helmfile: Option<HelmfileInstallation>,
}

#[derive(Clone)]
pub struct DisabledRelease {
    pub name: String,
    pub namespace: Option<String>,
    /// `--prune-releases` deletes it, whoever applied it. Otherwise it is never pruned.
    pub is_uninstalled: bool,
    pub span: Option<Span>,
}

#[derive(Clone, Default)]
pub struct ProjectRelease {
    /// What the project calls it. Unlike its name, this is unique.
    pub key: String,
    pub spec: ReleaseSpec,
    pub run: RunOptions,
    /// Without a `version`, the newest is taken even if it is a pre-release.
    pub takes_prereleases: bool,
    pub needs: Vec<Need>,
    pub labels: BTreeMap<String, String>,
    pub is_selected: bool,
    /// Where its key was written.
    pub span: Option<Span>,
    pub written: WrittenAt,
    /// What reading found that concerns only this release. It is reported when the release is loaded, so that an error
    /// here does not hide the verdict on the others.
    pub problems: Diagnostics,
    /// `apply` may create its namespace, but `render` does not print that.
    pub omits_namespace: bool,
    pub shared_values: SharedValues,
}

/// Another release that must be applied first.
#[derive(Clone)]
pub struct Need {
    /// An index into [`Project::releases`].
    pub release: usize,
    pub span: Option<Span>,
}

/// How a release is applied. Consent to a risk is not here, since only the command line gives it.
#[derive(Clone, Default)]
pub struct RunOptions {
    pub wait: bool,
    pub atomic: bool,
    pub reuse_values: bool,
    pub reset_values: bool,
    pub description: Option<String>,
    /// `None` leaves it to the connection.
    pub timeout: Option<Duration>,
    pub no_prune: bool,
    pub history_max: Option<usize>,
    pub strict: bool,
}

/// Where the texts of a [`ReleaseSpec`] were written, so that a failure to load one can point at its line.
#[derive(Clone, Default)]
pub struct WrittenAt {
    pub package: Option<Span>,
    pub namespace: Option<Span>,
    /// The files that must exist.
    pub files: Vec<(PathBuf, Span)>,
    /// The entries of `set` and its relatives.
    pub assignments: Vec<(String, Span)>,
}

impl RunOptions {
    pub fn parse_timeout(text: &str) -> Result<Duration, &'static str> {
        let nanoseconds = duration::parse(text).ok().and_then(|it| u64::try_from(it).ok()).filter(|it| *it > 0);
        nanoseconds.map(Duration::from_nanos).ok_or("expected a duration with a unit, such as 30s or 5m")
    }

    /// A commit's message is a likely description, so line breaks become spaces.
    pub fn parse_description(text: &str) -> Result<String, String> {
        let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
        if line.len() > LONGEST_DESCRIPTION {
            return Err(format!("expected at most {LONGEST_DESCRIPTION} bytes"));
        }
        Ok(line)
    }
}

impl Project {
    pub fn of_one(spec: ReleaseSpec, run: RunOptions) -> Self {
        let release = ProjectRelease { key: spec.name.clone(), spec, run, is_selected: true, ..Default::default() };
        Self { releases: vec![release], ..Self::default() }
    }

    /// Whether it is one release on the command line.
    pub fn is_single(&self) -> bool {
        self.name.is_none()
    }

    pub fn selected(&self) -> impl Iterator<Item = &ProjectRelease> + Clone {
        self.releases.iter().filter(|release| release.is_selected)
    }
}

impl ProjectRelease {
    /// Names this release in its diagnostics, and points those that have no line of their own into the project.
    pub fn attribute(&self, project: &Project, diagnostics: &mut Diagnostics) {
        if project.is_single() {
            return;
        }
        diagnostics.set_release(&self.key);
        for diagnostic in diagnostics.iter_mut() {
            let place = match &diagnostic.span {
                None => {
                    let is_named = |file: &PathBuf| diagnostic.message.contains(&format!(" {}: ", file.display()));
                    let file =
                        self.written.files.iter().find(|(file, _)| diagnostic.code == Code::Io && is_named(file));
                    file.map(|(_, place)| place).or(self.written.package.as_ref()).or(self.span.as_ref())
                }
                Some(span) if span.source().kind() == SourceKind::Flag => {
                    let mut assignments = self.written.assignments.iter();
                    assignments.rfind(|(text, _)| text == span.source().text()).map(|(_, place)| place)
                }
                Some(_) => None,
            };
            if let Some(place) = place {
                diagnostic.span = Some(place.clone());
            }
        }
    }

    /// `name` and `namespace` are labels too.
    pub fn label(&self, key: &str) -> Option<&str> {
        match key {
            "name" => Some(&self.spec.name),
            "namespace" => self.spec.namespace.as_deref(),
            _ => self.labels.get(key).map(String::as_str),
        }
    }
}
