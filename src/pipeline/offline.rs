//! `render`, `check` and `diff --against`, which build a project without a cluster.
//!
//! All releases are rendered first, selected or not. Each selected one is then checked against the CRDs of all.

mod compare;
mod earlier;
mod flux;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::{Mutex, PoisonError};

pub use compare::diff;
pub use earlier::EarlierRender;
use plimsoll_check::Catalog;
use plimsoll_core::diagnostic::{Diagnostics, Result};
use plimsoll_core::object::{KubeVersion, Object, Order, Secrets};
use plimsoll_core::parallel;
use plimsoll_deploy::order::{self, Member};

use super::build::{OfflineContext, set_namespaces};
use super::builds::{BuildInput, build_all};
use super::project::not_lent;
use super::{Built, Destination, LoadedRelease, check};
use crate::gitops::{Controller, ProjectManifests, ReleaseManifests};
use crate::project::{Project, UnreadPlaces};

#[derive(Clone, Copy, Default)]
pub struct OfflineOptions<'a> {
    pub is_upgrade: bool,
    /// Objects that are also in this render are checked as updates.
    pub earlier: Option<&'a EarlierRender>,
    /// Also judge the change from its CRDs to the new ones.
    pub compares_crds: bool,
    pub controller: Option<Controller>,
    /// The process ends after this, so the schemas need not be freed, which takes a while on one core.
    pub is_last: bool,
}

/// `loaded` has an entry for each of the project's releases. The result is whole and valid only if neither
/// loading nor this has added an error.
pub fn render(
    project: &Project,
    loaded: &[Option<LoadedRelease>],
    options: OfflineOptions<'_>,
    secrets: &mut Secrets,
    diagnostics: &mut Diagnostics,
) -> ProjectManifests {
    let mut attempts = render_all(loaded, options.is_upgrade, diagnostics);
    for (release, attempt) in project.releases.iter().zip(&mut attempts) {
        attempt.built.iter().for_each(|built| secrets.extend(&built.provenance.secrets));
        attempt.built.take_if(|built| !release.is_selected && !built.is_complete);
    }
    let versions = BTreeSet::from_iter(loaded.iter().flatten().map(LoadedRelease::stated_version));
    diagnostics.extend(versions.iter().filter_map(|version| check::warn_of_old_server(*version)));
    let catalogs = versions.into_iter().map(|version| (version, catalog(version, loaded, &mut attempts))).collect();
    check_all(project, loaded, &mut attempts, &catalogs, options);
    if options.is_last {
        std::mem::forget(catalogs);
    }
    let as_written = || (0..project.releases.len()).map(|index| Place { index, ..Place::default() }).collect();
    let places = diagnostics.accept(order_releases(project, &mut attempts)).unwrap_or_else(as_written);
    if project.flux.is_some() {
        flux::review(project, &mut attempts);
    }

    let unread = UnreadPlaces::of(attempts.iter().map(|attempt| &attempt.found));
    let (mut releases, mut is_complete) = (Vec::new(), true);
    for (release, RenderAttempt { built, mut found }) in project.releases.iter().zip(attempts) {
        let has_failed = built.as_ref().is_none_or(|built| !built.is_complete);
        is_complete &= !release.is_selected || !has_failed;
        release.shared_values.drop_false_alarms(&mut found, &unread);
        let (mut objects, templates, encrypted) =
            built.map(|it| (it.manifests.objects, it.templates, it.encrypted)).unwrap_or_default();
        let order = Order::new(&objects);
        order.sort(&mut objects);
        if let Some(controller) = options.controller {
            controller.annotate(&mut objects, &order, &mut found);
        }
        objects.retain(|object| !release.spec.skip_crds || !object.is_crd());
        release.attribute(project, &mut found);
        match release.is_selected {
            true => diagnostics.extend(found),
            false => diagnostics.extend(not_lent(release, &found)),
        }
        let (key, name, namespace) = (release.key.clone(), release.spec.name.clone(), release.spec.namespace.clone());
        let is_selected = release.is_selected;
        releases.push(ReleaseManifests {
            key,
            name,
            namespace,
            is_selected,
            has_failed,
            objects,
            order,
            templates,
            encrypted,
            ..Default::default()
        });
    }
    let take = |place: Place| {
        let Place { index, after, goes_ahead } = place;
        ReleaseManifests { after, goes_ahead, ..std::mem::take(&mut releases[index]) }
    };
    let mut manifests = ProjectManifests {
        releases: places.into_iter().map(take).collect(),
        is_single: project.is_single(),
        is_filtered: project.is_filtered,
        is_complete,
    };
    options.controller.inspect(|controller| controller.order_releases(&mut manifests));
    if let Some(earlier) = options.earlier.filter(|_| options.compares_crds && is_complete && !project.is_filtered) {
        plimsoll_check::upgrade(&earlier.crds_gone_from(&manifests), &[], diagnostics);
    }
    manifests
}

#[derive(Default)]
struct RenderAttempt<'a> {
    built: Option<Built<'a>>,
    found: Diagnostics,
}

impl RenderAttempt<'_> {
    fn objects(&self) -> &[Object] {
        self.built.as_ref().map_or(&[], |built| &built.manifests.objects)
    }
}

/// One for each of `loaded`.
fn render_all<'a>(
    loaded: &'a [Option<LoadedRelease>],
    is_upgrade: bool,
    diagnostics: &mut Diagnostics,
) -> Vec<RenderAttempt<'a>> {
    let destination = Destination::OfflineProject { is_upgrade };
    let inputs =
        Vec::from_iter(loaded.iter().flatten().map(|loaded| BuildInput { loaded, destination, is_seen: true }));
    let mut builds = diagnostics.accept(build_all(None, &inputs)).into_iter().flatten();
    let attempt = |release: &Option<LoadedRelease>| {
        let build = release.as_ref().and_then(|_| builds.next())?;
        Some(RenderAttempt { built: Some(build.built), found: build.diagnostics })
    };
    loaded.iter().map(attempt).map(Option::unwrap_or_default).collect()
}

/// Gives every release's objects their namespace, and checks those of the selected ones.
fn check_all(
    project: &Project,
    loaded: &[Option<LoadedRelease>],
    attempts: &mut [RenderAttempt<'_>],
    catalogs: &BTreeMap<Option<KubeVersion>, Catalog>,
    options: OfflineOptions<'_>,
) {
    let shipped = attempts.iter().flat_map(RenderAttempt::objects).filter(|object| object.is("", "Namespace"));
    let mut namespaces: HashSet<String> = shipped.map(|namespace| namespace.name().into()).collect();
    let mut work = Vec::new();
    for ((release, loaded), attempt) in project.releases.iter().zip(loaded).zip(attempts) {
        let version = loaded.as_ref().and_then(LoadedRelease::stated_version);
        // Of the releases that ask for one namespace, the first gets it.
        let wanted = release
            .spec
            .namespace
            .clone()
            .filter(|_| release.spec.create_namespace && !release.omits_namespace && attempt.built.is_some());
        work.push((
            release,
            version,
            wanted.is_some_and(|namespace| namespaces.insert(namespace)),
            Mutex::new(attempt),
        ));
    }
    parallel::map(&work, |(release, version, creates_namespace, attempt)| {
        let mut attempt = attempt.lock().unwrap_or_else(PoisonError::into_inner);
        let RenderAttempt { built: Some(built), found } = &mut **attempt else { return };
        let earlier = options.earlier.filter(|_| release.is_selected);
        let earlier = earlier.map(|it| it.versions_of(&built.manifests.objects, release)).unwrap_or_default();
        let (catalog, creates_namespace) = (catalogs.get(version), *creates_namespace);
        built.finish(
            OfflineContext { catalog, earlier: &earlier, creates_namespace, is_checked: release.is_selected },
            found,
        );
        if options.compares_crds {
            plimsoll_check::upgrade(&earlier, &built.manifests.objects, found);
        }
    });
}

/// What a server of this version will know once all releases are applied.
fn catalog(
    version: Option<KubeVersion>,
    loaded: &[Option<LoadedRelease>],
    attempts: &mut [RenderAttempt<'_>],
) -> Catalog {
    // The later of two CRDs wins, and only the winner is worth parsing.
    let (mut crds, mut seen) = (known_objects(loaded, attempts), HashSet::new());
    crds.reverse();
    crds.retain(|&object| object.is_crd() && seen.insert(object.name()));
    let mut catalog = Catalog::new(version);
    catalog.add_all(crds);
    // Admission tells the LimitRanges and parameters of two releases apart by their namespaces.
    for (release, attempt) in loaded.iter().zip(&mut *attempts).filter(|_| loaded.len() > 1) {
        let namespace =
            release.as_ref().filter(|it| !it.spec.is_kustomization()).and_then(|it| it.spec.namespace.as_deref());
        if let Some((built, namespace)) = attempt.built.as_mut().zip(namespace) {
            set_namespaces(&mut built.manifests.objects, namespace, false, &catalog);
        }
    }
    catalog.add_all(known_objects(loaded, attempts).into_iter().filter(|object| !object.is_crd()));
    catalog
}

/// The schemas, then the objects of the releases that skip their CRDs, then the rest.
fn known_objects<'a>(loaded: &'a [Option<LoadedRelease>], attempts: &'a [RenderAttempt<'_>]) -> Vec<&'a Object> {
    let mut releases =
        Vec::from_iter(loaded.iter().zip(attempts).filter_map(|(it, attempt)| Some((it.as_ref()?, attempt))));
    let mut known = Vec::from_iter(releases.iter().flat_map(|&(release, _)| &release.schemas));
    releases.sort_by_key(|(release, _)| !release.spec.skip_crds);
    for (release, attempt) in releases {
        known.extend(attempt.objects().iter().filter(|object| !release.spec.no_hooks || object.hook().is_none()));
    }
    known
}

/// Where a release stands in the apply order.
#[derive(Default)]
struct Place {
    /// In the project.
    index: usize,
    after: Vec<usize>,
    goes_ahead: bool,
}

/// Also refuses an object that two releases hold.
fn order_releases(project: &Project, attempts: &mut [RenderAttempt<'_>]) -> Result<Vec<Place>> {
    if project.is_single() {
        return Ok(vec![Place::default()]);
    }
    let (ids, mut members) = (project.offline_ids()?, Vec::new());
    for ((release, (id, needs)), attempt) in project.releases.iter().zip(&ids).zip(&*attempts) {
        let applied = attempt.objects().iter().filter(|object| !release.spec.skip_crds || !object.is_crd());
        members.push(Member::new(id, needs, applied));
    }
    let (order, held_twice) = (order::order(&members).map_err(|(_, cycle)| cycle)?, order::held_twice(&members));
    let first_selected = project.releases.iter().position(|release| release.is_selected);
    for (index, mut error) in held_twice {
        // The other holder may be selected, so the error counts even if this one is not.
        error.release = Some(project.releases[index].key.as_str().into());
        let reporter = first_selected.filter(|_| !project.releases[index].is_selected).unwrap_or(index);
        attempts[reporter].found.push(error);
    }
    let mut positions = vec![0; order.sequence.len()];
    order.sequence.iter().enumerate().for_each(|(position, index)| positions[*index] = position);
    let place = |&index: &usize| Place {
        index,
        after: order.after[index].iter().map(|predecessor| positions[predecessor.on]).collect(),
        goes_ahead: order.goes_ahead[index],
    };
    Ok(order.sequence.iter().map(place).collect())
}
