//! Finds what a chart refuses only under `.Release.IsUpgrade`, such as a version that needs a migration first.

use base64::prelude::{BASE64_STANDARD, Engine};
use plimsoll_core::diagnostic::Diagnostic;
use plimsoll_core::masking::text_of;
use plimsoll_core::object::Object;
use plimsoll_core::yaml::Node;
use plimsoll_gotemplate::{CachedHost, Lookup};

use crate::pipeline::Built;

/// `lookup` sees the `installed` objects, since many charts demand the passwords that an install has generated.
pub(super) fn errors(old: &Built<'_>, new: &Built<'_>, installed: &[Object]) -> Vec<Diagnostic> {
    let host = CachedHost::with_cluster(|query| Ok(look_up(installed, query)));
    let errors_of = |built: &Built<'_>| {
        let rerender = built.provenance.rerender_as_upgrade(&host);
        let (_, found) = rerender.run(built.provenance.values()).unwrap_or_default();
        Vec::from_iter(found.into_iter().filter(Diagnostic::is_error))
    };
    let mut errors = errors_of(new);
    if errors.is_empty() {
        return errors;
    }
    // If the old version fails too, both most likely miss an object that only the real cluster has.
    let misses_an_object = host.lookups().iter().any(|(_, answer)| answer.is_none());
    let known = errors_of(old);
    errors.retain(|error| !known.iter().any(|old| misses_an_object || old.message == error.message));
    let note = "only an upgrade fails, in a cluster that has just the objects of the old version";
    errors.into_iter().map(|error| error.note(note)).collect()
}

fn look_up(installed: &[Object], query: &Lookup) -> Option<Node> {
    let is_asked_for = |object: &&Object| {
        let is_in_namespace =
            query.namespace.is_empty() || object.namespace().is_none_or(|it| it == query.namespace.as_str());
        let has_name = query.name.is_empty() || object.name() == query.name.as_str();
        object.api_version() == query.api_version.as_str()
            && object.kind() == query.kind.as_str()
            && is_in_namespace
            && has_name
    };
    let mut found = installed.iter().filter(is_asked_for).map(as_stored);
    if query.name.is_empty() { Some(Node::map([("items", Vec::from_iter(found))])) } else { found.next() }
}

fn as_stored(object: &Object) -> Node {
    let mut node = object.node.clone();
    for (key, text) in node.remove("stringData").unwrap_or_default().fields() {
        *node.slot("data").slot(key) = BASE64_STANDARD.encode(&*text_of(text)).as_str().into();
    }
    node
}
