//! A plan for a terminal or a log.

use plimsoll_deploy::plan::Change;

use super::review::{DiffBlock, Review, counts, total};
use super::{Detail, DiffView, Disclosure, ReleaseChanges, action_style, kinds};
use crate::cli::ui::{BOLD, CYAN, DIM, GREEN, Palette, RED, YELLOW};

pub const COMPACT: &str = "Long changes are shown field by field. --full shows them whole.";

pub fn text(releases: &[ReleaseChanges<'_>], view: DiffView<'_>, palette: Palette) -> String {
    let reviews = Vec::from_iter(releases.iter().map(|release| Review::new(release.changes, view)));
    let line = |style, text: &str| palette.paint(style, text) + "\n";
    let mut out = String::new();
    let risks = risks(releases, &reviews);
    if !risks.is_empty() {
        out += &line(BOLD, "Risky changes:");
        risks.iter().for_each(|(release, block)| out += &block_text(release, block, palette));
        out.push('\n');
    }
    for (release, review) in releases.iter().zip(&reviews) {
        let start = out.len();
        if let Some(plan) = release.changes.filter(|_| releases.len() > 1 && needs_section(release, review)) {
            let namespace = release.namespace.map(|it| format!(" in namespace {it}")).unwrap_or_default();
            let heading = format!("Release {}{namespace}: {}", release.name, counts(&[plan], view.detail));
            out += &line(BOLD.underline(), &heading);
        }
        for (index, block) in review.blocks.iter().enumerate() {
            out += &block_text("", block, palette);
            let is_in_a_list = review.blocks.get(index + 1).is_some_and(|next| {
                review.is_compact || (view.detail != Detail::Full && block.lines.is_empty() && next.lines.is_empty())
            });
            out += if is_in_a_list { "" } else { "\n" };
        }
        review.kept.iter().for_each(|kept| out += &line(DIM, kept));
        if releases.len() > 1 && out.len() > start && !out.ends_with("\n\n") {
            out.push('\n');
        }
    }
    if reviews.iter().any(|review| review.is_compact) {
        out += &line(DIM, COMPACT);
    }
    kinds::notices(view.kinds, releases).iter().for_each(|notice| out += &line(DIM, notice));
    out + &line(BOLD, &total(releases, view.detail))
}

/// One change: its heading, and its whole diff.
pub fn change_text(change: &Change, disclosure: Disclosure<'_>, palette: Palette) -> String {
    block_text("", &DiffBlock::in_full(change, disclosure), palette)
}

/// The risks of all releases, the most serious first. Each comes with its release's name, if there are several.
pub fn risks<'a>(releases: &[ReleaseChanges<'_>], reviews: &'a [Review]) -> Vec<(String, &'a DiffBlock)> {
    let mut risks = Vec::new();
    for (release, review) in releases.iter().zip(reviews) {
        let prefix = if releases.len() > 1 { format!("{}: ", release.name) } else { String::new() };
        risks.extend(review.risks.iter().map(|(concern, block)| (*concern, prefix.clone(), block)));
    }
    risks.sort_by_key(|(concern, ..)| *concern);
    risks.into_iter().map(|(_, prefix, block)| (prefix, block)).collect()
}

/// Whether a release of a project gets a section.
pub fn needs_section(release: &ReleaseChanges<'_>, review: &Review) -> bool {
    release.changes.is_some_and(|plan| plan.changes_anything()) || !review.kept.is_empty()
}

fn block_text(prefix: &str, block: &DiffBlock, palette: Palette) -> String {
    let mut out = palette.paint(action_style(block.action).bold(), format!("{prefix}{}", block.heading)) + "\n";
    for line in &block.lines {
        let style = match line.chars().next() {
            Some('+') => GREEN,
            Some('-') => RED,
            Some('~' | '!') => YELLOW,
            Some('@') => CYAN,
            Some('#') => DIM,
            _ => anstyle::Style::new(),
        };
        out += &(palette.paint(style, line.trim_end_matches(|_| line.trim().is_empty())) + "\n");
    }
    out
}
