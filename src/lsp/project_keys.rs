//! The keys of a project file and of a helmfile, for completion and hover.

use plimsoll_core::diagnostic::{Path, PathStep};

use super::assist::Suggestion;
use super::projects::ProjectFormat;
use super::workspace::Workspace;
use crate::project::file::{API_VERSION, ENVIRONMENT_KEYS, KIND, PROJECT_KEYS, release_keys};
use crate::project::{flag_of, helmfile};

impl Workspace {
    /// The keys of the map at `path`.
    pub fn project_keys(&self, format: ProjectFormat, path: &Path) -> Vec<Suggestion> {
        let path = without_indexes(path);
        if format == ProjectFormat::Helmfile {
            return helmfile::keys_below(&path).map(|key| Suggestion::key(key, String::new())).collect();
        }
        let keys = match path[..] {
            [] => PROJECT_KEYS.to_vec(),
            ["environments", _] => ENVIRONMENT_KEYS.to_vec(),
            ["defaults"] | ["releases", _] => release_keys().collect(),
            ["defaults", "environments", _] | ["releases", _, "environments", _] => {
                release_keys().filter(|key| !matches!(*key, "only" | "environments")).collect()
            }
            _ => Vec::new(),
        };
        let describe = |key: &str| match flag_of(key).and_then(|(flag, _)| self.options.flag_help.get_key_value(flag)) {
            Some((flag, help)) => format!("{help}\n\nThe same as `{flag}`."),
            None => describe(key, path.len()).into(),
        };
        keys.into_iter().map(|key| Suggestion::key(key, describe(key))).collect()
    }
}

pub fn project_values(format: ProjectFormat, path: &Path) -> Vec<&'static str> {
    match without_indexes(path)[..] {
        _ if format != ProjectFormat::Own => Vec::new(),
        ["apiVersion"] => vec![API_VERSION],
        ["kind"] => vec![KIND],
        ["defaults" | "releases", .., key] if flag_of(key).is_some_and(|(_, is_switch)| is_switch) => {
            vec!["true", "false"]
        }
        _ => Vec::new(),
    }
}

fn without_indexes(path: &Path) -> Vec<&str> {
    let keys = path.steps().iter();
    keys.filter_map(|step| if let PathStep::Key(key) = step { Some(key.as_str()) } else { None }).collect()
}

/// The keys that no flag stands for.
fn describe(key: &str, depth: usize) -> &'static str {
    match (key, depth) {
        ("name", 0) => "The project's name.",
        ("environments", 0) => "The environments by name, each with an optional `context` and `vars`.",
        ("vars", _) => "What `.j2` values files can read as `vars`.",
        ("defaults", _) => "Any keys of a release, for all releases.",
        ("releases", _) => "The releases by key. The key is the release's name, unless it has a `name`.",
        ("context", _) => "The context of the kubeconfig that this environment is applied to.",
        ("name", _) => "The release's name, if it is not its key.",
        ("namespace", _) => "The release's namespace.",
        ("package", _) => "A path, `builtin:NAME`, `git+URL#REF:SUBDIR`, `oci://…`, or a chart's name with `repo`.",
        ("values", _) => "Files and inline maps, merged in order.",
        ("optionalValues", _) => "Values files that may be absent. They are merged after all `values`.",
        ("needs", _) => "The releases to apply first.",
        ("labels", _) => "Labels for `-l` to choose releases by.",
        ("only", _) => "The environments that have the release. The default is all of them.",
        ("environments", _) => "By environment, keys that override the release's own.",
        ("buildDependencies", _) => "Get the dependencies that a chart on the disk lacks, with no `vendor`.",
        _ => "",
    }
}
