//! The defaults that a chart and its subcharts have at one place in the values, found without merging them.

use plimsoll_core::yaml::Node;

use super::Chart;

pub struct Declared<'a> {
    /// The chart whose values start here.
    chart: Option<&'a Chart>,
    /// A parent's come before those of its subchart.
    defaults: Vec<&'a Node>,
}

impl<'a> Declared<'a> {
    pub fn of(chart: &'a Chart) -> Self {
        Self { chart: Some(chart), defaults: vec![&chart.defaults] }
    }

    /// `None` if the key has no default, not even null, and names no subchart.
    pub fn get(&self, key: &str) -> Option<Self> {
        let chart = self.chart.and_then(|chart| {
            let dependency = chart.metadata.dependencies().iter().find(|dependency| dependency.key() == key);
            let name = dependency.map_or(key, |dependency| &dependency.name);
            chart.subcharts.iter().find(|subchart| subchart.metadata.name == name)
        });
        let own = self.defaults.iter().filter_map(|defaults| defaults.get(key));
        let defaults: Vec<_> = own.chain(chart.map(|chart| &chart.defaults)).collect();
        (!defaults.is_empty()).then_some(Self { chart, defaults })
    }

    /// The default that wins, if any is set.
    pub fn value(&self) -> Option<&'a Node> {
        self.defaults.iter().copied().find(|default| !default.is_null())
    }

    pub fn keys(&self) -> impl Iterator<Item = &'a str> + '_ {
        self.defaults.iter().flat_map(|defaults| defaults.fields()).map(|(key, _)| key.as_str())
    }
}
