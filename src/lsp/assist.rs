//! Completion and hover. Both show only what the package and the schemas say, and never a value of the user's.

use lsp_types::{
    CompletionItem, CompletionItemKind, CompletionTextEdit, Documentation, Hover, HoverContents, MarkupContent,
    MarkupKind, Position,
};
use plimsoll_check::Catalog;
use plimsoll_check::schema::OBJECT_FIELDS;
use plimsoll_core::diagnostic::{Path, PathStep};
use plimsoll_core::yaml::{self, Node};
use plimsoll_render::describe::{KeyInfo, KeyOutline};

use super::cursor::WordRole;
use super::document::OpenDocument;
use super::project_keys::project_values;
use super::subject::{CursorSubject, Described};
use super::workspace::Workspace;

pub struct Suggestion {
    /// A key is a text.
    word: Node,
    is_key: bool,
    detail: String,
    markdown: String,
    /// Its value starts on the next line.
    is_container: bool,
    is_required: bool,
}

impl Suggestion {
    pub fn key(key: &str, markdown: String) -> Self {
        Self { is_key: true, markdown, ..Self::value(key.into()) }
    }

    fn value(word: Node) -> Self {
        let (detail, markdown) = Default::default();
        Self { word, is_key: false, detail, markdown, is_container: false, is_required: false }
    }

    fn of(key: &str, info: &KeyInfo) -> Self {
        let is_container = !info.types.is_empty() && info.types.iter().all(|it| matches!(*it, "object" | "array"));
        let (detail, is_required) = (info.types.join(" | "), info.is_required);
        Self { detail, is_container, is_required, ..Self::key(key, info.markdown()) }
    }

    fn label(&self) -> String {
        self.word.as_str().map_or_else(|| self.word.to_string(), String::from)
    }
}

impl Workspace {
    /// After a space only values are offered, so that indenting a line opens no menu.
    pub fn complete(
        &self,
        document: &OpenDocument,
        position: Position,
        is_after_space: bool,
    ) -> Option<Vec<CompletionItem>> {
        let subject = self.subject(document, position)?;
        let is_item = matches!(subject.path.steps().last(), Some(PathStep::Index(_)));
        let mut suggestions = Vec::new();
        if subject.role == WordRole::Value || (subject.role == WordRole::Bare && is_item) {
            suggestions.extend(values(&subject).into_iter().map(Suggestion::value));
        }
        if subject.role != WordRole::Value && !is_after_space {
            let is_written = |key: &str| {
                let is_own = key == &document.text[subject.word.clone()];
                !is_own && subject.cursor.as_ref().is_some_and(|it| it.value_at(&it.path.join(key)).is_some())
            };
            suggestions.extend(self.keys(&subject, &subject.path).into_iter().filter(|it| !is_written(&it.label())));
        }
        let range = document.range(subject.word.clone());
        let is_verbatim = subject.cursor.is_none() || document.text[..subject.word.start].ends_with(['"', '\'']);
        let space = if document.text[..subject.word.start].ends_with(':') { " " } else { "" };
        let item = |it: Suggestion| {
            let written = if is_verbatim { it.label() } else { yaml::to_yaml(&it.word).trim_end().to_owned() };
            let colon = match it.is_key && subject.role == WordRole::Bare && !is_verbatim {
                true if it.is_container => ":",
                true => ": ",
                false => "",
            };
            CompletionItem {
                label: it.label(),
                kind: Some(if it.is_key { CompletionItemKind::PROPERTY } else { CompletionItemKind::ENUM_MEMBER }),
                sort_text: Some(format!("{}{}", u8::from(!it.is_required), it.label())),
                detail: Some(it.detail).filter(|it| !it.is_empty()),
                documentation: markdown(it.markdown).map(Documentation::MarkupContent),
                text_edit: Some(CompletionTextEdit::Edit(lsp_types::TextEdit::new(
                    range,
                    format!("{space}{written}{colon}"),
                ))),
                ..Default::default()
            }
        };
        Some(suggestions.into_iter().map(item).collect())
    }

    pub fn hover(&self, document: &OpenDocument, position: Position) -> Option<Hover> {
        let subject = self.subject(document, position).filter(|it| !it.word.is_empty())?;
        let key = subject.key(document);
        let text = match outline(&subject) {
            Some(outline) => outline.at(&key)?.markdown(),
            None => {
                let is_own = |it: &Suggestion| key.steps().last() == Some(&it.label().as_str().into());
                self.keys(&subject, &key.parent()?).into_iter().find(is_own)?.markdown
            }
        };
        Some(Hover { contents: HoverContents::Markup(markdown(text)?), range: Some(document.range(subject.word)) })
    }

    fn keys(&self, subject: &CursorSubject, path: &Path) -> Vec<Suggestion> {
        let described = outline(subject).map(|outline| outline.keys(path)).unwrap_or_default();
        let mut keys = Vec::from_iter(described.iter().map(|(key, info)| Suggestion::of(key, info)));
        match subject.about {
            Described::Project(format) => keys = self.project_keys(format, path),
            Described::Object(..) if path.is_root() => {
                let missing = OBJECT_FIELDS.into_iter().filter(|field| described.iter().all(|(key, _)| key != field));
                keys.extend(missing.map(|field| Suggestion::key(field, String::new())));
            }
            _ => {}
        }
        keys
    }
}

fn outline(subject: &CursorSubject) -> Option<&KeyOutline> {
    match &subject.about {
        Described::Values(_, outline) => Some(&outline.value),
        Described::Object(_, outline) => outline.as_deref(),
        Described::Project(_) => None,
    }
}

fn values(subject: &CursorSubject) -> Vec<Node> {
    match (&subject.about, subject.path.to_string().as_str()) {
        (Described::Project(format), _) => {
            let words = project_values(*format, &subject.path).into_iter();
            words.map(|word| yaml::scalar::resolve(word).into()).collect()
        }
        (Described::Object(catalog, _), field @ ("apiVersion" | "kind")) => kinds(catalog, subject, field == "kind"),
        _ => match outline(subject).and_then(|outline| outline.at(&subject.path)) {
            Some(info) if !info.allowed.is_empty() => info.allowed,
            Some(info) if info.types.contains(&"boolean") => vec![true.into(), false.into()],
            _ => Vec::new(),
        },
    }
}

/// The kinds of the document's API version, or the API versions of its kind.
fn kinds(catalog: &Catalog, subject: &CursorSubject, wants_kind: bool) -> Vec<Node> {
    let other = Path::parse(if wants_kind { "apiVersion" } else { "kind" });
    let other = subject.cursor.as_ref().and_then(|cursor| cursor.value_at(&other)).filter(|it| !it.is_empty());
    let pairs =
        catalog.kinds().into_iter().map(|(version, kind)| if wants_kind { (kind, version) } else { (version, kind) });
    let fitting = pairs.filter(|(_, own)| other.is_none_or(|other| other == own)).map(|(wanted, _)| wanted);
    std::collections::BTreeSet::from_iter(fitting).into_iter().map(Node::from).collect()
}

fn markdown(value: String) -> Option<MarkupContent> {
    (!value.is_empty()).then_some(MarkupContent { kind: MarkupKind::Markdown, value })
}
