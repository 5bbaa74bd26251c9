//! A release's revisions: how they are numbered, which are kept, and which one a rollback means.

use plimsoll_core::diagnostic::{Code, Diagnostic, Result};
use serde::{Deserialize, Serialize};

use super::chunks::Chunks;
use super::{PackageOrigin, ReleaseId, RevisionDetails, holder};

const KEPT_REVISIONS: u32 = 10;
/// With these two limits, the history fits in one Secret.
pub const MOST_REVISIONS: u32 = 500;
/// In bytes.
pub const LONGEST_DESCRIPTION: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum RevisionAction {
    Apply,
    Rollback { to: u32 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum RevisionStatus {
    /// The run is still going, or was killed. This never stands in the way of another.
    Unfinished,
    Deployed,
    Failed,
}

/// What a run sets out to do.
#[derive(Clone, Copy, Debug)]
pub struct Attempt<'a> {
    pub action: RevisionAction,
    /// The package's name and version.
    pub package: &'a str,
    pub rendered_as: Option<RenderedAs>,
    pub waits: bool,
    pub description: Option<&'a str>,
}

/// What a chart was told of the release. A rollback keeps that of its manifests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RenderedAs {
    pub revision: u32,
    pub is_upgrade: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Revision {
    pub number: u32,
    pub action: RevisionAction,
    pub package: String,
    /// When it began, in RFC 3339.
    pub time: String,
    /// The `user@host` that ran it.
    pub by: String,
    pub outcome: RevisionStatus,
    /// The code and the object of the error that stopped it. A message could hold a secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
    #[serde(default, rename = "renderedAs", skip_serializing_if = "Option::is_none")]
    pub rendered_as: Option<RenderedAs>,
    /// It is deployed only once its objects are ready.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub waits: bool,
    /// From `--description`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(flatten)]
    pub origin: PackageOrigin,
    /// The fingerprint of its [`RevisionDetails`]; `None` if it has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inputs: Option<String>,
    /// The user passed values.
    #[serde(default, rename = "hasValues", skip_serializing_if = "std::ops::Not::not")]
    pub has_values: bool,
    /// It was copied from Helm's history.
    #[serde(default, rename = "fromHelm", skip_serializing_if = "std::ops::Not::not")]
    pub from_helm: bool,
    pub(super) manifests: Chunks,
}

impl Revision {
    /// One that begins now, and has neither a number nor manifests yet.
    pub(super) fn new(action: RevisionAction, package: &str, details: Option<&RevisionDetails>) -> Self {
        Self {
            number: 0,
            action,
            package: package.into(),
            time: format!("{:.0}", jiff::Timestamp::now()),
            by: holder::person(),
            outcome: RevisionStatus::Unfinished,
            failure: None,
            rendered_as: None,
            waits: false,
            description: None,
            origin: details.map(|details| details.origin.clone()).unwrap_or_default(),
            inputs: details.map(|details| details.fingerprint(package)),
            has_values: details.is_some_and(|details| details.takes_values() && !details.values.is_empty()),
            from_helm: false,
            manifests: Chunks::default(),
        }
    }
}

pub(super) fn shortened(description: &str) -> String {
    description[..description.floor_char_boundary(LONGEST_DESCRIPTION)].into()
}

/// How many revisions are kept, given the last `--history-max`.
pub(super) fn kept_revisions(history_max: Option<u32>) -> usize {
    match history_max.unwrap_or(KEPT_REVISIONS) {
        0 => MOST_REVISIONS as usize,
        limit => limit.min(MOST_REVISIONS) as usize,
    }
}

/// Oldest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct History(pub Vec<Revision>);

impl History {
    pub fn next_number(&self) -> u32 {
        self.0.last().map_or(1, |last| last.number.saturating_add(1))
    }

    pub fn last_deployed(&self) -> Option<&Revision> {
        self.0.iter().rfind(|revision| revision.outcome == RevisionStatus::Deployed)
    }

    /// How the last revision was rendered. Where the record does not say, it is worked out from the history.
    pub fn rendered_as(&self) -> Option<RenderedAs> {
        let last = self.0.last()?;
        let revision = if let RevisionAction::Rollback { to } = last.action { to } else { last.number };
        let is_upgrade = self.0.iter().any(|it| it.number < revision && it.outcome == RevisionStatus::Deployed);
        last.rendered_as.or(Some(RenderedAs { revision, is_upgrade }))
    }

    /// Adds a revision and returns its number. A retry takes the place of the attempt that it repeats.
    pub fn push(&mut self, mut revision: Revision, kept: usize) -> u32 {
        let repeats = |last: &mut Revision| {
            last.outcome != RevisionStatus::Deployed
                && last.manifests == revision.manifests
                && last.action == revision.action
        };
        revision.number = self.0.pop_if(repeats).map_or_else(|| self.next_number(), |repeated| repeated.number);
        let number = revision.number;
        self.0.push(revision);
        self.trim(kept);
        number
    }

    /// Drops the oldest revisions. However many attempts fail, there must be something to go back to.
    pub fn trim(&mut self, kept: usize) {
        let Some(&Revision { number: latest, action, outcome, .. }) = self.0.last() else { return };
        let deployed = self.last_deployed().map(|revision| revision.number);
        let is_target =
            |number| outcome != RevisionStatus::Deployed && action == RevisionAction::Rollback { to: number };
        let is_needed = |number| number == latest || Some(number) == deployed || is_target(number);
        while self.0.len() > kept
            && let Some(oldest) = self.0.iter().position(|revision| !is_needed(revision.number))
        {
            self.0.remove(oldest);
        }
    }

    /// The revision asked for; else the one that an unfinished rollback was heading for; else the last good one
    /// before the latest.
    pub fn rollback_target(&self, release: &ReleaseId, asked: Option<u32>) -> Result<&Revision> {
        let unfinished = match self.0.last() {
            Some(Revision { action: RevisionAction::Rollback { to }, outcome, .. })
                if *outcome != RevisionStatus::Deployed =>
            {
                Some(*to)
            }
            _ => None,
        };
        let (found, what) = match asked.or(unfinished) {
            Some(number) => (self.0.iter().find(|revision| revision.number == number), format!("revision {number}")),
            None => {
                let mut earlier = self.0.iter().rev().skip(1);
                (
                    earlier.find(|revision| revision.outcome == RevisionStatus::Deployed),
                    "earlier deployed revision".into(),
                )
            }
        };
        found.ok_or_else(|| {
            let numbers: Vec<_> = self.0.iter().map(|revision| revision.number.to_string()).collect();
            Diagnostic::error(Code::UnknownRevision, format!("release {release} has no {what}"))
                .maybe_help((!numbers.is_empty()).then(|| format!("its revisions are {}", numbers.join(", "))))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::RevisionStatus::{Deployed, Failed, Unfinished};
    use super::*;

    #[test]
    fn a_limit_above_the_most_counts_as_the_most() {
        assert_eq!([None, Some(0), Some(500), Some(501)].map(kept_revisions), [10, 500, 500, 500]);
    }

    fn revision(manifests: usize, outcome: RevisionStatus) -> Revision {
        let stored = serde_json::json!({
            "number": 0, "action": "apply", "package": "", "time": "", "by": "", "outcome": outcome,
            "manifests": [manifests.to_string()],
        });
        serde_json::from_value(stored).unwrap()
    }

    fn history(outcomes: impl IntoIterator<Item = RevisionStatus>) -> History {
        let mut history = History::default();
        for (index, outcome) in outcomes.into_iter().enumerate() {
            history.push(revision(index, outcome), 10);
        }
        history
    }

    fn numbers(history: &History) -> Vec<u32> {
        history.0.iter().map(|revision| revision.number).collect()
    }

    fn target(history: &History, asked: Option<u32>) -> Option<u32> {
        history.rollback_target(&ReleaseId::new("ns", "r").unwrap(), asked).ok().map(|revision| revision.number)
    }

    #[test]
    fn ten_are_kept_and_the_last_good_one_is_among_them() {
        assert_eq!(numbers(&history([Deployed; 12])), Vec::from_iter(3..=12));
        let failing = history([Deployed, Deployed].into_iter().chain([Failed; 12]));
        assert_eq!(numbers(&failing), [2, 6, 7, 8, 9, 10, 11, 12, 13, 14]);
        assert_eq!(target(&failing, None), Some(2));
    }

    #[test]
    fn a_retry_keeps_its_number() {
        let mut history = history([Deployed, Unfinished]);
        assert_eq!(history.push(revision(1, Deployed), 10), 2);
        assert_eq!(history.push(revision(1, Deployed), 10), 3);
    }

    #[test]
    fn a_rollback_skips_failures_and_resumes_where_it_was_heading() {
        assert_eq!(target(&history([Deployed]), None), None);
        assert_eq!(target(&history([Deployed, Failed, Deployed]), None), Some(1));
        assert_eq!(target(&history([Deployed, Failed, Deployed]), Some(2)), Some(2));

        let mut full = history([Deployed; 10]);
        full.push(Revision { action: RevisionAction::Rollback { to: 1 }, ..revision(0, Unfinished) }, 10);
        assert_eq!(target(&full, None), Some(1));
        assert_eq!(target(&full, Some(2)), None);
    }
}
