//! What server-side apply refuses although a plain create would take it.

use plimsoll_core::diagnostic::{Code, Diagnostic, Path, PathStep, Severity};
use plimsoll_core::yaml::{Node, Value};

use super::Writer;
use super::builtin::as_warning;
use super::duplicate_items::deduplicated;
use crate::schema::builtin::object_meta;
use crate::schema::{Fault, ListType, Problem, QuoteValues, Schema, SchemaType};

impl Writer {
    fn apply_refusal(self, mut refusal: Diagnostic) -> Diagnostic {
        refusal.severity = if self == Self::ServerSideApply { Severity::Error } else { Severity::Warning };
        refusal.code = Code::ApplyRefuses;
        refusal.note("a plain create takes this, but server-side apply, which plimsoll uses, does not")
    }
}

/// Checks a custom resource as it was written. A field is skipped if it is, or contains, one of the `refused` paths.
pub fn check(schema: &Schema, root: &Node, writer: Writer, refused: &[Path]) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    schema.walk(root, &mut |path, level, node| {
        let mut refusals = repeats(level, root, path, node);
        refusals.extend(mistyped(level, path, node));
        if level.is_resource {
            for key in ["finalizers", "ownerReferences"] {
                let list = object_meta().field(key).zip(node["metadata"].get(key));
                refusals.extend(
                    list.into_iter()
                        .flat_map(|(list, items)| repeats(list, root, &path.join("metadata").join(key), items)),
                );
            }
        }
        refusals.extend(missing_list_keys(level, path, node));
        found.extend(refusals.into_iter().map(|refusal| writer.apply_refusal(refusal)));
        if writer == Writer::Any && is_refused_null(level, path, node) {
            let warning =
                Diagnostic::warning(Code::NullField, format!("{path} is null, which server-side apply refuses"));
            let warning = warning.note("a plain create drops the null, and so does `plimsoll apply`");
            found.push(warning.help("leave the field out").field(path.clone()));
        }
    });
    found.retain(|found| {
        !found.field.as_ref().is_some_and(|field| refused.iter().any(|refused| refused.starts_with(field)))
    });
    found
}

/// For a built-in kind: two `env` entries with one name, say.
pub fn repeated_items(schema: &Schema, root: &Node, writer: Writer) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    schema.walk(root, &mut |path, level, node| {
        let refusals = repeats(level, root, path, node);
        let Some(deduplicated) = (!refusals.is_empty()).then(|| deduplicated(path, level, node.items())) else {
            return;
        };
        found.extend(refusals.into_iter().map(|refusal| match deduplicated {
            Ok(_) => {
                let mut warning = as_warning(refusal);
                warning.code = Code::ApplyRefuses;
                warning.note("server-side apply refuses this, so `plimsoll apply` sends a list that means the same")
            }
            Err(None) => writer.apply_refusal(refusal),
            Err(Some(reason)) => writer.apply_refusal(refusal).note(reason),
        }));
    });
    found
}

fn repeats(list: &Schema, root: &Node, path: &Path, node: &Node) -> Vec<Diagnostic> {
    let fault = |(index, earlier)| Fault { path: path.join(index), schema: list, problem: Problem::Repeats(earlier) };
    list.repeats(node.items()).into_iter().map(|repeat| fault(repeat).describe(root, QuoteValues::Public)).collect()
}

/// Apply must be able to name each item of a list that it merges.
fn missing_list_keys(list: &Schema, path: &Path, node: &Node) -> Option<Diagnostic> {
    match &list.list_type {
        ListType::Set if node.items().iter().any(Node::is_container) => Some(
            Diagnostic::error(Code::Type, format!("{path} is a set, and cannot hold maps or lists"))
                .help("the CRD should make it an atomic list or a map list")
                .field(path.clone()),
        ),
        ListType::Map(keys) => {
            let item =
                path.join(node.items().iter().position(|item| list.key_of(item).all(|(_, value)| value.is_none()))?);
            Some(Diagnostic::error(Code::Required, format!("{item} needs its key: {}", keys.join(", "))).field(item))
        }
        _ => None,
    }
}

/// Apply reads a field by its `type` alone, and reads `status` even where it then ignores it.
fn mistyped(schema: &Schema, path: &Path, node: &Node) -> Option<Diagnostic> {
    let ty = schema.ty?;
    let fits = match (&node.value, ty) {
        (Value::Int(_) | Value::Float(_) | Value::Bool(_), SchemaType::String) => {
            schema.format.as_ref().is_some_and(|format| format != "byte")
        }
        (Value::Null, _)
        | (Value::Bool(_), SchemaType::Boolean)
        | (Value::Int(_) | Value::Float(_), SchemaType::Integer | SchemaType::Number)
        | (Value::String(_), SchemaType::String)
        | (Value::List(_), SchemaType::Array)
        | (Value::Map(_), SchemaType::Object) => true,
        _ => false,
    };
    if fits {
        return None;
    }
    let refusal = Diagnostic::error(Code::Type, format!("{path} must be of type {ty}")).field(path.clone());
    Some(match node.value {
        Value::Int(_) if schema.int_or_string => refusal
            .note("the CRD says `type: string` beside `x-kubernetes-int-or-string: true`")
            .help("put the number in quotes, or use a CRD without that `type`"),
        _ if path.steps().first() == Some(&"status".into()) => {
            refusal.help("remove `status`: the controller writes it")
        }
        _ => refusal,
    })
}

fn is_refused_null(schema: &Schema, path: &Path, node: &Node) -> bool {
    let is_checked = !matches!(path.steps().first(), Some(PathStep::Key(key)) if key == "status" || key == "metadata");
    node.is_null()
        && is_checked
        && !schema.nullable
        && schema.default.is_none()
        && (schema.ty.is_some() || schema.int_or_string)
}
