//! Turns the server's refusal of an object into diagnostics at the lines that caused it.

pub(super) mod field;

use plimsoll_core::diagnostic::{Code, Diagnostic, Path, Severity};
use plimsoll_core::object::{Object, Secrets};
use plimsoll_core::yaml::Node;

use super::catalog::Catalog;
use super::{CheckContext, Writer};

/// One thing that the server objects to.
struct StatusCause {
    code: Code,
    field: Option<Path>,
    /// What is wrong, to follow the field's name.
    text: String,
}

/// `status` is the `Status` that the server answered with. The result has at least one error.
pub fn explain(object: &Object, status: &Node, catalog: &Catalog) -> Vec<Diagnostic> {
    let message = status["message"].as_str().unwrap_or("the server refused the object");
    let mut complaints =
        [unknown_fields, apply_errors].iter().flat_map(|read| read(&object.node, message)).collect::<Vec<_>>();
    if complaints.is_empty() {
        complaints.extend(status["details"]["causes"].items().iter().filter_map(|cause| self::cause(object, cause)));
    }

    // If our own check finds the same mistake, use its message, which is clearer and includes the fix.
    let mut own = super::check_object(
        object,
        None,
        catalog,
        &CheckContext { writer: Writer::ServerSideApply, ..CheckContext::default() },
    );
    let mut found = Vec::new();
    for complaint in complaints {
        let is_same = |own: &Diagnostic| {
            // The server names the list. We name the item, or the field of it that repeats.
            let item = own.field.as_ref().and_then(Path::parent);
            let list = item.as_ref().and_then(Path::parent).filter(|_| own.code == Code::DuplicateItem);
            let is_item = complaint.code == Code::DuplicateItem
                && (item == complaint.field || (list.is_some() && list == complaint.field));
            let is_alike = own.code == complaint.code || (own.is_error() && complaint.code != Code::Immutable);
            is_item || (own.field == complaint.field && is_alike)
        };
        match own.iter().position(is_same) {
            Some(index) => found.push(own.remove(index)),
            None if found.iter().any(is_same) && complaint.code != Code::ServerRefused => {}
            None => found.push(describe(object, complaint, catalog)),
        }
    }
    // Go's decoder names no position, and stops at the first fault.
    if found.is_empty()
        && ["cannot be handled as", "cannot unmarshal", "unable to decode"]
            .iter()
            .any(|phrase| message.contains(phrase))
    {
        found.extend(own.into_iter().filter(Diagnostic::is_error));
    }
    if found.is_empty() {
        let code = if status["code"].as_i64() == Some(403) && !message.contains("denied") {
            Code::Forbidden
        } else {
            Code::ServerRefused
        };
        found.push(Diagnostic::error(code, message));
    }

    let mut secrets = Secrets::default();
    secrets.add_from(std::slice::from_ref(object));
    for diagnostic in &mut found {
        diagnostic.severity = Severity::Error;
        diagnostic.notes.retain(|note| !note.contains("a server newer than") && !note.contains("mutating webhook"));
        diagnostic.message = secrets.redact(&diagnostic.message);
    }
    found.into_iter().map(|diagnostic| super::attach_object(object, diagnostic)).collect()
}

fn describe(object: &Object, StatusCause { code, field, text }: StatusCause, catalog: &Catalog) -> Diagnostic {
    let Some(field) = field else { return Diagnostic::error(code, text) };
    let diagnostic = Diagnostic::error(code, format!("{field} {text}"));
    let diagnostic = match code {
        Code::UnknownField => match catalog.schema(object.api_version(), object.kind()) {
            Some(schema) if schema.within(&field).is_none() => schema.explain_unknown(&object.node, &field).diagnostic,
            _ => diagnostic
                .help("the server's schema does not have it: upgrade the CRD or the server, or remove the field"),
        },
        Code::Immutable => diagnostic.help(format!(
            "keep the stored value, or replace the object with --recreate {}/{}",
            object.kind(),
            object.name()
        )),
        _ => diagnostic,
    };
    diagnostic.field(field)
}

/// `strict decoding error: unknown field "spec.a", unknown field "b"`.
fn unknown_fields(root: &Node, message: &str) -> Vec<StatusCause> {
    let (_, list) = message.rsplit_once("strict decoding error:").unwrap_or_default();
    let names = list.split("unknown field \"").skip(1).filter_map(|rest| rest.split('"').next());
    names
        .map(|name| StatusCause {
            code: Code::UnknownField,
            field: Some(field::resolve(root, name)),
            text: "is not a known field".into(),
        })
        .collect()
}

/// `failed to create typed patch object (…): .spec.a: expected string, got …`, or `errors:` and a line for each.
fn apply_errors(root: &Node, message: &str) -> Vec<StatusCause> {
    const PHRASES: [(&str, Code, &str); 9] = [
        (": field not declared in schema", Code::UnknownField, "is not a known field"),
        (": expected string", Code::Type, "must be a string"),
        (": expected numeric", Code::Type, "must be a number"),
        (": expected boolean", Code::Type, "must be true or false"),
        (": expected list", Code::Type, "must be a list"),
        (": expected map", Code::Type, "must be a map"),
        (": expected any scalar", Code::Type, "must not be a map or a list"),
        (": duplicate entries for key", Code::DuplicateItem, "has two items with one key"),
        (": element ", Code::ApplyRefuses, "has an item that server-side apply cannot identify by its keys"),
    ];
    let errors = message.split_once("failed to create typed patch object").and_then(|(_, rest)| rest.split_once("): "));
    let read = |line: &str| {
        let line = Some(line.trim_start()).filter(|line| line.starts_with('.'))?;
        let (at, (_, code, text)) =
            PHRASES.iter().filter_map(|known| Some((line.find(known.0)?, known))).min_by_key(|(at, _)| *at)?;
        Some(StatusCause { code: *code, field: Some(field::resolve(root, &line[..at])), text: (*text).into() })
    };
    errors.unwrap_or_default().1.lines().filter_map(read).collect()
}

fn cause(object: &Object, cause: &Node) -> Option<StatusCause> {
    let message = cause["message"].as_str()?;
    let detail = detail(message).split(" (e.g. ").next().unwrap_or_default();
    let is_wrapper = message.contains("some validation rules were not checked") || message.contains("cannot unmarshal");
    let written = match cause["field"].as_str().unwrap_or_default() {
        // For `oneOf` and the like, the field is quoted in the message.
        "" | "<nil>" => detail.strip_prefix('"').and_then(|rest| rest.split_once("\" must ")).map(|(field, _)| field),
        field => Some(field),
    };
    let field = written.filter(|written| !written.is_empty()).map(|written| field::resolve(&object.node, written));
    let field = field.map(|field| entry_quoted(&object.node, &field, message).unwrap_or(field));
    let is_immutable = detail.contains("immutable")
        || detail.contains("may not change once set")
        || detail.contains("updates to statefulset spec");
    let (code, default_text) = match cause["reason"].as_str().unwrap_or_default() {
        _ if is_wrapper => return None,
        _ if is_immutable => (Code::Immutable, "cannot be changed"),
        "FieldValueRequired" => (Code::Required, "is required"),
        "FieldValueNotSupported" => (Code::Enum, "has an unsupported value"),
        "FieldValueDuplicate" => (Code::DuplicateItem, "repeats an earlier one"),
        "FieldValueTooLong" | "FieldValueTooMany" => (Code::Bounds, "is too long"),
        "FieldValueTypeInvalid" => (Code::Type, "has the wrong type"),
        "FieldValueNotFound" => (Code::ServerRefused, "refers to something that is not there"),
        "FieldValueForbidden" => (Code::ServerRefused, "is not allowed"),
        _ => (Code::ServerRefused, "is invalid"),
    };
    let text = match (&field, detail.split_once(" in body ")) {
        (None, _) if detail.is_empty() => return None,
        (None, _) => detail.into(),
        (_, Some((_, requirement))) => requirement.split(": \"").next().unwrap_or(requirement).into(),
        _ if detail.is_empty() || detail == "field is immutable" => default_text.into(),
        _ if detail.starts_with("must ") || detail.starts_with("may ") => detail.into(),
        _ => format!("{default_text}: {detail}"),
    };
    Some(StatusCause { code, field, text })
}

/// For a bad label the server names the whole map, but it quotes the key or the value.
fn entry_quoted(root: &Node, map: &Path, message: &str) -> Option<Path> {
    let (quoted, _) = message.strip_prefix("Invalid value: \"")?.split_once("\": ")?;
    let entry = root.at(map)?.fields().find(|(key, value)| *key == quoted || value.as_str() == Some(quoted));
    // In place of a whole map, a CEL rule's message quotes the word `object`.
    entry.filter(|_| quoted != "object").map(|(key, _)| map.join(key))
}

/// The explanation in `Invalid value: VALUE: explanation`. The value is left out: it may be a secret, or pages long.
fn detail(message: &str) -> &str {
    let (lead, rest) = message.split_once(": ").unwrap_or((message, ""));
    match lead {
        "Required value" | "Forbidden" | "Too long" | "Internal error" => rest,
        "Invalid value" | "Unsupported value" | "Duplicate value" | "Not found" | "Too many" => {
            let (mut depth, mut quoted, mut escaped) = (0usize, false, false);
            let end = rest.find(|c| {
                match c {
                    _ if escaped => escaped = false,
                    '\\' => escaped = true,
                    '"' => quoted = !quoted,
                    '{' | '[' | '(' if !quoted => depth += 1,
                    '}' | ']' | ')' if !quoted => depth = depth.saturating_sub(1),
                    _ => {}
                }
                c == ':' && !quoted && depth == 0
            });
            end.map_or("", |end| rest[end + 1..].trim_start())
        }
        _ => message,
    }
}
