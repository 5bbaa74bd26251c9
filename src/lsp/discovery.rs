//! Finds the releases that use a file: by a comment at its top, in the projects near it, or by the package around it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Source, Span};
use plimsoll_core::vfs::{Vfs, join_lexically};
use plimsoll_core::yaml::{self, Dialect, Node};
use plimsoll_render::package::files::is_manifest;
use plimsoll_render::values::ValuesLayer;
use plimsoll_source::Disk;

use super::document::{OpenDocument, real_path};
use super::files::RecordingVfs;
use super::projects::{self, Environments, ProjectFormat, ProjectRoot};
use super::workspace::Workspace;
use crate::pipeline::{PatchInput, ReleaseSpec, is_package};
use crate::project::file::{API_VERSION, ProjectFile};
use crate::project::{Project, ProjectRelease, helmfile};

const COMMENT: &str = "plimsoll:";
const RELEASE_NAME: &str = "release-name";
/// What a package is made of, by the first name in a path.
const PACKAGE_PARTS: [&str; 9] = [
    "templates",
    "crds",
    "schemas",
    "charts",
    "values.yaml",
    "values.schema.json",
    "Chart.yaml",
    "package.yaml",
    "requirements.yaml",
];

/// A project that uses a file. The releases that use it are the selected ones.
pub struct FileUse {
    /// Tells the project from others.
    pub key: String,
    /// Changes whenever the project does.
    pub variant: String,
    /// `None` for the project of one release that a comment, a package or a manifest stands for.
    pub format: Option<ProjectFormat>,
    pub environments: Environments,
    /// False while a name may be half typed.
    pub may_download: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ProjectState {
    Now,
    LastGood,
}

impl Workspace {
    pub fn uses(&self, document: &OpenDocument, state: ProjectState, vfs: &RecordingVfs) -> Vec<FileUse> {
        if self.copies.get().and_then(Option::as_ref).is_some_and(|it| document.path.starts_with(real_path(it.path())))
        {
            return Vec::new();
        }
        let in_projects = |roots: &[ProjectRoot]| {
            Vec::from_iter(roots.iter().filter_map(|root| self.use_in(root, document, state, vfs)))
        };
        let (mut found, directory) = (Diagnostics::new(), document.path.parent().unwrap_or(Path::new("/")));
        if let Some(settings) = comment(document, &mut found) {
            return match settings["project"].as_str() {
                Some(path) => {
                    let root = ProjectRoot::of(&join_lexically(directory, path), vfs);
                    Vec::from_iter(self.use_in(&root, document, state, vfs).or_else(|| self.unreadable(&root, vfs)))
                }
                None => vec![by_comment(document, settings, found, vfs)],
            };
        }
        let mut roots = Vec::from_iter(directory.ancestors().flat_map(|it| ProjectRoot::in_directory(it, vfs)));
        for root in self.roots_around(&document.path) {
            roots.extend((!roots.contains(&root)).then_some(root));
        }
        let mut uses = in_projects(&roots);
        let is_own_project = has_line(document, "kind: Project") && document.text.contains(API_VERSION);
        let is_helmfile = is_helmfile_by_name(document, vfs);
        if uses.is_empty() && is_helmfile {
            // Alone, it would lack the values that the one above passes to it.
            let mut above = roots.iter().filter(|root| names(root, document, vfs));
            uses.extend(above.find_map(|root| self.unreadable(root, vfs)));
        }
        if uses.is_empty() && (is_own_project || is_helmfile) {
            uses = in_projects(&[ProjectRoot::of(&document.path, vfs)]);
        }
        if uses.is_empty() {
            uses.extend(by_package(document, vfs).or_else(|| as_manifest(document, vfs)));
        }
        if uses.is_empty() {
            let mut likely = roots.iter().filter(|root| may_use(root, document, vfs));
            uses.extend(likely.find_map(|root| self.unreadable(root, vfs)));
        }
        uses
    }

    /// A project that cannot be read names no files, and its error is why they are not checked.
    fn unreadable(&self, root: &ProjectRoot, vfs: &RecordingVfs) -> Option<FileUse> {
        let read = self.project(root, vfs);
        let is_unreadable =
            read.value.now.iter().all(|(project, found)| project.releases.is_empty() && found.has_errors());
        is_unreadable.then(|| FileUse {
            key: root.path.display().to_string(),
            variant: read.id.to_string(),
            format: None,
            environments: Environments::clone(&read.value.now),
            may_download: false,
        })
    }

    fn use_in(
        &self,
        root: &ProjectRoot,
        document: &OpenDocument,
        state: ProjectState,
        vfs: &RecordingVfs,
    ) -> Option<FileUse> {
        let read = self.project(root, vfs);
        let mut environments =
            Environments::clone(if state == ProjectState::Now { &read.value.now } else { &read.value.last_good });
        let is_main = real_path(&root.path) == document.path;
        for release in environments.iter_mut().flat_map(|(project, _)| &mut project.releases) {
            release.is_selected = is_main || is_used_by(release, &document.path);
        }
        if environments.iter().all(|(project, _)| project.selected().next().is_none()) {
            if !is_main && !read.inputs.has_read(&document.path) {
                return None;
            }
            let releases = environments.iter_mut().flat_map(|(project, _)| &mut project.releases);
            releases.for_each(|release| release.is_selected = true);
        }
        Some(FileUse {
            key: root.path.display().to_string(),
            variant: read.id.to_string(),
            format: Some(root.format),
            environments,
            may_download: !read.inputs.has_unsaved_text(self.files),
        })
    }
}

/// Whether the project's own file names it, or it looks like a file that a helmfile below that one would.
fn may_use(root: &ProjectRoot, document: &OpenDocument, vfs: &dyn Vfs) -> bool {
    let below = root.path.parent().and_then(|top| document.path.strip_prefix(real_path(top)).ok());
    let is_values = below.is_some_and(|it| it.to_string_lossy().contains("values"));
    (root.format == ProjectFormat::Helmfile && (is_values || document.file_name().ends_with(".gotmpl")))
        || names(root, document, vfs)
}

fn names(root: &ProjectRoot, document: &OpenDocument, vfs: &dyn Vfs) -> bool {
    vfs.source(&root.path).is_ok_and(|it| it.text().contains(document.file_name()))
}

pub fn is_in(span: &Span, file: &Path) -> bool {
    real_path(Path::new(span.written().source().name())) == file
}

/// Whether the release lists the file among its values, as it is or as a template.
pub fn has_values_from(release: &ProjectRelease, file: &Path) -> bool {
    release.spec.values.layers.iter().any(|layer| match layer {
        ValuesLayer::File(name) => real_path(Path::new(name)) == file,
        ValuesLayer::Inline(node) => node.span().is_some_and(|span| span.column() == 1 && is_in(span, file)),
    })
}

/// The file's path in the release's package, if it is a part of that.
pub fn in_package<'a>(spec: &ReleaseSpec, file: &'a Path) -> Option<&'a Path> {
    let is_local = Path::new(&spec.package).is_absolute() && !spec.is_kustomization();
    let top = real_path(Path::new(&spec.package));
    let below = file.strip_prefix(&top).ok().filter(|_| is_local)?;
    (is_package_part(below) || !is_package(&Disk, &top)).then_some(below)
}

/// `path` starts from the top of a package.
pub fn is_package_part(path: &Path) -> bool {
    PACKAGE_PARTS.iter().any(|part| path.starts_with(part))
}

fn is_used_by(release: &ProjectRelease, file: &Path) -> bool {
    let spec = &release.spec;
    let mut paths = Vec::from_iter(release.written.files.iter().map(|(path, _)| path.as_path()));
    paths.extend(spec.crds.iter().chain(&spec.schemas).chain(&spec.rules).map(PathBuf::as_path));
    let mut trees = Vec::from_iter(spec.flux.iter().flat_map(|flux| flux.objects.iter().flatten()).map(|it| &it.node));
    for layer in &spec.values.layers {
        match layer {
            ValuesLayer::File(name) => paths.push(Path::new(name)),
            ValuesLayer::Inline(node) => trees.push(node),
        }
    }
    for patch in &spec.patches {
        match patch {
            PatchInput::File(path) => paths.push(path),
            PatchInput::Inline(node) => trees.push(node),
        }
    }
    let (mut sources, mut spans) = (HashSet::new(), Vec::from_iter(release.span.clone()));
    spans.extend(release.problems.iter().filter_map(|problem| problem.span.clone()));
    for tree in trees.into_iter().filter(|tree| tree.is_container()) {
        tree.walk(&mut |_, node| {
            spans.extend(node.span().filter(|it| sources.insert(Arc::as_ptr(it.source()))).cloned())
        });
    }
    in_package(spec, file).is_some()
        || paths.into_iter().any(|path| path.is_absolute() && file.starts_with(real_path(path)))
        || spans.iter().any(|span| is_in(span, file))
}

/// What `# plimsoll: …` says among the comments at the top: a package, or the keys of a release.
fn comment(document: &OpenDocument, found: &mut Diagnostics) -> Option<Node> {
    let is_heading = |line: &&str| line.trim().is_empty() || line.starts_with('#') || line.trim_end() == "---";
    let mut start = 0;
    let range = document.text.split_inclusive('\n').take_while(is_heading).find_map(|line| {
        start += line.len();
        let rest = line.trim_start_matches(['#', ' ']).strip_prefix(COMMENT)?;
        Some(start - rest.trim_start().len()..start)
    })?;
    let span = Source::file(document.path.display().to_string(), document.text.as_str()).span(range);
    let read = yaml::read_part(&span, Dialect::Values, found);
    Some(match found.accept(read).and_then(|mut documents| documents.pop()) {
        Some(settings) if settings.as_map().is_some() => settings,
        Some(package) if package.as_str().is_some() => Node::map([("package", package)]),
        _ => {
            let error = Diagnostic::error(Code::ProjectFile, "this comment names no package").at(&span);
            found.push(error.help("write `# plimsoll: ./chart`, or `# plimsoll: {package: ./chart, namespace: web}`"));
            Node::default()
        }
    })
}

fn by_comment(document: &OpenDocument, mut settings: Node, mut found: Diagnostics, vfs: &RecordingVfs) -> FileUse {
    let (own_name, variant) = (Node::from(format!("./{}", document.file_name())), format!("{settings} {found:?}"));
    if settings.get("package").is_none() {
        *settings.slot("package") = own_name;
    } else if settings["values"].as_list().is_some() || settings["values"].is_null() {
        *settings.slot("values") = [settings["values"].items(), &[own_name]].concat().into();
    }
    let file = ProjectFile::of_release(&document.path, RELEASE_NAME, settings, &mut found);
    let mut project = if found.has_errors() { Project::default() } else { file.resolve(None, None, vfs, &mut found) };
    // No lock belongs to it.
    project.file = None;
    projects::prepare(&mut project, vfs, &mut found);
    let saved = Disk.source(&document.path).ok().filter(|_| document.path.is_file());
    let heading = |text: &str| text.lines().find(|line| line.contains(COMMENT)).map(String::from);
    let may_download = saved.is_some_and(|saved| heading(saved.text()) == heading(&document.text));
    let key = document.path.display().to_string();
    FileUse { key, variant, format: None, environments: vec![(project, found)], may_download }
}

/// A subchart is rendered by its parent, whose helpers and globals it may need.
fn by_package(document: &OpenDocument, vfs: &RecordingVfs) -> Option<FileUse> {
    let is_package = |directory: &&Path| {
        let has_own = || vfs.source(&directory.join("package.yaml")).is_ok_and(|it| it.text().contains("plimsoll/"));
        vfs.is_file(&directory.join("Chart.yaml")) || has_own()
    };
    let nearest = document.path.ancestors().skip(1).find(is_package)?;
    let parent = |it: &&Path| -> Option<PathBuf> {
        Some(it.parent().filter(|it| it.ends_with("charts"))?.parent().filter(is_package)?.to_owned())
    };
    let mut spec = ReleaseSpec { package: nearest.display().to_string(), ..Default::default() };
    if in_package(&spec, &document.path).is_some() {
        let outermost = std::iter::successors(Some(nearest.to_owned()), |it| parent(&it.as_path())).last()?;
        spec.package = outermost.display().to_string();
    } else {
        let name = is_values_for(nearest, document, vfs).then(|| document.path.display().to_string())?;
        spec.values.layers.push(ValuesLayer::File(name));
    }
    Some(of_one(spec, vfs))
}

/// By its name, its directory, or a key that it shares with the defaults.
fn is_values_for(package: &Path, document: &OpenDocument, vfs: &dyn Vfs) -> bool {
    let top_keys = |text: &str| -> HashSet<String> {
        let lines = text.lines().filter(|line| line.starts_with(char::is_alphabetic));
        lines.filter_map(|line| Some(line.split_once(':')?.0.to_owned())).collect()
    };
    let (own, below) = (top_keys(&document.text), document.path.strip_prefix(package).unwrap_or(&document.path));
    let is_named =
        below.to_string_lossy().contains("values") || below.starts_with("ci") || below.starts_with("examples");
    let shares_a_key =
        || vfs.source(&package.join("values.yaml")).is_ok_and(|it| !top_keys(it.text()).is_disjoint(&own));
    let is_other = (own.contains("apiVersion") && own.contains("kind")) || own.contains("suite");
    let is_yaml = document.path.extension().is_some_and(|it| it == "yaml" || it == "yml");
    is_yaml && !is_other && (is_named || (below.iter().count() == 1 && shares_a_key()))
}

fn as_manifest(document: &OpenDocument, vfs: &RecordingVfs) -> Option<FileUse> {
    let (text, is_file) = (&document.text, document.uri.as_str().starts_with("file:"));
    let has_key = |key: &str| {
        let starts = [format!("{key}:"), format!("\"{key}\":")];
        let is_flow = |line: &str| line.starts_with('{') || text.starts_with('{');
        text.lines().any(|line| starts.iter().any(|it| line.starts_with(it) || (is_flow(line) && line.contains(it))))
    };
    let is_template = text.lines().any(|line| line.trim_start().starts_with("{%") || line.starts_with("{{"));
    let is_for_kustomize = text.contains("apiVersion: kustomize.config.k8s.io/") || is_kustomize_patch(document, vfs);
    let is_checked = (is_manifest(document.file_name()) || !is_file) && !is_template && !is_for_kustomize;
    let spec = ReleaseSpec { package: document.path.display().to_string(), ..Default::default() };
    (is_checked && has_key("apiVersion") && has_key("kind")).then(|| of_one(spec, vfs))
}

/// A patch is only a part of an object.
fn is_kustomize_patch(document: &OpenDocument, vfs: &dyn Vfs) -> bool {
    document.path.ancestors().skip(1).take(2).any(|directory| {
        let file = vfs.source(&directory.join("kustomization.yaml"));
        let kustomization = file.and_then(|it| yaml::read_first(&it, Dialect::Manifest)).unwrap_or_default();
        let entries = ["patches", "patchesStrategicMerge"].into_iter().flat_map(|key| kustomization[key].items());
        let mut names = entries.filter_map(|entry| entry.as_str().or(entry["path"].as_str()));
        names.any(|name| join_lexically(directory, name) == document.path)
    })
}

fn is_helmfile_by_name(document: &OpenDocument, vfs: &dyn Vfs) -> bool {
    document.file_name().contains("helmfile") && helmfile::is_helmfile(&document.path, vfs)
}

fn has_line(document: &OpenDocument, wanted: &str) -> bool {
    document.text.lines().any(|line| line.trim_end() == wanted)
}

fn of_one(spec: ReleaseSpec, vfs: &dyn Vfs) -> FileUse {
    let (key, mut found) = (format!("{} {:?}", spec.package, spec.values.layers), Diagnostics::new());
    let mut project = Project::of_one(ReleaseSpec { name: RELEASE_NAME.into(), ..spec }, Default::default());
    projects::prepare(&mut project, vfs, &mut found);
    FileUse { key, variant: String::new(), format: None, environments: vec![(project, found)], may_download: true }
}
