//! Searches a text, and tells the caller what the work costs.
//!
//! No pattern backtracks, but a search can still take the pattern's size times the text's, and listing all matches can
//! take that for each one. Nearly all take far less, so they are charged by what the automaton reports.

use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use regex_automata::hybrid::dfa::DFA;
use regex_automata::hybrid::regex::{Cache, Regex};
use regex_automata::nfa::thompson::pikevm::{self, PikeVM};
use regex_automata::util::captures::Captures;
use regex_automata::{Anchored, Input};

use super::translate::{self, Translation};
use super::{BYTES_BUILT_PER_STEP, ChargeSteps};

const BYTES_SEARCHED_PER_STEP: usize = 32;
/// The Pike VM visits each live state for each byte.
const STATES_VISITED_PER_STEP: usize = 4;
/// Replacing is slower than this; the low rate bounds the memory that the result takes.
const BYTES_INSERTED_PER_STEP: usize = 2;
const LAZY_DFA_BYTES: usize = 2 << 20;

pub struct Pattern {
    pub(super) translation: Translation,
    /// Builds its states as texts reach them, and gives up if there are too many.
    lazy_dfa: Regex,
    /// Slower, but it always answers, and it finds groups.
    pike_vm: OnceLock<Option<PikeVM>>,
    /// One for each thread that has searched at the same time.
    idle: Mutex<Vec<Scratch>>,
}

struct Scratch {
    lazy_dfa: Cache,
    pike_vm: Option<pikevm::Cache>,
}

impl Pattern {
    pub(super) fn new(translation: Translation) -> Option<Self> {
        let config = DFA::config()
            .cache_capacity(LAZY_DFA_BYTES + translation.bytes / 4)
            .skip_cache_capacity_check(true)
            .minimum_cache_clear_count(Some(0));
        let lazy_dfa = Regex::builder().syntax(translate::syntax()).dfa(config).build(&translation.text).ok()?;
        Some(Self { translation, lazy_dfa, pike_vm: OnceLock::new(), idle: Mutex::default() })
    }

    /// Whether any part of `text` matches, whatever that costs.
    pub fn is_match(self: &Arc<Self>, text: &str) -> bool {
        Searcher { pattern: Arc::clone(self), budget: super::no_limit }.is_match(text) == Ok(true)
    }

    fn with_scratch<T>(&self, work: impl FnOnce(&mut Scratch) -> T) -> T {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let taken = idle().pop();
        let mut scratch = taken.unwrap_or_else(|| Scratch { lazy_dfa: self.lazy_dfa.create_cache(), pike_vm: None });
        let result = work(&mut scratch);
        idle().push(scratch);
        result
    }
}

/// A pattern, and the budget that its searches are charged to.
pub struct Searcher<P> {
    pub(super) pattern: Arc<Pattern>,
    pub(super) budget: P,
}

impl<P: ChargeSteps> Searcher<P> {
    pub fn is_match(&self, text: &str) -> Result<bool, P::Error> {
        Ok(self.search(&Input::new(text).earliest(true))?.is_some())
    }

    /// The matches from left to right. As in Go, an empty one right after another does not count.
    pub fn find_all(&self, text: &str) -> impl Iterator<Item = Result<Range<usize>, P::Error>> {
        let (mut at, mut last_end) = (0, None);
        std::iter::from_fn(move || {
            while at <= text.len() {
                let from = std::mem::replace(&mut at, usize::MAX);
                let found = match self.search(&Input::new(text).range(from..)).transpose()? {
                    Ok(found) => found,
                    refused => return Some(refused),
                };
                let skipped = text[found.end..].chars().next().map_or(1, char::len_utf8);
                at = if found.is_empty() { found.end + skipped } else { found.end };
                if last_end.replace(found.end) != Some(found.end) {
                    return Some(Ok(found));
                }
            }
            None
        })
    }

    pub fn find<'t>(&self, text: &'t str) -> Result<Option<&'t str>, P::Error> {
        Ok(self.find_all(text).next().transpose()?.map(|found| &text[found]))
    }

    pub fn group_count(&self) -> usize {
        self.pattern.translation.groups
    }

    /// What a group matched, within a match that [`Searcher::find_all`] gave.
    pub fn group<'t>(&self, text: &'t str, found: Range<usize>, number: usize) -> Result<&'t str, P::Error> {
        let groups = self.groups(text, found)?;
        Ok(groups.and_then(|groups| groups.get_group(number)).map_or("", |group| &text[group]))
    }

    pub fn replace_all_literally(&self, text: &str, replacement: &str) -> Result<String, P::Error> {
        self.replace(text, |_, out| self.insert(replacement, out))
    }

    /// Reads `$1`, `${1}`, `$name` and `$$` in `template` as Go does.
    pub fn replace_all(&self, text: &str, template: &str) -> Result<String, P::Error> {
        self.replace(text, |found, out| {
            let groups = if template.contains('$') { self.groups(text, found)? } else { None };
            let mut rest = template;
            while let Some((before, after)) = rest.split_once('$') {
                self.insert(before, out)?;
                let inserted;
                (inserted, rest) = match group_reference(after) {
                    Some((name, after)) => {
                        self.budget.charge(1 + name.len() / 8 + self.pattern.translation.group_names.len() / 8)?;
                        let group = groups.as_ref().and_then(|groups| self.named(groups, name));
                        (group.map_or("", |group| &text[group]), after)
                    }
                    None => ("$", after.strip_prefix('$').unwrap_or(after)),
                };
                self.insert(inserted, out)?;
            }
            self.insert(rest, out)
        })
    }

    fn replace(
        &self,
        text: &str,
        insert: impl Fn(Range<usize>, &mut String) -> Result<(), P::Error>,
    ) -> Result<String, P::Error> {
        let (mut out, mut copied) = (String::new(), 0);
        for found in self.find_all(text) {
            let found = found?;
            out.push_str(&text[copied..found.start]);
            copied = found.end;
            insert(found, &mut out)?;
        }
        Ok(out + &text[copied..])
    }

    fn insert(&self, text: &str, out: &mut String) -> Result<(), P::Error> {
        self.budget.charge(text.len().div_ceil(BYTES_INSERTED_PER_STEP)).map(|()| out.push_str(text))
    }

    fn named(&self, groups: &Captures, name: &str) -> Option<Range<usize>> {
        let mut names = self.pattern.translation.group_names.iter();
        let group = match name.parse::<usize>() {
            Ok(number) if number.to_string() == name => groups.get_group(number),
            _ => names.find_map(|(known, number)| groups.get_group(*number).filter(|_| known == name)),
        };
        group.map(|group| group.range())
    }

    fn groups(&self, text: &str, found: Range<usize>) -> Result<Option<Captures>, P::Error> {
        self.run_pike_vm(&Input::new(text).range(found).anchored(Anchored::Yes))
    }

    fn search(&self, input: &Input<'_>) -> Result<Option<Range<usize>>, P::Error> {
        let work = |cache: &Cache| {
            let (forward, reverse) = cache.as_parts();
            let searched = forward.search_total_len() + reverse.search_total_len();
            searched / BYTES_SEARCHED_PER_STEP + cache.memory_usage() / BYTES_BUILT_PER_STEP
        };
        let (found, steps) = self.pattern.with_scratch(|Scratch { lazy_dfa: cache, .. }| {
            let before = work(cache);
            let found = self.pattern.lazy_dfa.try_search(cache, input);
            let steps = 1 + work(cache).saturating_sub(before);
            if found.is_err() {
                *cache = self.pattern.lazy_dfa.create_cache();
            }
            (found, steps)
        });
        self.budget.charge(steps)?;
        let found = match found {
            Ok(found) => found,
            Err(_) => self.run_pike_vm(input)?.and_then(|groups| groups.get_match()),
        };
        Ok(found.map(|found| found.range()))
    }

    /// The Pike VM cannot be stopped and does not report its work, so the worst case is charged in advance.
    fn run_pike_vm(&self, input: &Input<'_>) -> Result<Option<Captures>, P::Error> {
        let Translation { text, bytes, width, groups, .. } = &self.pattern.translation;
        let visits = width.saturating_mul(1 + groups / 16).saturating_mul(input.get_span().len() + 1);
        let compiling = if self.pattern.pike_vm.get().is_none() { bytes / BYTES_BUILT_PER_STEP } else { 0 };
        self.budget.charge((visits / STATES_VISITED_PER_STEP).saturating_add(2 + compiling))?;
        let pike_vm =
            self.pattern.pike_vm.get_or_init(|| PikeVM::builder().syntax(translate::syntax()).build(text).ok());
        Ok(pike_vm.as_ref().map(|pike_vm| {
            let mut groups = pike_vm.create_captures();
            self.pattern.with_scratch(|scratch| {
                let cache = scratch.pike_vm.get_or_insert_with(|| pike_vm.create_cache());
                pike_vm.search(cache, input, &mut groups);
            });
            groups
        }))
    }
}

/// The name at the start of `text`, bare or in braces, and what follows it.
fn group_reference(text: &str) -> Option<(&str, &str)> {
    let braced = text.strip_prefix('{');
    let text = braced.unwrap_or(text);
    let (name, rest) = text.split_at(text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len()));
    let rest = if braced.is_some() { rest.strip_prefix('}')? } else { rest };
    (!name.is_empty()).then_some((name, rest))
}
