//! Renders a chart again if the first list of APIs that it was given is wrong for the server.
//!
//! `helm template`'s list names no kinds, lacks groups that every server has, and holds versions that none has any
//! more. A cluster's list lacks what the chart's own `crds/` are about to add.

use std::collections::HashSet;

use plimsoll_check::Catalog;
use plimsoll_check::schema::builtin::BuiltIn;
use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Severity, Text};
use plimsoll_core::object::{KubeVersion, Object};
use plimsoll_gotemplate::Host;
use plimsoll_render::{RenderContext, Rendered};

use super::LoadedRelease;

impl LoadedRelease {
    /// Helm installs `crds/` before it renders, so a chart sees those APIs on a first install too.
    /// `context` is left as it was for the render that is returned.
    pub(super) fn render_online(
        &self,
        context: &mut RenderContext,
        host: &dyn Host,
        diagnostics: &mut Diagnostics,
    ) -> Rendered {
        let before = diagnostics.len();
        let rendered = self.render(context, host, diagnostics);
        if self.spec.skip_crds || !self.package.has_chart() {
            return rendered;
        }
        let known = &mut context.capabilities.api_versions;
        let count = known.len();
        let untemplated = rendered.objects.iter().filter(|it| it.is_crd() && rendered.untemplated.contains(&it.id()));
        known.extend(untemplated.chain(&self.crds).flat_map(defined_by));
        if known.len() == count {
            return rendered;
        }
        drop(rendered);
        diagnostics.truncate(before);
        self.render(context, host, diagnostics)
    }

    /// Helm's list comes first, so that the output equals Helm's wherever a server would take that.
    /// `context` is left as it was for the render that is returned.
    pub(super) fn render_offline(
        &self,
        context: &mut RenderContext,
        host: &dyn Host,
        found: &mut Diagnostics,
    ) -> Rendered {
        let rendered = self.render(context, host, found);
        let version = context.capabilities.kube_version();
        if !self.package.has_chart() || version < KubeVersion::OLDEST {
            return rendered;
        }
        let catalog = Catalog::new(Some(version));
        let unserved = catalog.unserved(&rendered.objects);
        let Some(first) = unserved.first() else { return rendered };

        let (mut real, mut found_again) = (context.clone(), Diagnostics::new());
        real.capabilities.api_versions.extend(served_by_default(version));
        real.capabilities.discovered = true;
        let again = self.render(&real, host, &mut found_again);
        let remaining = catalog.unserved(&again.objects);
        if found_again.has_errors() || remaining.len() >= unserved.len() {
            return rendered;
        }
        let remaining: HashSet<_> = remaining.iter().map(|error| &error.message).collect();
        let fixed = unserved.iter().find(|error| !remaining.contains(&error.message));
        let message = format!("the chart was given the APIs of Kubernetes {version}, not those of `helm template`");
        let reason =
            format!("with Helm's list it chooses an API that is not served: {}", fixed.unwrap_or(first).message);
        found_again.push(Diagnostic::new(Severity::Note, Code::RealApiVersions, message).note(reason));
        (*context, *found) = (real, found_again);
        again
    }
}

/// Entries such as `apps/v1` and `apps/v1/Deployment`.
fn served_by_default(version: KubeVersion) -> impl Iterator<Item = Text> {
    // Since 1.24 a new beta is off, unless it continues one that was on, as those of flow control did.
    let is_on = |kind: &BuiltIn| match kind.api_version {
        name if name.contains("alpha") => false,
        name if name.contains("beta") => *kind.served.start() == 0 || name.starts_with("flowcontrol."),
        _ => true,
    };
    let kinds = BuiltIn::all().iter().filter(move |kind| kind.served.contains(&version.minor) && is_on(kind));
    kinds.flat_map(|kind| [kind.api_version.into(), format!("{}/{}", kind.api_version, kind.kind).into()])
}

/// What discovery will list once the CRD is installed.
pub fn defined_by(crd: &Object) -> Vec<Text> {
    let spec = &crd.node["spec"];
    let [group, kind] = [&spec["group"], &spec["names"]["kind"]].map(|name| name.as_str().unwrap_or_default());
    let mut apis = Vec::new();
    for version in spec["versions"].items().iter().filter(|version| version["served"].as_bool() == Some(true)) {
        let api_version = format!("{group}/{}", version["name"].as_str().unwrap_or_default());
        let scale = (!version["subresources"]["scale"].is_null()).then_some("Scale");
        apis.extend([kind].into_iter().chain(scale).map(|kind| Text::from(format!("{api_version}/{kind}"))));
        apis.push(api_version.into());
    }
    apis
}
