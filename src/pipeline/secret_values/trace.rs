//! Finds the values that reach a Secret escaped, encoded or hashed, by rendering with others in their place.
//!
//! All are changed at once, and a group is halved only if a Secret follows it. So most releases take two renders.

use std::collections::BTreeMap;

use plimsoll_core::diagnostic::Path;
use plimsoll_core::parallel;
use plimsoll_core::yaml::Node;
use plimsoll_deploy::plan::ReleasePlan;

use super::{ObjectTexts, has_secret_key, secret_entries, text_or_number};
use crate::pipeline::Provenance;
use crate::pipeline::derived::{Substitute, replace};
use crate::pipeline::rerender::Rerender;

/// The values that are left after these are judged by their texts.
const MAX_RENDERS: usize = 48;

/// By the Secret's name and the path in it.
type Contents = BTreeMap<(String, Path), String>;

/// Notes the values in each revision that is going to be stored. A plan that writes nothing costs no render.
pub fn record_in<'r, 'a: 'r>(
    plans: &mut [ReleasePlan],
    provenance: impl Fn(&ReleasePlan) -> Option<&'r Provenance<'a>> + Sync,
) {
    let traced = parallel::map(plans, |plan| trace(plan, provenance(plan).filter(|_| plan.writes_anything())?));
    for (plan, paths) in plans.iter_mut().zip(traced).filter(|(_, paths)| paths.is_some()) {
        if let Some(details) = plan.revision.as_mut().and_then(|revision| revision.details.as_mut()) {
            details.in_secrets = paths;
        }
    }
}

fn trace(plan: &ReleasePlan, provenance: &Provenance<'_>) -> Option<Vec<Path>> {
    let details = plan.revision.as_ref()?.details.as_ref()?;
    let (values, mut candidates) = (provenance.values(), Vec::new());
    let texts = ObjectTexts::of(plan.objects.iter().chain(&plan.hooks), details, &[values]);
    values.walk(&mut |path, node| {
        let is_open = !texts.secret.is_empty() && !node.is_decrypted() && !texts.holds(path, node);
        if is_open && text_or_number(node).is_some_and(|text| has_secret_key(path) || !texts.shown.contains(&text)) {
            candidates.push((path.clone(), node));
        }
    });
    let (candidates, mut undecided): (Vec<_>, Vec<_>) =
        candidates.into_iter().partition(|(_, value)| Substitute::AllChanged.of(value).is_some());

    let (rerender, mut found) = (provenance.rerender(), Vec::new());
    let own = if candidates.is_empty() { None } else { contents(&rerender, values) };
    let (mut pending, mut renders) = (vec![&candidates[..]], 0..MAX_RENDERS);
    while let Some(group) = pending.pop() {
        let Some(own) = own.as_ref().filter(|_| renders.next().is_some()) else {
            undecided.extend_from_slice(group);
            continue;
        };
        let with = |substitute| contents(&rerender, &replace(values, group, substitute));
        match (with(Substitute::AllChanged), group) {
            (Some(other), _) if other == *own => {}
            (other, [(path, _)]) => match other.or_else(|| with(Substitute::LastChanged)) {
                Some(other) if other == *own => {}
                Some(other) if other.iter().any(|(at, text)| own.get(at).is_some_and(|own| own != text)) => {
                    found.push(path.clone());
                }
                // The templates refuse another value, or it decides which Secrets there are.
                _ => undecided.extend_from_slice(group),
            },
            _ => pending.extend(group.chunks(group.len().div_ceil(2))),
        }
    }
    found.extend(undecided.into_iter().filter(|(path, value)| texts.may_be_encoded(path, value)).map(|(path, _)| path));
    Some(found)
}

/// `None` if the render fails, or too much work has been done.
fn contents(rerender: &Rerender<'_>, values: &Node) -> Option<Contents> {
    let (rendered, _) = rerender.run(values).filter(|(_, found)| !found.has_errors())?;
    let entries =
        rendered.objects.iter().chain(&rendered.tests).flat_map(|object| {
            secret_entries(object).map(move |(path, text)| ((object.name().to_owned(), path), text))
        });
    Some(entries.collect())
}
