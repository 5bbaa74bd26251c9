//! The programs that a project runs around a command. Only `--allow-exec` makes any.

use std::path::{Path, PathBuf};
use std::process::Command;

use plimsoll_core::diagnostic::{Code, Diagnostic, Result, Span};
use plimsoll_deploy::release::ReleaseId;
use plimsoll_source::{program_failure, run_program};

#[derive(Clone)]
pub struct ProjectHook {
    /// By Helmfile's name for it, such as `presync`.
    pub event: String,
    /// The namespace and the name of its release, unless it is a whole file's.
    pub release: Option<(Option<String>, String)>,
    pub program: String,
    pub args: Vec<String>,
    pub directory: PathBuf,
    pub shows_output: bool,
    pub span: Option<Span>,
}

impl ProjectHook {
    pub fn is_for(&self, id: &ReleaseId) -> bool {
        self.release.as_ref().is_some_and(|(namespace, name)| {
            name == id.name.as_str() && namespace.as_deref().is_none_or(|it| it == id.namespace.as_str())
        })
    }

    /// What it printed, if that is to be shown.
    pub fn run(&self) -> Result<Option<String>> {
        let output = output_of(command(&self.program, &self.directory).args(&self.args), "");
        let output = output.map_err(|error| error.at(&self.span).label(format!("the {} hook", self.event)))?;
        Ok(Some(output.trim_end().to_owned()).filter(|output| self.shows_output && !output.is_empty()))
    }
}

/// A program that runs in `directory`, which is also where a relative path to it starts.
pub fn command(program: &str, directory: &Path) -> Command {
    let path = program.contains('/').then(|| std::path::absolute(directory.join(program)).ok()).flatten();
    let mut command = Command::new(path.unwrap_or_else(|| program.into()));
    command.current_dir(directory);
    command
}

/// An error shows none of the arguments, since they may be secret.
pub fn output_of(command: &mut Command, input: &str) -> Result<String> {
    let program = Path::new(command.get_program());
    let name = PathBuf::from(program.file_name().unwrap_or_default());
    let failed = |mut error: Diagnostic| {
        error.code = Code::ProgramFailed;
        error
    };
    let output = run_program(command, input).map_err(|it| failed(Diagnostic::io("run", &name, &it)))?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    Err(program_failure(Code::ProgramFailed, &name.to_string_lossy(), output.status, &output.stderr))
}
