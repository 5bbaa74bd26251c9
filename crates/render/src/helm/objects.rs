//! The objects that every template of a chart is given: `.Values`, `.Release`, `.Chart` and the rest.

use plimsoll_core::diagnostic::{Result, Text};
use plimsoll_core::yaml::Node;
use plimsoll_gotemplate::{Call, Function, GoList, GoMap, GoType, GoValue, Integers, Param, to_yaml, types};

use super::files;
use crate::RenderContext;
use crate::package::chart::{Chart, Dependency, Instance};

static VALUES: GoType =
    GoType {
        methods: &[
            Function::new("AsMap", &[], |call| {
                Ok(call.receiver.as_map().map_or_else(GoMap::new, |map| map.retyped(&types::MAP)).into())
            }),
            Function::new("YAML", &[], |call| {
                Ok(format!("{}\n", &*call.stringify(&to_yaml(call, call.receiver)?)?).into())
            }),
            Function::new("Table", &[Param::Str], |call| match at_path(call)? {
                GoValue::Map(map) => Ok(map.retyped(&VALUES).into()),
                _ => Err(call.error("found no map at that path")),
            }),
            Function::new("PathValue", &[Param::Str], |call| match at_path(call)? {
                GoValue::Map(_) => Err(call.error("found a map at that path, and not a value")),
                value => Ok(value),
            }),
        ],
        ..GoType::named("common.Values")
    };

fn at_path(call: &Call) -> Result<GoValue> {
    let found = call.text(0).split('.').try_fold(call.receiver.clone(), |value, key| value.get(key));
    found.ok_or_else(|| call.error("found nothing at that path"))
}

/// One chart of the release. Its templates share one map, and see each other's changes to it.
pub struct ChartScope<'a> {
    pub chart: &'a Chart,
    /// Such as `parent/charts/child`.
    pub path: String,
    data: GoMap,
}

impl ChartScope<'_> {
    pub fn data_for(&self, template: &str) -> GoValue {
        let own = [("Name", template.into()), ("BasePath", format!("{}/templates", self.path).into())];
        self.data.insert("Template", GoMap::typed(&VALUES, own));
        self.data.retyped(&VALUES).into()
    }

    /// Replaces a field of `.Chart`.
    pub fn set_metadata(&self, field: &'static str, value: &Text) {
        if let Some(GoValue::Map(chart)) = GoValue::from(self.data.clone()).get("Chart") {
            chart.insert(field, text(value));
        }
    }
}

pub fn scopes<'a>(
    root: &Instance<'a>,
    values: &Node,
    context: &RenderContext,
    capabilities: GoValue,
) -> Vec<ChartScope<'a>> {
    let release = GoValue::map([
        ("Name", context.release.clone().into()),
        ("Namespace", context.namespace.clone().into()),
        ("IsInstall", (!context.is_upgrade).into()),
        ("IsUpgrade", context.is_upgrade.into()),
        ("Revision", GoValue::int(context.revision.try_into().unwrap_or(i64::MAX))),
        // Charts put it in selectors, which cannot change.
        ("Service", "Helm".into()),
    ]);
    let mut builder = Builder { release, capabilities, scopes: Vec::new() };
    builder.add(root, root.name.to_string(), Some(GoValue::from_node(values, Integers::Int64)));
    builder.scopes
}

struct Builder<'a> {
    release: GoValue,
    capabilities: GoValue,
    scopes: Vec<ChartScope<'a>>,
}

impl<'a> Builder<'a> {
    fn add(&mut self, instance: &Instance<'a>, path: String, values: Option<GoValue>) -> GoMap {
        let values = values.as_ref().and_then(GoValue::as_map).cloned().unwrap_or_default();
        let subcharts = GoValue::map(instance.children.iter().map(|child| {
            let data = self.add(child, format!("{path}/charts/{}", child.name), values.get(child.name.as_str()));
            (child.name.clone(), data.into())
        }));
        let data = GoMap::from_iter([
            ("Chart", chart(instance, !path.contains('/'))),
            ("Files", files::object(&instance.chart.files)),
            ("Release", self.release.clone()),
            ("Capabilities", self.capabilities.clone()),
            ("Values", values.retyped(&VALUES).into()),
            ("Subcharts", subcharts),
        ]);
        self.scopes.push(ChartScope { chart: instance.chart, path, data: data.clone() });
        data
    }
}

fn text(text: &Text) -> GoValue {
    text.clone().into()
}

fn list<T>(items: &[T], value: impl Fn(&T) -> GoValue) -> GoValue {
    items.iter().map(value).collect::<GoList>().into()
}

fn chart(instance: &Instance, is_root: bool) -> GoValue {
    let metadata = &instance.chart.metadata;
    let annotations = match &metadata.annotations {
        Some(all) => GoMap::typed(&types::STRING_MAP, all.iter().map(|(key, value)| (key.clone(), text(value)))),
        None => GoMap::nil(&types::STRING_MAP),
    };
    let maintainers = list(&metadata.maintainers, |maintainer| {
        GoValue::map([
            ("Name", text(&maintainer.name)),
            ("Email", text(&maintainer.email)),
            ("URL", text(&maintainer.url)),
        ])
    });
    GoValue::map([
        ("APIVersion", text(&metadata.api_version)),
        ("Annotations", annotations.into()),
        ("AppVersion", text(&metadata.app_version)),
        ("Condition", text(&metadata.condition)),
        ("Dependencies", list(&instance.dependencies, |each| dependency(each, instance.conditions_applied))),
        ("Deprecated", metadata.deprecated.into()),
        ("Description", text(&metadata.description)),
        ("Home", text(&metadata.home)),
        ("Icon", text(&metadata.icon)),
        ("IsRoot", is_root.into()),
        ("Keywords", list(&metadata.keywords, text)),
        ("KubeVersion", text(&metadata.kube_version)),
        ("Maintainers", maintainers),
        ("Name", text(&instance.name)),
        ("Sources", list(&metadata.sources, text)),
        ("Tags", text(&metadata.tags)),
        ("Type", text(&metadata.kind)),
        ("Version", text(&metadata.version)),
    ])
}

fn dependency(dependency: &Dependency, conditions_applied: bool) -> GoValue {
    let imports = list(&dependency.imports, |import| {
        GoMap::typed(&types::STRING_MAP, [("child", text(&import.child)), ("parent", text(&import.parent))]).into()
    });
    GoValue::map([
        ("Alias", text(&dependency.alias)),
        ("Condition", text(&dependency.condition)),
        ("Enabled", conditions_applied.into()),
        ("ImportValues", imports),
        ("Name", text(if conditions_applied { dependency.key() } else { &dependency.name })),
        ("Repository", text(&dependency.repository)),
        ("Tags", list(&dependency.tags, text)),
        ("Version", text(&dependency.version)),
    ])
}
