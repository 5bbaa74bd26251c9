//! Follows owner references, as the garbage collector will once their owners are deleted.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::ops::ControlFlow;
use std::sync::Arc;

use plimsoll_core::diagnostic::Text;
use plimsoll_core::object::{Object, ObjectId, is_built_in_group};
use serde_json::json;

use super::reads::{Owned, OwnedList, OwnerReads, OwnerState};
use crate::cluster::{self, Api, Patch, Preview, Resource};
use crate::plan::Precondition;
use crate::plan::crd::reachable;

/// The kinds that controllers commonly make for an owner: API version, kind and plural.
const COMMONLY_OWNED: [(&str, &str, &str); 10] = [
    ("v1", "Pod", "pods"),
    ("v1", "ConfigMap", "configmaps"),
    ("v1", "Secret", "secrets"),
    ("v1", "Service", "services"),
    ("apps/v1", "Deployment", "deployments"),
    ("apps/v1", "ReplicaSet", "replicasets"),
    ("apps/v1", "StatefulSet", "statefulsets"),
    ("apps/v1", "DaemonSet", "daemonsets"),
    ("batch/v1", "Job", "jobs"),
    ("batch/v1", "CronJob", "cronjobs"),
];
/// From this many namespaces, one list across all is cheaper than a list in each.
const MANY_NAMESPACES: usize = 4;

/// One particular object. Another of the same name has another UID.
#[derive(Clone, Debug)]
pub struct ObjectRef {
    pub id: ObjectId,
    pub uid: Text,
}

/// What the garbage collector would delete along with some objects.
#[derive(Default)]
pub struct Cascade {
    pub dependents: Vec<Dependent>,
    /// The kinds that could not be listed.
    pub unlisted: BTreeSet<Text>,
}

pub struct Dependent {
    pub id: ObjectId,
    /// The position of the deleted object that takes it along.
    pub root: usize,
    /// Why it must be detached from its owners first. Without a reason, it goes.
    pub reason_to_stay: Option<&'static str>,
    /// The UIDs of those of its owners that go.
    lost_owners: Vec<Text>,
    pub resource: Resource,
}

/// The objects that have owners, by their UID.
type OwnedByUid<'a> = HashMap<&'a Text, &'a Owned>;

impl Cascade {
    /// `members` are the objects that the release still has.
    pub fn of(
        cluster: &Preview,
        reads: &OwnerReads,
        deleted: &[ObjectRef],
        members: &HashSet<&ObjectId>,
    ) -> cluster::Result<Self> {
        if deleted.is_empty() {
            return Ok(Self::default());
        }
        let mut roots: Vec<_> = deleted.iter().cloned().zip(0..).collect();
        for (root, crd) in deleted.iter().enumerate().filter(|(_, it)| is_crd(&it.id)) {
            roots.extend(objects_of(cluster, &crd.id)?.into_iter().map(|object| (object, root)));
        }
        let ids = Vec::from_iter(roots.iter().map(|(it, _)| &it.id));
        let scope = Scope::of(&ids, members);
        let kinds = scope.kinds(cluster, &ids, members);
        let lists = cluster.try_each(&kinds, |resource| scope.list(cluster, reads, resource))?;
        let unlisted = kinds.iter().zip(&lists).filter(|(_, (_, is_whole))| !is_whole);
        let unlisted = unlisted.map(|(resource, _)| resource.kind.clone()).collect();

        let listed = lists.iter().flat_map(|(lists, _)| lists).flat_map(|list| list.objects.iter());
        let mut owned: OwnedByUid<'_> = listed.map(|it| (&it.uid, it)).collect();
        let roots: HashMap<_, _> = roots.into_iter().map(|(it, root)| (it.uid, root)).collect();
        let (ancestors, absent) = read_ancestors(cluster, reads, &owned, &roots, members)?;
        owned.extend(ancestors.iter().map(|it| (&it.uid, &**it)));
        Ok(Self { dependents: collect(&owned, roots, &absent, members), unlisted })
    }

    pub fn knows_the_claims(&self) -> bool {
        !self.unlisted.contains(&super::claims().kind)
    }
}

impl Dependent {
    /// Removes its references to the owners that go. `api` is for its kind and namespace, and may be a dry-run.
    pub fn detach(&self, cluster: &Preview, api: Api<'_>) -> cluster::Result<()> {
        let api = api.metadata_only();
        let mut backoff = cluster.backoff();
        loop {
            let Some(live) = api.get(&self.id.name)? else { return Ok(()) };
            let references = &live.metadata()["ownerReferences"];
            let is_lost = |uid: Option<&str>| self.lost_owners.iter().any(|lost| Some(lost.as_str()) == uid);
            let rest = Vec::from_iter(references.items().iter().filter(|it| !is_lost(it["uid"].as_str())));
            if rest.len() == references.items().len() {
                return Ok(());
            }
            let path = "/metadata/ownerReferences";
            let patch = json!([
                {"op": "test", "path": path, "value": references},
                {"op": "replace", "path": path, "value": rest},
            ]);
            let answer = api.patch(&self.id.name, &Patch::Json(patch.into()));
            // A failed test is told from other refusals only by looking again.
            let has_moved =
                |now: Option<Object>| now.is_none_or(|now| now.metadata()["ownerReferences"] != *references);
            match answer {
                Err(_) if has_moved(api.get(&self.id.name)?) => backoff.pause()?,
                answer => return answer.map(drop),
            }
        }
    }
}

/// Where the dependents of some objects can be.
struct Scope<'a> {
    namespaces: BTreeSet<&'a str>,
    /// An owner without a namespace can own objects in any.
    is_cluster_wide: bool,
    /// That owner is a custom resource, whose operator may well have made some.
    has_cluster_operator: bool,
}

impl<'a> Scope<'a> {
    fn of(ids: &[&'a ObjectId], members: &HashSet<&'a ObjectId>) -> Self {
        let mut cluster_scoped = ids.iter().filter(|id| id.namespace.is_none());
        let is_cluster_wide = cluster_scoped.clone().next().is_some();
        let reached = ids.iter().chain(members.iter().filter(|_| is_cluster_wide));
        Self {
            namespaces: reached.filter_map(|id| id.namespace.as_deref()).collect(),
            is_cluster_wide,
            has_cluster_operator: cluster_scoped.any(|id| !is_built_in_group(id.group())),
        }
    }

    fn kinds(&self, cluster: &Preview, ids: &[&ObjectId], members: &HashSet<&ObjectId>) -> Vec<Resource> {
        let mut kinds = vec![super::claims()];
        kinds.extend(COMMONLY_OWNED.map(|(api_version, kind, plural)| Resource::namespaced(api_version, kind, plural)));
        if self.is_cluster_wide {
            kinds.extend([super::volumes(), Resource::namespaces(), Resource::crds()]);
        }
        let custom = ids.iter().filter(|id| !is_built_in_group(id.group()));
        let custom: BTreeSet<_> = custom.map(|id| &id.api_version).collect();
        for siblings in custom.into_iter().filter_map(|api_version| cluster.resources(api_version).ok()) {
            kinds.extend(siblings.iter().filter(|it| it.namespaced || self.is_cluster_wide).cloned());
        }
        let is_reached = |id: &&&ObjectId| {
            id.namespace.as_deref().map_or(self.is_cluster_wide, |namespace| self.namespaces.contains(namespace))
        };
        let of_each_kind =
            BTreeMap::from_iter(members.iter().filter(is_reached).map(|id| ((id.group(), &id.kind), id)));
        for ((group, kind), id) in of_each_kind {
            if !kinds.iter().any(|it| it.group() == group && it.kind == *kind) {
                // A kind that is not served yet has no objects.
                kinds.extend(cluster.resource_at_any_version(id).ok().flatten());
            }
        }
        kinds
    }

    /// The lists of the objects of a kind that have owners, and whether those are all.
    fn list(
        &self,
        cluster: &Preview,
        reads: &OwnerReads,
        resource: &Resource,
    ) -> cluster::Result<(Vec<OwnedList>, bool)> {
        let is_claims = *resource == super::claims();
        let is_anywhere = !resource.namespaced || self.has_cluster_operator || (is_claims && self.is_cluster_wide);
        let (mut found, mut is_whole) = (Vec::new(), false);
        if is_anywhere || self.namespaces.len() >= MANY_NAMESPACES {
            let everywhere = reads.list(cluster, resource, None)?;
            is_whole = everywhere.is_whole;
            found.push(everywhere);
        }
        if !is_whole && resource.namespaced {
            is_whole = !self.has_cluster_operator;
            for &namespace in &self.namespaces {
                let list = reads.list(cluster, resource, Some(namespace))?;
                is_whole &= list.is_whole;
                found.push(list);
            }
        }
        Ok((found, is_whole))
    }
}

pub fn is_crd(id: &ObjectId) -> bool {
    id.is("apiextensions.k8s.io", "CustomResourceDefinition")
}

/// The server deletes a CRD's objects with it, and the garbage collector what they own.
fn objects_of(cluster: &Preview, crd: &ObjectId) -> cluster::Result<Vec<ObjectRef>> {
    let Some(crd) = cluster.api(&Resource::crds(), None).get(&crd.name)? else { return Ok(Vec::new()) };
    let mut objects = Vec::new();
    cluster.api(&reachable(&crd), None).metadata_only().scan(|object| {
        objects.push(ObjectRef { id: object.id(), uid: Precondition::of(&object).uid });
        ControlFlow::Continue(())
    })?;
    Ok(objects)
}

/// Reads the owners of what must stay, and theirs, whatever their kinds. Returns those that have owners and are not in
/// `owned`, and the UIDs of those that are gone.
fn read_ancestors(
    cluster: &Preview,
    reads: &OwnerReads,
    owned: &OwnedByUid<'_>,
    roots: &HashMap<Text, usize>,
    members: &HashSet<&ObjectId>,
) -> cluster::Result<(Vec<Arc<Owned>>, HashSet<Text>)> {
    let (mut ancestors, mut visited, mut absent) = (Vec::new(), HashSet::new(), HashSet::new());
    let staying = owned.values().filter(|it| it.reason_to_stay(members).is_some());
    let mut generation: Vec<_> = staying.flat_map(|it| it.owners.clone()).collect();
    while !generation.is_empty() {
        generation.retain(|owner| !roots.contains_key(&owner.uid) && visited.insert(owner.uid.clone()));
        let known = generation.iter().filter_map(|owner| owned.get(&owner.uid));
        let mut next: Vec<ObjectRef> = known.flat_map(|it| it.owners.clone()).collect();
        generation.retain(|owner| !owned.contains_key(&owner.uid));
        for (owner, state) in generation.iter().zip(cluster.try_each(&generation, |it| reads.owner(cluster, it))?) {
            match state {
                OwnerState::Gone => _ = absent.insert(owner.uid.clone()),
                OwnerState::Present(found) => {
                    next.extend(found.iter().flat_map(|it| it.owners.clone()));
                    ancestors.extend(found);
                }
            }
        }
        generation = next;
    }
    Ok((ancestors, absent))
}

/// An object goes once all of its owners have.
fn collect(
    owned: &OwnedByUid<'_>,
    mut going: HashMap<Text, usize>,
    absent: &HashSet<Text>,
    members: &HashSet<&ObjectId>,
) -> Vec<Dependent> {
    let mut children: HashMap<_, Vec<_>> = HashMap::new();
    for &child in owned.values() {
        child.owners.iter().for_each(|owner| children.entry(&owner.uid).or_default().push(child));
    }
    let mut queue = Vec::from_iter(going.iter().map(|(uid, root)| (*root, uid.clone())));
    queue.sort();
    let (mut queue, mut reached) = (VecDeque::from(queue), HashMap::new());
    while let Some((root, uid)) = queue.pop_front() {
        for child in children.get(&uid).into_iter().flatten() {
            let is_ownerless = child.owners.iter().all(|it| going.contains_key(&it.uid) || absent.contains(&it.uid));
            let may_go = child.reason_to_stay(members).is_none();
            if going.contains_key(&child.uid) || (may_go && !is_ownerless) {
                continue;
            }
            reached.entry(&child.uid).or_insert((root, *child));
            if may_go {
                going.insert(child.uid.clone(), root);
                queue.push_back((root, child.uid.clone()));
            }
        }
    }
    let dependent = |(root, it): (usize, &Owned)| {
        let owners = it.owners.iter().map(|owner| owner.uid.clone());
        let lost_owners = owners.filter(|uid| going.contains_key(uid) || absent.contains(uid)).collect();
        Dependent {
            id: it.id.clone(),
            root,
            reason_to_stay: it.reason_to_stay(members),
            lost_owners,
            resource: it.resource.clone(),
        }
    };
    let mut dependents: Vec<_> = reached.into_values().map(dependent).collect();
    dependents.sort_by(|a, b| a.id.cmp(&b.id));
    dependents
}
