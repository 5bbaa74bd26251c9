//! Runs the program of `--post-renderer`.

use std::io::{self, ErrorKind};
use std::process::{Command, Stdio};

use plimsoll_core::diagnostic::{Code, Diagnostic, Result};

use crate::program::{MAX_OUTPUT_BYTES, exchange, program_failure};

/// A program that reads manifests on its standard input, and prints those to use instead.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PostRenderer {
    /// A path, or a name to look for on `PATH`. No shell reads it.
    pub program: String,
    pub args: Vec<String>,
}

impl PostRenderer {
    /// What the program prints for `input`.
    pub fn run(&self, input: &str) -> Result<Vec<u8>> {
        let mut command = Command::new(&self.program);
        command.args(&self.args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().map_err(|error| self.cannot_start(&error))?;
        let streams = exchange(&mut child, input);
        let status = child.wait();
        let broken = |error: io::Error| self.error(&format!("could not be read: {error}"));
        let ((output, message), status) = (streams.map_err(broken)?, status.map_err(broken)?);
        if output.len() as u64 > MAX_OUTPUT_BYTES {
            let message = format!("the post-renderer {} prints more than {} MiB", self.program, MAX_OUTPUT_BYTES >> 20);
            return Err(Diagnostic::error(Code::Limit, message));
        }
        if status.success() {
            return Ok(output);
        }
        Err(program_failure(Code::PostRenderer, &format!("the post-renderer {}", self.program), status, &message))
    }

    /// `problem` goes on from the program's name.
    pub fn error(&self, problem: &str) -> Diagnostic {
        Diagnostic::error(Code::PostRenderer, format!("the post-renderer {} {problem}", self.program))
    }

    fn cannot_start(&self, error: &io::Error) -> Diagnostic {
        let program = &self.program;
        match error.kind() {
            ErrorKind::NotFound if program.contains(' ') => {
                self.error("was not found").help("name only the program, and give each argument a --post-renderer-args")
            }
            ErrorKind::NotFound if !program.contains('/') => {
                self.error("is not on PATH").help(format!("for a file in this directory, write ./{program}"))
            }
            ErrorKind::NotFound => self.error("was not found").help("check the path, and the `#!` line of a script"),
            ErrorKind::PermissionDenied => self.error("is not executable").help(format!("run `chmod +x {program}`")),
            _ => self.error(&format!("cannot be started: {error}")).help("a script needs a `#!` line"),
        }
    }
}
