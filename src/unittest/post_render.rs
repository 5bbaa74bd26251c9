//! Runs a suite's post-renderer. Comments tell which template each document came from, if the program keeps them.

use plimsoll_core::diagnostic::{Result, Source, SourceKind};
use plimsoll_core::yaml;
use plimsoll_source::PostRenderer;

use super::render::{TemplateDocuments, manifests};
use super::suite::read_documents;

const MARKER: &str = "#### file: ";
/// Stands for every template once the comments are gone.
pub const MERGED: &str = "manifest.yaml";

/// Notes and CRDs do not go through the program.
pub fn run(program: &PostRenderer, package: &str, documents: &mut TemplateDocuments) -> Result<()> {
    let is_given = |path: &str| !path.ends_with(".txt") && path.split('/').any(|part| part == "templates");
    let mut input = String::new();
    for (path, own) in documents.iter_mut().filter(|(path, _)| is_given(path)) {
        input.extend(own.drain(..).map(|it| format!("---\n{MARKER}{package}/{path}\n{}", yaml::to_yaml(&it))));
    }
    let output = String::from_utf8(program.run(&input)?).map_err(|_| program.error("prints text that is not UTF-8"))?;
    let read = |text: &str| {
        read_documents(&Source::new(SourceKind::Generated, program.program.as_str(), text), true).and_then(manifests)
    };
    let lines = format!("\n{output}");
    let separator = format!("\n{MARKER}");
    let mut parts = lines.split(&separator);
    let mut unmarked = read(parts.next().unwrap_or_default())?;
    if !lines.contains(&separator) && !input.is_empty() {
        documents.retain(|path, _| !is_given(path));
        documents.insert(MERGED.into(), unmarked);
        return Ok(());
    }
    for (name, text) in parts.map(|part| part.split_once('\n').unwrap_or((part, ""))) {
        let own = documents.entry(name.trim().split_once('/').map_or(name, |(_, path)| path).to_owned()).or_default();
        own.append(&mut unmarked);
        own.extend(read(&format!("{text}\n"))?);
    }
    Ok(())
}
