//! Takes secrets out of diagnostics, which may quote a value, a part of it, or a correction of it.

use super::Secrets;
use crate::diagnostic::{Code, Diagnostic, Path, PathStep, Subject};
use crate::masking::{FuzzyMatcher, MASK, SecretField, mask_words, shape, texts_of};

/// An unquoted word in lower case that is shorter than this is taken for prose.
const LONGEST_PROSE: usize = 12;

impl Secrets {
    /// The diagnostic as it may be shown.
    pub fn hide_in(&self, diagnostic: &Diagnostic) -> Diagnostic {
        let mut hidden = diagnostic.clone();
        if let Some(object) = &diagnostic.object {
            self.hide_fields_in(object, &mut hidden);
            hidden.object = Some(Subject {
                namespace: object.namespace.as_ref().map(|namespace| self.name(namespace)),
                name: self.name(&object.name),
                kind: if self.has_secret_kind(object) { MASK.into() } else { object.kind.clone() },
                ..object.clone()
            });
        }
        let identity = diagnostic.object.as_ref().map(|object| self.identity_words(object)).unwrap_or_default();
        for text in texts_of(&mut hidden) {
            *text = mask_words(&self.redact_around(text, &identity), |word, _| self.words.contains(word));
        }
        hidden
    }

    /// The words by which advice names an object. They tell no more than the heading does, unless that is masked.
    fn identity_words(&self, object: &Subject) -> Vec<String> {
        let Subject { api_version, kind, namespace, name } = object;
        if self.has_secret_kind(object) || namespace.iter().chain([name]).any(|name| self.names.contains(name)) {
            return Vec::new();
        }
        let group = api_version.split_once('/').map(|(group, _)| format!(".{group}")).unwrap_or_default();
        let place = namespace.as_ref().map(|namespace| format!("/{namespace}")).unwrap_or_default();
        let selectors = [format!("{kind}{group}{place}/{name}"), format!("{kind}/{name}")];
        selectors.into_iter().chain(namespace.iter().chain([name]).map(ToString::to_string)).collect()
    }

    /// Like [`Self::redact`], but leaves one of `words` readable where a secret is only a part of it.
    fn redact_around(&self, text: &str, words: &[String]) -> String {
        let (secrets, is_gap) = (self.ranges_in(text), |c: char| c.is_whitespace() || "`,;".contains(c));
        let (mut redacted, mut done, mut start) = (String::new(), 0, 0);
        for piece in text.split_inclusive(is_gap) {
            let word = piece.trim_end_matches(is_gap);
            let end = start + word.len();
            let mut touching = secrets.iter().filter(|secret| secret.start < end && start < secret.end);
            if words.iter().any(|known| known == word)
                && touching.all(|secret| start <= secret.start && secret.end <= end && secret.len() < word.len())
            {
                redacted += &self.redact(&text[done..start]);
                redacted += word;
                done = end;
            }
            start += piece.len();
        }
        redacted + &self.redact(&text[done..])
    }

    fn has_secret_kind(&self, object: &Subject) -> bool {
        let kind = SecretField { shape: Path::parse("kind"), is_key: false, text: object.kind.to_string() };
        self.fields.get(&(object.kind.clone(), object.name.clone())).is_some_and(|fields| fields.contains(&kind))
    }

    /// Adds a word that a template's error has from a secret. It is hidden in diagnostics only.
    pub fn add_word(&mut self, word: &str) {
        self.words.insert(word.into());
    }

    /// A text that speaks of `object`, as it may be shown.
    pub fn redact_about(&self, object: impl Into<Subject>, text: &str) -> String {
        let mut diagnostic = self.hide_in(&Diagnostic::warning(Code::Usage, text).object(object));
        std::mem::take(&mut diagnostic.message)
    }

    /// Hides what the object's own secret fields hold, however short. Where the diagnostic is about one of them, it
    /// also hides whatever resembles that.
    fn hide_fields_in(&self, object: &Subject, diagnostic: &mut Diagnostic) {
        let (field, fields) = (diagnostic.field.take(), self.fields.get(&(object.kind.clone(), object.name.clone())));
        let place = field.as_ref().map(shape).unwrap_or_default();
        let hide_step = |(depth, step): (usize, &PathStep)| match step {
            PathStep::Key(key) if self.is_key(fields, &place.steps()[..depth], key) => MASK.into(),
            step => step.clone(),
        };
        diagnostic.field = field.as_ref().map(|field| field.steps().iter().enumerate().map(hide_step).collect());
        let [real, shown] = [&field, &diagnostic.field].map(|it| it.as_ref().map(Path::to_string).unwrap_or_default());

        let concerned = fields.into_iter().flatten().filter(|secret| {
            secret.shape.starts_with(&place) || (secret.is_key && place.starts_with(&secret.shape.join(&*secret.text)))
        });
        let secrets: Vec<&str> = concerned.map(|secret| secret.text.as_str()).collect();
        if secrets.is_empty() && real == shown {
            return;
        }
        let matcher = FuzzyMatcher::to(secrets.iter().copied().filter(|_| field.is_some()));
        let identity = self.identity_words(object);
        let is_secret = |word: &str, is_quoted: bool| {
            let is_prose = !is_quoted && word.len() < LONGEST_PROSE && word.chars().all(char::is_lowercase);
            let is_whole = secrets.iter().any(|secret| word == *secret || word.ends_with(&format!(".{secret}")));
            let is_in_path = shown.contains(word) && word.len() > 1;
            let is_quotation = is_whole && (is_quoted || (word.len() > 2 && (field.is_some() || !is_prose)));
            let is_identity = || identity.iter().any(|known| known == word);
            !is_in_path && (is_quotation || (!is_prose && !is_identity() && matcher.matches(word)))
        };
        for text in texts_of(diagnostic) {
            // Whole secrets first: one that has spaces or quotes in it would be cut into words.
            *text = mask_words(&self.redact_around(&text.replace(&real, &shown), &identity), is_secret);
        }
    }
}
