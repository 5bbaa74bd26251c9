//! What the checks say about common mistakes. The modules below compare their verdicts with real servers'.

mod built_in;
mod conformance;
mod differential;
mod mistakes;
mod mutate;
mod validation;

use std::sync::Arc;

use plimsoll_core::diagnostic::{Diagnostic, Diagnostics, Source};
use plimsoll_core::object::{KubeVersion, Object};
use plimsoll_core::yaml;
use plimsoll_core::yaml::Dialect;

use super::{Catalog, CheckContext, Writer, explain};

const WIDGETS: &str = include_str!("tests/widgets.yaml");

fn read_objects(source: &Arc<Source>) -> Vec<Object> {
    let documents = yaml::read(source, Dialect::Manifest, &mut Diagnostics::new()).unwrap();
    Object::from_documents(documents, &mut Diagnostics::new())
}

fn read(text: &str) -> Vec<Object> {
    read_objects(&Source::file("in.yaml", text))
}

fn catalog(minor: Option<u32>, objects: &[Object]) -> Catalog {
    let mut catalog = Catalog::new(minor.map(KubeVersion::minor));
    catalog.add_all(read(WIDGETS).iter().chain(objects));
    catalog
}

/// A line for each diagnostic: position, severity, code, message and help.
fn summary(diagnostics: impl IntoIterator<Item = Diagnostic>) -> String {
    let line = |found: Diagnostic| {
        let span = found.span.as_ref().unwrap();
        let help = found.help.as_ref().map(|help| format!(" | {help}")).unwrap_or_default();
        format!("{}:{} {:?}[{}] {}{help}\n", span.line(), span.column(), found.severity, found.code, found.message)
    };
    diagnostics.into_iter().map(line).collect()
}

fn check_with(minor: Option<u32>, context: &CheckContext, text: &str) -> Diagnostics {
    let (objects, mut found) = (read(text), Diagnostics::new());
    super::objects(&objects, &catalog(minor, &objects), context, &mut found);
    found
}

fn check(text: &str) -> String {
    summary(check_with(None, &CheckContext::default(), text))
}

fn widget(spec: &str) -> String {
    format!("apiVersion: example.com/v1\nkind: Widget\nmetadata: {{name: w}}\nspec:{spec}\n")
}

fn pod(spec: &str) -> String {
    format!("apiVersion: v1\nkind: Pod\nmetadata: {{name: p}}\nspec:{spec}\n")
}

#[test]
fn every_mistake_is_reported_in_one_run_with_its_fix() {
    insta::assert_snapshot!(check(&widget("
  size: small
  replcas: 3
  version: 1.10
  owner: no
  timeout: 3
  enabled: 'true'
  port: 80
  depth: 2
  labels: {a: b}
  tags: web
  budget: '50'
  least: 5
  most: 4
  ports: [{port: 53}, {port: 53, protocol: TCP}, {nmae: dns}]
  source: {}")), @r#"
    4:1 Error[rule] spec: least is above most
    5:9 Error[enum] spec.size must be one of Small, Large, False | write `Small`: letter case counts
    6:3 Error[unknown-field] spec.replcas is not a known field | did you mean `replicas`?
    7:12 Error[type] spec.version must be a string | quote it: "1.10"
    8:10 Error[type] spec.owner must be a string | quote it: "no"
    9:12 Error[pattern] spec.timeout needs a unit | add a unit: write 3s, 3m or 3h
    10:12 Error[type] spec.enabled must be true or false | remove the quotes: true
    11:3 Error[unknown-field] spec.port is not a known field | `port` belongs under spec.ports[0]
    12:3 Error[unknown-field] spec.depth is not a known field | `depth` belongs under spec.source
    13:3 Error[unknown-field] spec.labels is not a known field | `labels` belongs under metadata
    14:9 Error[type] spec.tags must be a list | make it a list: ["web"]
    15:11 Error[pattern] spec.budget must match ^\d+%$ | write `50%`
    18:23 Error[duplicate-item] spec.ports[1] has the same port and protocol as spec.ports[0] | keep one of them
    18:50 Error[required] spec.ports[2].port is required | add `port`: an integer
    18:51 Error[unknown-field] spec.ports[2].nmae is not a known field | did you mean `name`?
    19:3 Error[required] spec.source needs one of: spec.source.git, spec.source.image
    "#);
}

#[test]
fn a_misspelt_required_field_is_one_mistake() {
    insta::assert_snapshot!(check(&widget(" {sise: Small}")), @r#"4:8 Error[unknown-field] spec.sise is not a known field | did you mean `size`?"#);
}

#[test]
fn an_enum_of_words_that_yaml_reads_as_booleans_gets_quotes() {
    insta::assert_snapshot!(check(&widget(" {size: false}")), @r#"4:14 Error[type] spec.size must be a string | quote it: "False""#);
}

#[test]
fn what_the_server_stores_but_a_controller_cannot_read_is_a_warning() {
    insta::assert_snapshot!(check(&widget(" {size: Small, interval: '3', formats: {duration: '3'}}")), @r#"
    4:31 Warning[missing-unit] spec.interval needs a unit | add a unit: write 3s, 3m or 3h
    4:56 Error[format] spec.formats.duration needs a unit | add a unit: write 3s, 3m or 3h
    "#);
}

#[test]
fn what_only_apply_refuses_is_an_error_only_for_apply() {
    let text = widget(" {size: Small, spare: 2, version: null}");
    insta::assert_snapshot!(check(&text), @r#"
    4:28 Warning[apply-refuses] spec.spare must be of type string | put the number in quotes, or use a CRD without that `type`
    4:40 Warning[null-field] spec.version is null, which server-side apply refuses | leave the field out
    "#);
    let for_apply = CheckContext { writer: Writer::ServerSideApply, ..CheckContext::default() };
    insta::assert_snapshot!(summary(check_with(None, &for_apply, &text)), @r#"4:28 Error[apply-refuses] spec.spare must be of type string | put the number in quotes, or use a CRD without that `type`"#);
}

#[test]
fn an_update_may_keep_a_stored_fault_but_not_break_a_transition_rule() {
    let earlier = read(&widget(" {size: Medium, owner: a}"));
    let update = |minor| {
        let context = CheckContext { earlier: &earlier, ..CheckContext::default() };
        let found = check_with(Some(minor), &context, &widget(" {size: Medium, owner: b}"));
        found.iter().map(|found| found.field.as_ref().unwrap().to_string()).collect::<Vec<_>>()
    };
    assert_eq!(update(34), ["spec.owner"]);
    assert_eq!(update(29), ["spec.size", "spec.owner"]);
}

#[test]
fn a_mutating_webhook_may_fill_a_required_field() {
    let webhook = |resource| {
        let rules =
            format!("[{{operations: [CREATE], apiGroups: [example.com], apiVersions: [v1], resources: [{resource}]}}]");
        format!(
            "---\napiVersion: admissionregistration.k8s.io/v1\nkind: MutatingWebhookConfiguration\nmetadata: {{name: m}}
webhooks: [{{name: a.b.c, admissionReviewVersions: [v1], clientConfig: {{url: 'https://a'}}, sideEffects: None, rules: {rules}}}]"
        )
    };
    assert!(check(&(widget(" {}") + &webhook("widgets"))).starts_with("4:1 Warning[required] spec.size is required"));
    assert!(check(&(widget(" {}") + &webhook("gadgets"))).starts_with("4:1 Error[required] spec.size is required"));
}

#[test]
fn built_in_kinds_are_read_as_go_reads_them() {
    insta::assert_snapshot!(check(&pod("
  nodeSelector: null
  image: web
  containers:
    - name: web
      imagePullPolicy: always
      env: [{name: A, value: yes}, {name: A}]
      ports: [{containerPort: '80'}]
      resources: {limits: {cpu: 0.5, memory: 2GB}}
      serviceAccountName: web")), @r#"
    6:3 Error[unknown-field] spec.image is not a known field | `image` belongs under spec.containers[0]
    9:24 Error[enum] spec.containers[0].imagePullPolicy must be one of Always, IfNotPresent, Never | write `Always`: letter case counts
    10:30 Error[type] spec.containers[0].env[0].value must be a string | quote it: "yes"
    10:36 Warning[apply-refuses] spec.containers[0].env[1] has the same name as spec.containers[0].env[0] | keep one of them
    11:31 Error[type] spec.containers[0].ports[0].containerPort must be an integer | remove the quotes: 80
    12:46 Error[format] spec.containers[0].resources.limits.memory must be a quantity such as 500m or 2Gi | write `2Gi`
    13:7 Error[unknown-field] spec.containers[0].serviceAccountName is not a known field | `serviceAccountName` belongs under spec
    "#);
}

#[test]
fn a_field_newer_than_our_schemas_does_not_block() {
    let severity = |minor, field| {
        let found = check_with(
            minor,
            &CheckContext::default(),
            &pod(&format!(" {{containers: [{{name: a, image: a}}], {field}: {{}}}}")),
        );
        found.first().map(Diagnostic::is_error)
    };
    assert_eq!(
        [None, Some(34), Some(38)].map(|minor| severity(minor, "futureThing")),
        [Some(false), Some(true), Some(false)]
    );
    assert_eq!([None, Some(38)].map(|minor| severity(minor, "afinity")), [Some(true), Some(false)]);
    assert_eq!([31, 32].map(|minor| severity(Some(minor), "resources")), [Some(true), None]);
}

#[test]
fn kinds_and_versions_are_judged_for_the_target_server() {
    let kinds = [
        "extensions/v1beta1, kind: Ingress",
        "policy/v1beta1, kind: PodSecurityPolicy",
        "autoscaling/v2beta2, kind: HorizontalPodAutoscaler",
        "flowcontrol.apiserver.k8s.io/v1beta3, kind: FlowSchema",
        "networking.k8s.io/v1, kind: ServiceCIDR",
        "v1, kind: Deployment",
        "v1, kind: Configmap",
        "example.com/v2, kind: Widget",
        "example.com/v1, kind: Gidget",
        "other.example.org/v1, kind: Thing",
    ];
    let documents =
        kinds.iter().enumerate().map(|(n, kind)| format!("--- {{apiVersion: {kind}, metadata: {{name: n{n}}}}}\n"));
    insta::assert_snapshot!(summary(check_with(Some(31), &CheckContext::default(), &documents.collect::<String>())), @r#"
    1:18 Error[removed-api] extensions/v1beta1 Ingress was removed in Kubernetes 1.22 | use networking.k8s.io/v1; its fields may differ
    2:18 Error[removed-api] policy/v1beta1 PodSecurityPolicy was removed in Kubernetes 1.25 | remove it, and label namespaces for Pod Security admission
    3:18 Error[removed-api] autoscaling/v2beta2 HorizontalPodAutoscaler was removed in Kubernetes 1.26 | use autoscaling/v2; its fields may differ
    4:18 Warning[deprecated-api] flowcontrol.apiserver.k8s.io/v1beta3 FlowSchema is removed in Kubernetes 1.32
    5:18 Error[unserved-version] networking.k8s.io/v1 ServiceCIDR needs Kubernetes 1.33 or later | use networking.k8s.io/v1beta1; its fields may differ
    6:18 Error[unknown-kind] v1 has no kind Deployment | write `apiVersion: apps/v1`
    7:28 Error[unknown-kind] v1 has no kind Configmap | did you mean `ConfigMap`?
    8:18 Error[unserved-version] the CRD widgets.example.com does not serve v2 | use example.com/v1
    9:40 Warning[no-schema] no schema is known for example.com/v1 Gidget, so only metadata was checked | did you mean `Widget`?
    10:46 Warning[no-schema] no schema is known for other.example.org/v1 Thing, so only metadata was checked | pass its CRD with --schemas
    "#);
}

#[test]
fn an_identity_counts_the_default_namespace_and_not_the_version() {
    let text = "
--- {apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, metadata: {name: a}}
--- {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: a, namespace: prod}}
--- {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: a, namespace: test}}
--- {apiVersion: v1, kind: Namespace, metadata: {name: b, namespace: x}}
--- {apiVersion: v1, kind: Namespace, metadata: {name: b}}";
    let found = check_with(None, &CheckContext { namespace: Some("prod"), ..CheckContext::default() }, text);
    let found = found.iter().filter(|found| found.code.name() == "duplicate-object");
    let lines: Vec<_> = found.map(|found| (found.code.name(), found.span.as_ref().unwrap().line())).collect();
    assert_eq!(lines, [("duplicate-object", 3), ("duplicate-object", 6)]);
}

#[test]
fn a_secrets_values_are_never_quoted() {
    let text = "{apiVersion: v1, kind: Secret, metadata: {name: s}, data: {a: hunter2!}, stringData: {b: 48151623}, immutable: hunter3}";
    let mut found = check_with(None, &CheckContext::default(), text);
    let status = serde_json::json!({"message": "", "details": {"causes": [
        {"field": "data[b]", "reason": "FieldValueInvalid", "message": "Invalid value: \"48151623\": must be JSON"}]}});
    found.extend(explain(&read(text)[0], &status.into(), &Catalog::new(None)));
    assert_eq!(found.len(), 4);
    for diagnostic in found {
        let text = format!("{diagnostic:?}");
        assert!(diagnostic.sensitive && !text.contains("hunter") && !text.contains("4815"), "{text}");
    }
}

#[test]
fn a_crd_is_linted_at_its_lines() {
    insta::assert_snapshot!(check("apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadget.example.com}
spec:
  group: example.com
  scope: namespaced
  names: {kind: Gadget, plural: gadgets}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            a: {type: string, maxlength: 3}
            b: {type: array}
            c: {type: integer, default: '1'}
            d: {type: string, pattern: '^(?!x)'}
            e: {type: array, uniqueItems: true, items: {type: int}}"), @r#"
    3:18 Error[invalid-crd] metadata.name must be the plural, a dot and the group | write `gadgets.example.com`
    6:10 Error[enum] spec.scope must be one of Cluster, Namespaced | did you mean `Namespaced`?
    16:31 Error[unknown-field] in the schema of a, maxlength is not a known keyword | did you mean `maxLength`?
    17:13 Error[invalid-crd] in the schema of b, items is required for an array | add, for example, `items: {type: string}`
    18:41 Error[type] in the schema of c, default is invalid: the value must be an integer | remove the quotes: 1
    19:40 Error[invalid-crd] in the schema of d, pattern is not one of Go's regular expressions: invalid or unsupported Perl syntax: `(?!` | Go's regular expressions have no lookahead or lookbehind
    20:43 Error[invalid-crd] in the schema of e, uniqueItems is not supported by Kubernetes | use `x-kubernetes-list-type: set`
    20:63 Error[enum] in the schema of e[], type must be one of array, boolean, integer, number, object, string | did you mean `integer`?
    "#);
}

/// What the server answers to a dry-run apply, as we explain it when we have no schema of our own to go by.
fn explained(path: &str, text: &str) -> String {
    let (object, plane) = (read(text).remove(0), plimsoll_test_support::ControlPlane::shared());
    let url = format!("{path}/{}?dryRun=All&fieldManager=test&fieldValidation=Strict", object.name());
    let (_, status) = plane.send("PATCH", &url, "application/apply-patch+yaml", &object.node);
    summary(explain(&object, &status.into(), &Catalog::new(None)))
}

#[test]
fn the_servers_refusals_are_located() {
    let explained = |spec| explained("/api/v1/namespaces/default/services", &pod(spec).replace("Pod", "Service"));
    insta::assert_snapshot!(explained("\n  ports:\n    - {port: 80, nmae: a}"), @r#"6:18 Error[unknown-field] spec.ports[0].nmae is not a known field | did you mean `name`?"#);
    insta::assert_snapshot!(explained("\n  ports:\n    - {port: 80, name: 1}\n    - {port: 81}\n    - {port: 81}"), @r#"
    6:24 Error[type] spec.ports[0].name must be a string | quote it: "1"
    8:14 Error[duplicate-item] spec.ports[2].port repeats spec.ports[1].port | change or remove one of them
    "#);
    insta::assert_snapshot!(explained("\n  ports:\n    - {port: 70000}\n    - {port: 1, name: b}\n  selector: {a.b/c: x-}\n  type: clusterIP"), @r#"
    6:7 Error[required] spec.ports[0].name is required when there are several ports | give `name` a value that is not empty
    6:14 Error[bounds] spec.ports[0].port must be from 1 to 65535
    6:7 Error[server-refused] spec.ports[0].targetPort must be between 1 and 65535, inclusive
    8:21 Error[invalid-name] spec.selector[a.b/c] must be at most 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end | write `x`
    9:9 Error[enum] spec.type must be one of ClusterIP, ExternalName, LoadBalancer, NodePort | write `ClusterIP`: letter case counts
    "#);
}

#[test]
fn defaults_that_multiply_are_refused() {
    let many = ["{}"; 100].join(", ");
    let nest =
        |inner, _| format!("{{type: object, properties: {{a: {{type: array, default: [{many}], items: {inner}}}}}}}");
    let schema = (0..6).fold("{type: object}".to_owned(), nest);
    let text = format!(
        "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {{name: as.a.io}}
spec: {{group: a.io, scope: Cluster, names: {{kind: A, plural: as}},
  versions: [{{name: v1, served: true, storage: true, schema: {{openAPIV3Schema: {schema}}}}}]}}
--- {{apiVersion: a.io/v1, kind: A, metadata: {{name: a}}}}"
    );
    assert_eq!(check(&text), "6:33 Error[limit] the object has more than 1000000 values, counting defaults\n");
}
