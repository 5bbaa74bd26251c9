//! Reads a template's text, its blocks and its definitions.

mod pipeline;

use std::collections::HashMap;
use std::sync::Arc;

use plimsoll_core::diagnostic::{Code, Diagnostic, Result, Source, Text};

use super::Function;
use super::syntax::{At, Block, Keyword, Statement, Term};

/// The deepest nesting of blocks and parentheses in one file.
const MAX_DEPTH: usize = 100;

const SPACES: [char; 4] = [' ', '\t', '\r', '\n'];

pub struct ParsedTemplate {
    pub body: Arc<Block>,
    pub definitions: HashMap<Text, Arc<Block>>,
}

/// What becomes of a syntax error. Finding the function that a name was meant to be takes longer than parsing does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SyntaxErrors {
    Shown,
    Dropped,
}

/// `charge` is called for each node, and ends the parsing if it fails.
pub fn parse(
    source: &Arc<Source>,
    functions: &'static [Function],
    errors: SyntaxErrors,
    charge: &dyn Fn() -> Result<()>,
) -> Result<ParsedTemplate> {
    let mut parser = Parser {
        source,
        text: source.text(),
        position: 0,
        action_start: 0,
        scope: Scope::default(),
        depth: 0,
        errors,
        charge,
        functions,
        definitions: HashMap::new(),
    };
    match parser.block()? {
        (body, Stop::EndOfFile) => Ok(ParsedTemplate { body: Arc::new(body), definitions: parser.definitions }),
        _ => Err(parser
            .action_error("there is no open block for this to end")
            .help("remove it, or look for an extra `{{ end }}` above")),
    }
}

/// A definition that holds only spaces and comments never replaces another.
pub fn is_blank(block: &Block, source: &Source) -> bool {
    block
        .iter()
        .all(|statement| matches!(statement, Statement::Text(at) if source.text()[at.range()].trim().is_empty()))
}

struct Parser<'a> {
    source: &'a Arc<Source>,
    text: &'a str,
    position: usize,
    /// Where the latest `{{` stands.
    action_start: usize,
    scope: Scope<'a>,
    depth: usize,
    errors: SyntaxErrors,
    charge: &'a dyn Fn() -> Result<()>,
    /// Those of an extension.
    functions: &'static [Function],
    definitions: HashMap<Text, Arc<Block>>,
}

/// What a definition does not inherit from the text around it.
#[derive(Default)]
struct Scope<'a> {
    /// How many open blocks declare each variable, and the declarations in order.
    visible: HashMap<&'a str, usize>,
    declared: Vec<&'a str>,
    loops: usize,
}

impl<'a> Scope<'a> {
    fn declare(&mut self, name: &'a str) {
        *self.visible.entry(name).or_default() += 1;
        self.declared.push(name);
    }

    fn sees(&self, name: &str) -> bool {
        name == "$" || self.visible.get(name).is_some_and(|count| *count > 0)
    }

    fn truncate(&mut self, length: usize) {
        for name in self.declared.drain(length..) {
            self.visible.entry(name).and_modify(|count| *count -= 1);
        }
    }
}

/// What ended a block. After `Else`, the rest of that action is still to be read.
enum Stop {
    End,
    Else,
    EndOfFile,
}

impl<'a> Parser<'a> {
    fn block(&mut self) -> Result<(Block, Stop)> {
        let mut block = Vec::new();
        while self.text_and_open(&mut block) {
            self.count_node()?;
            if self.at("/*") {
                self.comment()?;
                continue;
            }
            self.skip_spaces();
            let before = self.position;
            let keyword = if self.at(".") { "" } else { self.word() };
            match if self.at_terminator() { keyword } else { "" } {
                "end" => return self.close().map(|_| (block.into(), Stop::End)),
                "else" => return Ok((block.into(), Stop::Else)),
                "if" => block.push(self.scoped(|parser| parser.branch(Keyword::If, keyword))?),
                "with" => block.push(self.scoped(|parser| parser.branch(Keyword::With, keyword))?),
                "range" => block.push(self.scoped(Self::range)?),
                "define" => self.define()?,
                "template" | "block" => block.push(self.template(keyword)?),
                "break" | "continue" => block.push(self.jump(keyword)?),
                _ => {
                    self.position = before;
                    block.push(self.action()?);
                }
            }
        }
        Ok((block.into(), Stop::EndOfFile))
    }

    /// Takes the text up to the next `{{`, and that too. False at the end of the file.
    fn text_and_open(&mut self, block: &mut Vec<Statement>) -> bool {
        let (start, rest) = (self.position, self.rest());
        let found = memchr::memchr_iter(b'{', rest.as_bytes()).find(|at| rest.as_bytes().get(at + 1) == Some(&b'{'));
        let (mut text, action) = rest.split_at(found.unwrap_or(rest.len()));
        self.action_start = start + text.len();
        self.position = self.action_start + action.len().min("{{".len());
        if self.rest().strip_prefix('-').is_some_and(|rest| rest.starts_with(SPACES)) {
            self.position += "- ".len();
            text = text.trim_end_matches(SPACES);
        }
        if !text.is_empty() {
            block.push(Statement::Text(At::new(start, start + text.len())));
        }
        found.is_some()
    }

    fn comment(&mut self) -> Result<()> {
        self.position += "/*".len();
        let length = memchr::memchr_iter(b'*', self.bytes()).find(|at| self.bytes().get(at + 1) == Some(&b'/'));
        self.position +=
            length.ok_or_else(|| self.action_error("this comment is never closed").help("end it with `*/}}`"))? + 2;
        if !self.at_close() {
            return Err(self
                .error_here("a comment must end together with its action")
                .help("write `*/}}` or `*/ -}}`"));
        }
        self.close().map(drop)
    }

    fn action(&mut self) -> Result<Statement> {
        let pipeline = self.pipeline(1)?;
        Ok(Statement::Action(pipeline, self.close()?))
    }

    fn branch(&mut self, keyword: Keyword, word: &str) -> Result<Statement> {
        let mut arms = Vec::with_capacity(1);
        let mut opening = None;
        loop {
            let condition = self.pipeline(1)?;
            let at = self.close()?;
            let opening = *opening.get_or_insert(at);
            let (body, stop) = self.block()?;
            arms.push((condition, body));
            if !(matches!(stop, Stop::Else) && self.eat_keyword(word)) {
                return Ok(Statement::Branch { keyword, arms: arms.into(), otherwise: self.otherwise(stop, opening)? });
            }
        }
    }

    fn range(&mut self) -> Result<Statement> {
        let over = self.pipeline(2)?;
        let opening = self.close()?;
        self.scope.loops += 1;
        let (body, stop) = self.block()?;
        self.scope.loops -= 1;
        Ok(Statement::Range { over, body, otherwise: self.otherwise(stop, opening)? })
    }

    /// Reads the `else` part, if there is one, of the block that `opening` began.
    fn otherwise(&mut self, stop: Stop, opening: At) -> Result<Block> {
        match stop {
            Stop::End => Ok(Block::default()),
            Stop::EndOfFile => Err(self.unclosed(opening)),
            Stop::Else => {
                self.close()?;
                self.until_end(opening)
            }
        }
    }

    fn until_end(&mut self, opening: At) -> Result<Block> {
        match self.block()? {
            (block, Stop::End) => Ok(block),
            (_, Stop::EndOfFile) => Err(self.unclosed(opening)),
            (_, Stop::Else) => Err(self
                .action_error("expected `{{ end }}`, found `{{ else }}`")
                .related(&self.source.span(opening.range()), "the block starts here")),
        }
    }

    fn define(&mut self) -> Result<()> {
        if self.depth > 0 {
            return Err(self
                .action_error("`define` cannot stand inside a block")
                .help("look for a missing `{{ end }}` above"));
        }
        let name = self.name()?;
        let opening = self.close()?;
        self.definition(name, opening)
    }

    fn template(&mut self, keyword: &str) -> Result<Statement> {
        let name = self.name()?;
        self.skip_spaces();
        let data = if keyword == "template" && self.at_close() { None } else { Some(self.pipeline(1)?) };
        let at = self.close()?;
        if keyword == "block" {
            self.definition(name.clone(), at)?;
        }
        Ok(Statement::Template { name, data, at })
    }

    fn definition(&mut self, name: Text, opening: At) -> Result<()> {
        let outer = std::mem::take(&mut self.scope);
        let body = self.deeper(|parser| parser.until_end(opening))?;
        self.scope = outer;
        if self.definitions.get(&name).is_none_or(|earlier| is_blank(earlier, self.source)) {
            self.definitions.insert(name, Arc::new(body));
        } else if !is_blank(&body, self.source) {
            return Err(self
                .error(opening, format!("`{name}` is defined twice in this file"))
                .help("rename or remove one"));
        }
        Ok(())
    }

    fn name(&mut self) -> Result<Text> {
        self.skip_spaces();
        if self.rest().starts_with(['"', '`'])
            && let Term::Constant(name) = self.term()?
            && let Some(name) = name.value().as_str()
        {
            return Ok(Text::new(&**name));
        }
        Err(self.error_here("expected a template's name in quotes").help("`include` takes a name that is computed"))
    }

    fn jump(&mut self, keyword: &str) -> Result<Statement> {
        let at = self.close()?;
        if self.scope.loops == 0 {
            return Err(self.error(at, format!("`{keyword}` stands outside any `range`")));
        }
        Ok(if keyword == "break" { Statement::Break } else { Statement::Continue })
    }

    /// Reads a block whose variables end with it.
    fn scoped<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let declared = self.scope.declared.len();
        let result = self.deeper(read)?;
        self.scope.truncate(declared);
        Ok(result)
    }

    fn deeper<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_DEPTH {
            let message = format!("blocks and parentheses are nested more than {MAX_DEPTH} deep");
            return Err(Diagnostic::error(Code::Limit, message).at(&self.source.span(self.position..self.position + 1)));
        }
        self.depth += 1;
        let result = read(self)?;
        self.depth -= 1;
        Ok(result)
    }

    fn count_node(&self) -> Result<()> {
        (self.charge)().map_err(|error| error.at(&self.source.span(self.position..self.position + 1)))
    }

    fn rest(&self) -> &'a str {
        &self.text[self.position..]
    }

    /// Like [`Self::rest`], without the check that a character starts here.
    fn bytes(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.position..]
    }

    #[inline]
    fn at(&self, token: &str) -> bool {
        self.bytes().starts_with(token.as_bytes())
    }

    #[inline]
    fn eat(&mut self, token: &str) -> bool {
        let found = self.at(token);
        self.position += if found { token.len() } else { 0 };
        found
    }

    fn eat_keyword(&mut self, keyword: &str) -> bool {
        self.skip_spaces();
        let before = self.position;
        let found = self.word() == keyword && self.at_terminator();
        self.position = if found { self.position } else { before };
        found
    }

    fn word(&mut self) -> &'a str {
        let rest = self.rest();
        let mut length = rest.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_').count();
        if self.bytes().get(length).is_some_and(|next| !next.is_ascii()) {
            length = rest.find(|c: char| c != '_' && !c.is_alphanumeric()).unwrap_or(rest.len());
        }
        let word = &rest[..length];
        self.position += word.len();
        word
    }

    /// Stops short of the space in ` -}}`. True if there were any.
    fn skip_spaces(&mut self) -> bool {
        let start = self.position;
        while matches!(self.bytes(), [b' ' | b'\t' | b'\r' | b'\n', ..]) && !self.at_close() {
            self.position += 1;
        }
        self.position > start
    }

    fn at_close(&self) -> bool {
        matches!(self.bytes(), [b'}', b'}', ..] | [b' ' | b'\t' | b'\r' | b'\n', b'-', b'}', b'}', ..])
    }

    /// Whether a name may end here.
    fn at_terminator(&self) -> bool {
        let is_punctuation = matches!(self.bytes(), [b'.' | b',' | b'|' | b':' | b'(' | b')', ..]);
        is_punctuation || matches!(self.bytes(), [] | [b' ' | b'\t' | b'\r' | b'\n', ..] | [b'}', b'}', ..])
    }

    /// Takes the `}}`, and gives the whole action's place.
    fn close(&mut self) -> Result<At> {
        self.skip_spaces();
        if !self.at_close() {
            return Err(self.unexpected("`}}`"));
        }
        let trims = !self.eat("}}");
        self.position += if trims { " -}}".len() } else { 0 };
        let at = At::new(self.action_start, self.position);
        if trims {
            self.position = self.text.len() - self.rest().trim_start_matches(SPACES).len();
        }
        Ok(at)
    }

    fn error(&self, at: At, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(Code::TemplateSyntax, message).at(&self.source.span(at.range()))
    }

    fn error_here(&self, message: impl Into<String>) -> Diagnostic {
        self.error(At::new(self.position, self.text.ceil_char_boundary(self.position + 1)), message)
    }

    fn action_error(&self, message: &str) -> Diagnostic {
        self.error(At::new(self.action_start, self.action_start + "{{".len()), message)
    }

    fn unexpected(&self, expected: &str) -> Diagnostic {
        match self.rest().chars().next() {
            None => self.action_error("this action is never closed").help("end it with `}}`"),
            Some(_) if self.at_close() => self.error_here(format!("expected {expected} before the action ends")),
            Some(c) => self.error_here(format!("expected {expected}, found `{}`", c.escape_debug())),
        }
    }

    fn unclosed(&self, opening: At) -> Diagnostic {
        self.error(opening, "this block is never closed").help("add its `{{ end }}`")
    }
}
