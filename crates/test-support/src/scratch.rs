//! A temporary directory for one test to work in.

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::{Run, program};

pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        let root = tempfile::Builder::new().prefix("plimsoll-test.").tempdir().unwrap();
        for dir in ["work", "home"] {
            fs::create_dir(root.path().join(dir)).unwrap();
        }
        Self(root)
    }

    /// A path in the directory where commands run.
    pub fn path(&self, path: &str) -> PathBuf {
        self.0.path().join("work").join(path)
    }

    /// The commands' `HOME`. It lies outside the working directory, so caches are never read as input.
    pub fn home(&self) -> PathBuf {
        self.0.path().join("home")
    }

    /// Writes a file, and the directories above it.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap_or_else(|error| panic!("cannot read {path}: {error}"))
    }

    /// Copies a file or a directory in.
    pub fn copy(&self, from: impl AsRef<Path>, to: &str) -> &Self {
        let from = from.as_ref();
        if !from.is_dir() {
            return self.write(to, fs::read(from).unwrap());
        }
        for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
            self.copy(entry.path(), &format!("{to}/{}", entry.file_name().display()));
        }
        self
    }

    /// The built program, with no cluster to reach.
    pub fn plimsoll(&self, line: &str) -> Run {
        let built = std::env::var_os("CARGO_BIN_EXE_plimsoll").expect("cargo names the program to end-to-end tests");
        self.run(Path::new(&built), line)
    }

    /// A program that `scripts/find-program` knows: `kubectl`, `helm`, `helm3`, `sops`, `git` and so on.
    pub fn tool(&self, name: &str, line: &str) -> Run {
        self.run(&program(name), line)
    }

    /// With no kubeconfig, kubectl and Helm would try `localhost:8080`, so they get one that leads nowhere.
    pub fn run(&self, program: &Path, line: &str) -> Run {
        let run = Run::new(program, line).dir(self.path("")).env("HOME", self.home());
        run.env("KUBERNETES_MASTER", "http://127.0.0.1:0")
    }
}
