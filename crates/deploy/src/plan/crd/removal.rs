//! Decides what becomes of a CRD that leaves its release.

use std::ops::ControlFlow;
use std::sync::Arc;

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result, count};
use plimsoll_core::object::Object;

use super::{CrdAction, CrdContext, CrdPlan, CrdStep, SAVED_FIRST, owners, reachable, releases, scan};
use crate::cluster::{self, Preview};
use crate::plan::Refusal;

pub enum CrdRemoval {
    Kept { reason: &'static str, lists_the_release: bool },
    Deleted(Box<CrdPlan>),
}

/// It is deleted only with consent; either way its objects are counted.
pub fn plan_removal(
    cluster: &Preview,
    live: &Object,
    context: &CrdContext,
    diagnostics: &mut Diagnostics,
) -> Result<CrdRemoval> {
    let others = owners::other_releases(live, &context.release);
    let controller = owners::controller(live, &Object { node: Default::default() });
    let protection = protection(live);
    let objects = match count_objects(cluster, live) {
        Err(error) if error.ends_the_run() => return Err(error.into()),
        objects => objects,
    };
    let shared = |diagnostic: Diagnostic| match others.is_empty() {
        true => diagnostic.object(live),
        false => diagnostic.object(live).note(format!("it is also used by {}", others.join(", "))),
    };

    match objects {
        Ok(objects) if protection.is_none() && context.consents(live) => {
            let message = format!("deleting it deletes its {} in all namespaces", count(objects, "object"));
            diagnostics.push(shared(Diagnostic::warning(Code::DataLoss, message).note(SAVED_FIRST)));
            let plan = CrdPlan::without_steps(Arc::new(live.clone()), CrdAction::Delete);
            return Ok(CrdRemoval::Deleted(Box::new(CrdPlan {
                steps: vec![CrdStep::Save, CrdStep::Delete { objects }],
                ..plan
            })));
        }
        Err(error) if protection.is_none() && context.consents(live) => {
            diagnostics.push(scan::unlistable(live, &error))
        }
        objects => {
            let objects = objects.map_or("objects".into(), |objects| count(objects, "object"));
            let flag = Refusal::DataLoss { crd: live.name() }.flag();
            let warning = Diagnostic::warning(Code::CrdKept, format!("it stays in the cluster, with its {objects}"));
            diagnostics.push(shared(match (controller, protection) {
                (Some(controller), _) => warning.note(format!("{controller} manages it")),
                (None, Some(reason)) => warning.note(reason),
                (None, None) if context.ends_the_release => warning.help(format!(
                    "once the release is gone, `kubectl delete crd {}` deletes it, and its objects in all namespaces",
                    live.name()
                )),
                (None, None) => warning.help(format!("{flag} deletes it, and its objects in all namespaces")),
            }));
        }
    }
    Ok(CrdRemoval::Kept {
        reason: protection.unwrap_or("deleting a CRD takes --allow-data-loss"),
        lists_the_release: releases(live).any(|release| release == context.release),
    })
}

/// Why not even `--allow-data-loss` deletes the CRD.
pub fn protection(live: &Object) -> Option<&'static str> {
    match owners::controller(live, &Object { node: Default::default() }) {
        Some(_) => Some("a controller manages it"),
        None => live.is_kept().then_some("it is marked keep"),
    }
}

fn count_objects(cluster: &Preview, crd: &Object) -> cluster::Result<usize> {
    let mut objects = 0;
    cluster.api(&reachable(crd), None).metadata_only().scan(|_| {
        objects += 1;
        ControlFlow::Continue(())
    })?;
    Ok(objects)
}
