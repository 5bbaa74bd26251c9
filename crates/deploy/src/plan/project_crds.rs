//! The CRDs of a whole run. Each is read, planned and parsed once, however many releases hold or use it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::ControlFlow;
use std::sync::{Arc, OnceLock};

use plimsoll_core::diagnostic::{Diagnostics, Result, Text, did_you_mean};
use plimsoll_core::object::{Object, is_built_in_group};

use super::checks::ParsedCrd;
use super::crd::{self, CrdContext, CrdPeers, CrdPlan, kind_defined_by, served_by};
use super::peers::Peers;
use super::{ReleasePlan, Unselected};
use crate::cluster::{Memo, Preview, Resource};
use crate::release::ReleaseId;

/// A group and a kind.
type Kind<'a> = (&'a str, &'a str);

pub(super) struct ProjectCrds<'a> {
    applied: BTreeMap<Kind<'a>, &'a Object>,
    /// Those of the releases that are not selected.
    lent: HashMap<Kind<'a>, (&'a ReleaseId, &'a Object)>,
    pub api_services: Vec<Object>,
    /// By name. One is missing if the release that writes it could not be planned.
    pub planned: HashMap<Text, PlannedCrd>,
    /// The cluster's, for kinds that the run uses and does not define.
    installed: Memo<String, Option<Arc<ParsedCrd>>>,
}

pub(super) struct PlannedCrd {
    /// The release whose plan has the steps. The other holders only record the CRD.
    pub writer: ReleaseId,
    pub plan: CrdPlan,
    pub diagnostics: Diagnostics,
    pub served_now: Vec<Resource>,
    /// The live CRD, if its schema changes.
    pub earlier: Option<ParsedCrd>,
    served: OnceLock<ParsedCrd>,
}

impl<'a> ProjectCrds<'a> {
    pub fn new(applied: &[&'a [Object]], unselected: &'a [Unselected], plans: &[&ReleasePlan]) -> Self {
        let lent = unselected.iter().flat_map(|lender| {
            let crds = lender.objects.iter().filter(|object| object.is_crd());
            crds.map(move |crd| (kind_defined_by(crd), (&lender.release, crd)))
        });
        let objects = plans.iter().flat_map(|plan| &plan.objects);
        Self {
            applied: applied.iter().copied().flatten().map(|crd| (kind_defined_by(crd), crd)).collect(),
            lent: lent.collect(),
            api_services: objects.filter(|object| object.is("apiregistration.k8s.io", "APIService")).cloned().collect(),
            planned: HashMap::new(),
            installed: Memo::default(),
        }
    }

    /// The manifests that the run applies for the kinds that `plan` uses.
    pub fn applied_for<'s>(&'s self, plan: &'s ReleasePlan) -> Vec<&'s Object> {
        plan.checks.kinds().filter_map(|kind| self.applied.get(&kind).copied()).collect()
    }

    pub fn lent_to<'s>(&'s self, plan: &'s ReleasePlan) -> Vec<Object> {
        plan.checks.kinds().filter_map(|kind| Some(self.lent.get(&kind)?.1.clone())).collect()
    }

    /// The unselected release that defines the kind.
    pub fn lender<'s>(&'s self, kind: Kind<'s>) -> Option<&'s ReleaseId> {
        self.lent.get(&kind).map(|(release, _)| *release)
    }

    /// For a kind that is nearly one that the run will bring.
    pub fn suggest(&self, (group, kind): Kind<'_>) -> Option<String> {
        let siblings = self.applied.keys().filter(|(own, sibling)| *own == group && *sibling != kind);
        did_you_mean(kind, siblings.map(|(_, sibling)| *sibling))
    }

    /// Without the right to read a CRD, we do without it.
    pub fn installed(&self, cluster: &Preview, name: &str) -> Result<Option<Arc<ParsedCrd>>> {
        Ok(self.installed.get_or_ask(name.into(), || match cluster.api(&Resource::crds(), None).get(name) {
            Err(error) if error.ends_the_run() => Err(error),
            crd => Ok(crd.ok().flatten().map(|crd| Arc::new(ParsedCrd::new(&crd)))),
        })?)
    }
}

impl PlannedCrd {
    pub fn new(cluster: &Preview, writer: &ReleasePlan, desired: &Object, peers: CrdPeers<'_>) -> Result<Self> {
        let (live, mut diagnostics) = (read(cluster, desired)?.map(Arc::new), Diagnostics::new());
        let context = CrdContext { peers, ..writer.crd_context() };
        let plan = crd::plan(cluster, desired, live.as_ref(), &context, &mut diagnostics)?;
        Ok(Self {
            writer: writer.release.clone(),
            served_now: live.as_deref().into_iter().flat_map(served_by).collect(),
            earlier: live.filter(|_| plan.changes_schema()).map(|live| ParsedCrd::new(&live)),
            served: OnceLock::new(),
            plan,
            diagnostics,
        })
    }

    /// The CRD as it will be. Most CRDs of a project have no object in it, and are never parsed.
    pub fn served(&self) -> &ParsedCrd {
        self.served.get_or_init(|| ParsedCrd::new(&self.plan.served))
    }
}

/// Plans each CRD as part of the release that writes it, against what all releases do to its objects.
///
/// `plans` has `None` for a release that cannot be planned. The results come with the position of the writer.
pub(super) fn plan_all(
    cluster: &Preview,
    plans: &[Option<&ReleasePlan>],
    applied: &[&[Object]],
    writers: &HashMap<Text, usize>,
    peers: &Peers,
) -> Vec<(usize, Result<PlannedCrd>)> {
    let (mut manifests, mut pruned) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
    let (mut holders, mut seen, mut crds) = (HashMap::<_, Vec<_>>::new(), HashSet::new(), Vec::new());
    for (at, plan) in plans.iter().enumerate().filter_map(|(at, plan)| Some((at, (*plan)?))) {
        for object in plan.objects.iter().filter(|object| !is_built_in_group(object.group())) {
            manifests.entry((object.group(), object.kind())).or_default().push((at, object));
        }
        for entry in plan.record.inventory.iter().filter(|entry| !is_built_in_group(entry.id.group())) {
            if !plan.options.no_prune && !peers.is_held(&entry.id) {
                pruned
                    .entry((entry.id.group(), entry.id.kind.as_str()))
                    .or_default()
                    .push((at, (&plan.release, entry)));
            }
        }
        for crd in applied[at] {
            holders.entry(crd.name()).or_default().push(plan.release.to_string());
            if writers.get(crd.name()) == Some(&at) && seen.insert(crd.name()) {
                crds.push((at, plan, crd));
            }
        }
    }
    cluster.each(&crds, |&(at, plan, crd)| {
        let kind = kind_defined_by(crd);
        let peers = CrdPeers {
            holders: holders.get(crd.name()).map(Vec::as_slice).unwrap_or_default(),
            releases: Some(&peers.releases),
            manifests: &of_others(manifests.get(&kind), at),
            pruned: &of_others(pruned.get(&kind), at),
        };
        match PlannedCrd::new(&cluster.for_release(&plan.release, plan.options.timeout), plan, crd, peers) {
            Err(error) if super::ends_the_run(&error) => ControlFlow::Break((at, Err(error))),
            planned => ControlFlow::Continue((at, planned)),
        }
    })
}

fn of_others<T: Copy>(all: Option<&Vec<(usize, T)>>, own: usize) -> Vec<T> {
    all.into_iter().flatten().filter(|(at, _)| *at != own).map(|(_, item)| *item).collect()
}

fn read(cluster: &Preview, desired: &Object) -> Result<Option<Object>> {
    if desired.name().is_empty() {
        return Ok(None);
    }
    cluster.api(&Resource::crds(), None).get(desired.name()).map_err(|error| {
        let help = error.is_forbidden().then(|| "if somebody else installs the CRDs, pass --skip-crds".into());
        error.during(&format!("read {}", desired.id())).maybe_help(help)
    })
}
