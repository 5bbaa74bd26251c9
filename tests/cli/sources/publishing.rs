//! `package` and `push`, against the real registry program and Helm.

use std::fs;
use std::net::{TcpListener, TcpStream};

use plimsoll_test_support::{Running, Sandbox, Scratch, eventually, optional_program};
use serde_json::{Value, json};

use super::{Site, authorization};
use crate::charts::{chart, printing};

/// `more` adds to its configuration. `None` if the program is not installed.
pub fn registry(scratch: &Scratch, more: Value) -> Option<(String, Running)> {
    let program = optional_program("docker-registry")?;
    let host = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let mut config = json!({"version": "0.1", "storage": {"inmemory": {}}});
    config.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    config["http"]["addr"] = json!(host);
    let running = scratch.write("registry.yml", config.to_string()).run(&program, "serve registry.yml").spawn();
    eventually("the registry listens", || TcpStream::connect(&host).is_ok());
    Some((host, running))
}

fn package(scratch: &Scratch, name: &str) {
    let template = "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ release.name }} }, data: {version: {{ package.version }} } }";
    scratch
        .write(&format!("{name}/package.yaml"), format!("{{apiVersion: plimsoll/v1, name: {name}, version: 1.0.0}}"))
        .write(&format!("{name}/templates/a.yaml.j2"), template);
}

fn digest(pushed: &str) -> &str {
    pushed.split("Digest: ").nth(1).unwrap().split_whitespace().next().unwrap()
}

#[test]
fn a_package_and_a_chart_are_packed_pushed_locked_and_applied() {
    let sandbox = Sandbox::new();
    let Some((host, _registry)) = registry(&sandbox, json!({})) else { return };
    package(&sandbox, "ours");
    let template = "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Release.Name }} }, data: {version: {{ .Chart.Version }} } }";
    chart(&sandbox, "theirs", "", &[("templates/a.yaml", template)]);
    let publish = |version: &str| {
        let archives = sandbox.plimsoll(&format!("package ours theirs -d dist --version {version}")).ok().stdout;
        let push = |archive| sandbox.plimsoll(&format!("push {archive} oci://{host}/team --plain-http")).ok().stdout;
        Vec::from_iter(archives.lines().map(push))
    };
    let pushed = publish("1.1.0+b7");
    publish("2.0.0");
    let release = |name| format!("{name}: {{package: 'oci://{host}/team/{name}', version: ^1}}");
    let releases = format!("releases: {{{}, {}}}", release("ours"), release("theirs"));
    let top = "apiVersion: plimsoll/v1\nkind: Project\nname: $NS\ndefaults: {namespace: $NS, plainHttp: true}";
    sandbox.write("plimsoll.yaml", format!("{top}\n{releases}")).plimsoll("lock").ok();
    let lock = sandbox.read("plimsoll.lock");
    assert!(pushed.len() == 2 && pushed.iter().all(|it| lock.contains(digest(it))), "{pushed:?}\n{lock}");

    publish("1.2.0");
    let version = |name| sandbox.get("v1", "ConfigMap", name)["data"]["version"].clone();
    sandbox.plimsoll("apply --locked --yes").env("PLIMSOLL_CACHE", "/dev/null/none").ok();
    assert_eq!(["ours", "theirs"].map(version), ["1.1.0+b7"; 2]);
    sandbox.plimsoll("lock --update ours").ok();
    sandbox.plimsoll("apply --locked --yes").ok();
    assert_eq!(["ours", "theirs"].map(version), ["1.2.0", "1.1.0+b7"]);

    let pinned = format!("render --plain-http oci://{host}/team/ours@{}", digest(&pushed[0]));
    sandbox.plimsoll(&format!("{pinned} --version ^1")).ok().stdout_has("1.1.0+b7");
    sandbox.plimsoll(&format!("{pinned} --version ^2")).exits(2).stderr_has("holds the version 1.1.0+b7");
    let parameters = json!([{"name": "package", "string": "dist/ours-2.0.0.tgz"}]).to_string();
    let plugin = sandbox.plimsoll("argocd-plugin").env("ARGOCD_APP_NAME", "a");
    plugin.env("ARGOCD_APP_PARAMETERS", parameters).ok().stdout_has("2.0.0");

    let from = format!("oci://{host}/team/theirs --version 1.1.0+b7 --plain-http");
    sandbox.tool("helm", &format!("pull {from}")).ok();
    let bytes = |path| fs::read(sandbox.path(path)).unwrap();
    assert_eq!(bytes("theirs-1.1.0+b7.tgz"), bytes("dist/theirs-1.1.0+b7.tgz"));
    sandbox.tool("helm", &format!("install by-helm {from} -n $NS")).ok();
    assert_eq!(version("by-helm"), "1.1.0+b7");
    sandbox.tool("helm", &format!("pull oci://{host}/team/ours --version 2.0.0 --plain-http")).exits(1);
}

#[test]
fn a_chart_is_stored_as_helm_stores_it() {
    let scratch = Scratch::new();
    let Some((host, _registry)) = registry(&scratch, json!({})) else { return };
    let metadata = "description: A shop\nhome: https://example.com\nsources: [https://example.com/a, b]\nappVersion: 2\n\
        maintainers: [{name: a, email: a@example.com}, {name: b}]\nkeywords: [k]\ntype: application\nunknown: 1\n\
        annotations: {team: x, org.opencontainers.image.title: other, org.opencontainers.image.url: mine}\n\
        dependencies: [{name: sub, version: 1.x, alias: s, condition: s.on, tags: [t], import-values: [data]}]\n";
    chart(&scratch, "app", metadata, &[]);
    chart(&scratch, "app/charts/sub", "", &[]);
    scratch.plimsoll("package app").ok();
    scratch.write("app-1.0.0.tgz.prov", "signed");
    scratch.plimsoll(&format!("push app-1.0.0.tgz oci://{host}/ours --plain-http")).ok();
    scratch.tool("helm", &format!("push app-1.0.0.tgz oci://{host}/helms --plain-http")).ok();
    let stored = |place: &str| {
        let get = |path: &str| {
            let curl = scratch.run("curl".as_ref(), "-fsS -H 'Accept: application/vnd.oci.image.manifest.v1+json'");
            curl.arg(format!("http://{host}/v2/{place}/app/{path}")).ok().json()
        };
        let mut manifest = get("manifests/1.0.0");
        let config = get(&format!("blobs/{}", manifest["config"]["digest"].as_str().unwrap()));
        manifest["layers"].as_array_mut().unwrap().sort_by_key(|layer| layer["digest"].to_string());
        let created = manifest["annotations"]["org.opencontainers.image.created"].take();
        let created: jiff::Timestamp = created.as_str().unwrap().parse().unwrap();
        json!([
            config,
            manifest["config"]["mediaType"],
            manifest["layers"],
            manifest["annotations"],
            created.as_second()
        ])
    };
    assert_eq!(stored("ours"), stored("helms"));
}

#[test]
fn an_archive_depends_only_on_the_files_and_holds_what_helms_does() {
    let scratch = Scratch::new();
    let long = format!("files/{}/é.txt", "d".repeat(120));
    let template = printing(&[".Chart.Version", ".Chart.AppVersion", r#".Files.Glob "**""#]);
    let files = [("templates/a.yaml", template.as_str()), (&long, "x"), ("ci/a", ""), (".helmignore", "ci/\n")];
    let dependency = "dependencies: [{name: sub, version: 1.x, repository: 'file://../sub'}]\n";
    chart(&scratch, "app", dependency, &files);
    chart(&scratch, "sub", "", &[("values.yaml", "a: 1")]);
    scratch.plimsoll("package app").exits(2).stderr_has("run `plimsoll vendor app`");
    let flags = "--version 2.0.0 --app-version 1.10";
    scratch.plimsoll(&format!("package app -u -d ours {flags}")).ok();
    scratch.tool("helm", &format!("package app -d helms {flags}")).ok();
    let render = |place| scratch.tool("helm", &format!("template r {place}/app-2.0.0.tgz")).ok().stdout;
    assert_eq!(render("ours"), render("helms"));

    scratch.copy(scratch.path("app"), "moved");
    scratch.run("touch".as_ref(), "-t 200101010000 moved/Chart.yaml").ok();
    scratch.run("chmod".as_ref(), "700 moved/templates/a.yaml").ok();
    for _ in 0..2 {
        scratch.plimsoll(&format!("package . -u {flags}")).dir(scratch.path("moved")).ok();
        let bytes = |place| fs::read(scratch.path(&format!("{place}/app-2.0.0.tgz"))).unwrap();
        assert!(bytes("moved") == bytes("ours"));
    }
}

#[test]
fn keys_and_links_stay_out_of_an_archive() {
    let scratch = Scratch::new();
    let key = rcgen::KeyPair::generate().unwrap().serialize_pem();
    let template = printing(&[r#".Files.Glob "demo/*""#]);
    let files = [("tls.pem", key.as_str()), (".env", "A=b"), (".env.example", ""), (".git/config", "")];
    chart(&scratch, "app", "", &files);
    scratch.write("app/demo/key", &key).write("app/templates/a.yaml", template);
    scratch.plimsoll("package app --strict").exits(2);
    assert!(!scratch.path("app-1.0.0.tgz").exists());
    scratch.plimsoll("package app").ok().stderr_has("app/demo/key looks like a credential, and is packed");
    let listed = scratch.run("tar".as_ref(), "-tzf app-1.0.0.tgz").ok().stdout;
    assert_eq!(listed, "app/.env.example\napp/Chart.yaml\napp/demo/key\napp/templates/a.yaml\n");
    scratch.write("app/.helmignore", "tls.pem\n.env\ndemo/").plimsoll("package app --strict").ok();

    std::os::unix::fs::symlink(scratch.write("outside", "").path("outside"), scratch.path("app/link")).unwrap();
    scratch.plimsoll("package app").exits(2).stderr_has("unsafe-path");
}

#[test]
fn a_push_logs_in_over_tls() {
    let scratch = Scratch::new();
    let tls = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    scratch.write("ca.pem", tls.cert.pem()).write("key.pem", tls.signing_key.serialize_pem());
    scratch.write("htpasswd", format!("me:{}\n", bcrypt::hash("hunter2", 4).unwrap()));
    let config = json!({
        "http": {"tls": {"certificate": "ca.pem", "key": "key.pem"}},
        "auth": {"htpasswd": {"realm": "test", "path": "htpasswd"}},
    });
    let Some((host, _registry)) = registry(&scratch, config) else { return };
    package(&scratch, "web");
    scratch.plimsoll("package web").ok();
    let push = |flags: &str| scratch.plimsoll(&format!("push web-1.0.0.tgz oci://{host} {flags}"));
    push("").exits(2).stderr_has("--ca-file");
    push("--ca-file ca.pem").exits(2).stderr_has("helm registry login");
    push("--ca-file ca.pem --username me --password wrong-guess -v").exits(2).never_says("wrong-guess");
    let first = push("--ca-file ca.pem --username me").env("PLIMSOLL_PASSWORD", "hunter2").ok().stdout;
    scratch.tool("helm", &format!("registry login {host} --ca-file ca.pem -u me -p hunter2")).ok();
    scratch.run("touch".as_ref(), "-t 200101010000 web-1.0.0.tgz").ok();
    assert_eq!(push("--insecure-skip-tls-verify").ok().stdout, first);
    scratch.plimsoll(&format!("render oci://{host}/web --ca-file ca.pem")).ok().stdout_has("1.0.0");
}

/// Hosted registries hand out tokens and send uploads to other servers, which the registry program does not.
#[test]
fn a_token_may_push_and_stays_with_the_registry() {
    let scratch = Scratch::new();
    package(&scratch, "web");
    scratch.plimsoll("package web").ok();
    let tokens = Site::answering(|_| (200, vec![], br#"{"token": "t"}"#.into()));
    let storage = Site::answering(|request| match request.path.as_str() {
        "/first" => (307, vec!["Location: /second".into()], vec![]),
        "/login" => (200, vec![], vec![]),
        _ => (if request.body.is_empty() { 400 } else { 201 }, vec![], vec![]),
    });
    let challenge = format!(r#"WWW-Authenticate: Bearer realm="{}/",scope="repository:web:pull""#, tokens.url);
    let push = |upload: String, redirect: u16, to: String| {
        let challenge = challenge.clone();
        let registry = Site::answering(move |request| match request.method.as_str() {
            _ if authorization(request) != Some("Bearer t") => (401, vec![challenge.clone()], vec![]),
            "HEAD" => (404, vec![], vec![]),
            "POST" => (202, vec![format!("Location: {upload}")], vec![]),
            _ if request.path.contains("/manifests/") => (201, vec![], vec![]),
            _ => (redirect, vec![format!("Location: {to}")], vec![]),
        });
        let remote = registry.url.replace("http", "oci");
        scratch.plimsoll(&format!("push web-1.0.0.tgz {remote} --plain-http --username me --password pw")).run()
    };
    push(format!("{}/put?state=1", storage.url), 500, String::new()).exits(0);
    assert_eq!(tokens.asked(), ["/?scope=repository%3Aweb%3Apull%2Cpush+"]);
    let asked = storage.asked();
    let is_anonymous = |path: &String| path.starts_with("/put?state=1&digest=sha256%3A") && !path.ends_with('+');
    assert!(asked.len() == 2 && asked.iter().all(is_anonymous), "{asked:?}");

    push("/upload".into(), 307, format!("{}/first", storage.url)).exits(0);
    assert_eq!(storage.asked(), ["/first", "/second", "/first", "/second"]);
    push("/upload".into(), 303, format!("{}/login", storage.url)).exits(2).stderr_has("error[upload]");
}
