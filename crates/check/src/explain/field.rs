//! Finds a field from the way a server writes it, which only makes sense with the object at hand.

use plimsoll_core::diagnostic::{Path, PathStep};
use plimsoll_core::yaml;
use plimsoll_core::yaml::Node;

/// Where the server's internal types name a field differently from the manifest.
const RENAMED: [(&str, &str); 7] = [
    ("spec.validation.", "spec.versions[0].schema."),
    ("spec.subresources.", "spec.versions[0].subresources."),
    ("spec.additionalPrinterColumns", "spec.versions[0].additionalPrinterColumns"),
    ("spec.selectableFields", "spec.versions[0].selectableFields"),
    ("spec.conversion.webhookClientConfig", "spec.conversion.webhook.clientConfig"),
    ("spec.conversion.conversionReviewVersions", "spec.conversion.webhook.conversionReviewVersions"),
    (".JSONPath", ".jsonPath"),
];

/// Reads `a.b[0]`, `a[some.key]`, `a.some.key` and `a[name="x",port=80]`.
pub fn resolve(root: &Node, written: &str) -> Path {
    let mut written = written.trim_start_matches('.').to_owned();
    match root["kind"].as_str() {
        Some("CustomResourceDefinition") if !root["spec"].fields().any(|(key, _)| written == format!("spec.{key}")) => {
            written = RENAMED.iter().fold(written, |text, (internal, own)| text.replacen(internal, own, 1));
        }
        Some("Secret") => {
            let plain = written.strip_prefix("data").map(|key| format!("stringData{key}"));
            written = plain.filter(|plain| root.at(&follow(root, plain)).is_some()).unwrap_or(written);
        }
        _ => {}
    }
    follow(root, &written)
}

fn follow(root: &Node, mut rest: &str) -> Path {
    let (mut path, mut node) = (Path::root(), root);
    while let Some((step, after)) = next_step(node, rest) {
        path.push(step.clone());
        rest = after;
        let Some(child) = node.step(&step) else { break };
        node = child;
    }
    path.concat(&Path::parse(rest))
}

fn next_step<'t>(node: &Node, text: &'t str) -> Option<(PathStep, &'t str)> {
    let text = text.strip_prefix('.').unwrap_or(text);
    let is_boundary = |after: &&str| after.is_empty() || after.starts_with(['.', '[']);
    let by_key = node.fields().filter_map(|(key, _)| {
        let bracketed = || text.strip_prefix('[')?.strip_prefix(key.as_str())?.strip_prefix(']');
        Some((key, text.strip_prefix(key.as_str()).or_else(bracketed).filter(is_boundary)?))
    });
    if let Some((key, after)) = by_key.filter(|_| !text.is_empty()).max_by_key(|(key, _)| key.len()) {
        return Some((key.into(), after));
    }
    let inside = text.strip_prefix('[').filter(|_| node.as_list().is_some())?;
    let (selector, after) = inside.split_at(unquoted(inside, ']').next()?);
    let index = selector.parse().ok().or_else(|| node.items().iter().position(|item| is_selected(item, selector)))?;
    Some((index.into(), &after[1..]))
}

/// `name="x",port=80` selects by keys, and `="x"` a set's item. An item may leave a key to its default.
fn is_selected(item: &Node, selector: &str) -> bool {
    let mut start = 0;
    unquoted(selector, ',').chain([selector.len()]).all(|end| {
        let (key, value) = selector[std::mem::replace(&mut start, end + 1)..end].split_once('=').unwrap_or_default();
        let own = if key.is_empty() { Some(item) } else { item.get(key) };
        own.is_none_or(|own| yaml::from_json(value.as_bytes()).is_ok_and(|value| value == *own))
    })
}

/// The offsets at which `wanted` stands outside quotes.
fn unquoted(text: &str, wanted: char) -> impl Iterator<Item = usize> {
    let (mut quoted, mut escaped) = (false, false);
    text.char_indices().filter_map(move |(at, c)| {
        quoted ^= c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
        (c == wanted && !quoted).then_some(at)
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const OBJECT: &str =
        "{labels: {a: 1, a.b/c: {d: 2}}, ports: [{port: 53, protocol: UDP}, {port: 53, name: 'x],y'}]}";

    #[test]
    fn follows_each_way_of_writing_a_field() {
        for (written, path) in [
            ("labels.a.b/c.d", "labels[a.b/c].d"),
            ("labels[a.b/c].absent.x", "labels[a.b/c].absent.x"),
            (r#".ports[port=53,protocol="TCP"].name"#, "ports[1].name"),
            (r#".ports[name="x],y",protocol="TCP"]"#, "ports[1]"),
            ("ports[7].port", "ports[7].port"),
        ] {
            assert_eq!(resolve(&yaml::parse(OBJECT), written).to_string(), path);
        }
    }

    proptest! {
        #[test]
        fn any_text_stays_under_its_first_key(rest in r#"[\[\]".,=\\é0a]{0,12}"#) {
            let path = resolve(&yaml::parse(OBJECT), &format!("ports[{rest}"));
            prop_assert_eq!(&path.steps()[0], &PathStep::from("ports"));
        }
    }
}
