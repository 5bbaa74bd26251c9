//! `upgrade-report`: what another version of a package does to one user's release, without a cluster.

mod as_upgrade;
mod keys;
pub mod locked;

use std::collections::HashSet;

pub use keys::StoppedValue;
use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Path, Result};
use plimsoll_core::object::{Object, ObjectId, Secrets};
use plimsoll_core::vfs::Vfs;
use plimsoll_core::yaml::{Map, Node};
use plimsoll_deploy::plan::is_hook;
use plimsoll_render::package::Package;
use plimsoll_render::values::{ChangedDefault, ValueReads, changed_defaults, merge};

use super::rerender::Rerender;
use super::{Built, Destination, LoadedRelease, ReleaseSpec, build};

#[derive(Default)]
pub struct UpgradeReport {
    /// The names and versions of the two packages.
    pub from: String,
    pub to: String,
    pub stopped_values: Vec<StoppedValue>,
    pub changed_defaults: Vec<ChangedDefault>,
    /// What the new CRDs do to stored objects.
    pub crds: Diagnostics,
    pub immutable: Diagnostics,
    /// Other errors that only the new version has with these values.
    pub errors: Diagnostics,
    /// The objects that leave the release, each with the reason if it stays in the cluster.
    pub removed: Vec<(ObjectId, Option<&'static str>)>,
    /// The new version could not be rendered, so nothing is known of its objects.
    pub is_partial: bool,
    pub secrets: Secrets,
}

impl UpgradeReport {
    /// Whether the upgrade would be refused, or would silently ignore a value.
    pub fn needs_attention(&self) -> bool {
        let lists = [&self.crds, &self.immutable, &self.errors];
        !self.stopped_values.is_empty() || lists.into_iter().any(Diagnostics::has_errors)
    }
}

/// Compares the package of `old` with that of `new`, under the values of `new`. `None` comes with an error.
pub fn report(mut old: ReleaseSpec, new: ReleaseSpec, vfs: &dyn Vfs, found: &mut Diagnostics) -> Option<UpgradeReport> {
    // Standard input and sops are read once. CRDs from `--crds` are a part of the upgrade.
    (old.values, old.crds) = Default::default();
    let mut problems = Diagnostics::new();
    let [old, new] = [old, new].map(|spec| {
        LoadedRelease::load(ReleaseSpec { only_checks: true, no_hooks: false, ..spec }, vfs, &mut problems)
    });
    let has_failed = problems.has_errors();
    found.extend(problems);
    let (mut old, new) = old.zip(new).filter(|_| !has_failed)?;
    old.values = new.values.clone();
    let compared = compare(&old, &new, found);
    found.accept(compared).flatten()
}

fn compare(old: &LoadedRelease, new: &LoadedRelease, found: &mut Diagnostics) -> Result<Option<UpgradeReport>> {
    let (mut before, mut after) = (Diagnostics::new(), Diagnostics::new());
    let earlier = build(old, Destination::Offline { is_upgrade: false, earlier: &[] }, &mut before)?;
    if !earlier.is_complete {
        let note = |error: &Diagnostic| error.clone().note(format!("this is in the old package, {}", old.label()));
        found.extend(
            before.iter().filter(|it| it.is_error()).map(|error| earlier.provenance.secrets.hide_in(&note(error))),
        );
        return Ok(None);
    }
    let lasting = Vec::from_iter(earlier.manifests.objects.iter().filter(|object| !is_hook(object)).cloned());
    // As an install, like the old one, so that the two compare. What only an upgrade refuses is found further down.
    let later = build(new, Destination::Offline { is_upgrade: false, earlier: &lasting }, &mut after)?;

    let mut report =
        UpgradeReport { from: old.label(), to: new.label(), is_partial: !later.is_complete, ..Default::default() };
    report.secrets.extend(&earlier.provenance.secrets);
    report.secrets.extend(&later.provenance.secrets);
    let user = &new.values.node;
    let (old_side, new_side) = (Side::of(old, &earlier), Side::of(new, &later));
    report.stopped_values = keys::stopped(&old_side, &new_side, &after);
    let (was_read, is_read) = (|key: &Path| old_side.reads(key), |key: &Path| new_side.reads(key));
    report.changed_defaults = changed_defaults([&old_side.values, &new_side.values, user], &was_read, &is_read);

    let identity = |it: &Diagnostic| (it.code, it.object.clone(), it.field.clone());
    let known: HashSet<_> = before.iter().filter(|it| it.is_error() && it.object.is_some()).map(identity).collect();
    let errors = after.into_iter().filter(|it| it.is_error() && !known.contains(&identity(it)));
    let (immutable, errors): (Vec<_>, Vec<_>) = errors.partition(|error| error.code == Code::Immutable);
    (report.immutable, report.errors) = (Diagnostics::from_iter(immutable), Diagnostics::from_iter(errors));
    if later.is_complete {
        let objects = &later.manifests.objects;
        report.errors.extend(as_upgrade::errors(&earlier, &later, &lasting));
        if !new.spec.skip_crds {
            plimsoll_check::upgrade(&lasting, objects, &mut report.crds);
        }
        let staying: HashSet<_> = objects.iter().filter(|object| !is_hook(object)).map(Object::id).collect();
        let removed = lasting.iter().filter(|object| !object.is_crd() && !staying.contains(&object.id()));
        report.removed = removed.map(|object| (object.id(), object.reason_to_survive())).collect();
    }
    Ok(Some(report))
}

/// One of the two versions, with the user's values.
struct Side<'a> {
    release: &'a LoadedRelease,
    is_complete: bool,
    rerender: Rerender<'a>,
    /// Merged with its defaults.
    values: Node,
    /// `None` for a Jinja package, and for a chart that is too much work to follow.
    analysis: Option<ValueReads>,
}

impl<'a> Side<'a> {
    fn of(release: &'a LoadedRelease, built: &'a Built<'_>) -> Self {
        let user = &release.values.node;
        // With globals, the analysis follows every subchart, and not only those that the user gives values.
        let mut with_globals = Node::map([("global", Map::new())]);
        merge(&mut with_globals, user.clone());
        let analysis = match &release.package {
            Package::Chart(chart) => ValueReads::of(chart, &with_globals).or_else(|| ValueReads::of(chart, user)),
            _ => None,
        };
        let (is_complete, rerender) = (built.is_complete, built.provenance.rerender());
        Self { release, is_complete, rerender, values: release.package.values(user).unwrap_or_default(), analysis }
    }

    /// Without an analysis, a package is taken to read the keys that it has values for.
    fn reads(&self, key: &Path) -> bool {
        self.analysis.as_ref().map_or_else(|| self.values.at(key).is_some(), |analysis| analysis.reads(key))
    }
}
