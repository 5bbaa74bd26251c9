//! Finds text that is valid YAML but does not mean what it looks like, as pasting from a page or a chat leaves it.

use super::Node;
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Rewrite, Source, SourceKind, Span, TextEdit};

const CODE: Code = Code::PastedText;

/// In a key it is an error. In a value it could be meant, and is a warning.
pub fn check(file: &Source, documents: &[Node], diagnostics: &mut Diagnostics) {
    // A template's output has lost the quotes that its values had.
    if file.kind() == SourceKind::Generated || (file.text().is_ascii() && !file.text().trim_start().starts_with('{')) {
        return;
    }
    for document in documents {
        document.walk(&mut |path, node| {
            let keys = node.as_map().into_iter().flat_map(|map| map.entries());
            diagnostics.extend(keys.filter_map(|entry| check_key(entry.key_span.as_ref()?)));
            // A CRD's prose is its author's, and may hold anything.
            let is_prose = path.last_key() == Some("description");
            if node.as_str().is_some() && !is_prose {
                diagnostics.extend(node.span().and_then(|span| check_value(span, node)));
            }
        });
    }
}

fn check_key(span: &Span) -> Option<Diagnostic> {
    let (message, help) = match span.text() {
        text if text.starts_with("//") && text.contains('\n') => {
            ("JSON has no comments, so this is read as part of a key", "remove it, or start it with `#`")
        }
        text => misleading_edges(text)?,
    };
    Some(Diagnostic::error(CODE, message).at(span).help(help).correct(retyped(span).map(Rewrite::sure)))
}

fn check_value(span: &Span, node: &Node) -> Option<Diagnostic> {
    let (message, help) = misreading(node.as_str()?).filter(|_| is_unquoted(span))?;
    let edit = TextEdit { span: span.clone(), text: node.to_string() };
    let quoted = Rewrite::Characters { title: "put the value in quotes", edit };
    let warning = Diagnostic::warning(CODE, message).at(span).help(format!("{help}, or put the text in quotes"));
    Some(warning.correct(retyped(span).into_iter().chain([quoted]).map(Rewrite::guess)))
}

/// The text with the characters that a keyboard has in place of those that only look like them.
pub(super) fn retyped(span: &Span) -> Option<Rewrite> {
    let plain = |(at, c): (usize, char)| match c {
        '\u{200b}' | '\u{200e}' | '\u{feff}' => String::new(),
        '\u{a0}' | '\u{2002}' | '\u{2003}' | '\u{202f}' | '\u{3000}' => " ".into(),
        '“' | '”' | '„' => "\"".into(),
        '‘' | '’' => "'".into(),
        '–' | '—' | '•' if at == 0 => "-".into(),
        '：' => ": ".into(),
        c => c.into(),
    };
    let text: String = span.text().char_indices().map(plain).collect();
    let edit = (text != span.text()).then(|| TextEdit { span: span.clone(), text })?;
    Some(Rewrite::Characters { title: "retype it with plain characters", edit })
}

/// How a text would mislead without quotes, and what its author may have meant to type.
pub fn misreading(text: &str) -> Option<(&'static str, &'static str)> {
    if text.is_ascii() {
        return None;
    }
    let after_word = text.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "._/-".contains(c));
    if after_word.starts_with(":\u{a0}") || text.starts_with("-\u{a0}") {
        Some(("a no-break space makes this one text, not a key or an item", "type a space in its place"))
    } else if after_word.starts_with('：') && after_word != text {
        Some(("a full-width colon makes this one text, not a key", "type `: ` in its place"))
    } else {
        misleading_edges(text)
    }
}

/// In quotes or in a block, text is surely text. A block's span starts on the line after its `|` or `>`.
fn is_unquoted(span: &Span) -> bool {
    let before = span.source().text()[..span.range().start].trim_end();
    let is_first_on_its_line = before.len() < span.whole_line().range().start;
    let line_before = is_first_on_its_line.then(|| before.rsplit('\n').next()).flatten();
    let last_word = line_before.and_then(|line| line.split(" #").next()?.split_whitespace().next_back());
    !span.text().starts_with(['"', '\'']) && !last_word.is_some_and(|word| word.starts_with(['|', '>']))
}

fn misleading_edges(text: &str) -> Option<(&'static str, &'static str)> {
    const INVISIBLE: [char; 8] =
        ['\u{a0}', '\u{2002}', '\u{2003}', '\u{200b}', '\u{200e}', '\u{202f}', '\u{3000}', '\u{feff}'];
    const CURLY: [char; 5] = ['“', '”', '„', '‘', '’'];
    if text.starts_with(INVISIBLE) || text.ends_with(INVISIBLE) {
        Some(("this starts or ends with an invisible character, such as a no-break space", "retype the blank there"))
    } else if text.starts_with(CURLY) && text.ends_with(CURLY) {
        Some(("curly quotes do not quote, so they become part of the text", "type straight quotes in their place"))
    } else if text.starts_with("– ") || text.starts_with("— ") || text.starts_with("• ") {
        Some(("only a hyphen starts an item of a list", "type `- ` in its place"))
    } else {
        None
    }
}
