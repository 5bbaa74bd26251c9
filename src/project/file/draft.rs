//! Builds one release from its layers: the defaults, its own keys, and an environment's overrides of each. Lists are
//! added to, and the rest replaces.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use plimsoll_core::diagnostic::{Advice, Code, Diagnostic, Diagnostics, Result, Rewrite, Span};
use plimsoll_core::object::Naming;
use plimsoll_core::yaml::Node;
use plimsoll_render::values::ValuesLayer;

use super::form::{self, invalid, optional, text};
use crate::pipeline::{PatchInput, is_schemas_path};
use crate::project::ProjectRelease;
use crate::project::keys::{KEYS, Setting};

/// The keys that are not in [`KEYS`].
const OWN_KEYS: [&str; 9] =
    ["name", "namespace", "package", "values", "optionalValues", "needs", "labels", "only", "environments"];

const CONSENTS: [(&str, &str); 6] = [
    ("adopt", "--adopt"),
    ("takeOwnership", "--adopt"),
    ("recreate", "--recreate"),
    ("allowDataLoss", "--allow-data-loss"),
    ("forceConflicts", "--force-conflicts"),
    ("pruneReleases", "--prune-releases"),
];

/// What people write out of habit, and what to write instead.
const HABITS: [(&str, &str); 10] = [
    ("chart", "write `package`"),
    ("valueFiles", "write `values`"),
    ("valuesFiles", "write `values`"),
    ("enabled", "`only: []` leaves a release out of every environment"),
    ("dependsOn", "write `needs`"),
    ("secrets", "list an encrypted file under `values`"),
    ("installed", "`only: []` leaves a release out of every environment"),
    ("vars", "`vars` belong to the project or to an environment"),
    ("context", "a context belongs to an environment"),
    ("password", "a project holds no secret: set `username`, and put the password in PLIMSOLL_PASSWORD"),
];

/// A text, and where it was written.
pub type Mention = (String, Option<Span>);

pub struct ReleaseDraft<'a> {
    /// The project file's, from which paths start.
    directory: &'a Path,
    /// Its package is as written, and it has no needs yet.
    pub release: ProjectRelease,
    pub name: Option<Mention>,
    pub optional_values: Vec<Mention>,
    pub needs: Vec<Mention>,
    pub only: Option<Vec<Mention>>,
}

impl<'a> ReleaseDraft<'a> {
    pub fn new(directory: &'a Path) -> Self {
        let release = ProjectRelease { is_selected: true, ..Default::default() };
        Self { directory, release, name: None, optional_values: Vec::new(), needs: Vec::new(), only: None }
    }

    pub fn add(&mut self, layer: &Node, found: &mut Diagnostics) {
        found.accept(form::map("a release", layer).map_err(|error| error.help("write `{package: PACKAGE}`")));
        for (key, node) in layer.fields() {
            let added = match KEYS.iter().find(|known| known.name == key) {
                Some(known) => self.set(known.name, known.setting, node),
                None if OWN_KEYS.contains(&key.as_str()) => self.set_own(key, node),
                None => Err(unknown_key(key).at(layer.key_span(key))),
            };
            found.accept(added);
        }
    }

    fn set_own(&mut self, key: &str, node: &Node) -> Result<()> {
        let ProjectRelease { spec, written, labels, .. } = &mut self.release;
        match key {
            "name" => self.name = optional(key, node, mention)?,
            "namespace" => spec.namespace = optional(key, node, namespace)?,
            "package" => (spec.package, written.package) = mention(key, node)?,
            "labels" => *labels = read_labels(node)?,
            "needs" => self.needs.extend(each(key, node, mention)?),
            "only" => self.only = optional(key, node, |key, node| each(key, node, mention))?,
            "optionalValues" => {
                for (path, span) in each(key, node, mention)? {
                    self.optional_values.push((form::join(self.directory, &path).display().to_string(), span));
                }
            }
            "values" => {
                for item in form::list(key, node, form::is_file_or_map)? {
                    spec.values.layers.push(match item.as_str() {
                        _ if item.as_map().is_some() => ValuesLayer::Inline(item.clone()),
                        Some(text) if text.trim_end().contains('\n') || text.contains(": ") => {
                            let error = invalid("values are written in place as a map, not as text", item);
                            return Err(error.help("remove the `|` or the quotes around them"));
                        }
                        // Loading explains why it takes no URL.
                        Some(url) if url.contains("://") => ValuesLayer::File(url.into()),
                        Some(path) if !path.is_empty() => {
                            let path = required(self.directory, path, item, &mut written.files);
                            ValuesLayer::File(path.display().to_string())
                        }
                        _ => return Err(invalid("each item of values must be a file's name or a map", item)),
                    });
                }
            }
            _ => form::map(key, node)?,
        }
        Ok(())
    }

    fn set(&mut self, key: &str, setting: fn(&mut ProjectRelease) -> Setting<'_>, node: &Node) -> Result<()> {
        let (mut files, mut assignments) = (Vec::new(), Vec::new());
        let mut file = |path: &str, node: &Node| required(self.directory, path, node, &mut files);
        let items = || each(key, node, |key, item| text(key, item).map(|text| (text, item.clone())));
        match setting(&mut self.release) {
            Setting::Switch(own) => *own = optional(key, node, form::switch)?.unwrap_or_default(),
            Setting::Text(own) => *own = optional(key, node, text)?,
            Setting::Description(own) => *own = optional(key, node, form::description)?,
            Setting::KubeVersion(own) => *own = optional(key, node, form::kube_version)?,
            Setting::Duration(own) => *own = optional(key, node, form::duration)?,
            Setting::Count(own) => *own = optional(key, node, form::count)?,
            Setting::File(own) => *own = optional(key, node, text)?.map(|path| file(&path, node)),
            Setting::Files(own) => own.extend(items()?.iter().map(|(path, item)| file(path, item))),
            Setting::Schemas(own) => {
                let entry = |(text, item): (String, Node)| {
                    if is_schemas_path(Path::new(&text)) { file(&text, &item) } else { text.into() }
                };
                own.extend(items()?.into_iter().map(entry));
            }
            Setting::Patches(own) => {
                for item in form::list(key, node, form::is_file_or_patch)? {
                    own.push(match item.as_str() {
                        _ if item.as_map().is_some() => PatchInput::Inline(item.clone()),
                        Some(path) if !path.is_empty() => PatchInput::File(file(path, item)),
                        _ => return Err(invalid("each item of patches must be a file's name or a patch", item)),
                    });
                }
            }
            Setting::Program(own) => match optional(key, node, text)? {
                // With a slash it is a path, and must stay one.
                Some(path) if path.contains('/') => {
                    let path = Path::new(".").join(form::join(self.directory, &path));
                    own.get_or_insert_default().program = path.display().to_string();
                }
                Some(name) => own.get_or_insert_default().program = name,
                None => *own = None,
            },
            Setting::Arguments(own) => {
                for argument in each(key, node, form::text_or_empty)? {
                    own.get_or_insert_default().args.push(argument);
                }
            }
            Setting::Apis(own) => {
                own.extend(items()?.iter().flat_map(|(apis, _)| apis.split(',')).map(|it| it.trim().into()))
            }
            Setting::Assignments(_) | Setting::FileAssignments(_) if holds_a_map(node) => {
                let help = format!("write `{key}: [KEY=VALUE]`, or give the values as a map under `values`");
                return Err(invalid(format!("{key} takes a list of assignments, and no map"), node).help(help));
            }
            Setting::Assignments(own) => {
                for (assignment, item) in items()? {
                    assignments.extend(item.span.map(|span| (assignment.clone(), span)));
                    own.push(assignment);
                }
            }
            Setting::FileAssignments(own) => {
                for (assignment, item) in items()? {
                    let malformed = || invalid(format!("each item of {key} must be KEY=FILE"), &item);
                    let (name, path) = assignment.split_once('=').ok_or_else(malformed)?;
                    let assignment = format!("{name}={}", file(path, &item).display());
                    assignments.extend(item.span.map(|span| (assignment.clone(), span)));
                    own.push(assignment);
                }
            }
        }
        // A file that a later layer replaces need not exist.
        if node.as_list().is_some() {
            self.release.written.files.append(&mut files);
        }
        self.release.written.assignments.append(&mut assignments);
        Ok(())
    }
}

/// The path from the working directory. It is noted in `files` as one that must exist.
fn required(directory: &Path, path: &str, node: &Node, files: &mut Vec<(PathBuf, Span)>) -> PathBuf {
    let path = form::join(directory, path);
    files.extend(node.span.clone().map(|span| (path.clone(), span)));
    path
}

fn holds_a_map(node: &Node) -> bool {
    node.items().iter().chain([node]).any(|it| it.as_map().is_some())
}

fn mention(key: &str, node: &Node) -> Result<Mention> {
    Ok((text(key, node)?, node.span.clone()))
}

fn each<T>(key: &str, node: &Node, read: impl Fn(&str, &Node) -> Result<T>) -> Result<Vec<T>> {
    let read = |item: &Node| read(&format!("an item of {key}"), item);
    form::list(key, node, |item| read(item).is_ok())?.iter().map(read).collect()
}

fn namespace(key: &str, node: &Node) -> Result<String> {
    let name = text(key, node)?;
    if name.contains('$') {
        return Err(invalid("a project file expands no variables", node).help("leave the namespace out, and pass -n"));
    }
    Naming::Label.refuse(key, &name).map_or(Ok(name), |error| Err(error.at(node.span())))
}

fn read_labels(node: &Node) -> Result<BTreeMap<String, String>> {
    form::map("labels", node)?;
    let label = |(key, value): (&str, &Node)| match key {
        "name" | "namespace" => {
            let error = invalid(format!("every release already has the label `{key}`"), node);
            Err(error.at(node.key_span(key)).help("remove it, or call it something else"))
        }
        _ => Ok((key.to_owned(), form::text_or_empty("a label's value", value)?)),
    };
    node.fields().map(|(key, value)| label((key, value))).collect()
}

pub fn known_keys() -> impl Iterator<Item = &'static str> {
    OWN_KEYS.into_iter().chain(KEYS.iter().map(|key| key.name))
}

fn unknown_key(key: &str) -> Diagnostic {
    let is = |name: &str| name.eq_ignore_ascii_case(&key.replace(['-', '_'], ""));
    if let Some((_, flag)) = CONSENTS.iter().find(|(name, _)| is(name)) {
        let message = format!("`{key}` is consent to a risk, which a project cannot give");
        let help = format!("pass {flag} to the one run that needs it; in a file it would cover every later run too");
        return Diagnostic::error(Code::ProjectFile, message).help(help);
    }
    let habit = HABITS.iter().find(|(name, _)| is(name)).map(|(_, help)| {
        let own_name = help.strip_prefix("write `").and_then(|rest| rest.strip_suffix('`'));
        let own_name = own_name.filter(|name| known_keys().any(|known| known == *name));
        Advice::new(*help, own_name.map(|name| Rewrite::name(key, name).sure()))
    });
    let advice = habit.or_else(|| Advice::spelling(key, known_keys()));
    Diagnostic::error(Code::ProjectFile, format!("`{key}` is not a key of a release"))
        .help(format!("its keys are {}", known_keys().collect::<Vec<_>>().join(", ")))
        .advise(advice)
}
