//! Finds what templates make out of encrypted values, so that it is hidden too.
//!
//! A filter such as `upper` or `indent` leaves nothing to search for. So the package is rendered again with an
//! encrypted value changed, and every value, key, name and word of an error that follows it counts as a secret.

mod compare;
mod substitute;

use std::collections::HashSet;

use compare::SubstituteComparison;
use plimsoll_core::diagnostic::Path;
use plimsoll_core::masking::{FuzzyMatcher, text_of};
use plimsoll_core::object::{Object, Secrets};
use plimsoll_core::yaml::Node;
use plimsoll_gotemplate::Host;
use plimsoll_render::package::Package;
use plimsoll_render::{RenderContext, Rendered};
pub(super) use substitute::Substitute;

use super::LoadedRelease;
use super::rerender::Rerender;

/// Past these, several values are changed in one render.
const MAX_BATCHES: usize = 32;
const MAX_RENDERED_OBJECTS: usize = 20_000;

impl LoadedRelease {
    /// The encrypted values, and what became of them in what this context and host rendered, or in its errors.
    pub(super) fn encrypted(&self, rendered: &Rendered, context: &RenderContext, host: &dyn Host) -> Secrets {
        let (values, mut secrets) = (&self.values.node, self.values.secrets.clone());
        if secrets.is_empty() || matches!(self.package, Package::Plain(_)) {
            return secrets;
        }
        let rerender = Rerender::new(&self.package, context, host);
        let objects: Vec<&Object> = rendered.objects.iter().filter(|object| !self.overrides(object)).collect();
        let public = public_texts(&self.package.values(values).unwrap_or_default());
        let (_, diagnostics) = rerender.run(values).unwrap_or_default();

        // One at a time where possible: a changed value that the templates refuse makes its whole render useless.
        let encrypted = encrypted_values(values);
        let batches =
            (Rerender::affordable(rendered) / 3).min(MAX_RENDERED_OBJECTS / objects.len().max(1)).clamp(1, MAX_BATCHES);
        for batch in encrypted.chunks(encrypted.len().div_ceil(batches).max(1)) {
            let texts: Vec<_> = batch.iter().map(|(_, value)| text_of(value)).collect();
            let comparison =
                SubstituteComparison { matcher: &FuzzyMatcher::to(texts.iter().map(|it| &**it)), public: &public };
            let mut try_substitute = |substitute| {
                let (mut changed, found) = rerender.run(&replace(values, batch, substitute)).unwrap_or_default();
                changed.objects.retain(|object| !self.overrides(object));
                comparison.objects(&objects, &changed.objects, &mut secrets);
                for word in comparison.words(rendered.notes.as_deref().unwrap_or_default(), changed.notes.as_deref()) {
                    secrets.add(word);
                }
                comparison.diagnostics(&diagnostics, &found, &mut secrets);
                found.has_errors()
            };
            let is_refused = try_substitute(Substitute::AllChanged);
            if is_refused {
                try_substitute(Substitute::LastChanged);
            }
            if batch.iter().any(|(_, value)| Substitute::OtherKeys.of(value) != Substitute::AllChanged.of(value)) {
                try_substitute(Substitute::OtherKeys);
            }
        }
        secrets
    }
}

fn encrypted_values(values: &Node) -> Vec<(Path, &Node)> {
    let mut found = Vec::new();
    values.walk(&mut |path, node| {
        found.extend((node.is_decrypted() && Substitute::LastChanged.of(node).is_some()).then(|| (path.clone(), node)));
    });
    found
}

fn public_texts(values: &Node) -> HashSet<String> {
    let mut texts = HashSet::from(["", "null"].map(String::from));
    values.walk(&mut |_, node| {
        texts.extend(node.fields().map(|(key, _)| key.to_string()));
        // A value without a position was computed, perhaps from an encrypted one.
        if !node.is_container() && node.span().is_some() && !node.is_decrypted() {
            texts.insert(text_of(node).into_owned());
        }
    });
    texts
}

pub(super) fn replace(values: &Node, batch: &[(Path, &Node)], substitute: Substitute) -> Node {
    let mut changed = values.clone();
    for (path, value) in batch {
        if let Some((node, other)) = changed.at_mut(path).zip(substitute.of(value)) {
            // It is as secret as the value, so that both are treated alike.
            node.value = other.value;
        }
    }
    changed
}
