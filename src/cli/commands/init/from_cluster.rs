//! `init --project --from-cluster`.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use plimsoll_core::diagnostic::{Code, Diagnostic, Result, count};
use plimsoll_source::scaffold;

use crate::cli::session::{Exit, Session};
use crate::cli::ui::Printable;
use crate::pipeline::from_cluster::{self, NewFile};

pub fn run(directory: &Path, session: &mut Session<'_>) -> Result<Exit> {
    let (cluster, _) = session.connect()?;
    let (namespace, name) = (session.connection.namespace.as_deref(), scaffold::name_for(directory));
    let project = from_cluster::read(&cluster, namespace, &name, directory, &mut session.report.diagnostics)?;
    let paths = Vec::from_iter(project.files.iter().map(|file| directory.join(&file.path)));
    if let Some(taken) = paths.iter().rfind(|path| path.symlink_metadata().is_ok()) {
        session.report.diagnostics.clear();
        let error = Diagnostic::error(Code::OutputDirectory, format!("{} exists", shown(taken)));
        return Err(error.help("move it away, or name another directory"));
    }
    for (file, path) in project.files.iter().zip(&paths) {
        write(file, path).map_err(|error| Diagnostic::io("write", path, &error))?;
        session.ui.say(&format!("created {}", shown(path)));
    }
    session.flush();
    let place = if directory == Path::new(".") { String::new() } else { format!(" -p {}", shown(directory)) };
    session.ui.say(&format!(
        "The project has {}. No record holds patches or flags, so compare it with the cluster: plimsoll diff{place}{}",
        count(project.releases, "release"),
        if project.needs_adopt { " --adopt" } else { "" },
    ));
    Ok(Exit::Done)
}

fn shown(path: &Path) -> String {
    Printable(&path.strip_prefix("./").unwrap_or(path).to_string_lossy()).to_string()
}

fn write(file: &NewFile, path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mode = if file.holds_secrets { 0o600 } else { 0o666 };
    OpenOptions::new().write(true).create_new(true).mode(mode).open(path)?.write_all(file.text.as_bytes())
}
