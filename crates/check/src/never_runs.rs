//! Warns of what the server accepts, but what can never work.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use plimsoll_core::diagnostic::{Code, Diagnostic, Path, PathStep, Severity};
use plimsoll_core::object::{Naming, Object, Quantity, is_built_in_group};
use plimsoll_core::yaml::Node;

/// A label holds 63 characters, and `controller-revision-hash` has the name, a dash and a hash of up to 10.
const LONGEST_STATEFUL_SET_NAME: usize = 52;

/// `known` is what the other checks have found.
pub fn check(object: &Object, known: &[Diagnostic]) -> Vec<Diagnostic> {
    let is_new = |warning: &Diagnostic| !known.iter().any(|known| known.is_error() && known.field == warning.field);
    let mut found = Vec::from_iter(long_name(object).filter(is_new));
    if object.is_crd() {
        return found;
    }
    let is_custom = !is_built_in_group(object.group());
    object.node.walk(&mut |path, node| match node.as_str() {
        Some(text) if object.is_secret() && path.steps().first() == Some(&"data".into()) => {
            let decoded = BASE64_STANDARD.decode(text).ok().and_then(|bytes| String::from_utf8(bytes).ok());
            found.extend(decoded.and_then(|text| misprint(&text, path)));
        }
        Some(text) => found.extend(misprint(text, path)),
        None if is_custom && path.steps().last() == Some(&"resources".into()) => {
            found.extend(requests_above_limits(node, path));
        }
        None if is_custom && is_pod_labels(path) => found.extend(invalid_labels(node, path).filter(is_new)),
        None => {}
    });
    found
}

fn long_name(object: &Object) -> Option<Diagnostic> {
    let length = object.name().len();
    (object.is("apps", "StatefulSet") && length > LONGEST_STATEFUL_SET_NAME).then(|| {
        Diagnostic::warning(Code::NeverRuns, format!("its Pods will be refused: the name has {length} characters"))
            .field(Path::parse("metadata.name"))
            .note("each Pod gets a label with this name and a hash, and a label holds at most 63 characters")
            .help(format!("shorten the name to {LONGEST_STATEFUL_SET_NAME} characters"))
    })
}

/// A CRD's schema cannot compare quantities, so the mistake shows only when the operator creates a Pod.
fn requests_above_limits(resources: &Node, path: &Path) -> Vec<Diagnostic> {
    let written = |node: &Node| node.as_str().map_or_else(|| node.to_string(), str::to_owned);
    let quantity = |node: &Node| written(node).parse::<Quantity>().ok();
    let above = |name: &str, request: &Node| {
        let limit = &resources["limits"][name];
        let field = path.join("requests").join(name);
        (quantity(request)? > quantity(limit)?).then(|| {
            let message =
                format!("{field}: the request of {} is above the limit of {}", written(request), written(limit));
            let mut warning =
                Diagnostic::warning(Code::NeverRuns, message).field(field).related(limit.span(), "the limit");
            warning.other_field = Some(path.join("limits").join(name));
            warning.note("the server refuses a Pod with these resources").help("lower the request, or raise the limit")
        })
    };
    resources["requests"].fields().filter_map(|(name, request)| above(name, request)).collect()
}

/// Operators agree on these two names for the labels that they copy to their Pods.
fn is_pod_labels(path: &Path) -> bool {
    path.steps().ends_with(&["podLabels".into()]) || path.steps().ends_with(&["podMetadata".into(), "labels".into()])
}

fn invalid_labels<'a>(labels: &'a Node, path: &'a Path) -> impl Iterator<Item = Diagnostic> + 'a {
    labels.fields().filter_map(|(key, value)| {
        // Some operators fill in placeholders first.
        let value = value.as_str().filter(|text| !text.contains(['{', '$']))?;
        let mut warning = Naming::LabelValue.refuse(path.join(key), value)?.field(path.join(key));
        (warning.severity, warning.code) = (Severity::Warning, Code::NeverRuns);
        Some(warning.note("the server refuses a Pod with this label"))
    })
}

/// The message never quotes the text, which may be a secret.
fn misprint(text: &str, path: &Path) -> Option<Diagnostic> {
    let (what, help) = if has_bad_verb(text) {
        ("`%!`, which `printf` writes for a value of the wrong type", "set the value, in quotes or with --set-string")
    } else if has_unset_value(text) {
        ("what a template prints for a value that is not set", "set the value")
    } else if text.contains("e+") && text.lines().any(ends_in_exponent) && !is_quantity(path) {
        ("a whole number in exponent form", "put the value in quotes, since a chart prints a large number as a float")
    } else {
        return None;
    };
    Some(Diagnostic::warning(Code::Misprinted, format!("{path} holds {what}")).field(path.clone()).help(help))
}

/// Such as `%!s(int64=7)`, `%!d(MISSING)` and `%!(EXTRA string=a)`.
fn has_bad_verb(text: &str) -> bool {
    text.contains('%')
        && text.split("%!").skip(1).any(|rest| match rest.as_bytes() {
            [verb, b'(', ..] => verb.is_ascii_alphabetic(),
            _ => rest.starts_with("(EXTRA "),
        })
}

/// Scripts and templates for other programs compare with these words, and put them in quotes to do so.
fn has_unset_value(text: &str) -> bool {
    let is_printed = |line: &str| {
        let is_code = line.contains("{{") || line.contains("==") || line.contains("!=") || line.contains("grep ");
        !is_code && !line.trim_start().starts_with('#') && (line.contains("<no value>") || line.contains("<nil>"))
    };
    text.contains('<') && text.lines().any(is_printed)
}

/// Whether the line is, or sets something to, a whole number as Go prints a float: `4.4e+07`.
fn ends_in_exponent(line: &str) -> bool {
    let Some((before, after)) = line.rsplit_once("e+") else { return false };
    let start = before.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let Some((exponent, unit)) = after.split_at_checked(2) else { return false };
    let Ok(exponent @ 6..=20) = exponent.parse::<usize>() else { return false };
    let is_whole = match &before.as_bytes()[start.len()..] {
        [b'1'..=b'9'] => true,
        [b'1'..=b'9', b'.', fraction @ .., b'1'..=b'9'] => fraction.len() < exponent && !fraction.contains(&b'.'),
        _ => false,
    };
    // In an expression such as `bytes > 1e+06`, somebody meant it.
    let name = start.trim_end_matches(['"', '\'', ' ']);
    let is_setting = !start.ends_with(char::is_alphanumeric)
        && !name.ends_with(['>', '<', '*', '/', '+', '-', '(', ','])
        && !["==", ">=", "<=", "!="].iter().any(|operator| name.ends_with(operator));
    let unit = unit.trim_end_matches(['"', '\'', ';', ' ']);
    is_whole && is_setting && unit.len() <= 2 && unit.chars().all(|c| c.is_ascii_alphabetic())
}

/// A quantity may have an exponent.
fn is_quantity(path: &Path) -> bool {
    let names = ["limits", "requests", "hard"];
    path.steps().iter().any(|step| matches!(step, PathStep::Key(key) if names.contains(&key.as_str())))
}
