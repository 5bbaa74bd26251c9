//! The spellings that Kubernetes allows for names, labels and annotation keys.

use crate::diagnostic::{Advice, Code, Diagnostic, Rewrite};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Naming {
    /// Most objects' names.
    Subdomain,
    /// A namespace.
    Label,
    /// A label that starts with a letter, as RFC 1035 has it.
    LetterLabel,
    /// A kind: a [`Naming::LetterLabel`] in any letter case.
    Kind,
    /// Anything that can be one step of a URL, as the name of a Role.
    PathSegment,
    /// A label's key or a finalizer.
    Qualified,
    /// [`Naming::Qualified`], but the prefix too may have capitals.
    AnnotationKey,
    LabelValue,
}

impl Naming {
    pub fn accepts(self, text: &str) -> bool {
        match self {
            Self::Subdomain => text.len() <= 253 && text.split('.').all(is_dns_word),
            Self::Label => text.len() <= 63 && is_dns_word(text),
            Self::LetterLabel => Self::Label.accepts(text) && text.starts_with(char::is_alphabetic),
            Self::Kind => Self::LetterLabel.accepts(&text.to_ascii_lowercase()),
            Self::PathSegment => !matches!(text, "." | "..") && !text.contains(['/', '%']),
            Self::Qualified => match text.split_once('/') {
                Some((prefix, name)) => Self::Subdomain.accepts(prefix) && is_label_word(name),
                None => is_label_word(text),
            },
            Self::AnnotationKey => Self::Qualified.accepts(&text.to_ascii_lowercase()),
            Self::LabelValue => text.is_empty() || is_label_word(text),
        }
    }

    /// The error for a `text` that is not spelt this way; `what` names it.
    pub fn refuse(self, what: impl std::fmt::Display, text: &str) -> Option<Diagnostic> {
        if self.accepts(text) {
            return None;
        }
        let expected = match self {
            Self::Subdomain => {
                "at most 253 lower-case letters, digits, `-` and `.`, with a letter or digit at each end"
            }
            Self::Label => "at most 63 lower-case letters, digits and `-`, with a letter or digit at each end",
            Self::LetterLabel => "at most 63 lower-case letters, digits and `-`, from a letter to a letter or digit",
            Self::Kind => "at most 63 letters, digits and `-`, from a letter to a letter or digit",
            Self::PathSegment => "free of `/` and `%`, and neither `.` nor `..`",
            Self::Qualified | Self::AnnotationKey => {
                "an optional `dns.prefix/` and at most 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end"
            }
            Self::LabelValue => "at most 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end",
        };
        // Other objects may refer to the name.
        let write =
            |repaired: String| Advice::new(format!("write `{repaired}`"), [Rewrite::name(text, &repaired).guess()]);
        let help = self.repair(text).map(write).or_else(|| {
            (self == Self::LabelValue).then(|| "shorten it, or use an annotation, which takes any text".into())
        });
        Some(Diagnostic::error(Code::InvalidName, format!("{what} must be {expected}")).advise(help))
    }

    /// The nearest valid spelling, if one takes no more than lower case and dashes.
    fn repair(self, text: &str) -> Option<String> {
        let dashed = |text: &str, kept: &str| {
            let dashed = text.replace(|c: char| !c.is_ascii_alphanumeric() && !kept.contains(c), "-");
            dashed.trim_matches(|c: char| !c.is_ascii_alphanumeric()).to_owned()
        };
        let lower = text.to_ascii_lowercase();
        let candidates =
            [dashed(text, "./_"), dashed(text, "._"), dashed(&lower, "./"), dashed(&lower, "."), dashed(&lower, "")];
        candidates.into_iter().find(|candidate| text.is_ascii() && !candidate.is_empty() && self.accepts(candidate))
    }
}

fn is_dns_word(text: &str) -> bool {
    has_plain_ends(text) && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}

fn is_label_word(text: &str) -> bool {
    text.len() <= 63
        && has_plain_ends(text)
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'.'))
}

fn has_plain_ends(text: &str) -> bool {
    let plain = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(plain) && text.ends_with(plain)
}

#[cfg(test)]
mod tests {
    use super::Naming;

    #[test]
    fn a_bad_name_comes_with_the_nearest_good_one() {
        let help = |naming: Naming, text| naming.refuse("it", text).unwrap().help.clone();
        assert_eq!(help(Naming::Subdomain, "My_App.v1").as_deref(), Some("write `my-app.v1`"));
        assert_eq!(help(Naming::LabelValue, "1.2.3+Build").as_deref(), Some("write `1.2.3-Build`"));
        assert_eq!(help(Naming::LetterLabel, "1st"), None);
    }
}
