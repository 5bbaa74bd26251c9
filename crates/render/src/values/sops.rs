//! Reads a values file that sops encrypted, and remembers what was secret in it.

use std::sync::Arc;

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result, Source, SourceKind, Span};
use plimsoll_core::object::Secrets;
use plimsoll_core::yaml;
use plimsoll_core::yaml::{MapEntry, Node, Value};

use super::{Decrypt, ValuesDialect};

pub fn is_encrypted(document: &Node) -> bool {
    document["sops"]["mac"].as_str().is_some_and(|mac| mac.starts_with("ENC["))
}

/// sops stores a `.env` or an `.ini` file as lines of `key=value`, which hold no nested values.
pub fn refuse_flat_formats(file: &Source) -> Result<()> {
    let has_line = |key: &str| {
        let mut pairs = file.text().lines().filter_map(|line| line.strip_prefix(key)?.trim_start().strip_prefix('='));
        pairs.any(|value| value.trim_start().starts_with("ENC["))
    };
    let is_dotenv = has_line("sops_mac");
    let is_ini = has_line("mac") && file.text().lines().any(|line| line == "[sops]");
    if !is_dotenv && !is_ini {
        return Ok(());
    }
    Err(Diagnostic::error(Code::Sops, format!("sops encrypted {} as a dotenv or INI file, not as values", file.name()))
        .help("write the values as YAML, and encrypt them under a name that ends in .yaml"))
}

/// The plain documents, positioned in the encrypted file: that is the one whose lines the user can find.
pub fn decrypt(
    run_sops: Decrypt<'_>,
    file: &Arc<Source>,
    encrypted: &[Node],
    dialect: ValuesDialect,
    secrets: &mut Secrets,
) -> Result<Vec<Node>> {
    let is_json = file.text().trim_start().starts_with('{');
    if is_json && !file.name().ends_with(".json") && matches!(encrypted, [only] if is_binary(only)) {
        return decrypt_binary(run_sops, file, dialect, secrets);
    }
    let plain = run_sops(file, if is_json { "json" } else { "yaml" })?;
    let mut documents = yaml::read(&plain, dialect.into(), &mut Diagnostics::new())?;
    let hidden = Source::new(SourceKind::Decrypted, file.name(), file.text());
    for (document, encrypted) in documents.iter_mut().zip(encrypted.iter().chain(std::iter::repeat(&Node::default()))) {
        reposition(document, Some(encrypted), &hidden, secrets);
    }
    Ok(documents)
}

/// sops takes a file whose extension it does not know as one text, and stores that in JSON under `data`.
fn is_binary(document: &Node) -> bool {
    document["data"].as_str().is_some() && document.fields().count() == 2
}

/// Every value is secret. The positions are those of the plain text, as `sops edit` shows it.
fn decrypt_binary(
    run_sops: Decrypt<'_>,
    file: &Source,
    dialect: ValuesDialect,
    secrets: &mut Secrets,
) -> Result<Vec<Node>> {
    let plain = run_sops(file, "binary")?;
    // The reader's own message may quote the text.
    let refused = |span: Option<&Span>| {
        Diagnostic::error(Code::Sops, format!("sops encrypted {} as one text, which is no map of values", file.name()))
            .at(span)
            .help("correct the YAML in it; or, if `data` is meant as a value, give the file a name that ends in .json")
    };
    let documents =
        yaml::read(&plain, dialect.into(), &mut Diagnostics::new()).map_err(|error| refused(error.span.as_ref()))?;
    for document in &documents {
        document.as_map().ok_or_else(|| refused(document.span()))?;
        document.walk(&mut |_, node| remember(&node.value, secrets));
    }
    Ok(documents)
}

fn remember(value: &Value, secrets: &mut Secrets) {
    match value {
        Value::String(text) => secrets.add(text),
        Value::Int(_) | Value::Float(_) => secrets.add(&value.to_string()),
        _ => {}
    }
}

/// A value is secret unless the encrypted file shows it in the clear, as `unencrypted_suffix` allows.
fn reposition(node: &mut Node, encrypted: Option<&Node>, hidden: &Arc<Source>, secrets: &mut Secrets) {
    node.span = encrypted.and_then(Node::span).cloned();
    match &mut node.value {
        Value::Map(map) => {
            let positioned = std::mem::take(map).into_iter().map(|MapEntry { key, mut node, .. }| {
                reposition(&mut node, encrypted.and_then(|map| map.get(&key)), hidden, secrets);
                MapEntry { key_span: encrypted.and_then(|map| map.key_span(&key)).cloned(), key, node }
            });
            *map = positioned.collect();
        }
        Value::List(items) => {
            // sops stores a comment in a list as one more item.
            let is_comment = |item: &Node| item.as_str().is_some_and(|text| text.ends_with(",type:comment]"));
            let mut stored = encrypted.map(Node::items).unwrap_or_default().iter().filter(|item| !is_comment(item));
            items.iter_mut().for_each(|item| reposition(item, stored.next(), hidden, secrets));
        }
        value if encrypted.is_some_and(|clear| clear.value == *value) => {}
        value => {
            remember(value, secrets);
            node.span = Some(hidden.span(node.span().map(|span| span.range()).unwrap_or_default()));
        }
    }
}
