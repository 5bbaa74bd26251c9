//! Checks out `git+URL#ref:subdir` with the user's own `git`, and keeps each commit's files.

use std::io::{IsTerminal, Read, Seek};
use std::path::{Component, Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use plimsoll_core::diagnostic::{Code, Diagnostic, Result, did_you_mean};
use plimsoll_render::package::Digest;
use tempfile::TempDir;

use super::http::without_login;
use super::once::one_at_a_time;
use super::{SourceOptions, cache};

/// A commit must give the same files everywhere, whatever its attributes or the user's settings ask for.
const ATTRIBUTES: &str = "* -text -filter -ident -working-tree-encoding\n";

/// Git sets these for its hooks, such as pre-commit. They would turn our commands on the user's repository.
const REPOSITORY_VARIABLES: [&str; 8] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_NAMESPACE",
    "GIT_PREFIX",
];

#[derive(Debug, PartialEq)]
struct Reference<'a> {
    url: &'a str,
    revision: &'a str,
    subdirectory: &'a str,
}

impl<'a> Reference<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let (url, fragment) = text.strip_prefix("git+").map(|rest| rest.split_once('#').unwrap_or((rest, "")))?;
        let (revision, subdirectory) = fragment.split_once(':').unwrap_or((fragment, ""));
        let (revision, subdirectory) =
            (if revision.is_empty() { "HEAD" } else { revision }, subdirectory.trim_matches('/'));
        let stays_inside =
            Path::new(subdirectory).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        let is_name = !revision.starts_with(['-', '+']) && !revision.contains(['*', '?', '[', '^', '~', ' ']);
        (stays_inside && is_name && !url.is_empty() && !url.starts_with('-')).then_some(Self {
            url,
            revision,
            subdirectory,
        })
    }
}

pub struct Checkout {
    /// The package's directory or file.
    pub path: PathBuf,
    /// The top of the repository.
    pub top: PathBuf,
    /// What to call it in a diagnostic.
    pub name: String,
    pub commit: String,
    /// Holds the files when there is no cache to put them in.
    _scratch: Option<TempDir>,
}

/// `locked` is a commit to take in place of the reference's branch or tag.
pub fn check_out(text: &str, locked: Option<&str>, options: &SourceOptions) -> Result<Checkout> {
    let reference = Reference::parse(text).ok_or_else(|| {
        Diagnostic::error(Code::InvalidReference, format!("{} does not name a package", without_login(text)))
            .help("write git+URL#REF:DIRECTORY, with a branch, tag or commit, and a directory inside the repository")
    })?;
    let git = Git { url: reference.url, timeout: options.timeout() };
    let wanted = locked.map_or_else(|| git.resolve(reference.revision), |commit| Ok(Wanted::Commit(commit)))?;
    let store = cache::directory(&format!("git/{}", &Digest::of(without_login(git.url)).hex()[..16]));
    let cached = store.as_ref().zip(wanted.commit()).map(|(store, commit)| store.join(commit));
    let (commit, tree, scratch) = one_at_a_time(git.url, || match wanted.commit().zip(cached) {
        Some((commit, tree)) if tree.is_dir() => Ok((commit.to_owned(), tree, None)),
        _ => git.download(&wanted, store.as_deref()),
    })?;

    let Reference { url, revision, subdirectory } = reference;
    let name = format!("git+{}#{revision}:{subdirectory}", without_login(url));
    let missing = |_| Diagnostic::error(Code::PackageNotFound, format!("{name} does not exist at that commit"));
    let path = tree.join(subdirectory).canonicalize().map_err(missing)?;
    let top = tree.canonicalize().map_err(missing)?;
    if !path.starts_with(&top) {
        return Err(Diagnostic::error(
            Code::UnsafePath,
            format!("{name} is a link to something outside the repository"),
        ));
    }
    Ok(Checkout { path, top, name, commit, _scratch: scratch })
}

enum Wanted<'a> {
    Commit(&'a str),
    /// A branch or a tag, and the commit that it names now.
    Named {
        name: String,
        commit: String,
    },
    Abbreviated(&'a str),
}

impl Wanted<'_> {
    fn commit(&self) -> Option<&str> {
        match self {
            Self::Commit(commit) => Some(commit),
            Self::Named { commit, .. } => Some(commit),
            Self::Abbreviated(_) => None,
        }
    }
}

fn is_hex(text: &str) -> bool {
    text.len() >= 4 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

struct Git<'a> {
    url: &'a str,
    timeout: Duration,
}

impl Git<'_> {
    fn resolve<'a>(&self, revision: &'a str) -> Result<Wanted<'a>> {
        if is_hex(revision) && revision.len() == 40 {
            return Ok(Wanted::Commit(revision));
        }
        let list = |arguments: &[&str]| self.run(None, &[&["ls-remote"], arguments].concat());
        let listing = list(&["--", self.url, revision, &format!("{revision}^{{}}")])?;
        let commit_of = |name: &str| listing.lines().find_map(|line| line.strip_suffix(name)?.strip_suffix('\t'));
        for name in [revision.to_owned(), format!("refs/tags/{revision}"), format!("refs/heads/{revision}")] {
            // An annotated tag is listed twice; the line with `^{}` has its commit.
            if let Some(commit) =
                commit_of(&format!("{name}^{{}}")).or_else(|| commit_of(&name)).filter(|id| is_hex(id))
            {
                return Ok(Wanted::Named { commit: commit.into(), name });
            }
        }
        if is_hex(revision) {
            return Ok(Wanted::Abbreviated(revision));
        }
        let all = list(&["--heads", "--tags", "--refs", "--", self.url]).unwrap_or_default();
        Err(self
            .no_such(revision)
            .maybe_help(did_you_mean(revision, all.lines().filter_map(|line| line.splitn(3, '/').nth(2)))))
    }

    fn no_such(&self, revision: &str) -> Diagnostic {
        Diagnostic::error(
            Code::PackageNotFound,
            format!("{} has no branch, tag or commit {revision}", without_login(self.url)),
        )
    }

    /// Returns the commit and its files, which appear in `store` whole or not at all.
    fn download(&self, wanted: &Wanted, store: Option<&Path>) -> Result<(String, PathBuf, Option<TempDir>)> {
        let unwritable = |error| Diagnostic::io("write in", &std::env::temp_dir(), &error);
        let in_store = store.and_then(|store| TempDir::new_in(store).ok());
        let scratch = in_store.map_or_else(TempDir::new, Ok).map_err(unwritable)?;
        let (repository, tree) = (scratch.path().join("git"), scratch.path().join("tree"));
        [&repository.join("info"), &tree].into_iter().try_for_each(std::fs::create_dir_all).map_err(unwritable)?;
        std::fs::write(repository.join("info/attributes"), ATTRIBUTES).map_err(unwritable)?;
        let git = |arguments: &[&str]| self.run(Some(&repository), arguments);
        git(&["init", "--quiet", "--bare", "--template="])?;

        let fetch_one = |name| git(&["fetch", "--quiet", "--no-tags", "--depth=1", "--", self.url, name]);
        let fetch_all = || git(&["fetch", "--quiet", "--tags", "--", self.url, "+refs/heads/*:refs/remotes/origin/*"]);
        let (name, id) = match wanted {
            Wanted::Named { name, commit } => (Some(name.as_str()), commit.as_str()),
            Wanted::Commit(commit) => (Some(*commit), *commit),
            Wanted::Abbreviated(prefix) => (None, *prefix),
        };
        let revision = match name.map(fetch_one) {
            Some(Ok(_)) => "FETCH_HEAD",
            Some(Err(error)) if error.code == Code::Timeout => return Err(error),
            // Not every server hands out a commit by its id, or a shallow history.
            _ => fetch_all().map(|_| id)?,
        };
        let commit =
            git(&["rev-parse", "--verify", &format!("{revision}^{{commit}}")]).map_err(|_| self.no_such(revision))?;
        git(&["--work-tree", &tree.to_string_lossy(), "read-tree", "--reset", "-u", commit.trim()])?;
        // If another run was first, its files are the same.
        match store.map(|store| store.join(commit.trim())) {
            Some(kept) if std::fs::rename(&tree, &kept).is_ok() => Ok((commit.trim().into(), kept, None)),
            _ => Ok((commit.trim().into(), tree, Some(scratch))),
        }
    }

    fn run(&self, repository: Option<&Path>, arguments: &[&str]) -> Result<String> {
        let mut command = Command::new("git");
        for variable in REPOSITORY_VARIABLES {
            command.env_remove(variable);
        }
        command.envs(repository.map(|repository| ("GIT_DIR", repository)));
        command.envs((!std::io::stderr().is_terminal()).then_some(("GIT_TERMINAL_PROMPT", "0")));
        command.args(["-c", "protocol.ext.allow=never", "-c", "maintenance.auto=false", "-c", "core.fsmonitor=false"]);
        let url = without_login(self.url);
        match wait(command.args(arguments), self.timeout) {
            Ok(Some(Ok(output))) => Ok(output),
            Ok(Some(Err(complaint))) => {
                let reason = without_login(complaint.trim()).replace("fatal: ", "");
                Err(Diagnostic::error(Code::Git, format!("git cannot read {url}"))
                    .note(reason)
                    .help("check that `git ls-remote` can"))
            }
            Ok(None) => {
                Err(Diagnostic::error(Code::Timeout, format!("{url} did not answer in time")).help("raise --timeout"))
            }
            Err(error) => Err(Diagnostic::io("run", "git".as_ref(), &error).help("a git+ package needs git on PATH")),
        }
    }
}

/// The program's output or its complaint; `None` if it had to be stopped.
fn wait(command: &mut Command, timeout: Duration) -> std::io::Result<Option<Result<String, String>>> {
    // Files, unlike pipes, need no reader while the program runs.
    let (mut output, mut complaint) = (tempfile::tempfile()?, tempfile::tempfile()?);
    let mut child = command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(complaint.try_clone()?).spawn()?;
    let started = Instant::now();
    let status = loop {
        match child.try_wait()? {
            Some(status) => break status,
            None if started.elapsed() > timeout => return child.kill().and_then(|()| child.wait()).map(|_| None),
            None => std::thread::sleep(Duration::from_millis(2)),
        }
    };
    let (file, mut bytes) = (if status.success() { &mut output } else { &mut complaint }, Vec::new());
    file.rewind().and_then(|()| file.read_to_end(&mut bytes))?;
    let text = String::from_utf8_lossy(&bytes).into_owned();
    Ok(Some(if status.success() { Ok(text) } else { Err(text) }))
}

#[cfg(test)]
mod tests {
    use super::Reference;

    #[test]
    fn the_revision_and_the_directory_are_optional() {
        let parts = |text| Reference::parse(text).map(|parsed| (parsed.url, parsed.revision, parsed.subdirectory));
        assert_eq!(parts("git+git@host:a/b.git#release/1:c/d/"), Some(("git@host:a/b.git", "release/1", "c/d")));
        assert_eq!(parts("git+https://host:8/r"), Some(("https://host:8/r", "HEAD", "")));
        assert_eq!(parts("git+file:///r#:c"), Some(("file:///r", "HEAD", "c")));
        for invalid in ["git+", "git+--option", "git+url#--option", "git+url#main:../x"] {
            assert_eq!(parts(invalid), None, "{invalid}");
        }
    }
}
