//! Runs the program of `--post-renderer`.

use std::io::{self, ErrorKind, Read, Write};
use std::process::{Child, Command, Output, Stdio};
use std::thread;

use plimsoll_core::diagnostic::{Code, Diagnostic, Result};

const MAX_OUTPUT_BYTES: u64 = 128 << 20;
/// How much of its standard error is kept, and how many of those lines are shown.
const MAX_MESSAGE_BYTES: u64 = 1 << 20;
const MAX_MESSAGE_LINES: usize = 20;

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
        let message = String::from_utf8_lossy(&message);
        let lines = Vec::from_iter(message.trim().lines());
        let error = self.error(&match status.code() {
            Some(code) => format!("failed with status {code}"),
            None => "was ended by a signal".into(),
        });
        let last = &lines[lines.len().saturating_sub(MAX_MESSAGE_LINES)..];
        Err(if last.is_empty() { error } else { error.note(last.join("\n")) })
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

/// Runs any other program that a project names, within the same limits.
pub fn run_program(command: &mut Command, input: &str) -> io::Result<Output> {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let streams = exchange(&mut child, input);
    let (status, (stdout, stderr)) = (child.wait()?, streams?);
    if stdout.len() as u64 > MAX_OUTPUT_BYTES {
        return Err(io::Error::other(format!("it prints more than {} MiB", MAX_OUTPUT_BYTES >> 20)));
    }
    Ok(Output { status, stdout, stderr })
}

/// Its standard output and error. All three pipes are served at once, since any of them can fill up.
fn exchange(child: &mut Child, input: &str) -> io::Result<(Vec<u8>, Vec<u8>)> {
    let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let (Some(mut stdin), Some(stdout), Some(mut stderr)) = pipes else { return Err(ErrorKind::BrokenPipe.into()) };
    thread::scope(|scope| {
        // A program need not read its input.
        scope.spawn(move || stdin.write_all(input.as_bytes()).ok());
        let message = scope.spawn(move || {
            let mut message = Vec::new();
            stderr.by_ref().take(MAX_MESSAGE_BYTES).read_to_end(&mut message).ok();
            io::copy(&mut stderr, &mut io::sink()).ok();
            message
        });
        let mut output = Vec::new();
        let read = stdout.take(MAX_OUTPUT_BYTES + 1).read_to_end(&mut output);
        if read.is_err() || output.len() as u64 > MAX_OUTPUT_BYTES {
            child.kill().ok();
        }
        read.map(|_| (output, message.join().unwrap_or_default()))
    })
}
