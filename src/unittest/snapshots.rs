//! The files in `__snapshot__/`, which helm-unittest reads and writes to the same bytes.

use std::collections::BTreeMap;
use std::path::Path;

use plimsoll_core::diagnostic::{Code, Diagnostic, Result, Source, Span, Text};
use plimsoll_core::vfs::Vfs;
use plimsoll_core::yaml::{Node, Value};
use plimsoll_gotemplate::write_pretty;

use super::suite::read_documents;
use super::{CaseResult, CaseStatus};

/// For each test's name, its snapshots by their numbers, which start at 1.
type Snapshots = BTreeMap<Text, BTreeMap<usize, String>>;

#[derive(Default)]
pub struct SnapshotFile {
    stored: Snapshots,
    next: Snapshots,
    /// How many snapshots the tests of each name still need.
    needed: BTreeMap<Text, usize>,
    /// Which test of this run first compared each snapshot, and what it saw. Tests of one name share their snapshots.
    compared: BTreeMap<(Text, usize), (Option<Span>, String)>,
}

pub struct TakenSnapshot {
    text: String,
    /// False if the assertion can pass with another text stored.
    must_match: bool,
}

impl SnapshotFile {
    pub fn read(vfs: &dyn Vfs, path: &Path) -> Result<Self> {
        let documents = if vfs.may_exist(path) { read_documents(&vfs.source(path)?, false)? } else { Vec::new() };
        let damaged = |node: &Node| {
            Diagnostic::error(Code::InvalidSuite, "a snapshot file must map each test's name to numbered texts")
                .at(node.span())
                .help("restore the file, or delete it to take the snapshots anew")
        };
        let mut stored = Snapshots::new();
        for document in &documents {
            for (test, node) in document.as_map().ok_or_else(|| damaged(document))?.iter() {
                let numbered = node.as_map().ok_or_else(|| damaged(node))?.iter();
                let numbered = numbered.map(|(number, text)| Some((number.parse().ok()?, text.as_str()?.to_owned())));
                stored.insert(test.clone(), numbered.collect::<Option<_>>().ok_or_else(|| damaged(node))?);
            }
        }
        Ok(Self { next: stored.clone(), stored, ..Self::default() })
    }

    /// A snapshot that is new is always kept; one that differs only with `updates`.
    /// It fails a test that needs another text than an earlier one of its name, since no file could satisfy both.
    pub fn record(&mut self, test: &mut CaseResult, updates: bool) {
        for (number, TakenSnapshot { text, must_match }) in (1..).zip(&test.snapshots) {
            let key = (test.name.clone(), number);
            if let Some((other, seen)) = self.compared.get(&key) {
                if *must_match && seen != text {
                    let error = Diagnostic::error(Code::InvalidSuite, "two tests of one name take different snapshots")
                        .related(other.as_ref(), "the other test")
                        .help("snapshots are stored by the test's name, so rename one and run again with -u");
                    test.diagnostics.push(error.at(test.span.as_ref()));
                    test.status = CaseStatus::Failed;
                    break;
                }
                continue;
            }
            if *must_match {
                self.compared.insert(key, (test.span.clone(), text.clone()));
            }
            if updates || !self.stored.get(&test.name).is_some_and(|stored| stored.contains_key(&number)) {
                self.next.entry(test.name.clone()).or_default().insert(number, text.clone());
            }
        }
        // A test that was skipped or has failed may not have come to all its snapshots.
        let needed = if test.status == CaseStatus::Passed { test.snapshots.len() } else { usize::MAX };
        let most = self.needed.entry(test.name.clone()).or_default();
        *most = needed.max(*most);
    }

    /// `None` if nothing has changed. `prunes` drops the snapshots that no test takes any more.
    pub fn new_text(mut self, prunes: bool) -> Option<String> {
        if prunes {
            for (test, snapshots) in &mut self.next {
                snapshots.retain(|number, _| self.needed.get(test).is_some_and(|needed| number <= needed));
            }
            self.next.retain(|_, snapshots| !snapshots.is_empty());
        }
        (self.next != self.stored).then(|| write(&self.next))
    }
}

fn write(snapshots: &Snapshots) -> String {
    let numbered =
        |texts: &BTreeMap<usize, String>| Node::map(texts.iter().map(|(n, text)| (n.to_string(), text.as_str())));
    let text = write_pretty(&Node::map(snapshots.iter().map(|(test, texts)| (test.clone(), numbered(texts)))));
    // Our keys are always text, and these have to be numbers. A name over 128 bytes puts the first after a colon.
    let unquote = |line: &str| {
        let (start, rest) = line.split_at_checked(2).filter(|(start, _)| ["  ", ": "].contains(start))?;
        let (number, rest) = rest.strip_prefix('"')?.split_once("\": ")?;
        Some(format!("{start}{}: {rest}", number.parse::<usize>().ok()?))
    };
    text.split_inclusive('\n').map(|line| unquote(line).unwrap_or_else(|| line.to_owned())).collect()
}

/// Takes the snapshots of one test.
pub struct SnapshotTaker<'a> {
    stored: Option<&'a BTreeMap<usize, String>>,
    pub taken: Vec<TakenSnapshot>,
}

impl<'a> SnapshotTaker<'a> {
    pub fn new(file: &'a SnapshotFile, test: &str, updates: bool) -> Self {
        Self { stored: file.stored.get(test).filter(|_| !updates), taken: Vec::new() }
    }

    /// Returns the value as a snapshot, and the stored one if that differs.
    pub fn take(&mut self, value: &Node, must_match: bool) -> (String, Option<&'a str>) {
        let mut value = value.clone();
        value.walk_mut(&mut |node| {
            if let Value::String(text) = &mut node.value {
                *text = text.trim_start_matches('\n').into();
            }
        });
        let text = write_pretty(&value);
        self.taken.push(TakenSnapshot { text: text.clone(), must_match });
        // Older versions of helm-unittest lay the same value out differently.
        let is_same = |stored: &str| {
            stored == text || read_documents(&Source::file("", stored), false).is_ok_and(|read| read == [value.clone()])
        };
        let stored = self.stored.and_then(|stored| stored.get(&self.taken.len())).map(String::as_str);
        let differing = stored.filter(|stored| !is_same(stored));
        (text, differing)
    }
}
