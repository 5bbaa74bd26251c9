//! Holds the workspace to the rules in the page on its architecture.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use plimsoll_test_support::repository;
use regex::Regex;

/// A crate may depend only on those before it.
const CRATES: [&str; 7] = ["core", "cel", "gotemplate", "check", "render", "source", "deploy"];
const WITHOUT_IO: [&str; 5] = ["core", "cel", "gotemplate", "check", "render"];
const NETWORK_LIBRARIES: [&str; 7] = ["http", "hyper", "reqwest", "rustls", "tokio", "tower", "ipnet"];

/// Each Rust file below a directory, without its tests.
fn product_code(directory: &Path) -> Vec<(PathBuf, String)> {
    let mut found = Vec::new();
    for path in fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()) {
        if path.file_stem().is_some_and(|stem| stem == "tests") {
            continue;
        } else if path.is_dir() {
            found.extend(product_code(&path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let text = fs::read_to_string(&path).unwrap();
            found.push((path, text.split("#[cfg(test)]\nmod tests {").next().unwrap().to_owned()));
        }
    }
    found
}

fn code_of(name: &str) -> Vec<(PathBuf, String)> {
    product_code(&repository(&format!("crates/{name}/src")))
}

fn dependencies(directory: &str) -> Vec<String> {
    let manifest = fs::read_to_string(repository(directory).join("Cargo.toml")).unwrap();
    let table = manifest.lines().skip_while(|line| *line != "[dependencies]").skip(1);
    let entries = table.take_while(|line| !line.starts_with('[')).filter(|line| line.contains('='));
    let names: Vec<_> = entries.map(|line| line.split(['.', ' ']).next().unwrap().to_owned()).collect();
    assert!(!names.is_empty(), "{directory} lists no dependency");
    names
}

#[track_caller]
fn assert_absent(pattern: &str, crates: &[&str]) {
    let pattern = Regex::new(pattern).unwrap();
    for (path, code) in crates.iter().flat_map(|name| code_of(name)) {
        assert_eq!(pattern.find(&code).map(|found| found.as_str()), None, "in {}", path.display());
    }
}

#[test]
fn a_crate_depends_only_on_those_before_it() {
    for (position, name) in CRATES.iter().enumerate() {
        for dependency in dependencies(&format!("crates/{name}")) {
            let own = dependency.strip_prefix("plimsoll-");
            assert!(own.is_none_or(|own| CRATES[..position].contains(&own)), "{name} depends on {dependency}");
            assert!(!dependency.starts_with("clap"), "{name} depends on {dependency}");
        }
    }
}

#[test]
fn only_source_and_deploy_depend_on_a_network_library() {
    for directory in WITHOUT_IO.map(|name| format!("crates/{name}")).into_iter().chain([".".into()]) {
        for dependency in dependencies(&directory) {
            let family = dependency.split('-').next().unwrap();
            assert!(!NETWORK_LIBRARIES.contains(&family), "{directory} depends on {dependency}");
        }
    }
}

#[test]
fn the_crates_that_render_and_check_do_no_io() {
    assert_absent(r"std::(\{[^}]*)?\b(fs|env|process)\b|\b(tempfile|TcpStream|UdpSocket)\b|stdin\(", &WITHOUT_IO);
}

#[test]
fn no_library_prints_exits_or_handles_signals() {
    assert_absent(r"\be?print(ln)?!|io::(stdout|stderr)\(\)([^.]|\.write|\.lock)|process::exit|signal::", &CRATES);
}

#[test]
fn the_modules_of_deploy_import_only_from_those_before_them() {
    let order = ["cluster", "release", "plan", "apply"];
    let (top, import) = (repository("crates/deploy/src"), Regex::new(r"crate::(\w+)").unwrap());
    for (path, code) in product_code(&top) {
        let module = path.strip_prefix(&top).unwrap().iter().next().unwrap().to_str().unwrap();
        let Some(position) = order.iter().position(|name| *name == module.trim_end_matches(".rs")) else { continue };
        for found in import.captures_iter(&code) {
            assert!(!order[position + 1..].contains(&&found[1]), "{} imports {}", path.display(), &found[1]);
        }
    }
}

#[test]
fn no_two_public_types_share_a_name() {
    let definition = Regex::new(r"(?m)^pub(?:\(\w+\))? (?:struct|enum|trait|type) (\w+)").unwrap();
    let mut names = BTreeSet::new();
    for (path, code) in CRATES.iter().flat_map(|name| code_of(name)).chain(product_code(&repository("src"))) {
        // An alias named `Result` is how Rust gives a module its default error.
        for found in definition.captures_iter(&code).filter(|found| &found[1] != "Result") {
            assert!(names.insert(found[1].to_owned()), "{} has a second {}", path.display(), &found[1]);
        }
    }
}
