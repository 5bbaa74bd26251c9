//! `--show-only`: picks objects by the template that made them.

use std::collections::{BTreeSet, HashMap};

use plimsoll_core::diagnostic::{Code, Diagnostic, Result, did_you_mean};
use plimsoll_core::object::{Object, ObjectId};

use crate::package::glob::Glob;
use crate::package::{Package, dependency};

/// Keeps the objects of the files that match any of `patterns`, which are relative to the package. `templates` is that
/// of [`crate::Rendered`].
pub fn show_only(
    package: &Package,
    templates: &[(String, Vec<ObjectId>)],
    patterns: &[String],
    objects: &mut Vec<Object>,
) -> Result<()> {
    // Two aliases of a dependency share their files, so a position cannot tell them apart.
    let of_dependencies = templates.iter().filter(|(path, _)| dependency::holds(path));
    let origins: HashMap<_, _> = of_dependencies.flat_map(|(path, ids)| ids.iter().map(move |id| (id, path))).collect();
    let file_of = |object: &Object| {
        let name = object.node.span().map_or("", |span| span.source().name());
        // The object may have been given its namespace since.
        let origin = origins.get(&object.id()).or_else(|| origins.get(&ObjectId { namespace: None, ..object.id() }));
        origin.map(|path| path.to_string()).or_else(|| package.path_of(name)).unwrap_or(name.into())
    };
    let files: BTreeSet<_> = objects.iter().map(file_of).collect();
    let mut shown = BTreeSet::new();
    for pattern in patterns {
        let glob = Glob::shell(pattern.trim_start_matches("./"));
        let matching: Vec<_> =
            files.iter().filter(|file| glob.as_ref().is_some_and(|glob| glob.matches(file))).collect();
        if matching.is_empty() {
            let longer = files.iter().find(|file| file.ends_with(&format!("/{pattern}")));
            return Err(Diagnostic::error(Code::NoSuchTemplate, format!("no object comes from {pattern}"))
                .help("give the path, from the top of the package, of a template that these values turn on")
                .maybe_help(did_you_mean(pattern, files.iter().map(String::as_str)))
                .maybe_help(longer.map(|file| format!("did you mean `{file}`?"))));
        }
        shown.extend(matching);
    }
    objects.retain(|object| patterns.is_empty() || shown.contains(&file_of(object)));
    Ok(())
}
