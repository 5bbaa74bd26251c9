//! Works out which stored objects a change of their CRD could hurt, and reports those that it would.

use std::ops::ControlFlow;
use std::sync::Arc;

use plimsoll_check::schema::{Outline, Risk, compare_schemas};
use plimsoll_core::diagnostic::{Code, Diagnostic, Result, Text};
use plimsoll_core::object::Object;

use super::findings::Findings;
use super::inspection::{Inspection, Pass};
use super::steps::{self, Migration};
use super::{CrdContext, reachable, reachable_version};
use crate::cluster::{self, Preview, Resource};
use crate::plan::Refusal;

#[derive(Default)]
pub struct ScanResult {
    /// What needs consent.
    pub losses: Vec<Diagnostic>,
    /// Warnings, and refusals that no consent lifts.
    pub others: Vec<Diagnostic>,
    /// A webhook will convert stored objects, with a result that no schema can predict.
    pub converts_objects: bool,
    pub inspection: Option<Inspection>,
    /// See [`super::CrdPlan::save_if_any`].
    pub save_if_any: Option<Resource>,
}

pub fn stored_objects(
    cluster: &Preview,
    live: &Object,
    incoming: &Arc<Object>,
    migration: Option<&Migration>,
    context: &CrdContext,
) -> Result<ScanResult> {
    let (old, new) = (Outline(live), Outline(incoming));
    let moves = migration.is_some() || old.storage() != new.storage();
    let by_webhook = migration.map_or(new, |migration| Outline(&migration.interim.result)).converts_by_webhook();
    let mut scan = ScanResult::default();
    let passes = passes(old, new, moves && !by_webhook);
    scan.losses.extend(passes.iter().filter_map(|pass| hidden(old, new, pass)));

    scan.inspection = Inspection::new(live, incoming, passes, context.peers);
    let mut findings = Findings::default();
    let inspector = scan.inspection.as_ref().and_then(|inspection| inspection.inspector(context));
    let mut inspected = inspector.map_or(Ok(()), |inspector| inspector.scan(cluster, &mut findings).map(drop));
    if inspected.is_ok() && (moves || !steps::dropped(old, new).is_empty()) {
        inspected = has_objects(cluster, &reachable(live)).map(|any| {
            scan.converts_objects = any && moves && by_webhook;
            scan.save_if_any = (!any && moves && by_webhook).then(|| reachable(live));
        });
    }
    match inspected {
        Err(error) if error.ends_the_run() => return Err(error.into()),
        Err(error) => scan.others.push(unlistable(live, &error)),
        Ok(()) => {}
    }
    if scan.converts_objects {
        let message =
            format!("a webhook will convert its objects to {}, and no schema shows what that may lose", new.storage());
        scan.others.push(Diagnostic::warning(Code::WebhookConversion, message).note(super::SAVED_FIRST));
    }
    for (loss, diagnostic) in findings.report(incoming, context.server) {
        if loss.needs_consent(context.server) { &mut scan.losses } else { &mut scan.others }.push(diagnostic);
    }
    Ok(scan)
}

pub fn unlistable(crd: &Object, error: &cluster::Error) -> Diagnostic {
    let message = format!("its objects cannot be listed, so the change is not known to be safe: {error}");
    let help = match error.is_forbidden() {
        true => format!("you need the right to list {} in all namespaces; or pass --skip-crds", crd.name()),
        false => "make `kubectl get --all-namespaces` work for this kind, then run the command again".into(),
    };
    Diagnostic::error(Code::ObjectsUnlistable, message).object(crd).help(help)
}

/// The versions that between them show all that is stored: a read drops what its version has no field for.
pub fn versions_to_read(crd: Outline<'_>) -> Vec<&str> {
    let served: Vec<_> = crd.stored().into_iter().filter(|version| crd.serves(version)).collect();
    if served.is_empty() { vec![reachable_version(crd)] } else { served }
}

/// A client of any version erases what that version drops. If objects `move` as they are, so does the storage version.
fn passes<'a>(old: Outline<'a>, new: Outline<'a>, moves: bool) -> Vec<Pass> {
    let stored = old.stored();
    let pass = |view: &'a str| {
        let is_stored = stored.contains(&view);
        let own = (is_stored || (old.serves(view) && new.serves(view))).then_some(view);
        // They pass through a served version on their way, which is nearly always the storage version itself.
        let mut route = vec![new.storage(), reachable_version(new)];
        route.dedup();
        route.retain(|version| moves && is_stored && *version != view);
        let targets: Vec<_> = own
            .into_iter()
            .chain(route)
            .filter(|target| risk(old, view, new, target) >= Risk::Invalidates)
            .map(Text::from)
            .collect();
        (!targets.is_empty()).then(|| Pass { view: view.into(), targets })
    };
    old.versions().filter_map(|(name, _)| pass(name)).collect()
}

fn risk(old: Outline, from: &str, new: Outline, to: &str) -> Risk {
    let Some((before, after)) = old.schema(from).zip(new.schema(to)) else { return Risk::Safe };
    // A CRD from before Kubernetes 1.22 may keep every field, whatever its schema says.
    let keeps_all = |crd: Outline| crd.spec()["preserveUnknownFields"].as_bool() == Some(true);
    if keeps_all(old) && !keeps_all(new) { Risk::Loses } else { compare_schemas(before, after).risk() }
}

/// The loss that cannot be ruled out when objects are stored in a version that is not served.
fn hidden(old: Outline, new: Outline, pass: &Pass) -> Option<Diagnostic> {
    let view = &pass.view;
    let is_hidden = !old.serves(view) && risk(old, view, old, reachable_version(old)) == Risk::Loses;
    pass.targets.iter().find(|target| is_hidden && risk(old, view, new, target) == Risk::Loses)?;
    let message = format!(
        "objects may be stored in {view}, which is not served, so some of their fields can be neither checked nor saved"
    );
    Some(
        Refusal::DataLoss { crd: old.0.name() }
            .error(message)
            .help(format!("set `served: true` for {view} in the live CRD")),
    )
}

pub fn has_objects(cluster: &Preview, resource: &Resource) -> cluster::Result<bool> {
    let mut any = false;
    let listed = cluster.api(resource, None).metadata_only().page_size(1).scan(|_| {
        any = true;
        ControlFlow::Break(())
    });
    match listed {
        // The webhook was called for some object. This run may be the one that starts it.
        Err(error) if error.is_webhook_down() => Ok(true),
        listed => listed.map(|_| any),
    }
}

#[cfg(test)]
mod tests {
    use plimsoll_core::yaml::parse;

    use super::*;

    fn crd(v1: &str, v2: &str, storage: &str) -> Object {
        let version = |name, fields| {
            let schema = format!("{{openAPIV3Schema: {{properties: {{{fields}}}}}}}");
            format!("{{name: {name}, served: true, storage: {}, schema: {schema}}}", name == storage)
        };
        Object { node: parse(&format!("spec: {{versions: [{}, {}]}}", version("v1", v1), version("v2", v2))) }
    }

    #[test]
    fn objects_are_read_only_for_a_change_that_could_hurt() {
        let live = crd("a: {}", "b: {}", "v1");
        let needed = |incoming: Object, moves| format!("{:?}", passes(Outline(&live), Outline(&incoming), moves));
        assert_eq!(needed(crd("a: {}, c: {default: 1}", "b: {}", "v1"), false), "[]");
        assert_eq!(needed(crd("a: {maximum: 1}", "b: {}", "v1"), false), r#"[Pass { view: "v1", targets: ["v1"] }]"#);
        assert_eq!(needed(crd("a: {}", "b: {}", "v2"), true), r#"[Pass { view: "v1", targets: ["v2"] }]"#);
    }
}
