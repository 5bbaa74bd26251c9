//! `explain`.

use plimsoll_core::diagnostic::{Area, Code, Diagnostic, Result, did_you_mean};

use crate::cli::session::{Exit, Session};
use crate::cli::ui::{BOLD, Palette};

const WIDTH: usize = 80;

pub fn run(code: Option<&str>, session: &Session<'_>) -> Result<Exit> {
    let palette = session.ui.stdout;
    let text = match code {
        Some(name) => entry(find(name)?, palette),
        None => list(palette),
    };
    session.ui.print(&text);
    Ok(Exit::Done)
}

fn find(name: &str) -> Result<Code> {
    Code::from_name(name).ok_or_else(|| {
        let suggestion = did_you_mean(name, Code::ALL.iter().map(|code| code.name()));
        Diagnostic::error(Code::Usage, format!("there is no diagnostic code `{name}`"))
            .help(suggestion.unwrap_or_else(|| "`plimsoll explain` lists the codes".into()))
    })
}

/// The title and the codes of each area.
pub fn areas() -> impl Iterator<Item = (&'static str, &'static [Code])> {
    Code::ALL.chunk_by(|one, next| one.area() == next.area()).map(|codes| (title(codes[0].area()), codes))
}

fn title(area: Area) -> &'static str {
    match area {
        Area::Usage => "The command line",
        Area::Files => "Files and YAML",
        Area::Values => "Values",
        Area::Packages => "Packages",
        Area::Projects => "Projects",
        Area::Templates => "Templates",
        Area::Checks => "Checks of objects",
        Area::Crds => "CRDs",
        Area::Cluster => "The cluster",
        Area::Apply => "Applying",
        Area::Releases => "Releases",
        Area::GitOps => "GitOps",
    }
}

/// The sentence that opens a code's entry.
pub fn summary(code: Code) -> &'static str {
    code.entry().lines().next().unwrap_or_default()
}

fn list(palette: Palette) -> String {
    let width = Code::ALL.iter().map(|code| code.name().len()).max().unwrap_or_default();
    let section = |(title, codes): (&str, &[Code])| {
        let lines = codes.iter().map(|code| format!("  {:width$}  {}\n", code.name(), summary(*code)));
        format!("{}\n{}", palette.paint(BOLD, format!("{title}:")), lines.collect::<String>())
    };
    areas().map(section).collect::<Vec<_>>().join("\n")
}

/// An entry is Markdown: paragraphs, some of which open with a bold label, and one block of code.
fn entry(code: Code, palette: Palette) -> String {
    let paragraph = |text: &str| match text.strip_prefix("```text\n") {
        Some(block) => block.trim_end_matches('`').lines().map(|line| format!("    {line}\n")).collect(),
        None => match text.strip_prefix("**").and_then(|rest| rest.split_once(".**")) {
            Some((label, "")) => palette.paint(BOLD, format!("{label}:")) + "\n",
            Some((label, body)) => format!("{}\n{}", palette.paint(BOLD, format!("{label}:")), wrap(body, "  ")),
            None => wrap(text, ""),
        },
    };
    let paragraphs: Vec<String> = code.entry().trim_end().split("\n\n").map(paragraph).collect();
    format!("{}\n{}", palette.paint(BOLD, code), paragraphs.join("\n"))
}

fn wrap(text: &str, indent: &str) -> String {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut().filter(|line| line.chars().count() + word.chars().count() < WIDTH) {
            Some(line) => line.extend([" ", word]),
            None => lines.push(format!("{indent}{word}")),
        }
    }
    lines.join("\n") + "\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_entry_keeps_its_parts_and_loses_its_markup() {
        for code in Code::ALL {
            let text = entry(*code, Palette::Plain);
            assert!(["\nExample:\n", "\nCause:\n", "\nCure:\n"].iter().all(|label| text.contains(label)), "{text}");
            assert!(text.contains(&format!("[{code}]: ")), "{text}");
            for line in text.lines().filter(|line| !line.starts_with("    ")) {
                assert!(line.chars().count() <= WIDTH && !line.contains("```") && !line.contains("**C"), "{line}");
            }
        }
    }
}
