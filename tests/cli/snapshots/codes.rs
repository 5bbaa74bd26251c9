//! Holds the entries in `crates/core/src/diagnostic/codes/` to their fixtures and to the source.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use plimsoll_core::diagnostic::Code;
use plimsoll_test_support::repository;
use regex::Regex;

use super::{files, is_updating, stem};

const ENTRIES: &str = "crates/core/src/diagnostic/codes";
const EXAMPLE_LINES: usize = 10;

/// A sentence, the example, and a paragraph each for the cause and the cure.
static ENTRY: LazyLock<Regex> = LazyLock::new(|| {
    let paragraph = r"(?:.+\n)+";
    let example = r"\*\*Example\.\*\*\n\n```text\n((?:.+\n)*)```\n";
    Regex::new(&format!(r"\A.+\.\n\n{example}\n\*\*Cause\.\*\* {paragraph}\n\*\*Cure\.\*\* {paragraph}\z")).unwrap()
});

/// The fixture must show its code, and every line of the entry's example.
pub fn verify_entry(fixture: &Path) -> Result<(), String> {
    let (code, pinned) = (stem(fixture), fs::read_to_string(fixture).unwrap());
    let is_headline =
        |line: &str| ["error", "warning", "note"].iter().any(|it| line.starts_with(&format!("{it}[{code}]: ")));
    let printed: Vec<_> = pinned.lines().skip_while(|line| !is_headline(line)).collect();
    if printed.is_empty() {
        return Err(format!("codes/{code}.txt does not show its code"));
    }

    let name = format!("{ENTRIES}/{code}.md");
    let mut entry = fs::read_to_string(repository(&name)).map_err(|error| format!("{name}: {error}"))?;
    let parts = ENTRY.captures(&entry).ok_or(format!("{name} is not laid out as the other entries are"))?;
    let example = parts.get(1).unwrap();
    if is_headline(example.as_str()) && example.as_str().lines().all(|line| printed.contains(&line)) {
        return Ok(());
    }
    if !is_updating() {
        return Err(format!("the example in {name} is not what its fixture prints"));
    }
    entry.replace_range(example.range(), &first_diagnostic(&printed));
    fs::write(repository(&name), entry).unwrap();
    Ok(())
}

/// A long one loses its empty gutter lines first, and then its end.
fn first_diagnostic(printed: &[&str]) -> String {
    let is_gutter = |line: &&str| line.trim() == "|";
    let continues = |line: &&&str| line.starts_with(|c: char| c == ' ' || c == '.' || c.is_ascii_digit());
    let mut lines: Vec<&str> = printed[..1].iter().chain(printed[1..].iter().take_while(continues)).copied().collect();
    if lines.len() > EXAMPLE_LINES {
        lines.retain(|line| !is_gutter(line));
        lines.truncate(EXAMPLE_LINES);
    }
    lines.join("\n") + "\n"
}

#[test]
fn the_codes_the_entries_and_the_fixtures_are_the_same() {
    let stems = |directory, extension| -> BTreeSet<String> {
        files(directory, extension).iter().map(|path| stem(path).to_owned()).collect()
    };
    let codes: BTreeSet<_> = Code::ALL.iter().map(Code::to_string).collect();
    assert_eq!(codes, stems(ENTRIES, "md"));
    assert_eq!(codes, stems("tests/snapshots/codes", "txt"));
}
