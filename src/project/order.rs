//! What can be said of the order of a project's releases before any is rendered.

use std::collections::HashMap;

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result};
use plimsoll_deploy::order::{self, Member, Needed};
use plimsoll_deploy::release::ReleaseId;

use super::{Need, Project, ProjectRelease};

impl Project {
    /// Each release's identity without a cluster, and those of the releases that it needs.
    pub fn offline_ids(&self) -> Result<Vec<(ReleaseId, Vec<Needed>)>> {
        let id = |it: &ProjectRelease| {
            let id = ReleaseId::new(it.spec.namespace.as_deref().unwrap_or("default"), &it.spec.name);
            id.map_err(|error| {
                let namespace = it.written.namespace.as_ref().filter(|_| error.code == Code::InvalidNamespace);
                error.at(namespace.or(it.span.as_ref()))
            })
        };
        let needed = |need: &Need| Ok(Needed { release: id(&self.releases[need.release])?, span: need.span.clone() });
        self.releases.iter().map(|it| Ok((id(it)?, it.needs.iter().map(needed).collect::<Result<_>>()?))).collect()
    }

    /// Refuses two entries for one release, and a cycle of `needs`.
    pub fn check_order(&self, diagnostics: &mut Diagnostics) {
        let Some(ids) = diagnostics.accept(self.offline_ids()) else { return };
        let mut seen = HashMap::new();
        for (release, (id, _)) in self.releases.iter().zip(&ids) {
            if let Some(first) = seen.insert(id, release) {
                let message = format!("two releases in one namespace are named {}", release.spec.name);
                let error = Diagnostic::error(Code::ProjectFile, message).at(release.span.as_ref());
                diagnostics.push(error.related(first.span.as_ref(), "the other").help("rename one, or move it"));
            }
        }
        if seen.len() == ids.len() {
            let members = Vec::from_iter(ids.iter().map(|(id, needs)| Member::new(id, needs, [])));
            diagnostics.extend(order::order(&members).err().map(|(_, cycle)| cycle));
        }
    }
}
