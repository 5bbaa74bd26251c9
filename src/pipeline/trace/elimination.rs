//! Finds the value behind an error by leaving the user's values out, half of them at a time, until the error goes away.
//!
//! This needs no likeness between the value and the field, so it finds a port that collides with a default one.

use plimsoll_core::diagnostic::{Code, Diagnostics, Path, PathStep};
use plimsoll_core::yaml::Node;
use plimsoll_render::values::origins;

use crate::pipeline::rerender::Rerender;

/// The one value without which `is_cured` holds. Booleans stay, since turning a feature off cures anything in it.
pub fn cause(user: &Node, defaults: &Node, is_cured: impl Fn(&Node) -> bool) -> Option<Path> {
    let is_suspect = |path: &Path, node: &Node| node.as_bool().is_none() && defaults.at(path) != Some(node);
    let suspects = origins(user).into_iter().filter(|(path, node, _)| is_suspect(path, node));
    let suspects = Vec::from_iter(suspects.map(|(path, _, _)| path));
    let is_cured_without = |paths: &[Path]| {
        let mut values = user.clone();
        paths.iter().for_each(|path| drop(values.remove_at(path)));
        is_cured(&values)
    };
    let mut rest = &suspects[..];
    while rest.len() > 1 {
        let (first, second) = rest.split_at(rest.len() / 2);
        // A chart may need one of the values that are left out, so the second half gets the benefit of the doubt.
        rest = if is_cured_without(first) { first } else { second };
    }
    rest.first().filter(|_| is_cured_without(rest)).cloned()
}

/// Shows the value that makes a chart's templates fail. If the chart's own message names it, the error moves there.
pub fn blame_failure(
    user: &Node,
    defaults: &Node,
    rerender: &Rerender<'_>,
    diagnostics: &mut Diagnostics,
) -> Option<()> {
    let error = diagnostics.iter_mut().find(|found| found.code == Code::ChartRefused)?;
    let path = cause(user, defaults, |values| rerender.run(values).is_some_and(|(_, found)| !found.has_errors()))?;
    let span = user.locate(&path)?.clone();
    let words = [error.message.as_str()].into_iter().chain(error.notes.iter().map(String::as_str));
    let Some(PathStep::Key(key)) = path.steps().last() else { return None };
    if words.flat_map(|text| text.split(|c: char| !c.is_alphanumeric())).any(|word| key == word) {
        let template = error.span.replace(span)?;
        error.related.insert(0, (template, "the chart refuses it here".into()));
    } else {
        error.related.push((span, "the chart renders without this value".into()));
    }
    Some(())
}
