//! Searches for many texts at once, so that the time does not grow with their number times the length searched.

use std::collections::HashSet;

use aho_corasick::{AhoCorasick, AhoCorasickKind};

/// Fewer texts than this, and longer ones, are found faster one by one than it takes to build an automaton.
const FEWEST_AT_ONCE: usize = 32;
const LONGEST_AT_ONCE: usize = 256;

/// Those of `texts` that are in one of the `haystacks`, at a place where `fits` what stands before and after them.
pub fn occurring<'a>(
    texts: impl IntoIterator<Item = &'a str>,
    haystacks: &[&str],
    fits: impl Fn(&str, &str) -> bool,
) -> HashSet<&'a str> {
    let distinct: HashSet<&str> = texts.into_iter().filter(|text| !text.is_empty()).collect();
    let (short, mut single): (Vec<_>, Vec<_>) = distinct.into_iter().partition(|text| text.len() <= LONGEST_AT_ONCE);
    let build = || AhoCorasick::builder().kind(Some(AhoCorasickKind::NoncontiguousNFA)).build(&short).ok();
    let fits_at = |haystack: &str, at: usize, text: &str| fits(&haystack[..at], &haystack[at + text.len()..]);
    let mut found = HashSet::new();
    if let Some(searcher) = (short.len() >= FEWEST_AT_ONCE).then(build).flatten() {
        let mut is_found = vec![false; short.len()];
        for &haystack in haystacks {
            for place in searcher.find_overlapping_iter(haystack) {
                let index = place.pattern().as_usize();
                is_found[index] = is_found[index] || fits_at(haystack, place.start(), short[index]);
            }
        }
        found.extend(short.iter().zip(is_found).filter(|(_, is_found)| *is_found).map(|(text, _)| *text));
    } else {
        single.extend(short.iter().copied());
    }
    let is_in = |haystack: &str, text: &str| haystack.match_indices(text).any(|(at, _)| fits_at(haystack, at, text));
    found.extend(
        single.into_iter().filter(|&text| haystacks.iter().any(|&it| it.len() >= text.len() && is_in(it, text))),
    );
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn few_texts_and_many_are_found_alike() {
        let long = "x".repeat(2 * LONGEST_AT_ONCE);
        let haystacks = ["word-1, é word-22", "sword-3", long.as_str()];
        for count in [23, 10 * FEWEST_AT_ONCE] {
            let words = Vec::from_iter((0..count).map(|number| format!("word-{number}")));
            let texts = || words.iter().map(String::as_str).chain([long.as_str(), ""]);
            let anywhere = occurring(texts(), &haystacks, |_, _| true);
            assert_eq!(anywhere, HashSet::from(["word-1", "word-2", "word-22", "word-3", long.as_str()]));
            let alone = |before: &str, after: &str| !before.ends_with('s') && !after.starts_with('2');
            assert_eq!(occurring(texts(), &haystacks, alone), HashSet::from(["word-1", "word-22", long.as_str()]));
        }
    }
}
