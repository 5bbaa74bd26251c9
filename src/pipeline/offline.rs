//! The commands that need no cluster: `render`, `check` and `diff --against`.

use std::path::{Path, PathBuf};

use plimsoll_check as check;
use plimsoll_check::Catalog;
use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics};
use plimsoll_core::object::{KubeVersion, Object, Order, Secrets, generated};
use plimsoll_deploy::plan;
use plimsoll_deploy::plan::Plan;
use plimsoll_gotemplate::CachedHost;
use plimsoll_render::{Capabilities, RenderContext};
use plimsoll_source::Disk;
use serde_json::json;

use super::Prepared;
use super::manifests::{read_crds, read_objects};
use crate::gitops::{Controller, flux};

#[derive(Default)]
pub struct OfflineOptions<'a> {
    pub release: &'a str,
    /// Only a namespace that the user gave is written into the objects.
    pub namespace: Option<&'a str>,
    pub capabilities: Capabilities,
    pub is_upgrade: bool,
    pub create_namespace: bool,
    pub skip_crds: bool,
    pub no_hooks: bool,
    pub no_check: bool,
    pub controller: Option<Controller>,
}

pub struct Manifests {
    /// In apply order.
    pub objects: Vec<Object>,
    pub order: Order,
    /// The values that the user keeps encrypted, in the forms that the objects hold them.
    pub encrypted: Secrets,
}

/// `None` if there is nothing to show; the manifests are sound only if no error was added.
/// Objects that are also among the `earlier` ones are checked as updates.
pub fn render(
    prepared: &Prepared,
    options: &OfflineOptions<'_>,
    earlier: &[Object],
    secrets: &mut Secrets,
    diagnostics: &mut Diagnostics,
) -> Option<Manifests> {
    let mut context = RenderContext {
        release: options.release.into(),
        namespace: options.namespace.unwrap_or("default").into(),
        capabilities: options.capabilities.clone(),
        is_upgrade: options.is_upgrade,
        revision: 1,
        skip_schema: options.no_check,
    };
    let host = CachedHost::offline();
    let mut found = Diagnostics::new();
    let rendered = prepared.render_offline(&mut context, &host, &mut found);
    let encrypted = prepared.encrypted(&rendered, &context, &host);
    let mut objects = rendered.objects;
    let is_whole = !found.has_errors();
    secrets.extend(&encrypted);
    secrets.add_from(&objects);
    found.extend(generated::refuse(&objects));
    objects.retain(|object| !options.no_hooks || object.hook().is_none());

    let stated_version = options.capabilities.version.as_ref().map(|_| options.capabilities.kube_version());
    let catalog = catalog(stated_version, &prepared.schemas, &objects);
    diagnostics.extend(too_old(stated_version));
    if let Some(namespace) = options.namespace {
        place(&mut objects, namespace, options.create_namespace, &catalog);
    }
    if !options.no_check {
        let rules = prepared.package.native().map_or(&[][..], |native| &native.rules);
        let check_context =
            check::CheckContext { rules, namespace: Some(&context.namespace), earlier, ..Default::default() };
        check::objects(&objects, &catalog, &check_context, &mut found);
    }
    prepared.blame(&context, &host, &mut found);
    diagnostics.extend(found);

    let order = Order::new(&objects);
    order.sort(&mut objects);
    if let Some(controller) = options.controller {
        controller.annotate(&mut objects, &order, diagnostics);
    }
    objects.retain(|object| !options.skip_crds || !object.is_crd());
    is_whole.then_some(Manifests { objects, order, encrypted })
}

/// Compares a render with the earlier one at `against`, which also says which controller to render for.
pub fn diff(
    prepared: &Prepared,
    mut options: OfflineOptions<'_>,
    against: &Path,
    secrets: &mut Secrets,
    diagnostics: &mut Diagnostics,
) -> Option<Plan> {
    let mut problems = Diagnostics::new();
    let mut earlier = read_objects(&Disk, against, &mut problems);
    // What could not be read would be shown as new.
    let is_whole = !problems.has_errors();
    diagnostics.extend(problems);
    secrets.add_from(&earlier);
    options.controller = options.controller.or_else(|| Controller::detect(&earlier));
    earlier.retain(|object| !(flux::is_stage(object) || (options.skip_crds && object.is_crd())));
    let Manifests { objects, order, .. } = render(prepared, &options, &earlier, secrets, diagnostics)?;
    is_whole.then(|| plan::offline::compare(&earlier, &objects, &order))
}

pub struct CheckOptions<'a> {
    pub paths: &'a [PathBuf],
    pub schemas: &'a [PathBuf],
    pub against: Option<&'a Path>,
    pub kube_version: Option<KubeVersion>,
    pub namespace: Option<&'a str>,
}

/// Returns how many objects were checked.
pub fn check(options: &CheckOptions<'_>, secrets: &mut Secrets, diagnostics: &mut Diagnostics) -> usize {
    if let Some(package) =
        options.paths.iter().find(|path| ["package.yaml", "Chart.yaml"].iter().any(|name| path.join(name).exists()))
    {
        let error = Diagnostic::error(Code::Usage, format!("{} is a package, not manifests", package.display()));
        diagnostics
            .push(error.help(format!("`plimsoll render {}` renders it and checks the result", package.display())));
        return 0;
    }
    let objects = options.paths.iter().flat_map(|path| read_objects(&Disk, path, diagnostics));
    let objects: Vec<_> = objects.filter(|object| !flux::is_stage(object)).collect();
    if objects.is_empty() && !diagnostics.has_errors() {
        diagnostics.push(Diagnostic::warning(Code::NoObjects, "there are no manifests to check"));
    }
    secrets.add_from(&objects);
    let schemas = read_crds(&Disk, options.schemas, diagnostics);
    let earlier = options.against.map(|path| read_objects(&Disk, path, diagnostics)).unwrap_or_default();
    secrets.add_from(&earlier);
    let context = check::CheckContext { namespace: options.namespace, earlier: &earlier, ..Default::default() };
    let catalog = catalog(options.kube_version, &schemas, &objects);
    diagnostics.extend(too_old(options.kube_version));
    check::objects(&objects, &catalog, &context, diagnostics);
    check::upgrade(&earlier, &objects, diagnostics);
    objects.len()
}

/// A CRD among the objects overrides one among the schemas.
pub(super) fn catalog(version: Option<KubeVersion>, schemas: &[Object], objects: &[Object]) -> Catalog {
    let mut catalog = Catalog::new(version);
    catalog.add_all(schemas);
    catalog.add_all(objects);
    catalog
}

fn too_old(version: Option<KubeVersion>) -> Option<Diagnostic> {
    let (version, oldest) = (version?, KubeVersion::OLDEST);
    let message = format!("Kubernetes {version} is older than {oldest}, the oldest that the checks know");
    (version < oldest).then(|| Diagnostic::warning(Code::OldServer, message))
}

fn place(objects: &mut Vec<Object>, namespace: &str, create: bool, catalog: &Catalog) {
    for object in objects.iter_mut().filter(|object| object.namespace().is_none()) {
        if catalog.namespaced(object.api_version(), object.kind()) == Some(true) {
            object.set_namespace(namespace);
        }
    }
    if create && !objects.iter().any(|object| object.is("", "Namespace") && object.name() == namespace) {
        objects.push(Object {
            node: json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}).into(),
        });
    }
}
