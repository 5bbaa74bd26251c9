//! Of two fields that conflict, points at the one that the user set, and says if the other is a default.

use std::collections::HashMap;
use std::sync::Arc;

use plimsoll_core::diagnostic::{Diagnostic, Path, PathStep, Span};
use plimsoll_core::yaml::Node;

/// Both fields must have been traced. `owner` is what a message calls the package.
pub fn prefer_users_field(user: &Node, merged: &Node, owner: &str, diagnostics: &mut [Diagnostic]) {
    let place = |span: &Span| (Arc::as_ptr(span.source()), span.range());
    let mut values = HashMap::new();
    merged.walk(&mut |path, _| values.extend(merged.locate(path).map(|span| (place(span), path.clone()))));
    for diagnostic in diagnostics.iter_mut().filter(|found| found.other_field.is_some()) {
        let (Some(own), Some((other, _))) = (diagnostic.span.clone(), diagnostic.related.first().cloned()) else {
            continue;
        };
        let [own_path, other_path] = [&own, &other].map(|span| values.get(&place(span)));
        let is_users = |path: Option<&Path>| path.is_some_and(|path| user.at(path).is_some());
        let default = match (is_users(own_path), is_users(other_path)) {
            (true, false) => other_path.map(|path| (path, &other)),
            (false, true) => {
                let own_label = diagnostic.label.take().unwrap_or_else(|| "it conflicts with this".into());
                let (span, label) = std::mem::replace(&mut diagnostic.related[0], (own.clone(), own_label));
                (diagnostic.span, diagnostic.label) = (Some(span), Some(label));
                own_path.map(|path| (path, &own))
            }
            _ => None,
        };
        let Some((path, span)) = default else { continue };
        if let Some(help) = diagnostic.help.as_deref().and_then(|help| with_null(help, path, *span == own)) {
            diagnostic.help = Some(help);
        }
        if *span == other && diagnostic.message.ends_with(&format!(" of {}", span.text().trim_matches(['"', '\'']))) {
            diagnostic.message += &format!(", the {owner}'s default");
        } else {
            let note = format!("{path} is the {owner}'s default");
            diagnostic.notes.retain(|earlier| *earlier != note);
            diagnostic.notes.push(note);
        }
    }
}

/// Rewrites advice to remove a field that is the default at `path`, since the user has no line to delete.
fn with_null(help: &str, path: &Path, is_own_field: bool) -> Option<String> {
    let start = match help.split_once(", or remove `") {
        Some((alternative, _)) if is_own_field => alternative,
        _ if help.starts_with("remove one of them") => "remove yours",
        _ => return None,
    };
    // A null deletes nothing inside a list.
    let keys = path.steps().iter().map(|step| if let PathStep::Key(key) = step { Some(key.as_str()) } else { None });
    let keys: Vec<&str> = keys.collect::<Option<_>>()?;
    let closed = "}".repeat(keys.len().saturating_sub(1));
    Some(format!("{start}, or remove the default with `{}: null{closed}`", keys.join(": {")))
}
