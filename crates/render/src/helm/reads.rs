//! Finds which values a chart and its subcharts can read, whatever branches their templates take.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use memchr::memmem;
use plimsoll_core::diagnostic::{Path, Span, Text};
use plimsoll_core::yaml::Node;
use plimsoll_gotemplate::{Branches, CachedHost, Engine, ReadAnalysis, ReadCursor, ReadTree, Symbol, TemplateFile};

use crate::package::chart::{Chart, Dependency, GLOBAL, Instance, MAX_SUBCHARTS};

/// What the templates of a chart can read, found without rendering it.
pub struct ValueReads {
    tree: ReadTree,
    /// Where the values of the chart and of each subchart start.
    prefixes: Vec<Path>,
    /// The user's values over the defaults.
    pub(crate) values: Node,
}

impl ValueReads {
    /// `None` if the chart has a syntax error, or is too much work to follow. A subchart that `user` gives no values is
    /// not followed, and counts as reading all of its own.
    pub fn of(chart: &Chart, user: &Node) -> Option<Self> {
        Self::analyse(chart, user, None)
    }

    /// With `is_enough`, only the branches that are taken are walked at first, and the rest only if it says no.
    pub(crate) fn analyse(chart: &Chart, user: &Node, is_enough: Option<&dyn Fn(&Self) -> bool>) -> Option<Self> {
        let (root, values) = chart.resolve(user).ok()?;
        let top = Scope {
            chart,
            name: root.name.clone(),
            directory: root.name.to_string(),
            prefix: Path::root(),
            parent: None,
            switch: None,
            is_followed: true,
            has_globals: user.get(GLOBAL).is_some(),
        };
        let mut scopes = Vec::new();
        add_scopes(top, Some(&root), user, &values, &mut scopes)?;

        let host = CachedHost::offline();
        let mut engine = Engine::new(&host);
        // A later definition replaces an earlier one.
        let mut files = Vec::from_iter(scopes.iter().flat_map(|scope| scope.files().map(move |file| (scope, file))));
        files.sort_by_cached_key(|(scope, (name, _))| {
            (scope.switch.is_none(), Reverse((name.matches('/').count(), name.clone())))
        });
        for (scope, (name, file)) in files {
            if scope.is_followed || file.source().text().contains("define") {
                engine.add_file(&name, file).ok().or(scope.switch.as_ref().map(drop))?;
            }
        }
        let tree_of = |values: &Node, branches| walk(ReadAnalysis::new(&engine, values, branches), &scopes, values);
        let tree = tree_of(&values, if is_enough.is_some() { Branches::Taken } else { Branches::All })?;
        let mut reads = Self { tree, prefixes: scopes.iter().map(|scope| scope.prefix.clone()).collect(), values };
        if is_enough.is_some_and(|is_enough| !is_enough(&reads)) {
            reads.tree = tree_of(&reads.values, Branches::All)?;
        }
        Some(reads)
    }

    /// The user's texts that a template compares with the same text in another case, each with that other text.
    pub fn miscased(&self, user: &Node) -> Vec<(Path, Text)> {
        let given = self.tree.miscased().filter(|(path, _)| user.at(path).is_some());
        given.map(|(path, literal)| (path, literal.clone())).collect()
    }

    /// The places in the templates that name the value at `path`.
    pub fn places(&self, path: &Path) -> Vec<Span> {
        let mut spans = Vec::from_iter(self.at(path).spans());
        spans.sort_by_cached_key(|span| (span.source().name().to_owned(), span.range().start));
        spans.dedup();
        spans
    }

    pub(crate) fn at(&self, path: &Path) -> ReadCursor<'_> {
        let (mut cursor, mut here) = (self.tree.root(), Path::root());
        for step in path.steps() {
            here.push(step.clone());
            cursor = self.step(&cursor, &here);
        }
        cursor
    }

    /// The cursor of `path`, given that of its parent. Each subchart sees the globals of the charts above it.
    pub(crate) fn step<'a>(&'a self, parent: &ReadCursor<'a>, path: &Path) -> ReadCursor<'a> {
        let Some((last, above)) = path.steps().split_last() else { return self.tree.root() };
        let mut cursor = parent.step(last);
        if *last == GLOBAL.into() && self.prefixes.iter().any(|prefix| prefix.steps() == above) {
            let below =
                self.prefixes.iter().filter(|it| it.steps().len() > above.len() && it.steps().starts_with(above));
            below.for_each(|prefix| cursor.join(self.tree.root().at(&prefix.join(GLOBAL))));
        }
        cursor
    }
}

/// One use of a chart, even one that is turned off.
struct Scope<'a> {
    chart: &'a Chart,
    name: Text,
    /// Such as `parent/charts/child`.
    directory: String,
    prefix: Path,
    parent: Option<usize>,
    /// The value that turns it off.
    switch: Option<Path>,
    is_followed: bool,
    /// Whether the user sets globals for it.
    has_globals: bool,
}

/// Each chart comes before its subcharts.
fn add_scopes<'a>(
    scope: Scope<'a>,
    instance: Option<&Instance<'a>>,
    user: &Node,
    values: &Node,
    scopes: &mut Vec<Scope<'a>>,
) -> Option<()> {
    let (chart, index) = (scope.chart, scopes.len());
    (index <= MAX_SUBCHARTS).then(|| scopes.push(scope))?;
    let used = instance.map_or(&[][..], |instance| &instance.children);
    let mut children = Vec::from_iter(used.iter().map(|child| (child.chart, &child.name, Some(child), None)));
    let dependencies = chart.metadata.dependencies();
    for dependency in dependencies.iter().filter(|it| used.iter().all(|child| child.name != *it.key())) {
        let subchart = chart.subcharts.iter().find(|subchart| subchart.metadata.name == dependency.name);
        let switch = switch_of(dependency, &scopes[index].prefix, values);
        children.extend(subchart.map(|subchart| (subchart, dependency.key(), None, switch)));
    }
    if instance.is_none() {
        let undeclared =
            chart.subcharts.iter().filter(|sub| dependencies.iter().all(|it| it.name != sub.metadata.name));
        children.extend(undeclared.map(|subchart| (subchart, &subchart.metadata.name, None, None)));
    }
    for (chart, name, instance, switch) in children {
        let parent = &scopes[index];
        let prefix = parent.prefix.join(name);
        let child = Scope {
            chart,
            name: name.clone(),
            directory: format!("{}/charts/{name}", parent.directory),
            parent: Some(index),
            switch: parent.switch.clone().or(switch),
            is_followed: parent.has_globals || user.at(&prefix).is_some(),
            has_globals: parent.has_globals || user.at(&prefix.join(GLOBAL)).is_some(),
            prefix,
        };
        add_scopes(child, instance, user, values, scopes)?;
    }
    Some(())
}

/// Its conditions, and then its tags.
fn switches(dependency: &Dependency, prefix: &Path) -> Vec<Path> {
    let conditions = dependency.conditions().map(|condition| prefix.concat(&condition.split('.').collect()));
    conditions.chain(dependency.tags.iter().map(|tag| Path::from_iter(["tags", tag.as_str()]))).collect()
}

/// The defaults of a subchart that is off are not among the values, so the switch may be missing.
fn switch_of(dependency: &Dependency, prefix: &Path, values: &Node) -> Option<Path> {
    let switches = switches(dependency, prefix);
    let is_off = |path: &&Path| values.at(path).and_then(Node::as_bool) == Some(false);
    switches.iter().find(is_off).or(switches.first().filter(|path| values.at(path).is_none())).cloned()
}

fn walk(mut analysis: ReadAnalysis<'_>, scopes: &[Scope<'_>], values: &Node) -> Option<ReadTree> {
    let mut subcharts = vec![Vec::new(); scopes.len()];
    for (index, scope) in scopes.iter().enumerate().rev() {
        let entries = [
            ("Values", analysis.data(&scope.prefix)),
            ("Subcharts", analysis.context::<Text>(std::mem::take(&mut subcharts[index]))),
            ("Chart", analysis.context([("Name", Symbol::text(&scope.name))])),
            ("Template", analysis.context([("BasePath", Symbol::text(&format!("{}/templates", scope.directory)))])),
        ];
        let others = ["Release", "Files", "Capabilities"].map(|name| (name, Symbol::unknown()));
        let context = analysis.context(entries.into_iter().chain(others));
        if let Some(parent) = scope.parent {
            subcharts[parent].push((scope.name.clone(), context.clone()));
        }

        analysis.enter(&scope.prefix, scope.switch.as_ref());
        let dependencies = scope.chart.metadata.dependencies().iter();
        dependencies.flat_map(|it| switches(it, &scope.prefix)).for_each(|switch| analysis.read(&switch));
        if !scope.is_followed {
            analysis.read(&scope.prefix);
        } else if !scope.chart.metadata.is_library() {
            let names = scope.files().map(|(name, _)| name);
            let mut names = Vec::from_iter(names.filter(|name| !super::is_partial(name)));
            names.sort_by(|a, b| b.cmp(a));
            names.iter().for_each(|name| analysis.walk_template(name, &context));
            analysis.walk_tpl_texts(|| scope.tpl_texts(values));
        }
    }
    analysis.finish()
}

impl<'a> Scope<'a> {
    fn files(&self) -> impl Iterator<Item = (String, &'a TemplateFile)> + '_ {
        self.chart.template_files().map(|(path, file)| (format!("{}/{path}", self.directory), file))
    }

    /// The values and the files that `tpl` may run.
    fn tpl_texts(&self, values: &'a Node) -> BTreeSet<&'a str> {
        let mut texts = BTreeSet::new();
        let mut pending = Vec::from_iter(values.at(&self.prefix).into_iter().chain([&self.chart.defaults]));
        while let Some(node) = pending.pop() {
            let own = node.as_str().into_iter().chain(node.fields().map(|(key, _)| key.as_str()));
            texts.extend(own.filter(|text| text.contains("{{")));
            pending.extend(node.items().iter().chain(node.fields().map(|(_, child)| child)));
        }
        let files = self.chart.files.iter().filter(|(path, _)| !path.ends_with(".md"));
        let templates = files.map(|(_, bytes)| &**bytes).filter(|bytes| memmem::find(bytes, b"{{").is_some());
        texts.extend(templates.filter_map(|bytes| str::from_utf8(bytes).ok()));
        texts
    }
}

#[cfg(test)]
mod tests {
    use plimsoll_core::diagnostic::Diagnostics;
    use plimsoll_core::yaml;

    use super::*;
    use crate::package::{Files, Package};

    #[test]
    fn a_key_is_found_on_each_line_that_names_it() {
        let files = Files::of(&[
            ("Chart.yaml", "{apiVersion: v2, name: a, version: 1.0.0}"),
            ("templates/a.yaml", "# tag\n{{ with .Values.image }}\n{{ .tag }}\n{{ end }}{{ include \"t\" .Values }}"),
            ("templates/_t.tpl", "{{ define \"t\" }}\n{{ index .image \"tag\" }}{{ end }}"),
        ]);
        let package = Package::from_files(files, &mut Default::default(), &mut Diagnostics::new());
        let Some(Package::Chart(chart)) = package else { unreachable!() };
        let places = ValueReads::of(&chart, &yaml::parse("{}")).unwrap().places(&Path::parse("image.tag"));
        let lines = Vec::from_iter(places.iter().map(|span| (span.source().name().ends_with(".tpl"), span.line())));
        assert_eq!(lines, [(true, 2), (false, 3)]);
    }
}
