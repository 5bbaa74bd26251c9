//! Repairs text that kubectl and Helm read although it is not valid YAML, so that we read it as they do.
//!
//! A repair belongs here only if their parser, go-yaml, accepts the text. It runs only after a syntax error, and it
//! keeps the length of the text or says what it added, so that every position stays right.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use granit_parser::{ErrorKind, Event, ScanError};
use serde_json::value::RawValue;

use super::events::parser;
use super::read::MAX_NODES;
use crate::diagnostic::{Code, Diagnostic, Source, Span};

/// Stands for a lone `-` in brackets, which the reader then puts back.
pub const DASH: &str = "x";
/// Each repair reads the text again.
const MAX_REPAIRS: usize = 32;
const MAX_BYTES_READ: usize = 64 << 20;

pub struct RepairedText {
    pub text: String,
    /// Where `text` has a byte that the original lacks, in order.
    pub added: Vec<usize>,
}

/// The repaired text, if that makes it valid and go-yaml would have read it the same way.
pub fn repair(text: &str, error: &Diagnostic) -> Option<RepairedText> {
    if error.code != Code::YamlSyntax {
        return None;
    }
    let mut colons = colons_after_aliases(text);
    if !colons.is_empty() {
        // Some are in quotes, blocks or comments, and only the parser can tell which.
        let trial = with_spaces(text, &colons)?;
        let aliases =
            parser(&trial.text).map_while(Result::ok).filter(|(event, _)| matches!(event, Event::Alias { .. }));
        let ends: HashSet<usize> = aliases.filter_map(|(_, span)| Some(span.byte_range()?.end)).collect();
        let mut spaces = trial.added.iter();
        colons.retain(|_| spaces.next().is_some_and(|space| ends.contains(space)));
    }
    with_spaces(text, &colons)
}

/// go-yaml ends an alias at a colon, so `*name: value` has an alias as its key. In YAML the colon is part of the name.
fn colons_after_aliases(text: &str) -> Vec<usize> {
    let colon = |(star, _): (usize, &str)| {
        let name = &text[star + 1..];
        let rest = name.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-'));
        let is_key = rest.strip_prefix(':').is_some_and(|value| value.chars().next().is_none_or(char::is_whitespace));
        (is_key && rest.len() < name.len()).then_some(text.len() - rest.len())
    };
    text.match_indices('*').filter_map(colon).collect()
}

/// With a space before each of `places`, and the other repairs.
fn with_spaces(text: &str, places: &[usize]) -> Option<RepairedText> {
    let (mut spaced, mut added, mut start) = (String::new(), Vec::new(), 0);
    for &place in places {
        spaced.push_str(&text[start..place]);
        added.push(spaced.len());
        spaced.push(' ');
        start = place;
    }
    spaced.push_str(&text[start..]);
    Some(RepairedText { text: repair_in_place(spaced)?, added })
}

fn repair_in_place(mut text: String) -> Option<String> {
    let mut tabs = Vec::<Range<usize>>::new();
    for _ in 0..MAX_REPAIRS.min(MAX_BYTES_READ / text.len().max(1)) {
        let error = match flow_collections(&text) {
            // Outside brackets, go-yaml refuses a tab in the indentation too.
            Ok(flows) => {
                return tabs
                    .iter()
                    .all(|tab| flows.iter().any(|flow| flow.start < tab.start && tab.end < flow.end))
                    .then_some(text);
            }
            Err(error) => error,
        };
        let (before, after) = text.split_at_checked(error.marker().byte_offset()?)?;
        let at = before.len();
        let blank = match error.kind() {
            // go-yaml needs no space before a comment here: `a: "b"# comment`. Charts print this when `{{-` removes the
            // line break before a comment.
            ErrorKind::CommentNotSeparated if after.starts_with('#') => {
                at..at + after.find('\n').unwrap_or(after.len())
            }
            // go-yaml accepts a `|` or `>` on the line below its key, at the same indentation. Charts print this when
            // `toYaml` and `nindent` are given a string of several lines.
            ErrorKind::SimpleKeyExpected if after.starts_with(['|', '>']) && before.trim_end().ends_with(':') => {
                before.trim_end().len()..at
            }
            // go-yaml accepts tabs as indentation inside brackets, as in JSON that is pasted into a manifest.
            ErrorKind::TabNotAllowed | ErrorKind::TabInBlockIndentation | ErrorKind::TabInIndentation => {
                let start = before.rfind('\n').map_or(0, |newline| newline + 1);
                tabs.push(untab(&mut text, start)?);
                continue;
            }
            // go-yaml reads `\'` in double quotes as an apostrophe. YAML has no such escape.
            ErrorKind::UnknownQuotedScalarEscape => {
                let unescaped = unescape_apostrophes(after)?;
                text.replace_range(at..at + unescaped.len(), &unescaped);
                continue;
            }
            // go-yaml reads a lone dash in brackets as text, as in `args: [apply, -f, -]`.
            ErrorKind::PlainScalarStartsWithDashFlowIndicator if after.starts_with('-') => {
                text.replace_range(at..=at, DASH);
                continue;
            }
            _ => return None,
        };
        let spaces = Some(" ".repeat(blank.len())).filter(|spaces| text[blank.clone()] != *spaces)?;
        text.replace_range(blank, &spaces);
    }
    None
}

/// The double-quoted scalar that starts `text`, with `'` for each `\'`, and then a space for each byte saved.
fn unescape_apostrophes(text: &str) -> Option<String> {
    let (mut chars, mut scalar, mut saved) = (text.strip_prefix('"')?.chars(), String::from('"'), 0);
    loop {
        match chars.next()? {
            '"' => return (saved > 0).then(|| format!("{scalar}\"{}", " ".repeat(saved))),
            '\\' if chars.as_str().starts_with('\'') => saved += 1,
            '\\' => scalar.extend(['\\', chars.next()?]),
            c => scalar.push(c),
        }
    }
}

/// The objects of a file that holds several in JSON with no `---` between them. `jq` prints such files, and kubectl
/// reads them.
pub fn json_stream(file: &Arc<Source>) -> Option<Vec<Span>> {
    let mut values = serde_json::Deserializer::from_str(file.text()).into_iter::<&RawValue>();
    let mut spans = Vec::new();
    while let Some(value) = values.next().filter(|_| spans.len() <= MAX_NODES) {
        let object = value.ok().map(RawValue::get).filter(|json| json.starts_with('{'))?;
        spans.push(file.span(values.byte_offset() - object.len()..values.byte_offset()));
    }
    (spans.len() > 1).then_some(spans)
}

/// Turns the tabs that indent a run of lines into spaces. Returns the range from the first to the last of them.
fn untab(text: &mut String, start: usize) -> Option<Range<usize>> {
    let (mut lines, mut end) = (String::new(), None);
    for line in text[start..].split_inclusive('\n') {
        let (indentation, rest) = line.split_at(line.len() - line.trim_start_matches([' ', '\t']).len());
        let Some(tab) = indentation.rfind('\t') else { break };
        end = Some(start + lines.len() + tab);
        lines.extend([&indentation.replace('\t', " "), rest]);
    }
    text.replace_range(start..start + lines.len(), &lines);
    Some(start..end?)
}

fn flow_collections(text: &str) -> Result<Vec<Range<usize>>, ScanError> {
    let (mut open, mut flows) = (Vec::new(), Vec::new());
    for event in parser(text) {
        let (event, span) = event?;
        let range = span.byte_range().unwrap_or_default();
        match event {
            Event::MappingStart { .. } | Event::SequenceStart { .. } => open.push(range),
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => {
                let start = open.pop().filter(|start| matches!(text.get(start.clone()), Some("{" | "[")));
                flows.extend(start.map(|start| start.start..range.end));
            }
            _ => {}
        }
    }
    Ok(flows)
}

#[cfg(test)]
mod tests {
    use crate::diagnostic::{Diagnostics, Source};
    use crate::yaml::{Dialect, parse, read};

    #[test]
    fn what_go_accepts_is_read() {
        for (text, meaning) in [
            ("a: \"b\"#é\nc: [d]# e\nf: |# g\n  h\n", "{a: b, c: [d], f: \"h\\n\"}"),
            ("a:\n  b:\n  |-\n    c\n  d: e\n", "{a: {b: c, d: e}}"),
            ("a:\n  b: {\n\t\"c\": [\n\t\t1]\n}\n", "{a: {b: {c: [1]}}}"),
            ("a: [-, x, {b: -}, -]\n", "{a: ['-', x, {b: '-'}, '-']}"),
            (r#"{"a\'s": "\'b\\' \"c\'", d: e}"#, r#"{"a's": "'b\\' \"c'", d: e}"#),
            (
                "a: &k b\nc:\n  *k: 1\n  d: {*k: '*k: e'}\n*k:\n- *k : |\n    *k: f\n",
                "{a: b, c: {b: 1, d: {b: '*k: e'}}, b: [b: \"*k: f\\n\"]}",
            ),
        ] {
            assert_eq!(parse(text), parse(meaning), "{text}");
        }
    }

    #[test]
    fn positions_after_an_alias_key_are_those_of_the_file() {
        let document = parse("a: &k b\nc: {*k: first}\n*k: [-]\nd: last\n");
        assert_eq!(document["c"]["b"].span().unwrap().text(), "first");
        assert_eq!(document["b"], parse("['-']"));
        assert_eq!(document["d"].span().unwrap().text(), "last");
    }

    #[test]
    fn a_tab_that_indents_a_block_is_still_refused_where_it_is() {
        let source = Source::file("f", "a:\n\tb: 1\n");
        let error = read(&source, Dialect::Manifest, &mut Diagnostics::new()).unwrap_err();
        assert_eq!(error.span.as_ref().unwrap().line(), 2);
    }
}
