//! Helmfile before 1.0, which rendered a plain `.yaml` file too, and each document twice.

use plimsoll_core::diagnostic::{Diagnostics, Path, PathStep, Span};
use plimsoll_core::yaml::{self, Dialect, Node};

/// What only Helmfile's templates say. Any other `{{` may be meant for a chart's `tpl`, or for a program in a Pod.
const HELMFILE_WORDS: [&str; 6] = [".Environment", ".StateValues", "requiredEnv ", "env \"", "readFile ", "exec \""];
const ENVIRONMENT_KEYS: [&str; 3] = ["environments:", "bases:", "values:"];

/// Whether the documents of a plain file make sense only once they are rendered.
pub fn is_template(parts: &[Span]) -> bool {
    let is_forced = std::env::var("HELMFILE_RENDER_YAML").is_ok_and(|value| value == "true");
    parts.iter().filter(|part| part.text().contains("{{")).any(|part| {
        is_forced
            || match yaml::read_part(part, Dialect::Values, &mut Diagnostics::new()) {
                Ok(documents) => documents.iter().any(has_stray_template),
                Err(_) => part.text().lines().any(|line| has_unquoted_action(line) || uses_helmfile_names(line)),
            }
    })
}

fn uses_helmfile_names(text: &str) -> bool {
    text.split_once("{{").is_some_and(|(_, action)| HELMFILE_WORDS.iter().any(|word| action.contains(word)))
}

fn has_unquoted_action(line: &str) -> bool {
    line.split_once("{{").is_some_and(|(before, _)| !before.contains(['"', '\'', '#']))
}

fn has_stray_template(document: &Node) -> bool {
    let mut is_found = false;
    document.walk(&mut |path, node| {
        let Some(text) = node.as_str().filter(|text| text.contains("{{")) else { return };
        let is_escaped = text.contains("{{`") || text.contains("{{ `");
        is_found |= is_escaped || (uses_helmfile_names(text) && !is_rendered_later(path));
    });
    is_found
}

/// Whether Helmfile 1.x renders the text at this path, with a release's name and the like at hand.
fn is_rendered_later(path: &Path) -> bool {
    let key = |index: usize| match path.steps().get(index) {
        Some(PathStep::Key(key)) => key.as_str(),
        _ => "",
    };
    match (key(0), key(2)) {
        ("hooks", _) => true,
        ("releases" | "templates", "values" | "secrets") => path.steps().len() == 4,
        ("releases" | "templates", "name" | "namespace" | "chart" | "version" | "labels" | "needs" | "hooks") => true,
        ("releases" | "templates", key) => key.ends_with("Template") || key == "postRendererArgs",
        _ => false,
    }
}

/// The stretches of a document that may tell its environment before it is rendered, best first. The first ends with
/// the last key that gives values, since what follows may fail without them.
pub fn first_passes(part: &Span) -> Vec<Span> {
    let (mut offset, mut end, mut is_inside) = (0, None, false);
    for line in part.text().split_inclusive('\n') {
        if line.starts_with(char::is_alphabetic) {
            is_inside = ENVIRONMENT_KEYS.iter().any(|key| line.starts_with(key));
        }
        offset += line.len();
        end = if is_inside { Some(offset) } else { end };
    }
    let start = part.range().start;
    end.map(|end| vec![part.source().span(start..start + end), part.clone()]).unwrap_or_default()
}
