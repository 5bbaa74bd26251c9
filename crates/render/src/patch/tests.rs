use plimsoll_core::yaml::parse;

use super::selector::LabelRequirements;
use super::*;

const POD: &str = "{apiVersion: v1, kind: Pod, metadata: {name: a, finalizers: [x]}, spec: {containers: [
    {name: one, args: [a, b], env: [{name: A, value: '1'}, {name: B}, {name: A, value: '2'}]},
    {name: two, image: i, ports: [{containerPort: 1, protocol: TCP}, {containerPort: 1, protocol: UDP}]}]}}";

/// The Pod after a patch with an empty target, or the first error.
fn patched(patch: &str) -> Result<Node, String> {
    let mut found = Diagnostics::new();
    let no_files = |_: &str, _: Option<&Span>| Err(Diagnostic::error(Code::Io, "no files"));
    let patches = ManifestPatch::parse(&parse(&format!("{{target: {{}}, patch: {patch}}}")), &no_files, &mut found);
    let mut objects = vec![Object { node: parse(POD) }];
    apply(&patches, &mut objects, &Catalog::default(), "default", &mut found);
    found.first().map_or_else(|| Ok(objects.pop().map(|it| it.node).unwrap_or_default()), |it| Err(it.message.clone()))
}

fn container(patch: &str) -> Node {
    patched(&format!("{{spec: {{containers: [{patch}]}}}}")).unwrap()["spec"]["containers"].items()[0].clone()
}

/// Kustomize 5.8 silently drops each of these.
#[test]
fn a_patch_is_never_lost() {
    assert_eq!(container("{name: two, $patch: replace, image: j}"), parse("{name: two, image: j}"));
    let ports = container("{name: two, ports: [{containerPort: 1, name: p}]}");
    assert_eq!(
        ports["ports"],
        parse("[{containerPort: 1, protocol: TCP, name: p}, {containerPort: 1, protocol: UDP}]")
    );
    assert_eq!(
        container("{name: one, env: [{name: A, value: 3}]}")["env"],
        parse("[{name: A, value: '3'}, {name: B}]")
    );
}

#[test]
fn finalizers_merge_and_the_identity_stays() {
    let pod = patched("{kind: Other, metadata: {name: b, namespace: c, finalizers: [z], labels: {v: 1.10}}}").unwrap();
    assert_eq!(pod["metadata"], parse("{name: a, finalizers: [z, x], labels: {v: '1.10'}}"));
    assert_eq!(pod["kind"], "Pod".into());
    assert!(patched("{$patch: delete}").unwrap().is_null());
}

#[test]
fn what_cannot_be_applied_is_an_error() {
    for (patch, expected) in [
        ("{spec: [a]}", "spec is a map, and the patch gives a list"),
        ("{spec: {containers: [{image: i}]}}", "is merged by `name`, and an item of the patch has none"),
        ("{spec: {tolerations: [{key: a, $patch: delete}]}}", "has no merge key"),
        ("{spec: {$patch: remove}}", "must be delete, replace or merge"),
        ("{spec: {$retainKeys: [containers]}}", "cannot use `$retainKeys`"),
        ("{spec: {$setElementOrder/containers: [{name: two}]}}", "cannot use `$setElementOrder/containers`"),
        ("{metadata: {$deleteFromPrimitiveList/finalizers: [x]}}", "cannot use `$deleteFromPrimitiveList/"),
        ("[{op: remove, path: /spec/nope}]", "does not exist"),
        ("[{op: remove, path: ''}]", "does not exist"),
        ("[{op: remove, path: /metadata/name}]", "no apiVersion, kind or name"),
        ("[{op: add, path: /spec/containers/3, value: 1}]", "is a list of 2"),
        ("[{op: replace, path: /spec/containers/-, value: 1}]", "is a list of 2"),
        ("[{op: replace, path: /spec/containers/-0, value: 1}]", "is a list of 2"),
        ("[{op: add, path: /kind/a, value: 1}]", "neither a map nor a list"),
        ("[{op: move, from: /spec, path: /spec/a}]", "there is no spec"),
        ("[{op: test, path: /kind, value: Job}]", "another value"),
        ("[{op: add, path: spec.a, value: 1}]", "starts with `/`"),
        ("[{op: add, path: /a}]", "needs a `value`"),
        ("{op: add, path: /a, value: 1}", "a list of operations"),
        ("patch.yaml", "neither a merge patch nor a JSON patch"),
    ] {
        let error = patched(patch).unwrap_err();
        assert!(error.contains(expected), "{patch}: {error}");
    }
}

#[test]
fn copies_cannot_nest_without_end() {
    let copies = ["{op: copy, from: /metadata, path: /metadata/a}"; 200].join(", ");
    assert!(patched(&format!("[{copies}]")).unwrap_err().contains("levels deep"));
}

#[test]
fn selectors_are_read_as_kubectl_reads_them() {
    let labels = parse("{app: web, example.com/tier: '2', empty: ''}");
    let matches = |text: &str| LabelRequirements::parse(text).map(|selector| selector.matches(&labels));
    for text in ["", "app", "app == web,!x", "app in (a, web), x notin (a,b)", "x!=a", "example.com/tier>1", "empty="] {
        assert_eq!(matches(text), Some(true), "{text}");
    }
    for text in ["x", "!app", "app!=web", "app in(a)", "app<3", "x="] {
        assert_eq!(matches(text), Some(false), "{text}");
    }
    for text in ["app: web", "app,", "=web", "app in (a", "app in a", "app web", "!app=web", "app=a b", "é"] {
        assert_eq!(matches(text), None, "{text}");
    }
}
