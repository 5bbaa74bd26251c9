//! `list`, `status` and `history`.

use plimsoll_core::diagnostic::{Diagnostics, Result};
use plimsoll_core::object::Secrets;
use plimsoll_deploy::apply::Event;
use plimsoll_deploy::release::ReleaseId;

use crate::cli::args::{HistoryArgs, ListArgs, StatusArgs, TextFormat};
use crate::cli::progress::ProgressDisplay;
use crate::cli::session::{Exit, Session};
use crate::cli::ui::table;
use crate::pipeline::releases;
use crate::pipeline::releases::{HistoryRow, ListRow, ObjectStatus};

pub fn list(args: &ListArgs, session: &mut Session<'_>) -> Result<Exit> {
    let (cluster, namespace) = session.connect()?;
    let scope = Some(namespace.as_str()).filter(|_| !args.all_namespaces);
    let mut unreadable = Diagnostics::new();
    let releases = releases::list(&cluster, scope, &mut unreadable)?;
    let has_unreadable = !unreadable.is_empty();
    session.report.diagnostics.extend(unreadable);
    let row = |ListRow { name, namespace, revision, status, package, updated, objects, .. }| {
        [name.into(), namespace.into(), revision.to_string(), status.to_string(), package, objects.to_string(), updated]
    };
    match args.output {
        TextFormat::Json => session.ui.print_json(&releases),
        _ if args.short => releases.iter().for_each(|release| session.ui.print(&format!("{}\n", release.name))),
        _ if releases.is_empty() && has_unreadable => {}
        _ if releases.is_empty() => session.ui.say(&format!(
            "No releases in {}.",
            scope.map_or("any namespace".into(), |name| format!("the namespace {name}"))
        )),
        _ => {
            let heading = ["NAME", "NAMESPACE", "REVISION", "STATUS", "PACKAGE", "OBJECTS", "UPDATED"];
            session.ui.print(&table(heading, releases.into_iter().map(row)));
        }
    }
    Ok(Exit::Done)
}

pub fn status(args: &StatusArgs, session: &mut Session<'_>) -> Result<Exit> {
    let Some(name) = &args.release else { return super::project_status::run(args, session) };
    let (cluster, namespace) = session.connect()?;
    let status = if args.wait {
        let (release, progress) = (ReleaseId::new(&namespace, name)?, ProgressDisplay::new(session.ui, false));
        // The status is masked already.
        let on_wait = |what: &str| progress.show(&release, Event::Waiting(what), &Secrets::default());
        let status = releases::await_status(&cluster, &namespace, name, &on_wait, &mut session.report.diagnostics);
        progress.clear();
        status?
    } else {
        releases::status(&cluster, &namespace, name)?
    };
    let exit = session.unless_failed(Exit::Done);
    if args.output == TextFormat::Json {
        session.ui.print_json(&status);
        return Ok(exit);
    }
    let ListRow { name, namespace, revision, status: state, package, origin, updated, .. } = status.overview;
    let facts = [
        ("Revision:", Some(format!("{revision} ({})", status.summary))),
        ("Status:", Some(state.to_string())),
        ("Package:", Some(package)),
        ("Source:", origin.source),
        ("Digest:", origin.digest),
        ("Updated:", Some(updated)),
        ("Locked by:", status.locked_by),
    ];
    let facts = facts.into_iter().filter_map(|(label, value)| Some([label.into(), value?]));
    let row = |ObjectStatus { object, health, reason }| [object.to_string(), health.to_string(), reason];
    let objects = table(["OBJECT", "HEALTH", "REASON"], status.inventory.into_iter().map(row));
    session.ui.print(&format!("{}\n{objects}", table(["Release:", &format!("{namespace}/{name}")], facts)));
    Ok(exit)
}

pub fn history(HistoryArgs { inspect: args, max }: &HistoryArgs, session: &mut Session<'_>) -> Result<Exit> {
    let (cluster, namespace) = session.connect()?;
    let mut events = releases::history(&cluster, &namespace, &args.release)?;
    events.drain(..max.map_or(0, |max| events.len().saturating_sub(max)));
    let row = |HistoryRow { revision, status, package, updated, by, summary, .. }| {
        [revision.to_string(), status.to_string(), package, updated, by, summary]
    };
    match args.output {
        TextFormat::Json => session.ui.print_json(&events),
        TextFormat::Text => {
            let heading = ["REVISION", "STATUS", "PACKAGE", "UPDATED", "BY", "DESCRIPTION"];
            session.ui.print(&table(heading, events.into_iter().map(row)));
        }
    }
    Ok(Exit::Done)
}
