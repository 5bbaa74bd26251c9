//! Compares documents with what an assertion expects. A failure says both.

mod value;

use std::collections::HashSet;
use std::ptr;

use plimsoll_core::diagnostic::{Code, Diagnostic, Result, count};
use plimsoll_core::go::pattern;
use plimsoll_core::masking::secret_values;
use plimsoll_core::yaml::{self, Node};
use similar::TextDiff;

use super::case::Case;
use super::render::TestOutput;
use super::select::{SelectedDocuments, failed};
use super::snapshots::SnapshotTaker;
use super::suite::{Assertion, Expectation, ValueTest};

/// Two longer texts are shown as a diff, and one is cut short.
const MOST_LINES_COMPARED: usize = 12;
const MOST_LINES_SHOWN: usize = 60;
const DIFF_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(1);

/// The first failure, though every snapshot is still taken.
pub fn documents(
    assertion: &Assertion,
    selected: &[SelectedDocuments<'_>],
    snapshots: &mut SnapshotTaker<'_>,
    shows_secrets: bool,
) -> Result<()> {
    let nothing = [SelectedDocuments { template: "the suite's templates", total: 0, documents: Vec::new() }];
    let mut verifier = Verifier { is_negated: assertion.is_negated, shows_secrets, snapshots, first: None };
    for template in if selected.is_empty() { &nothing[..] } else { selected } {
        verifier.template(&assertion.expectation, template);
    }
    verifier.first.map_or(Ok(()), Err)
}

/// A warning if the path finds nothing only because it splits a key at its dots. A negated assertion then always passes.
pub fn split_key(assertion: &Assertion, selected: &[SelectedDocuments<'_>]) -> Option<Diagnostic> {
    let (Expectation::Value(path, _) | Expectation::Exists(path)) = &assertion.expectation else { return None };
    let key = selected.iter().flat_map(|it| &it.documents).find_map(|(_, document)| path.split_key(document))?;
    let warning = Diagnostic::warning(Code::InvalidSuite, format!("the path misses the key {key}, which has dots"));
    Some(warning.at(assertion.span.as_ref()).help(format!("write it as [\"{key}\"], with no dot before it")))
}

/// `failedTemplate`, with its message or its pattern.
pub fn failure(
    case: &Case<'_>,
    assertion: &Assertion,
    (message, pattern): (Option<&str>, Option<&str>),
    output: &TestOutput,
) -> Result<()> {
    let not = if assertion.is_negated { "not " } else { "" };
    let expected = match (message, pattern) {
        (Some(message), _) => format!("{not}the error {}", show(&message.into())),
        (_, Some(pattern)) => format!("{not}an error that matches {pattern}"),
        _ => format!("{not}an error"),
    };
    let failure = match output {
        // Succeeding is what a misspelt template would do, too.
        TestOutput::Documents(documents) if assertion.is_negated => return case.select(assertion, documents).map(drop),
        TestOutput::Documents(_) => {
            return Err(contrast(failed("the templates do not fail".into()), &expected, "no error"));
        }
        TestOutput::Failure(failure) => failure,
    };
    let actual = failure.message.as_str();
    // Of an error with several lines, helm-unittest compares all but the first.
    let forms = [Some(actual), actual.split_once('\n').map(|(_, rest)| rest)].into_iter().flatten();
    let is_expected = match (message, pattern) {
        (Some(message), _) => {
            with_and_without_place(message).any(|it| forms.clone().any(|form| form.trim() == it.trim()))
        }
        (_, Some(text)) => with_and_without_place(text).any(|text| {
            actual.contains(text) || pattern::compile(text).is_ok_and(|it| forms.clone().any(|form| it.is_match(form)))
        }),
        _ => true,
    };
    let other = failure.template.as_ref().filter(|template| !case.is_about(assertion, template));
    let problem = match other {
        _ if failure.errors.iter().any(Diagnostic::is_limit) => "the render reaches a limit".into(),
        Some(template) => format!("it is {template} that fails"),
        None if is_expected != assertion.is_negated => return Ok(()),
        None if assertion.is_negated => "the templates fail".into(),
        None => "the templates fail with another error".into(),
    };
    let place = failure.errors.first().and_then(|error| error.span.as_ref());
    Err(contrast(failed(problem).related(place, "the error is here"), &expected, actual))
}

/// Go starts its own errors with `executing "NAME" at <ACTION>: `, which we do not keep.
fn with_and_without_place(expected: &str) -> impl Iterator<Item = &str> {
    let rest = expected.rsplit_once(">: ").filter(|(place, rest)| place.contains("at <") && !rest.trim().is_empty());
    [expected].into_iter().chain(rest.map(|(_, rest)| rest))
}

struct Verifier<'a, 's> {
    is_negated: bool,
    shows_secrets: bool,
    snapshots: &'a mut SnapshotTaker<'s>,
    first: Option<Diagnostic>,
}

impl Verifier<'_, '_> {
    fn fail(&mut self, failure: impl FnOnce() -> Diagnostic) {
        self.first.get_or_insert_with(failure);
    }

    /// Fails unless `holds` is what the assertion wants.
    fn require(&mut self, holds: bool, subject: &str, expected: &str, actual: impl FnOnce() -> String) {
        let not = if self.is_negated { "not " } else { "" };
        if holds == self.is_negated {
            self.fail(|| contrast(unexpected(subject), &format!("{not}{expected}"), &actual()));
        }
    }

    fn template(&mut self, expectation: &Expectation, selected: &SelectedDocuments<'_>) {
        let SelectedDocuments { template, total, documents } = selected;
        let output = format!("the output of {template}");
        match expectation {
            Expectation::DocumentCount { count: wanted, only_selected } => {
                let actual = if *only_selected { documents.len() } else { *total };
                self.require(actual == *wanted, &output, &count(*wanted, "document"), || count(actual, "document"));
            }
            Expectation::Document { fields, any } => {
                let fits = |(_, document): &(usize, &Node)| {
                    fields.iter().all(|(key, text)| identity(document, key) == text.as_str())
                };
                let holds =
                    if *any { documents.iter().any(fits) } else { !documents.is_empty() && documents.iter().all(fits) };
                let wanted = Vec::from_iter(fields.iter().map(|(key, text)| format!("{key} {text}"))).join(", ");
                let actual = || {
                    let describe = |(_, document): &(usize, &Node)| {
                        Vec::from_iter(fields.iter().map(|(key, _)| format!("{key} {}", identity(document, key))))
                            .join(", ")
                    };
                    if documents.is_empty() {
                        "no document".into()
                    } else {
                        Vec::from_iter(documents.iter().map(describe)).join("\n")
                    }
                };
                self.require(
                    holds,
                    &output,
                    &format!("{} with {wanted}", if *any { "a document" } else { "every document" }),
                    actual,
                );
            }
            // There is nothing to take a snapshot of, which is how a suite covers templates that are turned off.
            Expectation::Value(_, ValueTest::Snapshot { .. }) | Expectation::Text(ValueTest::Snapshot { .. })
                if documents.is_empty() => {}
            _ if documents.is_empty() => self.require(false, &output, "a document", || "no document".into()),
            _ => {
                for (index, document) in documents {
                    let place =
                        if *total > 1 { format!("document {index} of {template}") } else { template.to_string() };
                    let may_quote = self.first.is_some() || self.shows_secrets;
                    if let Err(problem) = self.document(expectation, document, &place) {
                        self.fail(|| failed(problem));
                    }
                    // Masking by text would miss a short value, a file's lines, and what a snapshot held before.
                    if let Some(failure) =
                        self.first.as_mut().filter(|_| !may_quote && sees_a_secret(expectation, document))
                    {
                        failure.related.clear();
                        failure.notes = vec!["it holds the values of a Secret, which only --show-secrets shows".into()];
                    }
                }
            }
        }
    }

    fn document(&mut self, expectation: &Expectation, document: &Node, place: &str) -> Result<(), String> {
        match expectation {
            Expectation::Value(path, test) => {
                let found = path.find(document)?;
                let is_whole = matches!(&found[..], [only] if ptr::eq(&**only, document));
                let subject = if is_whole { place.to_owned() } else { format!("{path} in {place}") };
                if found.is_empty() {
                    self.require(false, &subject, &test.describe(), || "nothing is at this path".into());
                }
                found.iter().for_each(|value| self.value(test, value, &subject));
            }
            Expectation::Text(test) => {
                let text = document["raw"].as_str().map_or_else(|| yaml::to_yaml(document), String::from);
                self.value(test, &value::tidy(&text).into(), &format!("the text of {place}"));
            }
            Expectation::Exists(path) => {
                let found = path.find(document)?;
                let actual = || found.first().map_or("nothing is at this path".into(), |value| show(value));
                self.require(!found.is_empty(), &format!("{path} in {place}"), "present", actual);
            }
            Expectation::SameLength(paths, wanted) => {
                let mut lengths = Vec::new();
                for path in paths {
                    lengths.push(path.find(document)?.last().and_then(|list| Some(list.as_list()?.len())));
                }
                let first = wanted.or(lengths.first().copied().flatten());
                let describe = |length: &Option<usize>| length.map_or("no list".into(), |n| count(n, "item"));
                let actual = || {
                    Vec::from_iter(paths.iter().zip(&lengths).map(|(path, n)| format!("{path}: {}", describe(n))))
                        .join("\n")
                };
                let expected =
                    wanted.map_or("lists of one length".into(), |n| format!("lists of {}", count(n, "item")));
                self.require(
                    first.is_some() && lengths.iter().all(|length| *length == first),
                    place,
                    &expected,
                    actual,
                );
            }
            Expectation::DocumentCount { .. } | Expectation::Document { .. } | Expectation::Failure { .. } => {
                return Err("this assertion is not about one document".into());
            }
        }
        Ok(())
    }

    fn value(&mut self, test: &ValueTest, value: &Node, subject: &str) {
        let failure = || unexpected(subject).related(value.span(), "the value comes from here");
        let not = if self.is_negated { "not " } else { "" };
        let ValueTest::Snapshot { matching, not_matching } = test else {
            let (holds, actual) = test.apply(value);
            if holds != Ok(!self.is_negated) {
                let expected = holds.map_or_else(String::from, |_| format!("{not}{}", test.describe()));
                self.fail(|| contrast(failure(), &expected, &show(&actual)));
            }
            return;
        };
        let has_pattern = matching.is_some() || not_matching.is_some();
        let (text, stored) = self.snapshots.take(value, !has_pattern && !self.is_negated);
        if has_pattern {
            let missing =
                matching.iter().find(|it| !it.compiled.is_match(&text)).map(|it| format!("a match for {}", it.text));
            let present = not_matching
                .iter()
                .find(|it| it.compiled.is_match(&text))
                .map(|it| format!("no match for {}", it.text));
            let broken = missing.or(present);
            self.require(broken.is_none(), subject, broken.as_deref().unwrap_or("what the patterns describe"), || text);
        } else if let Some(stored) = stored.filter(|_| !self.is_negated) {
            self.fail(|| contrast(failure(), stored, &text).help("if the change is meant, run again with -u"));
        } else {
            self.require(stored.is_none(), subject, "the snapshot", || text);
        }
    }
}

/// Whether what an assertion looks at is one of a Secret's values, or has one in it.
fn sees_a_secret(expectation: &Expectation, document: &Node) -> bool {
    let secrets = HashSet::<_>::from_iter(secret_values(document).into_iter().map(|(_, value)| ptr::from_ref(value)));
    let (Expectation::Value(path, _) | Expectation::Exists(path)) = expectation else {
        return matches!(expectation, Expectation::Text(_)) && !secrets.is_empty();
    };
    let mut sees = false;
    for found in path.find(document).unwrap_or_default() {
        found.walk(&mut |_, node| sees |= secrets.contains(&ptr::from_ref(node)));
    }
    sees
}

fn unexpected(subject: &str) -> Diagnostic {
    failed(format!("{subject} is not as expected"))
}

fn identity<'a>(document: &'a Node, key: &str) -> &'a str {
    let holder = if key.starts_with("name") { &document["metadata"] } else { document };
    holder[key].as_str().unwrap_or("(none)")
}

fn show(value: &Node) -> String {
    // A file in a ConfigMap keeps its lines, so that two of them can be compared.
    if value.as_str().is_some_and(|text| text.trim().contains('\n')) {
        let item = yaml::to_yaml_for_reading(&vec![value.clone()].into());
        return item.trim_start_matches("- ").trim_end().to_owned();
    }
    let mut value = value.clone();
    value.sort_keys();
    yaml::to_yaml_for_reading(&value).trim_end().to_owned()
}

/// Adds what was expected and what was found.
fn contrast(failure: Diagnostic, expected: &str, actual: &str) -> Diagnostic {
    let (expected, actual) = (expected.trim_end(), actual.trim_end());
    let lines = [expected, actual].map(|text| text.lines().count());
    if lines.iter().all(|lines| *lines > MOST_LINES_COMPARED) {
        let (expected, actual) = (format!("{expected}\n"), format!("{actual}\n"));
        let diff = TextDiff::configure().timeout(DIFF_TIMEOUT).diff_lines(expected.as_str(), actual.as_str());
        return failure
            .note(cut_short(&diff.unified_diff().context_radius(2).header("expected", "actual").to_string()));
    }
    let note = |heading: &str, text: &str| match text.contains('\n') {
        true => format!("{heading}:\n  {}", cut_short(text).replace('\n', "\n  ")),
        false => format!("{heading}: {text}"),
    };
    failure.note(note("expected", expected)).note(note("actual", actual))
}

fn cut_short(text: &str) -> String {
    let more = text.lines().count().saturating_sub(MOST_LINES_SHOWN);
    let shown = Vec::from_iter(text.lines().take(MOST_LINES_SHOWN)).join("\n");
    if more > 0 { format!("{shown}\n... and {}", count(more, "more line")) } else { shown }
}
