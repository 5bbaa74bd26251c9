//! `unittest`: runs test suites in helm-unittest's format against a chart or a Jinja package.
//!
//! Start at [`run`]. `discover` finds the files, and `suite` reads them. For each test, `render` gives the documents of
//! its templates, `select` picks those that an assertion is about, and `verify` compares them with what it expects.

mod case;
mod check;
mod discover;
mod lookup;
mod path;
mod post_render;
mod render;
mod select;
mod snapshots;
pub mod suite;
mod templates;
mod verify;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

pub use case::{CaseResult, CaseStatus};
use discover::SuiteFile;
use plimsoll_core::diagnostic::Diagnostics;
use plimsoll_core::vfs::Vfs;
use plimsoll_core::{budget, parallel};
use plimsoll_render::TemplateRunner;
use plimsoll_source::SourceOptions;
use render::TestedPackage;
use snapshots::SnapshotFile;
use suite::{Suite, TestCase};

/// The tests of a suite share their templates, which a thread parses once for this many of them.
const TESTS_PER_BATCH: usize = 32;

pub struct UnittestOptions {
    /// Patterns for the suites, from the package's directory. None means the default.
    pub files: Vec<String>,
    /// A chart in the package's directory whose templates print suites.
    pub suites_chart: Option<PathBuf>,
    pub values: Vec<String>,
    pub with_subcharts: bool,
    pub update_snapshots: bool,
    pub fail_fast: bool,
    pub skip_schema: bool,
    pub check: bool,
    /// More CRDs for the checks.
    pub schemas: Vec<PathBuf>,
    pub allow_exec: bool,
    pub show_secrets: bool,
    /// How to reach the dependencies that are not vendored.
    pub source: SourceOptions,
}

pub struct SuiteResult {
    pub file: String,
    pub name: String,
    pub tests: Vec<CaseResult>,
}

#[derive(Default)]
pub struct UnittestRun {
    pub suites: Vec<SuiteResult>,
    /// The snapshot files that have changed, with their new text. The caller writes them.
    pub snapshots: Vec<(PathBuf, String)>,
}

/// Runs the suites of the package in `directory`. What keeps a whole file or package from running goes to
/// `diagnostics`; what concerns one test is in its result.
pub fn run(directory: &Path, options: &UnittestOptions, vfs: &dyn Vfs, diagnostics: &mut Diagnostics) -> UnittestRun {
    let Some(package) = TestedPackage::load(directory, options, vfs, diagnostics) else {
        return UnittestRun::default();
    };
    let files = discover::suites(directory, &package, diagnostics);
    let mut snapshots = BTreeMap::<PathBuf, SnapshotFile>::new();
    let mut suites = Vec::<(&SuiteFile, Suite, PathBuf)>::new();
    for file in &files {
        for (index, suite) in suite::parse(&file.source, diagnostics).into_iter().enumerate() {
            let path = file.snapshot_path(&suite, index);
            if !snapshots.contains_key(&path) {
                let Some(stored) = diagnostics.accept(SnapshotFile::read(vfs, &path)) else { continue };
                snapshots.insert(path.clone(), stored);
            }
            suites.push((file, suite, path));
        }
    }

    let batches = suites
        .iter()
        .enumerate()
        .flat_map(|(index, (_, suite, _))| suite.tests.chunks(TESTS_PER_BATCH).map(move |tests| (index, tests)));
    let run_batch = |&(index, tests): &(usize, &[TestCase])| {
        let ((file, suite, path), mut runner, mut results) = (&suites[index], TemplateRunner::default(), Vec::new());
        for test in tests {
            let case = case::Case { package: &package, file, suite, test };
            // Each test has the budget of a whole run, since a package may have any number of them.
            let result = budget::run_afresh(|| case.run(&mut runner, &snapshots[path]));
            let stops = options.fail_fast && result.status == CaseStatus::Failed;
            results.push(result);
            if stops {
                return ControlFlow::Break((index, results));
            }
        }
        ControlFlow::Continue((index, results))
    };
    let threads = std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
    let mut results = BTreeMap::<usize, Vec<CaseResult>>::new();
    for (index, batch) in parallel::each(&Vec::from_iter(batches), threads, run_batch) {
        let has_failed = batch.iter().any(|result| result.status == CaseStatus::Failed);
        results.entry(index).or_default().extend(batch);
        // Other threads may have got further, and the report should not depend on that.
        if has_failed && options.fail_fast {
            break;
        }
    }

    let is_whole = !diagnostics.has_errors()
        && suites.iter().map(|(_, suite, _)| suite.tests.len()).sum::<usize>()
            == results.values().map(Vec::len).sum::<usize>();
    let mut run = UnittestRun::default();
    for (index, mut tests) in results {
        let (file, suite, path) = &suites[index];
        if let Some(stored) = snapshots.get_mut(path) {
            tests.iter_mut().for_each(|test| stored.record(test, options.update_snapshots));
        }
        run.suites.push(SuiteResult { file: file.path.display().to_string(), name: suite.name.to_string(), tests });
    }
    let prunes = options.update_snapshots && is_whole;
    run.snapshots.extend(snapshots.into_iter().filter_map(|(path, stored)| Some((path, stored.new_text(prunes)?))));
    run
}
