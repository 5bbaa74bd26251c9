//! Builds the releases of a run side by side, each for the cluster as the others will leave it.
//!
//! What a release brings is known only once it is built. So each build records what its templates asked, and a release
//! is built again only if the others change one of the answers, which in most runs is never.

mod run_objects;
mod waves;

use std::cmp::Reverse;
use std::collections::HashMap;

use plimsoll_core::diagnostic::{Diagnostics, Result};
use plimsoll_core::object::{Object, ObjectId};
use plimsoll_core::yaml::Node;
use plimsoll_core::{budget, parallel};
use plimsoll_deploy::Preview;
use plimsoll_deploy::plan::BuildAs;
use plimsoll_deploy::plan::saved::Assumption;
use plimsoll_gotemplate::Lookup;
use run_objects::{BuiltRelease, RunObjects};
use waves::{BuildEstimate, Wave};

use super::build::{Upcoming, build_among};
use super::{Built, Destination, LoadedRelease};

/// A round passes on what one release brings to the next that asks for it. Real chains are two or three long.
const MOST_ROUNDS: usize = 10;

#[derive(Clone, Copy)]
pub struct BuildInput<'a> {
    pub loaded: &'a LoadedRelease,
    pub destination: Destination<'a>,
    /// Whether the other releases see its objects.
    pub is_seen: bool,
}

pub struct ReleaseBuild<'a> {
    pub built: Built<'a>,
    pub diagnostics: Diagnostics,
    upcoming: Upcoming,
    /// What the cluster itself answered to the templates.
    live: HashMap<Lookup, Option<Node>>,
}

/// One for each of `inputs`. An `Err` means that a cluster could not be asked, or that the run is too large.
pub fn build_all<'a>(cluster: Option<&Preview>, inputs: &[BuildInput<'a>]) -> Result<Vec<ReleaseBuild<'a>>> {
    let builds = match inputs {
        [only] => vec![only.build(Upcoming::default(), HashMap::new())?],
        _ => build_until_settled(cluster, inputs)?,
    };
    // A build that was cut short may not have found all its secrets.
    budget::check()?;
    budget::allow_for_objects(builds.iter().map(|build| build.built.manifests.objects.len()).sum());
    Ok(builds)
}

fn build_until_settled<'a>(cluster: Option<&Preview>, inputs: &[BuildInput<'a>]) -> Result<Vec<ReleaseBuild<'a>>> {
    let estimates = parallel::map(inputs, |input| BuildEstimate::of(input.loaded));
    let mut largest_first = Vec::from_iter(0..inputs.len());
    largest_first.sort_by_key(|at| Reverse(estimates[*at].bytes));
    let mut builds: Vec<Option<ReleaseBuild<'a>>> = inputs.iter().map(|_| None).collect();

    let first = [Wave::AsksNothing, Wave::AsksAndBrings, Wave::OnlyAsks].map(Some);
    for wave in first.into_iter().chain([None; MOST_ROUNDS - 1]) {
        let due = Vec::from_iter(largest_first.iter().filter(|at| wave.is_none_or(|it| it == estimates[**at].wave)));
        if due.is_empty() {
            continue;
        }
        let releases = Vec::from_iter(inputs.iter().zip(&builds).map(|(input, build)| input.brings(build.as_ref())));
        let run_objects = RunObjects::new(cluster, &releases)?;
        let mut outdated = Vec::new();
        for &at in due {
            outdated.extend(next_view(&run_objects, at, builds[at].as_ref(), wave)?.map(|upcoming| (at, upcoming)));
        }
        if wave.is_none() {
            if outdated.is_empty() {
                break;
            }
            tracing::debug!("building again, with what other releases bring; releases: {}", outdated.len());
        }
        let built = parallel::map(&outdated, |(at, upcoming)| {
            inputs[*at].build(upcoming.clone(), builds[*at].as_ref().map(|it| it.live.clone()).unwrap_or_default())
        });
        for ((at, _), build) in outdated.iter().zip(built) {
            builds[*at] = Some(build?);
        }
    }
    Ok(builds.into_iter().flatten().collect())
}

/// What to show the release at position `at`; `None` if its `last` build would come out the same.
fn next_view(
    run_objects: &RunObjects<'_>,
    at: usize,
    last: Option<&ReleaseBuild<'_>>,
    wave: Option<Wave>,
) -> Result<Option<Upcoming>> {
    let Some(last) = last else {
        return Ok(Some(if wave == Some(Wave::AsksNothing) { Upcoming::default() } else { run_objects.apis_for(at) }));
    };
    let lookups = run_objects.lookups_for(at, &last.live)?;
    let is_current = lookups == last.upcoming.lookups
        && run_objects.answers_the_same(at, &last.built.provenance.api_questions(), &last.upcoming);
    Ok((!is_current).then(|| Upcoming { lookups, ..run_objects.apis_for(at) }))
}

impl<'a> BuildInput<'a> {
    fn build(self, upcoming: Upcoming, mut live: HashMap<Lookup, Option<Node>>) -> Result<ReleaseBuild<'a>> {
        let mut diagnostics = Diagnostics::new();
        let built = build_among(self.loaded, self.destination, &upcoming, &mut diagnostics)?;
        live.extend(built.provenance.lookups().into_iter().filter(|(query, _)| !upcoming.lookups.contains_key(query)));
        Ok(ReleaseBuild { built, diagnostics, upcoming, live })
    }

    fn brings<'b>(&self, build: Option<&'b ReleaseBuild<'_>>) -> Option<BuiltRelease<'b>> {
        let built = &build.filter(|_| self.is_seen)?.built;
        Some(BuiltRelease {
            namespace: built.provenance.namespace(),
            objects: &built.manifests.objects,
            untemplated: &built.untemplated,
            skip_crds: self.loaded.spec.skip_crds,
        })
    }
}

impl<'a> ReleaseBuild<'a> {
    /// Builds the same release as another revision.
    pub fn build_as(&self, input: BuildInput<'a>) -> Box<BuildAs<'a>> {
        let upcoming = self.upcoming.clone();
        Box::new(move |revision, found: &mut Diagnostics| {
            let built = build_among(input.loaded, input.destination.rendered_as(revision), &upcoming, found);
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
