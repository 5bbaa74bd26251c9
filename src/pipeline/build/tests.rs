//! Builds releases from files that exist only in memory.

use plimsoll_core::diagnostic::Code;
use plimsoll_core::vfs::InMemory;
use plimsoll_render::values::ValuesInputs;

use super::*;
use crate::pipeline::ReleaseSpec;

const CRD: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: caches.example.com}
spec:
  group: example.com
  names: {kind: Cache, plural: caches}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, properties: {eviction: {type: string, enum: [LRU, LFU]}}}
";
const PACKAGE: [(&str, &str); 3] = [
    ("app/package.yaml", "{apiVersion: plimsoll/v1, name: app, version: 1.0.0}"),
    ("app/values.yaml", "eviction: LRU"),
    (
        "app/templates/cache.yaml.j2",
        "apiVersion: example.com/v1\nkind: Cache\nmetadata:\n  name: {{ release.name }}\n\
         spec:\n  eviction: {{ values.eviction }}\n",
    ),
];
const CHART: [(&str, &str); 3] = [
    ("app/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}"),
    ("app/values.yaml", "eviction: LRU"),
    (
        "app/templates/cache.yaml",
        "apiVersion: example.com/v1\nkind: Cache\nmetadata:\n  name: {{ .Release.Name }}\n\
         spec:\n  eviction: {{ .Values.eviction }}\n",
    ),
];

fn build_with(package: [(&str, &str); 3], values: &str) -> (Vec<Object>, Diagnostics) {
    let files = InMemory::from_iter(package.into_iter().chain([("prod.yaml", values), ("crds/cache.yaml", CRD)]));
    let spec = ReleaseSpec {
        name: "web".into(),
        namespace: Some("prod".into()),
        package: "app".into(),
        values: ValuesInputs { files: vec!["prod.yaml".into()], ..Default::default() },
        schemas: vec!["crds".into()],
        ..Default::default()
    };
    let mut diagnostics = Diagnostics::new();
    let release = LoadedRelease::load(spec, &files, &mut diagnostics).unwrap();
    let built = build(&release, Destination::Offline { is_upgrade: false, earlier: &[] }, &mut diagnostics).unwrap();
    (built.manifests.objects, diagnostics)
}

#[test]
fn a_package_its_values_and_its_schemas_need_no_disk() {
    for package in [PACKAGE, CHART] {
        let (objects, diagnostics) = build_with(package, "eviction: LFU");
        assert!(diagnostics.is_empty(), "{diagnostics:?}");
        assert_eq!(Vec::from_iter(objects.iter().map(|it| it.id().to_string())), ["Cache prod/web"]);
        assert_eq!(objects[0].node["spec"]["eviction"].as_str(), Some("LFU"));
    }
}

#[test]
fn a_mistake_is_reported_at_its_line_in_memory() {
    for package in [PACKAGE, CHART] {
        let (_, diagnostics) = build_with(package, "# unsaved\neviction: random");
        let places = diagnostics.iter().map(|it| (it.code, it.span.as_ref().map(|at| (at.source().name(), at.line()))));
        assert_eq!(Vec::from_iter(places), [(Code::Enum, Some(("prod.yaml", 2)))]);
    }
}
