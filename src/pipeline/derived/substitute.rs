//! Substitutes for encrypted values: other texts of the same form, so that a template that decodes, parses or splits
//! one still can.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use plimsoll_core::yaml::{Node, Value};

/// A smaller number is a count or a port, which is no secret.
const SMALLEST_SECRET_NUMBER: f64 = 100_000.0;

#[derive(Clone, Copy)]
pub enum Substitute {
    /// Every letter and digit differs, so every part of the value shows where it goes.
    AllChanged,
    /// Only the last one differs, for a template that requires a prefix or an alphabet.
    LastChanged,
    /// For a JSON document, whose keys the others keep so that a template still finds them.
    OtherKeys,
}

impl Substitute {
    /// `None` for a value that cannot be a secret.
    pub fn of(self, value: &Node) -> Option<Node> {
        let is_large = value.as_f64().is_some_and(|number| number.abs() >= SMALLEST_SECRET_NUMBER);
        let other = match &value.value {
            Value::String(text) if !text.trim().is_empty() => Value::String(self.text(text).into()),
            Value::Int(number) if is_large => Value::Int(number / 2),
            Value::Float(number) if is_large => Value::Float((number / 2.0).trunc()),
            _ => return None,
        };
        Some(Node::new(other, None))
    }

    fn text(self, text: &str) -> String {
        let decoded = BASE64_STANDARD.decode(text).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        if let Some(decoded) = decoded.filter(|decoded| decoded.contains(|c: char| c.is_ascii_alphanumeric())) {
            return BASE64_STANDARD.encode(self.text(&decoded));
        }
        match serde_json::from_str::<Node>(text) {
            Ok(mut document) if document.is_container() && !matches!(self, Self::OtherKeys) => {
                document.walk_mut(&mut |node| {
                    if let Some(text) = node.as_str() {
                        *node = self.shift(text).into();
                    } else if let Some(number) = self.of(node) {
                        *node = number;
                    }
                });
                document.to_string()
            }
            Ok(mut document) if document.is_container() => {
                document.walk_mut(&mut |node| {
                    if node.as_map().is_some() {
                        *node = Node::map(node.fields().map(|(key, value)| (self.shift(key), value.clone())));
                    }
                });
                document.to_string()
            }
            _ => self.shift(text),
        }
    }

    fn shift(self, text: &str) -> String {
        let Some(last) = text.rfind(char::is_alphanumeric) else { return format!("x{text}") };
        let next = |(at, c): (usize, char)| match c {
            _ if !c.is_alphanumeric() || (matches!(self, Self::LastChanged) && at != last) => c,
            // Hexadecimal stays so.
            'f' => 'a',
            'F' => 'A',
            'z' => 'g',
            'Z' => 'G',
            '9' => '0',
            _ if c.is_ascii() => char::from(c as u8 + 1),
            _ => 'x',
        };
        text.char_indices().map(next).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_substitute_keeps_the_form_of_its_secret() {
        assert_eq!(Substitute::AllChanged.text("Zf9:é@b"), "Ga0:x@c");
        assert_eq!(Substitute::LastChanged.text("sk_abc!"), "sk_abd!");
        assert_eq!(Substitute::AllChanged.text(r#"{"password": "abc"}"#), r#"{"password":"bcd"}"#);
        assert_eq!(Substitute::AllChanged.text(&BASE64_STANDARD.encode("user:pw")), BASE64_STANDARD.encode("vtfs:qx"));
    }
}
