//! Renders a chart without a cluster, and keeps `helm template`'s list of APIs from misleading it.
//!
//! That list names no kinds, lacks groups that every server has, and holds versions that none has any more.

use std::collections::HashSet;

use super::Prepared;
use crate::check::Catalog;
use crate::diagnostic::{Diagnostic, Diagnostics, Text};
use crate::object::KubeVersion;
use crate::package::Package;
use crate::render::{Context, Host, Rendered};
use crate::schema::builtin::BuiltIn;

impl Prepared {
    /// Helm's list comes first, so that the output equals Helm's wherever a server would take that.
    /// `context` is left as it was for the render that is returned.
    pub(super) fn render_offline(&self, context: &mut Context, host: &dyn Host, found: &mut Diagnostics) -> Rendered {
        let rendered = self.render(context, host, found);
        let version = context.capabilities.kube_version();
        if !matches!(self.package, Package::Chart(_)) || version < KubeVersion::OLDEST {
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
        let cured = unserved.iter().find(|error| !remaining.contains(&error.message));
        let message = format!("the chart was given the APIs of Kubernetes {version}, not those of `helm template`");
        let reason =
            format!("with Helm's list it chooses an API that is not served: {}", cured.unwrap_or(first).message);
        found_again.push(Diagnostic::warning("real-api-versions", message).note(reason));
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
