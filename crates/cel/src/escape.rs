//! How Kubernetes spells a property's name as a CEL identifier.

use std::borrow::Cow;

const RESERVED: [&str; 21] = [
    "as",
    "break",
    "const",
    "continue",
    "else",
    "false",
    "for",
    "function",
    "if",
    "import",
    "in",
    "let",
    "loop",
    "namespace",
    "null",
    "package",
    "return",
    "true",
    "var",
    "void",
    "while",
];
const ESCAPES: [(&str, &str); 4] = [("__", "__underscores__"), (".", "__dot__"), ("-", "__dash__"), ("/", "__slash__")];

pub fn is_reserved(word: &str) -> bool {
    RESERVED.binary_search(&word).is_ok()
}

/// The identifier for a property, or `None` if rules cannot reach it.
pub fn escape(property: &str) -> Option<String> {
    if is_reserved(property) {
        return Some(format!("__{property}__"));
    }
    let spellable = property.starts_with(|c: char| !c.is_ascii_digit())
        && property.chars().all(|c| c.is_ascii_alphanumeric() || "_.-/".contains(c));
    spellable.then(|| ESCAPES.iter().fold(property.to_owned(), |name, (plain, escaped)| name.replace(plain, escaped)))
}

/// The property that an identifier stands for.
pub fn unescape(identifier: &str) -> Cow<'_, str> {
    if !identifier.contains("__") {
        return identifier.into();
    }
    let inner = identifier.strip_prefix("__").and_then(|rest| rest.strip_suffix("__"));
    if let Some(word) = inner.filter(|word| is_reserved(word)) {
        return word.into();
    }
    let (mut property, mut rest) = (String::new(), identifier);
    while !rest.is_empty() {
        let escaped = ESCAPES.iter().find_map(|(plain, escaped)| Some((*plain, rest.strip_prefix(escaped)?)));
        let (plain, after) = escaped.unwrap_or_else(|| rest.split_at(rest.ceil_char_boundary(1)));
        property.push_str(plain);
        rest = after;
    }
    property.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_survive_escaping() {
        for (property, identifier) in [
            ("namespace", "__namespace__"),
            ("a.b/c-d", "a__dot__b__slash__c__dash__d"),
            ("_-__dot__", "___dash____underscores__dot__underscores__"),
        ] {
            assert_eq!(escape(property).as_deref(), Some(identifier));
            assert_eq!(unescape(identifier), property);
        }
        assert_eq!([escape(""), escape("1a"), escape("a b")], [None, None, None]);
    }
}
