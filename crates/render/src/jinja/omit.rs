//! What `none` leaves out, and what becomes of a map or a list that it empties.

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Path, PathStep, Span};
use plimsoll_core::yaml::{Node, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IfEmpty {
    Undecided,
    Omit,
    Keep,
}

impl IfEmpty {
    /// `!omit-empty` reaches every depth; `!keep-empty` speaks only of what it tags.
    pub fn inherited(self) -> Self {
        if self == Self::Omit { self } else { Self::Undecided }
    }
}

/// Something that was left out.
#[derive(Clone)]
pub struct Omission {
    pub span: Option<Span>,
    /// It is a key that layering deleted or left unset, rather than the work of a template.
    pub is_layered: bool,
}

/// A node whose children are final, with the first child that was left out. For a `none`, the omission is the node
/// itself.
pub struct PendingNode {
    pub node: Node,
    pub omission: Option<Omission>,
}

/// Decides whether the node at `path` stays.
pub fn keep_or_omit(
    pending: PendingNode,
    if_empty: IfEmpty,
    path: &Path,
    diagnostics: &mut Diagnostics,
) -> Result<Node, Omission> {
    let PendingNode { node, omission } = pending;
    let is_empty = match &node.value {
        Value::Null => true,
        Value::List(items) => items.is_empty(),
        Value::Map(map) => map.is_empty(),
        _ => false,
    };
    match (omission, if_empty) {
        _ if !is_empty => Ok(node),
        (omission, _) if node.is_null() && (omission.is_some() || if_empty == IfEmpty::Omit) => {
            let omission = omission.unwrap_or(Omission { span: node.span, is_layered: false });
            if matches!(path.steps(), [.., PathStep::Key(map), PathStep::Key(_)] if map == "matchLabels") {
                diagnostics.push(missing_label(&omission, path));
            }
            Err(omission)
        }
        (_, IfEmpty::Omit) => Err(Omission { span: node.span, is_layered: false }),
        (None, _) | (_, IfEmpty::Keep) => Ok(node),
        (Some(omission), _) if is_labels_or_annotations(path) || path.is_root() => Err(omission),
        (Some(omission), _) if omission.is_layered && !is_in_selector(path) => Ok(node),
        (Some(omission), _) => {
            // A missing label has been reported already.
            if path.last_key() != Some("matchLabels") {
                diagnostics.push(emptied(&node, &omission, path));
            }
            Ok(node)
        }
    }
}

fn is_labels_or_annotations(path: &Path) -> bool {
    matches!(path.steps(), [.., PathStep::Key(parent), PathStep::Key(key)]
        if parent == "metadata" && (key == "labels" || key == "annotations"))
}

fn is_in_selector(path: &Path) -> bool {
    path.steps().iter().any(|step| matches!(step, PathStep::Key(key) if selects(key)))
}

/// An empty selector selects everything. An empty `nodeSelector` is the ordinary way to have none.
pub fn selects(key: &str) -> bool {
    matches!(key, "selector" | "matchLabels" | "matchExpressions")
        || (key.ends_with("Selector") && key != "nodeSelector")
}

fn missing_label(omission: &Omission, path: &Path) -> Diagnostic {
    Diagnostic::error(Code::NoneInSelector, format!("{path} is not set, and without it the selector would match more"))
        .at(omission.span.as_ref())
        .field(path.clone())
        .help("set the value; a template that means to leave the label out says so with {% if %}")
}

fn emptied(node: &Node, omission: &Omission, path: &Path) -> Diagnostic {
    let empty = if node.as_map().is_some() { "{}" } else { "[]" };
    Diagnostic::error(
        Code::Emptied,
        format!("everything in {path} is unset, and leaving it out is not the same as {empty}"),
    )
    .at(omission.span.as_ref().or(node.span()))
    .label("not set")
    .field(path.clone())
    .help(format!(
        "set a value, or tag it in the template: `!omit-empty` leaves it out, and `!keep-empty` writes {empty}"
    ))
}
