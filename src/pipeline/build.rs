//! The one way from a loaded release to its objects. `render`, `diff` and `apply` all take it.

mod cluster;
mod customize;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::time::Instant;

pub(super) use cluster::{Upcoming, empty_list, may_ask_for_apis};
use customize::Customized;
use plimsoll_check::{Catalog, CheckContext};
use plimsoll_core::budget;
use plimsoll_core::diagnostic::{Diagnostics, Result};
use plimsoll_core::object::{Object, ObjectId, Secrets, generated};
use plimsoll_core::yaml::Node;
use plimsoll_deploy::cluster::Preview;
use plimsoll_deploy::plan::Manifests;
use plimsoll_deploy::release::RenderedAs;
use plimsoll_gotemplate::{ApiQuestions, CachedHost, Lookup};
use plimsoll_render::RenderContext;
use plimsoll_render::package::Package;
use serde_json::json;
use tracing::debug;

use super::rerender::Rerender;
use super::trace::CheckedBuild;
use super::{LoadedRelease, check, schemas};
use crate::log;

/// What a release is built for.
#[derive(Clone, Copy)]
pub enum Destination<'a> {
    /// Files or standard output. An object that is also among the `earlier` ones is checked as an update.
    Offline { is_upgrade: bool, earlier: &'a [Object] },
    /// The same for one of several releases. The checks wait for [`Built::finish`].
    OfflineProject { is_upgrade: bool },
    /// One revision in a cluster, which is only read.
    Cluster { cluster: &'a Preview, namespace: &'a str, revision: u32, is_upgrade: bool },
}

pub struct Built<'a> {
    pub manifests: Manifests,
    /// False if a template failed, so that objects may be missing.
    pub is_complete: bool,
    /// The values that the user keeps encrypted, in the forms that the objects hold them.
    pub encrypted: Secrets,
    /// The objects from a chart's `crds/`.
    pub(super) untemplated: BTreeSet<ObjectId>,
    /// Each template, by its path, with the objects that it gave.
    pub(super) templates: Vec<(String, Vec<ObjectId>)>,
    pub provenance: Provenance<'a>,
}

/// What is kept of a build after its objects have gone into a plan.
pub struct Provenance<'a> {
    release: &'a LoadedRelease,
    context: RenderContext,
    host: CachedHost<'a>,
    customized: Customized<'a>,
    /// All that must not be shown of this build.
    pub secrets: Secrets,
    /// A chart's `NOTES.txt`, unless it is blank.
    pub notes: Option<String>,
}

impl Provenance<'_> {
    /// Moves diagnostics about the built objects to the values and patches that caused them.
    pub fn blame(&self, diagnostics: &mut Diagnostics) {
        self.customized.blame(self.release, &self.context, &self.host, None, diagnostics);
    }

    /// For rendering the package with other values, and all else the same.
    pub(super) fn rerender(&self) -> Rerender<'_> {
        Rerender::new(&self.release.package, &self.context, &self.host)
    }

    /// The same for an upgrade, in a cluster that `host` stands for.
    pub(super) fn rerender_as_upgrade<'h>(&'h self, host: &'h CachedHost<'_>) -> Rerender<'h> {
        let context = RenderContext { is_upgrade: true, revision: 2, ..self.context.clone() };
        Rerender::new(&self.release.package, &context, host)
    }

    /// The user's values.
    pub(super) fn values(&self) -> &Node {
        &self.release.values.node
    }

    /// The part of [`Self::blame`] that has to come before `--strict`.
    pub fn mark_notes(&self, diagnostics: &mut Diagnostics) {
        self.release.mark_notes(diagnostics);
    }

    pub(super) fn namespace(&self) -> &str {
        &self.context.namespace
    }

    /// What the templates have asked about the list of APIs. A Jinja template gets the list as plain data.
    pub(super) fn api_questions(&self) -> ApiQuestions {
        match &self.release.package {
            Package::Chart(_) => self.host.api_questions(),
            other => ApiQuestions { is_about_all: cluster::may_ask_for_apis(other), ..ApiQuestions::default() },
        }
    }

    /// What the templates have looked up, with the answers.
    pub(super) fn lookups(&self) -> Vec<(Lookup, Option<Node>)> {
        self.host.lookups()
    }
}

/// Renders a release and finds its secrets. The objects may be used only if no error was added to `diagnostics`.
///
/// Offline, the objects are checked here. For a cluster the plan runs the checks, since they need the live CRDs and
/// objects, and its caller then calls [`Provenance::blame`]. An `Err` means that the cluster could not be asked.
pub fn build<'a>(
    release: &'a LoadedRelease,
    destination: Destination<'a>,
    diagnostics: &mut Diagnostics,
) -> Result<Built<'a>> {
    build_among(release, destination, &Upcoming::default(), diagnostics)
}

/// [`build`] for one of several releases, whose templates see the cluster as the others will leave it.
pub(super) fn build_among<'a>(
    release: &'a LoadedRelease,
    destination: Destination<'a>,
    upcoming: &Upcoming,
    diagnostics: &mut Diagnostics,
) -> Result<Built<'a>> {
    let (mut context, host) = destination.context_and_host(release, upcoming)?;
    let (started, mut found) = (Instant::now(), Diagnostics::new());
    let mut rendered = match destination {
        Destination::Cluster { .. } => release.render_online(&mut context, &host, &mut found),
        _ => release.render_offline(&mut context, &host, &mut found),
    };
    let mut encrypted = release.encrypted(&rendered, &context, &host);
    let (mut secrets, mut customized) = (Secrets::default(), Customized::default());
    if release.is_customized() && !found.has_errors() {
        // A post-renderer may quote what it was given, or move it out of its Secret.
        secrets.add_from(&rendered.objects);
        let cluster = destination.cluster().or(release.schema_cluster.as_ref());
        customized = release.customize(&mut rendered, &context, cluster, &mut encrypted, &mut found)?;
    }
    release.spec.flux.iter().for_each(|flux| flux.finish(&mut rendered.objects));
    let is_complete = !found.has_errors();
    found.extend(release.lint_rules(&rendered.objects, &context));

    let mut objects = rendered.objects;
    secrets.extend(&encrypted);
    secrets.add_from(&objects);
    secrets.add_from(&rendered.tests);
    secrets.add_from_cluster(&host.secrets_read(), &objects);
    log::hide(&secrets);
    debug!("rendered revision {} in {:.1?}; objects: {}", context.revision, started.elapsed(), objects.len());

    let notes = rendered.notes.filter(|notes| !notes.trim().is_empty());
    let is_recorded = matches!(destination, Destination::Cluster { .. });
    let details = is_recorded.then(|| release.details(notes.as_deref(), rendered.tests, &secrets, &found));
    let provenance = Provenance { release, context, host, customized, secrets: secrets.clone(), notes };
    if let Destination::Offline { earlier, .. } = destination {
        budget::allow_for_objects(objects.len());
        diagnostics.extend(check::warn_of_old_server(release.stated_version()));
        let creates_namespace = release.spec.create_namespace;
        let how = OfflineContext { catalog: None, earlier, creates_namespace, is_checked: true };
        finish_offline(&provenance, &mut objects, is_complete, how, &mut found)?;
    }
    diagnostics.extend(found);

    let manifests = Manifests {
        objects,
        schemas: release.schemas.iter().filter(|object| object.is_crd()).cloned().collect(),
        rules: release.rules().to_vec(),
        readiness: release.rules.readiness.clone(),
        ignore: release.rules.ignore.clone(),
        secrets,
        package: release.label(),
        sees_revision: release.package.has_chart(),
        details,
        reused_revision: release.reused_revision,
    };
    Ok(Built {
        manifests,
        is_complete,
        encrypted,
        untemplated: rendered.untemplated,
        templates: rendered.templates,
        provenance,
    })
}

impl<'a> Destination<'a> {
    /// The same for another revision.
    pub(super) fn rendered_as(self, RenderedAs { revision, is_upgrade }: RenderedAs) -> Self {
        let Self::Cluster { cluster, namespace, .. } = self else { return self };
        Self::Cluster { cluster, namespace, revision, is_upgrade }
    }

    fn cluster(self) -> Option<&'a Preview> {
        if let Self::Cluster { cluster, .. } = self { Some(cluster) } else { None }
    }

    /// What templates are told, and what answers their `lookup`.
    fn context_and_host(self, release: &LoadedRelease, upcoming: &Upcoming) -> Result<(RenderContext, CachedHost<'a>)> {
        let spec = &release.spec;
        let context = |namespace: &str, capabilities, revision: u32, is_upgrade| RenderContext {
            release: spec.name.as_str().into(),
            namespace: namespace.into(),
            capabilities,
            is_upgrade,
            revision: revision.into(),
            skip_schema: spec.no_check,
        };
        Ok(match self {
            Self::Offline { is_upgrade, .. } => {
                let namespace = spec.namespace.as_deref().unwrap_or("default");
                (context(namespace, spec.offline_capabilities.clone(), 1, is_upgrade), CachedHost::offline())
            }
            Self::OfflineProject { is_upgrade } => {
                let (namespace, mut capabilities) = (spec.namespace.as_deref(), spec.offline_capabilities.clone());
                capabilities.api_versions.extend(upcoming.added_apis.iter().cloned());
                (context(namespace.unwrap_or("default"), capabilities, 1, is_upgrade), CachedHost::offline())
            }
            Self::Cluster { cluster, namespace, revision, is_upgrade } => {
                let capabilities = cluster::capabilities(cluster, &release.package, upcoming)?;
                (context(namespace, capabilities, revision, is_upgrade), cluster::host(cluster, upcoming))
            }
        })
    }
}

/// What an offline build needs to know of the world around its release.
pub(super) struct OfflineContext<'a> {
    /// That of all releases; `None` if there are no others.
    pub catalog: Option<&'a Catalog>,
    /// An object that is also among these is checked as an update.
    pub earlier: &'a [Object],
    pub creates_namespace: bool,
    pub is_checked: bool,
}

impl Built<'_> {
    /// Completes a build for [`Destination::OfflineProject`]. `found` holds what that build has added.
    pub(super) fn finish(&mut self, how: OfflineContext<'_>, found: &mut Diagnostics) {
        let finished = finish_offline(&self.provenance, &mut self.manifests.objects, self.is_complete, how, found);
        found.accept(finished);
    }
}

/// Does what a plan would do with a cluster: gives the objects their namespace, checks them, and traces the mistakes.
fn finish_offline(
    provenance: &Provenance<'_>,
    objects: &mut Vec<Object>,
    is_complete: bool,
    OfflineContext { catalog, earlier, creates_namespace, is_checked }: OfflineContext<'_>,
    found: &mut Diagnostics,
) -> Result<()> {
    let (release, spec, started) = (provenance.release, &provenance.release.spec, Instant::now());
    found.extend(generated::refuse(objects).filter(|_| !spec.only_checks));
    let drop_hooks = |objects: &mut Vec<Object>| objects.retain(|object| !spec.no_hooks || object.hook().is_none());
    drop_hooks(objects);
    let own = || Cow::Owned(check::catalog(release.stated_version(), &release.schemas, objects));
    let mut catalog = catalog.map_or_else(own, Cow::Borrowed);
    if let Some(cluster) = &release.schema_cluster {
        schemas::add_cluster(cluster, catalog.to_mut(), objects, &provenance.context.namespace, found)?;
    }
    // Only a namespace that the user gave is written into the objects.
    let add_namespace = |objects: &mut Vec<Object>| {
        if let Some(namespace) = spec.namespace.as_ref().filter(|_| !spec.is_kustomization()) {
            set_namespaces(objects, namespace, creates_namespace, &catalog);
        }
    };
    add_namespace(objects);
    if is_checked && !spec.no_check {
        let namespace = Some(provenance.context.namespace.as_str());
        let context = CheckContext { rules: release.rules(), namespace, earlier, ..Default::default() };
        plimsoll_check::objects(objects, &catalog, &context, found);
        if !provenance.context.is_upgrade && earlier.is_empty() {
            found.extend(plimsoll_deploy::plan::hook_dependencies(objects, &provenance.context.namespace));
        }
        debug!("checked the objects in {:.1?}", started.elapsed());
    }
    if is_checked {
        let finish = |objects: &mut Vec<Object>| {
            drop_hooks(objects);
            add_namespace(objects);
        };
        // Otherwise another render would differ from this one in more than its values.
        let is_repeatable = is_complete && !release.is_customized() && release.crds.is_empty() && spec.flux.is_none();
        let checked = is_repeatable.then_some(CheckedBuild { objects, catalog: &catalog, finish: &finish });
        provenance.customized.blame(release, &provenance.context, &provenance.host, checked, found);
    }
    Ok(())
}

pub(super) fn set_namespaces(objects: &mut Vec<Object>, namespace: &str, create: bool, catalog: &Catalog) {
    for object in objects.iter_mut().filter(|object| object.namespace().is_none()) {
        if catalog.namespaced(object.api_version(), object.kind()) == Some(true) {
            object.set_namespace(namespace);
        }
    }
    if create && !objects.iter().any(|object| object.is("", "Namespace") && object.name() == namespace) {
        objects.push(Object {
            node: json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}).into(),
        });
    }
}
