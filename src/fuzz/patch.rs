//! Patches, on a few objects.

use std::path::Path;

use plimsoll_check::Catalog;
use plimsoll_core::diagnostic::{Diagnostics, Source, Span};
use plimsoll_core::object::Object;
use plimsoll_core::vfs::{InMemory, Vfs};
use plimsoll_core::yaml::{self, Dialect};
use plimsoll_render::patch::{self, ManifestPatch};

use super::files::split;
use super::{Reached, assert_valid_spans};

const OBJECTS: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: {app: web, tier: '2'}, finalizers: [a]}
spec:
  replicas: 1
  template:
    spec:
      tolerations: [{key: a}]
      containers:
        - {name: web, image: web, args: [a, b], env: [{name: A, value: a}], ports: [{containerPort: 80}]}
        - {name: log, image: log}
---
{apiVersion: v1, kind: Secret, metadata: {name: web, namespace: shop}, stringData: {a: b}}
---
{apiVersion: example.com/v1, kind: Cache, metadata: {name: cache, annotations: {a/b: c}}, spec: {items: [1, [2]]}}
";

/// Each object that changes is reported with its original, and the result can be written and read back.
pub fn patch(text: &str) -> Reached {
    let (vfs, mut found) = (InMemory::from_iter(split(text, "patches", "a.yaml")), Diagnostics::new());
    let beside = |name: &str, _: Option<&Span>| vfs.source(&Path::new("patches").join(name));
    let documents = yaml::read_file(&beside("a.yaml", None).ok()?, Dialect::Manifest, &mut found).ok()?;
    let patches = Vec::from_iter(documents.iter().flat_map(|it| ManifestPatch::parse(it, &beside, &mut found)));
    let before = objects(OBJECTS);
    let mut after = before.clone();
    let patched = patch::apply(&patches, &mut after, &Catalog::default(), "default", &mut found);
    assert_valid_spans(&found);
    for (index, object) in after.iter().enumerate() {
        let original = patched.iter().find(|it| it.index == index).map_or(object, |it| &it.original);
        assert!(before.contains(original), "{}", original.node);
        assert_eq!(objects(&yaml::to_yaml(&object.node)), std::slice::from_ref(object));
    }
    (!found.has_errors() && after != before).then_some(())
}

fn objects(text: &str) -> Vec<Object> {
    let nodes = yaml::read(&Source::file("objects.yaml", text), Dialect::Manifest, &mut Diagnostics::new());
    nodes.unwrap_or_default().into_iter().filter_map(|node| Object::new(node).ok()).collect()
}
