//! Guesses from a release's text when to build it first. A wrong guess only costs another render.

use memchr::memmem::Finder;
use plimsoll_core::yaml::Node;
use plimsoll_render::package::{Chart, Package};

use crate::pipeline::LoadedRelease;

/// The more a release may ask about APIs and the less it may bring, the longer it waits.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Wave {
    #[default]
    AsksNothing,
    AsksAndBrings,
    OnlyAsks,
}

#[derive(Clone, Copy, Default)]
pub struct BuildEstimate {
    pub wave: Wave,
    /// Of its text. The largest of a wave start first, so that no core is left waiting for one at the end.
    pub bytes: usize,
}

impl BuildEstimate {
    pub fn of(release: &LoadedRelease) -> Self {
        let mut texts = Vec::new();
        let question = match &release.package {
            Package::Chart(chart) => {
                add_chart(chart, &mut texts);
                add_strings(&release.values.node, &mut texts);
                ".APIVersions"
            }
            Package::Native(native) => {
                texts.extend(native.files.iter().map(|(_, bytes)| &bytes[..]));
                if release.package.has_chart() { ".APIVersions" } else { "api_versions" }
            }
            Package::Plain(sources) => {
                return Self { bytes: sources.iter().map(|it| it.text().len()).sum(), ..Self::default() };
            }
        };
        let holds = |words: &str| {
            let finder = Finder::new(words);
            texts.iter().any(|text| finder.find(text).is_some())
        };
        let wave = match holds(question) {
            false => Wave::AsksNothing,
            true if !release.crds.is_empty() || holds("kind: CustomResourceDefinition") => Wave::AsksAndBrings,
            true => Wave::OnlyAsks,
        };
        Self { wave, bytes: texts.iter().map(|text| text.len()).sum() }
    }
}

/// With `tpl`, a chart's files and values may be run as templates too.
fn add_chart<'a>(chart: &'a Chart, texts: &mut Vec<&'a [u8]>) {
    texts.extend(chart.templates.iter().map(|(_, template)| template.text().as_bytes()));
    texts.extend(chart.files.iter().map(|(_, bytes)| &bytes[..]));
    chart.subcharts.iter().for_each(|subchart| add_chart(subchart, texts));
}

fn add_strings<'a>(values: &'a Node, texts: &mut Vec<&'a [u8]>) {
    texts.extend(values.as_str().map(str::as_bytes));
    values.items().iter().chain(values.fields().map(|(_, child)| child)).for_each(|child| add_strings(child, texts));
}
