//! A plan as a comment that GitHub accepts, however large the plan.

use plimsoll_core::diagnostic::count;
use plimsoll_deploy::plan::{Action, Change, ChangeSet};

use super::{Disclosure, body, heading, kept, summary};
use crate::cli::ui::Printable;

/// GitHub takes 65,536 characters. Counting bytes, and leaving room for a workflow to add a line, is safe.
const BUDGET: usize = 62_000;
const PROBLEMS_BUDGET: usize = 12_000;
/// Enough for a heading and a few lines.
const SMALLEST_SHARE: usize = 500;

/// `problems` is the diagnostics as plain text; `None` for the plan means that there is none.
pub fn markdown(release: &str, plan: Option<&ChangeSet>, disclosure: Disclosure<'_>, problems: &str) -> String {
    let outcome = plan.map_or("It cannot be rendered.".into(), summary);
    let mut out = format!("### plimsoll: <code>{}</code>\n\n{outcome}\n\n", escape(release));
    if !problems.is_empty() {
        out += &fenced("text", problems.lines(), PROBLEMS_BUDGET);
    }
    let Some(plan) = plan else { return out };
    let kept: Vec<String> = kept(plan, disclosure).collect();
    if !kept.is_empty() {
        out += &fenced("text", kept.iter().map(String::as_str), PROBLEMS_BUDGET / 4);
    }

    // What a reviewer most needs to see is the last to be left out.
    let mut changes: Vec<&Change> = plan.changes().filter(|change| change.is_write()).collect();
    changes.sort_by_key(|change| {
        (change.id.kind != "CustomResourceDefinition", !matches!(change.action, Action::Delete | Action::Recreate))
    });
    let open = if changes.len() <= 10 { " open" } else { "" };
    for (shown, change) in changes.iter().enumerate() {
        let (room, left) = (BUDGET.saturating_sub(out.len()), changes.len() - shown);
        let start = format!("<details{open}><summary>{}</summary>\n\n", escape(&heading(change, disclosure)));
        if room < start.len() + SMALLEST_SHARE {
            return out + &format!("{} not shown, to fit GitHub's size limit.\n", count(left, "more change"));
        }
        let share = (2 * room / left).clamp(SMALLEST_SHARE, room - start.len());
        let lines = body(change, disclosure);
        out.extend([&start, &fenced("diff", lines.iter().map(String::as_str), share), "</details>\n\n"]);
    }
    out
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
        if c.is_alphanumeric() || " -./():".contains(c) { c.to_string() } else { format!("&#{};", u32::from(c)) }
    };
    text.chars().take(400).map(safe).collect()
}
