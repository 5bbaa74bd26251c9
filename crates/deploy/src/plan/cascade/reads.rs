//! Reads who owns what, once for all the releases of a run. Many may be in one namespace, and each would otherwise
//! list all of it.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use plimsoll_core::diagnostic::Text;
use plimsoll_core::object::{Object, ObjectId};

use super::ObjectRef;
use super::shared::SharedAnswers;
use crate::cluster::{self, Preview, Resource};
use crate::plan::Precondition;

/// A kind that is only shown must not hold up the run, as one would whose conversion webhook is down.
const OPTIONAL_LIST_TIMEOUT: Duration = Duration::from_secs(10);

/// An object that has owners.
pub(super) struct Owned {
    pub id: ObjectId,
    pub resource: Resource,
    pub uid: Text,
    pub owners: Vec<ObjectRef>,
    /// Whichever release asks.
    own_reason_to_stay: Option<&'static str>,
}

/// The objects of one list that have owners.
#[derive(Clone)]
pub(super) struct OwnedList {
    pub objects: Arc<Vec<Owned>>,
    /// False if the list was refused, or broke off.
    pub is_whole: bool,
}

type KindAndNamespace = (Resource, Option<Text>);

/// What the releases of a run have read about owners. A clone shares it.
#[derive(Clone, Default)]
pub struct OwnerReads {
    lists: Arc<SharedAnswers<KindAndNamespace, OwnedList>>,
    /// By UID.
    owners: Arc<SharedAnswers<Text, OwnerState>>,
    /// Nothing that was asked before this counts.
    since: Option<Instant>,
}

#[derive(Clone)]
pub(super) enum OwnerState {
    Gone,
    /// With its own owners, if it has any and could be read.
    Present(Option<Arc<Owned>>),
}

impl OwnerReads {
    /// For what must be read anew. It is still shared with the releases that are waiting for the same.
    pub fn after_now(&self) -> Self {
        Self { since: Some(Instant::now()), ..self.clone() }
    }

    pub(super) fn list(
        &self,
        cluster: &Preview,
        resource: &Resource,
        namespace: Option<&str>,
    ) -> cluster::Result<OwnedList> {
        let is_claims = *resource == super::claims();
        self.lists.get((resource.clone(), namespace.map(Text::from)), self.since, || {
            let cluster = if is_claims { cluster.clone() } else { cluster.within(OPTIONAL_LIST_TIMEOUT) };
            let mut found = Vec::new();
            let listed = cluster.api(resource, namespace).metadata_only().scan(|object| {
                found.extend(Owned::new(&object, resource));
                ControlFlow::Continue(())
            });
            match listed {
                Err(error) if matches!(error, cluster::Error::Cancelled(_)) || (is_claims && !error.is_forbidden()) => {
                    Err(error)
                }
                listed => Ok(OwnedList { objects: Arc::new(found), is_whole: listed.is_ok() }),
            }
        })
    }

    pub(super) fn owner(&self, cluster: &Preview, owner: &ObjectRef) -> cluster::Result<OwnerState> {
        let read = || -> cluster::Result<OwnerState> {
            let Some(resource) = cluster.resource_at_any_version(&owner.id)? else { return Ok(OwnerState::Gone) };
            let live = cluster.api(&resource, owner.id.namespace.as_deref()).metadata_only().get(&owner.id.name)?;
            let live = live.filter(|live| Precondition::of(live).uid == owner.uid);
            Ok(live.map_or(OwnerState::Gone, |live| OwnerState::Present(Owned::new(&live, &resource).map(Arc::new))))
        };
        self.owners.get(owner.uid.clone(), self.since, || match read() {
            Err(error) if !error.ends_the_run() => Ok(OwnerState::Present(None)),
            answer => answer,
        })
    }
}

impl Owned {
    pub fn reason_to_stay(&self, members: &HashSet<&ObjectId>) -> Option<&'static str> {
        members.contains(&self.id).then_some("the release still has it").or(self.own_reason_to_stay)
    }

    fn new(object: &Object, resource: &Resource) -> Option<Self> {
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
        let own_reason_to_stay = match (id.group(), id.kind.as_str()) {
            ("", "PersistentVolumeClaim") if owners.iter().all(is_ephemeral) && !object.is_kept() => None,
            // These copy their annotations from their owner or its template.
            ("", "Pod") | ("apps", "ReplicaSet") | ("batch", "Job") => None,
            _ if object.is_crd() => Some("deleting a CRD takes --allow-data-loss"),
            _ => object.reason_to_survive(),
        };
        Some(Self { id, resource: resource.clone(), uid: Precondition::of(object).uid, owners, own_reason_to_stay })
    }
}
