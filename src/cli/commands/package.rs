//! `init` and `vendor`.

use plimsoll_core::diagnostic::Result;
use plimsoll_source as source;
use plimsoll_source::{Disk, SourceOptions, scaffold};

use crate::cli::args::{InitArgs, VendorArgs};
use crate::cli::session::{Exit, Session};
use crate::cli::ui::Printable;
use crate::pipeline::read_crds;

pub fn init(args: &InitArgs, session: &mut Session<'_>) -> Result<Exit> {
    let Some(directory) = args.directory.as_ref().filter(|_| !args.project) else {
        return super::project::init(args, session);
    };
    let name = scaffold::name_for(directory);
    let files = match (&args.from, &args.from_crd) {
        (Some(reference), _) => source::files(reference, &args.source.options(&session.connection))?,
        (_, Some(path)) => {
            let crds = read_crds(&Disk, std::slice::from_ref(path), &mut session.report.diagnostics);
            if session.has_failed() {
                return Ok(Exit::Failed);
            }
            let directory = if args.skip_crds { "schemas" } else { "crds" };
            scaffold::around(&name, &crds, args.kind.as_deref(), directory)?
        }
        _ => scaffold::starter(&name),
    };
    scaffold::write(directory, &files)?;
    files
        .paths()
        .for_each(|path| session.ui.say(&format!("created {}", Printable(&directory.join(path).to_string_lossy()))));
    let first = if args.from_crd.is_some() { "fill in the values marked REQUIRED in" } else { "edit" };
    let (values, directory) = (directory.join("values.yaml"), directory.display());
    session.ui.say(&format!("\nNext, {first} {}, and run: plimsoll render {directory}", values.display()));
    Ok(Exit::Done)
}

pub fn vendor(args: &VendorArgs, session: &mut Session<'_>) -> Exit {
    let vendored = match &args.directory {
        Some(directory) => {
            let options =
                SourceOptions { updates_dependencies: args.update, ..args.source.options(&session.connection) };
            source::vendor(directory, &options, &mut session.report.diagnostics)
        }
        None => super::project::vendor(args, session),
    };
    vendored.iter().for_each(|file| session.ui.say(&Printable(&file.to_string()).to_string()));
    if vendored.is_empty() && !session.has_failed() {
        session.ui.say("Nothing to fetch.");
    }
    session.unless_failed(Exit::Done)
}
