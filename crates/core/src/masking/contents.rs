//! Which parts of a Secret, and of a URL, are secret.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use crate::diagnostic::{Path, PathStep};
use crate::yaml::Node;

/// The words that end the keys under which a Secret says where to connect, and as whom.
const ADDRESS_WORDS: [&str; 16] = [
    "host",
    "hostname",
    "port",
    "user",
    "username",
    "name",
    "namespace",
    "database",
    "db",
    "dbname",
    "mode",
    "type",
    "region",
    "server",
    "endpoint",
    "email",
];
const SECRET_WORDS: [&str; 8] = ["pass", "pw", "secret", "token", "key", "cred", "auth", "private"];
const METADATA: [&str; 13] = [
    "name",
    "generateName",
    "namespace",
    "labels",
    "annotations",
    "finalizers",
    "ownerReferences",
    "managedFields",
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
];

/// The ways to write a password into a connection string. The first group of each is the password.
const PASSWORD_PATTERNS: [&str; 5] = [
    // `postgres://user:password@host`
    r#"://[^ \t\r\n/:"']*:([^ \t\r\n/"']+)@"#,
    // The same with a slash in the password. Digits alone after the colon are a port, and a path follows.
    r#"://[^ \t\r\n/:@"'\[]*:((?:[0-9]*[^0-9 \t\r\n/@"',;?\#$<{][^ \t\r\n/@"']*)?/[^ \t\r\n@"']*)@"#,
    // `?password=` in a query, and `;password=` in JDBC and ADO.NET.
    r#"(?:[?&]|; ?)(?i-u:(?:ssl|keystore|truststore)?password|passwd|pwd)=([^ \t\r\n&;"']+)"#,
    // `user:password@tcp(host)`, for Go's MySQL driver.
    r#":((?:[^ \t\r\n/"']|/[^ \t\r\n/"'])[^ \t\r\n"']*)@(?:tcp[46]?|unix)\("#,
    // A token in the place of the user. It is told from a user's name by its length, or by a capital.
    r"(?:https?|nats|rediss?)://([-.~+=%0-9_A-Za-z]{20,}|[-.0-9_a-z]*[A-Z][-.0-9_A-Za-z]*)(?::|:x-oauth-basic)?@",
];
/// A password that starts like one of these, as `$(PASSWORD)` does, is none.
const PLACEHOLDERS: [&str; 7] = ["$", "<", "{", "*", "%s", "%(", "%{"];

static PASSWORDS: LazyLock<Vec<Regex>> =
    LazyLock::new(|| PASSWORD_PATTERNS.iter().filter_map(|pattern| Regex::new(pattern).ok()).collect());

/// Whether an object is a Secret, or was surely meant as one.
fn is_meant_as_secret(node: &Node) -> bool {
    let is_secret = node["kind"].as_str().is_some_and(|kind| kind.eq_ignore_ascii_case("secret"));
    let is_custom = node["apiVersion"].as_str().is_some_and(|version| version.contains('.'));
    (is_secret && !is_custom) || node.get("stringData").is_some()
}

/// Every value of a Secret but those known to be public, since a misspelt or misplaced `stringData` holds secrets too.
pub fn secret_values(object: &Node) -> Vec<(Path, &Node)> {
    let mut values = Vec::new();
    if is_meant_as_secret(object) {
        object.walk(&mut |path, node| {
            let is_public = match path.steps() {
                [PathStep::Key(first), PathStep::Key(second), ..] if first == "metadata" => {
                    METADATA.contains(&second.as_str())
                }
                [PathStep::Key(key)] => matches!(key.as_str(), "apiVersion" | "kind" | "type" | "immutable"),
                _ => false,
            };
            if !is_public && !node.is_container() {
                values.push((path.clone(), node));
            }
        });
    }
    values
}

/// Whether other objects and messages may mention this value of a Secret. Both the key and the value have to say so.
pub fn is_public(key: &str, value: &str) -> bool {
    let word_start = key
        .rfind(['-', '_', '.'])
        .map(|at| at + 1)
        .or_else(|| key.contains(char::is_lowercase).then(|| key.rfind(char::is_uppercase)).flatten());
    let (word, key) = (key[word_start.unwrap_or(0)..].to_lowercase(), key.to_lowercase());
    if word == "crt" {
        return value.starts_with("-----BEGIN CERTIFICATE-----") && !value.contains("PRIVATE KEY");
    }
    let is_plain =
        value.trim_end().chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-' | '_' | '.' | '/' | ':' | '@'));
    let has_login = value.split_once('@').is_some_and(|(login, _)| login.contains(':'));
    ADDRESS_WORDS.contains(&word.as_str())
        && !SECRET_WORDS.iter().any(|word| key.contains(word))
        && is_plain
        && !has_login
}

/// Where the passwords of URLs and other connection strings stand in a text: in order, and not overlapping.
pub fn url_passwords(text: &str) -> Vec<Range<usize>> {
    let has_login = text.contains('@') && text.contains(':');
    let has_parameter = text.contains('=') && text.contains(['?', '&', ';']);
    if !has_login && !has_parameter {
        return Vec::new();
    }
    let found = PASSWORDS.iter().flat_map(|pattern| pattern.captures_iter(text)).filter_map(|found| found.get(1));
    let real = found.filter(|password| !PLACEHOLDERS.iter().any(|start| password.as_str().starts_with(start)));
    let mut ranges = Vec::from_iter(real.map(|password| password.range()));
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let overlaps = next.start < kept.end;
        kept.end = if overlaps { kept.end.max(next.end) } else { kept.end };
        overlaps
    });
    ranges
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_value_under_an_address_key_is_public() {
        for key in ["host", "DB_HOST", "dbHost", "admin-user", "username"] {
            assert!(is_public(key, "db.example.com"), "{key}");
            assert!(!is_public(key, "Xy7!pqrs") && !is_public(key, "bob:hunter2@db"), "{key}");
        }
        for key in ["mongodb", "passport", "superuser", "password_db", "tokenType", "tls.crt"] {
            assert!(!is_public(key, "hunter22"), "{key}");
        }
    }

    #[test]
    fn only_a_real_password_in_a_url_is_found() {
        let found = |text: &'static str| Vec::from_iter(url_passwords(text).into_iter().map(|range| &text[range]));
        assert_eq!(found("a redis://:p@ss@h:1/0 and https://u:x%40@h"), ["p@ss", "x%40"]);
        assert_eq!(found("db://u:$(PASSWORD)@h ssh://git@h:22/a oci://h:5000/a@sha256:1"), [""; 0]);
    }
}
