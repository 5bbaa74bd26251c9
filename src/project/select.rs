//! `-l`, which chooses releases by their labels.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, did_you_mean};

use super::{Project, ProjectRelease, listed};

/// One `-l`: a release must meet all of its requirements.
#[derive(Clone, Debug)]
pub struct LabelSelector(Vec<Requirement>);

#[derive(Clone, Debug)]
struct Requirement {
    key: String,
    value: String,
    is_negated: bool,
}

impl FromStr for LabelSelector {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let requirement = |text: &str| {
            let (key, value) = text.split_once('=')?;
            let (key, is_negated) = key.strip_suffix('!').map_or((key, false), |key| (key, true));
            let value = value.strip_prefix('=').unwrap_or(value).trim().into();
            (!key.trim().is_empty()).then(|| Requirement { key: key.trim().into(), value, is_negated })
        };
        let requirements = text.split(',').map(requirement).collect::<Option<_>>();
        requirements.map(Self).ok_or("expected KEY=VALUE or KEY!=VALUE, such as name=shop")
    }
}

impl fmt::Display for LabelSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = |it: &Requirement| format!("{}{}={}", it.key, if it.is_negated { "!" } else { "" }, it.value);
        f.write_str(&self.0.iter().map(text).collect::<Vec<_>>().join(","))
    }
}

impl LabelSelector {
    pub(super) fn matches(&self, release: &ProjectRelease) -> bool {
        self.0.iter().all(|requirement| requirement.is_held_by(release) != requirement.is_negated)
    }
}

impl Requirement {
    /// A release also answers to its key, which is what the output calls it.
    fn is_held_by(&self, release: &ProjectRelease) -> bool {
        release.label(&self.key) == Some(self.value.as_str()) || (self.key == "name" && release.key == self.value)
    }

    fn refuse_if_unknown<'a>(&self, releases: impl Iterator<Item = &'a ProjectRelease> + Clone) -> Option<Diagnostic> {
        let Self { key, value, is_negated } = self;
        if releases.clone().any(|release| self.is_held_by(release)) {
            return None;
        }
        let values: BTreeSet<&str> = releases.clone().filter_map(|release| release.label(key)).collect();
        if values.is_empty() && !matches!(key.as_str(), "name" | "namespace") {
            let own = releases.flat_map(|release| release.labels.keys().map(String::as_str));
            let keys: BTreeSet<&str> = own.chain(["name", "namespace"]).collect();
            let help = did_you_mean(key, keys.iter().copied());
            let error = Diagnostic::error(Code::UnknownLabel, format!("no release has the label `{key}`"));
            return Some(error.help(help.unwrap_or_else(|| format!("the labels are {}", listed(keys)))));
        }
        let help = did_you_mean(value, values.iter().copied());
        let help = help.or_else(|| (!values.is_empty()).then(|| format!("there are {}", listed(values))));
        let problem = format!("no release has the {key} `{value}`");
        let found = match is_negated {
            true => Diagnostic::warning(Code::UnknownLabel, format!("{problem}, so `!=` leaves none out")),
            false => Diagnostic::error(Code::UnknownLabel, problem),
        };
        Some(found.maybe_help(help))
    }
}

/// Selects the releases that match any selector, or all if there is none. Each selector must match a release in one of
/// the environments, so that a typo cannot pass for a run with nothing to do.
pub fn select(environments: &mut [Project], selectors: &[LabelSelector], diagnostics: &mut Diagnostics) {
    environments.iter_mut().for_each(|project| project.is_filtered = !selectors.is_empty());
    for release in environments.iter_mut().flat_map(|project| &mut project.releases) {
        release.is_selected = selectors.is_empty() || selectors.iter().any(|selector| selector.matches(release));
    }
    let releases = environments.iter().flat_map(|project| &project.releases);
    for selector in selectors {
        let mut found: Diagnostics =
            selector.0.iter().filter_map(|it| it.refuse_if_unknown(releases.clone())).collect();
        if !found.has_errors() && !releases.clone().any(|release| selector.matches(release)) {
            let error = Diagnostic::error(Code::UnknownLabel, format!("no release matches `{selector}`"));
            found.push(error.help("a release must match every part of one -l; repeat -l to select either"));
        }
        diagnostics.extend(found);
    }
}
