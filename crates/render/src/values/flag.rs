//! Parses the argument of a `--set` flag into assignments.

use std::sync::Arc;

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, PathStep, Result, Source, SourceKind, Span};
use plimsoll_core::vfs::Vfs;
use plimsoll_core::yaml;
use plimsoll_core::yaml::{Node, Value};
use serde_json::value::RawValue;

use super::ValuesDialect;

/// Helm's limits on a list index and on the dots in one key.
const MAX_INDEX: usize = 65_536;
const MAX_DOTS: usize = 30;
const MAX_STEPS: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flag {
    Typed,
    String,
    Json,
    File,
    Literal,
}

impl Flag {
    fn name(self) -> &'static str {
        match self {
            Self::Typed => "--set",
            Self::String => "--set-string",
            Self::Json => "--set-json",
            Self::File => "--set-file",
            Self::Literal => "--set-literal",
        }
    }
}

/// A value and where it goes. With no steps it is a map to merge into the whole.
#[derive(Debug)]
pub struct Assignment {
    pub steps: Vec<(PathStep, Span)>,
    pub node: Node,
}

pub fn parse(
    vfs: &dyn Vfs,
    flag: Flag,
    argument: &str,
    dialect: ValuesDialect,
    warnings: &mut Diagnostics,
) -> Result<Vec<Assignment>> {
    let source = Source::new(SourceKind::Flag, flag.name(), argument);
    let mut parser = Parser { vfs, flag, dialect, source: &source, at: 0, warnings };
    if flag == Flag::Json && argument.trim_start().starts_with('{') {
        let node = parser.json()?;
        if !parser.rest().is_empty() {
            return Err(parser.error(parser.at, "expected nothing after the JSON object"));
        }
        return Ok(vec![Assignment { steps: Vec::new(), node }]);
    }
    let mut assignments = Vec::new();
    while !parser.rest().is_empty() {
        assignments.extend(parser.assignment()?);
    }
    Ok(assignments)
}

struct Parser<'a> {
    vfs: &'a dyn Vfs,
    flag: Flag,
    dialect: ValuesDialect,
    source: &'a Arc<Source>,
    at: usize,
    warnings: &'a mut Diagnostics,
}

/// Text up to a delimiter, with its escapes undone.
struct Word {
    text: String,
    span: Span,
    /// `None` at the end of the argument.
    delimiter: Option<char>,
}

impl<'a> Parser<'a> {
    fn rest(&self) -> &'a str {
        self.source.text().get(self.at..).unwrap_or_default()
    }

    fn next(&mut self) -> Option<char> {
        self.rest().chars().next().inspect(|c| self.at += c.len_utf8())
    }

    fn eat(&mut self, expected: char) -> bool {
        self.rest().starts_with(expected) && self.next().is_some()
    }

    fn since(&self, start: usize) -> Span {
        self.source.span(start..self.at)
    }

    fn error(&self, start: usize, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(Code::SetSyntax, message).at(&self.since(start))
    }

    /// Reports input that Helm silently drops. That is a warning for a chart, and an error for any other package.
    fn report_lost_input(&mut self, start: usize, message: &str, help: &str) -> Result<()> {
        if self.dialect == ValuesDialect::Native {
            return Err(self.error(start, message).help(help));
        }
        let warning = Diagnostic::warning(Code::LostValue, format!("{message}; as in Helm, a chart does not see it"));
        let span = self.since(start);
        self.warnings.push(warning.at(&span).help(help));
        Ok(())
    }

    fn word(&mut self, delimiters: &[char]) -> Result<Word> {
        let (start, mut text) = (self.at, String::new());
        loop {
            let end = self.at;
            match self.next() {
                Some('\\') if self.flag != Flag::Literal => match self.next() {
                    Some(escaped) => text.push(escaped),
                    None => self.report_lost_input(
                        end,
                        "the last backslash escapes nothing",
                        "write `\\\\`, or use --set-literal",
                    )?,
                },
                Some(c) if !delimiters.contains(&c) => text.push(c),
                delimiter => return Ok(Word { text, span: self.source.span(start..end), delimiter }),
            }
        }
    }

    fn assignment(&mut self) -> Result<Option<Assignment>> {
        let start = self.at;
        let delimiters: &[char] = if self.flag == Flag::Literal { &['=', '[', '.'] } else { &['=', '[', '.', ','] };
        let mut steps = Vec::new();
        for _ in 0..=MAX_DOTS {
            let Word { text, span, mut delimiter } = self.word(delimiters)?;
            if matches!(delimiter, None | Some(',')) {
                return Err(self.no_value(start, span.range().end));
            }
            steps.push((PathStep::Key(text.into()), span));
            while delimiter == Some('[') {
                let open = self.at - 1;
                let Some(index) = self.index()? else {
                    return self
                        .report_lost_input(start, "this index has no closing `]`", "write key[0]=value")
                        .map(|()| None);
                };
                delimiter = self.next();
                if delimiter.is_none() {
                    self.report_lost_input(start, "this item has no value", "write key[0]=value")?;
                    return Ok(Some(Assignment { steps, node: Vec::new().into() }));
                }
                steps.push((PathStep::Index(index), self.source.span(open..self.at - 1)));
                if steps.len() > MAX_STEPS {
                    return Err(too_deep(&self.since(start)));
                }
            }
            match delimiter {
                Some('.') => {}
                Some('=') => return self.finish(start, steps),
                _ => return Err(self.error(start, "expected `=`, `.` or `[` after an index")),
            }
        }
        Err(too_deep(&self.since(start)))
    }

    fn finish(&mut self, start: usize, steps: Vec<(PathStep, Span)>) -> Result<Option<Assignment>> {
        let node = self.value()?;
        let help = "write key=value; a dot inside a key is `\\.`";
        match steps.iter().position(|(step, _)| *step == PathStep::from("")) {
            None => Ok(Some(Assignment { steps, node })),
            Some(0) => self.report_lost_input(start, "this value has an empty key", help).map(|()| None),
            Some(_) => Err(self.error(start, "a part of this key is empty").help(help)),
        }
    }

    /// Usually the tail of a value that holds a comma.
    fn no_value(&self, start: usize, end: usize) -> Diagnostic {
        let argument = self.source.text();
        let error = Diagnostic::error(Code::SetSyntax, "expected key=value").at(&self.source.span(start..end));
        let (key, value) = argument.split_once('=').filter(|(key, _)| key.len() < start).unwrap_or_default();
        if key.is_empty() {
            return error.label("this key has no value");
        }
        // The help does not repeat the value, which may be a password.
        let escape = if value.starts_with('{') { "a brace as `\\{`" } else { "a comma as `\\,`" };
        error
            .label("a comma or a closing brace starts a new key")
            .help(format!("in a value, write {escape}; or pass the text as it is: --set-literal '{key}=…'"))
    }

    /// `None` if the argument ends before the bracket closes.
    fn index(&mut self) -> Result<Option<usize>> {
        let word = self.word(&[']'])?;
        match word.text.parse::<u128>() {
            _ if word.delimiter.is_none() => Ok(None),
            Ok(index) if index <= MAX_INDEX as u128 => Ok(Some(index as usize)),
            Ok(_) => Err(Diagnostic::error(Code::Limit, format!("an index is at most {MAX_INDEX}")).at(&word.span)),
            Err(_) => Err(Diagnostic::error(Code::SetSyntax, "an index is a whole number, counted from 0")
                .at(&word.span)
                .help("for a key of a map, write map.key=value")),
        }
    }

    fn value(&mut self) -> Result<Node> {
        let start = self.at;
        if self.flag == Flag::Json {
            return self.json();
        }
        if self.flag == Flag::Literal || !self.eat('{') {
            let word = self.word(if self.flag == Flag::Literal { &[] } else { &[','] })?;
            if self.flag == Flag::Typed && word.span.text() == "[]" {
                self.warn_of_json(&word.span, "this is the text \"[]\", not an empty list");
            }
            return self.scalar(word);
        }
        let mut items = Vec::new();
        loop {
            let word = self.word(&[',', '}'])?;
            let Some(delimiter) = word.delimiter else {
                return Err(self
                    .error(start, "this list has no closing `}`")
                    .help("write {a,b}, or `\\{` for a brace"));
            };
            items.push(self.scalar(word)?);
            if delimiter == '}' {
                break;
            }
        }
        let span = self.since(start);
        if span.text() == "{}" {
            self.warn_of_json(&span, "this is a list of one empty string, not an empty map or list");
        } else if items.first().and_then(Node::as_str).is_some_and(|item| item.starts_with('"') && item.contains("\":"))
        {
            self.warn_of_json(&span, "this is a list of strings, not a JSON object");
        }
        self.eat(',');
        Ok(Node::new(Value::List(items), Some(span)))
    }

    fn warn_of_json(&mut self, span: &Span, message: &str) {
        self.warnings.push(Diagnostic::warning(Code::SetNotJson, message).at(span).help("use --set-json for JSON"));
    }

    fn scalar(&mut self, word: Word) -> Result<Node> {
        let value = match self.flag {
            Flag::Typed => typed(&word.text),
            Flag::File if !word.text.is_empty() => Value::String(self.file(&word)?.into()),
            _ => Value::String(word.text.into()),
        };
        Ok(Node::new(value, Some(word.span)))
    }

    fn file(&mut self, name: &Word) -> Result<String> {
        let bytes = self.vfs.read(name.text.as_ref()).map_err(|error| error.at(&name.span))?;
        String::from_utf8(bytes).or_else(|error| {
            let message = format!("{} is not UTF-8, and a manifest holds only text", name.text);
            let help = "encode the file with base64 first, and pass that";
            if self.dialect == ValuesDialect::Native {
                return Err(Diagnostic::error(Code::Encoding, message).at(&name.span).help(help));
            }
            let warning = Diagnostic::warning(Code::LostValue, format!("{message}; its other bytes become U+FFFD"));
            self.warnings.push(warning.at(&name.span).help(help));
            Ok(String::from_utf8_lossy(error.as_bytes()).into_owned())
        })
    }

    /// One JSON value and the comma after it. Nothing at all is null.
    fn json(&mut self) -> Result<Node> {
        self.skip_spaces();
        let start = self.at;
        if self.rest().is_empty() || self.eat(',') {
            return Ok(Node::new(Value::Null, Some(self.since(start))));
        }
        let Some(Ok(raw)) = serde_json::Deserializer::from_str(self.rest()).into_iter::<&RawValue>().next() else {
            self.at = self.source.text().len();
            return Err(self.error(start, "this is not JSON").help("strings need double quotes: key='\"text\"'"));
        };
        self.at += raw.get().len();
        let span = self.since(start);
        // JSON is YAML, whose reader keeps positions.
        let node = yaml::read_part(&span, self.dialect.into(), self.warnings)?.pop();
        self.skip_spaces();
        self.eat(',');
        Ok(node.unwrap_or(Node::new(Value::Null, Some(span))))
    }

    fn skip_spaces(&mut self) {
        self.at += self.rest().len() - self.rest().trim_start().len();
    }
}

/// `--set` knows booleans, null and integers without a leading zero. The rest is text.
fn typed(text: &str) -> Value {
    match text.to_ascii_lowercase().as_str() {
        "true" => Value::Bool(true),
        "false" => Value::Bool(false),
        "null" => Value::Null,
        digits => match digits.parse() {
            Ok(number) if digits == "0" || !digits.starts_with('0') => Value::Int(number),
            _ => Value::String(text.into()),
        },
    }
}

fn too_deep(span: &Span) -> Diagnostic {
    Diagnostic::error(Code::Limit, format!("a key has at most {MAX_DOTS} dots, and {MAX_STEPS} parts in all")).at(span)
}
