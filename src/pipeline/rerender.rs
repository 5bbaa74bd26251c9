//! Renders a package again with other values, within a budget. Tracing and the search for derived secrets use it.

use std::cell::Cell;

use plimsoll_core::budget;
use plimsoll_core::diagnostic::Diagnostics;
use plimsoll_core::object::Object;
use plimsoll_core::yaml::Node;
use plimsoll_gotemplate::Host;
use plimsoll_render as render;
use plimsoll_render::package::Package;
use plimsoll_render::{RenderContext, Rendered};

const MAX_RENDERS: u64 = 100;
/// No render starts once the earlier ones have taken this many steps.
const MAX_STEPS: u64 = 30_000_000;
const STEPS_PER_OBJECT: u64 = 100;
/// For the budget of the run. A release with many encrypted values takes dozens, through no fault of its own.
const RENDERS_COUNTED_AS_ONE: u64 = 10;

/// Applies a release's patches.
pub type PatchObjects<'a> = dyn Fn(&mut Vec<Object>) + 'a;

pub struct Rerender<'a> {
    package: &'a Package,
    context: RenderContext,
    host: &'a dyn Host,
    patch: Option<&'a PatchObjects<'a>>,
    renders: Cell<u64>,
    steps: Cell<u64>,
}

impl<'a> Rerender<'a> {
    pub fn new(package: &'a Package, context: &RenderContext, host: &'a dyn Host) -> Self {
        let context = RenderContext { skip_schema: true, ..context.clone() };
        Self { package, context, host, patch: None, renders: Cell::new(0), steps: Cell::new(0) }
    }

    /// Patches the objects of each render, so that their fields are where the checks saw them.
    pub fn patched(self, patch: &'a PatchObjects<'a>) -> Self {
        Self { patch: Some(patch), ..self }
    }

    /// `values` are not checked against the values schema. `None` if too much work has been done.
    pub fn run(&self, values: &Node) -> Option<(Rendered, Diagnostics)> {
        if self.renders.get() >= MAX_RENDERS || self.steps.get() >= MAX_STEPS || budget::check().is_err() {
            return None;
        }
        let mut found = Diagnostics::new();
        let rendered = budget::exempt(|| {
            let mut rendered = render::render(self.package, values, &self.context, self.host, &mut found);
            self.patch.iter().for_each(|patch| patch(&mut rendered.objects));
            rendered
        });
        budget::add_steps(cost(&rendered) / RENDERS_COUNTED_AS_ONE);
        tracing::debug!("rendered again with other values");
        self.renders.update(|renders| renders + 1);
        self.steps.update(|steps| steps + cost(&rendered));
        Some((rendered, found))
    }

    /// About how many renders like this one may be run.
    pub fn affordable(rendered: &Rendered) -> usize {
        (MAX_STEPS / cost(rendered).max(1)).min(MAX_RENDERS) as usize
    }

    pub fn objects(&self, values: &Node) -> Option<Vec<Object>> {
        self.run(values).map(|(rendered, _)| rendered.objects)
    }
}

fn cost(rendered: &Rendered) -> u64 {
    rendered.steps + rendered.objects.len() as u64 * STEPS_PER_OBJECT
}

#[cfg(test)]
mod tests {
    use plimsoll_core::yaml::Map;
    use plimsoll_gotemplate::CachedHost;
    use plimsoll_render::Capabilities;
    use plimsoll_render::package::Files;

    use super::*;

    fn renders_allowed(path: &str, template: &str) -> usize {
        let manifest = match path.ends_with(".j2") {
            true => ("package.yaml", "{apiVersion: plimsoll/v1, name: a, version: 1.0.0}"),
            false => ("Chart.yaml", "{apiVersion: v2, name: a, version: 1.0.0}"),
        };
        let files = Files::of(&[manifest, (path, template)]);
        let package = Package::from_files(files, &mut Default::default(), &mut Diagnostics::new()).unwrap();
        let context = RenderContext {
            release: "r".into(),
            namespace: "n".into(),
            capabilities: Capabilities::default(),
            is_upgrade: false,
            revision: 1,
            skip_schema: false,
        };
        let host = CachedHost::offline();
        let rerender = Rerender::new(&package, &context, &host);
        std::iter::from_fn(|| rerender.run(&Map::new().into())).count()
    }

    #[test]
    fn costly_templates_are_rendered_fewer_times() {
        assert_eq!(renders_allowed("templates/a.yaml", "{{ $_ := 1 }}"), 100);
        assert!(
            renders_allowed("templates/a.yaml", "{{ range 400 }}{{ $_ := repeat 1000 (repeat 1000 \"x\") }}{{ end }}")
                <= 3
        );
        let jinja = "{% for _ in range(200) %}{% set s = 'x' * 1000000 %}{% endfor %}";
        assert_eq!(renders_allowed("templates/a.yaml.j2", jinja), 10);
    }

    #[test]
    fn a_remembered_hash_costs_nothing() {
        assert_eq!(renders_allowed("templates/a.yaml", "{{ $_ := bcrypt \"a\" }}"), 100);
    }
}
