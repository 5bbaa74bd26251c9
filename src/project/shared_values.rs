//! Values that a helmfile gives to several charts at once. That one chart does not read them all is no mistake.

use std::collections::{BTreeMap, BTreeSet};

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Path, Span};

#[derive(Clone, Default)]
pub struct SharedValues {
    /// The release's values files that other charts get too, each with the number of releases that get it.
    pub files: BTreeMap<String, usize>,
    /// The keys that came with a copy of all the environment's values.
    pub keys: BTreeSet<String>,
}

impl SharedValues {
    /// Takes back what `found` says of such values, unless `unread` has it for every release that gets the file.
    pub fn drop_false_alarms(&self, found: &mut Diagnostics, unread: &UnreadPlaces) {
        let is_shared = |it: &Diagnostic| {
            let is_copied =
                |field: &Path| self.keys.iter().any(|key| field.starts_with(&Path::from_iter([key.as_str()])));
            let is_read_elsewhere = |place: Span| {
                let users = self.files.get(place.source().name());
                users.is_some_and(|users| unread.0.get(&place.to_string()) != Some(users))
            };
            it.field.as_ref().is_some_and(is_copied)
                || it.span.as_ref().map(Span::written).is_some_and(is_read_elsewhere)
        };
        found.retain(|it| !matches!(it.code, Code::UnusedValue | Code::InactiveValue) || !is_shared(it));
    }
}

/// For each place, how many releases do not use the key there.
#[derive(Default)]
pub struct UnreadPlaces(BTreeMap<String, usize>);

impl UnreadPlaces {
    /// `reports` has one for each release.
    pub fn of<'a>(reports: impl IntoIterator<Item = &'a Diagnostics>) -> Self {
        let mut counts = BTreeMap::new();
        for report in reports {
            let unused = report.iter().filter(|it| it.code == Code::UnusedValue);
            let places = BTreeSet::from_iter(unused.filter_map(|it| Some(it.span.as_ref()?.written().to_string())));
            places.into_iter().for_each(|place| *counts.entry(place).or_default() += 1);
        }
        Self(counts)
    }
}
