//! Holds the source to what the manual says of it.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use plimsoll_test_support::repository;
use regex::Regex;

fn files(directory: &Path, extension: &str) -> Vec<(PathBuf, String)> {
    let mut found = Vec::new();
    for path in fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            found.extend(files(&path, extension));
        } else if path.extension().is_some_and(|actual| actual == extension) {
            found.push((path.clone(), fs::read_to_string(path).unwrap()));
        }
    }
    found
}

/// Each source file's path below `src/`, and its code without the tests.
fn product_code() -> Vec<(String, String)> {
    let tests = Regex::new(r"(?s)#\[cfg\(test\)\]\nmod \w+ \{.*").unwrap();
    let sources = files(&repository("src"), "rs").into_iter().map(|(path, text)| {
        (path.strip_prefix(repository("src")).unwrap().display().to_string(), tests.replace(&text, "").into_owned())
    });
    sources.filter(|(path, _)| !path.contains("tests") && path != "main.rs" && path != "fuzz.rs").collect()
}

#[test]
fn modules_import_only_from_those_above_them() {
    let page = fs::read_to_string(repository("docs/architecture.md")).unwrap();
    let order: Vec<&str> = page.lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next()).collect();
    let rank = |module: &str| {
        order.iter().position(|listed| *listed == module).unwrap_or_else(|| panic!("{module} is not listed"))
    };
    let import = Regex::new(r"crate::(?:(\w+)|\{([\w, ]+)\})").unwrap();
    for (path, code) in product_code() {
        let own = rank(path.split(['/', '.']).next().unwrap());
        for modules in import.captures_iter(&code).filter_map(|found| found.get(1).or(found.get(2))) {
            assert!(
                modules.as_str().split(", ").all(|module| rank(module) <= own),
                "{path} imports {}",
                modules.as_str()
            );
        }
    }
}

#[test]
fn every_diagnostic_code_is_in_the_manual() {
    let manual: String = files(&repository("docs"), "md").into_iter().map(|(_, text)| text).collect();
    let code = Regex::new(r#"Diagnostic::(?:error\(|warning\(|new\([\w:]+,)\s*"([a-z-]+)""#).unwrap();
    let codes = product_code()
        .into_iter()
        .flat_map(|(_, text)| Vec::from_iter(code.captures_iter(&text).map(|found| found[1].to_owned())));
    let missing: BTreeSet<_> = codes.filter(|code| !manual.contains(&format!("`{code}`"))).collect();
    assert!(missing.is_empty(), "{missing:?}");
}
