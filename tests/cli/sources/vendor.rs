//! `plimsoll vendor`.

use plimsoll_test_support::Scratch;
use sha2::{Digest, Sha256};

use super::{Site, publish};
use crate::charts::{chart, printing};

fn listing(scratch: &Scratch, directory: &str) -> Vec<String> {
    let entries = std::fs::read_dir(scratch.path(directory)).into_iter().flatten();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

fn parent(scratch: &Scratch, site: &Site, range: &str) {
    let dependencies = format!(
        "dependencies:
  - {{name: app, version: '{range}', repository: '{}', condition: app.enabled, tags: [a], import-values: [x, {{parent: p, child: c}}]}}
  - {{name: near, version: 1.x, repository: 'file://../near', alias: close}}
",
        site.url
    );
    chart(scratch, "top", &dependencies, &[]);
    chart(scratch, "near", "", &[("templates/a.yaml", &printing(&[".Chart.Name"]))]);
}

#[test]
fn dependencies_come_as_helms_lock_pins_them() {
    let scratch = Scratch::new();
    publish(&scratch, &["1.0.0"]);
    let site = Site::start(&scratch, "site");
    parent(&scratch, &site, ">=1 <2");
    scratch.tool("helm", "dependency update top").ok();
    std::fs::remove_dir_all(scratch.path("top/charts")).unwrap();
    publish(&scratch, &["1.1.0", "2.0.0"]);

    let lock = scratch.read("top/Chart.lock");
    scratch.plimsoll("vendor top").ok();
    assert_eq!(listing(&scratch, "top/charts"), ["app-1.0.0.tgz", "near-1.0.0.tgz"]);
    assert_eq!(scratch.read("top/Chart.lock"), lock);
    scratch.plimsoll("render top").ok().stdout_has("version=1.0.0;").stdout_has("top.charts.close.");

    parent(&scratch, &site, ">=2 <3");
    scratch.plimsoll("vendor top").exits(2).stderr_has("stale-lock").stderr_has("top/Chart.yaml:5:");
    std::fs::remove_file(scratch.path("top/Chart.lock")).unwrap();
    scratch.plimsoll("vendor top").ok();
    assert_eq!(listing(&scratch, "top/charts"), ["app-2.0.0.tgz", "near-1.0.0.tgz"]);
    // Helm checks the lock's digest.
    scratch.tool("helm", "template top").ok().stdout_has("top.charts.close.");
    scratch.tool("helm", &format!("repo add site {}", site.url)).ok();
    scratch.tool("helm", "dependency build top").ok();
}

#[test]
fn one_failed_download_changes_nothing() {
    let scratch = Scratch::new();
    publish(&scratch, &["1.0.0"]);
    let site = Site::start(&scratch, "site");
    parent(&scratch, &site, "9");
    scratch.plimsoll("vendor top").exits(2).stderr_has("top/Chart.yaml:5:");
    assert_eq!(listing(&scratch, "top"), ["Chart.yaml"]);
}

#[test]
fn pinned_crds_and_schemas_are_downloaded_once() {
    let scratch = Scratch::new();
    let site = Site::start(&scratch, "site");
    let pin = |name: &str, kind: &str| {
        let crd = crate::charts::crd(name, kind);
        scratch.write(&format!("site/{name}.yaml"), &crd);
        let sum: String = Sha256::digest(crd).iter().map(|byte| format!("{byte:02x}")).collect();
        format!("[{{url: '{}/{name}.yaml', sha256: '{sum}'}}]", site.url)
    };
    let manifest = format!(
        "apiVersion: plimsoll/v1\nname: p\nversion: 1.0.0\ncrds: {}\nschemas: {}\n",
        pin("as", "A"),
        pin("bs", "B")
    );
    scratch.write("p/package.yaml", manifest).write("site/bs.yaml", "replaced");
    scratch.plimsoll("vendor p").exits(2).stderr_has("digest-mismatch").stderr_has("p/package.yaml:5:");
    assert_eq!(listing(&scratch, "p"), ["package.yaml"]);

    pin("bs", "B");
    scratch.plimsoll("vendor p").ok();
    assert_eq!(
        (listing(&scratch, "p/crds"), listing(&scratch, "p/schemas")),
        (vec!["as.yaml".into()], vec!["bs.yaml".into()])
    );
    site.asked();
    scratch.plimsoll("vendor p").env("PLIMSOLL_CACHE", scratch.path("empty")).ok();
    scratch.plimsoll("render p").ok().stdout_has("as.example.com").never_says("bs.example.com");
    assert_eq!(site.asked(), [""; 0]);
}
