//! Recognises a secret after a change of case or punctuation, or a cut.

use std::collections::HashSet;

use super::decode;

/// Texts that share this many letters and digits in a row are taken to be related.
const RUN: usize = 8;
const SHORTEST_PART: usize = 3;
const SHORTEST_WHOLE: usize = 4;

/// It errs towards a match, so it is only for text that is already suspected of coming from the secrets.
pub struct Likeness {
    secrets: Vec<String>,
    runs: HashSet<Vec<u8>>,
}

impl Likeness {
    pub fn to<'a>(secrets: impl IntoIterator<Item = &'a str>) -> Self {
        let secrets: Vec<String> = secrets.into_iter().flat_map(essences).collect();
        let runs = secrets.iter().flat_map(|secret| secret.as_bytes().windows(RUN)).map(Vec::from).collect();
        Self { secrets, runs }
    }

    pub fn matches(&self, text: &str) -> bool {
        essences(text).any(|text| {
            let overlaps = |secret: &String| {
                ((SHORTEST_PART..RUN).contains(&text.len()) && secret.contains(&text))
                    || ((SHORTEST_WHOLE..RUN).contains(&secret.len()) && text.contains(secret))
            };
            text.as_bytes().windows(RUN).any(|run| self.runs.contains(run)) || self.secrets.iter().any(overlaps)
        })
    }
}

/// The letters and digits of a text, and of what it encodes if it is base64.
fn essences(text: &str) -> impl Iterator<Item = String> + use<> {
    let essence = |text: &str| text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect();
    [Some(essence(text)), decode(text).as_deref().map(essence)].into_iter().flatten()
}
