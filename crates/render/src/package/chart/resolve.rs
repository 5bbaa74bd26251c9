//! Decides which subcharts a release uses and under what names, and so what values the chart sees.

use std::borrow::Cow;

use plimsoll_core::diagnostic::{Code, Diagnostic, Result, Text};
use plimsoll_core::go::semver::satisfies;
use plimsoll_core::yaml;
use plimsoll_core::yaml::{Map, Node};

use super::coalesce::{Nulls, coalesce, underlay};
use super::{Chart, Dependency, Import, MAX_SUBCHARTS, too_many_subcharts};

/// Each subchart gets a copy of its defaults and of the globals above it, several times over.
const MAX_COPIED_VALUES: usize = 5_000_000;
/// One such copy for every subchart stays in memory.
const MAX_SUBCHART_VALUES: usize = 500_000;

struct Usage {
    subcharts: usize,
    values: usize,
}

impl Usage {
    fn copy(&mut self, values: usize) -> Result<()> {
        self.values += values;
        if self.values <= MAX_COPIED_VALUES {
            return Ok(());
        }
        Err(too_many_values(format!("giving the subcharts their values takes more than {MAX_COPIED_VALUES} copies")))
    }
}

fn too_many_values(message: String) -> Diagnostic {
    Diagnostic::error(Code::Limit, message).help("every subchart gets a copy of `global`; keep large data out of it")
}

fn size(values: &Map) -> usize {
    values.values().map(|node| node.size().0).sum()
}

/// One use of a chart in a release.
pub struct Instance<'a> {
    pub chart: &'a Chart,
    /// The alias, or else the chart's name.
    pub name: Text,
    pub dependencies: Vec<&'a Dependency>,
    /// Whether the conditions of `dependencies` have been evaluated. After that, each is known by its alias.
    pub conditions_applied: bool,
    pub children: Vec<Instance<'a>>,
    pub(super) defaults: Cow<'a, Map>,
}

impl Chart {
    /// The charts in use and their values, given the user's values with their nulls.
    pub fn resolve(&self, overrides: &Node) -> Result<(Instance<'_>, Node)> {
        self.resolve_with(overrides, Nulls::Delete)
    }

    /// The same, but the defaults that are null stay in the values.
    pub(crate) fn resolve_as_helm_3(&self, overrides: &Node) -> Result<(Instance<'_>, Node)> {
        self.resolve_with(overrides, Nulls::DeleteOverridden)
    }

    fn resolve_with(&self, overrides: &Node, nulls: Nulls) -> Result<(Instance<'_>, Node)> {
        let mut values = overrides.as_map().cloned().unwrap_or_default();
        let mut root = Instance::new(self, &self.metadata.name);
        let mut usage = Usage { subcharts: root.count() - 1, values: 0 };
        if usage.subcharts > MAX_SUBCHARTS {
            return Err(too_many_subcharts());
        }
        root.select(&values, "", &mut usage)?;
        root.import(&mut usage)?;
        root.fill(&mut values, nulls, &mut usage)?;
        Ok((root, values.into()))
    }
}

impl<'a> Instance<'a> {
    fn new(chart: &'a Chart, name: &Text) -> Self {
        Self {
            chart,
            name: name.clone(),
            dependencies: chart.metadata.dependencies().iter().collect(),
            conditions_applied: false,
            children: chart.subcharts.iter().map(|chart| Self::new(chart, &chart.metadata.name)).collect(),
            defaults: chart.defaults.as_map().map(Cow::Borrowed).unwrap_or_default(),
        }
    }

    fn count(&self) -> usize {
        1 + self.children.iter().map(Self::count).sum::<usize>()
    }

    fn fill(&self, values: &mut Map, nulls: Nulls, usage: &mut Usage) -> Result<()> {
        let copies = self.copies(&[values], 0);
        if copies - size(&self.defaults) > MAX_SUBCHART_VALUES {
            return Err(too_many_values(format!("the subcharts get more than {MAX_SUBCHART_VALUES} values in all")));
        }
        usage.copy(copies)?;
        coalesce(self, values, nulls)
    }

    /// About how many values filling in the defaults will copy. `layers` are what lies over this chart's.
    fn copies(&self, layers: &[&Map], inherited: usize) -> usize {
        let layers = [layers, &[&*self.defaults]].concat();
        let globals =
            inherited + layers.iter().filter_map(|layer| layer.get("global")).map(|node| node.size().0).sum::<usize>();
        let below = self.children.iter().map(|child| {
            child.copies(&Vec::from_iter(layers.iter().filter_map(|layer| layer.get(&child.name)?.as_map())), globals)
        });
        inherited + size(&self.defaults) + below.sum::<usize>()
    }

    /// `values` are those of the top chart, in which this chart's are at `prefix`.
    fn select(&mut self, values: &Map, prefix: &str, usage: &mut Usage) -> Result<()> {
        let Some(declared) = &self.chart.metadata.declared_dependencies else { return Ok(()) };
        let provides = |chart: &Chart, dependency: &Dependency| {
            chart.metadata.name == dependency.name && satisfies(&chart.metadata.version, &dependency.version)
        };
        let is_declared = |child: &mut Self| declared.iter().any(|dependency| provides(child.chart, dependency));
        usage.subcharts -= self.children.extract_if(.., is_declared).map(|child| child.count()).sum::<usize>();
        for dependency in declared {
            let Some(chart) = self.chart.subcharts.iter().find(|chart| provides(chart, dependency)) else { continue };
            let child = Self::new(chart, dependency.key());
            usage.subcharts += child.count();
            if usage.subcharts > MAX_SUBCHARTS {
                return Err(too_many_subcharts().at(dependency.span.as_ref()));
            }
            self.children.push(child);
        }
        // A subchart's own defaults land at the top here, which is how its `tags` count.
        usage.copy(size(values))?;
        let mut values = values.clone();
        self.fill(&mut values, Nulls::Delete, usage)?;
        let is_on = |dependency: &Dependency| is_enabled(dependency, &values, prefix);
        self.children
            .retain(|child| declared.iter().all(|dependency| *dependency.key() != child.name || is_on(dependency)));
        self.dependencies.retain(|dependency| is_on(dependency));
        self.conditions_applied = true;
        self.children.iter_mut().try_for_each(|child| {
            let prefix = format!("{prefix}{}.", child.name);
            child.select(&values, &prefix, usage)
        })
    }

    /// Takes in `import-values`, which come from defaults alone and rank below the parent's own.
    fn import(&mut self, usage: &mut Usage) -> Result<()> {
        self.children.iter_mut().try_for_each(|child| child.import(usage))?;
        if self.dependencies.is_empty() {
            return Ok(());
        }
        let (mut defaults, mut imported) = (Map::new(), Map::new());
        self.fill(&mut defaults, Nulls::Keep, usage)?;
        for dependency in &self.dependencies {
            let name = if self.conditions_applied { dependency.key() } else { &dependency.name };
            for Import { child, parent } in &dependency.imports {
                let Some(table) = at(&defaults, &format!("{name}.{child}")).and_then(Node::as_map) else { continue };
                usage.copy(size(table))?;
                let keys = parent.rsplit('.').filter(|_| parent != ".").take(yaml::MAX_DEPTH);
                let nested = keys.fold(table.clone(), |inner, key| Map::from_iter([(key, inner)]));
                underlay(&mut imported, &nested, Nulls::Keep);
            }
        }
        underlay(&mut defaults, &imported, Nulls::Keep);
        self.defaults = Cow::Owned(defaults);
        Ok(())
    }
}

/// The first condition that is a boolean decides; failing that, any tag that is true, then any that is false.
fn is_enabled(dependency: &Dependency, values: &Map, prefix: &str) -> bool {
    let mut conditions = dependency.conditions();
    let tags = dependency.tags.iter().filter_map(|tag| values.get("tags")?[tag.as_str()].as_bool());
    conditions.find_map(|path| at(values, &format!("{prefix}{path}"))?.as_bool()).or_else(|| tags.max()).unwrap_or(true)
}

fn at<'a>(values: &'a Map, dotted: &str) -> Option<&'a Node> {
    let mut keys = dotted.split('.');
    let first = values.get(keys.next()?)?;
    keys.try_fold(first, Node::get)
}
