//! `package` and `push`.

use plimsoll_core::diagnostic::Result;
use plimsoll_source::{self as source, SourceOptions, VersionOverrides};

use crate::cli::args::{PackageArgs, PushArgs};
use crate::cli::session::{Exit, Session};
use crate::cli::ui::Printable;

/// Writes no archive unless all can be made.
pub fn package(args: &PackageArgs, session: &mut Session<'_>) -> Result<Exit> {
    let options =
        SourceOptions { updates_dependencies: args.dependency_update, ..args.registry.options(&session.connection) };
    let overrides = VersionOverrides { version: args.version.as_deref(), app_version: args.app_version.as_deref() };
    let mut archives = Vec::new();
    for package in &args.packages {
        if args.dependency_update {
            let vendored = source::vendor(package.as_ref(), &options, &mut session.report.diagnostics);
            vendored.iter().for_each(|file| session.ui.say(&Printable(&file.to_string()).to_string()));
            if session.has_failed() {
                return Ok(Exit::Failed);
            }
        }
        archives.extend(source::pack(package, &options, &overrides, &mut session.report.diagnostics));
    }
    if args.strict {
        session.fail_on_warnings();
    }
    if session.has_failed() {
        return Ok(Exit::Failed);
    }
    session.flush();
    for archive in archives {
        let path = args.destination.join(&archive.file_name);
        source::write_file(&path, &archive.bytes)?;
        session.ui.print(&format!("{}\n", Printable(&path.to_string_lossy())));
    }
    Ok(Exit::Done)
}

pub fn push(args: &PushArgs, session: &mut Session<'_>) -> Exit {
    let options = args.registry.options(&session.connection);
    let Some(pushed) = source::push(&args.archive, &args.remote, &options, &mut session.report.diagnostics) else {
        return Exit::Failed;
    };
    session.flush();
    session.ui.print(&format!("Pushed: {}\nDigest: {}\n", pushed.reference, pushed.digest));
    Exit::Done
}
