//! `get`.

use plimsoll_core::diagnostic::{Result, count};
use plimsoll_core::yaml::{Node, to_yaml};

use crate::cli::args::{DataFormat, GetArgs, GetCommand};
use crate::cli::diff::mask;
use crate::cli::session::{Exit, Session};
use crate::cli::ui::Printable;
use crate::pipeline::releases::StoredRevision;

pub fn run(command: &GetCommand, session: &mut Session<'_>) -> Result<Exit> {
    let (GetCommand::Values { revision: args, .. }
    | GetCommand::Manifest(args)
    | GetCommand::Hooks(args)
    | GetCommand::Notes(args)) = command;
    let GetArgs { release, revision, show_secrets } = args;
    let (cluster, namespace) = session.connect()?;
    let stored = StoredRevision::load(&cluster, &namespace, release, *revision)?;
    session.report.secrets.extend(&stored.secrets);

    let masked = match command {
        GetCommand::Values { all, output, .. } => {
            let (values, masked) = stored.values(*all, *show_secrets)?;
            match output {
                DataFormat::Yaml => session.ui.print(&to_yaml(&values)),
                DataFormat::Json => session.ui.print_json(&values),
            }
            (masked > 0).then(|| count(masked, "value"))
        }
        GetCommand::Manifest(_) | GetCommand::Hooks(_) => {
            let masked = print_objects(&stored, matches!(command, GetCommand::Hooks(_)), *show_secrets, session);
            (masked > 0).then(|| format!("values of {}", count(masked, "object")))
        }
        GetCommand::Notes(_) => {
            match stored.notes(*show_secrets)? {
                Some(notes) => session.ui.print(&format!("{}\n", Printable(&notes))),
                None => session.ui.say("The revision has no notes."),
            }
            None
        }
    };
    // Standard output often goes to a file, which must not be applied as it is.
    if let Some(masked) = masked {
        session.ui.say(&format!("Masked: {masked}. To save or apply this output, pass --show-secrets."));
    }
    Ok(Exit::Done)
}

/// Returns in how many of them something was masked.
fn print_objects(stored: &StoredRevision, hooks: bool, show_secrets: bool, session: &Session<'_>) -> usize {
    let mut masked = 0;
    for object in stored.objects.iter().filter(|object| plimsoll_deploy::plan::is_hook(object) == hooks) {
        let mut shown = object.node.clone();
        if !show_secrets {
            mask::hide(&mut Node::default(), &mut shown, &stored.secrets, &[]);
        }
        masked += usize::from(shown != object.node);
        session.ui.print(&format!("---\n{}", to_yaml(&shown)));
    }
    masked
}
