//! What a comparison of verdicts cannot show about the rules for built-in kinds: severities, positions and secrecy.

use plimsoll_core::diagnostic::Diagnostics;

use super::{check, check_with, pod, read};
use crate::{CheckContext, Writer};

/// Each finding's severity, code and field.
fn brief(found: Diagnostics) -> Vec<String> {
    found.iter().map(|it| format!("{:?} {} {}", it.severity, it.code, it.field.as_ref().unwrap())).collect()
}

fn on(minor: Option<u32>, text: &str) -> Vec<String> {
    brief(check_with(minor, &CheckContext::default(), text))
}

fn update(writer: Writer, old: &str, new: &str) -> Vec<String> {
    brief(check_with(Some(34), &CheckContext { earlier: &read(old), writer, ..CheckContext::default() }, new))
}

fn stateful_set(spec: &str, container: &str) -> String {
    format!(
        "{{apiVersion: apps/v1, kind: StatefulSet, metadata: {{name: db}}, spec: {{{spec} selector: {{matchLabels: {{a: b}}}},
          template: {{metadata: {{labels: {{a: b}}}}, spec: {{containers: [{{{container} name: db, image: db}}]}}}}}}}}"
    )
}

fn service(spec: &str) -> String {
    format!("{{apiVersion: v1, kind: Service, metadata: {{name: web}}, spec: {{{spec}}}}}")
}

#[test]
fn the_target_version_decides_between_an_error_and_a_warning() {
    let unmounted = stateful_set("", "volumeMounts: [{name: data, mountPath: /data}],");
    let finding = "unknown-reference spec.template.spec.containers[0].volumeMounts[0].name";
    assert_eq!(on(Some(34), &unmounted), [format!("Error {finding}")]);
    assert_eq!(on(Some(33), &unmounted), [format!("Warning {finding}")]);

    let digit_first = pod(" {containers: [{name: a, image: a, env: [{name: 1ST}]}]}");
    assert_eq!(on(Some(29), &digit_first), ["Error format spec.containers[0].env[0].name"]);
    assert_eq!(on(Some(31), &digit_first), ["Warning format spec.containers[0].env[0].name"]);
    assert!(on(Some(32), &digit_first).is_empty());

    let newer = pod(" {containers: [{name: a, image: a}], tolerations: [{key: a, operator: Gt, value: '1'}]}");
    assert_eq!(on(Some(34), &newer), ["Error enum spec.tolerations[0].operator"]);
    assert_eq!(on(None, &newer), ["Warning enum spec.tolerations[0].operator"]);
}

#[test]
fn one_mistake_is_one_error() {
    let misspelt = pod(" {containers: [{name: a, imag: a, livenessProbe: {httpGett: {port: 80}}}]}");
    let unknown = ["imag", "livenessProbe.httpGett"].map(|it| format!("Error unknown-field spec.containers[0].{it}"));
    assert_eq!(on(Some(34), &misspelt), unknown);
    let not_a_list =
        pod(" {volumes: {name: a}, containers: [{name: a, image: a, volumeMounts: [{name: a, mountPath: /a}]}]}");
    assert_eq!(on(Some(34), &not_a_list), ["Error type spec.volumes"]);
    let twice = service("ports: [{name: a, port: 80}, {name: b, port: 80}]");
    assert_eq!(on(Some(34), &twice), ["Error duplicate-item spec.ports[1].port"]);
}

#[test]
fn a_secrets_values_are_never_quoted() {
    let secret =
        "{apiVersion: v1, kind: Secret, metadata: {name: a}, type: kubernetes.io/dockerconfigjson, immutable: true,
        stringData: {.dockerconfigjson: hunter2, a/b: hunter2}}";
    let earlier = read(&secret.replace("hunter2, a/b", "'{}', a"));
    let found = check_with(None, &CheckContext { earlier: &earlier, ..CheckContext::default() }, secret);
    assert_eq!(found.len(), 3);
    for error in found.iter() {
        let words = format!("{} {:?} {:?} {:?}", error.message, error.label, error.help, error.notes);
        assert!(error.sensitive && error.related.is_empty() && !words.contains("hunter2"), "{words}");
    }
}

#[test]
fn a_mutating_webhook_may_add_what_is_missing() {
    let webhook = "---\n{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: m},
        webhooks: [{name: a.b.c, admissionReviewVersions: [v1], clientConfig: {url: 'https://example.com'}, sideEffects: None,
          rules: [{operations: [CREATE], apiGroups: [''], apiVersions: [v1], resources: [pods]}]}]}";
    let imageless = pod(" {containers: [{name: a}]}");
    assert!(check(&imageless).contains("Error[required] spec.containers[0].image is required"));
    assert_eq!(on(None, &(imageless + webhook)), ["Warning required spec.containers[0].image"]);
}

#[test]
fn a_predicted_update_is_refused_only_for_what_it_changes() {
    let live = service("type: NodePort, externalTrafficPolicy: Cluster, ports: [{port: 80, nodePort: 30080}]");
    let internal = live.replace("type: NodePort", "type: ClusterIP");
    assert_eq!(on(Some(34), &internal).len(), 2);
    assert!(update(Writer::ServerSideApply, &live, &internal).is_empty());
    let beyond = live.replace("port: 80,", "port: 70000, targetPort: 80,");
    assert_eq!(update(Writer::ServerSideApply, &live, &beyond), ["Error bounds spec.ports[0].port"]);
}

#[test]
fn a_clusters_own_settings_are_left_to_it() {
    let low = service("type: NodePort, ports: [{port: 80, nodePort: 80}]");
    assert_eq!(on(Some(34), &low), ["Warning bounds spec.ports[0].nodePort"]);
    let with_cluster = CheckContext { writer: Writer::ServerSideApply, ..CheckContext::default() };
    assert!(check_with(Some(34), &with_cluster, &low).is_empty());
}

#[test]
fn an_earlier_manifest_shows_immutable_fields() {
    let claims = |size: &str, more: &str| {
        let claim = format!("{{accessModes: [ReadWriteOnce], {more} resources: {{requests: {{storage: {size}}}}}}}");
        stateful_set(&format!("volumeClaimTemplates: [{{metadata: {{name: data}}, spec: {claim}}}],"), "")
    };
    let old = claims("1Gi", "");
    assert!(update(Writer::Any, &old, &claims("1024Mi", "volumeMode: Filesystem,")).is_empty());
    let grown = ["Error immutable spec.volumeClaimTemplates[0].spec.resources.requests.storage"];
    assert_eq!(update(Writer::Any, &old, &claims("2Gi", "")), grown);
    for replaced in ["helm.sh/hook: pre-upgrade", "kustomize.toolkit.fluxcd.io/force: enabled"] {
        let new = claims("2Gi", "").replacen("{name: db}", &format!("{{name: db, annotations: {{{replaced}}}}}"), 1);
        assert!(update(Writer::Any, &old, &new).is_empty());
    }
}
