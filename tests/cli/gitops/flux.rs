//! What Flux would mix up, prune, or run again.

use std::collections::BTreeSet;

use plimsoll_test_support::{Sandbox, Scratch};
use serde_json::{Value, json};

use super::{config_maps, items, tree, with_example};

fn stages(scratch: &Scratch, directory: &str) -> Vec<Value> {
    items(scratch, &scratch.plimsoll("render --no-check").arg(directory).ok().stdout)
        .into_iter()
        .filter(|object| object["kind"] == "Kustomization")
        .collect()
}

fn names(scratch: &Scratch, directory: &str) -> Vec<String> {
    stages(scratch, directory).iter().map(|stage| stage["metadata"]["name"].as_str().unwrap().into()).collect()
}

#[test]
fn no_two_releases_share_a_name_and_each_name_fits_a_label() {
    let scratch = with_example();
    let long = "a".repeat(52);
    let releases = [
        ("web", "staging"),
        ("web", "prod"),
        ("b-c", "a"),
        ("c", "a-b"),
        (&format!("{long}1"), "prod"),
        (&format!("{long}2"), "prod"),
        ("web", &format!("{long}-1")),
        ("web", &format!("{long}-2")),
    ];
    let mut seen = BTreeSet::new();
    for (number, (release, namespace)) in releases.iter().enumerate() {
        scratch.plimsoll(&format!("render {release} v1 -n {namespace} --for flux --output-dir {number}")).ok();
        for name in names(&scratch, &number.to_string()) {
            let labelled =
                json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "labels": {"a": name}}});
            scratch.plimsoll("check - --strict").stdin(labelled.to_string()).ok();
            seen.insert(name);
        }
    }
    assert_eq!(seen.len(), 3 * releases.len());
    assert!(scratch.read("0/.plimsoll-files").starts_with("plimsoll-files/v2\n"));
}

#[test]
fn legacy_names_can_be_asked_for_and_then_stay() {
    let scratch = Scratch::new();
    scratch.write("in.yaml", config_maps(&["a"]));
    for flag in ["--flux-legacy-names", ""] {
        scratch.plimsoll(&format!("render web in.yaml -n prod --for flux --output-dir out {flag}")).ok();
        assert_eq!(names(&scratch, "out"), ["web-configuration"]);
    }
}

#[test]
fn a_job_is_not_left_to_expire_and_run_again() {
    let job = |name: &str, annotations: &str| {
        format!(
            "---\napiVersion: batch/v1\nkind: Job\nmetadata: {{name: {name}, annotations: {{{annotations}}}}}\nspec:\n  \
             ttlSecondsAfterFinished: 0\n  template: {{spec: {{restartPolicy: Never, containers: [{{name: a, image: a}}]}}}}\n"
        )
    };
    let scratch = Scratch::new();
    scratch.write("in.yaml", job("hook", "helm.sh/hook: post-upgrade") + &job("plain", ""));
    scratch.plimsoll("render web in.yaml -n prod --for flux --output-dir out --strict").ok();
    for file in ["out/9999-post-hooks/job_prod_hook.yaml", "out/5003-workloads/job_prod_plain.yaml"] {
        let job = scratch.read(file);
        assert!(!job.contains("ttlSeconds") && job.contains("fluxcd.io/force: enabled"), "{job}");
    }
    scratch.plimsoll("diff web in.yaml -n prod --against out").ok();
}

#[test]
fn the_advice_for_a_secret_leaves_a_stage_that_flux_can_decrypt() {
    let scratch = Scratch::new();
    scratch.write("in.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: hunter2}}");
    let render =
        |flags: &str| scratch.plimsoll(&format!("render web in.yaml -n prod --for flux --output-dir out {flags}")).ok();
    let decryption = || stages(&scratch, "out")[0]["spec"]["decryption"].clone();

    let advice = render("").stderr_has("--flux-decryption-secret").stderr;
    assert_eq!(decryption(), Value::Null);
    render("--flux-decryption-provider sops");
    assert_eq!(decryption(), json!({"provider": "sops"}));
    render("--flux-decryption-secret keys");
    assert_eq!(decryption(), json!({"provider": "sops", "secretRef": {"name": "keys"}}));

    scratch.tool("age-keygen", "-o key.txt").ok();
    let recipient = scratch.tool("age-keygen", "-y key.txt").ok().stdout;
    let command = advice.split('`').find_map(|part| part.strip_prefix("sops ")).unwrap();
    let file = "out/5002-configuration/secret_prod_s.yaml";
    scratch.tool("sops", command).arg(file).env("SOPS_AGE_RECIPIENTS", recipient.trim()).ok();
    scratch.tool("kustomize", "build out/5002-configuration").ok().stdout_has("kind: Secret").never_says("hunter2");
}

#[test]
fn a_render_that_would_rename_or_drop_the_kustomizations_is_refused() {
    let scratch = Scratch::new();
    scratch.write("in.yaml", config_maps(&["a"]));
    let render = |line: &str| scratch.plimsoll(&format!("render {line} --output-dir out"));
    render("web in.yaml -n prod --for flux").ok();
    let before = tree(&scratch.path("out"));
    for line in [
        "in.yaml -n prod --for flux",
        "web in.yaml --for flux",
        "web in.yaml -n prod",
        "web in.yaml -n prod --for argocd",
        "web in.yaml -n prod --for flux --flux-legacy-names",
        "web in.yaml -n prod --for flux --flux-source fleet.infra",
    ] {
        render(line).exits(2).stderr_has("flux-system/prod.web.configuration").stderr_has("remove the directory");
        assert_eq!(tree(&scratch.path("out")), before);
    }

    let pod = "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: c, image: c}]}}";
    scratch.write("in.yaml", pod);
    render("web in.yaml -n prod --for flux").ok();
    assert_eq!(names(&scratch, "out"), ["prod.web.workloads"]);
    std::fs::remove_dir_all(scratch.path("out")).unwrap();
    render("shop in.yaml -n prod --for flux").ok();
}

#[test]
fn a_stateful_set_that_would_take_its_claims_along_is_not_pruned() {
    let scratch = Scratch::new();
    for (policy, is_protected) in [("Delete", true), ("Retain", false)] {
        let spec = json!({
            "persistentVolumeClaimRetentionPolicy": {"whenDeleted": policy},
            "volumeClaimTemplates": [{"metadata": {"name": "data"}}],
        });
        let set = json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "db"}, "spec": spec});
        scratch.write("in.json", set.to_string());
        for (controller, mark) in [("flux", "prune: disabled"), ("argocd", "Prune=false,Delete=false")] {
            scratch.plimsoll(&format!("render in.json --no-check --for {controller} --output-dir {controller}")).ok();
            let files = tree(&scratch.path(controller));
            let (_, written) = files.iter().find(|(name, _)| name.ends_with("statefulset_db.yaml")).unwrap();
            assert_eq!(written.contains(mark), is_protected, "{written}");
        }
    }
}

#[test]
fn server_side_apply_takes_what_was_rendered_from_a_repeated_variable() {
    let sandbox = Sandbox::new();
    let pod = "{apiVersion: v1, kind: PodTemplate,
      metadata: {name: p, annotations: {argocd.argoproj.io/sync-options: ServerSideApply=true}},
      template: {spec: {containers: [{name: c, image: c, env: [{name: A, value: a}, {name: A, value: b}]}]}}}";
    sandbox.write("in.yaml", pod);
    for (controller, files) in [("flux", "flux/5002-configuration"), ("argocd", "argocd")] {
        sandbox.plimsoll(&format!("render r in.yaml -n $NS --for {controller} --output-dir {controller}")).ok();
        sandbox.plimsoll(&format!("diff r in.yaml -n $NS --against {controller}")).ok();
        sandbox.kubectl(&format!("apply --server-side -k {files}")).ok();
        let stored = sandbox.get("v1", "PodTemplate", "p");
        assert_eq!(stored["template"]["spec"]["containers"][0]["env"], json!([{"name": "A", "value": "b"}]));
    }
}
