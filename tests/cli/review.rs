//! What a diff puts first, what it shows once, and what it leaves to `--full`.

use plimsoll_test_support::widgets::widget_crd;
use plimsoll_test_support::{Sandbox, Scratch};

const CHART: &str = "{apiVersion: v2, name: chart, version: 1.0.0}";

fn config_map(name: &str, rest: &str) -> String {
    format!("---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}, {rest}}}\n")
}

fn hook(name: &str, value: &str) -> String {
    format!(
        "---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n  annotations:\n    \
         helm.sh/hook: pre-install,pre-upgrade,post-upgrade,pre-delete,pre-rollback\n    \
         helm.sh/hook-delete-policy: hook-succeeded\ndata: {{marker: hook-body, value: \"{value}\"}}\n"
    )
}

/// The diff between two sets of manifests.
fn diff(old: &str, new: &str, flags: &str) -> String {
    let scratch = Scratch::new();
    scratch.write("old.yaml", old).write("new.yaml", new);
    scratch.plimsoll(&format!("diff web new.yaml --against old.yaml --no-check {flags}")).exits(1).stdout
}

fn risks(old: &str, new: &str) -> Vec<String> {
    let text = diff(old, new, "");
    let lines = text.strip_prefix("Risky changes:\n").unwrap_or_default().lines();
    lines.take_while(|line| !line.is_empty()).map(String::from).collect()
}

#[test]
fn a_hook_is_compared_with_the_deployed_revision() {
    let sandbox = Sandbox::new();
    let hooks = hook("same", "1") + &hook("numbered-{{ .Release.Revision }}", "1") + &hook("other", "{{ .Values.v }}");
    sandbox.write("chart/Chart.yaml", CHART).write("chart/templates/all.yaml", hooks + &config_map("a", "}"));
    sandbox.plimsoll("diff r chart --set v=1").exits(1).stdout_has("+   marker: hook-body");
    sandbox.plimsoll("apply r chart --set v=1").ok();

    let output = sandbox.plimsoll("diff r chart --set v=2").exits(1).never_says("+   marker");
    let same = sandbox.expand("run ConfigMap $NS/same (unchanged hook: pre-upgrade, post-upgrade)");
    assert_eq!(Vec::from_iter(output.stdout.lines().filter(|line| line.contains("same"))), [same], "{output}");
    output
        .stdout_has("-   value: \"1\"\n+   value: \"2\"")
        .stdout_has("+   name: numbered-2")
        .stdout_has("3 hooks to run");
    sandbox.plimsoll("diff r chart --set v=2 --full").exits(1).stdout_has("+   marker: hook-body");
    sandbox.plimsoll("delete r --dry-run").ok().stdout_has("(unchanged hook: pre-delete)").never_says("hook-body");
}

#[test]
fn adopting_an_unchanged_chart_counts_its_objects() {
    let sandbox = Sandbox::new();
    let maps = "{{ range until 100 }}\n".to_owned() + &config_map("m{{ . }} ", "}, data: {a: b}") + "{{ end }}\n";
    sandbox.write("chart/Chart.yaml", CHART).write("chart/templates/all.yaml", maps + &hook("setup", "1"));
    let dropped = widget_crd("size: {type: integer}").replace("widget", "gadget").replace("Widget", "Gadget");
    sandbox
        .write("chart/crds/widget.yaml", widget_crd("size: {type: integer}"))
        .write("chart/crds/gadget.yaml", dropped);
    sandbox.tool("helm3", "install r chart").ok();
    std::fs::remove_file(sandbox.path("chart/crds/gadget.yaml")).unwrap();

    let output = sandbox.plimsoll("diff r chart --adopt").exits(1);
    assert!(output.stdout.lines().count() + output.stderr.lines().count() <= 15, "{output}");
    output
        .stdout_has("take ownership of 101 objects, with no other change (100 ConfigMap, 1 CustomResourceDefinition)")
        .stdout_has("unchanged hook")
        .stdout_has(&sandbox.expand("gadgets.$GROUP stays, because Helm installed it"));
    let output = sandbox.plimsoll("apply r chart --adopt").ok().stdout_has("101 updated");
    assert!(output.stdout.lines().count() + output.stderr.lines().count() <= 15, "{output}");
}

#[test]
fn a_repeated_change_is_shown_once_and_hides_no_other() {
    let maps = |version: &str, odd: &str| -> String {
        let map = |n| {
            let value = if n == 7 { odd } else { "usual" };
            config_map(&format!("m{n}"), &format!("labels: {{chart: {version}}}}}, data: {{a: {value}}}"))
        };
        (0..20).map(map).collect()
    };
    let (old, new) = (maps("web-1", "usual"), maps("web-2", "odd"));
    let text = diff(&old, &new, "");
    assert_eq!(text.matches("web-2").count(), 1, "{text}");
    assert!(text.contains("update ConfigMap m7\n") && text.contains("+   a: odd") && !text.contains("m8"), "{text}");
    assert!(text.contains("update 20 objects alike (20 ConfigMap)\n~ metadata.labels.chart: web-1 → web-2"), "{text}");
    for flags in ["--full", "-o json", "-o json --summary --kind Secret"] {
        assert_eq!(diff(&old, &new, flags).matches("web-2").count(), 20, "{flags}");
    }
    assert_eq!(diff(&old, &new, "--summary").lines().filter(|line| line.starts_with("update ")).count(), 20);
}

#[test]
fn long_changes_are_shown_field_by_field() {
    let objects = |version: &str| {
        let panels = format!("{}version {version}, end", "panel, ".repeat(3000));
        config_map("board", &format!("}}, data: {{json: '{panels}', conf: \"a\\nb{version}\\nc\\n\"}}"))
            + &format!(
                "---\n{{apiVersion: v1, kind: Secret, metadata: {{name: s}}, stringData: {{p: hunter{version}}}}}"
            )
    };
    let text = diff(&objects("1"), &objects("2"), "");
    assert!(text.len() < 500 && !text.contains("hunter"), "{text}");
    for part in
        ["~ data.json, in part: `1,` → `2,`", "~ data.conf, line 2:\n-   b1\n+   b2", "~ stringData.p:", "--full"]
    {
        assert!(text.contains(part), "{text}");
    }
}

#[test]
fn only_a_new_template_restarts_pods() {
    let workload = |spec: &str, container: &str| {
        format!(
            "{{apiVersion: apps/v1, kind: StatefulSet, metadata: {{name: db}}, \
             spec: {{{spec}, template: {{spec: {{containers: [{{name: db, {container}}}]}}}}}}}}"
        )
    };
    let old = workload("replicas: 1", "image: db:1");
    for (spec, container, expected) in [
        ("replicas: 2", "image: db:1, args: null", None),
        ("replicas: 0", "image: db:1", Some("stops all its Pods")),
        ("replicas: 1", "image: db:1, args: [a]", Some("restarts its Pods")),
        ("replicas: 1", "image: db:2", Some("restarts its Pods; new image db:2")),
        ("updateStrategy: {type: OnDelete}", "image: db:1, args: [a]", Some("changes its Pods once they are replaced")),
    ] {
        let expected = Vec::from_iter(expected.map(|effect| format!("update StatefulSet db: {effect}")));
        assert_eq!(risks(&old, &workload(spec, container)), expected);
    }
}

#[test]
fn only_rights_that_are_new_are_a_risk() {
    let object = |kind: &str, rest: &str| {
        format!("{{apiVersion: rbac.authorization.k8s.io/v1, kind: {kind}, metadata: {{name: r}}, {rest}}}")
    };
    let role = |rule: &str| object("Role", &format!("rules: [{{apiGroups: [''], {rule}}}]"));
    let named = "resources: [secrets], verbs: [get], resourceNames: [a]";
    for (old, new, expected) in [
        ("resources: [pods], verbs: [get]", "resources: [pods], verbs: [get, list]", Some("list on pods")),
        ("resources: [pods], verbs: [get, list]", "resources: [pods], verbs: [list]", None),
        ("resources: ['*'], verbs: ['*']", "resources: [pods], verbs: [get]", None),
        ("resources: [pods], verbs: [get]", "resources: ['*'], verbs: [get]", Some("get on *")),
        (named, "resources: [secrets], verbs: [get]", Some("get on secrets")),
        ("resources: [secrets], verbs: [get]", named, None),
    ] {
        let expected = Vec::from_iter(expected.map(|grant| format!("update Role r: grants {grant}")));
        assert_eq!(risks(&role(old), &role(new)), expected, "{old} to {new}");
    }
    let binding =
        |users: &str| object("RoleBinding", &format!("roleRef: {{kind: Role, name: r}}, subjects: [{users}]"));
    let (one, two) = (binding("{kind: User, name: a}"), binding("{kind: User, name: b}, {kind: User, name: a}"));
    assert_eq!(risks(&one, &two), ["update RoleBinding r: gives Role r to User b"]);
    assert_eq!(risks(&two, &one), [""; 0]);
}

#[test]
fn a_kind_is_named_as_for_kubectl_and_the_status_is_of_the_whole_plan() {
    let new =
        config_map("a", "}") + "---\n{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: b}}";
    for kind in ["NetworkPolicy", "networkpolicies", "netpol", "networkpolicy.networking.k8s.io"] {
        let text = diff(&config_map("gone", "}"), &new, &format!("--summary --kind {kind}"));
        assert_eq!(text, "create NetworkPolicy b\n\n--kind hides 2 changes.\n2 to create, 1 to delete.\n");
    }
    assert!(diff(&config_map("a", "}"), &new, "--kind ConfgMap").contains("did you mean ConfigMap?"));
}

#[test]
fn a_project_has_one_list_of_risks_and_one_comment() {
    let sandbox = Sandbox::new();
    let project = |releases: &str| {
        let head = "apiVersion: plimsoll/v1\nkind: Project\nname: p\ndefaults: {namespace: $NS}\nreleases:\n";
        sandbox.write("plimsoll.yaml", format!("{head}  a: {{package: a.yaml}}\n  b: {{package: b.yaml}}\n{releases}"));
    };
    project("");
    sandbox.write("a.yaml", config_map("a", "}")).write("b.yaml", config_map("b", "}") + &config_map("gone", "}"));
    sandbox.plimsoll("apply").ok();
    sandbox.write("b.yaml", config_map("b", "}, data: {a: b}"));
    let expected = "Risky changes:\nb: delete ConfigMap $NS/gone\n\n\
                    Release b in namespace $NS: 1 to update, 1 to delete.\nupdate ConfigMap $NS/b\n\n\
                    In 1 of 2 releases: 1 to update, 1 to delete, 1 unchanged.\n";
    assert_eq!(sandbox.plimsoll("diff --summary").exits(1).stdout, sandbox.expand(expected));

    let text = "a line of text\\n".repeat(300);
    sandbox.write("chart/Chart.yaml", CHART);
    sandbox
        .write("chart/templates/a.yaml", config_map("'{{ .Release.Name }}'", &format!("}}, data: {{a: \"{text}\"}}")));
    project(&(0..70).map(|n| format!("  r{n}: {{package: chart}}\n")).collect::<String>());
    let comment = sandbox.plimsoll("diff -o markdown").exits(1);
    assert!(comment.stdout.len() < 65_536, "{}", comment.stdout.len());
    comment
        .stdout_has("### plimsoll: 72 releases on context")
        .stdout_has("b: delete ConfigMap")
        .stdout_has("not shown");
}
