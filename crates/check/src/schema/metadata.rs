//! The rules for `metadata`, which hold for every object whatever its schema.

use plimsoll_core::diagnostic::{Code, Diagnostic, Path};
use plimsoll_core::object::Naming;
use plimsoll_core::yaml::{Map, Node, Value};

const MAX_ANNOTATION_BYTES: usize = 256 << 10;

/// Checks what Go's types do not, in the metadata at `at` in `root`. `naming` is the rule for its name.
pub fn check(root: &Node, at: &Path, naming: Naming) -> Vec<Diagnostic> {
    let mut found = check_labels(root, at);
    let Some(metadata) = root.at(at) else { return found };
    let mut report = |path: Path, diagnostic: Diagnostic| found.push(diagnostic.at(root.locate(&path)).field(path));

    for (key, naming) in [("name", naming), ("generateName", naming), ("namespace", Naming::Label)] {
        let Some(text) = metadata[key].as_str().filter(|text| !text.is_empty()) else { continue };
        let is_prefix = key == "generateName" && (text.ends_with('-') || naming == Naming::PathSegment);
        if !(naming.accepts(text) || is_prefix && naming.accepts(&generated_name(text))) {
            naming.refuse(at.join(key), text).into_iter().for_each(|refusal| report(at.join(key), refusal));
        }
    }

    let finalizers = metadata["finalizers"].items();
    for (index, finalizer) in
        finalizers.iter().enumerate().filter(|(_, item)| item.is_null() || item.as_str().is_some())
    {
        let path = at.join("finalizers").join(index);
        if let Some(refusal) = Naming::Qualified.refuse(&path, finalizer.as_str().unwrap_or_default()) {
            report(path, refusal);
        }
    }
    if ["orphan", "foregroundDeletion"].into_iter().all(|name| finalizers.contains(&name.into())) {
        let message = format!("{at}.finalizers cannot have both orphan and foregroundDeletion");
        report(at.join("finalizers"), Diagnostic::error(Code::InvalidMetadata, message));
    }

    let mut controllers = 0;
    for (index, owner) in metadata["ownerReferences"].items().iter().enumerate() {
        let path = at.join("ownerReferences").join(index);
        for key in ["apiVersion", "kind", "name", "uid"] {
            if owner[key].is_null() || owner[key].as_str() == Some("") {
                report(path.join(key), Diagnostic::error(Code::Required, format!("{path}.{key} is required")));
            }
        }
        if owner["controller"].as_bool() == Some(true) {
            controllers += 1;
            if controllers > 1 {
                let second = Diagnostic::error(Code::InvalidMetadata, format!("{path} is a second controller"));
                report(path, second.help("set `controller: true` on one owner only"));
            }
        }
    }
    found
}

/// Checks labels and annotations only, as the server does for a Pod template.
pub fn check_labels(root: &Node, at: &Path) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    let Some(metadata) = root.at(at) else { return found };
    for (section, naming) in [("labels", Naming::Qualified), ("annotations", Naming::AnnotationKey)] {
        for (key, value) in metadata[section].fields() {
            let path = || at.join(section).join(key);
            if let Some(refusal) = naming.refuse(format_args!("the key `{key}` in {at}.{section}"), key) {
                found.push(refusal.at(root.locate(&path())).at(metadata[section].key_span(key)).field(path()));
            }
            if let Some(text) = value.as_str().filter(|text| section == "labels" && !Naming::LabelValue.accepts(text)) {
                let refusal = Naming::LabelValue.refuse(path(), text);
                found.extend(refusal.map(|refusal| refusal.at(root.locate(&path())).field(path())));
            }
        }
    }
    let sizes = metadata["annotations"].fields().map(|(key, value)| key.len() + value.as_str().map_or(0, str::len));
    let size: usize = sizes.sum();
    if size > MAX_ANNOTATION_BYTES {
        let path = at.join("annotations");
        let message = format!("{path} must take at most {MAX_ANNOTATION_BYTES} bytes in all, not {size}");
        let too_large = Diagnostic::error(Code::Bounds, message).help("move large texts to a ConfigMap");
        found.push(too_large.at(root.locate(&path)).field(path));
    }
    found
}

/// A name such as the server would make from a `generateName`.
pub fn generated_name(prefix: &str) -> String {
    format!("{}x7k2p", &prefix[..prefix.floor_char_boundary(58)])
}

/// Leaves what survives a trip through Go's `ObjectMeta`: no empty field, and no null in a map of strings.
pub(super) fn drop_empty_fields(metadata: &mut Node) {
    if metadata.is_null() {
        metadata.value = Value::Map(Map::new());
    }
    let Some(fields) = metadata.as_map_mut() else { return };
    fields.retain(|key, field| match (key.as_str(), &mut field.value) {
        ("labels" | "annotations", Value::Map(map)) => {
            for (_, null) in map.iter_mut().filter(|(_, value)| value.is_null()) {
                null.value = Value::String("".into());
            }
            !map.is_empty()
        }
        ("finalizers" | "ownerReferences" | "managedFields", Value::List(items)) => !items.is_empty(),
        ("name" | "generateName" | "namespace" | "resourceVersion" | "selfLink" | "uid", Value::String(text)) => {
            !text.is_empty()
        }
        ("generation", Value::Int(generation)) => *generation != 0,
        (_, value) => !matches!(value, Value::Null),
    });
}
