//! What the plan of one release must know of the others: who holds, brings or scales which object.

use std::collections::{HashMap, HashSet};

use plimsoll_core::diagnostic::Text;
use plimsoll_core::object::{Object, ObjectId};

use super::change_set::Move;
use super::order::{Member, identities};
use super::{Kept, Operation, ReleasePlan, is_hook, replicas};
use crate::release::{self, ReleaseId};

#[derive(Default)]
pub(super) struct Peers {
    /// `NAMESPACE/NAME` of each release of the project, also of those that are unselected or to be deleted.
    pub releases: HashSet<String>,
    /// CRDs too. Of the holders of a shared one, a selected release is listed.
    holders: HashMap<ObjectId, Holder>,
    /// The selected release that declares a namespace, or else the first that would create it as its own.
    namespaces: HashMap<Text, ReleaseId>,
    /// Those of the selected releases, by the name of what they scale.
    autoscalers: HashMap<Text, Vec<Object>>,
}

struct Holder {
    release: ReleaseId,
    is_selected: bool,
}

impl Peers {
    /// `plans` are those of the run. `members` are the releases that stay, of which the first `selected` have a plan.
    pub fn new(plans: &[&ReleasePlan], members: &[Member<'_>], selected: usize) -> Self {
        let all = plans.iter().map(|plan| &plan.release).chain(members.iter().map(|member| member.release));
        let mut peers = Self { releases: all.map(ReleaseId::to_string).collect(), ..Self::default() };
        if peers.releases.len() < 2 {
            return peers;
        }
        for (at, (member, ids)) in members.iter().zip(identities(members)).enumerate() {
            for (id, _) in ids.into_iter().zip(&member.objects).filter(|(_, object)| !is_hook(object)) {
                let is_selected = at < selected;
                if is_selected && id.is("", "Namespace") {
                    peers.namespaces.entry(id.name.clone()).or_insert_with(|| member.release.clone());
                }
                peers.holders.entry(id).or_insert_with(|| Holder { release: member.release.clone(), is_selected });
            }
        }
        for plan in plans.iter().filter(|plan| plan.options.create_namespace && plan.operation != Operation::Delete) {
            peers.namespaces.entry(plan.release.namespace.clone()).or_insert_with(|| plan.release.clone());
        }
        for object in plans.iter().flat_map(|plan| &plan.objects) {
            if let Some(name) = replicas::scale_target(object)["name"].as_str() {
                peers.autoscalers.entry(name.into()).or_default().push(object.clone());
            }
        }
        peers
    }

    /// Those of `objects` that some release of the run has an autoscaler for.
    pub fn autoscaled(&self, objects: &[Object]) -> HashSet<ObjectId> {
        let autoscalers = |object: &Object| self.autoscalers.get(object.name()).into_iter().flatten();
        let is_autoscaled = |object: &&Object| autoscalers(object).any(|it| replicas::scales(it, object));
        objects.iter().filter(is_autoscaled).map(Object::id).collect()
    }

    pub fn is_held(&self, id: &ObjectId) -> bool {
        self.holders.contains_key(id)
    }

    /// Whether a release other than `release` makes sure that the namespace exists.
    pub fn bring_namespace(&self, name: &str, release: &ReleaseId) -> bool {
        self.namespaces.get(name).is_some_and(|bringer| bringer != release)
    }

    /// A release other than `release` that has an object of the kind.
    pub fn user_of(&self, group: &str, kind: &str, release: &ReleaseId) -> Option<&ReleaseId> {
        let holders = self.holders.iter().filter(|(id, _)| id.is(group, kind)).map(|(_, holder)| &holder.release);
        holders.filter(|holder| *holder != release).min()
    }

    /// The other release of the project that `live` belongs to. It no longer renders it, or the run is refused.
    pub fn earlier_owner(&self, live: &Object, release: &ReleaseId) -> Option<Text> {
        let owner = live.annotation(release::ANNOTATION).filter(|_| self.releases.len() > 1)?;
        (self.releases.contains(owner) && owner != release.to_string()).then(|| owner.into())
    }

    /// If another release holds an object that leaves this one, plans that it stays, and returns true.
    pub fn plan_move(&self, plan: &mut ReleasePlan, id: &ObjectId) -> bool {
        let Some(Holder { release, is_selected }) = self.holders.get(id).filter(|it| it.release != plan.release) else {
            return false;
        };
        tracing::debug!("{id}: skipped and kept, since release {release} holds it");
        let (change_set, reason) = (&mut plan.change_set, format!("it moves to release {release}").into());
        change_set.kept.push(Kept { id: id.clone(), reason, has_a_warning: false });
        change_set.moves.push(Move { id: id.clone(), to: is_selected.then(|| release.clone()) });
        // A release is deleted only after the others have taken what they hold.
        change_set.forgotten.extend((plan.operation == Operation::Delete).then(|| id.clone()));
        true
    }
}
