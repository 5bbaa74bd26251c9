//! A plan as a comment that GitHub accepts, however large the plan.

use plimsoll_core::diagnostic::count;

use super::review::{DiffBlock, Review, counts, total};
use super::text::{COMPACT, needs_section, risks};
use super::{Detail, DiffView, ReleaseChanges, kinds};
use crate::cli::ui::Printable;

/// GitHub takes 65,536 characters. Counting bytes, and leaving room for a workflow to add a line, is safe.
const BUDGET: usize = 62_000;
const PROBLEMS_BUDGET: usize = 12_000;
const RISKS_BUDGET: usize = 20_000;
const NOTICES_BUDGET: usize = 3_000;
/// Enough for a heading and a few lines.
const SMALLEST_SHARE: usize = 500;

/// What the releases are compared with, as far as that is known.
#[derive(Clone, Copy)]
pub struct DiffTarget<'a> {
    pub environment: Option<&'a str>,
    pub context: Option<&'a str>,
}

/// `problems` is the diagnostics as plain text.
pub fn markdown(releases: &[ReleaseChanges<'_>], target: DiffTarget<'_>, view: DiffView<'_>, problems: &str) -> String {
    let reviews = Vec::from_iter(releases.iter().map(|release| Review::new(release.changes, view)));
    let subject = if let [release] = releases { title(release) } else { count(releases.len(), "release") };
    let [environment, context] = [("for environment", target.environment), ("on context", target.context)]
        .map(|(words, name)| name.map(|name| format!(" {words} <code>{}</code>", escape(name))).unwrap_or_default());
    let mut out = format!("### plimsoll: {subject}{environment}{context}\n\n{}\n\n", total(releases, view.detail));
    if !problems.is_empty() {
        out += &fenced("text", problems.lines(), PROBLEMS_BUDGET);
    }
    let mut lines = Vec::new();
    for (release, block) in risks(releases, &reviews) {
        lines.push(format!("{release}{}", block.heading));
        lines.extend_from_slice(&block.lines);
    }
    if !lines.is_empty() {
        out += "**Risky changes**\n\n";
        out += &fenced("text", lines.iter().map(String::as_str), RISKS_BUDGET);
    }
    let mut notices = kinds::notices(view.kinds, releases);
    notices.extend(reviews.iter().any(|review| review.is_compact).then(|| COMPACT.to_owned()));
    notices.extend(reviews.iter().flat_map(|review| &review.kept).cloned());
    if !notices.is_empty() {
        out += &fenced("text", notices.iter().map(String::as_str), NOTICES_BUDGET);
    }

    let sections =
        Vec::from_iter(releases.iter().zip(&reviews).filter(|(release, review)| needs_section(release, review)));
    for (shown, (release, review)) in sections.iter().enumerate() {
        let heading = match release.changes.filter(|_| releases.len() > 1) {
            Some(plan) => format!("#### {}\n\n{}\n\n", title(release), counts(&[plan], view.detail)),
            None => String::new(),
        };
        let (room, left) = (BUDGET.saturating_sub(out.len() + heading.len()), sections.len() - shown);
        if room < 2 * SMALLEST_SHARE {
            return out + &not_shown(left, "more release");
        }
        let share = (2 * room / left).clamp(2 * SMALLEST_SHARE, room);
        out.extend([heading, section(&review.blocks, view.detail, share)]);
    }
    out
}

fn title(release: &ReleaseChanges<'_>) -> String {
    let namespace = release.namespace.map(|namespace| format!(" in namespace <code>{}</code>", escape(namespace)));
    format!("<code>{}</code>{}", escape(release.name), namespace.unwrap_or_default())
}

/// One release's changes, in about `budget` bytes at most.
fn section(blocks: &[DiffBlock], detail: Detail, budget: usize) -> String {
    let (single, mut blocks): (Vec<_>, Vec<_>) =
        blocks.iter().partition(|block| block.lines.is_empty() && detail != Detail::Full);
    let mut out = String::new();
    if !single.is_empty() {
        let share = if blocks.is_empty() { budget } else { budget / 4 };
        out += &fenced("text", single.iter().map(|block| block.heading.as_str()), share);
    }
    // What a reviewer most needs to see is the last to be left out.
    blocks.sort_by_key(|block| !block.is_risky);
    let open = if blocks.len() <= 10 { " open" } else { "" };
    for (shown, block) in blocks.iter().enumerate() {
        let (room, left) = (budget.saturating_sub(out.len()), blocks.len() - shown);
        let start = format!("<details{open}><summary>{}</summary>\n\n", escape(&block.heading));
        if room < start.len() + SMALLEST_SHARE {
            return out + &not_shown(left, "more change");
        }
        let share = (2 * room / left).max(if block.is_risky { room / 8 } else { 0 });
        let lines = block.lines.iter().map(String::as_str);
        out.extend([&start, &fenced("diff", lines, share.clamp(SMALLEST_SHARE, room - start.len())), "</details>\n\n"]);
    }
    out
}

fn not_shown(number: usize, noun: &str) -> String {
    format!("{} not shown, to fit GitHub's size limit.\n\n", count(number, noun))
}

/// A code block of about `budget` bytes at most, which nothing inside it can close.
fn fenced<'a>(language: &str, mut lines: impl Iterator<Item = &'a str>, budget: usize) -> String {
    let mut text = String::new();
    let mut fence = 3;
    while let Some(line) = lines.next() {
        let line = Printable(line).to_string();
        let needed = line.split(|c| c != '`').map(|run| run.len() + 1).fold(fence, usize::max);
        if text.len() + line.len() + 2 * needed > budget {
            text += &format!("# ... {} not shown\n", count(1 + lines.count(), "more line"));
            break;
        }
        text.extend([&line, "\n"]);
        fence = needed;
    }
    let fence = "`".repeat(fence);
    format!("{fence}{language}\n{text}{fence}\n\n")
}

fn escape(text: &str) -> String {
    let safe = |c: char| {
        if c.is_alphanumeric() || " -./():,".contains(c) { c.to_string() } else { format!("&#{};", u32::from(c)) }
    };
    text.chars().take(400).map(safe).collect()
}
