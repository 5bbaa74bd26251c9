//! `check --fix`, which checks and mends in rounds, since one mistake can hide the next.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use plimsoll_core::budget;
use plimsoll_core::diagnostic::{Code, Diagnostic, Result, Span, count};
use plimsoll_core::vfs::{FileKind, Vfs};
use plimsoll_source::Disk;
use serde_json::{Value, json};

use crate::cli::args::CheckArgs;
use crate::cli::session::Session;
use crate::cli::ui::Printable;
use crate::pipeline::fix::{self, FileReaders, Mended};

const MAX_ROUNDS: usize = 25;

/// Leaves the diagnostics of the last check in the session, and returns what that checked.
pub fn run(args: &CheckArgs, session: &mut Session<'_>) -> Option<String> {
    session.report.diagnostics.accept(refuse_pipes(args))?;
    let (connection, earlier) = (session.connection.clone(), session.report.diagnostics.clone());
    let (mut entries, mut files, mut failures, mut checked) = (Vec::new(), BTreeSet::new(), Vec::new(), None);
    for round in 0..=MAX_ROUNDS {
        (session.connection, session.report.diagnostics) = (connection.clone(), earlier.clone());
        let mut readers = FileReaders::default();
        checked = budget::run_afresh(|| super::check(args, session, Some(&mut readers)));
        let report = &session.report;
        if !failures.is_empty() || !report.diagnostics.iter().any(|it| fix::is_candidate(it, &report.allowed)) {
            break;
        }
        super::project::add_other_environments(args, session, &mut readers);
        let chosen = fix::choose(&mut session.report.diagnostics, &session.report.allowed, &readers);
        if chosen.is_empty() {
            break;
        }
        if round == MAX_ROUNDS {
            session.ui.say(&format!("Stopped after {MAX_ROUNDS} rounds; run --fix again for the rest."));
            break;
        }
        for (file, mut fixes) in chosen {
            if let Err(error) = fix::write(&file, &fixes) {
                failures.push(error);
                continue;
            }
            fixes.sort_by_key(|mended| mended.diagnostic.span.as_ref().map(|span| span.written().range().start));
            entries.extend(fixes.iter().map(|mended| announce(mended, session)));
            files.insert(file);
        }
    }
    session.report.diagnostics.extend(failures);
    if !session.is_json() && !entries.is_empty() {
        let gap = if session.report.tally().is_some() { "\n" } else { "" };
        session.ui.say(&format!("Fixed {} in {}.{gap}", count(entries.len(), "problem"), count(files.len(), "file")));
    }
    session.set_json("fixed", entries);
    checked
}

fn refuse_pipes(args: &CheckArgs) -> Result<()> {
    let values = args.values.inputs().files;
    let paths = args.paths.iter().chain(&args.schemas).chain(&args.against).map(PathBuf::as_path);
    let is_pipe = |path: &Path| path.as_os_str() == "-" || matches!(Disk.kind(path), Ok(FileKind::Special));
    if !paths.chain(values.iter().map(Path::new)).any(is_pipe) {
        return Ok(());
    }
    let error = Diagnostic::error(Code::Usage, "--fix reads its input again, so it takes no pipe or standard input");
    Err(error.help("save the text in a file, and name that"))
}

/// Prints a line for a fix that was written, and returns its entry for `-o json`.
fn announce(Mended { diagnostic, fix }: &Mended, session: &Session<'_>) -> Value {
    let shown = session.report.secrets.hide_in(&diagnostic.clone().help(&fix.title));
    let (span, title) = (shown.span.as_ref().map(Span::written), shown.help.as_deref().unwrap_or_default());
    if let Some(span) = span.as_ref().filter(|_| !session.is_json()) {
        let line = format!("{}:{}: {}: {title}", span.source().name(), span.line(), shown.message);
        session.ui.say(&Printable(&line).to_string());
    }
    json!({
        "code": shown.code,
        "message": shown.to_string(),
        "fix": title,
        "file": span.as_ref().map(|span| span.source().name()),
        "line": span.as_ref().map(Span::line),
        "column": span.as_ref().map(Span::column),
    })
}
