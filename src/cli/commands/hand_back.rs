//! `hand-back`.

use plimsoll_core::diagnostic::Result;
use plimsoll_deploy::apply::hand_back;
use plimsoll_deploy::release::ReleaseId;

use crate::cli::args::HandBackArgs;
use crate::cli::session::{Exit, Session};
use crate::cli::signals;
use crate::cli::ui::{BOLD, DIM};

pub fn run(args: &HandBackArgs, session: &mut Session<'_>) -> Result<Exit> {
    let (cluster, namespace) = session.connect()?;
    let (ui, release) = (session.ui, ReleaseId::new(&namespace, &args.release)?);
    let question = format!("Hand {release} to Helm on {}, and delete plimsoll's history of it?", cluster.server());
    if ui.is_interactive() && !args.yes && !ui.confirm(&question) {
        ui.say("Nothing was written.");
        return Ok(Exit::Failed);
    }
    signals::cancel_on_signal(Some(cluster.cancel_token()));
    let revision = hand_back(&cluster, &release, &|what| ui.say(&ui.stderr.paint(DIM, format!("waiting for {what}"))));
    signals::cancel_on_signal(None);
    let line = match revision? {
        Some(number) => format!("{release} is Helm's, at revision {number}."),
        None => format!("{release}: the rest of its record is deleted."),
    };
    ui.print(&(ui.stdout.paint(BOLD, line) + "\n"));
    Ok(Exit::Done)
}
