//! Finds the user's keys that a chart cannot read, and those that it reads only behind a switch that is off.

mod likely;

use likely::KnownKeys;
use plimsoll_core::diagnostic::{Code, Diagnostic, Path, PathStep, Rewrite, Severity, Span};
use plimsoll_core::yaml::{Node, Value};
use plimsoll_gotemplate::{ReadCursor, ReadVerdict, ValueSwitch};

use super::ValueReads;
use super::schema::names_a_secret;
use crate::package::chart::{Chart, Declared};

/// Finding the likely key takes time, and a longer list helps nobody.
const MAX_UNREAD: usize = 100;

/// A key of the user's that has no effect.
#[derive(Clone, Debug)]
pub struct UnreadValue {
    pub path: Path,
    pub span: Option<Span>,
    pub reason: UnreadReason,
    /// Whether the chart has a default for it.
    pub is_declared: bool,
    /// Whether the one key that it was likely meant to be is beyond doubt.
    pub is_sure: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum UnreadReason {
    /// Nothing can read it. `meant` has the keys that it was likely meant to be, best first.
    Never { meant: Vec<Path> },
    /// It is read only when the value at `switch` is different. `state` is such as `is false`.
    Behind { switch: Path, state: &'static str },
}

impl ValueReads {
    /// In the order written, each at the outermost key that has no effect. A value that equals its default is left out.
    pub fn unread(&self, chart: &Chart, user: &Node) -> Vec<UnreadValue> {
        let mut found = self.search(chart, user);
        let known = std::cell::LazyCell::new(|| KnownKeys::of(self, chart));
        for unread in &mut found {
            if let (UnreadReason::Never { meant }, Some(given)) = (&mut unread.reason, user.at(&unread.path)) {
                *meant = known.likely(&unread.path, given);
                let is_sure = |only: &Path| user.at(only).is_none() && known.is_sure(&unread.path, only, given);
                unread.is_sure = !unread.is_declared && matches!(&meant[..], [only] if is_sure(only));
            }
        }
        found
    }

    /// Like [`Self::of`], but it skips the branches that are not taken if the others read every key of `user`.
    pub fn of_given(chart: &Chart, user: &Node) -> Option<Self> {
        let is_all_read = |reads: &Self| reads.search(chart, user).is_empty();
        Self::analyse(chart, user, Some(&is_all_read))
    }

    fn search(&self, chart: &Chart, user: &Node) -> Vec<UnreadValue> {
        let mut search = Search { reads: self, path: Path::root(), found: Vec::new(), never_read: 0 };
        search.below(user, &self.at(&Path::root()), Some(&Declared::of(chart)));
        search.found
    }

    /// Of several switches, the one whose path is most like the key's.
    fn behind(&self, switches: Vec<ValueSwitch>, key: &Path) -> Option<UnreadReason> {
        let shared = |switch: &Path| switch.steps().iter().zip(key.steps()).take_while(|(a, b)| a == b).count();
        let ValueSwitch { path, is_compared } = switches.into_iter().rev().max_by_key(|it| shared(&it.path))?;
        let state = match self.values.at(&path).map_or(&Value::Null, |node| &node.value) {
            Value::Bool(true) => "is true",
            Value::Bool(false) => "is false",
            _ if is_compared => "keeps its value",
            Value::Null => "is not set",
            Value::Int(0) => "is 0",
            Value::Float(number) if *number == 0.0 => "is 0",
            Value::String(text) if text.is_empty() => "is empty",
            Value::List(items) if items.is_empty() => "is empty",
            Value::Map(map) if map.is_empty() => "is empty",
            _ => "is set",
        };
        Some(UnreadReason::Behind { switch: path, state })
    }
}

struct Search<'a> {
    reads: &'a ValueReads,
    path: Path,
    found: Vec<UnreadValue>,
    never_read: usize,
}

impl<'a> Search<'a> {
    fn below(&mut self, user: &Node, cursor: &ReadCursor<'a>, declared: Option<&Declared<'_>>) {
        if cursor.is_read_whole() {
            return;
        }
        for (index, item) in user.items().iter().enumerate().filter(|(_, item)| item.is_container()) {
            self.path.push(index);
            let cursor = cursor.step(&PathStep::Index(index));
            if cursor.verdict() == ReadVerdict::Read {
                self.below(item, &cursor, None);
            }
            self.path.pop();
        }
        for (key, given) in user.fields() {
            let declared = declared.and_then(|declared| declared.get(key));
            if self.never_read < MAX_UNREAD && changes_something(given, declared.as_ref()) {
                self.path.push(key);
                let cursor = self.reads.step(cursor, &self.path);
                self.key(given, user.key_span(key), &cursor, declared.as_ref());
                self.path.pop();
            }
        }
    }

    fn key(&mut self, given: &Node, span: Option<&Span>, cursor: &ReadCursor<'a>, declared: Option<&Declared<'_>>) {
        let verdict = cursor.verdict();
        // A chart works out the names of its own sections, and those have defaults.
        let is_never_read = verdict == ReadVerdict::Never || (declared.is_none() && cursor.is_unread_unless_computed());
        let reason = match verdict {
            _ if is_never_read && defines_anchor(given, span) => None,
            _ if is_never_read => Some(UnreadReason::Never { meant: Vec::new() }),
            ReadVerdict::Behind(switches) if given.as_map().is_none() => self.reads.behind(switches, &self.path),
            _ => return self.below(given, cursor, declared),
        };
        let Some(reason) = reason else { return };
        self.never_read += usize::from(matches!(reason, UnreadReason::Never { .. }));
        let span = span.or(given.span()).cloned();
        self.found.push(UnreadValue {
            path: self.path.clone(),
            span,
            reason,
            is_declared: declared.is_some(),
            is_sure: false,
        });
    }
}

/// People copy the whole of a chart's defaults, and clear keys that it may not have.
fn changes_something(given: &Node, declared: Option<&Declared<'_>>) -> bool {
    match &given.value {
        Value::Null => false,
        Value::Map(map) => {
            map.iter().any(|(key, child)| changes_something(child, declared.and_then(|it| it.get(key)).as_ref()))
        }
        _ => match declared.and_then(Declared::value) {
            Some(default) => default != given,
            None => given.as_list().is_none_or(|items| !items.is_empty()) && given.as_str() != Some(""),
        },
    }
}

/// A key may be there only to hold something that YAML aliases copy elsewhere.
fn defines_anchor(given: &Node, key: Option<&Span>) -> bool {
    let follows = |span: &Span| {
        let rest = span.source().text().get(span.range().end..).unwrap_or_default();
        rest.strip_prefix(':').is_some_and(|value| value.trim_start().starts_with('&'))
    };
    let precedes = |span: &Span| {
        let before = span.source().text().get(..span.range().start).unwrap_or_default();
        span.text().starts_with('&') || before.split_whitespace().next_back().is_some_and(|word| word.starts_with('&'))
    };
    key.is_some_and(follows)
        || given.fields().any(|(key, child)| defines_anchor(child, given.key_span(key)))
        || given.items().iter().any(|item| item.span().is_some_and(precedes) || defines_anchor(item, None))
}

impl UnreadValue {
    /// A warning if nothing can read it, and otherwise a note.
    pub fn diagnostic(&self) -> Diagnostic {
        let path = &self.path;
        let mut diagnostic = match &self.reason {
            UnreadReason::Never { meant } => {
                let warning =
                    Diagnostic::warning(Code::UnusedValue, format!("{path} is set, but the chart does not use it"));
                let rewrites = meant.iter().map(|to| Rewrite::Key { from: path.clone(), to: to.clone() });
                let warning = warning.help(self.help(meant)).correct(rewrites.map(|it| it.sure_if(self.is_sure)));
                if self.is_declared { warning.note("it has a default, but no template reads it") } else { warning }
            }
            UnreadReason::Behind { switch, state } => {
                let message = format!("{path} has no effect while {switch} {state}");
                Diagnostic::new(Severity::Note, Code::InactiveValue, message)
            }
        };
        diagnostic.sensitive = self.may_show_a_secret();
        diagnostic.at(self.span.as_ref()).field(path.clone())
    }

    /// A value that reaches no Secret is not known to be one, so this goes by the names on its line.
    fn may_show_a_secret(&self) -> bool {
        let meant = if let UnreadReason::Never { meant } = &self.reason { &meant[..] } else { &[] };
        let line = self.span.as_ref().map(Span::whole_line);
        let mut words = line.iter().flat_map(|line| line.text().split(|c: char| !c.is_alphanumeric()));
        meant.iter().any(names_a_secret) || words.any(|word| names_a_secret(&Path::from_iter([word])))
    }

    fn help(&self, meant: &[Path]) -> String {
        let (own, parent) = (self.path.steps().last(), self.path.parent().unwrap_or_default());
        let name = |step: &PathStep| Path::from_iter([step.clone()]).to_string();
        match meant {
            [] => "remove it, or find the right key with `plimsoll values PACKAGE`".into(),
            [only] if only.parent().as_ref() == Some(&parent) => {
                format!("did you mean `{}`?", only.steps().last().map(name).unwrap_or_default())
            }
            [only] if matches!(own, Some(PathStep::Key(key)) if key.contains('.')) && only.starts_with(&parent) => {
                let keys = Vec::from_iter(only.steps()[parent.steps().len()..].iter().map(name));
                let closed = "}".repeat(keys.len().saturating_sub(1));
                format!("a dot does not nest keys in a file: write `{}: …{closed}`", keys.join(": {"))
            }
            [only] if only.steps().len() == 1 => format!("did you mean `{only}`, at the top?"),
            _ => format!("did you mean {}?", Vec::from_iter(meant.iter().map(|path| format!("`{path}`"))).join(" or ")),
        }
    }
}
