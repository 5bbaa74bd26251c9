//! Follows owner references, as the garbage collector will once their owners are deleted.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::ops::ControlFlow;
use std::time::Duration;

use plimsoll_core::diagnostic::Text;
use plimsoll_core::object::{Object, ObjectId, is_built_in_group};
use serde_json::json;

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
/// A kind that is only shown must not hold up the run, as one would whose conversion webhook is down.
const OPTIONAL_LIST_TIMEOUT: Duration = Duration::from_secs(10);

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

/// An object that has owners.
struct Owned {
    id: ObjectId,
    resource: Resource,
    uid: Text,
    owners: Vec<ObjectRef>,
    reason_to_stay: Option<&'static str>,
}

impl Cascade {
    /// `members` are the objects that the release still has.
    pub fn of(cluster: &Preview, deleted: &[ObjectRef], members: &HashSet<&ObjectId>) -> cluster::Result<Self> {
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
        let lists = cluster.try_each(&kinds, |resource| scope.list(cluster, resource, members))?;

        let (mut owned, mut unlisted) = (HashMap::new(), BTreeSet::new());
        for (resource, (found, is_whole)) in kinds.iter().zip(lists) {
            owned.extend(found.into_iter().map(|it| (it.uid.clone(), it)));
            unlisted.extend((!is_whole).then(|| resource.kind.clone()));
        }
        let roots: HashMap<_, _> = roots.into_iter().map(|(it, root)| (it.uid, root)).collect();
        let absent = add_ancestors(cluster, &mut owned, &roots, members)?;
        Ok(Self { dependents: collect(&owned, roots, &absent), unlisted })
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

    /// The objects of a kind that have owners, and whether those are all.
    fn list(
        &self,
        cluster: &Preview,
        resource: &Resource,
        members: &HashSet<&ObjectId>,
    ) -> cluster::Result<(Vec<Owned>, bool)> {
        let is_claims = *resource == super::claims();
        let cluster = &if is_claims { cluster.clone() } else { cluster.within(OPTIONAL_LIST_TIMEOUT) };
        let mut found = Vec::new();
        let mut list = |namespace| {
            let listed = cluster.api(resource, namespace).metadata_only().scan(|object| {
                found.extend(Owned::new(&object, resource, members));
                ControlFlow::Continue(())
            });
            match listed {
                Err(error) if matches!(error, cluster::Error::Cancelled(_)) || (is_claims && !error.is_forbidden()) => {
                    Err(error)
                }
                listed => Ok(listed.is_ok()),
            }
        };
        let is_anywhere = !resource.namespaced || self.has_cluster_operator || (is_claims && self.is_cluster_wide);
        let mut is_whole = (is_anywhere || self.namespaces.len() >= MANY_NAMESPACES) && list(None)?;
        if !is_whole && resource.namespaced {
            is_whole = !self.has_cluster_operator;
            for namespace in &self.namespaces {
                is_whole &= list(Some(namespace))?;
            }
        }
        Ok((found, is_whole))
    }
}

impl Owned {
    fn new(object: &Object, resource: &Resource, members: &HashSet<&ObjectId>) -> Option<Self> {
        let mut owners = Vec::new();
        for reference in object.metadata()["ownerReferences"].items() {
            let text = |key| reference[key].as_str().unwrap_or_default();
            let id = ObjectId::new(text("apiVersion"), text("kind"), object.namespace(), text("name"));
            owners.push(ObjectRef { id, uid: text("uid").into() });
        }
        if owners.is_empty() {
            return None;
        }
        let id = object.id();
        // Kubernetes names the claim of an ephemeral volume after its Pod.
        let is_ephemeral =
            |owner: &ObjectRef| owner.id.is("", "Pod") && id.name.starts_with(&format!("{}-", owner.id.name));
        let reason_to_stay = match (id.group(), id.kind.as_str()) {
            _ if members.contains(&id) => Some("the release still has it"),
            ("", "PersistentVolumeClaim") if owners.iter().all(is_ephemeral) && !object.is_kept() => None,
            // These copy their annotations from their owner or its template.
            ("", "Pod") | ("apps", "ReplicaSet") | ("batch", "Job") => None,
            _ if object.is_crd() => Some("deleting a CRD takes --allow-data-loss"),
            _ => object.reason_to_survive(),
        };
        Some(Self { id, resource: resource.clone(), uid: Precondition::of(object).uid, owners, reason_to_stay })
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

/// Reads the owners of what must stay, and theirs, whatever their kinds. Returns the UIDs of those that are gone.
fn add_ancestors(
    cluster: &Preview,
    owned: &mut HashMap<Text, Owned>,
    roots: &HashMap<Text, usize>,
    members: &HashSet<&ObjectId>,
) -> cluster::Result<HashSet<Text>> {
    let (mut visited, mut absent) = (HashSet::new(), HashSet::new());
    let staying = owned.values().filter(|it| it.reason_to_stay.is_some());
    let mut generation: Vec<_> = staying.flat_map(|it| it.owners.clone()).collect();
    while !generation.is_empty() {
        generation.retain(|owner| !roots.contains_key(&owner.uid) && visited.insert(owner.uid.clone()));
        let unknown = Vec::from_iter(generation.iter().filter(|owner| !owned.contains_key(&owner.uid)));
        let read = |owner: &ObjectRef| -> cluster::Result<_> {
            let Some(resource) = cluster.resource_at_any_version(&owner.id)? else { return Ok(None) };
            let live = cluster.api(&resource, owner.id.namespace.as_deref()).metadata_only().get(&owner.id.name)?;
            Ok(live
                .filter(|live| Precondition::of(live).uid == owner.uid)
                .map(|live| Owned::new(&live, &resource, members)))
        };
        let answers = cluster.try_each(&unknown, |owner| match read(owner) {
            Err(error) if !error.ends_the_run() => Ok(Some(None)),
            answer => answer,
        })?;
        for (owner, answer) in unknown.into_iter().zip(answers) {
            match answer {
                Some(found) => owned.extend(found.map(|it| (it.uid.clone(), it))),
                None => _ = absent.insert(owner.uid.clone()),
            }
        }
        generation = generation.iter().filter_map(|it| owned.get(&it.uid)).flat_map(|it| it.owners.clone()).collect();
    }
    Ok(absent)
}

/// An object goes once all of its owners have.
fn collect(owned: &HashMap<Text, Owned>, mut going: HashMap<Text, usize>, absent: &HashSet<Text>) -> Vec<Dependent> {
    let mut children: HashMap<_, Vec<_>> = HashMap::new();
    for child in owned.values() {
        child.owners.iter().for_each(|owner| children.entry(&owner.uid).or_default().push(child));
    }
    let mut queue = Vec::from_iter(going.iter().map(|(uid, root)| (*root, uid.clone())));
    queue.sort();
    let (mut queue, mut reached) = (VecDeque::from(queue), HashMap::new());
    while let Some((root, uid)) = queue.pop_front() {
        for child in children.get(&uid).into_iter().flatten() {
            let is_ownerless = child.owners.iter().all(|it| going.contains_key(&it.uid) || absent.contains(&it.uid));
            if going.contains_key(&child.uid) || (child.reason_to_stay.is_none() && !is_ownerless) {
                continue;
            }
            reached.entry(&child.uid).or_insert((root, *child));
            if child.reason_to_stay.is_none() {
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
            reason_to_stay: it.reason_to_stay,
            lost_owners,
            resource: it.resource.clone(),
        }
    };
    let mut dependents: Vec<_> = reached.into_values().map(dependent).collect();
    dependents.sort_by(|a, b| a.id.cmp(&b.id));
    dependents
}
