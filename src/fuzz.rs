//! Feeds arbitrary text to the parsers that we wrote. `scripts/fuzz` drives it, and a test replays what it found.

mod files;
mod patch;
mod plan;
mod projects;
mod unittest;

use std::cell::Cell;

use plimsoll_cel as cel;
use plimsoll_cel::{Environment, OldSelf, Program, ResultType};
use plimsoll_core::diagnostic::{Code, Diagnostics, Source};
use plimsoll_core::go::{duration, pattern};
use plimsoll_core::object::{KubeVersion, Quantity, generated};
use plimsoll_core::vfs::InMemory;
use plimsoll_core::yaml;
use plimsoll_core::yaml::Node;
use plimsoll_gotemplate::CachedHost;
use plimsoll_render as render;
use plimsoll_render::package::{Files, Package};
use plimsoll_render::values::{ValuesDialect, ValuesInputs, ValuesTarget};
use plimsoll_render::{RenderContext, Rendered, values};

use crate::unittest::suite::{self, Expectation};

/// Panics if it finds a fault.
type Check = fn(&str);

const TARGETS: [(&str, Check); 8] = [
    ("flags", flags),
    ("yaml", tree),
    ("quantity", quantity),
    ("pattern", pattern),
    ("cel", cel),
    ("template", go_template),
    ("jinja", jinja),
    ("suite", suite),
];

/// `Some` if the input was valid, and so got to the end of its target.
type Reached = Option<()>;
type Reader = fn(&str) -> Reached;

/// The targets whose inputs are too intricate for a fuzzer to find. Each has valid ones, named `seed*`.
const READERS: [(&str, Reader); 6] = [
    ("project", projects::project_file),
    ("helmfile", projects::helmfile),
    ("flux", projects::flux),
    ("patch", patch::patch),
    ("plan", plan::plan),
    ("unittest", unittest::unittest),
];

#[cfg(feature = "fuzz")]
libfuzzer_sys::fuzz_target!(|text: &str| {
    static NAME: std::sync::LazyLock<String> =
        std::sync::LazyLock::new(|| std::env::var("FUZZ_TARGET").unwrap_or_default());
    plimsoll_source::sops::keep_encrypted();
    TARGETS.iter().filter(|(name, _)| *name == *NAME).for_each(|(_, target)| target(text));
    READERS.iter().filter(|(name, _)| *name == *NAME).for_each(|(_, target)| _ = target(text));
});

fn sample_values() -> Node {
    serde_json::json!({"a": [{"b": 1}, "two", 3.5], "c": {"d": "text", "e": null}, "f": true}).into()
}

/// Whatever is reported has a place that can be shown.
fn assert_valid_spans(diagnostics: &Diagnostics) {
    for span in diagnostics.iter().filter_map(|found| Some(found.span.as_ref()?.written())) {
        assert!(span.line() > 0 && span.column() > 0 && span.text().len() == span.range().len());
    }
}

/// A line is an argument. Any text can be set, if it is escaped.
fn flags(text: &str) {
    let lines = || text.lines().map(String::from).collect();
    let escaped: String = text.chars().flat_map(|c| ['\\', c]).collect();
    for dialect in [ValuesDialect::Native, ValuesDialect::Helm] {
        let load = |inputs: ValuesInputs| {
            let mut diagnostics = Diagnostics::new();
            let loaded = values::load(
                &InMemory::default(),
                &plimsoll_source::sops::decrypt,
                &inputs,
                ValuesTarget { dialect, defaults: &sample_values(), schema: None },
                &mut diagnostics,
            );
            assert_valid_spans(&diagnostics);
            loaded.node
        };
        load(ValuesInputs { set: lines(), ..ValuesInputs::default() });
        load(ValuesInputs { set_string: lines(), ..ValuesInputs::default() });
        load(ValuesInputs { set_json: lines(), ..ValuesInputs::default() });
        load(ValuesInputs { set_literal: lines(), ..ValuesInputs::default() });
        let exact = load(ValuesInputs {
            set_string: vec![format!("x={escaped}")],
            set_json: vec![format!("y={}", serde_json::Value::from(text))],
            set_literal: vec![format!("z={text}")],
            ..ValuesInputs::default()
        });
        assert_eq!(["x", "y", "z"].map(|key| exact[key].as_str()), [Some(text); 3]);
    }
}

/// What is written reads back the same: each document, as YAML and as JSON, and the text itself as a key and a value.
fn tree(text: &str) {
    let read = |text: &str| {
        let mut diagnostics = Diagnostics::new();
        let read = yaml::read_file(&Source::file("fuzz", text), yaml::Dialect::Values, &mut diagnostics);
        let documents = diagnostics.accept(read);
        assert_valid_spans(&diagnostics);
        documents
    };
    for document in read(text).unwrap_or_default().into_iter().chain([Node::map([(text, text)])]) {
        let written = [yaml::to_yaml(&document), yaml::to_json(&document)];
        let expected = Some(vec![document]);
        written.iter().for_each(|written| assert_eq!(read(written), expected, "{written}"));
    }
}

fn quantity(text: &str) {
    if let Ok(quantity) = text.parse::<Quantity>() {
        let canonical = quantity.to_string();
        assert_eq!(canonical.parse::<Quantity>().ok().map(|again| again.to_string()), Some(canonical));
        assert_eq!(quantity.plus(&quantity.negated()).signum(), 0);
        assert_eq!(quantity.cmp(&quantity.negated()) as i64, quantity.signum());
    }
    if let Ok(nanoseconds) = duration::parse(text) {
        assert_eq!(duration::parse(&duration::format(nanoseconds)).ok(), Some(nanoseconds));
    }
}

/// The first line is a pattern, and the rest a text. What is valid compiles, and finds what `regex` finds.
fn pattern(input: &str) {
    let (source, text) = input.split_once('\n').unwrap_or((input, input));
    let steps = Cell::new(40_000_usize);
    let pay = |cost| steps.get().checked_sub(cost).map(|left| steps.set(left)).ok_or(());
    let Ok(searcher) = pattern::searcher(source, pay) else { return };
    assert_eq!(searcher.is_ok(), pattern::validate(source).is_ok());
    let Ok(searcher) = searcher else { return };
    let Ok(found) = searcher.find_all(text).collect::<Result<Vec<_>, _>>() else { return };
    assert_ne!(searcher.is_match(text), Ok(found.is_empty()));
    if let Some(reference) = pattern::respell(source).ok().and_then(|spelled| regex::Regex::new(&spelled).ok()) {
        assert_eq!(found, Vec::from_iter(reference.find_iter(text).map(|found| found.range())));
        assert!(searcher.replace_all(text, "${0}").ok().is_none_or(|same| same == text));
    }
}

/// A mistake lies within the expression, and the negation of a condition gives the opposite.
fn cel(text: &str) {
    let server = KubeVersion::NEWEST;
    match cel::compile(
        text,
        Environment { shape: None, old_self: OldSelf::Undeclared, output: ResultType::Bool, server },
    ) {
        Err(error) => assert!(text.get(error.range).is_some()),
        Ok(checked) => {
            checked.estimated_cost(server);
            let negation = Program::dynamic(&format!("!({text}\n)")).map(|negation| negation.holds(&sample_values()));
            if let (Ok(result), Ok(Ok(opposite))) = (checked.program.holds(&sample_values()), negation) {
                assert_ne!(result, opposite);
            }
        }
    }
}

fn rendered(files: &[(&str, &str)], values: &Node, host: &CachedHost) -> (Rendered, Diagnostics) {
    let (mut package, mut diagnostics) = (Files::new("fuzz"), Diagnostics::new());
    files.iter().for_each(|(path, text)| package.insert(*path, text.as_bytes()));
    let context = RenderContext {
        release: "fuzz".into(),
        namespace: "fuzz".into(),
        capabilities: Default::default(),
        is_upgrade: false,
        revision: 1,
        skip_schema: false,
    };
    let package = Package::from_files(package, &mut Default::default(), &mut diagnostics);
    if let Some(Package::Chart(chart)) = &package {
        drop(values::ValueReads::of_given(chart, values).map(|reads| reads.unread(chart, values)));
    }
    let rendered = package.map(|package| render::render(&package, values, &context, host, &mut diagnostics));
    assert_valid_spans(&diagnostics);
    (rendered.unwrap_or_default(), diagnostics)
}

/// As a template, the text prints the same twice. As a value, it survives each encoding.
fn go_template(text: &str) {
    const CHART: (&str, &str) = ("Chart.yaml", "{apiVersion: v2, name: fuzz, version: 1.0.0}");
    const ROUND_TRIPS: &str = r#"{{ $text := .Values.text }}{{ $map := dict "k" $text }}
        {{- eq $text (toYaml $map | printf "%s\n" | fromYaml).k }} {{ eq $text (toJson $map | fromJson).k }}
        {{- " " }}{{ eq $text (toToml $map | fromToml).k }} {{ eq $text (b64enc $text | b64dec) }}"#;
    let host = CachedHost::offline();
    let notes = |template, values: &Node| rendered(&[CHART, ("templates/NOTES.txt", template)], values, &host).0.notes;
    if let Some(printed) = notes(text, &sample_values()) {
        // The second run may find a pattern compiled, and so has steps to spare.
        assert_eq!(notes(text, &sample_values()).unwrap_or(printed.clone()), printed);
        rendered(&[CHART, ("templates/a.yaml", text)], &sample_values(), &host);
    }
    let (round_trips, found) =
        rendered(&[CHART, ("templates/NOTES.txt", ROUND_TRIPS)], &Node::map([("text", text)]), &host);
    // What looks like many aliases costs more steps than a fuzzer is given.
    if !found.iter().any(|error| error.is_limit()) {
        assert_eq!(round_trips.notes.as_deref(), Some("true true true true"));
    }
}

/// As a template, the text never shows the calls that we add to it. As a value, it stays that one string,
/// unless it spells the marker of a generated secret, which is refused.
fn jinja(text: &str) {
    const PACKAGE: (&str, &str) = ("package.yaml", "{apiVersion: plimsoll/v1, name: fuzz, version: 1.0.0}");
    const PRINTS: &str =
        "apiVersion: v1\nkind: A\na: {{ values.text }}\nb: '{{ values.text }}'\nc: |-\n  {{ values.text }}\n";
    let run = |template, values: &Node| {
        rendered(&[PACKAGE, ("templates/a.yaml.j2", template)], values, &CachedHost::offline())
    };
    for found in run(text, &sample_values()).1 {
        assert!(!found.message.contains("|__") || text.contains('_'), "{found}");
    }
    let values = Node::map([("text", text)]);
    let (Rendered { objects, .. }, diagnostics) = run(PRINTS, &values);
    if generated::length(&values["text"]).is_some() {
        return assert!(diagnostics.iter().any(|found| found.code == Code::GeneratedSecret));
    }
    let printed = Vec::from_iter(objects.iter().map(|object| ["a", "b", "c"].map(|key| object.node[key].as_str())));
    assert_eq!(printed, [[Some(text); 3]]);
}

/// A test that may run has something to assert, and its paths can be followed.
fn suite(text: &str) {
    let mut diagnostics = Diagnostics::new();
    for test in suite::parse(&Source::file("a_test.yaml", text), &mut diagnostics).iter().flat_map(|it| &it.tests) {
        assert_valid_spans(&test.mistakes);
        assert!(test.mistakes.has_errors() || !test.assertions.is_empty());
        for assertion in &test.assertions {
            if let Expectation::Value(path, _) | Expectation::Exists(path) = &assertion.expectation {
                path.find(&sample_values()).ok();
            }
        }
    }
    assert_valid_spans(&diagnostics);
}

#[cfg(test)]
mod tests {
    /// The name and the text of each. The fuzzer hands over as much as is UTF-8.
    fn kept_inputs(target: &str) -> impl Iterator<Item = (String, String)> + use<> {
        let kept = std::fs::read_dir(format!("{}/tests/data/fuzz/{target}", env!("CARGO_MANIFEST_DIR"))).unwrap();
        kept.map(Result::unwrap).map(|file| {
            let bytes = std::fs::read(file.path()).unwrap();
            let text = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
            (file.file_name().into_string().unwrap(), text.to_owned())
        })
    }

    #[test]
    fn every_kept_input_passes() {
        for (name, target) in super::TARGETS {
            kept_inputs(name).for_each(|(_, text)| target(&text));
        }
    }

    #[test]
    fn every_kept_file_passes_and_the_seeds_are_valid() {
        for (name, target) in super::READERS {
            for (file, text) in kept_inputs(name) {
                assert!(target(&text).is_some() || !file.starts_with("seed"), "{name}/{file} is not valid");
            }
        }
    }
}
