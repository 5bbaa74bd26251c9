//! A chart may print one object twice, as when two subcharts bring the same CRD.

use std::collections::HashMap;

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Path};
use plimsoll_core::object::{Object, ObjectId};
use plimsoll_core::yaml::Node;

/// Keeps the last of the copies that differ in labels at most, since Helm applies each in turn.
/// Copies that differ in more are left for the checks to refuse.
pub fn drop_duplicates(objects: &mut Vec<Object>, namespace: &str, warnings: &mut Diagnostics) {
    let mut latest = HashMap::with_capacity(objects.len());
    let mut is_kept = vec![true; objects.len()];
    let candidates = objects.iter().enumerate().filter(|(_, it)| !it.name().is_empty() && it.hook().is_none());
    for (index, object) in candidates {
        let id =
            ObjectId::new(object.api_version(), object.kind(), object.namespace().or(Some(namespace)), object.name());
        let Some((earlier_index, earlier)) = latest.insert(id, (index, object)) else { continue };
        if content(earlier) != content(object) {
            continue;
        }
        is_kept[earlier_index] = false;
        if earlier.metadata()["labels"] != object.metadata()["labels"] {
            let warning =
                Diagnostic::warning(Code::DuplicateObject, "the chart defines it twice, with different labels")
                    .related(object.span().filter(|_| !object.is_secret()), "this one is used");
            warnings.push(earlier.blame(Path::parse("metadata.labels"), warning));
        }
    }
    let mut is_kept = is_kept.into_iter();
    objects.retain(|_| is_kept.next().unwrap_or(true));
}

fn content(object: &Object) -> Node {
    let mut node = object.node.clone();
    for field in ["metadata.labels", "metadata.namespace"] {
        node.remove_at(&Path::parse(field));
    }
    node
}
