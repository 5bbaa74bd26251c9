//! Pins the status, stdout and stderr of every command and every diagnostic code.
//!
//! A test is a file in `tests/snapshots/`, whose README gives the format. `UPDATE_SNAPSHOTS=1` rewrites the
//! outputs, and `SNAPSHOT=text` runs only the fixtures with that text in their path.

mod codes;
mod fixture;

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{env, fs, panic, thread};

use plimsoll_test_support::control_plane::say_skipped;
use plimsoll_test_support::repository;
use similar::TextDiff;

/// Most of a fixture's time is spent waiting for a server.
const THREADS: usize = 4;

fn is_updating() -> bool {
    env::var_os("UPDATE_SNAPSHOTS").is_some_and(|value| value == "1")
}

/// The files at any depth below a directory of the repository, sorted.
fn files(directory: impl AsRef<Path>, extension: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(repository("").join(directory)).unwrap().map(|entry| entry.unwrap().path());
    let mut found: Vec<_> =
        entries.flat_map(|path| if path.is_dir() { files(path, extension) } else { vec![path] }).collect();
    found.retain(|path| path.extension().is_some_and(|actual| actual == extension));
    found.sort();
    found
}

fn stem(path: &Path) -> &str {
    path.file_stem().unwrap().to_str().unwrap()
}

enum Verdict {
    Matches,
    Skipped,
    Fails(String),
}

fn verify(path: &Path) -> Verdict {
    let expected = fs::read_to_string(path).unwrap();
    let Some(actual) = fixture::run(&expected) else { return Verdict::Skipped };
    if actual == expected {
        Verdict::Matches
    } else if is_updating() {
        fs::write(path, actual).unwrap();
        Verdict::Matches
    } else {
        Verdict::Fails(TextDiff::from_lines(&expected, &actual).unified_diff().header("pinned", "now").to_string())
    }
}

/// Runs the chosen fixtures of a directory, and returns them with what went wrong.
fn verify_all(directory: &str) -> (Vec<PathBuf>, Vec<String>) {
    let only = env::var("SNAPSHOT").unwrap_or_default();
    let name = |path: &Path| format!("{directory}/{}.txt", stem(path));
    let mut paths = files(format!("tests/snapshots/{directory}"), "txt");
    paths.retain(|path| name(path).contains(&only));

    let (queue, verdicts) = (Mutex::new(paths.iter()), Mutex::new(Vec::new()));
    let next = || queue.lock().unwrap().next();
    thread::scope(|scope| {
        for _ in 0..THREADS {
            scope.spawn(|| {
                while let Some(path) = next() {
                    let verdict = panic::catch_unwind(|| verify(path)).unwrap_or_else(|reason| {
                        Verdict::Fails(reason.downcast_ref::<String>().cloned().unwrap_or("it panicked".into()))
                    });
                    verdicts.lock().unwrap().push((name(path), verdict));
                }
            });
        }
    });

    let (mut skipped, mut failures) = (0, Vec::new());
    for (name, verdict) in verdicts.into_inner().unwrap() {
        match verdict {
            Verdict::Matches => {}
            Verdict::Skipped => skipped += 1,
            Verdict::Fails(reason) => failures.push(format!("{name}:\n{reason}")),
        }
    }
    if skipped > 0 {
        say_skipped(&format!("{skipped} fixtures pin the answers of Kubernetes 1.{}", fixture::SERVER_MINOR));
    }
    (paths, failures)
}

#[track_caller]
fn report(mut failures: Vec<String>) {
    failures.sort();
    assert!(failures.is_empty(), "{}\nIf a change is meant, run again with UPDATE_SNAPSHOTS=1.", failures.join("\n"));
}

#[test]
fn every_command_prints_what_is_pinned() {
    report(verify_all("commands").1);
}

#[test]
fn every_code_prints_what_is_pinned_and_what_its_entry_shows() {
    let (fixtures, mut failures) = verify_all("codes");
    failures.extend(fixtures.iter().filter_map(|fixture| codes::verify_entry(fixture).err()));
    report(failures);
}

#[test]
fn every_command_has_a_fixture() {
    let help = plimsoll_test_support::Scratch::new().plimsoll("--help").ok().stdout;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands: Vec<_> = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next()).collect();
    assert!(commands.contains(&"apply"), "{help}");
    for command in commands.into_iter().filter(|command| !command.is_empty()) {
        assert!(repository(&format!("tests/snapshots/commands/{command}.txt")).exists(), "{command} has none");
    }
}
