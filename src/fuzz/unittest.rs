//! Test suites, which run against a small chart.

use std::path::{Path, PathBuf};

use plimsoll_core::diagnostic::Diagnostics;
use plimsoll_core::vfs::InMemory;

use super::files::split;
use super::{Reached, assert_valid_spans};
use crate::unittest::{self, CaseStatus, UnittestOptions};

const CHART: [(&str, &str); 4] = [
    ("/chart/Chart.yaml", "{apiVersion: v2, name: fuzz, version: 1.0.0}"),
    ("/chart/values.yaml", "{name: web, spec: {ports: [{port: 80}, {port: 443}], text: \"a\\nb\"}}"),
    ("/chart/templates/NOTES.txt", "Installed {{ .Release.Name }}."),
    (
        "/chart/templates/a.yaml",
        r#"apiVersion: v1
kind: Service
metadata: {name: {{ required "no name" .Values.name | quote }}}
spec: {{ toJson .Values.spec }}
---
{apiVersion: v1, kind: Secret, metadata: {name: key}, data: {a: Yg==}}
"#,
    ),
];

/// A test fails exactly if it has an error to show, and a second run with `-u` leaves the snapshots as they are.
pub fn unittest(text: &str) -> Reached {
    let options = UnittestOptions {
        files: Vec::new(),
        suites_chart: None,
        values: Vec::new(),
        with_subcharts: false,
        update_snapshots: true,
        fail_fast: false,
        skip_schema: false,
        check: false,
        schemas: Vec::new(),
        allow_exec: false,
        show_secrets: false,
        source: Default::default(),
    };
    let run = |snapshots: &[(PathBuf, String)]| {
        let chart = CHART.into_iter().map(|(path, text)| (PathBuf::from(path), text.to_owned()));
        let files = chart.chain(split(text, "/chart/tests", "a_test.yaml")).chain(snapshots.iter().cloned());
        let mut found = Diagnostics::new();
        let run = unittest::run(Path::new("/chart"), &options, &InMemory::from_iter(files), &mut found);
        assert_valid_spans(&found);
        run
    };
    let first = run(&[]);
    let tests = Vec::from_iter(first.suites.iter().flat_map(|suite| &suite.tests));
    for test in &tests {
        assert_valid_spans(&test.diagnostics);
        assert_eq!(test.status == CaseStatus::Failed, test.diagnostics.has_errors());
    }
    if !first.snapshots.is_empty() {
        let second = run(&first.snapshots);
        assert!(second.snapshots.is_empty(), "{:?} became {:?}", first.snapshots, second.snapshots);
    }
    (!tests.is_empty() && tests.iter().all(|test| test.status == CaseStatus::Passed)).then_some(())
}
