//! JSON patches (RFC 6902), on a tree with positions.
//!
//! As in Kustomize, a negative index counts from the end, and `replace` and `test` take a missing key for null.

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Path, PathStep, Result, Rewrite, Span, Text};
use plimsoll_core::yaml::{Fields, MAX_DEPTH, MapEntry, Node, Value};

use super::spend;

const INDEXES: &str = "name an item of a list by its position, as in /containers/0";

pub struct JsonOperation {
    verb: Verb,
    path: Pointer,
    /// Of its `path`.
    pub span: Option<Span>,
}

enum Verb {
    Add(Node),
    Remove,
    Replace(Node),
    Move(Pointer),
    Copy(Pointer),
    Test(Node),
}

struct Pointer {
    text: Text,
    tokens: Vec<Text>,
    span: Option<Span>,
}

impl JsonOperation {
    pub fn parse(node: &Node, diagnostics: &mut Diagnostics) -> Result<Self> {
        let known = ["op", "path", "value", "from"];
        let fields = Fields::of(node, Code::InvalidPatch, "a JSON patch's operation", &known, diagnostics)?;
        let pointer = |key: &str| Pointer::parse(fields.text(key)?, &node[key]);
        let value = || node.get("value").cloned().ok_or_else(|| fields.invalid("op", "needs a `value`"));
        let verb = match fields.text("op")?.as_str() {
            "add" => Verb::Add(value()?),
            "remove" => Verb::Remove,
            "replace" => Verb::Replace(value()?),
            "move" => Verb::Move(pointer("from")?),
            "copy" => Verb::Copy(pointer("from")?),
            "test" => Verb::Test(value()?),
            _ => return Err(fields.invalid("op", "must be add, remove, replace, move, copy or test")),
        };
        Ok(Self { verb, path: pointer("path")?, span: node["path"].span.clone() })
    }

    /// Its path, with 0 for whatever looks like an index.
    pub fn shape(&self) -> Path {
        let is_index = |token: &Text| *token == "-" || token.parse::<i64>().is_ok();
        self.path.tokens.iter().map(|token| if is_index(token) { PathStep::Index(0) } else { token.into() }).collect()
    }

    pub fn is_removal(&self) -> bool {
        matches!(self.verb, Verb::Remove)
    }

    pub fn apply(&self, root: &mut Node, budget: &mut usize) -> Result<()> {
        let path = &self.path;
        let value = match &self.verb {
            Verb::Remove => return path.take(root).map(drop),
            Verb::Test(expected) if path.get(root)?.unwrap_or(&Node::NULL) == expected => return Ok(()),
            Verb::Test(_) => return Err(path.failure("has another value than the patch tests for")),
            Verb::Add(value) | Verb::Replace(value) => value.clone(),
            Verb::Move(from) => from.take(root)?,
            Verb::Copy(from) => from.get(root)?.cloned().ok_or_else(|| from.failure("does not exist"))?,
        };
        spend(budget, &value)?;
        let mut depth = 0;
        value.walk(&mut |below, _| depth = depth.max(below.steps().len()));
        if path.tokens.len() + depth > MAX_DEPTH {
            let message = format!("the patch nests values more than {MAX_DEPTH} levels deep");
            return Err(Diagnostic::error(Code::Limit, message).at(self.span.as_ref()));
        }
        path.put(root, value, matches!(self.verb, Verb::Replace(_)))
    }
}

impl Pointer {
    fn parse(text: Text, node: &Node) -> Result<Self> {
        if !text.is_empty() && !text.starts_with('/') {
            let error = Diagnostic::error(Code::InvalidPatch, "a JSON patch's path starts with `/`");
            let is_dotted = text.split('/').next().is_some_and(|first| first.contains(['.', '[']));
            let pointer = if is_dotted { Path::parse(&text).pointer() } else { format!("/{text}") };
            let correction = Rewrite::name(&text, &pointer).guess();
            return Err(error.at(node.span()).help(format!("write it as {pointer}")).correct([correction]));
        }
        let tokens = text.split('/').skip(1).map(|token| token.replace("~1", "/").replace("~0", "~").into()).collect();
        Ok(Self { text, tokens, span: node.span.clone() })
    }

    /// Where the pointer leads. Only its last key may be missing, and only if `inserts` may its last index be the
    /// length of the list.
    fn resolve(&self, root: &Node, inserts: bool) -> Result<Path> {
        let (mut path, mut node) = (Path::root(), root);
        for (depth, token) in self.tokens.iter().enumerate() {
            let is_last = depth + 1 == self.tokens.len();
            let step = match &node.value {
                Value::Map(map) if is_last || map.contains_key(token) => token.into(),
                Value::Map(_) if token.contains('[') => {
                    let problem = format!("cannot be reached: there is no key `{token}` in {path}");
                    return Err(self.failure(&problem).help(INDEXES));
                }
                Value::Map(map) => {
                    return Err(self
                        .failure(&format!("cannot be reached: there is no {}", path.join(token)))
                        .help("add that first, and write a `/` in a key as `~1`")
                        .guess(token, map.keys()));
                }
                Value::List(items) => {
                    let index = index(token, items.len() + usize::from(is_last && inserts), is_last && inserts);
                    let problem = format!("cannot be reached: {path} is a list of {}", items.len());
                    let help = || token.contains(char::is_alphabetic).then(|| INDEXES.into());
                    PathStep::Index(index.ok_or_else(|| self.failure(&problem).maybe_help(help()))?)
                }
                _ => return Err(self.failure(&format!("cannot be reached: {path} is neither a map nor a list"))),
            };
            node = node.step(&step).unwrap_or(node);
            path.push(step);
        }
        Ok(path)
    }

    fn get<'n>(&self, root: &'n Node) -> Result<Option<&'n Node>> {
        Ok(root.at(&self.resolve(root, false)?))
    }

    fn take(&self, root: &mut Node) -> Result<Node> {
        let path = self.resolve(root, false)?;
        root.remove_at(&path).ok_or_else(|| {
            let parent = path.parent().and_then(|parent| root.at(&parent)).unwrap_or(&Node::NULL);
            let keys = parent.fields().map(|(key, _)| key.as_str());
            self.failure("does not exist").guess(self.tokens.last().map_or("", |key| key), keys)
        })
    }

    fn put(&self, root: &mut Node, node: Node, replaces: bool) -> Result<()> {
        let mut path = self.resolve(root, !replaces)?;
        let last = path.pop();
        let Some(parent) = root.at_mut(&path) else { return Ok(()) };
        match (last, &mut parent.value) {
            (Some(PathStep::Key(key)), Value::Map(map)) => {
                map.insert_entry(MapEntry { key, key_span: self.span.clone(), node });
            }
            (Some(PathStep::Index(at)), Value::List(items)) if replaces => items[at] = node,
            (Some(PathStep::Index(at)), Value::List(items)) => items.insert(at, node),
            (_, whole) => *whole = node.value,
        }
        Ok(())
    }

    fn failure(&self, problem: &str) -> Diagnostic {
        Diagnostic::error(Code::PatchFailed, format!("{} {problem}", self.text)).at(self.span.as_ref())
    }
}

/// One of `places` positions in a list.
fn index(token: &str, places: usize, may_append: bool) -> Option<usize> {
    match token.strip_prefix('-') {
        Some("") => places.checked_sub(1).filter(|_| may_append),
        Some(from_end) => places.checked_sub(from_end.parse().ok()?),
        None => token.parse().ok(),
    }
    .filter(|index| *index < places)
}
