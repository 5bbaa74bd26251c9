//! Takes an object over from Helm or kubectl.
//!
//! An apply never removes a field that another manager owns, even with force. So the fields of the tools that wrote
//! the whole object are first made ours, and those that the manifest leaves out then go like any other.

use plimsoll_core::diagnostic::{Code, Diagnostic};
use plimsoll_core::object::Object;
use plimsoll_core::yaml::Node;
use serde_json::json;

use super::Refusal;
use super::fields::{FieldSet, Manager};
use crate::cluster::FIELD_MANAGER;
use crate::release::{self, ReleaseId};

/// Helm's field manager.
const HELM: &str = "helm";

/// `live` once the fields of our own patches are those of our applies, and if it `adopts`, those of Helm and kubectl
/// too. Only `managedFields` differ. `None` if there are no fields to take.
pub fn take_over(live: &Object, adopts: bool) -> Option<Object> {
    // Most objects have nothing to take, and reading their field sets is slow.
    let is_our_update = |entry: &Node| Manager { entry, fields: FieldSet::default() }.is_our_update();
    if !adopts && !live.managed_fields().iter().any(is_our_update) {
        return None;
    }
    let yields = |manager: &Manager<'_>| manager.is_our_update() || (adopts && manager.is_a_predecessor());
    let (taken, others): (Vec<_>, Vec<_>) = Manager::all(live).into_iter().partition(|it| it.is_ours() || yields(it));
    if taken.iter().all(Manager::is_ours) {
        return None;
    }
    let mut fields = FieldSet::default();
    for manager in &taken {
        fields.union(&manager.fields);
        // Helm 4 and `kubectl --server-side` own `stringData`, but what the server stored is `data`.
        if let Some(keys) = manager.entry["fieldsV1"].get("f:stringData").filter(|_| live.is_secret()) {
            fields.union(&FieldSet::parse(&Node::map([("f:data", keys.clone())])));
        }
    }
    let mut taken = live.clone();
    *taken.node.slot("metadata").slot("managedFields") = managed_fields(live, FIELD_MANAGER, &fields, &others);
    Some(taken)
}

/// The `managedFields` for `patched`, under which an apply of `payload` removes nothing.
pub fn owners_after_patch(patched: &Object, payload: &Object) -> Node {
    let (ours, others): (Vec<_>, Vec<_>) =
        Manager::all(patched).into_iter().partition(|manager| manager.is_ours() || manager.is_our_update());
    let mut fields = FieldSet::default();
    ours.iter().for_each(|manager| fields.union(&manager.fields));
    managed_fields(patched, FIELD_MANAGER, &fields.within(&payload.node), &others)
}

/// The `managedFields` for `live`, with our fields as those of Helm's applies.
pub fn owners_for_helm(live: &Object) -> Node {
    let is_helms = |it: &Manager<'_>| it.name() == HELM && it.entry["operation"].as_str() == Some("Apply");
    let (given, others): (Vec<_>, Vec<_>) =
        Manager::all(live).into_iter().partition(|it| it.is_ours() || it.is_our_update() || is_helms(it));
    let mut fields = FieldSet::default();
    given.iter().for_each(|manager| fields.union(&manager.fields));
    managed_fields(live, HELM, &fields, &others)
}

fn managed_fields(live: &Object, manager: &str, ours: &FieldSet, others: &[Manager<'_>]) -> Node {
    let ours = json!({
        "manager": manager,
        "operation": "Apply",
        "apiVersion": live.api_version(),
        "time": live.managed_fields().iter().filter_map(|entry| entry["time"].as_str()).max(),
        "fieldsType": "FieldsV1",
        "fieldsV1": ours.to_fields_v1(),
    });
    Vec::from_iter(others.iter().map(|manager| manager.entry.clone()).chain([ours.into()])).into()
}

/// Why an object that exists is not written without `--adopt`.
pub fn refusal(desired: &Object, live: &Object, release: &ReleaseId) -> Diagnostic {
    let first_manager = live.managed_fields().iter().find_map(|entry| entry["manager"].as_str());
    let message = match (live.annotation(release::ANNOTATION), release::helm::owner(live), first_manager) {
        (Some(owner), ..) => format!("it belongs to release {owner}"),
        (None, Some(helm), _) => format!("it belongs to the Helm release {helm}"),
        (None, None, Some(manager)) => format!("it already exists, written by {manager}"),
        (None, None, None) => "it already exists".to_owned(),
    };
    let mut error = Refusal::ForeignObject.error(message).at(desired.span()).object(desired);
    error.notes.extend(helm_warning(live, release).map(|warning| warning.message.clone()));
    let flag = Refusal::ForeignObject.flag();
    error.help(format!("run the same command with {flag} to make it part of {release}; it is not recreated"))
}

/// The warning for an object adopted from a Helm release whose record we do not retire.
pub fn helm_warning(live: &Object, release: &ReleaseId) -> Option<Diagnostic> {
    let ReleaseId { namespace, name } = release::helm::owner(live).filter(|helm| helm != release)?;
    let message = format!("`helm uninstall {name} -n {namespace}` would still delete it after it is adopted");
    let help =
        format!("to take over that whole release, give this one the same name and namespace: {name} -n {namespace}");
    Some(Diagnostic::warning(Code::StillInHelm, message).object(live).help(help))
}

#[cfg(test)]
mod tests {
    use plimsoll_core::yaml::parse;

    use super::*;

    fn secret(entries: &[(&str, &str)]) -> Object {
        let entry = |(manager, fields): &(&str, &str)| parse(&format!("{{manager: {manager}, fieldsV1: {fields}}}"));
        let entries = Vec::from_iter(entries.iter().map(entry));
        Object::new(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"managedFields": entries}}).into())
            .unwrap()
    }

    #[test]
    fn fields_pass_from_tools_that_wrote_whole_manifests_and_from_no_others() {
        let live = secret(&[
            ("helm3", "{'f:data': {'f:a': {}}}"),
            ("kubectl-client-side-apply", "{'f:data': {'f:b': {}}}"),
            ("kubectl-edit", "{'f:data': {'f:c': {}}}"),
            ("helm-controller", "{'f:data': {'f:d': {}}}"),
            ("kubectl, subresource: scale", "{'f:data': {'f:e': {}}}"),
        ]);
        let taken = take_over(&live, true).unwrap();
        assert_eq!(FieldSet::ours(&taken).to_fields_v1(), parse("{'f:data': {'f:a': {}, 'f:b': {}}}"));
        assert_eq!(FieldSet::others(&taken).to_fields_v1(), parse("{'f:data': {'f:c': {}, 'f:d': {}, 'f:e': {}}}"));
        assert!(take_over(&taken, true).is_none() && take_over(&live, false).is_none());
    }

    #[test]
    fn owning_string_data_means_owning_data() {
        let taken = take_over(&secret(&[("helm", "{'f:stringData': {'f:a': {}}}")]), true).unwrap();
        assert_eq!(FieldSet::ours(&taken).to_fields_v1()["f:data"], parse("{'f:a': {}}"));
    }
}
