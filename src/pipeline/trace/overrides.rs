//! A misspelt key whose right spelling is already in the object was meant to override it, if that is a default.

use std::collections::HashMap;
use std::sync::Arc;

use plimsoll_core::diagnostic::{Code, Correction, Diagnostic, PathStep, Rewrite, Span, is_slip};
use plimsoll_core::yaml::Node;

/// The diagnostics must have been traced.
pub fn confirm(user: &Node, merged: &Node, diagnostics: &mut [Diagnostic]) {
    let place = |span: &Span| (Arc::as_ptr(span.source()), span.range());
    let mut maps = HashMap::new();
    user.walk(&mut |path, map| {
        let keys = map.fields().filter_map(|(key, _)| map.key_span(key));
        maps.extend(keys.map(|span| (place(span), path.clone())));
    });
    for diagnostic in diagnostics.iter_mut().filter(|found| found.code == Code::UnknownField) {
        let Some(map) = diagnostic.span.as_ref().and_then(|span| maps.get(&place(span))) else { continue };
        if let [Correction { rewrite: Rewrite::Key { from, to }, is_sure }] = &mut diagnostic.corrections[..]
            && let (Some(PathStep::Key(typed)), Some(PathStep::Key(meant))) = (from.steps().last(), to.steps().last())
            && let (Some(given), Some(default)) = (user.at(&map.join(typed)), merged.at(&map.join(meant)))
        {
            let is_alike = given.is_container() == default.is_container();
            *is_sure |= is_alike && is_slip(typed, meant) && user.at(&map.join(meant)).is_none();
        }
    }
}
