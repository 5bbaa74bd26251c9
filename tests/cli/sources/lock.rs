//! `plimsoll.lock`, with each kind of source.

use std::net::{TcpListener, TcpStream};

use plimsoll_test_support::{Run, Scratch, eventually, optional_program};
use serde_json::json;

use super::{Site, publish};

fn project(scratch: &Scratch, rest: &str) {
    scratch.write("plimsoll.yaml", format!("apiVersion: plimsoll/v1\nkind: Project\nname: p\n{rest}"));
}

/// A command with an empty cache.
fn cold(scratch: &Scratch, line: &str) -> Run {
    scratch.plimsoll(line).env("PLIMSOLL_CACHE", "/dev/null/none")
}

#[test]
fn a_repository_is_asked_once_and_then_not_at_all() {
    let scratch = Scratch::new();
    publish(&scratch, &["1.0.0"]);
    let site = Site::start(&scratch, "site");
    let repo = site.url.replace("://", "://me:hunter2@");
    let releases = |a: &str| {
        let release = |name, version| format!("  {name}: {{package: app, namespace: {name}, version: '{version}'}}\n");
        format!("defaults: {{repo: '{repo}'}}\nreleases:\n")
            + &release("a", a)
            + &release("b", "1.x")
            + &release("c", "1")
    };
    project(&scratch, &releases("^1"));
    scratch.plimsoll("render --locked").exits(2).stderr_has("there is no plimsoll.lock");
    scratch.plimsoll("render").ok();
    assert_eq!(site.asked(), ["/index.yaml+", "/app-1.0.0.tgz+"]);
    scratch.plimsoll("lock").ok();
    let lock = scratch.read("plimsoll.lock");
    assert!(!lock.contains("hunter2"), "{lock}");

    publish(&scratch, &["1.1.0"]);
    site.asked();
    for line in ["lock", "lock --locked", "check --locked"] {
        scratch.plimsoll(line).ok();
    }
    scratch.plimsoll("render --locked").ok().never_says("version=1.1.0");
    assert_eq!((site.asked(), scratch.read("plimsoll.lock")), (vec![], lock));
    cold(&scratch, "render").ok().never_says("version=1.1.0");

    scratch.plimsoll("lock --update b").ok().stderr_has("b: app 1.0.0");
    let newer = |line: &str| scratch.plimsoll(line).ok().stdout.matches("version=1.1.0").count();
    assert_eq!([newer("render"), newer("render -l name=b")], [1, 1]);

    project(&scratch, &releases(">=1"));
    scratch.plimsoll("render").ok().stderr_has("warning[lock-outdated]");
    site.asked();
    scratch.plimsoll("render --locked").exits(2).stderr_has("plimsoll.yaml:6");
    assert_eq!(site.asked(), [""; 0]);
    scratch.plimsoll("lock").ok();
    assert_eq!(newer("render --locked"), 2);

    // The same version with other content, and an index that agrees with it.
    scratch.write("source/app/other", "").tool("helm", "package source/app --version 1.0.0 -d site").ok();
    scratch.tool("helm", "repo index site").ok();
    cold(&scratch, "render").exits(2).stderr_has("digest-mismatch").stderr_has("lock --update");
    scratch.plimsoll("lock --update").ok();
    cold(&scratch, "render --locked").ok();

    let lock = scratch.read("plimsoll.lock");
    project(&scratch, &releases("^7"));
    scratch.plimsoll("lock --update").exits(2).stderr_has("no version that matches ^7");
    assert_eq!(scratch.read("plimsoll.lock"), lock);
}

#[test]
fn an_upgrade_report_compares_the_lock_with_what_an_update_would_take() {
    let scratch = Scratch::new();
    publish(&scratch, &["1.0.0"]);
    let site = Site::start(&scratch, "site");
    let releases =
        |range: &str| format!("releases:\n  a: {{package: app, repo: '{}', version: '{range}'}}\n", site.url);
    project(&scratch, &releases("^1"));
    scratch.plimsoll("upgrade-report").exits(2).stderr_has("plimsoll lock");
    scratch.plimsoll("lock").ok();
    let lock = scratch.read("plimsoll.lock");

    publish(&scratch, &["1.1.0", "2.0.0"]);
    scratch.plimsoll("upgrade-report").ok().stdout_has("a: app-1.0.0 → app-1.1.0");
    project(&scratch, &releases("^2"));
    scratch.plimsoll("upgrade-report").ok().stdout_has("a: app-1.0.0 → app-2.0.0");
    assert_eq!(scratch.read("plimsoll.lock"), lock);

    let named = format!("upgrade-report app --repo {} --from-version 1.1.0", site.url);
    scratch.plimsoll(&named).ok().stdout_has("app-1.1.0 → app-2.0.0");
}

#[test]
fn a_tag_that_moves_in_a_registry_changes_nothing() {
    let Some(program) = optional_program("docker-registry") else { return };
    let scratch = Scratch::new();
    let host = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let config = json!({"version": "0.1", "storage": {"inmemory": {}}, "http": {"addr": host}});
    let registry = scratch.write("registry.yml", config.to_string()).run(&program, "serve registry.yml").spawn();
    eventually("the registry listens", || TcpStream::connect(&host).is_ok());
    let push =
        || scratch.tool("helm", &format!("push site/app-1.0.0.tgz oci://{host}/c --plain-http")).ok().to_string();
    publish(&scratch, &["1.0.0"]);
    let pushed = push();
    project(&scratch, &format!("releases: {{a: {{package: 'oci://{host}/c/app', version: 1.0.0, plainHttp: true}}}}"));
    scratch.plimsoll("lock").ok();
    let digest = pushed.split("Digest: ").nth(1).unwrap().split_whitespace().next().unwrap();
    assert!(scratch.read("plimsoll.lock").contains(digest));

    scratch.write("source/app/templates/b.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: moved}}");
    scratch.tool("helm", "package source/app --version 1.0.0 -d site").ok();
    push();
    cold(&scratch, "render").ok().never_says("moved");
    scratch.plimsoll("lock --update").ok();
    drop(registry);
    assert_eq!(scratch.plimsoll("render --locked").ok().stdout_has("moved").stderr, "");
}

#[test]
fn each_environment_keeps_its_commit() {
    let scratch = Scratch::new();
    let git =
        |line: &str| scratch.tool("git", &format!("-C origin -c user.name=t -c user.email=t@example.com {line}")).ok();
    let commit = |name: &str| {
        scratch.write("origin/a.yaml", format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}}}"));
        git("add -A");
        git("commit -qm change");
    };
    scratch.tool("git", "init -q -b main origin").ok();
    commit("first");
    git("tag v1");
    commit("second");
    let url = format!("git+file://{}", scratch.path("origin").display());
    let release = format!("package: '{url}#main', environments: {{prod: {{package: '{url}#v1'}}}}");
    project(&scratch, &format!("environments: {{dev: {{}}, prod: {{}}}}\nreleases: {{a: {{{release}}}}}"));
    scratch.plimsoll("lock").ok();

    commit("third");
    git("tag -f v1");
    cold(&scratch, "render -e prod --locked").ok().stdout_has("first");
    cold(&scratch, "render -e dev --locked").ok().stdout_has("second");
    scratch.plimsoll("lock --update -e dev").ok();
    std::fs::remove_dir_all(scratch.path("origin")).unwrap();
    scratch.plimsoll("render -e prod --locked").ok().stdout_has("first");
    scratch.plimsoll("render -e dev --locked").ok().stdout_has("third");

    project(&scratch, &format!("environments: {{dev: {{}}}}\nreleases: {{a: {{package: '{url}#main'}}}}"));
    scratch.plimsoll("lock --locked").exits(2).stderr_has("no longer used");
    scratch.plimsoll("lock").ok();
    scratch.plimsoll("lock --locked").ok();
}

#[test]
fn only_a_project_with_a_remote_package_needs_the_file() {
    let scratch = Scratch::new();
    let project = |package: &str| {
        format!("{{apiVersion: plimsoll/v1, kind: Project, name: p, releases: {{a: {{package: '{package}'}}}}}}")
    };
    let local = scratch.write("plimsoll.yaml", project("./a")).plimsoll("lock --locked").ok();
    local.stderr_has("There is no plimsoll.lock, and no package needs a pin.").never_says("up to date");
    scratch.write("plimsoll.yaml", project("http://127.0.0.1:1/a.yaml"));
    scratch.plimsoll("lock --locked").exits(2).stderr_has("there is no plimsoll.lock to pin");
}
