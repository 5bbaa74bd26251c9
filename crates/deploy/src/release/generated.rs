//! Gives each `generated_secret()` its value: the live Secret's, else the last one recorded, else a new one.

use std::collections::{BTreeSet, HashMap};

use base64::prelude::{BASE64_STANDARD, Engine};
use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Path, Result, Text};
use plimsoll_core::object::{Object, ObjectId, generated};
use plimsoll_core::yaml::Node;
use rand::distr::{Alphanumeric, SampleString};

use super::{Record, ReleaseId, RevisionStatus};
use crate::cluster::{Preview, Resource};

/// Lists a Secret's generated keys, so that they are still known once they have values.
const ANNOTATION: &str = "plimsoll/generated";

/// A Secret and one of its keys. A hook and an ordinary object may both stand for it, and then share its value.
type Slot = (ObjectId, Text);

/// Fills in hooks too.
pub fn fill(
    cluster: &Preview,
    release: &ReleaseId,
    record: &Record,
    objects: &mut [Object],
    diagnostics: &mut Diagnostics,
) -> Result<()> {
    let secrets = Resource::secrets();
    let wanting: Vec<_> = objects.iter_mut().filter(|object| !generated_keys(object).is_empty()).collect();
    let live = cluster.try_each(&wanting, |secret| {
        let ObjectId { namespace, name, .. } = placed(secret, release);
        let live = if name.is_empty() { Ok(None) } else { cluster.api(&secrets, namespace.as_deref()).get(&name) };
        live.map_err(|error| error.during("read the values generated earlier").object(&**secret))
    })?;

    // For each slot without a value, whether its Secret exists.
    let (mut values, mut missing) = (HashMap::new(), HashMap::new());
    for (secret, live) in wanting.iter().zip(&live) {
        for key in generated_keys(secret) {
            let slot = (placed(secret, release), key);
            match live.as_ref().and_then(|live| value(live, &slot.1)) {
                Some(value) => {
                    diagnostics.extend(warn_of_marker(secret, &slot.1, value));
                    values.insert(slot, value.clone());
                }
                None => _ = missing.insert(slot, live.is_some()),
            }
        }
    }
    values.extend(recall(cluster, release, record, missing)?);
    for secret in wanting {
        fill_one(secret, &placed(secret, release), &mut values);
    }
    Ok(())
}

/// The slots that would get their value from the record, since no live Secret has it. What cannot be read is passed over.
pub fn only_in_record(cluster: &Preview, release: &ReleaseId, record: &Record) -> BTreeSet<Slot> {
    let mut slots = BTreeSet::new();
    for manifests in record.revisions().iter().filter_map(|revision| record.manifests(cluster, revision).ok()) {
        for secret in manifests.objects.iter().filter(|it| !it.name().is_empty()) {
            slots.extend(generated_keys(secret).into_iter().map(|key| (placed(secret, release), key)));
        }
    }
    let secrets = Resource::secrets();
    let missing = slots.into_iter().filter_map(|(id, key)| {
        let live = cluster.api(&secrets, id.namespace.as_deref()).get(&id.name).ok()?;
        live.as_ref().is_none_or(|live| value(live, &key).is_none()).then(|| ((id, key), live.is_some()))
    });
    recall(cluster, release, record, missing.collect()).unwrap_or_default().into_keys().collect()
}

pub fn holds_generated_values(secret: &Object) -> bool {
    !generated_keys(secret).is_empty()
}

/// The object in a form that is the same before and after [`fill`].
pub fn without_values(mut object: Object) -> Object {
    let keys = generated_keys(&object);
    for key in &keys {
        object.node.slot("stringData").remove(key);
        *object.node.slot("data").slot(key) = Node::NULL;
    }
    if !keys.is_empty() {
        object.set_annotation(ANNOTATION, &keys.join(","));
    }
    object
}

/// Those that hold a marker, or in a recorded or live Secret those that held one.
fn generated_keys(object: &Object) -> Vec<Text> {
    let recorded = object.annotation(ANNOTATION).filter(|_| object.is_secret()).unwrap_or_default().split(',');
    let recorded = recorded.filter(|key| object.node["data"].get(key).is_some()).map(Text::from);
    generated::keys(object).map(|(key, _)| key.clone()).chain(recorded).collect()
}

fn placed(secret: &Object, release: &ReleaseId) -> ObjectId {
    ObjectId::new("v1", "Secret", secret.namespace().or(Some(&release.namespace)), secret.name())
}

fn value<'a>(secret: &'a Object, key: &str) -> Option<&'a Node> {
    secret.node["data"].get(key).filter(|value| value.as_str() != Some(""))
}

/// The newest recorded value of each missing slot. A key that the deployed revision has and its live Secret lacks
/// was removed by hand, which asks for a new value.
fn recall(
    cluster: &Preview,
    release: &ReleaseId,
    record: &Record,
    mut missing: HashMap<Slot, bool>,
) -> Result<HashMap<Slot, Node>> {
    let deployed = record.revisions().iter().rposition(|revision| revision.outcome == RevisionStatus::Deployed);
    let mut found = HashMap::new();
    for (position, revision) in record.revisions().iter().enumerate().rev() {
        if missing.is_empty() {
            break;
        }
        for secret in record.manifests(cluster, revision)?.objects.iter().filter(|it| !it.name().is_empty()) {
            for key in generated_keys(secret) {
                let Some(value) = value(secret, &key) else { continue };
                let slot = (placed(secret, release), key);
                if missing.remove(&slot).is_some_and(|exists| !exists || Some(position) != deployed) {
                    found.insert(slot, value.clone());
                }
            }
        }
    }
    Ok(found)
}

/// A recorded manifest that has no newer value keeps its own.
fn fill_one(secret: &mut Object, id: &ObjectId, values: &mut HashMap<Slot, Node>) {
    let keys = generated_keys(secret);
    for key in &keys {
        let marker = secret.node.get_mut("stringData").and_then(|texts| texts.remove(key));
        let fresh = || {
            let length = generated::length(&marker?)?;
            Some(BASE64_STANDARD.encode(Alphanumeric.sample_string(&mut rand::rng(), length)).into())
        };
        let slot = (id.clone(), key.clone());
        if let Some(value) = values.get(&slot).cloned().or_else(fresh) {
            values.extend((!id.name.is_empty()).then(|| (slot, value.clone())));
            *secret.node.slot("data").slot(key) = value;
        }
    }
    secret.set_annotation(ANNOTATION, &keys.join(","));
}

/// Earlier versions stored the marker itself for a hook. It stays, since a database may have been set up with it.
fn warn_of_marker(secret: &Object, key: &str, stored: &Node) -> Option<Diagnostic> {
    let text = String::from_utf8(BASE64_STANDARD.decode(stored.as_str()?).ok()?).ok()?;
    generated::length(&text.into())?;
    let warning =
        Diagnostic::warning(Code::GeneratedSecret, format!("its live {key} is a placeholder that anyone can guess"))
            .help("change it where it is used, and then in the live Secret");
    Some(secret.blame(Path::from_iter(["stringData", key]), warning.sensitive()))
}

#[cfg(test)]
mod tests {
    use plimsoll_core::yaml;

    use super::*;
    use crate::release::chunks::data;

    #[test]
    fn a_known_value_wins_and_a_missing_one_is_made_once() {
        let manifest = "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {user: admin}}";
        let mut rendered = Object::new(yaml::parse(manifest)).unwrap();
        *rendered.node.slot("stringData").slot("a") = generated::marker(12).into();
        *rendered.node.slot("stringData").slot("b") = generated::marker(40).into();
        let id = rendered.id();
        let mut values = HashMap::from([((id.clone(), "a".into()), "/w==".into())]);
        let (mut first, mut second) = (rendered.clone(), rendered.clone());
        fill_one(&mut first, &id, &mut values);
        assert_eq!(data(&first, "a").unwrap(), [0xff]);
        assert_eq!(data(&first, "b").unwrap().len(), 40);
        assert_eq!(first.node["stringData"], yaml::parse("{user: admin}"));

        fill_one(&mut second, &id, &mut values);
        assert_eq!(first, second);
        assert_eq!(without_values(first), without_values(rendered));
    }
}
