//! Holds the entries in `src/diagnostic/codes/` to their fixtures and to the source.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use plimsoll_test_support::repository;
use regex::Regex;

use super::{files, is_updating, stem};

const ENTRIES: &str = "src/diagnostic/codes";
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
    let is_headline = |line: &str| ["error", "warning"].iter().any(|it| line.starts_with(&format!("{it}[{code}]: ")));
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

fn text_of(directory: &str, extension: &str) -> String {
    let is_product = |path: &Path| !path.strip_prefix(repository("")).unwrap().to_string_lossy().contains("/tests");
    let tests = Regex::new(r"(?s)#\[cfg\(test\)\]\nmod \w+ \{.*").unwrap();
    let paths = files(directory, extension).into_iter().filter(|path| is_product(path));
    paths.map(|path| tests.replace(&fs::read_to_string(path).unwrap(), "").into_owned()).collect()
}

#[test]
fn the_source_the_entries_and_the_fixtures_have_the_same_codes() {
    let stems = |directory, extension| -> BTreeSet<String> {
        files(directory, extension).iter().map(|path| stem(path).to_owned()).collect()
    };
    let (entries, fixtures) = (stems(ENTRIES, "md"), stems("tests/snapshots/codes", "txt"));
    let unpaired: Vec<_> = entries.symmetric_difference(&fixtures).collect();
    assert!(unpaired.is_empty(), "each of these needs both an entry and a fixture: {unpaired:?}");

    // A code that reaches its diagnostic through a variable is found only once some fixture prints it.
    let raised = r#"Diagnostic::(?:error\(|warning\(|new\(\s*[\w:.]+,)\s*"([a-z-]+)""#;
    let printed = r"(?m)^(?:error|warning)\[([a-z-]+)\]";
    let mut missing = BTreeSet::new();
    for (pattern, text) in [(raised, text_of("src", "rs")), (printed, text_of("tests/snapshots", "txt"))] {
        missing.extend(Regex::new(pattern).unwrap().captures_iter(&text).map(|found| found[1].to_owned()));
    }
    missing.retain(|code| !entries.contains(code));
    assert!(missing.is_empty(), "each of these needs an entry and a fixture: {missing:?}");
}
