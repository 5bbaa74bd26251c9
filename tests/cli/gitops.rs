//! Output directories, Argo CD, Flux, and diffs against an earlier render.

mod argocd;
mod flux;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use plimsoll_test_support::{Output, Run, Sandbox, Scratch, eventually, repository};
use serde_json::{Value, json};

fn with_example() -> Scratch {
    let scratch = Scratch::new();
    scratch.copy(repository("examples/upgrade"), ".");
    scratch
}

fn config_maps(names: &[&str]) -> String {
    names.iter().map(|name| format!("---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\n")).collect()
}

/// Every file below a directory, by its path from there.
pub fn tree(directory: &Path) -> BTreeMap<String, String> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(directory).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        if entry.path().is_dir() {
            files.extend(tree(&entry.path()).into_iter().map(|(below, text)| (format!("{name}/{below}"), text)));
        } else {
            files.insert(name, fs::read_to_string(entry.path()).unwrap());
        }
    }
    files
}

fn items(scratch: &Scratch, manifests: &str) -> Vec<Value> {
    let list = scratch.plimsoll("render - -o json --no-check").stdin(manifests).ok().json();
    list["items"].as_array().unwrap().clone()
}

fn of_kind<'a>(items: &'a [Value], kind: &str) -> &'a Value {
    items.iter().find(|item| item["kind"] == kind).unwrap()
}

#[test]
fn only_our_own_files_are_removed() {
    let scratch = Scratch::new();
    scratch.write("in.yaml", config_maps(&["a", "b"])).write("out/mine.yaml", "mine");
    scratch.plimsoll("render in.yaml --output-dir out").ok();
    scratch.write("in.yaml", config_maps(&["b", "c"]));
    scratch.plimsoll("render in.yaml --output-dir out").ok().stderr_has("2 files written, 1 removed, 1 unchanged");
    let names: Vec<_> = tree(&scratch.path("out")).into_keys().collect();
    assert_eq!(names, [".plimsoll-files", "configmap_b.yaml", "configmap_c.yaml", "kustomization.yaml", "mine.yaml"]);
}

#[test]
fn a_directory_of_format_one_still_opens() {
    let scratch = Scratch::new();
    scratch.write("out/.plimsoll-files", "plimsoll-files/v1\r\nold.yaml\r\n").write("out/old.yaml", "old");
    scratch.write("in.yaml", config_maps(&["a"])).plimsoll("render in.yaml --output-dir out").ok();
    assert!(!scratch.path("out/old.yaml").exists());
}

#[test]
fn a_refused_render_changes_nothing() {
    let scratch = with_example();
    scratch.plimsoll("render v1 --output-dir out").ok();
    scratch
        .write("out/configmap_a.yaml", "mine")
        .write("a.yaml", config_maps(&["a"]))
        .write("empty.yaml", "# nothing\n");
    let before = tree(&scratch.path("out"));
    scratch.plimsoll("render v2 -f mistake.yaml --output-dir out").exits(2);
    scratch.plimsoll("render a.yaml --output-dir out").exits(2).stderr_has("was not written by plimsoll");
    scratch.plimsoll("render empty.yaml --output-dir out").exits(2).stderr_has("empty-render");
    assert_eq!(tree(&scratch.path("out")), before);
}

#[test]
fn nothing_outside_the_directory_is_touched() {
    let scratch = with_example();
    scratch.write("out/.plimsoll-files", "plimsoll-files/v1\n../values.yaml\n");
    scratch.plimsoll("render v1 --output-dir out").exits(2).stderr_has("cannot have written");
    scratch.write("out/.plimsoll-files", "plimsoll-files/v1\nlink/values.yaml\n");
    std::os::unix::fs::symlink("..", scratch.path("out/link")).unwrap();
    scratch.plimsoll("render v1 --output-dir out").exits(2).stderr_has("is a link");
    assert!(scratch.path("values.yaml").exists());
}

#[test]
fn the_same_inputs_give_the_same_bytes_anywhere() {
    for controller in ["", "--for argocd", "--for flux"] {
        let [here, there] = [with_example(), with_example()];
        here.plimsoll(&format!("render v2 -n prod --output-dir out {controller}")).ok();
        let elsewhere = there.plimsoll(&format!("render -n prod {controller} --output-dir")).arg(there.path("out"));
        elsewhere.arg(there.path("v2")).env("TZ", "Asia/Tokyo").env("LANG", "tr_TR").ok();
        assert_eq!(tree(&here.path("out")), tree(&there.path("out")));
    }
}

#[test]
fn a_secret_is_not_written_without_a_warning() {
    let scratch = Scratch::new();
    scratch.write("in.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: hunter2}}");
    scratch.plimsoll("render in.yaml --output-dir out --strict").exits(2).never_says("hunter2");
    assert!(!scratch.path("out").exists());
    scratch.plimsoll("render in.yaml --output-dir out").ok().stderr_has("plain-secret").never_says("hunter2");
}

#[test]
fn argo_cd_gets_our_order_and_spares_the_crds() {
    let scratch = with_example();
    let own =
        "argocd.argoproj.io/sync-wave: '-7', argocd.argoproj.io/sync-options: Delete=confirm, plimsoll/keep: 'true'";
    scratch.write(
        "v2/templates/early.yaml.j2",
        format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n  annotations: {{{own}}}\n"),
    );
    let items = items(&scratch, &scratch.plimsoll("render v2 --for argocd").ok().stdout);
    let annotation =
        |kind, key| of_kind(&items, kind)["metadata"]["annotations"][format!("argocd.argoproj.io/{key}")].clone();
    let waves =
        ["CustomResourceDefinition", "ConfigMap", "Deployment", "Cache"].map(|kind| annotation(kind, "sync-wave"));
    assert_eq!(waves, ["-9", "-7", "0", "2"]);
    assert_eq!(annotation("CustomResourceDefinition", "sync-options"), "ServerSideApply=true,Prune=false,Delete=false");
    assert_eq!(annotation("ConfigMap", "sync-options"), "Delete=confirm,Prune=false");
    assert_eq!(annotation("Cache", "sync-options"), "SkipDryRunOnMissingResource=true,Validate=false");
}

#[test]
fn kustomize_builds_every_layout() {
    let scratch = with_example();
    scratch.write(
        "v2/templates/text.yaml.j2",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {'on': 'no', b: '${HOME}'} }",
    );
    for controller in ["", "--for argocd"] {
        scratch.plimsoll(&format!("render v2 -n prod --output-dir out {controller}")).ok();
        let printed = items(&scratch, &scratch.plimsoll(&format!("render v2 -n prod {controller}")).ok().stdout);
        assert_eq!(items(&scratch, &scratch.tool("kustomize", "build out").ok().stdout), printed);
    }

    scratch.plimsoll("render web v2 -n prod --for flux --output-dir out --flux-source OCIRepository/fleet.infra").ok();
    let mut stages = items(&scratch, &scratch.tool("kustomize", "build out").ok().stdout);
    stages.sort_by_key(|stage| stage["spec"]["path"].to_string());
    let names: Vec<_> = stages.iter().map(|stage| &stage["metadata"]["name"]).collect();
    assert_eq!(names, ["prod.web.crds", "prod.web.configuration", "prod.web.workloads", "prod.web.custom-resources"]);
    assert!(
        stages.windows(2).all(|pair| pair[1]["spec"]["dependsOn"] == json!([{"name": pair[0]["metadata"]["name"]}]))
    );
    assert_eq!((&stages[0]["spec"]["prune"], &stages[0]["metadata"]["namespace"]), (&json!(false), &json!("infra")));
    let build =
        |stage: &Value| scratch.tool("kustomize", "build").arg(stage["spec"]["path"].as_str().unwrap()).ok().stdout;
    let built = items(&scratch, &stages.iter().map(build).collect::<Vec<_>>().join("---\n"));
    assert_eq!(built.len(), 4);
    assert_eq!(built[0]["metadata"]["annotations"]["kustomize.toolkit.fluxcd.io/prune"], "disabled");
    assert_eq!(built[1]["metadata"]["annotations"]["kustomize.toolkit.fluxcd.io/substitute"], "disabled");
}

#[test]
fn the_stages_apply_in_order_with_kubectl() {
    let sandbox = Sandbox::new();
    for file in
        ["package.yaml", "values.yaml", "crds/caches.yaml", "templates/cache.yaml.j2", "templates/operator.yaml.j2"]
    {
        let text = fs::read_to_string(repository("examples/upgrade/v2").join(file)).unwrap();
        sandbox.write(&format!("v2/{file}"), text.replace("example.com", "$GROUP"));
    }
    sandbox.plimsoll("render web v2 -n $NS-new --create-namespace --for flux --output-dir out").ok();
    let stages = tree(&sandbox.path("out"))
        .into_keys()
        .filter_map(|path| Some(path.strip_suffix("/kustomization.yaml")?.to_owned()));
    for stage in stages {
        sandbox.kubectl(&format!("apply -n $NS-new --server-side -k out/{stage}")).ok();
        eventually("the CRD is served", || sandbox.url("$GROUP/v1", "Cache", "").is_some());
    }
    assert_eq!(sandbox.get("$GROUP/v1", "Cache", "$NS-new/web")["spec"], json!({"size": "1Gi", "replicas": 1}));
}

#[test]
fn a_diff_against_an_earlier_render_needs_no_cluster() {
    let scratch = with_example();
    for controller in ["", "--for argocd", "--for flux"] {
        scratch.plimsoll(&format!("render web v1 -n prod --output-dir out {controller}")).ok();
        scratch.plimsoll("diff web v1 -n prod --against out").ok().stdout_has("No changes.");
        let diff = scratch.plimsoll("diff web v2 -n prod -f values.yaml --against out -o json").exits(1);
        assert_eq!(
            diff.changes(),
            [
                "update Cache web",
                "update CustomResourceDefinition caches.example.com",
                "update Deployment cache-operator"
            ]
        );
    }
    scratch.write("v2.yaml", scratch.plimsoll("render web v2 --for argocd").ok().stdout);
    let downgrade = scratch.plimsoll("diff web v1 --against v2.yaml").exits(1);
    downgrade.stdout_has("- v1 spec.eviction").stdout_has("[can lose data]").never_says("sync-wave");
}

#[test]
fn a_comment_fits_github_and_cannot_be_broken_out_of() {
    let scratch = Scratch::new();
    let data = format!("data:\n  a: |\n    ````\n    </details>\n{}", "    a line of text\n".repeat(200));
    let manifests: String = (0..500).map(|n| config_maps(&[&format!("map-{n}")]) + &data).collect();
    scratch.write("new.yaml", manifests).write("old.yaml", config_maps(&["gone"]));
    let comment = scratch.plimsoll("diff web new.yaml --against old.yaml -o markdown").exits(1);
    assert!(comment.stdout.len() < 65_536, "{}", comment.stdout.len());
    assert_eq!(comment.stdout.matches("<details>").count(), comment.stdout.matches("\n</details>\n").count());
    comment
        .stdout_has("500 to create, 1 to delete.")
        .stdout_has("delete ConfigMap gone")
        .stdout_has("`````diff")
        .stdout_has("more changes not shown");
}

#[test]
fn github_gets_an_annotation_at_the_line() {
    let scratch = Scratch::new();
    scratch.write("a,b.yaml", config_maps(&["a"]) + "data: {count: 3}\n");
    scratch.plimsoll("check a,b.yaml -o github").exits(1).stdout_has("::error file=a%2Cb.yaml,line=5,col=15,title=");
}

/// The `generate` command of `plugin.yaml`, as Argo CD runs it for the source directory `v2`.
fn plugin(scratch: &Scratch, parameters: Value) -> Run {
    let plugin = &items(scratch, &fs::read_to_string(repository("examples/argocd/plugin.yaml")).unwrap())[0]["spec"];
    assert_eq!(plugin["discover"], Value::Null, "a rule would shut out the sources that it does not match");
    let words: Vec<_> =
        plugin["generate"]["command"].as_array().unwrap().iter().map(|word| word.as_str().unwrap()).collect();
    let run = scratch.run(Path::new("env"), &words.join(" ")).with_program(Path::new(env!("CARGO_BIN_EXE_plimsoll")));
    run.dir(scratch.path("v2"))
        .env("ARGOCD_APP_NAME", "team_web")
        .env("ARGOCD_APP_NAMESPACE", "prod")
        .env("ARGOCD_APP_REVISION", "0123abc")
        .env("ARGOCD_APP_SOURCE_PATH", "v2")
        .env("ARGOCD_APP_PARAMETERS", parameters.to_string())
        .env("KUBE_VERSION", "1.31.4")
        .env("KUBE_API_VERSIONS", "v1,apps/v1,apps/v1/Deployment")
}

#[test]
fn the_plugin_renders_from_argo_cds_environment() {
    let scratch = with_example();
    let parameters = json!([
        {"name": "set", "map": {"cache.replicas": "3"}},
        {"name": "values", "string": "cache: {size: 8Gi, replicas: 2}"},
        {"name": "valueFiles", "array": ["../values.yaml"]},
    ]);
    let rendered = items(&scratch, &plugin(&scratch, parameters).ok().stdout);
    let cache = of_kind(&rendered, "Cache");
    assert_eq!(cache["spec"], json!({"size": "8Gi", "eviction": "LRU", "replicas": 3}));
    assert_eq!([&cache["metadata"]["name"], &cache["metadata"]["namespace"]], ["web", "prod"]);

    let bare = plugin(&scratch, Value::Null).env("KUBE_VERSION", "").env("ARGOCD_ENV_VALUE_FILES", "../values.yaml");
    bare.ok().stdout_has("eviction: LRU").stdout_has("sync-wave");
}

#[test]
fn the_plugin_knows_every_parameter_that_it_announces() {
    let scratch = with_example();
    let manifest = &items(&scratch, &fs::read_to_string(repository("examples/argocd/plugin.yaml")).unwrap())[0];
    plugin(&scratch, manifest["spec"]["parameters"]["static"].clone()).ok().stdout_has("kind: Cache");
}

#[test]
fn the_plugin_never_succeeds_with_nothing() {
    let scratch = with_example();
    scratch.write("empty.yaml", "---\n");
    fs::write(scratch.home().join("token"), "a: b").unwrap();
    for (parameter, complaint) in [
        (json!({"name": "package", "string": "../empty.yaml"}), "empty-render"),
        (json!({"name": "valueFiles", "array": ["../mistake.yaml"]}), "mistake.yaml:3"),
        (json!({"name": "valueFiles", "array": ["../../home/token"]}), "outside the repository"),
        (json!({"name": "valuesFiles", "array": []}), "did you mean `valueFiles`?"),
    ] {
        assert_eq!(plugin(&scratch, json!([parameter])).exits(2).stderr_has(complaint).stdout, "");
    }
}

#[test]
fn the_sidecar_patch_applies_to_a_repo_server() {
    let scratch = Scratch::new();
    let volumes = json!([{"name": "var-files"}, {"name": "plugins"}]);
    let pod = json!({"containers": [{"name": "server", "image": "argocd"}], "volumes": volumes});
    let spec =
        json!({"selector": {"matchLabels": {"a": "b"}}, "template": {"metadata": {"labels": {"a": "b"}}, "spec": pod}});
    let server = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "argocd-repo-server"}, "spec": spec});
    scratch
        .write("server.json", server.to_string())
        .copy(repository("examples/argocd/repo-server-patch.yaml"), "patch.yaml");
    scratch.write("kustomization.yaml", "resources: [server.json]\npatches: [{path: patch.yaml}]\n");
    let patched = scratch.tool("kustomize", "build .").ok().stdout_has("name: plimsoll").stdout_has("name: server");
    scratch.plimsoll("check - --strict").stdin(patched.stdout).ok();
}

#[test]
fn the_git_hook_stops_a_stale_render() {
    let scratch = Scratch::new();
    scratch.plimsoll("init web").ok();
    scratch.write("prod.yaml", "replicas: 2\n").tool("git", "init -q").ok();
    let hook = || {
        scratch.run(&repository("examples/ci/pre-commit"), "").with_program(Path::new(env!("CARGO_BIN_EXE_plimsoll")))
    };
    hook().exits(1).stderr_has("brought up to date");
    scratch.tool("git", "add .").ok();
    hook().ok();
}

#[test]
fn an_output_directory_is_a_package_but_a_kustomize_overlay_is_not() {
    let scratch = Scratch::new();
    scratch.write("in.yaml", config_maps(&["a"]));
    let direct = scratch.plimsoll("render in.yaml").ok().stdout;
    scratch.plimsoll("render in.yaml --output-dir out").ok();
    assert_eq!(scratch.plimsoll("render out --strict").ok().stdout, direct);

    scratch.write("out/kustomization.yaml", scratch.read("out/kustomization.yaml") + "namePrefix: prod-\n");
    scratch.plimsoll("render out").exits(2).stderr_has("error[needs-kustomize]").stderr_has("namePrefix");
    let overlay = "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\nresources: [../base]\n";
    scratch.write("out/kustomization.yaml", overlay).plimsoll("render out").exits(2).stderr_has("needs-kustomize");
}

#[test]
fn an_earlier_render_that_cannot_be_read_gives_no_diff() {
    let scratch = Scratch::new();
    scratch.write("in.yaml", config_maps(&["a"])).write("broken.yaml", "a: [");
    for earlier in ["absent", "broken.yaml"] {
        assert_eq!(scratch.plimsoll("diff r in.yaml --against").arg(earlier).exits(2).stdout, "");
    }
}

#[test]
fn what_templates_make_of_an_encrypted_value_is_masked_too() {
    let sandbox = Sandbox::new();
    let values = "password: open sesame/1\nencoded: b3BlbiBiYXJsZXk=\nlogin: '{\"token\": \"open wheat\"}'\n";
    sandbox.write("secret.yaml", format!("{values}pin: 123456789\n")).write("none/empty.yaml", "");
    sandbox.tool("age-keygen", "-o key.txt").ok();
    let recipient = sandbox.tool("age-keygen", "-y key.txt").ok().stdout;
    sandbox.tool("sops", "--encrypt --in-place --age").args([recipient.trim(), "secret.yaml"]).ok();

    let config_map = |data: &str| format!("{}data:\n  public: visible\n{data}", config_maps(&["a"]));
    let jinja = "  a: db://u:{{ values.password | urlencode }}@h\n  b: {{ values.password | upper }}\n  \
                 c: {{ values.encoded | b64decode }}\n  d: {{ (values.login | from_json).token }}\n";
    let go = "  a: {{ trunc 11 .Values.password }}\n  b: {{ upper .Values.password }}\n  \
              c: {{ b64dec .Values.encoded }}\n  d: {{ (fromJson .Values.login).token }}\n  e: pin-{{ .Values.pin }}\n";
    sandbox.write("app/package.yaml", "apiVersion: plimsoll/v1\nname: app\nversion: 1.0.0\n");
    sandbox.write("chart/Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.0.0\n");
    sandbox.write("app/templates/a.yaml.j2", config_map(jinja)).write("chart/templates/a.yaml", config_map(go));

    sandbox.write("chart/templates/NOTES.txt", "Log in with {{ upper .Values.password }}");

    let sops = plimsoll_test_support::program("sops");
    for package in ["app", "chart"] {
        let plimsoll = |line: &str| {
            let run = sandbox.plimsoll(line).args([package, "-f", "secret.yaml"]);
            run.with_program(&sops).env("SOPS_AGE_KEY_FILE", sandbox.path("key.txt"))
        };
        plimsoll("render r").ok().stdout_has("OPEN SESAME").stdout_has("open barley").stdout_has("open wheat");
        let diff = plimsoll("diff --against none r").exits(1).stdout_has("public: visible");
        ["sesame", "SESAME", "barley", "wheat", "23456789"].into_iter().fold(diff, Output::never_says);
        plimsoll("render --output-dir out --strict r").exits(2).stderr_has("plain-secret");
        if package == "chart" {
            let applied = plimsoll("apply r").ok();
            assert!(applied.to_string().contains("Log in with ***"), "{applied}");
            applied.never_says("SESAME");
        }
    }
}

#[test]
fn a_directory_for_flux_passes_a_strict_check() {
    let scratch = with_example();
    scratch.plimsoll("render web v1 -n prod --for flux --output-dir out").ok();
    scratch.plimsoll("check out --strict").ok().stderr_has("Checked 3 objects");
}

#[test]
fn flux_reads_a_hooks_events_as_apply_does() {
    let hook = |name: &str, events: &str| {
        format!(
            "---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}, annotations: {{helm.sh/hook: '{events}'}}}}}}\n"
        )
    };
    let scratch = Scratch::new();
    scratch.write("in.yaml", hook("a", "post-delete, Pre-Install") + &hook("b", "pre-installation"));
    scratch.plimsoll("render in.yaml --for flux --output-dir out").ok().stderr_has("ConfigMap b: left out");
    assert!(scratch.path("out/0002-pre-hooks/configmap_a.yaml").exists());
}
