//! The order between the releases of a project, and the objects that two of them hold. Neither needs a cluster.
//!
//! `needs` is binding, and only it can make a cycle. What the objects imply is added to it, the strongest reason first,
//! and gives way where it would close one. The CRDs and namespaces at stake are then applied ahead of every release.

mod graph;
mod identity;
mod implied;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use graph::Graph;
pub use identity::held_twice;
pub(super) use identity::identities;
use plimsoll_core::diagnostic::{Code, Diagnostic, Span, Text};
use plimsoll_core::object::Object;

use crate::release::ReleaseId;

/// One entry of a release's `needs`.
#[derive(Clone, Debug)]
pub struct Needed {
    pub release: ReleaseId,
    pub span: Option<Span>,
}

/// One release of a project.
#[derive(Clone)]
pub struct Member<'a> {
    pub release: &'a ReleaseId,
    /// An entry that names no member is ignored.
    pub needs: &'a [Needed],
    /// As rendered, with the hooks, and with the CRDs that are to be applied.
    pub objects: Vec<&'a Object>,
    /// The cluster has said which objects have a namespace, and they have been given theirs.
    pub(super) has_namespaces: bool,
}

impl<'a> Member<'a> {
    pub fn new(release: &'a ReleaseId, needs: &'a [Needed], objects: impl IntoIterator<Item = &'a Object>) -> Self {
        Self { release, needs, objects: objects.into_iter().collect(), has_namespaces: false }
    }
}

/// Each release is named by its position among the members.
#[derive(Debug)]
pub struct ReleaseOrder {
    /// Wherever there is a choice, it keeps the order in which the members were given.
    pub sequence: Vec<usize>,
    /// For each member, the releases that must be done before it starts.
    pub after: Vec<Vec<Predecessor>>,
    /// For each member, whether a release that cannot come after it uses its CRDs or namespaces.
    pub goes_ahead: Vec<bool>,
    /// By the CRD's name, the one of its holders that writes it.
    pub(super) crd_writers: HashMap<Text, usize>,
}

#[derive(Clone, Debug)]
pub struct Predecessor {
    pub on: usize,
    /// Completes "the release waits for it, because …".
    pub reason: String,
}

/// The error is a cycle, with the member at whose `needs` it points.
pub fn order(members: &[Member<'_>]) -> Result<ReleaseOrder, (usize, Diagnostic)> {
    let positions: HashMap<_, _> = members.iter().enumerate().map(|(at, member)| (member.release, at)).collect();
    let mut graph = Graph::new(members.len());
    for (later, member) in members.iter().enumerate() {
        for earlier in member.needs.iter().filter_map(|needed| positions.get(&needed.release).copied()) {
            if !graph.add(later, Predecessor { on: earlier, reason: "it needs it".into() }) {
                return Err((later, cycle(members, later, &graph.path(earlier, later))));
            }
        }
    }

    let mut crd_writers = HashMap::new();
    for at in graph.sequence() {
        for crd in members[at].objects.iter().filter(|object| object.is_crd()) {
            crd_writers.entry(crd.name().into()).or_insert(at);
        }
    }
    let mut goes_ahead = vec![false; members.len()];
    for link in implied::links(members, &crd_writers) {
        let (user, provider) = (members[link.later].release, members[link.earlier].release);
        if graph.add(link.later, Predecessor { on: link.earlier, reason: link.reason.to_string() }) {
            tracing::debug!("{user}: comes after {provider}, since {}", link.reason);
        } else {
            tracing::debug!("{user}: comes before {provider}, which depends on it, although {}", link.reason);
            goes_ahead[link.earlier] |= link.uses_definitions;
        }
    }
    Ok(ReleaseOrder { sequence: graph.sequence(), after: graph.into_predecessors(), goes_ahead, crd_writers })
}

/// `last` needs the first release of `path`, which leads back to it.
fn cycle(members: &[Member<'_>], last: usize, path: &[usize]) -> Diagnostic {
    let entry = |from: usize, to: usize| {
        members[from].needs.iter().find(|needed| needed.release == *members[to].release)?.span.as_ref()
    };
    let mut names = Vec::from_iter(path.iter().map(|at| members[*at].release.name.as_str()));
    names.sort_unstable();
    let names_clash = names.windows(2).any(|pair| pair[0] == pair[1]);
    let name = |at: usize| match names_clash {
        true => members[at].release.to_string(),
        false => members[at].release.name.to_string(),
    };
    let first = path.first().copied().unwrap_or(last);
    let shown = Vec::from_iter(path.iter().copied().chain([first]).map(name)).join(" -> ");
    let error = Diagnostic::error(Code::ReleaseCycle, format!("the releases need each other in a cycle: {shown}"))
        .at(entry(last, first))
        .label(format!("{} needs {}", name(last), name(first)))
        .help("remove one of these entries; the use of another release's CRDs, namespaces or webhooks takes none");
    path.windows(2).fold(error, |error, pair| {
        error.related(entry(pair[0], pair[1]), format!("{} needs {}", name(pair[0]), name(pair[1])))
    })
}
