//! The earlier render that `--against` names, and which release each of its objects belongs to.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use plimsoll_core::diagnostic::Diagnostics;
use plimsoll_core::object::{Object, ObjectId, Secrets};
use plimsoll_core::parallel;
use plimsoll_core::vfs::Vfs;

use crate::gitops::{self, Controller, ProjectManifests, flux};
use crate::pipeline::manifests::read_earlier;
use crate::project::{Project, ProjectRelease};

/// Stands for the release of an object that is gone, where the earlier render does not say whose it was.
const UNKNOWN_RELEASE: &str = "(removed)";

pub struct EarlierRender {
    objects: Vec<Object>,
    /// For each object, the release's directory that it was in, or nothing.
    directories: Vec<String>,
    positions: HashMap<ObjectId, usize>,
    is_single: bool,
    /// Going by its annotations.
    pub(super) controller: Option<Controller>,
    /// False if a part of it could not be read.
    pub(super) is_complete: bool,
}

impl EarlierRender {
    /// `path` is a file or a directory. It may also hold a directory for each of the project's environments.
    /// For a Flux repository it may be another checkout.
    pub fn read(
        project: &Project,
        path: &Path,
        vfs: &dyn Vfs,
        secrets: &mut Secrets,
        diagnostics: &mut Diagnostics,
    ) -> Self {
        let mut found = Diagnostics::new();
        let checkout = project.flux.as_ref().and_then(|cluster| cluster.in_checkout(path));
        let parts = match checkout {
            Some(_) => Vec::new(),
            None => gitops::find_releases(path, project.environment.as_deref()),
        };
        let read = parallel::map(&parts, |(_, path)| {
            let mut found = Diagnostics::new();
            (read_earlier(vfs, path, &mut found), found)
        });
        let (mut objects, mut directories, mut is_flux) = (Vec::new(), Vec::new(), false);
        for ((directory, _), (mut own, problems)) in parts.iter().zip(read) {
            is_flux |= own.extract_if(.., |object| project.flux.is_none() && flux::is_stage(object)).count() > 0;
            objects.append(&mut own);
            directories.resize(objects.len(), directory.clone());
            found.extend(problems);
        }
        let rendered =
            checkout.map(|it| super::flux::render_checkout(project, &it, vfs, secrets, diagnostics, &mut found));
        for mut release in rendered.and_then(|it| found.accept(it)).into_iter().flat_map(|it| it.releases) {
            objects.append(&mut release.objects);
            directories.resize(objects.len(), gitops::release_directory(&release.key));
        }
        secrets.add_from(&objects);
        let controller = if is_flux { Some(Controller::Flux) } else { Controller::detect(&objects) };
        let controller = controller.filter(|_| project.flux.is_none());
        let positions = objects.iter().enumerate().map(|(position, object)| (object.id(), position)).collect();
        let is_complete = !found.has_errors();
        diagnostics.extend(found);
        Self { objects, directories, positions, is_single: project.is_single(), controller, is_complete }
    }

    /// Holds the earlier version of each of `objects` that has one, whichever release it was in.
    pub(super) fn versions_of(&self, objects: &[Object], release: &ProjectRelease) -> Cow<'_, [Object]> {
        let is_wanted = |object: &&Object| !release.spec.skip_crds || !object.is_crd();
        if self.is_single && !release.spec.skip_crds {
            return Cow::Borrowed(&self.objects);
        }
        let positions = objects.iter().filter(is_wanted).filter_map(|object| {
            // An object that names no namespace is yet to be given the release's, if its kind has one.
            let position = |namespace| {
                self.positions.get(&ObjectId::new(object.api_version(), object.kind(), namespace, object.name()))
            };
            position(object.namespace().or(release.spec.namespace.as_deref())).or_else(|| position(None))
        });
        positions.map(|position| self.objects[*position].clone()).collect()
    }

    /// The CRDs that no release has any more.
    pub(super) fn crds_gone_from(&self, now: &ProjectManifests) -> Vec<Object> {
        let objects = now.releases.iter().flat_map(|release| &release.objects);
        let names: HashSet<&str> = objects.filter(|object| object.is_crd()).map(Object::name).collect();
        self.objects.iter().filter(|object| object.is_crd() && !names.contains(object.name())).cloned().collect()
    }

    /// The objects by the key of the release that holds them now, so that a move between releases is no change. One
    /// that is gone goes by the directory that it was in.
    pub(super) fn by_release(&self, now: &ProjectManifests) -> BTreeMap<String, Vec<Object>> {
        let mut by_release = BTreeMap::<String, Vec<Object>>::new();
        let mut held = HashSet::new();
        for release in &now.releases {
            let own = release.objects.iter().filter_map(|object| self.positions.get(&object.id()));
            let own = own.map(|position| &self.objects[*position]).inspect(|object| _ = held.insert(object.id()));
            by_release.insert(release.key.clone(), own.cloned().collect());
        }
        let keys: HashMap<_, _> = now.releases.iter().map(|it| (gitops::release_directory(&it.key), &it.key)).collect();
        for (object, directory) in self.objects.iter().zip(&self.directories).filter(|(it, _)| !held.contains(&it.id()))
        {
            let key = match (&now.releases[..], directory.as_str()) {
                ([only], _) if now.is_single => &only.key,
                ([only], "") => &only.key,
                (_, "") => UNKNOWN_RELEASE,
                _ => keys.get(directory).map_or(directory.as_str(), |key| key.as_str()),
            };
            by_release.entry(key.into()).or_default().push(object.clone());
        }
        by_release
    }
}
