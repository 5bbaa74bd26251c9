//! Helmfiles against a cluster.

use plimsoll_test_support::Sandbox;

use super::{CHART, CONFIG_MAP};

fn with_chart() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("app/Chart.yaml", CHART).write("app/templates/all.yaml", CONFIG_MAP);
    sandbox
}

#[test]
fn helms_releases_are_adopted_and_only_what_is_uninstalled_or_unlisted_is_pruned() {
    let sandbox = with_chart();
    let write = |is_on: bool, more: &str| {
        let releases = format!(
            "- {{name: a, chart: ./app}}\n- {{name: b, chart: ./app, installed: {is_on}}}\n\
             - {{name: c, chart: ./app, condition: c.enabled}}\n{more}"
        );
        sandbox.write(
            "helmfile.yaml",
            format!("namespace: $NS\nvalues: [c: {{enabled: {is_on}}}]\nreleases:\n{releases}"),
        );
    };
    let names = || {
        let mut names = sandbox.names("v1", "ConfigMap");
        names.retain(|name| name != "kube-root-ca.crt");
        names
    };
    sandbox.tool("helm", "install a ./app").ok();
    sandbox.write("other/helmfile.yaml", "releases: [{name: other, namespace: $NS, chart: ../app}]");
    sandbox.plimsoll("apply -p other").ok();
    write(true, "- {name: d, chart: ./app}");
    sandbox.plimsoll("apply -p .").exits(2).stderr_has("--adopt");
    sandbox.plimsoll("apply -p . --adopt").ok();

    write(false, "");
    sandbox
        .plimsoll("apply -p .")
        .ok()
        .stderr_has("/b has `installed: false`, but stays")
        .stderr_has("helmfile.yaml:5:");
    assert_eq!(names(), ["a", "b", "c", "d", "other"]);
    sandbox.plimsoll("apply -p . --prune-releases").ok();
    assert_eq!(names(), ["a", "c", "other"]);

    sandbox.tool("helm", "install b ./app").ok();
    sandbox.plimsoll("apply -p . --prune-releases").ok().stderr_has(&sandbox.expand("`helm uninstall b -n $NS`"));
    sandbox.tool("helm", "uninstall b -n $NS").ok();
    sandbox.plimsoll("apply -p . --prune-releases").ok().never_says("warning");
}

#[test]
fn one_installation_never_prunes_anothers_releases() {
    let sandbox = with_chart();
    let write = |more: &str| {
        let name = r#"t{{ env "TENANT" }}{{ .Values | get "tenant" "" }}"#;
        let releases = format!("- chart: ./app\n  name: {name}\n{more}");
        sandbox.write("helmfile.yaml.gotmpl", format!("namespace: $NS\nreleases:\n{releases}"));
    };
    let apply = |tenant: &str, flags: &str| {
        sandbox.plimsoll(&format!("apply -p . --prune-releases {flags}")).env("TENANT", tenant).ok()
    };
    let names = || {
        let mut names = sandbox.names("v1", "ConfigMap");
        names.retain(|name| name != "kube-root-ca.crt");
        names
    };
    write(r#"- {name: old, chart: ./app, values: [a: "{{ env "LEAVES_WITH_IT" }}"]}"#);
    apply("a", "");
    write("");
    apply("b", "").stderr_has("since $TENANT differed");
    apply("b", "--state-values-set tenant=c").stderr_has("since the state values");
    assert_eq!(names(), ["old", "ta", "tb", "tbc"]);
    apply("a", "");
    assert_eq!(names(), ["ta", "tb", "tbc"]);
    sandbox.plimsoll("delete tb -n $NS --yes").ok();
    assert_eq!(names(), ["ta", "tbc"]);
}

#[test]
fn a_kubeconfig_among_helms_flags_stops_an_apply_until_one_is_given() {
    let sandbox = with_chart();
    let releases = "releases: [{name: a, namespace: $NS, chart: ./app}]";
    sandbox.write("helmfile.yaml", format!("helmDefaults: {{args: [--kubeconfig, /other]}}\n{releases}"));
    sandbox.plimsoll("check -p . --strict").ok();
    sandbox.plimsoll("apply -p .").exits(2).stderr_has("pass --kubeconfig");
    sandbox.plimsoll("apply -p . --kubeconfig").args([sandbox.kubeconfig()]).ok();
}

#[test]
fn hooks_run_around_the_writes_and_only_with_the_flag() {
    let sandbox = with_chart();
    let write = |script: &str, version: u32| {
        let events = "[presync, postsync, preuninstall, postuninstall]";
        let hook = format!("{{events: {events}, showlogs: true, command: sh, args: [-c, '{script}']}}");
        let release = format!("{{name: a, namespace: $NS, chart: ./app, values: [v: {version}], hooks: [{hook}]}}");
        sandbox.write("helmfile.yaml", format!("releases: [{release}]"));
    };
    let hooks = |line: &str| {
        let stderr = sandbox.plimsoll(line).ok().stderr;
        Vec::from_iter(stderr.lines().filter_map(|line| line.strip_prefix("hook: "))).join(", ")
    };
    write("exit 1", 1);
    let writes = sandbox.writes(|| sandbox.plimsoll("apply -p . --allow-exec").exits(2).stderr_has("program-failed"));
    assert_eq!(writes, [""; 0]);
    sandbox.plimsoll("apply -p .").ok().stderr_has("--allow-exec");

    write("echo {{ .Event.Name }} {{ .Release.Name }}", 2);
    assert_eq!(hooks("apply -p . --allow-exec --dry-run=server"), "");
    assert_eq!(hooks("apply -p . --allow-exec"), "presync a, postsync a");
    assert_eq!(hooks("apply -p . --allow-exec"), "");
    assert_eq!(hooks("delete -p . --allow-exec --yes"), "preuninstall a, postuninstall a");
}
