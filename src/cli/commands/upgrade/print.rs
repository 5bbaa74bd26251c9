//! An upgrade report as text and as JSON. Both mask secrets.

use plimsoll_core::diagnostic::{Diagnostic, Diagnostics, Path, SourceKind, Span, count};
use plimsoll_core::yaml::Node;
use plimsoll_render::values::ChangedDefault;
use serde_json::{Value, json};

use crate::cli::report::RunReport;
use crate::cli::ui::{BOLD, DIM, Palette, Printable};
use crate::pipeline::upgrade::{StoppedValue, UpgradeReport};

/// The most lines of one section; JSON has them all.
const MOST_LINES: usize = 40;
const SHOWN_FOR_A_CRD: usize = 3;
/// The most characters of a default.
const LONGEST_VALUE: usize = 60;

pub fn text(report: &UpgradeReport, release: Option<&str>, palette: Palette) -> String {
    let secrets = &report.secrets;
    let problems = |found: &Diagnostics| Vec::from_iter(found.iter().map(|it| problem(&secrets.hide_in(it))));
    let removed = report.removed.iter().map(|(id, reason)| match reason {
        Some(reason) => format!("{} leaves the release and stays in the cluster, because {reason}", secrets.id(id)),
        None => format!("{} is deleted", secrets.id(id)),
    });
    let sections = [
        ("Your values that stop working", report.stopped_values.iter().map(stopped).collect()),
        ("New errors with your values", problems(&report.errors)),
        ("Immutable fields that change", problems(&report.immutable)),
        ("CRD changes", crd_changes(report)),
        ("Objects that are no longer rendered", removed.collect()),
        ("Defaults that change under you", report.changed_defaults.iter().map(|it| default(it, report)).collect()),
    ];

    let prefix = release.map(|key| format!("{key}: ")).unwrap_or_default();
    let mut text = palette.paint(BOLD, format!("{prefix}{} → {}", report.from, report.to)) + "\n";
    for (title, lines) in sections.iter().filter(|(_, lines): &&(_, Vec<String>)| !lines.is_empty()) {
        text += &format!("\n{}\n", palette.paint(BOLD, format!("{title} ({}):", lines.len())));
        text.extend(lines.iter().take(MOST_LINES).map(|line| format!("  {}\n", Printable(line))));
        if lines.len() > MOST_LINES {
            text +=
                &(palette.paint(DIM, format!("  and {} more, which -o json lists", lines.len() - MOST_LINES)) + "\n");
        }
    }
    let verdict = match report.needs_attention() {
        _ if report.is_partial => "The new version does not render with your values, so its objects were not compared.",
        true => "The upgrade needs your attention.",
        false => "Your values keep working, and nothing that can be seen offline refuses the upgrade.",
    };
    format!("{text}\n{verdict}\n{}", if release.is_some() { "\n" } else { "" })
}

pub fn json(report: &UpgradeReport, release: &str) -> Value {
    let problems = |found: &Diagnostics| {
        let mut listed = RunReport::default();
        (listed.diagnostics, listed.secrets) = (found.clone(), report.secrets.clone());
        listed.json()
    };
    let stopped = |value: &StoppedValue| {
        let (file, line) = (value.span.as_ref().map(|it| it.source().name()), value.span.as_ref().map(Span::line));
        let moved_to = Vec::from_iter(value.moved_to.iter().map(Path::to_string));
        json!({"key": value.key.to_string(), "file": file, "line": line, "movedTo": moved_to, "offWhile": value.needs})
    };
    let default = |it: &ChangedDefault| {
        let [old, new] = [&it.old, &it.new].map(|side| side.as_ref().map(|node| masked(node, report)));
        json!({"key": it.key.to_string(), "old": old, "new": new})
    };
    let removed =
        report.removed.iter().map(|(id, reason)| json!({"object": report.secrets.id(id), "stays": reason.is_some()}));
    json!({
        "release": release,
        "from": report.from,
        "to": report.to,
        "needsAttention": report.needs_attention(),
        "stoppedValues": Vec::from_iter(report.stopped_values.iter().map(stopped)),
        "errors": problems(&report.errors),
        "immutableFields": problems(&report.immutable),
        "crdChanges": problems(&report.crds),
        "removedObjects": Vec::from_iter(removed),
        "changedDefaults": Vec::from_iter(report.changed_defaults.iter().map(default)),
    })
}

fn stopped(StoppedValue { key, span, moved_to, needs }: &StoppedValue) -> String {
    let what = match (needs, &moved_to[..]) {
        (Some(switch), _) => format!("now has no effect while {switch}"),
        (None, []) => "no longer has any effect".into(),
        (None, keys) => {
            format!("has probably moved to {}", Vec::from_iter(keys.iter().map(Path::to_string)).join(" or "))
        }
    };
    format!("{}{key} {what}", span.as_ref().map(place).unwrap_or_default())
}

/// The errors, and then a few of each CRD's warnings. A CRD that embeds a Pod's spec easily has a hundred.
fn crd_changes(report: &UpgradeReport) -> Vec<String> {
    let (errors, warnings): (Vec<_>, Vec<_>) = report.crds.iter().partition(|found| found.is_error());
    let summary = |changes: &[&Diagnostic]| {
        let name = changes.first().and_then(|it| it.object.as_ref()).map(ToString::to_string).unwrap_or_default();
        let shown = changes.iter().take(SHOWN_FOR_A_CRD).map(|it| format!("\n    {}", it.message));
        let more =
            (changes.len() > SHOWN_FOR_A_CRD).then(|| format!("\n    and {} more", changes.len() - SHOWN_FOR_A_CRD));
        format!("{name} has {}:{}", count(changes.len(), "warning"), String::from_iter(shown.chain(more)))
    };
    errors.into_iter().map(problem).chain(warnings.chunk_by(|a, b| a.object == b.object).map(summary)).collect()
}

/// An error on one line, and on another what to do.
fn problem(found: &Diagnostic) -> String {
    // The line of a CRD is of no use to somebody who only installs it.
    let is_about_crd = found.object.as_ref().is_some_and(|object| object.kind == "CustomResourceDefinition");
    let place = found.span.as_ref().filter(|_| !is_about_crd).map(|span| place(&span.written())).unwrap_or_default();
    let line = format!("{place}error[{}]: {}", found.code, found.to_string().trim().replace('\n', "\n    "));
    match found.help.as_ref().filter(|_| !is_about_crd) {
        Some(help) => format!("{line}\n    {help}"),
        None => line,
    }
}

fn place(span: &Span) -> String {
    match span.source().kind() {
        SourceKind::Flag | SourceKind::Generated => format!("{}: ", span.source().name()),
        SourceKind::File | SourceKind::Decrypted => format!("{}:{}: ", span.source().name(), span.line()),
    }
}

fn default(changed: &ChangedDefault, report: &UpgradeReport) -> String {
    let [old, new] =
        [&changed.old, &changed.new].map(|side| side.as_ref().map(|node| masked(node, report).to_string()));
    let [old, new] = [old, new].map(|side| side.unwrap_or_else(|| "not set".into()));
    match old.chars().count().max(new.chars().count()) > LONGEST_VALUE {
        true => format!("{}: a long value changes", changed.key),
        false => format!("{}: {old} → {new}", changed.key),
    }
}

/// A chart may copy a value of the user's into a subchart's defaults.
fn masked(node: &Node, report: &UpgradeReport) -> Node {
    let mut node = node.clone();
    node.walk_mut(&mut |node| {
        if let Some(text) = node.as_str().map(|text| report.secrets.redact(text)) {
            *node = text.into();
        }
    });
    node
}
