//! `unittest`.

mod junit;

use plimsoll_core::diagnostic::{Diagnostic, Diagnostics, Result, count};
use plimsoll_source::{Disk, write_file};
use serde_json::{Value, json};

use crate::cli::args::{UnittestArgs, UnittestFormat};
use crate::cli::report::RunReport;
use crate::cli::session::{Exit, Session};
use crate::cli::ui::{BOLD, DIM, GREEN, Palette, Printable, RED};
use crate::unittest::{self, CaseResult, CaseStatus, SuiteResult};

pub fn run(args: &UnittestArgs, session: &mut Session<'_>) -> Result<Exit> {
    if args.output == UnittestFormat::Json {
        session.answer_in_json();
    }
    let (options, mut suites, mut written) = (args.options(&session.connection), Vec::new(), Vec::new());
    // What kept tests from running, as opposed to what they found.
    let mut obstacles = Vec::new();
    for package in &args.packages {
        let mut found = Diagnostics::new();
        let run = unittest::run(package, &options, &Disk, &mut found);
        for (path, text) in run.snapshots {
            written.extend(found.accept(write_file(&path, text.as_bytes())).map(|()| path.display().to_string()));
        }
        obstacles.extend(found.iter().filter(|it| it.is_error()).cloned());
        session.report.diagnostics.extend(found);
        suites.extend(run.suites);
        if options.fail_fast && (!obstacles.is_empty() || total(&suites, CaseStatus::Failed) > 0) {
            break;
        }
    }
    // Many tests meet the same mistake in a template or in their suite's keys.
    let mut distinct = RunReport::default();
    for test in suites.iter_mut().flat_map(|suite| &mut suite.tests) {
        if args.strict {
            test.diagnostics.fail_on_warnings(&session.report.allowed);
            test.status = if test.diagnostics.has_errors() { CaseStatus::Failed } else { test.status };
        }
        session.report.diagnostics.extend(distinct.take_unseen(&test.diagnostics));
    }
    if args.strict {
        session.fail_on_warnings();
    }

    session.flush();
    let [passed, failed, skipped] =
        [CaseStatus::Passed, CaseStatus::Failed, CaseStatus::Skipped].map(|it| total(&suites, it));
    match args.output {
        UnittestFormat::Junit => session.ui.print(&junit::report(&suites, &obstacles)),
        UnittestFormat::Json => {
            let tests = suites.iter().flat_map(|suite| suite.tests.iter().map(move |test| entry(suite, test)));
            session.set_json("passed", passed);
            session.set_json("failed", failed);
            session.set_json("skipped", skipped);
            session.set_json("tests", Vec::from_iter(tests));
            session.set_json("snapshotsWritten", written);
        }
        UnittestFormat::Text if suites.is_empty() => {}
        UnittestFormat::Text => {
            let palette = session.ui.stdout;
            let mut text = String::from_iter(suites.iter().map(|suite| describe(suite, palette)));
            text.extend(written.iter().map(|path| format!("wrote   {}\n", Printable(path))));
            let summary = format!(
                "{}: {passed} passed, {failed} failed, {skipped} skipped.",
                count(passed + failed + skipped, "test")
            );
            session.ui.print(&format!("{text}{}\n", palette.paint(BOLD, summary)));
        }
    }
    if let Some(path) = &args.output_file {
        write_file(path, junit::report(&suites, &obstacles).as_bytes())?;
    }
    Ok(match session.has_failed() {
        _ if !obstacles.is_empty() => Exit::Failed,
        true => Exit::Found,
        false => Exit::Done,
    })
}

fn total(suites: &[SuiteResult], status: CaseStatus) -> usize {
    suites.iter().flat_map(|suite| &suite.tests).filter(|test| test.status == status).count()
}

fn errors(diagnostics: &[Diagnostic]) -> RunReport {
    let mut report = RunReport::default();
    report.diagnostics.extend(diagnostics.iter().filter(|it| it.is_error()).cloned());
    report
}

fn entry(suite: &SuiteResult, test: &CaseResult) -> Value {
    json!({
        "file": suite.file,
        "line": test.span.as_ref().map(|span| span.written().line()),
        "suite": suite.name,
        "name": test.name,
        "status": test.status,
        "skipReason": test.skip_reason,
        "errors": errors(&test.diagnostics).json(),
    })
}

/// A line for the suite, and one for each test that did not pass.
fn describe(suite: &SuiteResult, palette: Palette) -> String {
    let word = |status| match status {
        CaseStatus::Passed => palette.paint(GREEN, "passed "),
        CaseStatus::Failed => palette.paint(RED, "failed "),
        CaseStatus::Skipped => palette.paint(DIM, "skipped"),
    };
    let has = |status: &CaseStatus| suite.tests.iter().any(|test| test.status == *status);
    let status = [CaseStatus::Failed, CaseStatus::Passed].into_iter().find(has).unwrap_or(CaseStatus::Skipped);
    let name = if suite.name.is_empty() { String::new() } else { format!("{}, ", suite.name) };
    let about = palette.paint(DIM, format!("({name}{})", count(suite.tests.len(), "test")));
    let mut text = format!("{} {} {about}\n", word(status), Printable(&suite.file));
    for test in suite.tests.iter().filter(|test| test.status != CaseStatus::Passed) {
        let reason = test.skip_reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        text += &format!("  {} {}{}\n", word(test.status), Printable(&test.name), Printable(&reason));
    }
    text
}
