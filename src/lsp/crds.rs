//! What a release is checked against besides its own objects: its `schemas`, and what the other releases lend.

use std::sync::Arc;

use plimsoll_check::Admission;
use plimsoll_check::schema::abridged::{KeptSchemas, abridge};
use plimsoll_core::diagnostic::Diagnostics;
use plimsoll_core::object::{Object, Secrets};
use plimsoll_render::package::Package;
use plimsoll_source::SourceOptions;

use super::cache::Cached;
use super::files::RecordingVfs;
use super::packages::{LoadOptions, has_unsaved_dependencies, put_off_dependencies, source_key};
use super::workspace::Workspace;
use crate::pipeline::{self, ReleaseSpec, offline};
use crate::project::{Project, ProjectRelease};

/// CRDs, and the objects that configure admission.
#[derive(Clone, Default)]
pub struct KnownSchemas {
    pub objects: Vec<Object>,
    pub found: Diagnostics,
    /// Keeps the CRDs' schemas known.
    kept: Vec<Arc<KeptSchemas>>,
}

impl KnownSchemas {
    fn new(mut objects: Vec<Object>, found: Diagnostics) -> Self {
        let kept = objects.iter_mut().filter_map(abridge).map(Arc::new).collect();
        Self { objects, found, kept }
    }

    pub fn add(&mut self, other: &Self) {
        self.objects.extend_from_slice(&other.objects);
        self.kept.extend_from_slice(&other.kept);
    }
}

impl Workspace {
    /// `None` if they are not downloaded yet.
    pub fn schemas_of(
        &self,
        spec: &ReleaseSpec,
        may_download: bool,
        user: &RecordingVfs,
    ) -> Option<Arc<Cached<KnownSchemas>>> {
        let (entries, source) = (spec.schemas.clone(), spec.source.clone());
        let key = format!("{entries:?} {}", source_key(&pipeline::schemas_options(&source)));
        let is_remote = entries.iter().any(|it| !pipeline::is_schemas_path(it) && it.to_string_lossy().contains("://"));
        let read = move |vfs: &RecordingVfs, _: Option<&KnownSchemas>| {
            let mut found = Diagnostics::new();
            let offline = SourceOptions { only_vendored: true, ..source };
            let try_read = |vfs: &RecordingVfs| {
                drop(pipeline::read_schemas(vfs, &entries, &offline, &[], &mut Diagnostics::new()))
            };
            let only_vendored = !may_download || has_unsaved_dependencies(vfs.files, try_read);
            let source = SourceOptions { only_vendored, ..offline };
            let objects = pipeline::read_schemas(vfs, &entries, &source, &[], &mut found);
            only_vendored.then(|| put_off_dependencies(&mut found, vfs));
            (is_remote && found.has_errors()).then(|| vfs.expire_on_save());
            KnownSchemas::new(objects, found)
        };
        match is_remote {
            true => self.schemas.get_soon(&key, may_download, user, read),
            false => Some(self.schemas.get(&key, "", user, read)),
        }
    }

    /// What a release brings for the others. It is rendered alone, and again only when it changes itself. If its values
    /// have a mistake, the package's defaults stand in. `None` if it is not downloaded yet.
    pub fn lent_by(
        &self,
        project_key: &str,
        project: &Project,
        release: &ProjectRelease,
        may_download: bool,
        user: &RecordingVfs,
    ) -> Option<Arc<Cached<KnownSchemas>>> {
        let spec = &release.spec;
        let kept = self.package(spec, LoadOptions { may_download, abridges_crds: true }, user)?;
        let key = format!("{project_key} {:?} {}", project.environment, release.key);
        let ReleaseSpec { name, namespace, values, crds, patches, offline_capabilities: capabilities, .. } = spec;
        let variant = format!("{} {name} {namespace:?} {values:?} {crds:?} {patches:?} {capabilities:?}", kept.id);
        Some(self.schemas.get(&key, &variant, user, |vfs, earlier| {
            let spec = ReleaseSpec {
                no_check: true,
                skip_crds: false,
                post_renderer: None,
                schemas: Vec::new(),
                ..spec.clone()
            };
            let plain = ReleaseSpec { values: Default::default(), patches: Vec::new(), ..spec.clone() };
            let render = |spec| lent_objects(spec, kept.value.last_good.as_ref()?, vfs);
            match (render(spec), earlier) {
                (Some((objects, true)), _) => KnownSchemas::new(objects, Diagnostics::new()),
                (_, Some(earlier)) if !earlier.objects.is_empty() => earlier.clone(),
                _ => KnownSchemas::new(render(plain).unwrap_or_default().0, Diagnostics::new()),
            }
        }))
    }
}

/// Also says whether every template could be rendered.
fn lent_objects(spec: ReleaseSpec, package: &Package, vfs: &RecordingVfs) -> Option<(Vec<Object>, bool)> {
    let (project, secrets, found) =
        (Project::of_one(spec, Default::default()), &mut Secrets::default(), &mut Diagnostics::new());
    let loaded = pipeline::project::load_with(&project, vfs, &|_, _| Some(package.clone()), secrets, found);
    let mut manifests = offline::render(&project, &loaded, Default::default(), secrets, found);
    let mut objects = package.native().map(|native| native.schemas.clone()).unwrap_or_default();
    objects.append(&mut manifests.releases.pop()?.objects);
    let policies = Vec::from_iter(objects.iter().filter(|object| Admission::is_policy(object)).cloned());
    objects.retain(|it| it.is_crd() || it.kind() == "MutatingWebhookConfiguration" || Admission::reads(it, &policies));
    Some((objects, manifests.is_complete))
}
