//! Tells what the word at the cursor is about: a package's value, a field of a kind, or a key of a project.

use std::ops::Range;
use std::sync::Arc;

use lsp_types::Position;
use plimsoll_check::Catalog;
use plimsoll_core::diagnostic::{Path, PathStep};
use plimsoll_core::object::Object;
use plimsoll_render::describe::KeyOutline;
use plimsoll_render::package::Package;

use super::cache::Cached;
use super::crds::KnownSchemas;
use super::cursor::{WordRole, YamlCursor, values_reference};
use super::discovery::{FileUse, ProjectState, has_values_from, in_package, is_in};
use super::document::OpenDocument;
use super::files::RecordingVfs;
use super::packages::LoadOptions;
use super::projects::ProjectFormat;
use super::workspace::Workspace;
use crate::project::file::API_VERSION;
use crate::project::{Project, ProjectRelease};

pub struct CursorSubject {
    pub about: Described,
    /// From the top of what it is about: the map that a key is in, or the place of a value.
    pub path: Path,
    pub role: WordRole,
    pub word: Range<usize>,
    /// `None` in a template's action.
    pub cursor: Option<YamlCursor>,
}

pub enum Described {
    Values(Package, Arc<Cached<KeyOutline>>),
    /// The outline is there once the document has a known `apiVersion` and `kind`.
    Object(Box<Catalog>, Option<Box<KeyOutline>>),
    Project(ProjectFormat),
}

impl CursorSubject {
    /// The key that the cursor is on, or whose value it is on.
    pub fn key(&self, document: &OpenDocument) -> Path {
        let is_item = self.role == WordRole::Bare && matches!(self.path.steps().last(), Some(PathStep::Index(_)));
        match self.role == WordRole::Value || is_item {
            true => self.path.clone(),
            false => self.path.join(&document.text[self.word.clone()]),
        }
    }
}

struct SubjectFinder<'a> {
    workspace: &'a Workspace,
    document: &'a OpenDocument,
    uses: Vec<FileUse>,
    vfs: RecordingVfs,
}

type Member<'a> = (&'a FileUse, &'a Project, &'a ProjectRelease);

impl Workspace {
    pub fn subject(&self, document: &OpenDocument, position: Position) -> Option<CursorSubject> {
        let (offset, vfs) = (document.offset(position), RecordingVfs::new(self.files));
        let uses = self.uses(document, ProjectState::LastGood, &vfs);
        let finder = SubjectFinder { workspace: self, document, uses, vfs };
        if let Some((path, word)) = values_reference(&document.text, offset) {
            let (member, below) =
                finder.members().find_map(|it| Some((it, in_package(&it.2.spec, &document.path)?)))?;
            let path = subchart_prefix(below).concat(&path);
            return Some(CursorSubject {
                about: finder.values(member)?,
                path,
                role: WordRole::Key,
                word,
                cursor: None,
            });
        }
        let cursor = YamlCursor::at(&document.text, offset)?;
        let (about, path) = finder.find(&cursor)?;
        Some(CursorSubject { about, path, role: cursor.role, word: cursor.word.clone(), cursor: Some(cursor) })
    }
}

impl SubjectFinder<'_> {
    fn members(&self) -> impl Iterator<Item = Member<'_>> {
        let projects = self.uses.iter().flat_map(|used| used.environments.iter().map(move |(it, _)| (used, it)));
        projects.flat_map(|(used, project)| project.selected().map(move |release| (used, project, release)))
    }

    fn find(&self, cursor: &YamlCursor) -> Option<(Described, Path)> {
        let (file, steps) = (&self.document.path, cursor.path.steps());
        let below = |depth: usize| Path::from_iter(steps.iter().skip(depth).cloned());
        let beside = |depth: usize, keys: &str| {
            cursor.value_at(&Path::from_iter(steps.iter().take(depth).cloned()).concat(&Path::parse(keys)))
        };
        let keys = Vec::from_iter(steps.iter().map(|it| if let PathStep::Key(key) = it { key.as_str() } else { "[]" }));
        let format = self.project_format();
        let named = |name: &str| self.members().find(|(_, _, it)| it.key == name || it.spec.name == name);
        let (member, depth) = match (format, &keys[..]) {
            (Some(ProjectFormat::Own), ["releases", key, "values", "[]", ..]) => (named(key), 4),
            (Some(ProjectFormat::Own), ["releases", key, "environments", _, "values", "[]", ..]) => (named(key), 6),
            (Some(ProjectFormat::Helmfile), ["releases", "[]", "values", "[]", ..]) => (named(beside(2, "name")?), 4),
            (Some(format), _) => return Some((Described::Project(format), below(0))),
            (None, ["spec", "values", ..]) if beside(0, "kind") == Some("HelmRelease") => {
                let name = beside(0, "metadata.name");
                let is_named = |it: &ProjectRelease| it.span.as_ref().map(|span| span.text().trim_matches('"')) == name;
                let all = self.uses.iter().flat_map(|used| used.environments.iter().map(move |(it, _)| (used, it)));
                let mut all =
                    all.flat_map(|(used, project)| project.releases.iter().map(move |it| (used, project, it)));
                (all.find(|(_, _, it)| !it.spec.is_kustomization() && is_named(it)), 2)
            }
            (None, _) => {
                let defaults = |it: Member<'_>| in_package(&it.2.spec, file).filter(|path| is_defaults(path));
                if let Some((member, path)) = self.members().find_map(|it| Some((it, defaults(it)?))) {
                    return Some((self.values(member)?, subchart_prefix(path).concat(&cursor.path)));
                }
                let is_object = beside(0, "apiVersion").is_some() && beside(0, "kind").is_some();
                match self.members().find(|(_, _, release)| !is_object && has_values_from(release, file)) {
                    Some(member) => (Some(member), 0),
                    None => {
                        // An entry of Kustomize's `patches`, or an object at the top.
                        let patch = keys.iter().position(|key| *key == "patch");
                        let patch = patch.filter(|depth| beside(*depth, "target.kind").is_some());
                        let kind = patch.map_or(beside(0, "kind"), |depth| beside(depth, "target.kind"));
                        let depth = patch.map_or(0, |depth| depth + 1);
                        return Some((self.object(beside(depth, "apiVersion"), kind, patch.is_some())?, below(depth)));
                    }
                }
            }
        };
        Some((self.values(member?)?, below(depth)))
    }

    /// If the document is a project's own file.
    fn project_format(&self) -> Option<ProjectFormat> {
        let file = &self.document.path;
        let declares = |used: &&FileUse| {
            let mut releases = used.environments.iter().flat_map(|(project, _)| &project.releases);
            file.starts_with(super::document::real_path(used.key.as_ref()))
                || releases.any(|release| release.span.as_ref().is_some_and(|span| is_in(span, file)))
        };
        self.uses.iter().filter(declares).find_map(|used| used.format.filter(|it| *it != ProjectFormat::Flux))
    }

    fn values(&self, member @ (used, _, release): Member<'_>) -> Option<Described> {
        let options = LoadOptions { may_download: used.may_download, abridges_crds: true };
        let kept = self.workspace.package(&release.spec, options, &self.vfs)?;
        let (package, schemas) = (kept.value.last_good.clone()?, self.schemas(Some(member)));
        let variant = format!("{} {:?}", kept.id, Vec::from_iter(schemas.objects.iter().map(Object::name)));
        let (key, vfs) = (format!("{} {}", used.key, release.key), &self.vfs);
        let outline = self.workspace.outlines.get(&key, &variant, vfs, |vfs, _| {
            // The variant has only the names of the CRDs.
            vfs.expire_on_save();
            KeyOutline::of_values(&package, &catalog(Some(member), &schemas))
        });
        Some(Described::Values(package, outline))
    }

    /// A patch's target need not have an API version.
    fn object(&self, api_version: Option<&str>, kind: Option<&str>, is_target: bool) -> Option<Described> {
        let member = self.members().next();
        let is_of_kubernetes =
            member.is_some() || api_version.is_some() || self.document.text.trim().lines().count() < 2;
        let is_metadata = api_version.is_some_and(|it| it == API_VERSION || it.starts_with("kustomize.config.k8s.io/"))
            || self.document.file_name() == "Chart.yaml";
        if !is_of_kubernetes || is_metadata {
            return None;
        }
        let catalog = catalog(member, &self.schemas(member));
        let guessed = catalog.kinds().into_iter().find(|(_, own)| is_target && Some(own.as_str()) == kind);
        let api_version = api_version.or(guessed.as_ref().map(|(api_version, _)| api_version.as_str()));
        let outline = api_version.zip(kind).and_then(|(version, kind)| KeyOutline::of_kind(&catalog, version, kind));
        Some(Described::Object(catalog.into(), outline.map(Box::new)))
    }

    /// Those of the release, and of all releases beside it.
    fn schemas(&self, member: Option<Member<'_>>) -> KnownSchemas {
        let mut all = KnownSchemas::default();
        let Some((used, project, release)) = member else { return all };
        let (workspace, vfs) = (self.workspace, &self.vfs);
        workspace.schemas_of(&release.spec, used.may_download, vfs).inspect(|it| all.add(&it.value));
        for release in &project.releases {
            let shipped = release.spec.flux.iter().flat_map(|flux| flux.objects.iter().flatten());
            all.objects.extend(shipped.filter(|object| object.is_crd()).cloned());
            if !release.spec.is_kustomization() {
                workspace.lent_by(&used.key, project, release, used.may_download, vfs).inspect(|it| all.add(&it.value));
            }
        }
        all
    }
}

fn catalog(member: Option<Member<'_>>, schemas: &KnownSchemas) -> Catalog {
    let capabilities = member.map(|(_, _, release)| &release.spec.offline_capabilities);
    let mut catalog = Catalog::new(capabilities.filter(|it| it.version.is_some()).map(|it| it.kube_version()));
    catalog.add_all(schemas.objects.iter().filter(|object| object.is_crd()));
    catalog
}

/// Whether a path in a package is its `values.yaml`, or that of a subchart.
fn is_defaults(path: &std::path::Path) -> bool {
    path.ends_with("values.yaml") && path.iter().count() == 2 * subchart_prefix(path).steps().len() + 1
}

/// Where the values of the subchart start that a path in a chart leads into.
fn subchart_prefix(path: &std::path::Path) -> Path {
    let names = Vec::from_iter(path.iter().filter_map(|name| name.to_str()));
    names.chunks_exact(2).take_while(|pair| pair[0] == "charts").map(|pair| pair[1]).collect()
}
