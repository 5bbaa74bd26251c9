//! What public registries do and the registry program does not, against a stand-in.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use plimsoll_test_support::http::Request;
use plimsoll_test_support::{Run, Scratch};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Site, authorization, publish};

type Answer = (u16, Vec<String>, Vec<u8>);

/// Manifests and blobs, by the last part of their address.
#[derive(Clone, Default)]
struct Store(HashMap<String, Vec<u8>>);

impl Store {
    /// With the chart `app` in each version, tagged so.
    fn with(scratch: &Scratch, versions: &[&str]) -> Self {
        publish(scratch, versions);
        let mut store = Self::default();
        for version in versions {
            let digest = store.put(std::fs::read(scratch.path(&format!("site/app-{version}.tgz"))).unwrap());
            let layer = json!({"mediaType": "application/vnd.cncf.helm.chart.content.v1.tar+gzip", "digest": digest});
            store.tag(version, &json!({"layers": [layer]}));
        }
        store
    }

    fn put(&mut self, bytes: Vec<u8>) -> String {
        let digest = format!("sha256:{}", data_encoding::HEXLOWER.encode(&Sha256::digest(&bytes)));
        self.0.insert(digest.clone(), bytes);
        digest
    }

    fn tag(&mut self, tag: &str, content: &Value) {
        self.0.insert(tag.into(), content.to_string().into());
        self.digest(tag);
    }

    fn digest(&mut self, tag: &str) -> String {
        self.put(self.0[tag].clone())
    }

    fn index(&mut self, tag: &str, members: &[&str]) {
        let manifests: Vec<_> = members.iter().map(|member| json!({"digest": self.digest(member)})).collect();
        self.tag(tag, &json!({"manifests": manifests}));
    }

    /// `gate` may answer in the registry's place.
    fn serve(&self, gate: impl Fn(&Request) -> Option<Answer> + Send + Sync + 'static) -> Site {
        let files = self.0.clone();
        Site::answering(move |request| {
            let file = files.get(request.path.rsplit('/').next().unwrap());
            gate(request).unwrap_or_else(|| file.map_or((404, vec![], vec![]), |body| (200, vec![], body.clone())))
        })
    }
}

fn render(scratch: &Scratch, registry: &Site, rest: &str) -> Run {
    scratch.plimsoll(&format!("render --plain-http r {}/app{rest}", registry.url.replace("http", "oci")))
}

fn challenge(text: &str) -> Option<Answer> {
    Some((401, vec![format!("WWW-Authenticate: {text}")], vec![]))
}

#[test]
fn a_helm_release_of_flux_reaches_its_chart_in_a_registry_or_a_repository() {
    let scratch = Scratch::new();
    let registry = Store::with(&scratch, &["1.0.0", "1.1.0", "2.0.0"]).serve(|_| None);
    let (oci, site) = (registry.url.replace("http", "oci"), Site::start(&scratch, "site"));
    let source = |kind: &str, name: &str, spec: Value| {
        let metadata = json!({"name": name, "namespace": "shop"});
        json!({"apiVersion": "source.toolkit.fluxcd.io/v1", "kind": kind, "metadata": metadata, "spec": spec})
    };
    let chart = |source: &str, version: &str| {
        format!(
            "chart: {{spec: {{chart: app, version: '{version}', sourceRef: {{kind: HelmRepository, name: {source}}}}}}}"
        )
    };
    let sources = [
        source("OCIRepository", "app", json!({"url": format!("{oci}/app"), "insecure": true, "ref": {"tag": "1.0.0"}})),
        source("HelmRepository", "oci", json!({"url": oci, "type": "oci", "insecure": true})),
        source("HelmRepository", "index", json!({"url": site.url})),
    ];
    sources.iter().enumerate().for_each(|(at, it)| _ = scratch.write(&format!("prod/{at}.yaml"), it.to_string()));
    for (spec, version) in [
        ("chartRef: {kind: OCIRepository, name: app}".into(), "1.0.0"),
        (chart("oci", "2.0.0"), "2.0.0"),
        (chart("index", "1.x"), "1.1.0"),
    ] {
        scratch.write("prod/release.yaml", crate::flux::helm_release("web", &spec));
        crate::flux::plimsoll(&scratch, "render -p prod").ok().stdout_has(&format!("version={version};"));
    }
}

#[test]
fn flux_takes_values_files_from_a_remote_chart() {
    let scratch = Scratch::new();
    scratch.write("web/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}");
    scratch.write("web/values.yaml", "{a: default, b: default}").write("web/ci/prod.yaml", "{a: file, b: file}");
    let template = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: {{ toJson .Values }}";
    scratch.write("web/templates/a.yaml", template).tool("helm", "package web -d site").ok();
    scratch.tool("helm", "repo index site").ok();
    let (site, metadata) = (Site::start(&scratch, "site"), json!({"name": "index", "namespace": "shop"}));
    let kind = "HelmRepository";
    let source = json!({"apiVersion": "source.toolkit.fluxcd.io/v1", "kind": kind, "metadata": metadata, "spec": {"url": site.url}});
    scratch.write("prod/source.yaml", source.to_string());
    let render = |files: &str| {
        let chart = format!("chart: web, sourceRef: {{kind: {kind}, name: index}}, valuesFiles: {files}");
        let spec = format!("chart: {{spec: {{{chart}}}}}\nvalues: {{b: own}}");
        scratch.write("prod/release.yaml", crate::flux::helm_release("web", &spec));
        crate::flux::plimsoll(&scratch, "render -p prod -l name=web")
    };
    render("[values.yaml, ./ci/prod.yaml]").ok().stdout_has("a: file").stdout_has("b: own");
    render("[absent.yaml]").exits(2).stderr_has("the chart has no file absent.yaml").stderr_has("release.yaml:5:");
    render("[absent.yaml], ignoreMissingValuesFiles: true").ok().stdout_has("a: default");
}

#[test]
fn a_busy_registry_is_asked_again_and_its_reason_is_shown() {
    let scratch = Scratch::new();
    let store = Store::with(&scratch, &["1.0.0"]);
    let statuses = Mutex::new(vec![502, 0, 408, 429]);
    let recovering = store.serve(move |_| {
        statuses.lock().unwrap().pop().filter(|status| *status != 0).map(|status| (status, vec![], vec![]))
    });
    render(&scratch, &recovering, ":1.0.0").ok().stdout_has("version=1.0.0;");
    assert_eq!(recovering.asked().len(), 5);

    let reason = json!({"errors": [{"code": "TOOMANYREQUESTS", "message": "the quota\nis used up"}]}).to_string();
    let exhausted = store.serve(move |_| Some((429, vec!["Retry-After: 9".into()], reason.clone().into())));
    render(&scratch, &exhausted, ":1.0.0 --timeout 8s").exits(2).stderr_has("the quota is used up");
    assert_eq!(exhausted.asked().len(), 1);
}

#[test]
fn the_chart_is_found_behind_an_index() {
    let scratch = Scratch::new();
    let mut store = Store::with(&scratch, &["1.0.0", "2.0.0"]);
    store.tag("image", &json!({"layers": [{"mediaType": "application/vnd.oci.image.layer.v1.tar"}]}));
    store.index("mixed", &["image", "1.0.0"]);
    store.index("nested", &["mixed", "1.0.0"]);
    store.index("images", &["image"]);
    store.index("both", &["1.0.0", "2.0.0"]);
    store.index("crowded", &["image"; 100]);
    let second = format!("@{}", store.digest("2.0.0"));
    let registry = store.serve(|request| {
        let accepts = |(name, value): &(String, String)| name == "accept" && value.contains("oci.image.index.v1");
        (!request.headers.iter().any(accepts)).then_some((404, vec![], vec![]))
    });
    for tag in [":mixed", ":nested"] {
        render(&scratch, &registry, tag).ok().stdout_has("version=1.0.0;");
    }
    render(&scratch, &registry, ":images").exits(2).stderr_has("not a Helm chart");
    render(&scratch, &registry, ":crowded").exits(2).stderr_has("error[limit]");
    render(&scratch, &registry, ":both").exits(2).stderr_has(&second);
    render(&scratch, &registry, &second).ok().stdout_has("version=2.0.0;");
}

#[test]
fn only_a_whole_version_counts_among_the_tags() {
    let scratch = Scratch::new();
    let mut store = Store::with(&scratch, &["1.0.0", "v2.0.0"]);
    store.tag("list", &json!({"tags": ["1.0.0", "v2.0.0", "4815162", "3.1", "2024.01.15", "latest"]}));
    store.index("4815162", &["v2.0.0"]);
    let registry = store.serve(|_| None);
    for (flags, version) in [("", "1.0.0"), (" --version '>1'", "v2.0.0"), (" --version 4815162", "v2.0.0")] {
        render(&scratch, &registry, flags).ok().stdout_has(&format!("version={version};"));
    }
}

#[test]
fn a_reference_and_a_version_must_agree() {
    let scratch = Scratch::new();
    let mut store = Store::with(&scratch, &["1.0.0", "2.0.0"]);
    let digest = format!("@{}", store.digest("1.0.0"));
    let registry = store.serve(|_| None);
    let render = |rest: &str| render(&scratch, &registry, &rest.replace('@', &digest));
    for rest in [":1.0.0 --version 1.0.0", "@ --version 1.0.0", "@ --version ^1", ":1.0.0@", ":gone@"] {
        render(rest).ok().stdout_has("version=1.0.0;");
    }
    for rest in [":1.0.0 --version 2.0.0", "@ --version 2.0.0", "@ --version 9.0.0", "@ --version ^2", ":2.0.0@"] {
        render(rest).exits(2).stderr_has("error[invalid-reference]");
    }
}

#[test]
fn each_challenge_gets_a_token_of_its_scope() {
    let scratch = Scratch::new();
    let issued = AtomicUsize::new(0);
    let tokens = Site::answering(move |_| {
        let token = issued.fetch_add(1, Ordering::SeqCst).to_string();
        (200, vec![], json!({"token": "", "access_token": token}).to_string().into())
    });
    let realm = tokens.url.clone();
    let registry = Store::with(&scratch, &["1.0.0"]).serve(move |request| {
        let (scope, token) = if request.path.contains("blobs") { ("b c", "Bearer 1") } else { ("a", "Bearer 0") };
        let is_allowed = [Some(token), Some("Bearer saved")].contains(&authorization(request));
        challenge(&format!(r#"Bearer realm="{realm}/",scope="{scope}""#)).filter(|_| !is_allowed)
    });
    render(&scratch, &registry, ":1.0.0").ok();
    assert_eq!(tokens.asked(), ["/?scope=a", "/?scope=b&scope=c"]);
    render(&scratch, &registry, ":1.0.0").exits(2).stderr_has("error[login]");
    assert_eq!(tokens.asked().len(), 1);

    scratch.write("config.json", json!({"auths": {&registry.url: {"registrytoken": "saved"}}}).to_string());
    render(&scratch, &registry, ":1.0.0").env("DOCKER_CONFIG", scratch.path("")).ok();
    assert!(tokens.asked().is_empty());
}

#[test]
fn what_a_credential_helper_says_reaches_the_user() {
    let scratch = Scratch::new();
    let store = Store::with(&scratch, &["1.0.0"]);
    let private = store.serve(|_| challenge("Basic"));
    let tokens = Site::answering(|_| (200, vec![], br#"{"token": "t"}"#.into()));
    let bearer = format!(r#"Bearer realm="{}""#, tokens.url);
    let public = store.serve(move |request| challenge(&bearer).filter(|_| authorization(request).is_none()));
    scratch.write("config.json", r#"{"credsStore": "test"}"#);
    let with_helper = |registry: &Site, script: &str| {
        scratch.write("helper", format!("#!/bin/sh\n{script}\n"));
        scratch.run("install".as_ref(), "-m 755 helper docker-credential-test").ok();
        let run = render(&scratch, registry, ":1.0.0").env("DOCKER_CONFIG", scratch.path(""));
        run.with_program(&scratch.path("docker-credential-test"))
    };
    for (script, said) in [
        ("echo session expired; exit 1", "failed: session expired"),
        ("echo keychain locked >&2; exit 3", "keychain locked"),
        ("echo hunter2", "did not answer in JSON"),
        (r#"echo '{"Secret": "hunter2"}'; exit 1"#, "failed with"),
    ] {
        with_helper(&private, script).exits(2).stderr_has("error[login]").stderr_has(said).never_says("hunter2");
    }
    with_helper(&public, "echo session expired; exit 1").ok().stderr_has("warning[login]").stderr_has("expired");
    assert_eq!(with_helper(&public, "echo credentials not found in native keychain; exit 1").ok().stderr, "");
    let missing = render(&scratch, &private, ":1.0.0").env("DOCKER_CONFIG", scratch.path(""));
    missing.exits(2).stderr_has("docker-credential-test").stderr_has("cannot be run");
}
