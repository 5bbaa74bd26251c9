//! Where each kind is served: now, or once this run has brought its CRD or API service.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use plimsoll_core::diagnostic::{Code, Diagnostic, Path, Result, Text, did_you_mean};
use plimsoll_core::object::{Object, is_built_in_group, split_api_version};
use plimsoll_core::yaml::Node;
use serde::{Deserialize, Serialize};

use super::checks::Checks;
use super::crd::{CrdPlan, served_by};
use super::project_crds::ProjectCrds;
use crate::cluster::{Preview, Resource};

/// An API version and a kind.
type Type = (Text, Text);

#[derive(Default)]
pub struct Kinds {
    known: HashMap<Type, Result<Arc<Resource>>>,
    /// The server does not serve these yet. Each comes with another version of its kind that it does serve, if any.
    awaited: HashMap<Type, Option<Resource>>,
    /// Custom kinds that the server has in no version, until [`Kinds::reconsider`] has seen them.
    absent: HashSet<Type>,
    /// The API versions of the run's API services.
    aggregated: HashSet<Text>,
    /// Groups and kinds whose schema this run creates or changes.
    redefined: HashSet<(Text, Text)>,
    /// Absent kinds that an unselected release defines.
    lent: HashSet<Type>,
    /// The release needs another one that [`may_install_crds`].
    pub follows_an_installer: bool,
}

fn type_of(object: &Object) -> Type {
    (object.api_version().into(), object.kind().into())
}

/// For a kind whose plural is found out only once it is served.
fn placeholder((api_version, kind): &Type, namespaced: bool) -> Resource {
    Resource { namespaced, ..Resource::namespaced(api_version, kind, "") }
}

pub fn is_placeholder(resource: &Resource) -> bool {
    resource.plural.is_empty()
}

/// Whether the object may run something that installs CRDs: an operator, a Job, or a request to a package manager.
pub fn may_install_crds(object: &Object) -> bool {
    matches!((object.group(), object.kind()), ("apps" | "batch", _) | ("", "Pod")) || !is_built_in_group(object.group())
}

impl Kinds {
    /// Notes what the run's CRDs and API services will serve.
    pub fn expect(&mut self, crds: &[&Object], api_services: &[Object]) {
        for resource in crds.iter().copied().flat_map(served_by) {
            self.known.insert((resource.api_version.clone(), resource.kind.clone()), Ok(Arc::new(resource)));
        }
        for service in api_services {
            let text = |key| service.node["spec"][key].as_str().unwrap_or_default();
            self.aggregated.insert(format!("{}/{}", text("group"), text("version")).into());
        }
    }

    /// Asks the server about the kinds of `objects` that are still unknown, and about no others.
    pub fn discover<'o>(&mut self, cluster: &Preview, objects: impl IntoIterator<Item = &'o Object>) -> Result<()> {
        let unknown = objects.into_iter().map(|object| (type_of(object), object));
        let unknown: HashMap<_, _> = unknown.filter(|(kind, _)| !self.known.contains_key(kind)).collect();
        cluster.discover(&unknown.values().map(|object| object.api_version()).collect())?;
        for (kind, object) in unknown {
            let resource = match cluster.resource(&kind.0, &kind.1) {
                Ok(Some(resource)) => Ok(resource),
                _ if self.aggregated.contains(&kind.0) => {
                    self.awaited.insert(kind.clone(), None);
                    Ok(placeholder(&kind, true))
                }
                Ok(None) => {
                    let elsewhere = cluster.resource_at_any_version(&object.id());
                    if matches!(elsewhere, Ok(None)) && !is_built_in_group(object.group()) {
                        self.absent.insert(kind.clone());
                    }
                    Err(not_served(cluster, object, elsewhere.ok().flatten()))
                }
                Err(error) => Err(error.during(&format!("discover {}", kind.0))),
            };
            self.known.insert(kind, resource.map(Arc::new));
        }
        Ok(())
    }

    /// Improves the errors about absent kinds with what the other releases define.
    pub(super) fn advise(&mut self, project: &ProjectCrds<'_>) {
        for absent in &self.absent {
            let Some(Err(error)) = self.known.get_mut(absent) else { continue };
            let kind = (split_api_version(&absent.0).0, absent.1.as_str());
            if let Some(lender) = project.lender(kind) {
                error.help =
                    Some(format!("release {lender} defines it, and is not selected; select it, or apply it first"));
                self.lent.insert(absent.clone());
            } else if let Some(suggestion) = project.suggest(kind) {
                error.help = Some(suggestion);
            }
        }
        self.absent.retain(|kind| !self.lent.contains(kind));
    }

    pub fn is_lent(&self, object: &Object) -> bool {
        self.lent.contains(&type_of(object))
    }

    /// Expects the absent kind of `object` to be there in time, if something that `may_install_crds` precedes it, and if
    /// it can be checked meanwhile or need not be. The first object of a kind decides.
    pub fn reconsider(&mut self, object: &Object, follows_installer: bool, checks: &Checks) {
        let Some(kind) = (!self.absent.is_empty()).then(|| self.absent.take(&type_of(object))).flatten() else {
            return;
        };
        let namespaced = checks.is_namespaced(object);
        let note = match (follows_installer || self.follows_an_installer, namespaced.is_some() || !checks.is_enabled())
        {
            (true, true) => {
                self.known.insert(kind.clone(), Ok(Arc::new(placeholder(&kind, namespaced.unwrap_or(true)))));
                self.awaited.insert(kind, None);
                return;
            }
            (true, false) => {
                "if a hook or an operator of this release installs the CRD, pass it with --schemas, or pass --no-check"
            }
            (false, true) => "if an operator of this release installs the CRD, give this object a later plimsoll/wave",
            (false, false) => return,
        };
        if let Some(Err(error)) = self.known.get_mut(&kind) {
            error.notes.push(note.into());
        }
    }

    /// Takes in what a CRD will be once its plan is done.
    pub fn redefine(&mut self, plan: &CrdPlan, served_now: &[Resource]) {
        let served = Vec::from_iter(served_by(&plan.served));
        for resource in served.iter().filter(|resource| !served_now.contains(resource)) {
            self.awaited.insert((resource.api_version.clone(), resource.kind.clone()), served_now.first().cloned());
        }
        let any_version = Resource::defined_by(&plan.served, "");
        let (group, kind) = (any_version.group(), &any_version.kind);
        for ((api_version, _), known) in self
            .known
            .iter_mut()
            .filter(|((api_version, own), _)| own == kind && split_api_version(api_version).0 == group)
        {
            if served.iter().all(|resource| resource.api_version != *api_version) {
                let error = Diagnostic::error(
                    Code::UnservedVersion,
                    format!("the CRD {} does not serve {api_version}", plan.id.name),
                );
                *known = Err(error.maybe_help(served.first().map(|other| format!("use {}", other.api_version))));
            }
        }
        if plan.changes_schema() {
            self.redefined.insert((group.into(), kind.clone()));
        }
    }

    /// The names of the CRDs for the kinds in use.
    pub fn crd_names(&self) -> BTreeSet<String> {
        let custom = self.known.values().flatten().filter(|it| !is_built_in_group(it.group()) && !is_placeholder(it));
        custom.map(|resource| format!("{}.{}", resource.plural, resource.group())).collect()
    }

    /// Gives a namespaced object the release's namespace if it has none, and takes it from a cluster-scoped one.
    pub fn set_namespace(&self, object: &mut Object, namespace: &str) {
        match self.known.get(&type_of(object)) {
            Some(Ok(resource)) if !resource.namespaced => {
                object.node.get_mut("metadata").and_then(|metadata| metadata.remove("namespace"));
            }
            // A namespace of the wrong type is left for the checks to report.
            _ if is_unset(&object.metadata()["namespace"]) => object.set_namespace(namespace),
            _ => {}
        }
    }

    pub fn resource(&self, object: &Object) -> Result<Arc<Resource>> {
        let unknown = || Err(Diagnostic::error(Code::UnknownKind, format!("the kind {} is unknown", object.kind())));
        let resource = self.known.get(&type_of(object)).cloned().unwrap_or_else(unknown);
        resource.map_err(|error| object.blame(Path::parse("kind"), error))
    }

    /// The resource of an object that can be applied, which takes a name too.
    pub fn address(&self, object: &Object) -> Result<Arc<Resource>> {
        let problem = match object.name() {
            "" if object.metadata()["generateName"].is_null() => "metadata.name is required, as text",
            "" => "generateName cannot be applied, since a rerun could not find the object again",
            "." | ".." => "metadata.name may not be `.` or `..`",
            _ => return self.resource(object),
        };
        let error = Diagnostic::error(Code::Required, problem).help("give the object a name");
        Err(object.blame(Path::parse("metadata.name"), error))
    }

    /// Where the object can be read before anything is written, if it can exist yet.
    pub fn served_now(&self, object: &Object) -> Option<&Resource> {
        let kind = type_of(object);
        self.awaited.get(&kind).map_or_else(|| self.known.get(&kind)?.as_deref().ok(), Option::as_ref)
    }

    pub fn redefined(&self) -> RedefinedKinds {
        RedefinedKinds { not_served: self.awaited.keys().cloned().collect(), changed: self.redefined.clone() }
    }
}

/// The kinds for which a dry-run says nothing useful until an earlier step has run.
#[derive(Default, Serialize, Deserialize)]
pub struct RedefinedKinds {
    not_served: HashSet<Type>,
    /// By group and kind.
    changed: HashSet<(Text, Text)>,
}

impl RedefinedKinds {
    pub fn contains(&self, object: &Object) -> bool {
        self.not_served.contains(&type_of(object))
            || self.changed.contains(&(object.group().into(), object.kind().into()))
    }
}

fn is_unset(node: &Node) -> bool {
    node.is_null() || node.as_str() == Some("")
}

fn not_served(cluster: &Preview, object: &Object, elsewhere: Option<Resource>) -> Diagnostic {
    let (api_version, kind) = (object.api_version(), object.kind());
    let siblings = cluster.resources(api_version).unwrap_or_default();
    let help = did_you_mean(kind, siblings.iter().map(|resource| resource.kind.as_str()))
        .or_else(|| elsewhere.map(|served| format!("it serves {kind} as {}", served.api_version)))
        .unwrap_or_else(|| "install its CRD first, or add the CRD to the release with --crds".into());
    Diagnostic::error(Code::UnknownKind, format!("the server has no kind {kind} in {api_version}")).help(help)
}
