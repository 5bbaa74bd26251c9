//! Tells apart the installations of one helmfile in one cluster, such as those of two tenants.
//!
//! Whatever a helmfile reads from outside its files may decide which releases it lists. Each release's record keeps a
//! digest of those inputs, and `--prune-releases` leaves alone a release that was applied with others.

use std::collections::BTreeMap;

use plimsoll_render::package::Digest;

pub const STATE_VALUES: &str = "the state values of the command line";
pub const PROGRAM_OUTPUT: &str = "the output of `exec`";
const DEFAULT_NAMESPACE: &str = "the context's namespace";

/// A digest for each input. That of an environment variable is under `$NAME`.
#[derive(Clone, Default)]
pub struct HelmfileInstallation(BTreeMap<String, String>);

impl HelmfileInstallation {
    pub(super) fn add_variable(&mut self, name: &str, value: &str) {
        self.0.insert(format!("${name}"), digest(value));
    }

    /// An input may come in several parts.
    pub(super) fn add(&mut self, input: &str, part: &str) {
        let so_far = self.0.entry(input.into()).or_default();
        *so_far = digest(&format!("{so_far}{part}"));
    }

    /// What a release's record keeps. `default_namespace` is given if the release names none.
    pub fn recorded(&self, default_namespace: Option<&str>) -> BTreeMap<String, String> {
        let namespace = default_namespace.map(|namespace| (DEFAULT_NAMESPACE.into(), digest(namespace)));
        self.0.clone().into_iter().chain(namespace).collect()
    }

    /// The first input that was not the same for the run that recorded these.
    pub fn difference<'a>(&self, recorded: &'a BTreeMap<String, String>, default_namespace: &str) -> Option<&'a str> {
        // A variable may have left the file together with the release that used it.
        let changed = recorded.iter().find(|(input, then)| match input.strip_prefix('$') {
            Some(name) => digest(&std::env::var(name).unwrap_or_default()) != **then,
            None => *input == DEFAULT_NAMESPACE && digest(default_namespace) != **then,
        });
        let other = || [STATE_VALUES, PROGRAM_OUTPUT].into_iter().find(|it| recorded.get(*it) != self.0.get(*it));
        changed.map(|(input, _)| input.as_str()).or_else(other)
    }
}

fn digest(text: &str) -> String {
    Digest::of(text).short(16).into()
}
