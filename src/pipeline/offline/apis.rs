//! Renders a project's releases so that each one's `.Capabilities` lists the kinds that the others bring.
//!
//! What a release brings is known only once it is rendered. So those that may bring CRDs go first, and any release is
//! rendered again if the part of the list that it can ask about has changed.

use std::collections::{BTreeMap, BTreeSet};

use memchr::memmem::Finder;
use plimsoll_core::diagnostic::{Diagnostics, Text};
use plimsoll_core::object::{Object, is_built_in_group};
use plimsoll_core::parallel;
use plimsoll_core::yaml::Node;
use plimsoll_render::package::{Chart, Package};

use crate::pipeline::api_versions::defined_by;
use crate::pipeline::build::{Upcoming, build_among};
use crate::pipeline::{Built, Destination, LoadedRelease};

/// By this round every release has been rendered once.
const LAST_FIRST_ROUND: usize = 3;
/// Each later round takes a CRD that is rendered only if another kind exists. Charts that each bring a CRD unless the
/// other does would never settle.
const MAX_ROUNDS: usize = 8;

#[derive(Default)]
pub struct RenderAttempt<'a> {
    pub built: Option<Built<'a>>,
    pub found: Diagnostics,
    /// The APIs of other releases that it was shown; `None` before its first render.
    shown: Option<Upcoming>,
}

impl RenderAttempt<'_> {
    pub fn objects(&self) -> &[Object] {
        self.built.as_ref().map_or(&[], |built| &built.manifests.objects)
    }
}

/// One for each of `releases`.
pub fn render_all(releases: &[Option<LoadedRelease>], is_upgrade: bool) -> Vec<RenderAttempt<'_>> {
    let mut attempts: Vec<RenderAttempt<'_>> = releases.iter().map(|_| RenderAttempt::default()).collect();
    let loaded = releases.iter().enumerate().filter_map(|(index, release)| Some((index, release.as_ref()?)));
    let loaded = Vec::from_iter(loaded);
    let is_alone = loaded.len() < 2;
    let traits = parallel::map(&loaded, |(_, release)| match is_alone {
        true => (0, Questions::About(BTreeSet::new())),
        false => {
            let questions = Questions::of(release);
            (first_round(release, &questions), questions)
        }
    });
    for round in 0..MAX_ROUNDS {
        let brought = brought_by(&loaded, &attempts);
        let due = loaded.iter().zip(&traits).filter_map(|(&(index, release), (first_round, questions))| {
            let apis = Upcoming { added_apis: questions.answers(&brought, index), ..Upcoming::default() };
            let is_due = round >= *first_round && attempts[index].shown.as_ref() != Some(&apis);
            is_due.then_some((index, release, apis))
        });
        let due = Vec::from_iter(due);
        if due.is_empty() && round >= LAST_FIRST_ROUND {
            break;
        }
        let rendered = parallel::map(&due, |&(_, release, ref upcoming)| {
            let mut found = Diagnostics::new();
            let built = build_among(release, Destination::OfflineProject { is_upgrade }, upcoming, &mut found);
            (found.accept(built), found)
        });
        for ((index, _, apis), (built, found)) in due.into_iter().zip(rendered) {
            attempts[index] = RenderAttempt { built, found, shown: Some(apis) };
        }
    }
    attempts
}

/// Each API that the rendered CRDs define, with the releases that bring it.
fn brought_by(loaded: &[(usize, &LoadedRelease)], attempts: &[RenderAttempt<'_>]) -> BTreeMap<Text, Vec<usize>> {
    let mut brought = BTreeMap::<Text, Vec<usize>>::new();
    for &(index, _) in loaded.iter().filter(|(_, release)| !release.spec.skip_crds) {
        let objects = attempts[index].objects().iter();
        let apis: BTreeSet<Text> = objects.filter(|object| object.is_crd()).flat_map(defined_by).collect();
        apis.into_iter().for_each(|api| brought.entry(api).or_default().push(index));
    }
    brought
}

/// The more a release may ask and the less it may bring, the longer it waits. A wrong guess only costs another render.
fn first_round(release: &LoadedRelease, questions: &Questions) -> usize {
    match questions {
        _ if !questions.may_be_about_crds() => 0,
        _ if !may_bring_crds(release) => LAST_FIRST_ROUND,
        Questions::About(_) => 1,
        Questions::Any => 2,
    }
}

fn may_bring_crds(release: &LoadedRelease) -> bool {
    let finder = Finder::new("kind: CustomResourceDefinition");
    !release.crds.is_empty() || texts(release).iter().any(|text| finder.find(text).is_some())
}

/// What a release's templates can ask about the list of APIs.
enum Questions {
    About(BTreeSet<Text>),
    /// They compute a name, or take the list as a whole.
    Any,
}

impl Questions {
    fn of(release: &LoadedRelease) -> Self {
        let word = match release.package {
            Package::Chart(_) => "APIVersions",
            Package::Native(_) => "capabilities",
            Package::Plain(_) => return Self::About(BTreeSet::new()),
        };
        let (finder, texts) = (Finder::new(word), texts(release));
        // A chart reaches the list as a field or by a quoted key. After a space, the word is prose.
        let is_prose = |before: &[u8]| matches!(release.package, Package::Chart(_)) && before.ends_with(b" ");
        let uses = texts.iter().flat_map(|text| finder.find_iter(text).map(move |at| text.split_at(at)));
        let uses = uses.filter(|(before, _)| !is_prose(before)).map(|(_, rest)| &rest[word.len()..]);
        uses.map(literal_question).collect::<Option<_>>().map_or(Self::Any, Self::About)
    }

    fn may_be_about_crds(&self) -> bool {
        let is_custom = |api: &Text| !is_built_in_group(api.split('/').next().unwrap_or_default());
        if let Self::About(apis) = self { apis.iter().any(is_custom) } else { true }
    }

    /// Those of the APIs that a release other than `own` brings.
    fn answers(&self, brought: &BTreeMap<Text, Vec<usize>>, own: usize) -> BTreeSet<Text> {
        let of_others = |(api, by): (&Text, &Vec<usize>)| (by[..] != [own]).then(|| api.clone());
        match self {
            Self::About(apis) => {
                apis.iter().filter_map(|api| brought.get_key_value(api)).filter_map(of_others).collect()
            }
            Self::Any => brought.iter().filter_map(of_others).collect(),
        }
    }
}

/// The name in `.Has "NAME"`, if the text starts with that.
fn literal_question(text: &[u8]) -> Option<Text> {
    let quoted = text.strip_prefix(b".Has")?.trim_ascii_start().strip_prefix(b"\"")?;
    let name = std::str::from_utf8(&quoted[..memchr::memchr(b'"', quoted)?]).ok()?;
    (!name.contains('\\')).then(|| name.into())
}

/// All that may be run as a template. With `tpl`, that includes a chart's files and values.
fn texts(release: &LoadedRelease) -> Vec<&[u8]> {
    let mut texts = Vec::new();
    match &release.package {
        Package::Chart(chart) => {
            add_chart(chart, &mut texts);
            add_strings(&release.values.node, &mut texts);
        }
        Package::Native(native) => texts.extend(native.files.iter().map(|(_, bytes)| &bytes[..])),
        Package::Plain(sources) => texts.extend(sources.iter().map(|source| source.text().as_bytes())),
    }
    texts
}

fn add_chart<'a>(chart: &'a Chart, texts: &mut Vec<&'a [u8]>) {
    texts.extend(chart.templates.iter().map(|(_, template)| template.text().as_bytes()));
    texts.extend(chart.files.iter().map(|(_, bytes)| &bytes[..]));
    add_strings(&chart.defaults, texts);
    chart.subcharts.iter().for_each(|subchart| add_chart(subchart, texts));
}

fn add_strings<'a>(values: &'a Node, texts: &mut Vec<&'a [u8]>) {
    texts.extend(values.as_str().map(str::as_bytes));
    values.items().iter().chain(values.fields().map(|(_, child)| child)).for_each(|child| add_strings(child, texts));
}
