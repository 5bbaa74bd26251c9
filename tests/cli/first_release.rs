//! What the first release of plimsoll stored. `tests/data/first-release/README.md` says how the fixtures were made.

use std::fs;
use std::io::{Read, Write};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use plimsoll_test_support::{Sandbox, Scratch, eventually, repository};
use serde_json::{Value, json};

use crate::gitops::tree;

const FIXTURES: &str = "tests/data/first-release";
const SHELVES: &str = "first-release.example.com/v1";

fn fixture(name: &str) -> Vec<Value> {
    serde_json::from_slice(&fs::read(repository(FIXTURES).join(name)).unwrap()).unwrap()
}

/// Puts the release in the cluster. The server gives each object a new UID, which the inventory has to follow.
fn restore(sandbox: &Sandbox) {
    let namespace = json!({"metadata": {"name": "first-release"}});
    sandbox.plane.send("POST", "/api/v1/namespaces", "application/json", namespace);
    let create = |object: &Value| {
        let (api_version, kind) = (object["apiVersion"].as_str().unwrap(), object["kind"].as_str().unwrap());
        eventually("the kind is served", || sandbox.url(api_version, kind, "").is_some());
        let url = sandbox.url(api_version, kind, "first-release/").unwrap();
        let (status, stored) = sandbox.plane.send("POST", &url, "application/json", object);
        assert!(status == 201 || (status == 409 && kind == "CustomResourceDefinition"), "{stored}");
        stored
    };
    sandbox.kubectl("delete secret,configmap --all -n first-release").ok();
    if sandbox.find(SHELVES, "Shelf", "first-release/top").is_some() {
        sandbox.delete(SHELVES, "Shelf", "first-release/top");
    }
    let mut uids = Vec::new();
    for mut object in fixture("objects.json") {
        let old = object["metadata"].as_object_mut().unwrap().remove("uid").unwrap();
        uids.push((old.to_string(), create(&object)["metadata"]["uid"].to_string()));
        // A create gives every field to its sender.
        let kind = object["kind"].as_str().unwrap();
        let name = format!("first-release/{}", object["metadata"]["name"].as_str().unwrap());
        // An earlier run of this test has left the CRD without its annotation.
        let annotations = json!({"metadata": {"annotations": object["metadata"]["annotations"]}});
        sandbox.patch(object["apiVersion"].as_str().unwrap(), kind, &name, annotations);
        let owners = json!({"metadata": {"managedFields": object["metadata"]["managedFields"]}});
        sandbox.patch(object["apiVersion"].as_str().unwrap(), kind, &name, owners);
    }
    for mut secret in fixture("record.json") {
        if let Some(packed) = secret["data"]["inventory"].as_str() {
            let mut inventory = String::new();
            GzDecoder::new(&BASE64_STANDARD.decode(packed).unwrap()[..]).read_to_string(&mut inventory).unwrap();
            let inventory = uids.iter().fold(inventory, |text, (old, new)| text.replace(old, new));
            let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
            packed.write_all(inventory.as_bytes()).unwrap();
            secret["data"]["inventory"] = BASE64_STANDARD.encode(packed.finish().unwrap()).into();
        }
        create(&secret);
    }
}

#[test]
fn its_record_opens_rolls_back_upgrades_and_deletes() {
    let sandbox = Sandbox::new();
    restore(&sandbox);
    sandbox.copy(repository(FIXTURES).join("chart"), "chart");
    let plimsoll = |line: &str| sandbox.plimsoll(line).args(["-n", "first-release", "-o", "json"]);
    let get = |api_version, kind, name: &str| sandbox.find(api_version, kind, &format!("first-release/{name}"));

    let history = plimsoll("history shop").ok().json();
    let statuses = Vec::from_iter(history.as_array().unwrap().iter().map(|it| it["status"].as_str().unwrap()));
    assert_eq!(statuses, ["superseded", "superseded", "superseded", "deployed"]);
    let status = plimsoll("status shop").ok().json();
    let inventory = status["inventory"].as_array().unwrap();
    assert!(inventory.len() == 5 && inventory.iter().all(|it| it["health"] == "ready"), "{status}");
    let same = plimsoll("diff shop chart --set greeting=fourth,size=4,extra=true,password=openwheat").ok();
    assert_eq!(same.changes(), [""; 0]);

    for line in ["get values shop", "diff shop chart --reuse-values", "test shop"] {
        let refused = plimsoll(line).exits(2);
        assert!(format!("{refused}").contains("not-recorded"), "{refused}");
    }
    sandbox.plimsoll("get manifest shop -n first-release").ok().stdout_has("fourth").never_says("wheat");

    let rollback = plimsoll("rollback shop 2").ok().never_says("wheat").never_says("barley");
    assert_eq!(rollback.json()["revision"], 5);
    assert_eq!(get(SHELVES, "Shelf", "top").unwrap()["spec"], json!({"size": 2, "login": "shop:openbarley"}));
    assert_eq!(get("v1", "Secret", "login").unwrap()["data"]["password"], BASE64_STANDARD.encode("openbarley"));
    assert_eq!(get("v1", "ConfigMap", "before").unwrap()["data"]["greeting"], "second", "the hook has run");
    assert_eq!(get("v1", "ConfigMap", "extra"), None);

    // The advice of `not-recorded`.
    plimsoll("apply shop chart --set greeting=second,size=2,password=openbarley --reset-values").ok();
    assert_eq!(plimsoll("get values shop").ok().json()["greeting"], "second");

    plimsoll("apply shop chart --set greeting=sixth").ok().never_says("barley");
    assert_eq!(get("v1", "ConfigMap", "settings").unwrap()["data"]["greeting"], "sixth");
    plimsoll("delete shop").ok();
    assert_eq!(sandbox.kubectl("get secret -n first-release -o name").ok().stdout, "");
}

#[test]
fn rendering_over_its_directories_changes_nothing() {
    let scratch = Scratch::new();
    scratch.copy(repository(FIXTURES), ".");
    for (directory, flags) in [("plain", ""), ("argocd", "--for argocd"), ("flux", "--for flux")] {
        let before = tree(&scratch.path(directory));
        scratch.plimsoll(&format!("diff shop chart -n first-release --against {directory}")).ok();
        scratch.plimsoll(&format!("render shop chart -n first-release {flags} --output-dir {directory}")).ok();
        assert_eq!(tree(&scratch.path(directory)), before);
    }
}

#[test]
fn its_flux_directory_keeps_its_names_as_stages_come_and_go() {
    let scratch = Scratch::new();
    scratch.copy(repository(FIXTURES), ".");
    let render = |flags: &str| {
        scratch.plimsoll(&format!("render shop chart -n first-release --for flux --output-dir flux {flags}")).ok();
        let built = scratch.tool("kustomize", "build flux").ok().stdout;
        Vec::from_iter(built.lines().filter_map(|line| line.strip_prefix("  name: ")).map(str::to_owned))
    };
    assert_eq!(render("--no-hooks --set extra=true"), ["shop-configuration", "shop-crds", "shop-custom-resources"]);
    assert!(!scratch.path("flux/0002-pre-hooks").exists());
    assert_eq!(render(""), ["shop-configuration", "shop-crds", "shop-custom-resources", "shop-pre-hooks"]);
    assert!(scratch.read("flux/.plimsoll-files").starts_with("plimsoll-files/v1\n"));
}
