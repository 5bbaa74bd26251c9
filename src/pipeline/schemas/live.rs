//! What the checks can learn from a cluster: its CRDs, and the objects that configure its admission.

use std::collections::BTreeSet;

use plimsoll_check::Catalog;
use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result};
use plimsoll_core::object::{Object, ObjectId, is_built_in_group};
use plimsoll_deploy::cluster::{self, Preview, Resource};

const POLICY_KINDS: [&str; 2] = ["ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"];

/// The cluster's CRDs for the custom kinds among `objects` that the catalog does not know.
pub fn live_crds(cluster: &Preview, objects: &[Object], catalog: &Catalog) -> cluster::Result<Vec<Object>> {
    let is_unknown = |it: &&Object| catalog.namespaced(it.api_version(), it.kind()).is_none();
    let custom = objects.iter().filter(is_unknown).filter(|object| !is_built_in_group(object.group()));
    let kinds: BTreeSet<_> = custom.map(|object| (object.api_version(), object.kind())).collect();
    let found = cluster.try_each(&Vec::from_iter(kinds), |(api_version, kind)| {
        let id = ObjectId::new(api_version, kind, None, "");
        let Some(resource) = cluster.resource_at_any_version(&id)? else { return Ok(None) };
        cluster.api(&Resource::crds(), None).get(&format!("{}.{}", resource.plural, resource.group()))
    })?;
    Ok(found.into_iter().flatten().collect())
}

/// For `--schemas cluster`: adds what bears on `objects`, and is not known yet. `namespace` is that of an object which
/// names none. What the user may not read of admission is a warning, since few may.
pub fn add_cluster(
    cluster: &Preview,
    catalog: &mut Catalog,
    objects: &[Object],
    namespace: &str,
    warnings: &mut Diagnostics,
) -> Result<()> {
    let crds = live_crds(cluster, objects, catalog).map_err(|error| error.during("read the cluster's CRDs"))?;
    catalog.add_all(&crds);

    let namespaces: BTreeSet<_> =
        objects.iter().filter_map(|it| catalog.identity(it, Some(namespace)).namespace).collect();
    let policies = POLICY_KINDS.map(|kind| ObjectId::new("admissionregistration.k8s.io/v1", kind, None, ""));
    let wanted = namespaces.iter().map(|name| ObjectId::new("v1", "Namespace", None, name)).chain(policies);
    add(cluster, catalog, &Vec::from_iter(wanted), warnings)?;

    let mut wanted = Vec::new();
    for id in catalog.admission().parameters() {
        let places = if id.namespace.is_some() { BTreeSet::new() } else { namespaces.clone() };
        wanted.extend(places.iter().map(|namespace| ObjectId { namespace: Some(namespace.clone()), ..id.clone() }));
        wanted.extend(places.is_empty().then_some(id));
    }
    // The input may hold the parameters of a policy that only the cluster has.
    catalog.add_all(objects.iter().filter(|object| !object.is_crd()));
    add(cluster, catalog, &wanted, warnings)
}

/// An identity with no name stands for all of its kind.
fn add(cluster: &Preview, catalog: &mut Catalog, wanted: &[ObjectId], warnings: &mut Diagnostics) -> Result<()> {
    let read = |id: &ObjectId| -> cluster::Result<Vec<Object>> {
        let Some(resource) = cluster.resource(&id.api_version, &id.kind)? else { return Ok(Vec::new()) };
        let api = cluster.api(&resource, id.namespace.as_deref());
        if id.name.is_empty() { api.list() } else { api.get(&id.name).map(Vec::from_iter) }
    };
    let answers = cluster.try_each(wanted, |id| match read(id) {
        Err(error) if error.ends_the_run() => Err(error.during(&format!("read {id}"))),
        answer => Ok(answer),
    })?;
    let mut found = Vec::new();
    for (id, answer) in wanted.iter().zip(answers) {
        match answer {
            Ok(objects) => found.extend(objects.into_iter().filter(|object| !catalog.admission().has(object))),
            Err(error) => {
                let message = format!("cannot read {id}, so admission is checked without it");
                warnings.push(Diagnostic::warning(Code::Forbidden, message).note(error.to_string()));
            }
        }
    }
    catalog.add_all(&found);
    Ok(())
}
