//! Warns where Helm's way of layering values ignores what somebody wrote. The chart still sees what Helm would give it.

use std::collections::HashMap;

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Path, PathStep, Span, suggest};
use plimsoll_core::object::Object;
use plimsoll_core::yaml::Node;

use crate::package::chart::{Declared, GLOBAL, Instance};
use crate::values::origins;

/// In these maps the server stores a null as an empty string, or as zero.
const MAPS_OF_SCALARS: [&str; 9] =
    ["annotations", "data", "labels", "limits", "matchLabels", "nodeSelector", "requests", "selector", "stringData"];
/// Each null that deletes nothing is compared with the defaults beside it.
const MAX_NULLS: usize = 100;

pub fn warn(root: &Instance, user: &Node, values: &Node, objects: &[Object], diagnostics: &mut Diagnostics) {
    subcharts(root, &Path::root(), user, values, diagnostics);
    let mut nulls = Vec::new();
    find_idle_nulls(user, Some(&Declared::of(root.chart)), &mut Path::root(), &mut nulls);
    nulls.retain(|null| values.at(&null.path).is_some_and(Node::is_null));
    if !nulls.is_empty() {
        let stored = stored_nulls(objects);
        diagnostics.extend(nulls.iter().filter_map(|null| null.warning(&stored)));
    }
}

fn subcharts(parent: &Instance, prefix: &Path, user: &Node, values: &Node, diagnostics: &mut Diagnostics) {
    for child in &parent.children {
        let own = prefix.join(&child.name);
        diagnostics.extend(ignored_condition(parent, child, prefix, values));
        diagnostics.extend(overridden_globals(&own.join(GLOBAL), user, values));
        diagnostics.extend(ignored_nulls(&parent.chart.defaults[child.name.as_str()], &own, user, values));
        subcharts(child, &own, user, values, diagnostics);
    }
}

/// Below the top chart, Helm decides a condition before it has given an aliased subchart its defaults.
fn ignored_condition(parent: &Instance, child: &Instance, prefix: &Path, values: &Node) -> Option<Diagnostic> {
    let dependency = parent.dependencies.iter().find(|it| *it.key() == child.name && parent.conditions_applied)?;
    let mut paths = dependency.conditions().map(|condition| prefix.concat(&condition.split('.').collect()));
    let (path, is_on) = paths.find_map(|path| values.at(&path)?.as_bool().map(|is_on| (path, is_on)))?;
    (!is_on).then(|| {
        Diagnostic::warning(Code::LostValue, format!("{path} is false, but the subchart {} is rendered", child.name))
            .at(values.locate(&path))
            .note("as in Helm, the condition was decided before this default was read")
            .help(format!("pass `--set {path}=false` to turn it off, or `true` to keep it"))
    })
}

fn overridden_globals(globals: &Path, user: &Node, values: &Node) -> Vec<Diagnostic> {
    let overridden = |(below, given, _): (Path, &Node, _)| {
        let path = globals.concat(&below);
        let winner = values.at(&path).filter(|winner| *winner != given && given.as_map().is_none())?;
        let message = format!("{path} has no effect: a global of the parent chart overrides it");
        let warning = Diagnostic::warning(Code::LostValue, message).at(user.locate(&path));
        let help = format!("set {} at the top, for all subcharts", Path::from_iter([GLOBAL]).concat(&below));
        Some(warning.related(winner.span(), "this one wins").help(help).field(path))
    };
    user.at(globals).map(origins).unwrap_or_default().into_iter().filter_map(overridden).collect()
}

/// The nulls that a chart's own `values.yaml` has for a subchart, whose default is still there.
fn ignored_nulls(defaults: &Node, prefix: &Path, user: &Node, values: &Node) -> Vec<Diagnostic> {
    let ignored = |(below, node, span): (Path, &Node, Option<&Span>)| {
        // A key with nothing after it is how charts show a value that may be set.
        let path = (node.is_null() && !node.span()?.range().is_empty()).then(|| prefix.concat(&below))?;
        values.at(&path).filter(|kept| !kept.is_null() && user.at(&path).is_none())?;
        let message = format!("{path} is null, but as in Helm that does not delete the subchart's default");
        let help = format!("a null in your own values does: pass `--set {path}=null`");
        Some(Diagnostic::warning(Code::IneffectiveNull, message).at(span).help(help).field(path))
    };
    origins(defaults).into_iter().filter_map(ignored).collect()
}

/// A null of the user's with no default under it.
struct IdleNull<'a> {
    path: Path,
    key: &'a str,
    span: Option<&'a Span>,
    /// The default that it was probably meant to delete.
    meant: Option<&'a str>,
}

fn find_idle_nulls<'a>(
    user: &'a Node,
    declared: Option<&Declared<'a>>,
    path: &mut Path,
    found: &mut Vec<IdleNull<'a>>,
) {
    for (key, node) in user.fields().filter(|(_, node)| node.is_null() || node.as_map().is_some()) {
        let inner = declared.and_then(|declared| declared.get(key));
        path.push(key);
        if node.is_null() && inner.as_ref().and_then(Declared::value).is_none() && found.len() < MAX_NULLS {
            let others = declared.filter(|_| inner.is_none()).into_iter().flat_map(Declared::keys);
            let is_near = |meant: &&str| meant.len().abs_diff(key.len()) <= 1 && user.get(meant).is_none();
            let meant = suggest(key, others.filter(is_near));
            found.push(IdleNull { path: path.clone(), key, span: user.key_span(key), meant });
        }
        find_idle_nulls(node, inner.as_ref(), path, found);
        path.pop();
    }
}

/// For each key that is null in one of [`MAPS_OF_SCALARS`], the first such object and field.
fn stored_nulls(objects: &[Object]) -> HashMap<String, (&Object, Path)> {
    let mut stored = HashMap::new();
    for object in objects.iter().filter(|object| plimsoll_core::object::is_built_in_group(object.group())) {
        object.node.walk(&mut |path, node| {
            if let [.., PathStep::Key(map), PathStep::Key(key)] = path.steps()
                && node.is_null()
                && MAPS_OF_SCALARS.contains(&map.as_str())
            {
                stored.entry(key.to_string()).or_insert_with(|| (object, path.clone()));
            }
        });
    }
    stored
}

impl IdleNull<'_> {
    fn warning(&self, stored: &HashMap<String, (&Object, Path)>) -> Option<Diagnostic> {
        let message = format!("{} is null, but there is no such default to delete", self.path);
        let mut warning = Diagnostic::warning(Code::IneffectiveNull, message).at(self.span).field(self.path.clone());
        match stored.get(self.key) {
            Some((object, field)) => {
                let note = format!("the null reaches {field} of a {}, which becomes empty or zero", object.kind());
                warning = warning.note(note).help("remove the key");
            }
            None => _ = self.meant?,
        }
        // Once it is spelt right, the null deletes something.
        Some(warning.guess(self.key, self.meant))
    }
}
