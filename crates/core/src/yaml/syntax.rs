//! Writes the message for a syntax error, with the fix for whatever most likely caused it.

use std::sync::Arc;

use granit_parser::{ErrorKind, ScanError};

use super::pasted::retyped;
use super::read::too_deep;
use crate::diagnostic::{Code, Diagnostic, Rewrite, Source, Span};

/// `start` is where the parsed part of the source begins.
pub fn syntax_error(source: &Arc<Source>, start: usize, error: &ScanError) -> Diagnostic {
    let marker = error.marker();
    let offset = marker.byte_offset().or_else(|| source.text().char_indices().nth(marker.index()).map(|(at, _)| at));
    let offset = offset.map_or(source.text().len(), |offset| start + offset);
    let span = source.span(offset..offset + 1);
    let reason = match error.kind() {
        ErrorKind::RecursionLimitExceeded => return too_deep(&span),
        // The parser's words for this quote the text, which may be a secret.
        ErrorKind::UnknownAnchor => "an alias names no anchor".into(),
        _ => error.info(),
    };
    let invalid = |reason: &str| Diagnostic::error(Code::YamlSyntax, format!("invalid YAML: {reason}"));
    match pasted_line(&span) {
        Some((line, reason, help)) => invalid(reason).at(&line).help(help),
        None => {
            let retyped = last_lines(&span).find(has_no_break_space).as_ref().and_then(retyped);
            invalid(&reason).at(&span).help(fix(error.kind(), &span)).correct(retyped.map(Rewrite::guess))
        }
    }
}

/// The line of the error and the one above it: the parser often stops a line late.
fn last_lines(span: &Span) -> impl Iterator<Item = Span> {
    let above = |line: &Span| line.range().start.checked_sub(1).map(|end| span.source().span(end..end).whole_line());
    std::iter::successors(Some(span.whole_line()), above).take(2)
}

/// A line that came along from git, a terminal or a web page, with what it is and what to do.
fn pasted_line(span: &Span) -> Option<(Span, &'static str, &'static str)> {
    last_lines(span).chain([span.source().span(0..0).whole_line()]).find_map(|line| {
        let text = line.text();
        let starts = |openings: &[&str]| openings.iter().any(|opening| text.starts_with(opening));
        let is_rule = !matches!(text.trim(), "" | "-") && text.trim().chars().all(|c| matches!(c, '-' | '–' | '—'));
        let (reason, help) = match () {
            () if starts(&["<<<<<<< ", "=======", ">>>>>>> "]) => {
                ("this is a merge conflict's marker", "keep one side of the conflict, and remove the markers")
            }
            () if starts(&["diff --git ", "--- a/", "+++ ", "@@ -"]) => {
                ("this is a diff of two files", "write the fields as they should be, in YAML")
            }
            () if starts(&["```"]) => ("this line is Markdown", "remove it"),
            () if starts(&["$ ", "cat <<", "kubectl "]) => ("this line is a shell command", "remove it"),
            () if starts(&["<!DOCTYPE", "<!doctype", "<html"]) => ("this is a web page", "download the raw file"),
            () if text.trim_start().starts_with("// ") => ("this is not a comment", "start a comment with `#`"),
            () if is_rule && text.trim_end() != "---" => {
                ("this line does not separate documents", "write exactly `---`, at the start of the line")
            }
            () => return None,
        };
        Some((line, reason, help))
    })
}

fn has_no_break_space(line: &Span) -> bool {
    line.text().contains(":\u{a0}") || line.text().trim_start_matches([' ', '-']).starts_with('\u{a0}')
}

/// A range of versions such as `>=1.2` or `*`, which YAML takes for a block of text or an alias.
fn is_unquoted_range(span: &Span) -> bool {
    let line = span.whole_line();
    let value = line.text().split_once(": ").and_then(|(_, value)| value.split(" #").next()).unwrap_or_default().trim();
    value == "*" || value.strip_prefix('>').is_some_and(|rest| rest.starts_with('=') || rest.contains('.'))
}

/// A line such as `wait:true`, which is one text and no key.
fn lacks_a_space(span: &Span) -> bool {
    let line = span.whole_line();
    let Some((key, value)) = line.text().trim().split_once(':') else { return false };
    !key.is_empty()
        && key.chars().all(char::is_alphanumeric)
        && value.starts_with(char::is_alphanumeric)
        && !value.contains(':')
}

fn fix(kind: &ErrorKind, span: &Span) -> &'static str {
    match kind {
        _ if last_lines(span).any(|line| has_no_break_space(&line)) => {
            "this line or the one above has a no-break space, as text from a web page does; type a space in its place"
        }
        _ if span.whole_line().text().contains("\u{1b}[") => "these are a terminal's colours; save the output without",
        _ if span.whole_line().text().matches('\0').count() > 1 => {
            "this part is UTF-16, as PowerShell's `>>` appends it; save the whole file as UTF-8"
        }
        _ if is_unquoted_range(span) => "put text that starts with `>` or `*` in quotes",
        ErrorKind::TabNotAllowed | ErrorKind::TabInBlockIndentation | ErrorKind::TabInIndentation => {
            "indent with spaces"
        }
        ErrorKind::UnknownAnchor => {
            "put text that starts with `*` in quotes; an alias needs an anchor earlier in its document"
        }
        ErrorKind::UnexpectedCharacter { .. } if span.text().starts_with(char::is_control) => {
            "remove this control character, or write it as an escape in double quotes"
        }
        ErrorKind::UnexpectedCharacter { .. } | ErrorKind::PlainScalarStartsWithDashFlowIndicator => {
            "put the text in quotes"
        }
        ErrorKind::MappingValueNotAllowed => "check this line's indentation, and put text that holds `: ` in quotes",
        ErrorKind::UnclosedQuotedScalar | ErrorKind::UnclosedFlowCollection { .. } => "close it",
        ErrorKind::UnknownQuotedScalarEscape | ErrorKind::InvalidQuotedScalarHexEscape => {
            "write a backslash as `\\\\`, or use single quotes"
        }
        _ if lacks_a_space(span) => "put a space after the colon",
        _ => "check the indentation, the quotes and the brackets here and on the line above",
    }
}
