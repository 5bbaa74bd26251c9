//! Renders a package for a cluster, and remembers enough to explain the result afterwards.

use std::sync::{Mutex, MutexGuard, PoisonError};

use plimsoll_core::diagnostic::Diagnostics;
use plimsoll_core::object::Secrets;
use plimsoll_gotemplate::CachedHost;
use plimsoll_render::package::Package;
use plimsoll_render::{RenderContext, Rendered};

use super::Prepared;
use super::deploy::{Desired, Situation, Target, lookup};

pub struct Renderer<'a> {
    prepared: &'a Prepared,
    target: Target<'a>,
    skip_schema: bool,
    last: Mutex<Option<Render<'a>>>,
}

struct Render<'a> {
    context: RenderContext,
    host: CachedHost<'a>,
    secrets: Secrets,
    notes: Option<String>,
}

impl<'a> Renderer<'a> {
    pub fn new(prepared: &'a Prepared, target: &Target<'a>, skip_schema: bool) -> Self {
        Self { prepared, target: *target, skip_schema, last: Mutex::default() }
    }

    /// `None` comes with at least one error.
    pub fn render(&self, situation: &Situation<'_>, diagnostics: &mut Diagnostics) -> Option<Desired> {
        let Prepared { package, schemas, .. } = self.prepared;
        let capabilities = match may_ask_for_apis(package) {
            true => diagnostics.accept(situation.capabilities())?,
            false => situation.version_only.clone(),
        };
        let mut context = RenderContext {
            release: self.target.release.into(),
            namespace: self.target.namespace.into(),
            capabilities,
            is_upgrade: situation.is_upgrade,
            revision: situation.revision.into(),
            skip_schema: self.skip_schema,
        };
        let cluster = self.target.cluster;
        let host = CachedHost::with_cluster(move |query| lookup(cluster, query));
        let rendered = self.prepared.render_online(&mut context, &host, diagnostics);
        let mut secrets = self.prepared.encrypted(&rendered, &context, &host);
        let Rendered { objects, notes, .. } = rendered;
        secrets.add_from(&objects);
        secrets.add_from_cluster(&host.secrets_read(), &objects);
        // A past revision is rendered only to see whether anything has changed.
        if self.last().as_ref().is_none_or(|last| last.context.revision <= context.revision) {
            *self.last() = Some(Render { context, host, secrets: secrets.clone(), notes });
        }

        let (rules, readiness) =
            package.native().map(|native| (native.rules.clone(), native.readiness.clone())).unwrap_or_default();
        let desired = Desired {
            objects,
            schemas: schemas.clone(),
            rules,
            readiness,
            secrets,
            package: self.prepared.label(),
            sees_revision: matches!(package, Package::Chart(_)),
        };
        Some(desired).filter(|_| !diagnostics.has_errors())
    }

    /// Moves diagnostics to the values that caused them.
    pub fn blame(&self, diagnostics: &mut Diagnostics) {
        if let Some(Render { context, host, .. }) = &*self.last() {
            self.prepared.blame(context, host, diagnostics);
        }
    }

    pub fn secrets(&self) -> Secrets {
        self.last().as_ref().map(|last| last.secrets.clone()).unwrap_or_default()
    }

    /// A chart's `NOTES.txt`.
    pub fn notes(&self) -> Option<String> {
        self.last().as_ref()?.notes.clone().filter(|notes| !notes.trim().is_empty())
    }

    fn last(&self) -> MutexGuard<'_, Option<Render<'a>>> {
        self.last.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Only then is every group discovered. A chart can reach `.Capabilities` without naming it; a Jinja template cannot.
fn may_ask_for_apis(package: &Package) -> bool {
    let Some(files) = package.native().map(|native| &native.files) else { return matches!(package, Package::Chart(_)) };
    let mut templates = files.under("templates").filter_map(|path| files.source(path).ok().flatten());
    templates.any(|template| template.text().contains("capabilities"))
}
