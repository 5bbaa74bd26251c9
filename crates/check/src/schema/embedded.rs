//! Checks an object that a custom resource holds in an `x-kubernetes-embedded-resource` field.

use plimsoll_core::diagnostic::{Code, Diagnostic, Path};
use plimsoll_core::object::Naming;
use plimsoll_core::yaml::{Node, Value};

use super::builtin::{decode, object_meta};
use super::fault::{Problem, QuoteValues};
use super::metadata;

/// Checks the resource at `at` in `root`.
pub fn check(root: &Node, at: &Path) -> Vec<Diagnostic> {
    let Some(resource) = root.at(at).filter(|resource| resource.as_map().is_some()) else { return Vec::new() };
    let mut found = check_metadata(root, at, Naming::PathSegment);
    for key in ["apiVersion", "kind"] {
        let path = at.join(key);
        let refusal = match &resource[key].value {
            Value::String(kind) if key == "kind" => Naming::Kind.refuse(&path, kind),
            Value::String(text) if !text.is_empty() && text.matches('/').count() <= 1 => None,
            Value::String(_) => {
                Some(Diagnostic::error(Code::Format, format!("{path} must be VERSION or GROUP/VERSION")))
            }
            Value::Null => Some(
                Diagnostic::error(Code::Required, format!("{path} is required")).help("the field holds a whole object"),
            ),
            _ => Some(Diagnostic::error(Code::Type, format!("{path} must be a string"))),
        };
        found.extend(refusal.map(|refusal| refusal.at(root.locate(&path)).field(path)));
    }
    for (index, entry) in resource["metadata"]["managedFields"].items().iter().enumerate() {
        let is_current = matches!(entry["fieldsType"].as_str(), None | Some("" | "FieldsV1"));
        if !is_current || !matches!(entry["operation"].as_str(), Some("Apply" | "Update")) {
            let path = at.join("metadata").join("managedFields").join(index);
            let invalid =
                Diagnostic::error(Code::InvalidMetadata, format!("{path} is not an entry that a server wrote"));
            found.push(invalid.help("remove `managedFields`").at(root.locate(&path)).field(path));
        }
    }
    let generation = at.join("metadata").join("generation");
    if resource["metadata"]["generation"].as_i64().is_some_and(i64::is_negative) {
        let negative = Diagnostic::error(Code::Bounds, format!("{generation} must be at least 0"));
        found.push(negative.at(root.locate(&generation)).field(generation));
    }
    found
}

/// Checks the metadata of the resource at `at`, which no CRD describes. Unknown fields are left to pruning.
pub fn check_metadata(root: &Node, at: &Path, naming: Naming) -> Vec<Diagnostic> {
    let path = at.join("metadata");
    let faults = root.at(&path).map(|node| decode(object_meta(), node, &path)).unwrap_or_default();
    let malformed = faults.iter().filter(|fault| !matches!(fault.problem, Problem::Unknown | Problem::Required));
    malformed
        .map(|fault| fault.describe(root, QuoteValues::Public))
        .chain(metadata::check(root, &path, naming))
        .collect()
}
