//! Rewrites as patches those of Kustomize's `transformers` that have the same effect as one.

use plimsoll_core::diagnostic::{Result, Severity};
use plimsoll_core::yaml::Node;

use super::{form, keys};

/// Where objects have metadata, with no list on the way.
const METADATA: [&str; 4] =
    ["metadata", "spec/template/metadata", "spec/jobTemplate/metadata", "spec/jobTemplate/spec/template/metadata"];
const HELP: &str = "make the change with `jsonPatches` or a `postRenderer`";

pub fn as_patches(transformer: &Node) -> Result<Vec<Node>> {
    let refused = |what: &str, node: &Node| keys::not_read(Severity::Error, what, node.span()).help(HELP);
    let field = match (transformer["apiVersion"].as_str(), transformer["kind"].as_str()) {
        (Some("builtin"), Some("LabelTransformer")) => "labels",
        (Some("builtin"), Some("AnnotationsTransformer")) => "annotations",
        (Some("builtin"), Some("PatchTransformer")) if transformer.get("patch").is_some() => {
            let mut patch = transformer.clone();
            ["apiVersion", "kind", "metadata"].into_iter().for_each(|key| _ = patch.remove(key));
            return Ok(vec![patch]);
        }
        _ => return Err(refused("this transformer", transformer.get("kind").unwrap_or(transformer))),
    };
    let patch = |spec: &Node| {
        let path = spec["path"].as_str().and_then(|path| path.strip_suffix(field)?.strip_suffix('/'));
        let path = path.filter(|path| METADATA.contains(path) && spec["create"].as_bool() == Some(true));
        let path = path.ok_or_else(|| refused("a field that is not metadata with `create: true`", spec))?;
        let placed = |node: Node| Node { span: spec.span.clone(), ..node };
        let wrap = |node: Node, key: &str| placed(Node::map([(key, node)]));
        let patch = path.rsplit('/').fold(wrap(transformer[field].clone(), field), wrap);
        let given = ["group", "version", "kind"].into_iter().filter_map(|key| Some((key, spec.get(key)?.clone())));
        let target = Node::map(given.chain([("name", ".*".into())]));
        Ok(placed(Node::map([("target", target), ("patch", patch)])))
    };
    form::list("fieldSpecs", &transformer["fieldSpecs"])?.iter().map(patch).collect()
}
