//! Which objects of different releases are the same object.

use std::collections::HashMap;

use plimsoll_check::Catalog;
use plimsoll_core::diagnostic::{Code, Diagnostic, Path, Span};
use plimsoll_core::object::{Object, ObjectId};

use super::Member;
use crate::plan::crd::kind_defined_by;
use crate::plan::is_hook;

/// For each member, what its objects will be called in the cluster. An unknown kind is taken to have namespaces.
pub(in crate::plan) fn identities(members: &[Member<'_>]) -> Vec<Vec<ObjectId>> {
    // Hooks are given their namespace only when they are due.
    let is_placed =
        |member: &Member<'_>, object: &Object| member.has_namespaces && !object.is_crd() && !is_hook(object);
    let mut is_namespaced = HashMap::new();
    for (member, object) in members.iter().flat_map(|member| member.objects.iter().map(move |it| (member, *it))) {
        if object.is_crd() {
            is_namespaced.insert(kind_defined_by(object), object.node["spec"]["scope"].as_str() != Some("Cluster"));
        } else if is_placed(member, object) {
            is_namespaced.insert((object.group(), object.kind()), object.namespace().is_some());
        }
    }
    let built_in = Catalog::default();
    let mut identities = Vec::new();
    for member in members {
        let ids = member.objects.iter().map(|object| {
            let (api_version, kind) = (object.api_version(), object.kind());
            let is_namespaced = *is_namespaced
                .entry((object.group(), kind))
                .or_insert_with(|| built_in.namespaced(api_version, kind) != Some(false));
            let namespace = is_namespaced.then(|| object.namespace().unwrap_or(&member.release.namespace));
            ObjectId::new(api_version, kind, namespace, object.name())
        });
        identities.push(ids.collect());
    }
    identities
}

/// An error for each object that an earlier member holds too, with the position of the later member.
///
/// CRDs with the same `spec` may be shared. Hooks come and go, so nobody holds them.
pub fn held_twice(members: &[Member<'_>]) -> Vec<(usize, Diagnostic)> {
    if members.len() < 2 {
        return Vec::new();
    }
    let (mut holders, mut errors) = (HashMap::new(), Vec::new());
    for (at, ids) in identities(members).into_iter().enumerate() {
        for (id, &object) in ids.into_iter().zip(&members[at].objects) {
            if id.name.is_empty() || is_hook(object) {
                continue;
            }
            let (holder, first) = *holders.entry(id.clone()).or_insert((at, object));
            if holder != at && !(object.is_crd() && object.node["spec"] == first.node["spec"]) {
                errors.push((at, both_hold(&id, (&members[holder], first), (&members[at], object))));
            }
        }
    }
    errors
}

fn both_hold(id: &ObjectId, first: (&Member<'_>, &Object), second: (&Member<'_>, &Object)) -> Diagnostic {
    let (name, one, other) = (Path::parse("metadata.name"), first.0.release, second.0.release);
    let (message, help) = match first.1.is_crd() {
        true => (
            format!("releases {one} and {other} define it differently"),
            "give both the same CRD, or set `skipCrds: true` for one of them",
        ),
        false => (
            format!("releases {one} and {other} both hold it"),
            "rename or remove one: each release would overwrite the other's",
        ),
    };
    let error = Diagnostic::error(Code::DuplicateObject, message).label(format!("in release {other}")).help(help);
    let (error, place) = (second.1.blame(name.clone(), error).object(id), first.1.node.locate(&name));
    match place.map(Span::written) {
        // A Secret's lines are never shown.
        Some(place) if first.1.is_secret() => {
            error.note(format!("release {one} has it at {}:{}", place.source().name(), place.line())).sensitive()
        }
        _ if first.1.is_secret() => error.sensitive(),
        _ => error.related(first.1.node.locate(&name), format!("in release {one}")),
    }
}
