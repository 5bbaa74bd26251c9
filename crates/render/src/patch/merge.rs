//! Strategic merge patches: maps merge, null deletes, and a list is replaced unless its schema gives it keys.

use std::collections::{HashMap, HashSet};

use plimsoll_check::schema::{ListType, Schema};
use plimsoll_core::diagnostic::{Code, Diagnostic, Path, Result, Text};
use plimsoll_core::yaml::{Map, MapEntry, Node, Value, scalar};

use super::scalar_text;

const DIRECTIVE: &str = "$patch";
/// `kubectl apply` writes these into its own patches. Kustomize copies them into the object, which breaks that.
const OTHER_DIRECTIVES: [(&str, &str); 3] = [
    ("$retainKeys", "to drop the map's other keys, write `$patch: replace` in its place"),
    ("$setElementOrder/", "remove it: the patch's items come first, and a JSON patch can move one"),
    ("$deleteFromPrimitiveList/", "remove the item with a JSON patch"),
];

/// The only lists of scalars that Kubernetes marks as merging. Any other `set` is replaced.
const MERGED_SETS: [&str; 2] = ["finalizers", "podCIDRs"];

#[derive(Clone, Copy, PartialEq)]
enum Directive {
    Merge,
    Replace,
    Delete,
}

/// `None` if the patch deletes the object.
pub fn object(original: Node, patch: &Node, schema: Option<&Schema>) -> Result<Option<Node>> {
    let Some(mut merged) = merge(original, patch, schema, &Path::root())? else { return Ok(None) };
    for key in ["labels", "annotations"].into_iter().filter(|key| patch["metadata"].get(key).is_some()) {
        let Some(entries) = merged.slot("metadata").get_mut(key).and_then(Node::as_map_mut) else { continue };
        entries.iter_mut().for_each(|(_, value)| make_text(value));
        if entries.is_empty() {
            merged.slot("metadata").remove(key);
        }
    }
    Ok(Some(merged))
}

/// `original` is null where there is nothing yet. `None` removes the value.
fn merge(original: Node, patch: &Node, schema: Option<&Schema>, path: &Path) -> Result<Option<Node>> {
    let has_same_shape = original.as_map().is_some() == patch.as_map().is_some()
        && original.as_list().is_some() == patch.as_list().is_some();
    match &patch.value {
        Value::Null => Ok(None),
        _ if !original.is_null() && !has_same_shape && directive(patch)? == Directive::Merge => {
            let message = format!("{path} is {}, and the patch gives {}", noun(&original), noun(patch));
            Err(failure(message, patch, path).help("a JSON patch with `op: replace` can change a value's type"))
        }
        Value::Map(entries) => merge_map(original, patch, entries, schema, path),
        Value::List(items) => merge_list(original, patch, items, schema, path),
        _ => {
            let mut value = patch.clone();
            // Kustomize keeps a value's quotes, so `5` over `"1"` is `"5"`.
            if original.as_str().is_some_and(|text| !matches!(scalar::resolve(text), Value::String(_))) {
                make_text(&mut value);
            }
            Ok(Some(value))
        }
    }
}

fn merge_map(
    original: Node,
    patch: &Node,
    entries: &Map,
    schema: Option<&Schema>,
    path: &Path,
) -> Result<Option<Node>> {
    let (mut map, span) = match (directive(patch)?, original.value) {
        (Directive::Delete, _) => return Ok(None),
        (Directive::Merge, Value::Map(map)) => (map, original.span),
        _ => (Map::new(), patch.span.clone()),
    };
    let mut removed = HashSet::new();
    for MapEntry { key, key_span, node } in entries.entries().iter().filter(|entry| entry.key != DIRECTIVE) {
        if let Some((_, help)) = OTHER_DIRECTIVES.iter().find(|(start, _)| key.starts_with(start) && !node.is_null()) {
            let error = Diagnostic::error(Code::InvalidPatch, format!("a merge patch cannot use `{key}`"));
            return Err(error.at(key_span.as_ref()).help(*help));
        }
        let old = map.get_mut(key).map(std::mem::take).unwrap_or_default();
        let old_span = old.span.clone().filter(|_| old.is_container());
        let Some(node) = merge(old, node, schema.and_then(|schema| schema.field(key)), &path.join(key))? else {
            removed.insert(key);
            continue;
        };
        // A map or list that was only merged into is still the template's.
        if old_span.is_some() && old_span == node.span {
            map.insert(key, node);
        } else {
            map.insert_entry(MapEntry { key: key.clone(), key_span: key_span.clone(), node });
        }
    }
    map.retain(|key, _| !removed.contains(key));
    Ok(Some(Node::new(Value::Map(map), span)))
}

fn merge_list(
    original: Node,
    patch: &Node,
    items: &[Node],
    schema: Option<&Schema>,
    path: &Path,
) -> Result<Option<Node>> {
    let is_directive = |item: &&Node| item.as_map().is_some_and(|map| map.keys().eq([DIRECTIVE]));
    let whole = items.iter().find(is_directive).map_or(Ok(Directive::Merge), directive)?;
    let items: Vec<&Node> = items.iter().filter(|item| !is_directive(item)).collect();
    let (old, old_span) = match (whole, original.value) {
        (Directive::Delete, _) => return Ok(None),
        (Directive::Merge, Value::List(old)) => (old, original.span),
        _ => (Vec::new(), patch.span.clone()),
    };
    let is_merged_set = path.last_key().is_some_and(|key| MERGED_SETS.contains(&key));
    let (merged, span) = match schema.map(|schema| (schema, &schema.list_type)) {
        Some((schema, ListType::Map(keys))) => (merge_by_key(old, &items, schema, keys, path)?, old_span),
        Some((_, ListType::Set)) if is_merged_set => {
            let mut seen = HashSet::new();
            (items.into_iter().cloned().chain(old).filter(|item| seen.insert(item.to_string())).collect(), old_span)
        }
        _ => {
            if let Some(item) = items.iter().find(|item| item.get(DIRECTIVE).is_some()) {
                let error = failure(format!("{path} has no merge key, so `$patch` cannot pick an item"), item, path);
                return Err(error.help("give the whole list, or use a JSON patch; --schemas gives a CRD's keys"));
            }
            (items.into_iter().cloned().collect(), patch.span.clone())
        }
    };
    Ok(Some(Node::new(Value::List(merged), span)))
}

/// The order is Kustomize's. The patch's items come first; but where a second key is in use, as `protocol` is among
/// ports, only its new items do.
fn merge_by_key(old: Vec<Node>, items: &[&Node], list: &Schema, keys: &[Text], path: &Path) -> Result<Vec<Node>> {
    let uses_second_key = |item: &Node| keys.iter().skip(1).any(|key| !item[key.as_str()].is_null());
    let keeps_places = old.iter().chain(items.iter().copied()).any(uses_second_key);
    let key_of = |item: &Node| Vec::from_iter(list.key_of(item).map(|(_, value)| value.and_then(scalar_text)));
    let mut places: HashMap<_, Vec<usize>> = HashMap::new();
    old.iter().enumerate().for_each(|(at, item)| places.entry(key_of(item)).or_default().push(at));

    let count = old.len();
    let (mut slots, mut front) = (Vec::from_iter(old.into_iter().map(Some)), Vec::new());
    for item in items {
        let key = key_of(item);
        if let Some((missing, _)) = keys.iter().zip(&key).find(|(_, value)| value.is_none()) {
            let message = format!("{path} is merged by `{missing}`, and an item of the patch has none");
            return Err(failure(message, item, path).help("to replace the whole list, add an item `$patch: replace`"));
        }
        let same = places.entry(key).or_insert_with(|| {
            slots.push(None);
            vec![slots.len() - 1]
        });
        // Of several items with one key, the last is the one that counts.
        let base = same.iter().filter_map(|at| slots[*at].take()).fold(Node::default(), |_, later| later);
        same.truncate(1);
        let at = same[0];
        slots[at] = merge(base, item, list.items.as_deref(), &path.join(at))?;
        front.extend((at >= count || !keeps_places).then_some(at));
    }
    Ok(front.into_iter().chain(0..count).filter_map(|at| slots[at].take()).collect())
}

fn directive(patch: &Node) -> Result<Directive> {
    let Some(value) = patch.get(DIRECTIVE) else { return Ok(Directive::Merge) };
    match value.as_str() {
        Some("merge") => Ok(Directive::Merge),
        Some("replace") => Ok(Directive::Replace),
        Some("delete") => Ok(Directive::Delete),
        _ => Err(Diagnostic::error(Code::InvalidPatch, "`$patch` must be delete, replace or merge").at(value.span())),
    }
}

fn make_text(node: &mut Node) {
    if let Some(text) = scalar_text(node) {
        node.value = Value::String(text);
    }
}

fn noun(node: &Node) -> &'static str {
    match node.value {
        Value::Map(_) => "a map",
        Value::List(_) => "a list",
        _ => "a single value",
    }
}

fn failure(message: String, at: &Node, path: &Path) -> Diagnostic {
    Diagnostic::error(Code::PatchFailed, message).at(at.span()).field(path.clone())
}
