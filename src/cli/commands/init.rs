//! `init`.

mod from_cluster;

use std::path::Path;

use plimsoll_core::diagnostic::Result;
use plimsoll_source::{self as source, Disk, scaffold};

use crate::cli::args::InitArgs;
use crate::cli::session::{Exit, Session};
use crate::cli::ui::Printable;
use crate::pipeline::read_crds;
use crate::project::starter::Starter;

pub fn run(args: &InitArgs, session: &mut Session<'_>) -> Result<Exit> {
    let Some(directory) = args.directory.as_ref().filter(|_| !args.project) else {
        return start_project(args, session);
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

fn start_project(args: &InitArgs, session: &mut Session<'_>) -> Result<Exit> {
    let directory = args.directory.as_deref().unwrap_or(Path::new("."));
    if args.from_cluster {
        return from_cluster::run(directory, session);
    }
    for path in Starter::of_directory(directory, &Disk).write(directory)? {
        session.ui.say(&format!("created {}", Printable(&path.to_string_lossy())));
    }
    let flag = args.directory.as_ref().map(|path| format!(" -p {}", path.display())).unwrap_or_default();
    session.ui.say(&format!("\nNext, edit the project, and run: plimsoll check{flag}"));
    Ok(Exit::Done)
}
