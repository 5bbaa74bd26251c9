//! Builds the releases of a run side by side, each for the cluster as the others will leave it.

use std::collections::HashMap;

use plimsoll_core::diagnostic::{Diagnostics, Result};
use plimsoll_core::object::{Object, ObjectId};
use plimsoll_core::parallel;
use plimsoll_core::yaml::Node;
use plimsoll_deploy::Preview;
use plimsoll_deploy::plan::BuildAs;
use plimsoll_deploy::plan::saved::Assumption;
use plimsoll_deploy::release::RenderedAs;
use plimsoll_gotemplate::Lookup;

use super::upcoming::{Arrivals, BuiltRelease};
use crate::pipeline::build::{Upcoming, build_among};
use crate::pipeline::{Built, Destination, LoadedRelease};

/// A round passes on what one release brings to the next that asks for it. Real chains are two or three long.
const MOST_ROUNDS: usize = 10;

#[derive(Clone, Copy)]
pub struct BuildInput<'a> {
    pub cluster: &'a Preview,
    pub loaded: &'a LoadedRelease,
    pub namespace: &'a str,
    pub revision: RenderedAs,
    /// One that is not selected brings nothing.
    pub is_selected: bool,
}

pub struct ReleaseBuild<'a> {
    pub built: Built<'a>,
    pub diagnostics: Diagnostics,
    upcoming: Upcoming,
    /// What the cluster itself answered to the templates.
    live: HashMap<Lookup, Option<Node>>,
}

/// A release is built again only if the others change what it was told, which in most runs is never.
pub fn build_all<'a>(cluster: &Preview, inputs: &[BuildInput<'a>]) -> Result<Vec<ReleaseBuild<'a>>> {
    let first = parallel::map(inputs, |input| input.build(Upcoming::default(), HashMap::new()));
    let mut builds: Vec<_> = first.into_iter().collect::<Result<_>>()?;
    for _ in (1..MOST_ROUNDS).filter(|_| inputs.len() > 1) {
        let outdated = outdated(cluster, inputs, &builds)?;
        if outdated.is_empty() {
            break;
        }
        tracing::debug!("building again, with what other releases bring; releases: {}", outdated.len());
        let again =
            parallel::map(&outdated, |(at, upcoming)| inputs[*at].build(upcoming.clone(), builds[*at].live.clone()));
        for ((at, _), build) in outdated.iter().zip(again) {
            builds[*at] = build?;
        }
    }
    Ok(builds)
}

/// The positions of the builds that were told something else than they would be now, each with what that is.
fn outdated(
    cluster: &Preview,
    inputs: &[BuildInput<'_>],
    builds: &[ReleaseBuild<'_>],
) -> Result<Vec<(usize, Upcoming)>> {
    let releases = Vec::from_iter(inputs.iter().zip(builds).map(|(input, build)| BuiltRelease {
        namespace: input.namespace,
        objects: if input.is_selected { &build.built.manifests.objects[..] } else { &[] },
        skip_crds: input.loaded.spec.skip_crds,
    }));
    let asks_for_apis = |build: &ReleaseBuild<'_>| build.built.provenance.asks_for_apis();
    let arrivals = Arrivals::new(cluster, &releases)?;
    let mut outdated = Vec::new();
    for (at, build) in builds.iter().enumerate() {
        let upcoming = arrivals.seen_by(at, asks_for_apis(build), &build.live)?;
        if upcoming != build.upcoming {
            outdated.push((at, upcoming));
        }
    }
    Ok(outdated)
}

impl<'a> BuildInput<'a> {
    fn build(self, upcoming: Upcoming, mut live: HashMap<Lookup, Option<Node>>) -> Result<ReleaseBuild<'a>> {
        let mut diagnostics = Diagnostics::new();
        let built = build_among(self.loaded, self.destination(self.revision), &upcoming, &mut diagnostics)?;
        live.extend(built.provenance.lookups().into_iter().filter(|(query, _)| !upcoming.lookups.contains_key(query)));
        Ok(ReleaseBuild { built, diagnostics, upcoming, live })
    }

    fn destination(self, RenderedAs { revision, is_upgrade }: RenderedAs) -> Destination<'a> {
        Destination::Cluster { cluster: self.cluster, namespace: self.namespace, revision, is_upgrade }
    }
}

impl<'a> ReleaseBuild<'a> {
    /// Builds the same release as another revision.
    pub fn build_as(&self, input: BuildInput<'a>) -> Box<BuildAs<'a>> {
        let upcoming = self.upcoming.clone();
        Box::new(move |revision, found: &mut Diagnostics| {
            let built = build_among(input.loaded, input.destination(revision), &upcoming, found);
            found.accept(built).map(|built| built.manifests).filter(|_| !found.has_errors())
        })
    }

    pub fn lookups(&self) -> impl Iterator<Item = Assumption> {
        self.live.iter().map(|(Lookup { api_version, kind, namespace, name }, answer)| {
            let found = match answer {
                Some(list) if name.is_empty() => list["items"].items(),
                answer => answer.as_slice(),
            };
            let id = ObjectId::new(api_version, kind, Some(namespace.as_str()).filter(|it| !it.is_empty()), name);
            Assumption::of_lookup(id, &Vec::from_iter(found.iter().map(|node| Object { node: node.clone() })))
        })
    }
}
