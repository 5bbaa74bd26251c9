//! `test`.

use plimsoll_core::diagnostic::{Code, Diagnostic, Result, count, did_you_mean};
use plimsoll_core::object::Object;
use plimsoll_deploy::apply::{ContainerLog, Event, ReleaseTests, TestHookOutcome, TestHookResult};
use plimsoll_deploy::release::ReleaseId;
use serde_json::json;

use crate::cli::args::{TestArgs, TestFilter, TextFormat};
use crate::cli::progress::ProgressDisplay;
use crate::cli::session::{Exit, Session};
use crate::cli::signals;
use crate::cli::ui::{BOLD, DIM, GREEN, Printable, RED};
use crate::log;

pub fn run(args: &TestArgs, session: &mut Session<'_>) -> Result<Exit> {
    if args.output == TextFormat::Json {
        session.answer_in_json();
    }
    let (cluster, namespace) = session.connect()?;
    let release = ReleaseId::new(&namespace, &args.release)?;
    let mut tests = ReleaseTests::load(&cluster, release.clone())?;
    log::hide(&tests.secrets);
    session.report.secrets.extend(&tests.secrets);
    select(&mut tests.hooks, &args.filter)?;

    let progress = ProgressDisplay::new(session.ui, false);
    let on_event = |event: Event<'_>| progress.show(&release, event, &tests.secrets);
    signals::cancel_on_signal(Some(cluster.cancel_token()));
    let results = tests.run(&cluster, args.logs, &on_event, &mut session.report.diagnostics);
    signals::cancel_on_signal(None);
    progress.clear();

    let mut results = results?;
    for result in results.iter_mut().filter(|_| !args.show_secrets) {
        result.object = tests.secrets.id(&result.object);
        for log in &mut result.logs {
            (log.pod, log.text) = (tests.secrets.redact(&log.pod), tests.secrets.redact(&log.text));
        }
    }
    let text = String::from_iter(results.iter().map(|result| describe(result, session)));
    session.answer("tests", json!(results), &text);
    session.flush();
    let passed = results.iter().filter(|result| result.outcome == TestHookOutcome::Passed).count();
    let summary = match results.len() {
        0 => "no tests".to_owned(),
        all => format!("{passed} of {} passed", count(all, "test")),
    };
    session.answer(
        "summary",
        summary.as_str(),
        &(session.ui.stdout.paint(BOLD, format!("{release}: {summary}.")) + "\n"),
    );

    let mut errors = session.report.diagnostics.iter().filter(|diagnostic| diagnostic.is_error());
    let could_not_run = errors.any(|error| error.code != Code::TestFailed);
    Ok(match session.has_failed() {
        true if could_not_run => Exit::Failed,
        true => Exit::Found,
        false => Exit::Done,
    })
}

/// A filter that names no test is an error, since the command would otherwise pass without testing anything.
fn select(hooks: &mut Vec<Object>, filters: &[TestFilter]) -> Result<()> {
    let wanted = Vec::from_iter(filters.iter().filter(|filter| !filter.excludes).map(|filter| filter.name.as_str()));
    if let Some(unknown) = wanted.iter().find(|name| hooks.iter().all(|hook| hook.name() != **name)) {
        let error = Diagnostic::error(Code::Usage, format!("the release has no test named {unknown}"));
        return Err(error.maybe_help(did_you_mean(unknown, hooks.iter().map(Object::name))));
    }
    let is_excluded = |name: &str| filters.iter().any(|filter| filter.excludes && filter.name == name);
    hooks.retain(|hook| (wanted.is_empty() || wanted.contains(&hook.name())) && !is_excluded(hook.name()));
    Ok(())
}

fn describe(result: &TestHookResult, session: &Session<'_>) -> String {
    let (palette, object) = (session.ui.stdout, result.object.to_string());
    let outcome = match result.outcome {
        TestHookOutcome::Passed => palette.paint(GREEN, "passed"),
        TestHookOutcome::Failed => palette.paint(RED, "failed"),
        TestHookOutcome::Skipped => palette.paint(DIM, "skipped"),
    };
    let mut text = format!("{outcome} {}\n", Printable(&object));
    for ContainerLog { pod, container, text: log } in result.logs.iter().filter(|log| !log.text.trim().is_empty()) {
        text += &(palette.paint(DIM, format!("  log of Pod {pod}, container {container}:")) + "\n");
        text.extend(log.lines().map(|line| format!("    {}\n", Printable(line))));
    }
    text
}
