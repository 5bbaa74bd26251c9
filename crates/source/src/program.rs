//! Runs a program that the user names, with limits on what it prints.

use std::io::{self, ErrorKind, Read, Write};
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::thread;

use plimsoll_core::diagnostic::{Code, Diagnostic};

pub const MAX_OUTPUT_BYTES: u64 = 128 << 20;
/// How much of its standard error is kept, and how many of those lines are shown.
const MAX_MESSAGE_BYTES: u64 = 1 << 20;
const MAX_MESSAGE_LINES: usize = 20;

/// Gives the program `input`, and waits for its end.
pub fn run_program(command: &mut Command, input: &str) -> io::Result<Output> {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let streams = exchange(&mut child, input);
    let (status, (stdout, stderr)) = (child.wait()?, streams?);
    if stdout.len() as u64 > MAX_OUTPUT_BYTES {
        return Err(io::Error::other(format!("it prints more than {} MiB", MAX_OUTPUT_BYTES >> 20)));
    }
    Ok(Output { status, stdout, stderr })
}

/// The error for a program that did not succeed, with the last lines of its standard error.
pub fn program_failure(code: Code, name: &str, status: ExitStatus, stderr: &[u8]) -> Diagnostic {
    let problem = status.code().map_or("was ended by a signal".into(), |it| format!("failed with status {it}"));
    let error = Diagnostic::error(code, format!("{name} {problem}"));
    let message = String::from_utf8_lossy(stderr);
    let lines = Vec::from_iter(message.trim().lines());
    let last = &lines[lines.len().saturating_sub(MAX_MESSAGE_LINES)..];
    if last.is_empty() { error } else { error.note(last.join("\n")) }
}

/// Its standard output and error. All three pipes are served at once, since any of them can fill up.
pub fn exchange(child: &mut Child, input: &str) -> io::Result<(Vec<u8>, Vec<u8>)> {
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
