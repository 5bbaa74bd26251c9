//! Makes a release of each Kustomization and each HelmRelease.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use plimsoll_core::diagnostic::{Advice, Code, Diagnostic, Diagnostics, Severity};
use plimsoll_core::object::Object;
use plimsoll_render::package::Digest;

use super::helm_release::HelmReleaseReader;
use super::inputs::{FluxName, KnownObjects, text};
use super::unknown::{PLACEHOLDER, replace_ciphertext};
use super::walk::{FluxReader, ReachedKustomization};
use super::{FluxRelease, keys};
use crate::project::{Need, Project, ProjectRelease};

const LONGEST_NAME: usize = 53;

impl FluxReader {
    pub fn assemble(
        &self,
        reached: Vec<ReachedKustomization>,
        known: &KnownObjects,
        project: &mut Project,
        found: &mut Diagnostics,
    ) {
        // The Kustomizations come first, so that each keeps its position.
        let (mut all, mut charts, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        for (index, mut it) in reached.into_iter().enumerate() {
            let helm_releases = it.objects.iter().filter(|object| object.is("helm.toolkit.fluxcd.io", "HelmRelease"));
            for declared in helm_releases.filter(|object| seen.insert(FluxName::of(object))) {
                match self.helm_release(declared, index, &it.declared, known) {
                    Ok(release) => charts.push((declared.clone(), release)),
                    Err(warnings) => it.found.extend(warnings),
                }
            }
            it.objects.iter_mut().for_each(replace_ciphertext);
            it.objects.iter_mut().for_each(Object::drop_server_fields);
            let mut release = named(&it.declared, &format!("{}.ks", it.declared.name()), &it.declared);
            release.spec.package = it.directory.unwrap_or_default().display().to_string();
            let flux = FluxRelease { objects: Some(it.objects), parent: it.parent, ..settings(&it.declared) };
            (release.spec.flux, release.problems) = (Some(Arc::new(flux)), it.found);
            all.push((it.declared, release));
        }
        let (declared, releases): (Vec<_>, Vec<_>) = all.into_iter().chain(charts).unzip();
        project.releases = releases;
        let keys = project.printed_keys();
        project.releases.iter_mut().zip(keys).for_each(|(release, key)| release.key = key);
        link(&declared, &seen, project);

        // What we go on without is said once for the project.
        let (mut said, mut places) = (HashSet::new(), HashSet::new());
        // One line of a patch may name a Secret in every namespace.
        let mut is_new = |it: &Diagnostic| {
            let place = it.span.as_ref().filter(|_| it.severity == Severity::Note);
            said.insert(it.message.clone()) && place.is_none_or(|span| places.insert(span.to_string()))
        };
        let is_general =
            |it: &mut Diagnostic| matches!(it.code, Code::NotRead | Code::NotInRepository) && !it.is_error();
        for release in &mut project.releases {
            found.extend(release.problems.extract_if(.., is_general).filter(&mut is_new));
        }
    }

    /// The `Err` says why it is left out.
    fn helm_release(
        &self,
        declared: &Object,
        parent: usize,
        kustomization: &Object,
        known: &KnownObjects,
    ) -> Result<ProjectRelease, Diagnostics> {
        let spec = &declared.node["spec"];
        if let Some(warning) = keys::other_cluster(spec) {
            return Err([warning].into_iter().collect());
        }
        let target = text(&spec["targetNamespace"]);
        let default = target.map_or(declared.name().into(), |namespace| format!("{namespace}-{}", declared.name()));
        let mut release = named(declared, text(&spec["releaseName"]).unwrap_or(&default), kustomization);
        release.spec.namespace = target.map(String::from).or(release.spec.namespace.take());
        release.written.namespace = spec["targetNamespace"].span.clone();
        let (mut flux, mut found) = (FluxRelease { parent: Some(parent), ..settings(declared) }, Diagnostics::new());
        HelmReleaseReader { reader: self, known, declared, release: &mut release, flux: &mut flux, found: &mut found }
            .read();
        let source = &release.spec.source;
        if source.repo.iter().chain(&source.version).chain([&release.spec.package]).any(|it| it.contains(PLACEHOLDER)) {
            let message = format!("the chart of {} is unknown, so it is left out", FluxName::of(declared));
            found.push(Diagnostic::warning(Code::NotInRepository, message).at(release.written.package.as_ref()));
            return Err(found);
        }
        (release.spec.flux, release.problems) = (Some(Arc::new(flux)), found);
        Ok(release)
    }
}

fn settings(declared: &Object) -> FluxRelease {
    FluxRelease { common_metadata: declared.node["spec"]["commonMetadata"].clone(), ..FluxRelease::default() }
}

fn named(declared: &Object, name: &str, kustomization: &Object) -> ProjectRelease {
    let mut release = ProjectRelease { span: declared.metadata()["name"].span.clone(), ..Default::default() };
    (release.spec.name, release.spec.namespace) = (shortened(name), Some(FluxName::of(declared).namespace));
    let own = declared.metadata()["labels"].fields().filter_map(|(key, value)| Some((key.as_str(), value.as_str()?)));
    let labels = own.chain([("kind", declared.kind()), ("kustomization", kustomization.name())]);
    release.labels = labels.map(|(key, value)| (key.into(), value.into())).collect();
    release
}

/// As helm-controller makes a name fit.
fn shortened(name: &str) -> String {
    match name.get(..40).filter(|_| name.len() > LONGEST_NAME) {
        Some(start) => format!("{start}-{}", Digest::of(name).short(12)),
        None => name.into(),
    }
}

/// Resolves each `dependsOn`. `helm_releases` also has those that were left out.
fn link(declared: &[Object], helm_releases: &HashSet<FluxName>, project: &mut Project) {
    let positions: HashMap<_, _> = declared.iter().enumerate().map(|(at, it)| (FluxName::of(it), at)).collect();
    for (object, release) in declared.iter().zip(&mut project.releases) {
        for entry in object.node["spec"]["dependsOn"].items().iter().filter(|it| it.as_map().is_some()) {
            let (name, span) = (FluxName::referred(entry, object), entry["name"].span.clone());
            match positions.get(&name) {
                Some(position) => release.needs.push(Need { release: *position, span }),
                None if helm_releases.contains(&name) || name.name.contains(PLACEHOLDER) => {}
                None => {
                    let of_kind = declared.iter().filter(|it| it.kind() == name.kind);
                    let help = match of_kind.clone().find(|it| it.name() == name.name) {
                        Some(other) => {
                            Some(format!("there is one in the namespace {}", FluxName::of(other).namespace).into())
                        }
                        None => Advice::spelling(&name.name, of_kind.map(Object::name)),
                    };
                    let message = format!("this waits for {name}, which no Kustomization brings");
                    let warning = Diagnostic::warning(Code::DependsOn, message).at(span.as_ref());
                    release.problems.push(warning.advise(help));
                }
            }
        }
    }
}
