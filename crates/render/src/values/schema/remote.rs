//! Finds the references of a values schema that only the network could resolve.

use std::collections::HashSet;

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Path};
use plimsoll_core::yaml::Node;
use url::{Position, Url};

use super::LOCATION;

/// Removes each of them, with a warning.
pub fn remove_remote_references(schema: &mut Node, warnings: &mut Diagnostics) {
    for path in remote_references(schema) {
        let warning =
            Diagnostic::warning(Code::ValuesSchema, "a schema on the network is not fetched, so it checks nothing");
        warnings.push(warning.at(schema.remove_at(&path).as_ref().and_then(Node::span)));
    }
}

fn remote_references(document: &Node) -> Vec<Path> {
    let is_draft_4 = document["$schema"].as_str().is_some_and(|draft| draft.contains("draft-04"));
    let id = if is_draft_4 { "id" } else { "$id" };
    let document_of = |url: &Url| url[..Position::AfterQuery].to_owned();
    // A reference is relative to the nearest `$id` around it.
    let mut bases = Vec::from_iter(Url::parse(LOCATION).map(|url| (Path::root(), url)));
    let (mut embedded, mut references) = (HashSet::new(), Vec::new());
    document.walk(&mut |path, schema| {
        while bases.last().is_some_and(|(scope, _)| !path.starts_with(scope)) {
            bases.pop();
        }
        let resolve = |bases: &[(Path, Url)], text: &str| bases.last()?.1.join(text).ok();
        if let Some(url) = schema[id].as_str().and_then(|id| resolve(&bases, id)) {
            embedded.insert(document_of(&url));
            bases.push((path.clone(), url));
        }
        let reference = schema["$ref"].as_str().filter(|text| !text.starts_with('#'));
        references.extend(reference.and_then(|text| Some((path.join("$ref"), resolve(&bases, text)?))));
    });
    let is_remote = |url: &Url| {
        // The validator has the meta-schemas built in.
        let is_meta =
            url.host_str() == Some("json-schema.org") && (url.path().starts_with("/draft") || url.path() == "/schema");
        matches!(url.scheme(), "http" | "https" | "urn") && !is_meta && !embedded.contains(&document_of(url))
    };
    references.into_iter().filter(|(_, url)| is_remote(url)).map(|(path, _)| path).collect()
}
