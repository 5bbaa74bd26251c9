//! Results as JUnit XML, which most CI systems show.

use plimsoll_core::diagnostic::Diagnostic;

use super::{errors, total};
use crate::cli::ui::{Palette, Printable};
use crate::unittest::{CaseResult, CaseStatus, SuiteResult};

/// Each of `obstacles`, which kept tests from running, is a test case with an error.
pub fn report(suites: &[SuiteResult], obstacles: &[Diagnostic]) -> String {
    let mut xml =
        format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {}>\n", counts(suites, obstacles.len()));
    for suite in suites {
        let (name, file) = (escape(if suite.name.is_empty() { &suite.file } else { &suite.name }), escape(&suite.file));
        xml += &format!("  <testsuite name=\"{name}\" file=\"{file}\" {}>\n", counts(std::slice::from_ref(suite), 0));
        xml.extend(suite.tests.iter().map(|test| case(test, &name, &file)));
        xml += "  </testsuite>\n";
    }
    for obstacle in obstacles {
        let (code, error) = (obstacle.code, problem("error", std::slice::from_ref(obstacle)));
        xml += &format!("  <testsuite name=\"plimsoll\" {}>\n", counts(&[], 1));
        xml += &format!(
            "    <testcase name=\"{code}\" classname=\"plimsoll\">\n      {error}\n    </testcase>\n  </testsuite>\n"
        );
    }
    xml + "</testsuites>\n"
}

fn counts(suites: &[SuiteResult], errors: usize) -> String {
    let tests = suites.iter().map(|suite| suite.tests.len()).sum::<usize>() + errors;
    let (failed, skipped) = (total(suites, CaseStatus::Failed), total(suites, CaseStatus::Skipped));
    format!("tests=\"{tests}\" failures=\"{failed}\" errors=\"{errors}\" skipped=\"{skipped}\"")
}

fn case(test: &CaseResult, suite: &str, file: &str) -> String {
    let (name, seconds) = (escape(&test.name), test.duration.as_secs_f64());
    let line = test.span.as_ref().map_or(1, |span| span.written().line());
    let start = format!(
        "    <testcase name=\"{name}\" classname=\"{suite}\" file=\"{file}\" line=\"{line}\" time=\"{seconds:.3}\""
    );
    let inner = match test.status {
        CaseStatus::Passed => return start + "/>\n",
        CaseStatus::Failed => problem("failure", &test.diagnostics),
        CaseStatus::Skipped => {
            format!("<skipped message=\"{}\"/>", escape(test.skip_reason.as_deref().unwrap_or_default()))
        }
    };
    format!("{start}>\n      {inner}\n    </testcase>\n")
}

fn problem(element: &str, diagnostics: &[Diagnostic]) -> String {
    let report = errors(diagnostics);
    let (code, message) = report.diagnostics.first().map(|it| (it.code.name(), it.to_string())).unwrap_or_default();
    let text = escape(&report.text(&report.diagnostics, Palette::Plain));
    format!("<{element} type=\"{code}\" message=\"{}\">{text}</{element}>", escape(&message))
}

/// XML has no way to write most control characters, or the last two code points of the first plane.
fn escape(text: &str) -> String {
    let printable = Printable(text).to_string().replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    printable.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
