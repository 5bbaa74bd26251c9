use plimsoll_core::yaml::parse;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;

struct Given {
    id: ReleaseId,
    needs: Vec<Needed>,
    objects: Vec<Object>,
}

/// In the namespace that has its name.
fn release(name: &str, needs: &[&str], objects: &[String]) -> Given {
    let id = |name: &str| ReleaseId::new(name, name).unwrap();
    Given {
        id: id(name),
        needs: needs.iter().map(|name| Needed { release: id(name), span: None }).collect(),
        objects: objects.iter().map(|text| Object::new(parse(text)).unwrap()).collect(),
    }
}

fn members(given: &[Given]) -> Vec<Member<'_>> {
    given.iter().map(|it| Member::new(&it.id, &it.needs, &it.objects)).collect()
}

/// The names in order, each with its predecessors, and with a star if its CRDs go ahead.
fn shown(given: &[Given]) -> String {
    let order = order(&members(given)).unwrap();
    let one = |at: &usize| {
        let after = String::from_iter(order.after[*at].iter().map(|it| format!("<{}", given[it.on].id.name)));
        format!("{}{}{after}", given[*at].id.name, if order.goes_ahead[*at] { "*" } else { "" })
    };
    Vec::from_iter(order.sequence.iter().map(one)).join(" ")
}

fn crd(kind: &str) -> String {
    let plural = format!("{}s", kind.to_lowercase());
    format!(
        "{{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {{name: {plural}.a.io}},
           spec: {{group: a.io, scope: Namespaced, names: {{kind: {kind}, plural: {plural}}}}}}}"
    )
}

fn object(api_version: &str, kind: &str, metadata: &str) -> String {
    format!("{{apiVersion: {api_version}, kind: {kind}, metadata: {{{metadata}}}, spec: {{secretName: tls}}}}")
}

fn custom(kind: &str) -> String {
    object("a.io/v1", kind, "name: x")
}

fn webhook(name: &str, resource: &str) -> String {
    format!(
        "{{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {{name: {name}}},
           webhooks: [{{name: {name}, rules: [{{operations: ['*'], apiGroups: ['*'], resources: ['{resource}']}}]}}]}}"
    )
}

#[test]
fn users_come_after_the_release_that_brings_a_kind_a_namespace_or_a_webhook() {
    let given = [
        release("free", &[], &[object("v1", "ConfigMap", "name: x")]),
        release("app", &[], &[custom("Widget"), object("networking.k8s.io/v1", "Ingress", "name: x")]),
        release("ingress", &[], &[webhook("nginx", "ingresses")]),
        release("operator", &[], &[crd("Widget")]),
        release("base", &[], &[object("v1", "Namespace", "name: operator")]),
    ];
    assert_eq!(shown(&given), "free ingress base operator<base app<operator<ingress");
}

#[test]
fn of_two_releases_that_use_each_others_kinds_the_one_whose_operator_is_needed_comes_first() {
    let pod =
        "{apiVersion: v1, kind: Pod, metadata: {name: x}, spec: {containers: [{envFrom: [{secretRef: {name: tls}}]}]}}";
    for (of_monitoring, of_certs) in [(vec![], vec![webhook("certs", "certificates")]), (vec![pod.to_owned()], vec![])]
    {
        let monitoring = [vec![crd("ServiceMonitor"), custom("Certificate")], of_monitoring].concat();
        let certs = [vec![crd("Certificate"), custom("ServiceMonitor")], of_certs].concat();
        let mut given = [release("monitoring", &[], &monitoring), release("certs", &[], &certs)];
        assert_eq!(shown(&given), "certs monitoring*<certs");
        given.reverse();
        assert_eq!(shown(&given), "certs monitoring*<certs");
    }
}

#[test]
fn needs_wins_over_what_is_implied() {
    let given = [release("a", &["b"], &[crd("Widget")]), release("b", &[], &[custom("Widget")])];
    assert_eq!(shown(&given), "b a*<b");
}

#[test]
fn broad_webhooks_keep_the_order_of_the_project() {
    let given = [release("a", &[], &[webhook("a", "*")]), release("b", &[], &[webhook("b", "*/*")])];
    assert_eq!(shown(&given), "a b<a");
}

#[test]
fn a_shared_crd_is_written_by_the_holder_that_comes_first() {
    let objects = [crd("Widget"), custom("Widget")];
    let given = [release("a", &["b"], &objects), release("b", &[], &objects), release("c", &[], &objects)];
    assert_eq!(shown(&given), "b a<b c<b");
    assert!(held_twice(&members(&given)).is_empty());
}

#[test]
fn a_cycle_is_shown() {
    let message = |given: &[Given]| order(&members(given)).unwrap_err().1.message.clone();
    let given =
        [release("x", &["a"], &[]), release("a", &["b"], &[]), release("b", &["c"], &[]), release("c", &["a"], &[])];
    assert!(message(&given).ends_with(": a -> b -> c -> a"));
    assert!(message(&[release("a", &["a"], &[])]).ends_with(": a -> a"));
}

#[test]
fn an_object_is_held_twice_only_if_the_cluster_would_take_both_for_one() {
    let errors = |one: String, other: String| {
        let given = [release("a", &[], &[one]), release("b", &[], &[other])];
        Vec::from_iter(held_twice(&members(&given)).into_iter().map(|(at, error)| format!("{at} {error}")))
    };
    let config_map = |metadata| object("v1", "ConfigMap", metadata);
    let role = |metadata| object("rbac.authorization.k8s.io/v1", "ClusterRole", metadata);
    assert!(errors(config_map("name: x"), config_map("name: x")).is_empty());
    assert_eq!(
        errors(config_map("name: x"), config_map("name: x, namespace: a")),
        ["1 ConfigMap a/x: releases a/a and b/b both hold it"]
    );
    assert_eq!(errors(role("name: x, namespace: a"), role("name: x")).len(), 1);
    assert!(errors(crd("Widget"), crd("Widget").replace("Namespaced", "Cluster"))[0].contains("define it differently"));
    let hook = || role("name: x, annotations: {helm.sh/hook: pre-install}");
    assert!(errors(hook(), hook()).is_empty());
    assert_eq!(shown(&[release("a", &[], &[hook()]), release("b", &[], &[hook()])]), "a b<a");
}

#[test]
fn in_any_project_each_crd_is_applied_before_its_users() {
    for seed in 0..100 {
        let mut random = StdRng::seed_from_u64(seed);
        let size = random.random_range(2..if seed < 3 { 150 } else { 10 });
        let uses: Vec<[usize; 2]> = (0..size).map(|_| [0; 2].map(|_| random.random_range(0..size))).collect();
        let needs = Vec::from_iter((0..size).map(|at| Some(random.random_range(0..2 * size)).filter(|it| *it < at)));
        let given = Vec::from_iter((0..size).map(|at| {
            let objects = [vec![crd(&format!("K{at}"))], uses[at].map(|it| custom(&format!("K{it}"))).to_vec()];
            let needed = needs[at].map(|it| format!("r{it}"));
            release(&format!("r{at}"), needed.as_deref().as_slice(), &objects.concat())
        }));
        let order = order(&members(&given)).unwrap();
        let place = |at: usize| order.sequence.iter().position(|it| *it == at).unwrap();
        for at in 0..size {
            let follows = |other: usize| order.after[at].iter().any(|it| it.on == other) && place(other) < place(at);
            assert!(needs[at].is_none_or(follows), "seed {seed}");
            assert!(uses[at].iter().all(|it| *it == at || follows(*it) || order.goes_ahead[*it]), "seed {seed}");
        }
    }
}
