//! `git+URL#ref:subdir`, through real git.

use std::os::unix::fs::symlink;

use plimsoll_test_support::{Run, Scratch};

struct Repository(Scratch);

impl Repository {
    fn new() -> Self {
        let repository = Self(Scratch::new());
        repository.0.tool("git", "init -q -b main origin").ok();
        repository.0.write("origin/packages/p/package.yaml", "apiVersion: plimsoll/v1\nname: p\nversion: 1.0.0\n");
        repository
    }

    fn git(&self, line: &str) -> String {
        self.0.tool("git", &format!("-C origin -c user.name=test -c user.email=test@example.com {line}")).ok().stdout
    }

    /// Commits a package that renders a ConfigMap of this name.
    fn commit(&self, name: &str) -> String {
        self.0.write(
            "origin/packages/p/templates/a.yaml.j2",
            format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n"),
        );
        self.git("add -A");
        self.git("commit -qm change");
        self.git("rev-parse HEAD").trim().to_owned()
    }

    fn render(&self, fragment: &str) -> Run {
        self.0.plimsoll("render").arg(format!("git+file://{}#{fragment}", self.0.path("origin").display()))
    }
}

#[test]
fn branches_tags_and_commits_are_checked_out() {
    let repository = Repository::new();
    let first = repository.commit("first");
    repository.commit("second");
    repository.git("tag -a v1 -m v1");
    repository.commit("third");
    for (revision, name) in
        [(&first[..8], "first"), (&first, "first"), ("v1", "second"), ("main", "third"), ("", "third")]
    {
        repository.render(&format!("{revision}:packages/p")).ok().stdout_has(name);
    }
    repository.commit("fourth");
    repository.render("main:packages/p").ok().stdout_has("fourth");
    repository.render("mian:packages/p").exits(2).stderr_has("did you mean `main`?");
    repository.render("main:packages/q").exits(2).stderr_has("package-not-found");
    repository.render("main").exits(2).stderr_has("packages/p?");
}

#[test]
fn a_commit_is_fetched_once() {
    let repository = Repository::new();
    let commit = repository.commit("kept");
    repository.render("main:packages/p").env("PLIMSOLL_CACHE", "/dev/null/unwritable").ok().stdout_has("kept");
    repository.render("main:packages/p").ok();
    std::fs::remove_dir_all(repository.0.path("origin")).unwrap();
    repository.render(&format!("{commit}:packages/p")).env("PATH", "").ok().stdout_has("kept");
    repository.render("main:packages/p").exits(2).stderr_has("error[git]");
}

#[test]
fn a_hook_of_the_users_repository_leaves_it_untouched() {
    let repository = Repository::new();
    repository.commit("first");
    let (git_directory, index) = (repository.0.path("origin/.git"), repository.0.path("index"));
    repository.render("main:packages/p").env("GIT_DIR", git_directory).env("GIT_INDEX_FILE", &index).ok();
    assert!(!index.exists());
    assert_eq!(repository.git("rev-parse --is-bare-repository").trim(), "false");
}

#[test]
fn nothing_outside_the_checkout_is_read() {
    let repository = Repository::new();
    repository.0.write("private/a.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: hidden}}");
    symlink(repository.0.path("private"), repository.0.path("origin/link")).unwrap();
    repository.commit("first");
    for (fragment, code) in
        [("main:link", "unsafe-path"), ("main", "unsafe-path"), ("main:../private", "invalid-reference")]
    {
        repository.render(fragment).exits(2).stderr_has(code).never_says("hidden");
    }
}
