//! What a person sees of one release's changes: the risks first, and nothing twice.

mod counts;
mod item;

use std::collections::{BTreeMap, HashMap, HashSet};

pub use counts::{counts, total};
use item::{Content, Item};
use plimsoll_core::diagnostic::count;
use plimsoll_core::object::ObjectId;
use plimsoll_deploy::plan::{Action, Change, ChangeSet};

use super::edits::shorten;
use super::object::{body, heading};
use super::risks::Concern;
use super::{Detail, DiffView, Disclosure, kept, kinds};

/// A change that this many objects have is shown once.
const MANY: usize = 4;
/// More objects than this are counted by kind, sooner if only their metadata changes.
const MOST_NAMED: usize = 20;
const MOST_NAMED_FOR_METADATA: usize = 5;
/// An apply that adopts more objects than this does not name those that it leaves as they are.
const MOST_NAMED_WRITES: usize = 10;
/// More unchanged hooks than this share one line.
const MOST_HOOKS: usize = 8;
/// If the unified diffs of a release's updates are longer than either of these, they are shown field by field.
const MOST_LINES: usize = 200;
const MOST_BYTES: usize = 20_000;
/// Where updates are shown field by field, a longer line is cut.
const LONGEST_LINE: usize = 400;

/// A heading, and the lines under it. Each of those starts with a sign, which gives its colour.
pub struct DiffBlock {
    pub action: Action,
    pub heading: String,
    pub lines: Vec<String>,
    /// Where there is not room for all, these are the last to be left out.
    pub is_risky: bool,
}

#[derive(Default)]
pub struct Review {
    /// A line for each risky change, the most serious first. A deletion is only here.
    pub risks: Vec<(Concern, DiffBlock)>,
    pub blocks: Vec<DiffBlock>,
    /// The objects that leave the release and are not deleted.
    pub kept: Vec<String>,
    /// Updates are shown field by field, without the lines around them.
    pub is_compact: bool,
}

impl Review {
    pub fn new(plan: Option<&ChangeSet>, view: DiffView<'_>) -> Self {
        let Some(plan) = plan else { return Self::default() };
        let mut review = Self { kept: kept(plan, view.disclosure).collect(), ..Self::default() };
        if view.detail == Detail::Full {
            let wanted = plan.changes().filter(|change| change.is_write() && kinds::is_wanted(view.kinds, &change.id));
            review.blocks.extend(wanted.map(|change| DiffBlock::in_full(change, view.disclosure)));
            return review;
        }
        let items = item::all(plan, view);
        review.risks.extend(items.iter().filter_map(Item::risk));
        review.risks.sort_by_key(|(concern, _)| *concern);
        if view.detail == Detail::Summary {
            review.risks.iter_mut().for_each(|(_, block)| block.lines.clear());
            review.blocks.extend(items.iter().filter(|item| !item.is_risky()).map(|item| item.block(Vec::new())));
        } else {
            review.add_blocks(&items, view.disclosure);
        }
        review
    }

    fn add_blocks(&mut self, items: &[Item<'_>], disclosure: Disclosure<'_>) {
        let repeats = Repeats::of(items);
        let unified = unified_if_short(items, &repeats, disclosure);
        self.is_compact = unified.is_none();
        let mut unified = unified.unwrap_or_default();
        let mut hooks = Vec::new();
        for (index, item) in items.iter().enumerate() {
            let lines = match &item.content {
                Content::Deleted => continue,
                Content::UnchangedHook => {
                    hooks.push(item);
                    continue;
                }
                Content::Created(lines) => lines.clone(),
                Content::Changed(parts) => {
                    let own = || parts.iter().filter(|part| !repeats.has(part)).flat_map(|part| part.lines()).collect();
                    let lines = unified.remove(&index).unwrap_or_else(own);
                    let is_shown_elsewhere = !parts.is_empty() || item.changes_owner;
                    if lines.is_empty() && item.remarks.is_empty() && is_shown_elsewhere && !item.is_hook() {
                        continue;
                    }
                    lines
                }
            };
            self.blocks.push(item.block([item.remarks.as_slice(), &lines].concat()));
        }
        self.blocks.extend(repeats.blocks(items));
        if hooks.len() > MOST_HOOKS {
            let heading = format!("run {} unchanged hooks ({})", hooks.len(), by_kind(&hooks));
            self.blocks.push(DiffBlock::line(Action::Unchanged, heading));
        } else {
            self.blocks.extend(hooks.iter().map(|hook| hook.block(Vec::new())));
        }
        self.blocks.extend(changes_of_owner(items));
        if self.is_compact {
            let lines = self.blocks.iter_mut().filter(|block| !block.is_risky).flat_map(|block| &mut block.lines);
            lines.filter(|line| line.len() > LONGEST_LINE).for_each(|line| *line = shorten(line, LONGEST_LINE));
        }
    }
}

impl DiffBlock {
    pub fn in_full(change: &Change, disclosure: Disclosure<'_>) -> Self {
        let is_risky =
            change.id.kind == "CustomResourceDefinition" || matches!(change.action, Action::Delete | Action::Recreate);
        Self { action: change.action, heading: heading(change, disclosure), lines: body(change, disclosure), is_risky }
    }

    fn line(action: Action, heading: String) -> Self {
        Self { action, heading, lines: Vec::new(), is_risky: false }
    }
}

/// The objects that change only their owner, if they are too many to name.
pub fn many_adopted_as_they_are(plan: &ChangeSet) -> HashSet<ObjectId> {
    let adopted = plan.changes().filter(|change| change.notes.iter().any(|note| note == Change::ADOPTED));
    if adopted.count() <= MOST_NAMED_WRITES {
        return HashSet::new();
    }
    let items = item::all(plan, DiffView { disclosure: Disclosure::Show, detail: Detail::Review, kinds: &[] });
    items.iter().filter(|item| item.changes_only_owner()).map(|item| item.change.id.clone()).collect()
}

/// The changes that many objects have, by their identity, each with the positions of those objects.
struct Repeats<'a>(HashMap<&'a str, Vec<usize>>);

impl<'a> Repeats<'a> {
    fn of(items: &'a [Item<'_>]) -> Self {
        let mut all: HashMap<_, Vec<_>> = HashMap::new();
        for (index, item) in items.iter().enumerate() {
            let identities =
                HashSet::<&str>::from_iter(item.parts().iter().filter_map(|part| part.identity.as_deref()));
            identities.into_iter().for_each(|identity| all.entry(identity).or_default().push(index));
        }
        all.retain(|_, objects| objects.len() >= MANY);
        Self(all)
    }

    fn has(&self, part: &item::Part) -> bool {
        part.identity.as_deref().is_some_and(|identity| self.0.contains_key(identity))
    }

    /// One for each set of objects.
    fn blocks(&self, items: &[Item<'_>]) -> Vec<DiffBlock> {
        let mut lines: BTreeMap<&[usize], Vec<String>> = BTreeMap::new();
        for (index, item) in items.iter().enumerate() {
            for part in item.parts() {
                let objects = part.identity.as_deref().and_then(|identity| self.0.get(identity));
                if let Some(objects) = objects.filter(|objects| objects.first() == Some(&index)) {
                    lines.entry(objects).or_default().extend(part.lines());
                }
            }
        }
        let block = |(objects, lines): (&[usize], Vec<String>)| {
            let objects = Vec::from_iter(objects.iter().filter_map(|index| items.get(*index)));
            let is_metadata = |line: &String| {
                line.get(2..)
                    .is_some_and(|it| ["metadata.", "label ", "annotation "].iter().any(|key| it.starts_with(key)))
            };
            let most = if lines.iter().all(is_metadata) { MOST_NAMED_FOR_METADATA } else { MOST_NAMED };
            let which = named_or_counted(&objects, most);
            DiffBlock {
                lines,
                ..DiffBlock::line(Action::Update, format!("update {} objects alike ({which})", objects.len()))
            }
        };
        lines.into_iter().map(block).collect()
    }
}

/// The unified diff of each update by its position, without the repeated changes.
fn unified_if_short(
    items: &[Item<'_>],
    repeats: &Repeats<'_>,
    disclosure: Disclosure<'_>,
) -> Option<HashMap<usize, Vec<String>>> {
    let (mut diffs, mut length, mut bytes) = (HashMap::new(), 0, 0);
    for (index, item) in items.iter().enumerate() {
        let Some(lines) = item.unified(|part| repeats.has(part), disclosure) else { continue };
        length += lines.len();
        bytes += lines.iter().map(String::len).sum::<usize>();
        if length > MOST_LINES || bytes > MOST_BYTES {
            return None;
        }
        diffs.insert(index, lines);
    }
    Some(diffs)
}

fn changes_of_owner(items: &[Item<'_>]) -> Vec<DiffBlock> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for item in items.iter().filter(|item| item.changes_owner) {
        groups.entry((!item.changes_only_owner(), item.earlier_release.as_deref())).or_default().push(item);
    }
    let block = |((changes_more, release), objects): ((bool, Option<&str>), Vec<&Item<'_>>)| {
        let (number, kinds) = (count(objects.len(), "object"), named_or_counted(&objects, MANY - 1));
        let from = release.map(|release| format!(" from release {release}")).unwrap_or_default();
        let what = if changes_more { "with the changes above" } else { "with no other change" };
        DiffBlock::line(Action::Update, format!("take ownership of {number}{from}, {what} ({kinds})"))
    };
    groups.into_iter().map(block).collect()
}

fn named_or_counted(items: &[&Item<'_>], most_named: usize) -> String {
    if items.len() > most_named {
        return by_kind(items);
    }
    Vec::from_iter(items.iter().map(|item| item.name.as_str())).join(", ")
}

/// `3 ConfigMap, 1 Service`.
fn by_kind(items: &[&Item<'_>]) -> String {
    let mut numbers: BTreeMap<&str, usize> = BTreeMap::new();
    items.iter().for_each(|item| *numbers.entry(&item.change.id.kind).or_default() += 1);
    let mut numbers = Vec::from_iter(numbers);
    numbers.sort_by_key(|(_, number)| std::cmp::Reverse(*number));
    Vec::from_iter(numbers.iter().map(|(kind, number)| format!("{number} {kind}"))).join(", ")
}
