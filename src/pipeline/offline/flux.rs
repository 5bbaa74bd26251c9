//! What an offline run does differently for a Flux repository.

use std::collections::{HashMap, HashSet};
use std::iter::successors;
use std::path::Path;

use plimsoll_core::diagnostic::{Area, Code, Diagnostic, Diagnostics, Path as FieldPath, Result, Severity};
use plimsoll_core::object::{Object, Secrets};
use plimsoll_core::vfs::Vfs;
use plimsoll_source::{Disk, SourceOptions};

use super::RenderAttempt;
use crate::gitops::ProjectManifests;
use crate::pipeline;
use crate::project::{Project, flux};

/// Takes back the diagnostics that do not hold under Flux, and adds those that hold only there.
pub(super) fn review(project: &Project, attempts: &mut [RenderAttempt<'_>]) {
    for (release, RenderAttempt { built, found }) in project.releases.iter().zip(&mut *attempts) {
        let Some(built) = built else { continue };
        flux::drop_false_alarms(&release.spec, &built.manifests.objects, found);
        found.retain(|it| it.code != Code::NoSchema || !it.object.as_ref().is_some_and(|it| is_own(&it.api_version)));
        // The controllers take an object over from each other.
        for held_twice in found.iter_mut().filter(|it| it.code == Code::DuplicateObject && it.release.is_some()) {
            held_twice.severity = held_twice.severity.min(Severity::Warning);
        }
        if !built.is_complete && !found.has_errors() {
            let message = format!("{} cannot be rendered without its unknown values, so it is left out", release.key);
            found.push(Diagnostic::warning(Code::NotInRepository, message).at(release.span.as_ref()));
            (built.manifests.objects, built.is_complete) = (Vec::new(), true);
        }
    }
    for (index, warning) in unordered_crds(project, attempts) {
        attempts[index].found.push(warning);
    }
}

/// Flux's own kinds are in the cluster before it applies anything.
fn is_own(api_version: &str) -> bool {
    api_version
        .split('/')
        .next()
        .is_some_and(|group| group.ends_with(".fluxcd.io") || group == "fluxcd.controlplane.io")
}

/// A warning for each pair of Kustomizations of which one uses a CRD of the other, and does not wait for it.
fn unordered_crds(project: &Project, attempts: &[RenderAttempt<'_>]) -> Vec<(usize, Diagnostic)> {
    let releases = &project.releases;
    let parent = |index: &usize| releases[*index].spec.flux.as_ref()?.parent;
    let owner = |index: usize| parent(&index).filter(|_| !releases[index].spec.is_kustomization()).unwrap_or(index);
    let mut providers = HashMap::<_, Vec<usize>>::new();
    for (index, attempt) in attempts.iter().enumerate().filter(|(index, _)| !releases[*index].spec.skip_crds) {
        for spec in attempt.objects().iter().filter(|it| it.is_crd()).map(|crd| &crd.node["spec"]) {
            providers.entry((spec["group"].as_str(), spec["names"]["kind"].as_str())).or_default().push(index);
        }
    }
    let (mut warnings, mut pairs) = (Vec::new(), HashSet::new());
    for (user, attempt) in attempts.iter().enumerate() {
        // To wait for a Kustomization is also to wait for what it brings.
        let (mut earlier, mut awaited, mut next) = (HashSet::new(), HashSet::new(), vec![user]);
        while let Some(index) = next.pop() {
            if earlier.insert(index) {
                awaited.extend(releases[index].needs.iter().map(|need| need.release));
                next.extend(releases[index].needs.iter().map(|need| need.release).chain(parent(&index)));
            }
        }
        let is_ordered = |&provider: &usize| {
            earlier.contains(&owner(provider)) || successors(Some(provider), parent).any(|it| awaited.contains(&it))
        };
        for object in attempt.objects().iter().filter(|object| !is_own(object.api_version())) {
            let Some(all) = providers.get(&(Some(object.group()), Some(object.kind()))) else { continue };
            let Some(provider) = all.first().map(|first| owner(*first)) else { continue };
            if !all.iter().any(is_ordered) && pairs.insert((owner(user), provider)) {
                warnings.push((user, unordered(project, object, owner(user), provider)));
            }
        }
    }
    warnings
}

fn unordered(project: &Project, object: &Object, user: usize, provider: usize) -> Diagnostic {
    let (user, provider) = (&project.releases[user], &project.releases[provider]);
    let [own, other] = [user, provider].map(|it| it.label("kustomization").unwrap_or_default());
    let namespace = provider.spec.namespace.as_deref().unwrap_or_default();
    let message = format!("its CRD comes with the Kustomization {other}, and {own} does not wait for that");
    let warning = Diagnostic::warning(Code::DependsOn, message).related(user.span.as_ref(), "this applies it");
    let help = format!("add `{{name: {other}, namespace: {namespace}}}` to the dependsOn of {own}");
    object.blame(FieldPath::parse("kind"), warning.help(help))
}

/// Renders the same cluster in another checkout. Its mistakes are not this run's, which may well mend them.
pub(super) fn render_checkout(
    project: &Project,
    directory: &Path,
    vfs: &dyn Vfs,
    secrets: &mut Secrets,
    reported: &[Diagnostic],
    diagnostics: &mut Diagnostics,
) -> Result<ProjectManifests> {
    let (mut earlier, _) = flux::read(directory, &Disk, project.flux.as_ref().is_some_and(|it| it.allows_exec))?;
    secrets.extend(&earlier.secrets);
    let by_key: HashMap<_, _> = project.releases.iter().map(|it| (&it.key, &it.spec)).collect();
    for release in &mut earlier.releases {
        (release.is_selected, release.needs) = (true, Vec::new());
        // The command line says how both are fetched and rendered.
        let (spec, same) = (&mut release.spec, by_key.get(&release.key).copied());
        let Some(now) = same.or(project.releases.first().map(|it| &it.spec)) else { continue };
        (spec.offline_capabilities, spec.only_checks) = (now.offline_capabilities.clone(), now.only_checks);
        (spec.no_check, spec.source.timeout) = (true, now.source.timeout);
        spec.no_hooks |= project.releases.first().is_some_and(|it| it.spec.no_hooks);
        if (&spec.package, &spec.source.repo) == (&now.package, &now.source.repo) {
            spec.source = SourceOptions { version: spec.source.version.take(), ..now.source.clone() };
        }
    }
    let mut found = Diagnostics::new();
    let loaded = pipeline::project::load(&earlier, vfs, secrets, &mut found);
    let manifests = super::render(&earlier, &loaded, Default::default(), secrets, &mut found);
    // A chart that could not be fetched for this checkout either has been reported.
    let unfetched = |it: &&Diagnostic| it.code.area() == Area::Packages && it.is_error();
    let mut failed = HashSet::<_>::from_iter(reported.iter().filter(unfetched).map(|it| it.release.clone()));
    for error in found.iter().filter(|it| it.is_error() && failed.insert(it.release.clone())) {
        let name = error.release.as_deref().unwrap_or("a release");
        let message = format!("{name} cannot be rendered in {}, so its objects may show as new", directory.display());
        diagnostics.push(Diagnostic::warning(Code::NotLent, message).note(error.to_string()));
    }
    Ok(manifests)
}
