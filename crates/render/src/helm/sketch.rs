//! Sketches the templates of a chart and of all its subcharts, even those that are turned off.

use std::sync::Arc;

use plimsoll_core::diagnostic::{Path, Text};
use plimsoll_gotemplate::{CachedHost, Engine, GoSketcher, Sketch, Sketchbook};

use crate::package::chart::{Chart, MAX_SUBCHARTS};

/// A chart, at one place in the values.
pub struct ChartUse<'a> {
    pub chart: &'a Chart,
    pub prefix: Path,
    /// Whether a condition or a tag can turn it off.
    pub is_optional: bool,
}

impl<'a> ChartUse<'a> {
    /// Each chart comes before its subcharts.
    pub fn all(top: Self) -> Vec<Self> {
        let (mut uses, mut done) = (vec![top], 0);
        while let Some(parent) = uses.get(done).filter(|_| uses.len() <= MAX_SUBCHARTS) {
            let child = |chart, key: &Text, has_switch: bool| Self {
                chart,
                prefix: parent.prefix.join(key),
                is_optional: parent.is_optional || has_switch,
            };
            let mut children = Vec::new();
            for chart in &parent.chart.subcharts {
                let mentions = parent.chart.metadata.dependencies().iter().filter(|it| it.name == chart.metadata.name);
                let before = children.len();
                children.extend(mentions.map(|it| child(chart, it.key(), it.conditions().count() + it.tags.len() > 0)));
                if children.len() == before {
                    children.push(child(chart, &chart.metadata.name, false));
                }
            }
            uses.extend(children);
            done += 1;
        }
        uses
    }

    fn name_of(&self, template: &str) -> String {
        format!("{}/{template}", self.prefix)
    }
}

/// What each template of objects prints. One with a syntax error is left out.
pub fn sketch(uses: &[ChartUse<'_>], book: &mut Sketchbook) -> Vec<String> {
    let host = CachedHost::offline();
    let mut engine = Engine::new(&host);
    // A parent's definitions replace those of its subcharts.
    for used in uses.iter().rev() {
        for (path, source) in &used.chart.templates {
            engine.add(&used.name_of(path), Arc::clone(source)).ok();
        }
    }
    let (mut sketcher, mut printed) = (GoSketcher::new(&engine, book), Vec::new());
    for used in uses.iter().filter(|used| !used.chart.metadata.is_library()) {
        let values = Sketch::value(used.prefix.clone(), false);
        let dot = Sketch::map([
            ("Values", if used.is_optional { values.doubted() } else { values }),
            ("Chart", Sketch::map([("Name", Sketch::text(&used.chart.metadata.name))])),
        ]);
        let paths = used.chart.templates.iter().map(|(path, _)| path);
        let paths = paths.filter(|path| !super::is_partial(path) && !path.ends_with("NOTES.txt"));
        printed.extend(
            paths.filter_map(|path| sketcher.include(&used.name_of(path), &dot).text.as_deref().map(String::from)),
        );
    }
    printed
}
