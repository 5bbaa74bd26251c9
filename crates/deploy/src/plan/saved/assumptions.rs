//! What a saved plan takes for granted about the objects in the cluster, and whether that is still so.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};

use plimsoll_core::diagnostic::{Code, Diagnostic, Result, Text};
use plimsoll_core::object::{Object, ObjectId, Path, is_built_in_group};
use plimsoll_core::yaml::Node;
use serde::{Deserialize, Serialize};

use crate::cluster::{self, Preview, Resource};
use crate::plan::fingerprint::{fingerprint, hash};
use crate::plan::snapshot::{Lists, Snapshot};
use crate::plan::{Action, Change, Plan, Precondition, Task, content};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Assumption {
    /// With an empty name, it stands for all objects of the kind.
    id: ObjectId,
    part: Part,
    /// `None` if there was no such object.
    state: Option<State>,
}

/// The part of an object that must not change. Its status is never included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Part {
    /// Of an object that the plan writes or deletes: all that the diff compared.
    Content,
    /// Of an object that the plan leaves as it is. An autoscaler may go on changing its own fields.
    OwnFields,
    /// Of a CRD: its `spec`, without the certificate of its webhook, which may be renewed at any time.
    Definition,
    /// Of a namespace: only that it is there.
    Existence,
    /// Of what a template looked up: all of it.
    Lookup,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct State {
    digest: Text,
    terminating: bool,
}

impl Assumption {
    /// That a chart's `lookup` of `id` would again find `objects`.
    pub fn of_lookup(id: ObjectId, objects: &[Object]) -> Self {
        Self { id, part: Part::Lookup, state: Part::Lookup.state_of_all(objects) }
    }

    /// From what the plan itself has seen of the object, so that a change during the planning counts too.
    fn of_change(change: &Change) -> Option<Self> {
        // It does no harm if somebody else has begun a delete that the plan would make.
        let terminating = change.terminating || change.action == Action::Delete;
        let state = |digest| Some(State { digest, terminating });
        let content = |precondition: &Precondition| {
            let before = change.before.as_ref()?.unpack();
            let id = ObjectId { api_version: before["apiVersion"].as_str()?.into(), ..change.id.clone() };
            Some(Self { id, part: Part::Content, state: state(content_digest(&precondition.uid, before)) })
        };
        let absent = || Some(Self { id: change.id.clone(), part: Part::Content, state: None });
        match &change.task {
            Task::Write(write) => write.precondition.as_ref().map_or_else(absent, content),
            Task::Delete(removal) => content(&removal.precondition),
            Task::CreateNamespace => absent(),
            // A Job with a TTL comes and goes by itself.
            Task::Record(entry) if entry.job.is_none() => {
                let digest = entry.fingerprint.as_ref()?.live.clone();
                Some(Self { id: entry.id.clone(), part: Part::OwnFields, state: state(digest) })
            }
            _ => None,
        }
    }

    fn error(&self, now: Option<&State>) -> Option<Diagnostic> {
        let what = match (&self.state, now) {
            (None, None) => return None,
            (Some(then), Some(now)) if then.digest == now.digest && (then.terminating || !now.terminating) => {
                return None;
            }
            _ if self.id.name.is_empty() => "objects of this kind have changed",
            (None, _) => "it has been created",
            (_, None) => "it has been deleted",
            (Some(then), Some(now)) if now.terminating && !then.terminating => "its deletion has begun",
            _ => "it has changed",
        };
        let error = Diagnostic::error(Code::PlanOutdated, format!("{what} since the plan was made")).object(&self.id);
        Some(if self.part == Part::Lookup { error.note("a template read it with `lookup`") } else { error })
    }
}

impl Part {
    fn state(self, live: &Object) -> State {
        let digest = match self {
            Self::Content | Self::Lookup => content_digest(&Precondition::of(live).uid, content(live)),
            Self::OwnFields => fingerprint(live, live).live,
            Self::Definition => {
                let mut spec = live.node["spec"].clone();
                spec.remove_at(&Path::parse("conversion.webhook.clientConfig.caBundle"));
                hash(spec)
            }
            Self::Existence => Text::default(),
        };
        State { digest, terminating: live.is_terminating() }
    }

    fn state_of_all(self, objects: &[Object]) -> Option<State> {
        match objects {
            [] => None,
            [only] => Some(self.state(only)),
            _ => {
                let digests = BTreeSet::from_iter(objects.iter().map(|object| self.state(object).digest));
                let digest = hash(Vec::from_iter(digests.into_iter().map(Node::from)).into());
                Some(State { digest, terminating: false })
            }
        }
    }
}

/// With the UID, the digest also tells a recreated object, and does not give away a short secret.
fn content_digest(uid: &Text, content: Node) -> Text {
    hash(vec![Node::from(uid.clone()), content].into())
}

/// Those about the plan's own objects, and about the CRDs and namespaces that its writes need.
pub(super) fn of(cluster: &Preview, plan: &Plan) -> Result<Vec<Assumption>> {
    let crd = |name: &str| ObjectId::new(&Resource::crds().api_version, &Resource::crds().kind, None, name);
    let (mut assumptions, mut to_read) = (Vec::new(), HashMap::new());
    for change in plan.releases.iter().flat_map(|release| release.changes()) {
        if change.crd.is_some() {
            let is_deleted = change.action == Action::Delete;
            to_read.insert(change.id.clone(), if is_deleted { Part::Content } else { Part::Definition });
            continue;
        }
        assumptions.extend(Assumption::of_change(change));
        let Task::Write(write) = &change.task else { continue };
        if !is_built_in_group(change.id.group()) {
            let name = format!("{}.{}", write.resource.plural, change.id.group());
            to_read.entry(crd(&name)).or_insert(Part::Definition);
        }
        let namespace = change.id.namespace.iter().map(|name| ObjectId::new("v1", "Namespace", None, name));
        to_read.extend(namespace.map(|id| (id, Part::Existence)));
    }
    assumptions.iter().for_each(|known| _ = to_read.remove(&known.id));
    let mut to_read = Vec::from_iter(to_read);
    to_read.sort_by(|a, b| a.0.cmp(&b.0));
    let read = cluster.try_each(&to_read, |(id, part)| -> Result<_> {
        let assume =
            |objects: Vec<Object>| Assumption { id: id.clone(), part: *part, state: part.state_of_all(&objects) };
        Ok(read(cluster, id)?.map(assume))
    })?;
    assumptions.extend(read.into_iter().flatten());
    Ok(assumptions)
}

/// An error for each assumption that no longer holds.
pub(super) fn broken(cluster: &Preview, assumptions: &[Assumption]) -> Result<Vec<Diagnostic>> {
    let (many, few): (Vec<_>, Vec<_>) =
        assumptions.iter().partition(|assumption| matches!(assumption.part, Part::Content | Part::OwnFields));
    let mut resources = HashMap::new();
    for Assumption { id, .. } in many.iter().copied() {
        if let Entry::Vacant(slot) = resources.entry((&id.api_version, &id.kind)) {
            slot.insert(cluster.resource_at_any_version(id)?);
        }
    }
    let served =
        many.iter().filter_map(|it| Some((&it.id, resources.get(&(&it.id.api_version, &it.id.kind))?.as_ref()?)));
    let lists = Lists::read(cluster, served.clone())?;
    let snapshot = Snapshot::read(cluster, served, &lists)?;
    // While a conversion webhook is down, its objects are left to the check just before their write.
    let readable = many.iter().filter(|it| !snapshot.is_unreadable(&it.id));
    let mut errors = Vec::from_iter(
        readable.filter_map(|it| it.error(snapshot.get(&it.id).map(|live| it.part.state(&live)).as_ref())),
    );

    let others = cluster.try_each(&few, |it| -> Result<_> {
        Ok(read(cluster, &it.id)?.and_then(|objects| it.error(it.part.state_of_all(&objects).as_ref())))
    })?;
    errors.extend(others.into_iter().flatten());
    Ok(errors)
}

/// `None` without the right to read it. Whoever may write in a namespace need not see that namespace, or any CRD.
fn read(cluster: &Preview, id: &ObjectId) -> Result<Option<Vec<Object>>> {
    let read = || -> cluster::Result<Vec<Object>> {
        let Some(resource) = cluster.resource(&id.api_version, &id.kind)? else { return Ok(Vec::new()) };
        let api = cluster.api(&resource, id.namespace.as_deref());
        if id.name.is_empty() { api.list() } else { api.get(&id.name).map(Vec::from_iter) }
    };
    match read() {
        Err(error) if error.is_forbidden() => Ok(None),
        objects => objects.map(Some).map_err(|error| error.during(&format!("read {id}"))),
    }
}
