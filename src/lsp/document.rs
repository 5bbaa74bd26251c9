//! An open document, and the protocol's positions in it: lines and UTF-16 units, from 0.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use lsp_types::{Position, Range, TextDocumentContentChangeEvent, TextEdit, Uri};
use plimsoll_core::diagnostic::Span;
use url::Url;

#[derive(Clone)]
pub struct OpenDocument {
    pub uri: Uri,
    /// With no links in it.
    pub path: PathBuf,
    pub version: i32,
    /// Higher for each later text, of any document.
    pub revision: u64,
    /// As [`plimsoll_core::diagnostic::Source`] has it: with `\n` for each line end, and no byte order mark.
    pub text: String,
    has_crlf: bool,
    has_bom: bool,
}

impl OpenDocument {
    pub fn new(uri: Uri, version: i32, text: &str) -> Self {
        let path = real_path(&path_of(uri.as_str()));
        let (has_crlf, has_bom) = (text.contains("\r\n"), text.starts_with('\u{feff}'));
        let text = with_newlines(text.strip_prefix('\u{feff}').unwrap_or(text));
        Self { uri, path, version, revision: next_revision(), text, has_crlf, has_bom }
    }

    /// The server asks for whole texts, and takes ranges all the same.
    pub fn changed(&self, version: i32, changes: Vec<TextDocumentContentChangeEvent>) -> Self {
        let mut document = Self { version, revision: next_revision(), ..self.clone() };
        for change in changes {
            match change.range {
                Some(range) => {
                    let (start, end) = (document.offset(range.start), document.offset(range.end));
                    document.text.replace_range(start..end.max(start), &with_newlines(&change.text));
                }
                None => document = Self::new(document.uri, version, &change.text),
            }
        }
        document
    }

    pub fn file_name(&self) -> &str {
        self.path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
    }

    /// A position past the end of a line, or of the text, means that end.
    pub fn offset(&self, position: Position) -> usize {
        let start: usize = self.text.split_inclusive('\n').take(position.line as usize).map(str::len).sum();
        let wanted = position.character.saturating_sub(self.mark_on(position.line)) as usize;
        let mut units = 0;
        let before = self.text[start..].chars().take_while(|c| {
            units += c.len_utf16();
            *c != '\n' && units <= wanted
        });
        start + before.map(char::len_utf8).sum::<usize>()
    }

    /// `bytes` are in [`Self::text`].
    pub fn range(&self, bytes: std::ops::Range<usize>) -> Range {
        let position = |offset: usize| {
            let before = &self.text[..self.text.floor_char_boundary(offset)];
            let line = memchr::memchr_iter(b'\n', before.as_bytes()).count() as u32;
            Position::new(line, units(before.rsplit('\n').next().unwrap_or_default()) + self.mark_on(line))
        };
        Range::new(position(bytes.start), position(bytes.end))
    }

    /// The first line of a span in this document.
    pub fn underline(&self, span: &Span) -> Range {
        let Range { start, end } = underline(span);
        let shifted = |it: Position| Position::new(it.line, it.character + self.mark_on(it.line));
        Range::new(shifted(start), shifted(end))
    }

    pub fn edit(&self, bytes: std::ops::Range<usize>, text: &str) -> TextEdit {
        TextEdit::new(self.range(bytes), if self.has_crlf { text.replace('\n', "\r\n") } else { text.into() })
    }

    fn mark_on(&self, line: u32) -> u32 {
        (self.has_bom && line == 0).into()
    }
}

/// The first line of a span in any file.
pub fn underline(span: &Span) -> Range {
    let before = &span.source().text()[span.whole_line().range().start..span.range().start];
    let (line, start) = (span.line() as u32 - 1, units(before));
    let length = units(span.text().lines().next().unwrap_or_default());
    Range::new(Position::new(line, start), Position::new(line, start + length))
}

fn units(text: &str) -> u32 {
    text.encode_utf16().count() as u32
}

fn with_newlines(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

fn next_revision() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// A document that is no file, such as `untitled:1`, gets a path where nothing else is.
pub fn path_of(uri: &str) -> PathBuf {
    let file = Url::parse(uri).ok().filter(|url| url.scheme() == "file").and_then(|url| url.to_file_path().ok());
    file.unwrap_or_else(|| Path::new("/unsaved").join(uri.replace('/', "_")))
}

pub fn uri_of(path: &Path) -> Option<Uri> {
    // `Url` leaves these as they are, and a URI may not have them.
    let escaped = |text: String, c: char| text.replace(c, &format!("%{:02X}", c as u32));
    "[]|^".chars().fold(Url::from_file_path(path).ok()?.into(), escaped).parse().ok()
}

/// The path with no links in the part of it that exists.
pub fn real_path(path: &Path) -> PathBuf {
    let resolve = |above: &Path| {
        let (real, below) = (above.canonicalize().ok()?, path.strip_prefix(above).ok()?);
        Some(if below.as_os_str().is_empty() { real } else { real.join(below) })
    };
    path.ancestors().find_map(resolve).unwrap_or_else(|| path.to_owned())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_position_leads_back_to_its_offset(text in "\u{feff}?[aé😀\r\n ]{0,20}", line in 0..9u32, column in 0..30u32) {
            let document = OpenDocument::new("untitled:1".parse().unwrap(), 1, &text);
            let offset = document.offset(Position::new(line, column));
            prop_assert!(document.text.is_char_boundary(offset));
            prop_assert_eq!(document.offset(document.range(offset..offset).start), offset);
        }
    }

    #[test]
    fn any_file_name_has_a_uri() {
        let path = Path::new("/a b/[é]%20#?|^{}\\\"<>`.yaml");
        assert_eq!(path_of(uri_of(path).unwrap().as_str()), path);
    }
}
