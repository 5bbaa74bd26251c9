//! `status`.

mod project;

use plimsoll_core::diagnostic::Result;
use plimsoll_core::object::Secrets;
use plimsoll_deploy::apply::Event;
use plimsoll_deploy::release::ReleaseId;

use crate::cli::args::{StatusArgs, TextFormat};
use crate::cli::progress::ProgressDisplay;
use crate::cli::session::{Exit, Session};
use crate::cli::ui::table;
use crate::pipeline::releases;
use crate::pipeline::releases::{ListRow, ObjectStatus};

pub fn run(args: &StatusArgs, session: &mut Session<'_>) -> Result<Exit> {
    let Some(name) = &args.release else { return project::run(args, session) };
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
