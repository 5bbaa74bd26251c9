//! Reads a path. An error says what was expected, and where.

use std::cmp::Ordering;

use plimsoll_core::diagnostic::Text;
use plimsoll_core::go::pattern;
use plimsoll_core::yaml::scalar;

use super::{Comparison, DocumentPath, Filter, Operand, Slice, Step};

const MAX_NESTING: usize = 64;

/// Longer spellings come first.
const COMPARISONS: [(&str, Comparison); 6] = [
    ("==", |order| order.is_some_and(Ordering::is_eq)),
    ("!=", |order| !order.is_some_and(Ordering::is_eq)),
    (">=", |order| order.is_some_and(Ordering::is_ge)),
    ("<=", |order| order.is_some_and(Ordering::is_le)),
    (">", |order| order.is_some_and(Ordering::is_gt)),
    ("<", |order| order.is_some_and(Ordering::is_lt)),
];

type Parsed<T> = Result<T, String>;

impl DocumentPath {
    pub fn parse(text: &str) -> Parsed<Self> {
        let mut parser = Parser { text, rest: text, nesting: 0 };
        let mut steps = Vec::new();
        if !parser.take("$") && !text.is_empty() && !text.starts_with(['.', '[']) {
            steps.push(parser.name()?);
        }
        steps.extend(parser.steps()?);
        let wants_keys = matches!(steps.last(), Some(Step::Keys(_) | Step::Children)) && parser.take("~");
        if !parser.rest.trim_end().is_empty() {
            return Err(parser.expected(if wants_keys { "the end" } else { "`.` or `[`" }));
        }
        Ok(Self { text: text.into(), steps, wants_keys })
    }
}

struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
    /// How many filters and parentheses are open.
    nesting: usize,
}

impl<'a> Parser<'a> {
    fn expected(&self, what: &str) -> String {
        let column = self.text[..self.text.len() - self.rest.len()].chars().count() + 1;
        format!("expected {what} at character {column}")
    }

    fn take(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    /// Takes a token that may have spaces before it.
    fn token(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_start();
        self.take(token)
    }

    fn close(&mut self, token: &str) -> Parsed<()> {
        if self.token(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    fn take_while(&mut self, belongs: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.find(|c| !belongs(c)).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    fn steps(&mut self) -> Parsed<Vec<Step>> {
        let mut steps = Vec::new();
        loop {
            if self.take("[") {
                steps.push(self.subscript()?);
                self.close("]")?;
            } else if self.take(".") {
                steps.extend(self.take(".").then_some(Step::Descendants));
                if !self.rest.starts_with('[') {
                    steps.push(self.name()?);
                }
            } else {
                return Ok(steps);
            }
        }
    }

    fn name(&mut self) -> Parsed<Step> {
        let ends = if self.nesting > 0 { ".[]() &|=!<>" } else { ".[~" };
        match self.take_while(|c| !ends.contains(c)) {
            "" => Err(self.expected("a key")),
            "*" => Ok(Step::Children),
            key => Ok(Step::Keys(vec![key.into()])),
        }
    }

    fn subscript(&mut self) -> Parsed<Step> {
        if self.token("*") {
            Ok(Step::Children)
        } else if self.token("?") {
            Ok(Step::Filter(Box::new(self.alternatives()?)))
        } else if self.rest.starts_with(['"', '\'']) {
            Ok(Step::Keys(self.separated(",", Self::quoted)?))
        } else {
            Ok(Step::Items(self.separated(",", Self::slice)?))
        }
    }

    fn separated<T>(&mut self, separator: &str, item: fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.token(separator) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn quoted(&mut self) -> Parsed<Text> {
        let (mut chars, mut text) = (self.rest.trim_start().chars(), String::new());
        let quote = chars.next().filter(|c| matches!(c, '"' | '\'')).ok_or_else(|| self.expected("a key in quotes"))?;
        while let Some(c) = chars.next() {
            if c == quote {
                self.rest = chars.as_str();
                return Ok(text.into());
            }
            text.extend(if c == '\\' { chars.next() } else { Some(c) });
        }
        Err(self.expected("quotes that are closed"))
    }

    fn integer(&mut self) -> Parsed<Option<i64>> {
        match self.take_while(|c| c.is_ascii_digit() || "- ".contains(c)).trim() {
            "" => Ok(None),
            digits => digits.parse().map(Some).map_err(|_| self.expected("an index that ends")),
        }
    }

    fn slice(&mut self) -> Parsed<Slice> {
        let start = self.integer()?;
        if !self.take(":") {
            return start.map(Slice::Index).ok_or_else(|| self.expected("an index, or a key in quotes"));
        }
        let end = self.integer()?;
        match if self.take(":") { self.integer()? } else { None } {
            Some(0) => Err(self.expected("a step other than 0")),
            step => Ok(Slice::Range { start, end, step: step.unwrap_or(1) }),
        }
    }

    fn alternatives(&mut self) -> Parsed<Filter> {
        self.separated("||", |parser| parser.separated("&&", Self::condition).map(Filter::All)).map(Filter::Any)
    }

    fn condition(&mut self) -> Parsed<Filter> {
        self.nesting += 1;
        let filter = if self.nesting > MAX_NESTING {
            return Err(format!("its filters are nested more than {MAX_NESTING} deep"));
        } else if self.token("!") {
            Filter::Not(Box::new(self.condition()?))
        } else if self.token("(") {
            let inner = self.alternatives()?;
            self.close(")")?;
            inner
        } else {
            self.comparison()?
        };
        self.nesting -= 1;
        Ok(filter)
    }

    fn comparison(&mut self) -> Parsed<Filter> {
        let left = self.operand()?;
        if self.token("=~") {
            self.close("/")?;
            let rest = self.rest;
            let end = rest.match_indices('/').map(|(at, _)| at).find(|at| !rest[..*at].ends_with('\\'));
            let end = end.ok_or_else(|| self.expected("a pattern that ends with `/`"))?;
            self.rest = &rest[end + 1..];
            let compiled = pattern::compile(&rest[..end].replace("\\/", "/")).map_err(|error| error.to_string())?;
            return Ok(Filter::Matches(left, compiled));
        }
        match COMPARISONS.into_iter().find(|(token, _)| self.take(token)) {
            Some((_, holds)) => Ok(Filter::Compare(left, holds, self.operand()?)),
            None => Ok(Filter::Exists(left)),
        }
    }

    fn operand(&mut self) -> Parsed<Operand> {
        if self.token("@") {
            Ok(Operand::Current(self.steps()?))
        } else if self.token("$") {
            Ok(Operand::Root(self.steps()?))
        } else if self.rest.starts_with(['"', '\'']) {
            Ok(Operand::Literal(self.quoted()?.into()))
        } else {
            let word = self.take_while(|c| c.is_ascii_alphanumeric() || ".+-".contains(c));
            let value = scalar::typed(word).filter(|_| !word.is_empty());
            value
                .map(|value| Operand::Literal(value.into()))
                .ok_or_else(|| self.expected("`@`, a number or text in quotes"))
        }
    }
}
