//! Why a workload cannot create its Pods, which only events say.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use plimsoll_core::diagnostic::Text;
use plimsoll_core::object::{Object, ObjectId, Quantity};

use super::observe;
use super::verdict::{condition, counted, explain, replicas};
use crate::cluster::Preview;

/// A refusal that is repeated this long after we first saw it is not a race with what the run has just written.
const LASTING: Duration = Duration::from_secs(10);

/// The kind and the name of what creates a workload's Pods, and its UID if we know that.
pub struct PodCreator {
    kind: Text,
    name: Text,
    uid: Option<Text>,
}

impl PodCreator {
    /// `None` unless `live` has fewer Pods than it wants.
    pub fn short_of_pods(live: &Object) -> Option<Self> {
        let is_short = match (live.group(), live.kind()) {
            ("apps", "Deployment") => {
                condition(live, "ReplicaFailure", "True")?;
                // An old ReplicaSet may be refused too. Only this message names the new one.
                let progress = ["True", "False"].into_iter().find_map(|it| condition(live, "Progressing", it))?;
                let name = progress["message"].as_str()?.split('"').nth(1)?;
                return Some(Self { kind: "ReplicaSet".into(), name: name.into(), uid: None });
            }
            ("apps", "StatefulSet" | "ReplicaSet") | ("", "ReplicationController") => {
                counted(live, "replicas") < replicas(live)
            }
            ("apps", "DaemonSet") => counted(live, "currentNumberScheduled") < counted(live, "desiredNumberScheduled"),
            ("batch", "Job") => counted(live, "active") == 0,
            _ => false,
        };
        let uid = live.metadata()["uid"].as_str().map(Text::from);
        is_short.then(|| Self { kind: live.kind().into(), name: live.name().into(), uid })
    }
}

pub struct PodRefusal {
    pub message: String,
    /// It has been repeated during the wait, and waiting does not cure its cause.
    pub is_final: bool,
}

/// Follows the `FailedCreate` events of one wait.
#[derive(Default)]
pub struct PodRefusals {
    /// The last event of each workload, by its `resourceVersion`, and when the first was seen.
    seen: HashMap<ObjectId, (Text, Instant)>,
}

impl PodRefusals {
    /// Takes one request for each namespace. With `may_appear`, an operator may yet make what a Pod lacks.
    pub fn read(
        &mut self,
        cluster: &Preview,
        creators: &HashMap<&ObjectId, PodCreator>,
        may_appear: bool,
    ) -> HashMap<ObjectId, PodRefusal> {
        self.seen.retain(|id, _| creators.contains_key(id));
        let (mut events, mut refusals) = (HashMap::new(), HashMap::new());
        for (&id, PodCreator { kind, name, uid }) in creators {
            let by_subject = events.entry(&id.namespace).or_insert_with(|| failed_creates(cluster, id));
            let Some(event) = by_subject.get(&(kind.clone(), name.clone())) else { continue };
            if uid.is_some() && event.node["involvedObject"]["uid"].as_str() != uid.as_deref() {
                continue;
            }
            let version = Text::from(event.metadata()["resourceVersion"].as_str().unwrap_or_default());
            let (last, since) = self.seen.entry(id.clone()).or_insert_with(|| (version.clone(), Instant::now()));
            // An event that is not repeated may be from before its cause was fixed.
            let is_repeated = std::mem::replace(last, version.clone()) != version && since.elapsed() >= LASTING;
            let message = explain(&event.node);
            let is_final = is_repeated && !may_pass(&message, may_appear);
            refusals.insert(id.clone(), PodRefusal { message, is_final });
        }
        refusals
    }
}

/// The latest of each subject in the namespace of `id`.
fn failed_creates(cluster: &Preview, id: &ObjectId) -> HashMap<(Text, Text), Object> {
    let subject = |event: &Object, key| Text::from(event.node["involvedObject"][key].as_str().unwrap_or_default());
    let events = observe::events(cluster, id.namespace.as_deref(), "reason=FailedCreate");
    events.into_iter().map(|event| ((subject(&event, "kind"), subject(&event, "name")), event)).collect()
}

fn may_pass(message: &str, may_appear: bool) -> bool {
    if message.contains("exceeded quota") {
        return fits_an_empty_quota(message);
    }
    let is_refusal = ["is forbidden", "is invalid", "denied"].iter().any(|phrase| message.contains(phrase));
    let is_lacking = ["not found", "was found"].iter().any(|phrase| message.contains(phrase));
    !is_refusal || (is_lacking && may_appear) || message.contains("status unknown for quota")
}

/// Other Pods may end and make room. The server writes `requested: cpu=2,pods=1, used: …, limited: cpu=1,pods=5`.
fn fits_an_empty_quota(message: &str) -> bool {
    let amounts = |label: &str| -> HashMap<&str, Quantity> {
        let list = message.split_once(label).and_then(|(_, rest)| rest.split(' ').next()).unwrap_or_default();
        let pairs = list.split(',').filter_map(|pair| pair.split_once('='));
        pairs.filter_map(|(name, amount)| Some((name, amount.parse().ok()?))).collect()
    };
    let limits = amounts("limited: ");
    amounts("requested: ").iter().all(|(name, wanted)| limits.get(name).is_none_or(|limit| wanted <= limit))
}

#[cfg(test)]
mod tests {
    use super::may_pass;

    #[test]
    fn only_a_refusal_that_time_cannot_cure_is_final() {
        let quota =
            |limit| format!("is forbidden: exceeded quota: q, requested: cpu=2, used: cpu=1, limited: cpu={limit}");
        assert!(may_pass(&quota("2500m"), false) && !may_pass(&quota("1500m"), false));
        let account = "pods \"a-\" is forbidden: error looking up service account n/a: serviceaccount \"a\" not found";
        assert!(may_pass(account, true) && !may_pass(account, false));
        assert!(may_pass("Internal error occurred: failed calling webhook \"a.io\"", false));
        assert!(!may_pass("pods \"a-\" is forbidden: violates PodSecurity \"restricted:latest\"", true));
    }
}
