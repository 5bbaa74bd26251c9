//! Takes secrets out of diagnostics, which may quote a value, a part of it, or a correction of it.

use super::Secrets;
use crate::diagnostic::{Code, Diagnostic, Path, PathStep, Subject};
use crate::masking::{Likeness, MASK, SecretField, mask_words, shape, texts_of};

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
        texts_of(&mut hidden)
            .for_each(|text| *text = mask_words(&self.redact(text), |word, _| self.words.contains(word)));
        hidden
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
        let likeness = Likeness::to(secrets.iter().copied().filter(|_| field.is_some()));
        let is_secret = |word: &str, is_quoted: bool| {
            let is_prose = !is_quoted && word.len() < LONGEST_PROSE && word.chars().all(char::is_lowercase);
            let is_whole = secrets.iter().any(|secret| word == *secret || word.ends_with(&format!(".{secret}")));
            let is_in_path = shown.contains(word) && word.len() > 1;
            let is_quotation = is_whole && (is_quoted || (word.len() > 2 && (field.is_some() || !is_prose)));
            !is_in_path && (is_quotation || (!is_prose && likeness.matches(word)))
        };
        for text in texts_of(diagnostic) {
            // Whole secrets first: one that has spaces or quotes in it would be cut into words.
            *text = mask_words(&self.redact(&text.replace(&real, &shown)), is_secret);
        }
    }
}
