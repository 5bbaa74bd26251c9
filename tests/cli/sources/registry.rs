//! `oci://`, against the real registry program.

use std::net::{TcpListener, TcpStream};

use plimsoll_test_support::{Scratch, eventually, optional_program};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::{Site, authorization, publish};

#[test]
fn a_chart_that_helm_pushed_to_a_registry_with_a_password_renders() {
    let Some(program) = optional_program("docker-registry") else { return };
    let scratch = Scratch::new();
    let host = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let config = json!({
        "version": "0.1",
        "storage": {"inmemory": {}},
        "http": {"addr": host},
        "auth": {"htpasswd": {"realm": "test", "path": scratch.path("htpasswd")}},
    });
    scratch
        .write("registry.yml", config.to_string())
        .write("htpasswd", format!("me:{}\n", bcrypt::hash("hunter2", 4).unwrap()));
    let registry = scratch.run(&program, "serve registry.yml").spawn();
    eventually("the registry listens", || TcpStream::connect(&host).is_ok());

    publish(&scratch, &["1.0.0+b", "1.1.0", "2.0.0"]);
    scratch.tool("helm", &format!("registry login {host} --plain-http -u me -p hunter2")).ok();
    let push = |version| {
        scratch.tool("helm", &format!("push site/app-{version}.tgz oci://{host}/charts --plain-http")).ok().to_string()
    };
    let pushed = ["1.0.0+b", "1.1.0", "2.0.0"].map(push);
    let digest = format!("@{}", pushed[1].split("Digest: ").nth(1).unwrap().split_whitespace().next().unwrap());

    let render = |rest: &str| scratch.plimsoll(&format!("render --plain-http r oci://{host}/charts/app{rest}"));
    let cases = [
        ("", "2.0.0"),
        (" --version 1.x", "1.1.0"),
        (" --version 1.0.0+b", "1.0.0+b"),
        (":1.1.0", "1.1.0"),
        (&digest, "1.1.0"),
    ];
    for (rest, version) in cases {
        render(rest).ok().stdout_has(&format!("version={version};"));
    }
    render(" --version 9.0.0").exits(2).stderr_has("2.0.0, 1.1.0, 1.0.0+b");
    scratch.plimsoll(&format!("render oci://{host}/charts/app")).exits(2).stderr_has("--plain-http");

    let dependency = format!(
        "apiVersion: v2\nname: top\nversion: 1.0.0\ndependencies: [{{name: app, version: 1.x, repository: 'oci://{host}/charts'}}]"
    );
    scratch.write("top/Chart.yaml", dependency).plimsoll("vendor top --plain-http").ok();
    scratch.plimsoll("render top").ok().stdout_has("version=1.1.0;");

    // The same login, moved from Helm's file to Docker's, and then to a credential helper.
    std::fs::create_dir(scratch.path("docker")).unwrap();
    std::fs::rename(scratch.home().join(".config/helm/registry/config.json"), scratch.path("docker/config.json"))
        .unwrap();
    render("").exits(2).stderr_has("helm registry login");
    render(" --username me --password wrong-guess").exits(2).stderr_has("error[login]").never_says("wrong-guess");
    render(" --username me --password hunter2").ok();
    render("").env("DOCKER_CONFIG", scratch.path("docker")).ok();
    scratch.write("docker/config.json", json!({"credHelpers": {&host: "test"}}).to_string());
    scratch.write("helper", "#!/bin/sh\necho '{\"Username\": \"me\", \"Secret\": \"hunter2\"}'\n");
    scratch.run("install".as_ref(), "-m 755 helper docker-credential-test").ok();
    render("").env("DOCKER_CONFIG", scratch.path("docker")).with_program(&scratch.path("docker-credential-test")).ok();

    drop(registry);
    assert_eq!(render(&digest).ok().stderr, "");
    render(":1.1.0").ok().stderr_has("warning[unreachable-source]");
}

/// Public registries hand out tokens, page their tags and keep blobs elsewhere. The registry program needs
/// further services for that, so this one is a stand-in.
#[test]
fn tokens_pages_and_redirects_are_followed() {
    let scratch = Scratch::new();
    publish(&scratch, &["2.0.0"]);
    let sum: String = Sha256::digest(std::fs::read(scratch.path("site/app-2.0.0.tgz")).unwrap())
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    let layer = json!({"mediaType": "application/tar+gzip", "digest": format!("sha256:{sum}")});
    let (storage, tokens) =
        (Site::start(&scratch, "site"), Site::answering(|_| (200, vec![], br#"{"token": "t"}"#.into())));
    let challenge = format!(r#"WWW-Authenticate: Bearer realm="{}/token",service="s""#, tokens.url);
    let location = format!("Location: {}/app-2.0.0.tgz", storage.url);
    let registry = Site::answering(move |request| match request.path.trim_start_matches("/v2/app/") {
        _ if authorization(request) != Some("Bearer t") => (401, vec![challenge.clone()], vec![]),
        "tags/list" => {
            (200, vec![r#"Link: </v2/app/tags/list?last=1>; rel="next""#.into()], br#"{"tags": ["1.0.0"]}"#.into())
        }
        "tags/list?last=1" => (200, vec![], br#"{"tags": ["2.0.0"]}"#.into()),
        "manifests/2.0.0" => (200, vec![], json!({"layers": [layer]}).to_string().into()),
        _ => (307, vec![location.clone()], vec![]),
    });
    let reference = registry.url.replace("http", "oci");
    scratch
        .plimsoll(&format!("render {reference}/app --plain-http --username me --password pw"))
        .ok()
        .stdout_has("version=2.0.0;");
    assert_eq!(tokens.asked(), ["/token?scope=repository%3Aapp%3Apull&service=s+"]);
    assert_eq!(storage.asked(), ["/app-2.0.0.tgz"]);
}
