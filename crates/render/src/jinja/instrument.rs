//! Loads a package's templates, and adds calls to `hooks` where minijinja offers no hook of its own.
//!
//! | Written | Run | So that |
//! |---|---|---|
//! | `{{ a.b }}` | `{{ (a.b)\|__print(7, a) }}` | a printed value knows its place and its origin |
//! | `a ~ b` | `a\|__text ~ b\|__text` | `none` is refused, and `true` is not `True` |
//! | `a + b` | `a\|__term + b\|__term` | a list cannot grow past the limit |
//! | `a * b` | `a\|__term * b` | the budget is checked |
//! | `a == b` | `a\|__compared == b` | comparing is charged for |
//! | `a is none` | `a\|__known is none` | a typo is an error |
//! | `a in b` | `a\|__key in b\|__members` | a key that is only declared is not a member |
//! | `a[b]`, `{b: c}` | `(a\|__indexed)[b\|__key]`, `{b\|__key: c}` | a long key or text is charged for |
//! | `a.b.c\|default` | `a\|__maybe("b")\|__maybe("c")\|default` | any part may be missing |
//! | `{% set … %}` | the same, then `0\|__step` | the budget is checked |
//! | `{% for … %}` | the same, then `loop.first\|__iteration(7)` | what the last iteration built no longer counts as retained |
//! | `{% set a.b = … %}` | the same, then `a.b\|__stored` | unless it may have been kept |

mod lookups;

use std::ops::Range;
use std::sync::Arc;

use lookups::find_outside_groups;
use minijinja::machinery::{self, Token};
use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result, Source, Span, Text};

use super::{error, lint};
use crate::package::Files;

/// An expression is compiled by recursion, so its length is bounded.
const MAX_TOKENS_IN_A_TAG: usize = 10_000;
/// A longer name or constant takes more than a step to look up or compare.
pub const MAX_NAME_BYTES: usize = 1024;

#[derive(Default)]
pub struct Templates {
    templates: Vec<Template>,
    sites: Vec<PrintSite>,
}

pub struct Template {
    /// The path below `templates/`.
    pub name: String,
    pub source: Arc<Source>,
    /// What minijinja runs.
    pub code: String,
    /// For each edit in order, its range in `code` and the range of the source that it replaced.
    edits: Vec<(Range<usize>, Range<usize>)>,
}

/// One `{{ … }}`.
pub struct PrintSite {
    pub span: Span,
    /// The key that it reads, if it does nothing more.
    pub key: Option<Text>,
    pub text_only_filter: Option<lint::TextOnlyFilter>,
}

/// A token and its place in the source.
pub type Word<'a> = (Token<'a>, Range<usize>);

impl Templates {
    pub fn load(files: &Files, diagnostics: &mut Diagnostics) -> Self {
        let mut all = Self::default();
        for path in files.under("templates") {
            let name = path.strip_prefix("templates/").unwrap_or(path);
            if !is_manifest(name) && !is_helper(name) {
                diagnostics.extend(lint::stray_file(files, path));
                continue;
            }
            let Some(Some(source)) = diagnostics.accept(files.source(path)) else { continue };
            let template = Template::new(name, source, &mut all.sites, diagnostics);
            all.templates.extend(diagnostics.accept(template));
        }
        all
    }

    /// A template that belongs to no package. It goes by the name of its source.
    pub fn single(source: &Arc<Source>, diagnostics: &mut Diagnostics) -> Self {
        let mut all = Self::default();
        let template = Template::new(source.name(), Arc::clone(source), &mut all.sites, diagnostics);
        all.templates.extend(diagnostics.accept(template));
        all
    }

    pub fn iter(&self) -> impl Iterator<Item = &Template> {
        self.templates.iter()
    }

    pub fn manifests(&self) -> impl Iterator<Item = &Template> {
        self.iter().filter(|template| is_manifest(&template.name) && !is_helper(&template.name))
    }

    pub fn named(&self, name: &str) -> Option<&Template> {
        self.iter().find(|template| template.name == name)
    }

    pub fn site(&self, index: usize) -> Option<&PrintSite> {
        self.sites.get(index)
    }

    pub fn contain(&self, span: &Span) -> bool {
        self.iter().any(|template| Arc::ptr_eq(&template.source, span.source()))
    }

    /// Where some output was written. minijinja hands over literal text as slices of the code.
    pub fn locate(&self, text: &[u8]) -> Option<Span> {
        let template = self.iter().find(|template| template.code.as_bytes().as_ptr_range().contains(&text.as_ptr()))?;
        let start = template.written(text.as_ptr().addr() - template.code.as_ptr().addr());
        Some(template.source.span(start..start + text.len()))
    }
}

fn is_manifest(name: &str) -> bool {
    name.ends_with(".yaml.j2") || name.ends_with(".yml.j2")
}

fn is_helper(name: &str) -> bool {
    name.split('/').any(|part| part.starts_with('_'))
}

impl Template {
    fn new(name: &str, source: Arc<Source>, sites: &mut Vec<PrintSite>, diagnostics: &mut Diagnostics) -> Result<Self> {
        let text = source.text();
        let words: Vec<Word<'_>> = machinery::tokenize(text, false, super::syntax())
            .map(|word| word.map(|(token, span)| (token, span.start_offset as usize..span.end_offset as usize)))
            .collect::<Result<_, _>>()
            .map_err(|error| error::syntax(&error, &source))?;
        let ends_a_tag =
            |word: &Word<'_>| matches!(word.0, Token::VariableEnd | Token::BlockEnd | Token::TemplateData(_));
        let tags = || words.split_inclusive(ends_a_tag);
        if let Some([first, ..]) = tags().find(|tag| tag.len() > MAX_TOKENS_IN_A_TAG) {
            let message = format!("a tag holds more than {MAX_TOKENS_IN_A_TAG} words");
            return Err(Diagnostic::error(Code::Limit, message).at(&source.span(first.1.clone())));
        }
        let is_long_name = |word: &&Word<'_>| matches!(word.0, Token::Ident(name) if name.len() > MAX_NAME_BYTES);
        if let Some((_, name)) = words.iter().find(is_long_name) {
            let message = format!("a name is longer than {MAX_NAME_BYTES} bytes");
            return Err(Diagnostic::error(Code::Limit, message).at(&source.span(name.clone())));
        }
        machinery::parse(text, name, super::syntax()).map_err(|error| error::syntax(&error, &source))?;
        let mut editor = Editor { source: &source, sites, edits: Vec::new(), open_sets: Vec::new() };
        for tag in tags() {
            lint::tag(tag, &source, diagnostics);
            editor.tag(tag);
        }
        let (code, edits) = apply(text, editor.edits);
        Ok(Self { name: name.to_owned(), source: Arc::clone(&source), code, edits })
    }

    /// The part of the source that a part of the code came from.
    pub fn span(&self, code: Range<usize>) -> Span {
        self.source.span(self.written(code.start)..self.written(code.end))
    }

    fn written(&self, offset: usize) -> usize {
        match self.edits.partition_point(|(code, _)| code.start <= offset).checked_sub(1).map(|last| &self.edits[last])
        {
            None => offset,
            Some((code, source)) if offset < code.end => source.start,
            Some((code, source)) => source.end + (offset - code.end),
        }
    }
}

type Edits = Vec<(Range<usize>, Range<usize>)>;

fn apply(source: &str, mut replacements: Vec<(Range<usize>, String)>) -> (String, Edits) {
    replacements.sort_by_key(|(range, _)| (range.start, range.end));
    let (mut code, mut edits, mut copied) = (String::new(), Vec::new(), 0);
    for (range, text) in replacements {
        code.push_str(source.get(copied..range.start).unwrap_or_default());
        edits.push((code.len()..code.len() + text.len(), range.clone()));
        code.push_str(&text);
        copied = range.end;
    }
    code.push_str(source.get(copied..).unwrap_or_default());
    (code, edits)
}

struct Editor<'a> {
    source: &'a Arc<Source>,
    sites: &'a mut Vec<PrintSite>,
    edits: Vec<(Range<usize>, String)>,
    /// For each `set` block that has not ended, whether it assigns to a namespace.
    open_sets: Vec<bool>,
}

impl Editor<'_> {
    fn insert(&mut self, offset: usize, text: impl Into<String>) {
        self.edits.push((offset..offset, text.into()));
    }

    fn after(&mut self, words: &[Word<'_>], text: &str) {
        if let Some((_, last)) = words.last() {
            self.insert(last.end, text);
        }
    }

    fn tag(&mut self, tag: &[Word<'_>]) {
        let [(opening, start), words @ .., (_, end)] = tag else { return };
        self.operators(words);
        match (opening, words) {
            // A parenthesis after `call` would be read as the block's parameters.
            (Token::BlockStart, [(Token::Ident("call"), _), _, rest @ ..]) | (Token::BlockStart, [_, rest @ ..]) => {
                self.lookups(rest);
            }
            _ => self.lookups(words),
        }
        match (opening, words) {
            (Token::BlockStart, _) => {
                if let Some(hook) = self.statement(words) {
                    // Unlike a function, a filter cannot be hidden by a variable.
                    self.after(words, &format!(" %}}{{% if {hook} %}}{{% endif "));
                }
            }
            // These write their template's text straight to the output.
            (_, [(Token::Ident("loop" | "super"), _), (Token::ParenOpen, _), .., (Token::ParenClose, _)])
            | (_, [(Token::Ident("self"), _), (Token::Dot, _), ..]) => {}
            (Token::VariableStart, [(_, first), ..]) => self.print(words, first.start, start.start..end.end),
            _ => {}
        }
    }

    /// The hook to run after a `{% … %}`.
    fn statement(&mut self, words: &[Word<'_>]) -> Option<String> {
        const STEP: &str = "0|__step";
        const STORED: &str = "[]|__stored";
        let [(Token::Ident(keyword), place), rest @ ..] = words else { return None };
        Some(match (*keyword, rest) {
            ("for", _) => {
                if let Some(condition) = find_outside_groups(rest, |token| matches!(token, Token::Ident("if"))) {
                    self.after(&rest[..=condition], &format!(" {STEP} or "));
                }
                // Its address tells the loop from those of other templates.
                format!("loop.first|__iteration({})", self.source.text().as_ptr().addr() + place.start)
            }
            ("set", [(Token::Ident(space), _), (Token::Dot, _), (Token::Ident(key), _), (Token::Assign, _), ..]) => {
                format!("{space}.{key}|__stored")
            }
            ("set", _) => {
                let mut target = rest.iter().take_while(|word| !matches!(word.0, Token::Assign | Token::Pipe));
                let is_stored = target.any(|word| matches!(word.0, Token::Dot));
                if find_outside_groups(rest, |token| matches!(token, Token::Assign)).is_none() {
                    self.open_sets.push(is_stored);
                }
                if is_stored { STORED } else { STEP }.into()
            }
            ("endset", _) => if self.open_sets.pop()? { STORED } else { STEP }.into(),
            ("endmacro" | "endcall", _) => "0|__enclosed".into(),
            ("macro" | "include" | "import" | "from", _) => STEP.into(),
            _ => return None,
        })
    }

    fn print(&mut self, words: &[Word<'_>], start: usize, whole: Range<usize>) {
        let (key, parent) = read_key(words).unzip();
        self.insert(start, "(");
        self.after(words, &format!(")|__print({}, {})", self.sites.len(), parent.as_deref().unwrap_or("none")));
        self.sites.push(PrintSite {
            span: self.source.span(whole),
            key,
            text_only_filter: lint::TextOnlyFilter::of(words),
        });
    }

    fn operators(&mut self, words: &[Word<'_>]) {
        let mut awaits_loop_in = matches!(words.first(), Some((Token::Ident("for"), _)));
        for at in 1..words.len() {
            let (before, rest) = words.split_at(at);
            match (before, rest) {
                ([.., (Token::Dot, _)], _) => {}
                (_, [(Token::Pipe, _), (Token::Ident("default" | "d" | "required" | "mandatory"), _), ..])
                | (_, [(Token::Ident("is"), _), (Token::Ident("defined" | "undefined"), _), ..])
                | (
                    _,
                    [(Token::Ident("is"), _), (Token::Ident("not"), _), (Token::Ident("defined" | "undefined"), _), ..],
                ) => {
                    self.allow_missing(before);
                }
                (
                    _,
                    [(Token::Ident("is"), _), ..]
                    | [(Token::Eq | Token::Ne, _), (Token::Ident("none" | "None"), _), ..],
                ) => {
                    self.after(before, "|__known");
                }
                // Comparing with a constant stops at once.
                (_, [(operator, _), right @ ..]) if is_comparison(operator) && is_small_constant(right) => {}
                (_, [(operator, _), (Token::BracketOpen, _), (Token::BracketClose, _), ..])
                    if is_comparison(operator) => {}
                (_, [(operator, _), ..]) if is_comparison(operator) => self.after(before, "|__compared"),
                ([.., (Token::ParenOpen | Token::Comma, _)], [(Token::Mul, _), ..]) => {}
                (_, [(Token::Mul, _), ..]) => self.after(before, "|__term"),
                (_, [(Token::Tilde, _), right @ ..]) => {
                    self.after(before, "|__text");
                    let (operand, following) = right.split_at(operand_length(right));
                    if !matches!(following, [(Token::Tilde, _), ..]) {
                        self.after(operand, "|__text");
                    }
                }
                (_, [(Token::Plus, _), right @ ..]) => {
                    self.after(before, "|__term");
                    let (operand, following) = right.split_at(operand_length(right));
                    if !matches!(following, [(Token::Plus, _), ..]) {
                        self.after(operand, "|__term");
                    }
                }
                ([.., (Token::Ident("is"), _)] | [.., (Token::Ident("is"), _), (Token::Ident("not"), _)], _) => {}
                (_, [(Token::Ident("in"), _), right @ ..]) if std::mem::take(&mut awaits_loop_in) => {
                    self.after(&right[..operand_length(right)], "|__indexed");
                }
                ([left @ .., (Token::Ident("not"), _)] | left, [(Token::Ident("in"), _), right @ ..]) => {
                    self.after(left, "|__key");
                    self.after(&right[..operand_length(right)], "|__members");
                }
                _ => {}
            }
        }
    }

    /// Lets any key at the end of `words` be missing.
    fn allow_missing(&mut self, mut words: &[Word<'_>]) {
        let mut edits = Vec::new();
        while let [before @ .., (Token::Dot, dot), (Token::Ident(key), name)] = words {
            edits.push((dot.start..name.end, format!("|__maybe(\"{key}\")")));
            words = before;
        }
        // A filter binds more loosely than a minus sign or a test's argument.
        let binds_otherwise = matches!(words, [.., (Token::Minus, _), _] | [.., (Token::Ident("is"), _), _, _]);
        if edits.len() > 1 && !binds_otherwise {
            self.edits.extend(edits);
        }
    }
}

fn is_small_constant(words: &[Word<'_>]) -> bool {
    match words {
        [(Token::Str(_) | Token::String(_), place)] => place.len() <= MAX_NAME_BYTES,
        // As an index into a text, it is a number of characters to pass.
        [(Token::Int(number), _)] => *number <= MAX_NAME_BYTES as u64,
        _ => matches!(words, [(Token::Float(_), _)]),
    }
}

fn is_comparison(token: &Token<'_>) -> bool {
    matches!(token, Token::Eq | Token::Ne | Token::Lt | Token::Lte | Token::Gt | Token::Gte)
}

/// For `a.b.c`, alone or with a filter that passes it on: the last key, and code for the map that holds it.
fn read_key(words: &[Word<'_>]) -> Option<(Text, String)> {
    let [(Token::Ident(variable), _), rest @ ..] = words else { return None };
    let (mut parent, mut key, mut rest) = (variable.to_string(), None, rest);
    while let [(Token::Dot, _), (Token::Ident(next), _), after @ ..] = rest {
        parent.extend(key.replace(next).map(|key| format!("|__maybe(\"{key}\")")));
        rest = after;
    }
    let passes_on = match rest {
        [(Token::Pipe, _), (Token::Ident("default" | "d" | "required" | "mandatory"), _), arguments @ ..] => {
            arguments.is_empty()
                || (matches!(arguments[0].0, Token::ParenOpen) && group_length(arguments) == arguments.len())
        }
        _ => rest.is_empty(),
    };
    key.filter(|_| passes_on).map(|key| (Text::from(*key), parent))
}

/// How many words make the operand at the start of `words`: an atom with its keys, calls, filters and factors.
fn operand_length(words: &[Word<'_>]) -> usize {
    let (mut length, mut needs_more) = (0, true);
    while let Some((token, _)) = words.get(length) {
        (length, needs_more) = match token {
            Token::ParenOpen | Token::BracketOpen | Token::BraceOpen => {
                (length + group_length(&words[length..]), false)
            }
            Token::Dot | Token::Pipe | Token::Mul | Token::Div | Token::FloorDiv | Token::Mod | Token::Pow => {
                (length + 1, true)
            }
            Token::Str(_) | Token::String(_) => (length + 1, false),
            _ if needs_more => (length + 1, matches!(token, Token::Minus)),
            _ => break,
        };
    }
    length
}

/// How many words there are from an opening bracket to the one that closes it.
pub fn group_length(words: &[Word<'_>]) -> usize {
    let mut depth = 0_usize;
    let closing = words.iter().position(|(token, _)| {
        match token {
            Token::ParenOpen | Token::BracketOpen | Token::BraceOpen => depth += 1,
            Token::ParenClose | Token::BracketClose | Token::BraceClose => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth == 0
    });
    closing.map_or(words.len(), |at| at + 1)
}
