//! A plan as text, as JSON, and as a pull-request comment.
//!
//! `object` writes out one change in full. `review` decides what a person sees of a release's changes, and `text` and
//! `markdown` lay that out.

mod edits;
mod json;
mod kinds;
mod markdown;
pub mod mask;
mod object;
mod ownership;
mod rbac;
mod review;
mod risks;
mod text;
mod unified;

pub use markdown::{DiffTarget, markdown};
pub use mask::hide_old_values;
use plimsoll_core::object::{ObjectId, Secrets};
use plimsoll_deploy::plan::{Action, ChangeSet};
pub use review::many_adopted_as_they_are;
pub use text::{change_text, text};

use super::args::RunFlags;
use super::session::Session;
use super::ui::{DIM, GREEN, RED, YELLOW};

/// One release's part of what is printed.
#[derive(Clone, Copy)]
pub struct ReleaseChanges<'a> {
    pub name: &'a str,
    pub namespace: Option<&'a str>,
    /// `None` if the release could not be planned.
    pub changes: Option<&'a ChangeSet>,
}

/// What a reader has asked to see.
#[derive(Clone, Copy)]
pub struct DiffView<'a> {
    pub disclosure: Disclosure<'a>,
    pub detail: Detail,
    /// Only objects of these kinds, or all if there are none.
    pub kinds: &'a [String],
}

impl<'a> DiffView<'a> {
    pub fn new(flags: &RunFlags, secrets: &'a Secrets) -> Self {
        let disclosure = if flags.show_secrets { Disclosure::Show } else { Disclosure::Mask(secrets) };
        let detail = match (flags.summary, flags.full) {
            (true, _) => Detail::Summary,
            (_, true) => Detail::Full,
            _ => Detail::Review,
        };
        Self { disclosure, detail, kinds: &[] }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    /// One line an object.
    Summary,
    /// The risks first, and nothing twice.
    Review,
    /// Every write, in the order of the apply.
    Full,
}

/// How much of a secret a diff may show.
#[derive(Clone, Copy)]
pub enum Disclosure<'a> {
    Mask(&'a Secrets),
    Show,
}

impl Disclosure<'_> {
    pub fn id(self, id: &ObjectId) -> ObjectId {
        match self {
            Self::Mask(secrets) => secrets.id(id),
            Self::Show => id.clone(),
        }
    }

    /// A line that speaks of the object `id`.
    fn line(self, id: &ObjectId, line: &str) -> String {
        match self {
            Self::Mask(secrets) => secrets.redact_about(id, line),
            Self::Show => line.into(),
        }
    }
}

/// Prints the changes as text, or adds all of them to the session's JSON.
pub fn show(releases: &[ReleaseChanges<'_>], flags: &RunFlags, kinds: &[String], session: &mut Session<'_>) {
    let view = DiffView { kinds, ..DiffView::new(flags, &session.report.secrets) };
    let changes_anything = releases.iter().filter_map(|release| release.changes).any(ChangeSet::changes_anything);
    if session.is_json() {
        let (changes, kept) = (json::changes(releases, view.disclosure), json::kept(releases, view.disclosure));
        session.set_json("changes", changes);
        session.set_json("kept", kept);
    } else if changes_anything || !session.has_failed() {
        session.ui.print(&text(releases, view, session.ui.stdout));
    }
}

pub fn kept(plan: &ChangeSet, disclosure: Disclosure<'_>) -> impl Iterator<Item = String> {
    plan.kept
        .iter()
        .filter(|kept| !kept.has_a_warning)
        .map(move |kept| format!("{} stays, because {}.", disclosure.id(&kept.id), kept.reason))
}

pub fn action_style(action: Action) -> anstyle::Style {
    match action {
        Action::Create => GREEN,
        Action::Update => YELLOW,
        Action::Recreate | Action::Delete => RED,
        Action::Unchanged => DIM,
    }
}

/// `a, b and 3 more`.
fn first_few(items: &[String], most: usize) -> String {
    match items.split_at_checked(most) {
        Some((named, rest)) if rest.len() > 1 => format!("{} and {} more", named.join(", "), rest.len()),
        _ => items.join(", "),
    }
}
