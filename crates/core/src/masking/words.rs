//! Masks single words in the text of a diagnostic.

use super::MASK;
use crate::diagnostic::{Details, Diagnostic};

/// Everything in a diagnostic that is prose.
pub fn texts_of(diagnostic: &mut Diagnostic) -> impl Iterator<Item = &mut String> {
    let Details { message, label, help, notes, related, .. } = &mut **diagnostic;
    [message].into_iter().chain(label).chain(help).chain(notes).chain(related.iter_mut().map(|(_, label)| label))
}

/// Masks the words for which `is_secret` holds. It is also told whether a word stands between quotes.
pub fn mask_words(text: &str, mut is_secret: impl FnMut(&str, bool) -> bool) -> String {
    let is_gap = |c: char| c.is_whitespace() || "\"'`,;()[]{}".contains(c);
    let (mut masked, mut quote) = (String::new(), None);
    for piece in text.split_inclusive(is_gap) {
        let word = piece.trim_end_matches(is_gap).trim_end_matches(['.', ':']);
        masked += if !word.is_empty() && is_secret(word, quote.is_some()) { MASK } else { word };
        masked += &piece[word.len()..];
        match piece.chars().next_back() {
            last if last == quote => quote = None,
            last @ Some('"' | '`') if quote.is_none() => quote = last,
            _ => {}
        }
    }
    masked
}
