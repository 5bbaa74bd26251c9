//! Policies and objects from two files, against a real server.
//!
//! Each policy's binding is narrowed to the objects with a label of its own, so all can be installed at once. An object
//! is tried against every policy, or only against the one that its annotation `policy` names.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::{env, fs};

use plimsoll_test_support::{Sandbox, eventually, repository};
use serde_json::{Value, json};

use super::{dry_run, parse, refused_offline};

const API_VERSION: &str = "admissionregistration.k8s.io/v1";
const POLICY: &str = "ValidatingAdmissionPolicy";
const BINDING: &str = "ValidatingAdmissionPolicyBinding";

/// The policy `$NS-last` denies everything. Once it does, the server has loaded those before it.
const LAST: &str = "
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: $NS-last}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]}
  validations: [{expression: 'false'}]
";

fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

/// A policy that has no binding gets one that denies.
fn with_bindings(mut objects: Vec<Value>) -> Vec<Value> {
    for policy in objects.clone().iter().filter(|object| object["kind"] == POLICY) {
        let own = objects.iter().position(|object| object["spec"]["policyName"] == name(policy));
        let spec = json!({"policyName": name(policy), "validationActions": ["Deny"]});
        let plain =
            json!({"apiVersion": API_VERSION, "kind": BINDING, "metadata": {"name": name(policy)}, "spec": spec});
        let mut binding = own.map_or(plain, |at| objects.remove(at));
        binding["spec"]["matchResources"]["objectSelector"]["matchLabels"]["case-of"] = json!(name(policy));
        objects.push(binding);
    }
    objects
}

#[test]
fn policies_agree_with_the_server() {
    let sandbox = Sandbox::new();
    if sandbox.url(API_VERSION, POLICY, "").is_none() {
        return;
    }
    let directory = env::var_os("POLICY_DIRECTORY").map_or_else(|| repository("tests/data/admission"), Into::into);
    let read = |file: &str| fs::read_to_string(directory.join(file)).unwrap();
    let mut input = with_bindings([parse(&sandbox, &read("policies.yaml")), parse(&sandbox, LAST)].concat());
    let installed = input.clone();
    installed.iter().for_each(|object| drop(sandbox.create(object.clone())));
    input.push(sandbox.patch("v1", "Namespace", "$NS", json!({"metadata": {"labels": {"stage": "prod"}}})));

    let mut urls = HashMap::new();
    let mut ask = |object: &Value| {
        let [api_version, kind] = ["apiVersion", "kind"].map(|key| object[key].as_str().unwrap().to_owned());
        let url = urls
            .entry((api_version, kind))
            .or_insert_with_key(|(version, kind)| sandbox.url(version, kind, "").unwrap());
        let mut answer = (0, String::new());
        eventually("the server has read the parameters", || {
            answer = dry_run(&sandbox, url, object);
            !answer.1.contains("not yet synced") && !answer.1.contains("failed to find resource")
        });
        answer
    };
    let probe = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a", "labels": {"case-of": sandbox.expand("$NS-last")}}});
    eventually("the policies are in force", || ask(&probe).0 != 201);

    let mut cases = Vec::new();
    for object in parse(&sandbox, &read("objects.yaml")) {
        let only = object["metadata"]["annotations"]["policy"].as_str();
        for policy in installed.iter().filter(|it| it["kind"] == POLICY && only.is_none_or(|only| only == name(it))) {
            let mut case = object.clone();
            case["metadata"]["name"] = json!(format!("{}-{}", name(&object), cases.len()));
            case["metadata"]["labels"]["case-of"] = json!(name(policy));
            cases.push((name(policy), ask(&case), case.clone()));
            input.push(case);
        }
    }
    for object in installed.iter().rev().filter(|object| object["apiVersion"] == API_VERSION) {
        sandbox.delete(API_VERSION, object["kind"].as_str().unwrap(), name(object));
    }

    let ours = refused_offline(&sandbox, &input, "admission-policy");
    let (mut verdicts, mut different) = (BTreeMap::<_, BTreeSet<bool>>::new(), Vec::new());
    let (mut denied, mut invalid) = (0, 0);
    for (policy, (status, message), case) in &cases {
        let (theirs, ours) = (message.contains("denied request"), ours.get(name(case)));
        denied += usize::from(theirs);
        if *status != 201 && !theirs {
            invalid += 1;
            println!("not valid on this server: {message}");
        } else if theirs == ours.is_some() {
            verdicts.entry(policy).or_default().insert(theirs);
        } else {
            different.push(format!("{case}\n  server: {message}\n  ours: {ours:?}"));
        }
    }
    let both = verdicts.values().filter(|verdicts| verdicts.len() == 2).count();
    println!("{} cases: {denied} denied, {invalid} not valid, {} different", cases.len(), different.len());
    println!("{both} of {} policies have both passing and failing objects", verdicts.len());
    assert!(different.is_empty(), "{}", different.join("\n"));
    assert!(both > verdicts.len() / 2 && invalid <= cases.len() / 10);
}
