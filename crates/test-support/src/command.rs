//! Runs a program with a cleared environment, and asserts on what it printed.

use std::ffi::OsStr;
use std::io::{Seek, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::{env, fmt, fs};

use serde_json::Value;
use tempfile::NamedTempFile;

/// A command that has not run yet. [`Scratch`](super::Scratch) and [`Sandbox`](super::Sandbox) make them.
#[must_use = "finish with run(), ok(), exits() or spawn()"]
pub struct Run(Command);

impl Run {
    /// `line` is split into words as a shell would, with '…' and "…" but no expansion. Only `PATH` is inherited.
    pub fn new(program: &Path, line: &str) -> Self {
        let mut command = Command::new(program);
        command.args(words(line)).env_clear().env("PATH", env::var_os("PATH").unwrap_or_default());
        command.stdin(Stdio::null());
        Self(command)
    }

    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.0.arg(argument);
        self
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.0.args(arguments);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.0.env(name, value);
        self
    }

    pub fn dir(mut self, dir: impl AsRef<Path>) -> Self {
        self.0.current_dir(dir);
        self
    }

    /// Puts a program's directory first on `PATH`.
    pub fn with_program(self, program: &Path) -> Self {
        let path = self.0.get_envs().find(|(name, _)| *name == "PATH").and_then(|(_, path)| path).unwrap_or_default();
        let directories = program.parent().map(Path::to_owned).into_iter().chain(env::split_paths(path));
        let path = env::join_paths(directories).unwrap();
        self.env("PATH", path)
    }

    pub fn stdin(mut self, input: impl AsRef<[u8]>) -> Self {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(input.as_ref()).unwrap();
        file.rewind().unwrap();
        self.0.stdin(file);
        self
    }

    /// For a test that needs pipes of its own.
    pub fn into_command(self) -> Command {
        self.0
    }

    pub fn spawn(mut self) -> Running {
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        let line = self.0.get_args().map(OsStr::to_string_lossy).collect::<Vec<_>>().join(" ");
        let child = self.0.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap()).spawn();
        let child = child.unwrap_or_else(|error| panic!("cannot run {:?}: {error}", self.0.get_program()));
        Running { child, line, stdout, stderr }
    }

    pub fn run(self) -> Output {
        self.spawn().wait()
    }

    /// Runs it and asserts status 0.
    #[track_caller]
    pub fn ok(self) -> Output {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Output {
        self.run().exits(status)
    }
}

/// A program that is still running. It is killed if it is dropped.
pub struct Running {
    child: Child,
    line: String,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Running {
    pub fn stderr(&self) -> String {
        read(&self.stderr)
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Blocks until the program has written `text` to stderr.
    #[track_caller]
    pub fn wait_for(&mut self, text: &str) {
        super::eventually(&format!("stderr has {text:?}"), || self.has_ended() || self.stderr().contains(text));
        assert!(self.stderr().contains(text), "it ended without saying {text:?}:\n{}", self.stderr());
    }

    /// Sends `INT`, `KILL`, `STOP` or the like.
    pub fn signal(&mut self, signal: &str) {
        if !self.has_ended() {
            let kill = format!("kill -{signal} {}", self.child.id());
            assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        }
    }

    pub fn wait(mut self) -> Output {
        let status = self.child.wait().unwrap().code();
        Output { status, stdout: read(&self.stdout), stderr: self.stderr(), line: self.line.clone() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

/// How a program ended. Its assertions chain, and show everything that was printed when they fail.
pub struct Output {
    /// `None` if a signal ended it.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    pub line: String,
}

impl Output {
    #[track_caller]
    fn expect(self, holds: bool, what: fmt::Arguments) -> Self {
        assert!(holds, "expected {what}\ncommand: {}\n{self}", self.line);
        self
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        let holds = self.status == Some(status);
        self.expect(holds, format_args!("status {status}"))
    }

    #[track_caller]
    pub fn stdout_has(self, text: &str) -> Self {
        let holds = self.stdout.contains(text);
        self.expect(holds, format_args!("{text:?} on stdout"))
    }

    #[track_caller]
    pub fn stderr_has(self, text: &str) -> Self {
        let holds = self.stderr.contains(text);
        self.expect(holds, format_args!("{text:?} on stderr"))
    }

    /// Asserts that `text` is on neither stream.
    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        let holds = !self.stdout.contains(text) && !self.stderr.contains(text);
        self.expect(holds, format_args!("no {text:?}"))
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("stdout is not JSON: {error}\n{self}"))
    }

    /// The diagnostics' codes, from `-o json`.
    #[track_caller]
    pub fn codes(&self) -> Vec<String> {
        let report = self.json();
        let diagnostics = report["diagnostics"].as_array().into_iter().flatten();
        diagnostics.map(|diagnostic| diagnostic["code"].as_str().unwrap().to_owned()).collect()
    }

    /// The changes from `-o json` other than `unchanged`, sorted, as in `update ConfigMap a`.
    #[track_caller]
    pub fn changes(&self) -> Vec<String> {
        let report = self.json();
        let changes = report["changes"].as_array().into_iter().flatten().filter(|it| it["action"] != "unchanged");
        let describe = |it: &Value| format!("{} {} {}", it["action"], it["object"]["kind"], it["object"]["name"]);
        let mut changes: Vec<_> = changes.map(|change| describe(change).replace('"', "")).collect();
        changes.sort();
        changes
    }
}

/// The status and both streams, for a snapshot.
impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "status: {}", self.status.map_or("killed".into(), |status| status.to_string()))?;
        for (name, text) in [("stdout", &self.stdout), ("stderr", &self.stderr)] {
            if !text.is_empty() {
                write!(f, "--- {name}\n{text}")?;
            }
        }
        Ok(())
    }
}

fn read(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned()
}

fn words(line: &str) -> Vec<String> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    for c in line.chars() {
        match quote {
            Some(open) if c == open => quote = None,
            None if c == '\'' || c == '"' => {
                quote = Some(c);
                word.get_or_insert_default();
            }
            None if c.is_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(c),
        }
    }
    assert!(quote.is_none(), "a quote is not closed in: {line}");
    words.extend(word);
    words
}
