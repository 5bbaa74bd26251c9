//! What the user changes between rendering and checking: first the patches, then the post-renderer.

use std::cell::LazyCell;
use std::collections::HashSet;

use plimsoll_check::{Catalog, CheckContext};
use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result};
use plimsoll_core::object::{HookEvent, Object, Secrets};
use plimsoll_deploy::cluster::Preview;
use plimsoll_gotemplate::Host;
use plimsoll_render::{RenderContext, Rendered};

use crate::pipeline::patches::AppliedPatches;
use crate::pipeline::post_render::PostRendered;
use crate::pipeline::trace::CheckedBuild;
use crate::pipeline::{LoadedRelease, check, schemas};

/// What was changed in one build.
#[derive(Default)]
pub struct Customized<'a> {
    patches: AppliedPatches<'a>,
    post_rendered: PostRendered,
}

impl LoadedRelease {
    pub(super) fn is_customized(&self) -> bool {
        !self.patches.is_empty() || self.spec.post_renderer.is_some()
    }

    /// `encrypted` follows the objects that are renamed. An `Err` means that the cluster could not be asked.
    pub(super) fn customize(
        &self,
        rendered: &mut Rendered,
        context: &RenderContext,
        cluster: Option<&Preview>,
        encrypted: &mut Secrets,
        diagnostics: &mut Diagnostics,
    ) -> Result<Customized<'_>> {
        let (objects, untemplated, mut done) = (&mut rendered.objects, &rendered.untemplated, Customized::default());
        let name = |object: &Object| (object.kind().to_owned(), object.name().to_owned());
        let names: HashSet<_> = objects.iter().map(name).collect();
        if !self.patches.is_empty() {
            let catalog = self.catalog_for_patches(objects, context, cluster)?;
            // A test's Pod needs a mirror or a security context as much as any other.
            let has_tests = !rendered.tests.is_empty();
            objects.append(&mut rendered.tests);
            done.patches = AppliedPatches::apply(&self.patches, objects, catalog, &context.namespace, diagnostics);
            let is_test = |it: &mut Object| has_tests && it.hook().is_some_and(|hook| hook.runs_on(HookEvent::Test));
            rendered.tests.extend(objects.extract_if(.., is_test));
        }
        if let Some(renderer) = self.spec.post_renderer.as_ref().filter(|_| !diagnostics.has_errors()) {
            // As in Helm 3, the program sees neither hooks nor a chart's `crds/`.
            let is_sent = |it: &Object| it.hook().is_none() && !untemplated.contains(&it.id()) && !self.overrides(it);
            let cache = &self.post_render_cache;
            done.post_rendered = PostRendered::run(renderer, cache, &self.package, objects, is_sent, diagnostics);
        }
        encrypted.add_renamed(objects.iter().filter(|it| !names.contains(&name(it))).map(|it| &it.node));
        diagnostics.extend(objects.iter().filter_map(|object| object.wave().err()));
        Ok(done)
    }

    pub(super) fn lint_rules(&self, objects: &[Object], context: &RenderContext) -> Vec<Diagnostic> {
        let catalog =
            LazyCell::new(|| check::catalog(Some(context.capabilities.kube_version()), &self.schemas, objects));
        let ignored = self.rules.ignore.iter().filter_map(|rule| rule.lint(objects, &catalog));
        ignored.chain(self.rules.lint_kinds(objects)).collect()
    }

    /// A custom resource's lists merge by the keys in its CRD, which may be only in the cluster. Without the right to
    /// read it there, they are replaced.
    fn catalog_for_patches(
        &self,
        objects: &[Object],
        context: &RenderContext,
        cluster: Option<&Preview>,
    ) -> Result<Catalog> {
        let mut catalog = check::catalog(Some(context.capabilities.kube_version()), &self.schemas, objects);
        match cluster.map(|cluster| schemas::live_crds(cluster, objects, &catalog)) {
            Some(Ok(crds)) => catalog.add_all(&crds),
            Some(Err(error)) if error.ends_the_run() => return Err(error.during("read the cluster's CRDs")),
            _ => {}
        }
        Ok(catalog)
    }
}

impl Customized<'_> {
    /// Moves diagnostics to the values and the patches that caused them.
    pub fn blame(
        &self,
        release: &LoadedRelease,
        context: &RenderContext,
        host: &dyn Host,
        checked: Option<CheckedBuild<'_>>,
        found: &mut Diagnostics,
    ) {
        let is_placed = |it: &mut Diagnostic| {
            matches!(it.code, Code::PatchFailed | Code::UnmatchedPatch | Code::PostRenderer | Code::RulesFile)
                || self.patches.holds(it)
                || self.post_rendered.has_changed(it)
        };
        let placed = Vec::from_iter(found.extract_if(.., is_placed));
        release.blame(context, host, &|objects| self.patches.repeat(objects), checked, found);
        let namespace = Some(context.namespace.as_str());
        self.patches.blame(&CheckContext { rules: release.rules(), namespace, ..Default::default() }, found);
        found.extend(placed);
    }
}
