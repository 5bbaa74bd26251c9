//! Finds and reads the projects near a file: ours, helmfiles and Flux's cluster directories.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError};

use plimsoll_core::diagnostic::Diagnostics;
use plimsoll_core::vfs::Vfs;
use plimsoll_gotemplate::CachedHost;
use plimsoll_source::{Disk, SourceOptions};

use super::cache::Cached;
use super::files::RecordingVfs;
use super::workspace::Workspace;
use crate::pipeline::ReleaseSpec;
use crate::project::file::{FILE_NAME, ProjectFile};
use crate::project::helmfile::{self, HelmfileRequest};
use crate::project::{self, Project, ProjectRelease, flux};

/// How far a repository is searched for projects that do not lie above the file.
const MAX_DEPTH: usize = 4;
const MAX_DIRECTORIES: usize = 5000;
const MAX_ROOTS: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ProjectFormat {
    Own,
    Helmfile,
    Flux,
}

/// What `-p` would name.
#[derive(Clone, PartialEq)]
pub struct ProjectRoot {
    pub format: ProjectFormat,
    pub path: PathBuf,
}

/// The project of each environment, with what reading it has found.
pub type Environments = Vec<(Project, Diagnostics)>;

pub struct ReadProject {
    pub now: Arc<Environments>,
    /// As it was before the mistake that is being typed, if there is one.
    pub last_good: Arc<Environments>,
}

impl ProjectRoot {
    pub fn of(path: &Path, vfs: &dyn Vfs) -> Self {
        let (format, path) = match vfs.is_directory(path) {
            _ if helmfile::is_helmfile(path, vfs) => (ProjectFormat::Helmfile, path.to_owned()),
            true if flux::is_cluster_directory(path) => (ProjectFormat::Flux, path.to_owned()),
            true => (ProjectFormat::Own, path.join(FILE_NAME)),
            false => (ProjectFormat::Own, path.to_owned()),
        };
        Self { format, path }
    }

    /// Those with their usual names.
    pub fn in_directory(directory: &Path, vfs: &dyn Vfs) -> Vec<Self> {
        let helmfiles = helmfile::USUAL_NAMES.map(|name| (ProjectFormat::Helmfile, name));
        let named = [(ProjectFormat::Own, FILE_NAME)].into_iter().chain(helmfiles);
        named
            .map(|(format, name)| Self { format, path: directory.join(name) })
            .filter(|it| vfs.exists(&it.path))
            .collect()
    }

    fn read(&self, vfs: &'static dyn Vfs, host: &CachedHost<'static>) -> Environments {
        let (path, mut found) = (&self.path, Diagnostics::new());
        let mut environments = match self.format {
            ProjectFormat::Own => {
                ProjectFile::read(path, vfs, &mut found).map(|file| resolve(&file, vfs)).unwrap_or_default()
            }
            ProjectFormat::Helmfile => helmfile::read(&HelmfileRequest {
                path,
                vfs,
                environment: None,
                all_environments: true,
                namespace: None,
                context: None,
                has_kubeconfig: false,
                selectors: &[],
                state_files: &[],
                state_set: &[],
                state_set_string: &[],
                allows_exec: false,
                command: "check",
                shared_host: Some(host),
            }),
            ProjectFormat::Flux => Vec::from_iter(found.accept(flux::read(path, vfs, false))),
        };
        if environments.is_empty() {
            environments.push(Default::default());
        }
        for (project, report) in &mut environments {
            report.extend(found.iter().cloned());
            prepare(project, vfs, report);
        }
        environments
    }
}

pub fn resolve(file: &ProjectFile, vfs: &dyn Vfs) -> Environments {
    let named = Vec::from_iter(file.environments().map(Some));
    let resolve = |environment| {
        let mut report = Diagnostics::new();
        (file.resolve(environment, None, vfs, &mut report), report)
    };
    if named.is_empty() { vec![resolve(None)] } else { named.into_iter().map(resolve).collect() }
}

/// Does to a project what `check` does, and takes its passwords away: a repository chooses both the variable that a
/// password comes from and the server that gets it.
pub fn prepare(project: &mut Project, vfs: &dyn Vfs, found: &mut Diagnostics) {
    let source = SourceOptions { built_in: crate::builtin::PACKAGES, ..Default::default() };
    let spec = ReleaseSpec { source, only_checks: true, ..Default::default() };
    found.accept(project::add_flags(project, ProjectRelease { spec, ..Default::default() }));
    for source in project.releases.iter_mut().map(|release| &mut release.spec.source) {
        (source.username, source.password) = (None, None);
    }
    if !found.has_errors() && !project.is_single() {
        project.check_order(found);
        let locked = project::lock::add_pins(std::slice::from_mut(project), false, vfs, found);
        found.accept(locked);
    }
}

impl Workspace {
    pub fn project(&self, root: &ProjectRoot, user: &RecordingVfs) -> Arc<Cached<ReadProject>> {
        self.projects.get(&root.path.to_string_lossy(), "", user, |vfs, earlier| {
            let shared = self.project_vfs.lock().unwrap_or_else(PoisonError::into_inner);
            let now = Arc::new(root.read(*shared, &self.helmfile_host));
            vfs.adopt(shared.take());
            let is_worse = |earlier: &&ReadProject| errors(&now) > errors(&earlier.last_good);
            let earlier = earlier.filter(is_worse).filter(|_| vfs.has_unsaved_text() || releases(&now) == 0);
            ReadProject { last_good: Arc::clone(earlier.map_or(&now, |it| &it.last_good)), now }
        })
    }

    /// All in the repository or the editor's folder that holds `file`.
    pub fn roots_around(&self, file: &Path) -> Vec<ProjectRoot> {
        let folders = self.folders().clone();
        let folders = folders.iter().map(|folder| super::document::real_path(folder));
        let repository = file.ancestors().find(|directory| Disk.exists(&directory.join(".git"))).map(Path::to_owned);
        let Some(top) = repository.or_else(|| folders.filter(|it| file.starts_with(it)).min()) else {
            return Vec::new();
        };
        let search = |vfs: &RecordingVfs, _: Option<&_>| {
            vfs.expire_on_save();
            search(&top)
        };
        self.roots.get(&top.to_string_lossy(), "", &RecordingVfs::new(self.files), search).value.clone()
    }
}

fn errors(environments: &Environments) -> usize {
    let of = |(project, found): &(Project, Diagnostics)| {
        let problems = project.releases.iter().flat_map(|release| release.problems.iter());
        found.iter().chain(problems).filter(|it| it.is_error()).count()
    };
    environments.iter().map(of).sum()
}

fn releases(environments: &Environments) -> usize {
    environments.iter().map(|(project, _)| project.releases.len()).sum()
}

/// The shallowest first.
fn search(top: &Path) -> Vec<ProjectRoot> {
    let (mut roots, mut pending, mut searched) =
        (Vec::new(), VecDeque::from([(top.to_owned(), 0)]), 0..MAX_DIRECTORIES);
    while let Some((directory, depth)) = searched.next().and_then(|_| pending.pop_front()) {
        roots.extend(ProjectRoot::in_directory(&directory, &Disk));
        if is_flux_cluster(&directory, top) {
            roots.push(ProjectRoot { format: ProjectFormat::Flux, path: directory });
        } else if depth < MAX_DEPTH && !Disk.exists(&directory.join("Chart.yaml")) {
            let entries = Disk.read_dir(&directory).unwrap_or_default().into_iter();
            let mut names = Vec::from_iter(entries.filter(|it| it.is_directory && !it.is_link).map(|it| it.name));
            names.retain(|name| !name.as_encoded_bytes().starts_with(b".") && name != "node_modules");
            names.sort();
            pending.extend(names.into_iter().map(|name| (directory.join(name), depth + 1)));
        }
    }
    roots.truncate(MAX_ROOTS);
    roots
}

/// What `flux bootstrap` made, or Kustomizations in a directory that is named as people name a cluster's.
fn is_flux_cluster(directory: &Path, top: &Path) -> bool {
    let is_kustomization = |path: PathBuf| {
        path.extension().is_some_and(|it| it == "yaml" || it == "yml")
            && Disk.is_file(&path)
            && Disk.source(&path).is_ok_and(|it| it.text().contains("apiVersion: kustomize.toolkit.fluxcd.io/"))
    };
    let mut names = directory.strip_prefix(top).unwrap_or(directory).iter().rev().take(2);
    let entries = || Disk.read_dir(directory).unwrap_or_default().into_iter().map(|it| directory.join(it.name));
    Disk.is_file(&directory.join("flux-system/gotk-sync.yaml"))
        || (names.any(|name| name == "cluster" || name == "clusters" || name == "flux")
            && entries().any(is_kustomization))
}
