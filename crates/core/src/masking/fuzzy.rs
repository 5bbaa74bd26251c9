//! Recognises a secret after a change of case or punctuation, or a cut.

use std::collections::HashSet;

use super::decode;

/// Texts that share this many letters and digits in a row are taken to be related.
const SHARED_RUN_LENGTH: usize = 8;
const SHORTEST_PART: usize = 3;
const SHORTEST_WHOLE: usize = 4;

/// A loose match against some secrets. It gives false positives, so use it only on text that probably came from them.
pub struct FuzzyMatcher {
    secrets: Vec<String>,
    runs: HashSet<Vec<u8>>,
}

impl FuzzyMatcher {
    pub fn to<'a>(secrets: impl IntoIterator<Item = &'a str>) -> Self {
        let secrets: Vec<String> = secrets.into_iter().flat_map(normalized_forms).collect();
        let runs =
            secrets.iter().flat_map(|secret| secret.as_bytes().windows(SHARED_RUN_LENGTH)).map(Vec::from).collect();
        Self { secrets, runs }
    }

    pub fn matches(&self, text: &str) -> bool {
        normalized_forms(text).any(|text| {
            let overlaps = |secret: &String| {
                ((SHORTEST_PART..SHARED_RUN_LENGTH).contains(&text.len()) && secret.contains(&text))
                    || ((SHORTEST_WHOLE..SHARED_RUN_LENGTH).contains(&secret.len()) && text.contains(secret))
            };
            text.as_bytes().windows(SHARED_RUN_LENGTH).any(|run| self.runs.contains(run))
                || self.secrets.iter().any(overlaps)
        })
    }
}

/// The letters and digits of a text, and of what it encodes if it is base64.
fn normalized_forms(text: &str) -> impl Iterator<Item = String> + use<> {
    let normalize = |text: &str| text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect();
    [Some(normalize(text)), decode(text).as_deref().map(normalize)].into_iter().flatten()
}
