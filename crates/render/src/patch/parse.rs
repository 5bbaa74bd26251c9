//! Reads patches from YAML that is already in memory.

use std::sync::Arc;

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result, Source, Span};
use plimsoll_core::object::Object;
use plimsoll_core::yaml::{self, Dialect, Fields, Node};

use super::json::JsonOperation;
use super::target::PatchTarget;
use super::{Body, ManifestPatch, Options};

/// Reads the file that an entry's `path` names. The position says which file that entry is in.
pub type ReadPatchFile<'a> = dyn Fn(&str, Option<&Span>) -> Result<Arc<Source>> + 'a;

const ENTRY_KEYS: [&str; 4] = ["target", "patch", "path", "options"];
const FORMS: &str = "a patch is a part of an object, with its apiVersion, kind and name, or has `target:` and `patch:`";

impl ManifestPatch {
    /// The patches in one document: a bare merge patch, an entry of Kustomize's `patches`, or a list of these.
    pub fn parse(document: &Node, read: &ReadPatchFile<'_>, diagnostics: &mut Diagnostics) -> Vec<Self> {
        let is_wrapped = document.as_map().is_some_and(|map| map.keys().eq(["patches"]));
        let document = if is_wrapped { &document["patches"] } else { document };
        if document.items().iter().any(|item| item.get("op").is_some()) {
            diagnostics.push(needs_target(document));
            return Vec::new();
        }
        let entries = document.as_list().unwrap_or(std::slice::from_ref(document));
        let patches = entries.iter().flat_map(|entry| {
            let parsed = Self::parse_entry(entry, read, diagnostics);
            diagnostics.accept(parsed).unwrap_or_default()
        });
        patches.collect()
    }

    fn parse_entry(entry: &Node, read: &ReadPatchFile<'_>, diagnostics: &mut Diagnostics) -> Result<Vec<Self>> {
        let has_any = |keys: &[&str]| keys.iter().any(|key| entry.get(key).is_some());
        if entry["sops"].get("mac").is_some() {
            let error = invalid("a patch cannot be encrypted", entry).sensitive();
            return Err(error.help("pass the secret as a value, since sops decrypts values files"));
        }
        if has_any(&["apiVersion", "kind", "metadata"]) && !has_any(&["patch"]) {
            return Ok(vec![Self::bare(entry.clone(), Options::default())?]);
        }
        if !has_any(&ENTRY_KEYS) {
            return Err(invalid("this is not a patch", entry).help(FORMS));
        }
        let fields = Fields::of(entry, Code::InvalidPatch, "a patch", &ENTRY_KEYS, diagnostics)?;
        let options = Options::parse(&entry["options"], diagnostics)?;
        let (inline, path) = (&entry["patch"], &entry["path"]);
        let documents = match (inline.as_str(), fields.optional_text("path")?) {
            (_, Some(_)) if !inline.is_null() => return Err(fields.invalid("path", "cannot stand beside `patch`")),
            (_, Some(file)) => Object::read_documents(
                &read(&file, path.span()).map_err(|error| error.or_at(path.span()))?,
                diagnostics,
            )?,
            (Some(text), None) => yaml::read_file(&embedded(text, inline.span()), Dialect::Manifest, diagnostics)?,
            (None, None) => Vec::from_iter((!inline.is_null()).then(|| inline.clone())),
        };
        if documents.is_empty() {
            return Err(invalid("the patch is empty", entry).help("write it under `patch`, or name its file in `path`"));
        }
        if entry["target"].is_null() {
            return documents.into_iter().map(|document| Self::bare(document, options)).collect();
        }
        let target = PatchTarget::parse(&entry["target"], diagnostics)?;
        let [document] = <[Node; 1]>::try_from(documents).map_err(|_| {
            fields.invalid("target", "takes one patch, and this has several").help("give each its own target")
        })?;
        let body = match document.as_list() {
            Some(items) => {
                Body::Json(items.iter().map(|it| JsonOperation::parse(it, diagnostics)).collect::<Result<_>>()?)
            }
            None if document.get("op").is_some() => {
                return Err(invalid("a JSON patch is a list of operations", &document).help("put `- ` before `op`"));
            }
            None if document.as_map().is_some() => Body::Merge(document),
            None => return Err(not_a_patch(&document)),
        };
        Ok(vec![Self { target, body, options, span: entry.key_span("target").or(entry.span()).cloned() }])
    }

    fn bare(document: Node, options: Options) -> Result<Self> {
        if document.as_list().is_some() {
            return Err(needs_target(&document));
        }
        if document.as_map().is_none() {
            return Err(not_a_patch(&document));
        }
        if document["apiVersion"].as_str().is_some_and(|it| it.starts_with("kustomize.config.k8s.io/")) {
            let error = invalid("this is a kustomization, not a patch", &document);
            return Err(error.help("put its `patches` in a file of their own, or run Kustomize with --post-renderer"));
        }
        let (target, span) = (PatchTarget::named_by(&document)?, document["metadata"]["name"].span.clone());
        Ok(Self { target, body: Body::Merge(document), options, span })
    }
}

impl Options {
    fn parse(node: &Node, diagnostics: &mut Diagnostics) -> Result<Self> {
        if node.is_null() {
            return Ok(Self::default());
        }
        let known = ["allowNameChange", "allowKindChange", "optional"];
        let fields = Fields::of(node, Code::InvalidPatch, "a patch's options", &known, diagnostics)?;
        let [name, kind, optional] = known.map(|key| match node.get(key) {
            Some(value) => value.as_bool().ok_or_else(|| fields.invalid(key, "must be true or false")),
            None => Ok(false),
        });
        Ok(Self { allows_name_change: name?, allows_kind_change: kind?, is_optional: optional? })
    }
}

/// The text of a string, as a source whose positions lead back to the lines of that string.
fn embedded(text: &str, span: Option<&Span>) -> Arc<Source> {
    let text = format!("{}\n", text.strip_suffix('\n').unwrap_or(text));
    let Some(span) = span else { return Source::generated("<patch>", text, Vec::new()) };
    let (file, written) = (span.source(), span.range());
    let (mut origins, mut offset, mut cursor) = (vec![(0, span.clone())], 0, written.start);
    for line in text.split_inclusive('\n') {
        let (content, start) = (line.trim(), offset + line.len() - line.trim_start().len());
        offset += line.len();
        if content.is_empty() {
            continue;
        }
        // A line with escapes in it is not found. It and the rest then point at the whole string.
        let Some(found) = file.text().get(cursor..written.end).and_then(|rest| rest.find(content)) else {
            origins.push((start, span.clone()));
            break;
        };
        let origin = file.span(cursor + found..cursor + found + content.len());
        cursor = origin.range().end;
        origins.extend([(start, origin.clone()), (start + content.len(), origin)]);
    }
    Source::generated(file.name(), text, origins)
}

fn invalid(message: &str, node: &Node) -> Diagnostic {
    Diagnostic::error(Code::InvalidPatch, message).at(node.span())
}

fn not_a_patch(node: &Node) -> Diagnostic {
    invalid("this is neither a merge patch nor a JSON patch", node)
        .help("a merge patch is a map, a JSON patch is a list of operations, and a file is named in `path`")
}

fn needs_target(operations: &Node) -> Diagnostic {
    invalid("a JSON patch does not say which objects it is for", operations)
        .help("put it under `patch:`, beside a target such as `target: {kind: Deployment, name: web}`")
}
