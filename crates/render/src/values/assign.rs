//! Carries out the assignments of `--set` flags on the user's values.

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Path, PathStep, Result, Span};
use plimsoll_core::yaml::{Map, MapEntry, Node, Value};

use super::flag::Assignment;
use super::{ValuesDialect, ValuesTarget, layer};

/// The most list items that indexes may skip over in one run.
const MAX_SKIPPED_ITEMS: usize = 1_000_000;

pub struct Assigner<'a> {
    target: ValuesTarget<'a>,
    skipped_items: usize,
}

impl<'a> Assigner<'a> {
    pub fn new(target: ValuesTarget<'a>) -> Self {
        Self { target, skipped_items: 0 }
    }

    pub fn assign(&mut self, values: &mut Node, assignment: Assignment, warnings: &mut Diagnostics) -> Result<()> {
        let Assignment { steps, node } = assignment;
        if steps.is_empty() {
            layer::merge(values, node);
            return Ok(());
        }
        let (mut slot, mut path) = (values, Path::root());
        for (position, (step, span)) in steps.iter().enumerate() {
            let next = steps.get(position + 1).map(|(next, _)| next);
            let parent = path.clone();
            path.push(step.clone());
            slot = match (step, &mut slot.value) {
                (PathStep::Key(key), Value::Map(map)) => {
                    if !map.contains_key(key) || next.is_none() {
                        let node = self.start(next, &path, span, warnings);
                        map.insert_entry(MapEntry { key: key.clone(), key_span: Some(span.clone()), node });
                    }
                    map.get_or_insert(key)
                }
                (PathStep::Index(index), Value::List(items)) => self.item(items, *index, next, span)?,
                _ => return Err(mismatch(&parent, step, span)),
            };
        }
        *slot = node;
        Ok(())
    }

    /// What a key holds when a flag first reaches through it.
    fn start(&self, next: Option<&PathStep>, path: &Path, span: &Span, warnings: &mut Diagnostics) -> Node {
        let default = self.target.defaults.at(path).filter(|default| !default.items().is_empty());
        match (next, default) {
            (Some(PathStep::Index(_)), Some(default)) if self.target.dialect == ValuesDialect::Native => {
                default.clone()
            }
            (Some(PathStep::Index(index)), Some(default)) => {
                if *index > 0 || !matches!(default.items(), [only] if !only.is_container()) {
                    let message = format!("as in Helm, an index replaces the chart's whole default for {path}");
                    warnings.push(
                        Diagnostic::warning(Code::LostValue, message)
                            .at(span)
                            .related(self.target.defaults.locate(path), "this list is dropped")
                            .help("give the whole list in a values file"),
                    );
                }
                empty(next, span)
            }
            _ => empty(next, span),
        }
    }

    fn item<'n>(
        &mut self,
        items: &'n mut Vec<Node>,
        index: usize,
        next: Option<&PathStep>,
        span: &Span,
    ) -> Result<&'n mut Node> {
        self.skipped_items += index.saturating_sub(items.len());
        if self.skipped_items > MAX_SKIPPED_ITEMS {
            let message = format!("indexes skip more than {MAX_SKIPPED_ITEMS} list items");
            return Err(Diagnostic::error(Code::Limit, message).at(span));
        }
        if items.len() <= index {
            items.resize(index + 1, Node::new(Value::Null, Some(span.clone())));
        }
        let item = &mut items[index];
        if item.is_null() || (matches!(next, Some(PathStep::Key(_))) && item.as_map().is_none()) {
            *item = empty(next, span);
        }
        Ok(item)
    }
}

/// The container that `next` can step into.
fn empty(next: Option<&PathStep>, span: &Span) -> Node {
    let value = match next {
        Some(PathStep::Key(_)) => Value::Map(Map::new()),
        Some(PathStep::Index(_)) => Value::List(Vec::new()),
        None => Value::Null,
    };
    Node::new(value, Some(span.clone()))
}

fn mismatch(parent: &Path, step: &PathStep, span: &Span) -> Diagnostic {
    let expected = if matches!(step, PathStep::Key(_)) { "map" } else { "list" };
    Diagnostic::error(
        Code::SetSyntax,
        format!("an earlier file or flag set {parent} to something that is not a {expected}"),
    )
    .at(span)
    .help(format!("replace all of it: --set-json '{parent}=…'"))
}
