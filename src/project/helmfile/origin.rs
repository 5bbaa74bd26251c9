//! Leads a value that a template only copied back to the environment's file, which is where the user would mend it.

use plimsoll_core::diagnostic::{SourceKind, Span};
use plimsoll_core::yaml::{MapEntry, Node, Value};

/// Gives the positions in `values` to each part of `node` that an action such as `{{ .Values.a.b }}` printed unchanged.
pub fn retrace(node: &mut Node, values: &Node) {
    if let Some(origin) = read_at(node.span(), values).filter(|origin| is_copy(node, origin)) {
        *node = origin.clone();
        return;
    }
    match &mut node.value {
        Value::List(items) => items.iter_mut().for_each(|item| retrace(item, values)),
        Value::Map(map) => {
            let traced = std::mem::take(map).into_iter().map(|mut entry| -> MapEntry {
                // `toYaml` may have printed only some of this map's keys.
                let origin = read_at(entry.key_span.as_ref(), values).and_then(|it| it.as_map()?.entry(&entry.key));
                if let Some(origin) = origin.filter(|origin| is_copy(&entry.node, &origin.node)) {
                    return origin.clone();
                }
                // A null that an action left is no key whose author forgot its value.
                if let Some(key) =
                    entry.key_span.as_ref().filter(|_| entry.node.is_null()).filter(|key| has_action(key))
                {
                    entry.node.span = Some(key.clone());
                }
                retrace(&mut entry.node, values);
                entry
            });
            *map = traced.collect();
        }
        _ => {}
    }
}

/// Whether the key's value starts with an action, on its own line or on the next.
fn has_action(key: &Span) -> bool {
    let line = key.written().whole_line();
    let rest = line.source().text().get(line.range().end..).unwrap_or_default();
    line.text().contains("{{") || rest.trim_start().starts_with("{{")
}

/// The keys of `node` that an action such as `{{ toYaml .Values }}` printed, with all others of the environment.
pub fn copied_whole(node: &Node, values: &Node) -> Vec<String> {
    let is_of_all = |key: &str| read_at(node.key_span(key), values).is_some_and(|it| std::ptr::eq(it, values));
    let copied = node.fields().filter(|(key, value)| is_of_all(key) && values.get(key) == Some(*value));
    copied.map(|(key, _)| key.to_string()).collect()
}

fn is_copy(node: &Node, origin: &Node) -> bool {
    !node.is_null() && node == origin && origin.span().is_some_and(|span| span.source().kind() != SourceKind::Flag)
}

/// The value that the action which printed `span` starts from.
fn read_at<'a>(span: Option<&Span>, values: &'a Node) -> Option<&'a Node> {
    let written = span.filter(|span| span.source().kind() == SourceKind::Generated)?.written();
    let (_, rest) = written.text().split_once(".Values").or_else(|| written.text().split_once(".StateValues"))?;
    let fields = rest.split(|c: char| !c.is_alphanumeric() && !matches!(c, '.' | '_')).next()?;
    let path = ["get \"", "getOrNil \""].iter().find_map(|call| written.text().split_once(call)?.1.split('"').next());
    let keys = fields.split('.').chain(path.unwrap_or_default().split('.'));
    keys.filter(|key| !key.is_empty()).try_fold(values, |node, key| node.get(key))
}
