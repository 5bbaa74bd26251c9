//! Reads what stands inside an action: variables, commands and operands.

use plimsoll_core::diagnostic::{Advice, Diagnostic, Result, Rewrite, Text};

use super::{Parser, SyntaxErrors};
use crate::syntax::{At, Binding, GoLiteral, Operand, Pipeline, PipelineCommand, Term};
use crate::{functions, literal};

impl<'a> Parser<'a> {
    /// Reads up to a `}}` or a `)`, and leaves that.
    pub(super) fn pipeline(&mut self, most_variables: usize) -> Result<Pipeline> {
        self.skip_spaces();
        let start = self.position;
        let (variables, binding) = self.variables(most_variables)?;
        let mut commands = Vec::with_capacity(1);
        loop {
            self.skip_spaces();
            // Go allows a `|` with nothing after it.
            if !commands.is_empty() && self.at_pipeline_end() {
                break;
            }
            let command = self.command()?;
            let is_value = matches!(command.head.term, Term::Dot | Term::Nil | Term::Constant(_));
            if !commands.is_empty() && is_value && command.head.fields.is_empty() {
                return Err(self
                    .error(command.head.at, "only a function can follow `|`")
                    .help("for a fallback, write `| default VALUE`"));
            }
            commands.push(command);
            if !self.eat("|") {
                break;
            }
        }
        let at = At::new(start, commands.last().map_or(start, |last| last.at.end as usize));
        Ok(Pipeline { variables, binding, commands: commands.into(), at })
    }

    fn at_pipeline_end(&self) -> bool {
        self.at_close() || self.at(")")
    }

    /// Reads `$a :=`, `$a =` or `$a, $b :=`, if the pipeline starts with one.
    fn variables(&mut self, most: usize) -> Result<(Box<[Text]>, Binding)> {
        let start = self.position;
        let mut names = Vec::new();
        while self.at("$") {
            names.push(self.variable()?);
            self.skip_spaces();
            let binding =
                if self.eat(":=") { Some(Binding::Declare) } else { self.eat("=").then_some(Binding::Assign) };
            if let Some(binding) = binding {
                names.iter().for_each(|name| self.scope.declare(name));
                return Ok((names.into_iter().map(Text::new).collect(), binding));
            }
            if !self.rest().starts_with(',') {
                break;
            }
            if names.len() == most {
                return Err(self
                    .error_here("too many variables")
                    .help("`range` sets one or two, and anything else sets one"));
            }
            self.eat(",");
            self.skip_spaces();
        }
        // Go also takes `range $a, $b` with no `:=`, and then ranges over `$b`.
        let unbound = names.split_last().filter(|(_, declared)| !declared.is_empty());
        let Some((last, declared)) = unbound else {
            self.position = start;
            return Ok((Box::default(), Binding::Declare));
        };
        self.position = self.text[..self.position].trim_end().len() - last.len();
        declared.iter().for_each(|name| self.scope.declare(name));
        Ok((declared.iter().map(Text::new).collect(), Binding::Declare))
    }

    fn variable(&mut self) -> Result<&'a str> {
        let start = self.position;
        self.eat("$");
        self.name_part()?;
        Ok(&self.text[start..self.position])
    }

    fn name_part(&mut self) -> Result<&'a str> {
        let word = self.word();
        if self.at_terminator() {
            return Ok(word);
        }
        let help = match self.rest().chars().next() {
            Some('-' | '/') => Some("read such a key with `index`, as in `index .Values \"my-key\"`"),
            Some('[') => Some("read an item with `index`, as in `index .Values.hosts 0`"),
            Some('=') => Some("put a space before `=`, and compare with `eq`"),
            Some('}') => Some("end the action with `}}`"),
            _ => None,
        };
        Err(self.unexpected("a space or the end of the name").maybe_help(help.map(str::to_owned)))
    }

    fn command(&mut self) -> Result<PipelineCommand> {
        let head = self.operand()?;
        let (mut at, mut arguments) = (head.at, Vec::new());
        loop {
            let spaced = self.skip_spaces();
            if self.at_pipeline_end() || self.at("|") {
                return Ok(PipelineCommand { head, arguments: arguments.into(), at });
            }
            if !spaced {
                let help =
                    self.rest().starts_with(['(', ',']).then(|| "write a call as `f a b`, with spaces".to_owned());
                return Err(self.unexpected("a space, `|` or `}}`").maybe_help(help));
            }
            let argument = self.operand()?;
            at.end = argument.at.end;
            arguments.push(argument);
        }
    }

    fn operand(&mut self) -> Result<Operand> {
        self.count_node()?;
        let start = self.position;
        let term = if self.at_field() { Term::Dot } else { self.term()? };
        let takes_fields =
            self.position == start || matches!(term, Term::Variable(_) | Term::Function(_) | Term::Group(_));
        let mut fields = Vec::new();
        while takes_fields && self.at_field() {
            self.count_node()?;
            let dot = self.position;
            self.eat(".");
            fields.push((Text::new(self.name_part()?), At::new(dot, self.position)));
        }
        if !fields.is_empty() && matches!(self.rest().as_bytes(), [b'.', b'0'..=b'9', ..]) {
            return Err(self
                .error_here("a field's name cannot start with a digit")
                .help("use `index`, as in `index .Values.hosts 0`"));
        }
        Ok(Operand { term, fields: fields.into(), at: At::new(start, self.position) })
    }

    fn at_field(&self) -> bool {
        match self.bytes() {
            [b'.', first, ..] if first.is_ascii() => first.is_ascii_alphabetic() || *first == b'_',
            [b'.', ..] => self.rest()[1..].starts_with(char::is_alphanumeric),
            _ => false,
        }
    }

    pub(super) fn term(&mut self) -> Result<Term> {
        let start = self.position;
        match self.rest().as_bytes() {
            [b'(', ..] => self.deeper(Self::group),
            [b'"' | b'\'' | b'`', ..] => self.quoted().map(Term::Constant),
            [b'0'..=b'9' | b'+' | b'-', ..] | [b'.', b'0'..=b'9', ..] => self.number().map(Term::Constant),
            [b'.', ..] => {
                self.eat(".");
                self.name_part().map(|_| Term::Dot)
            }
            [b'$', ..] => match self.variable()? {
                name if self.scope.sees(name) => Ok(Term::Variable(name.into())),
                name => {
                    let error = self.error(At::new(start, self.position), format!("`{name}` is not declared here"));
                    let error = error.help("a variable lasts from its `:=` to the end of the block around it");
                    Err(error.guess(name, self.scope.declared.iter().copied()))
                }
            },
            _ if self.rest().starts_with(|c: char| c == '_' || c.is_alphabetic()) => match self.name_part()? {
                "nil" => Ok(Term::Nil),
                name @ ("true" | "false") => Ok(Term::Constant(GoLiteral::Bool(name == "true"))),
                name => {
                    let found = self.functions.iter().find(|it| it.name == name).or_else(|| functions::find(name));
                    found.map(Term::Function).ok_or_else(|| self.unknown_function(name, start))
                }
            },
            _ => {
                let is_operator = self.rest().starts_with(['=', '!', '<', '>', '&', '|', '*']);
                let help = is_operator
                    .then(|| "there are no operators: write `eq a b`, `not a`, `and a b`, `or a b`".to_owned());
                Err(self.unexpected("a value or a function").maybe_help(help))
            }
        }
    }

    fn group(&mut self) -> Result<Term> {
        let start = self.position;
        self.eat("(");
        let pipeline = self.pipeline(1)?;
        if !self.eat(")") {
            return Err(self.error(At::new(start, start + 1), "this parenthesis is never closed"));
        }
        Ok(Term::Group(Box::new(pipeline)))
    }

    fn quoted(&mut self) -> Result<GoLiteral> {
        let (start, rest) = (self.position, self.rest());
        let bytes = rest.as_bytes();
        let (quote, mut end) = (bytes[0], 1);
        loop {
            match bytes.get(end) {
                Some(byte) if *byte == quote => break,
                Some(b'\\') if quote != b'`' && bytes.get(end + 1) != Some(&b'\n') => end += 2,
                Some(byte) if *byte != b'\n' || quote == b'`' => end += 1,
                _ => return Err(self.error_here("this quote is never closed")),
            }
        }
        self.position += end + 1;
        let (inside, at) = (&rest[1..end], At::new(start, self.position));
        match quote {
            b'\'' => literal::character(inside).map(|code| GoLiteral::Int(code.into())).ok_or_else(|| {
                self.error(at, "single quotes hold exactly one character").help("write a string in double quotes")
            }),
            b'`' if inside.contains('\r') => Ok(GoLiteral::String(inside.replace('\r', "").into())),
            b'"' if inside.contains('\\') => literal::string(inside).map(GoLiteral::from).ok_or_else(|| {
                self.error(at, "this string has an unknown escape")
                    .help("write a backslash as `\\\\`, or use `backquotes`")
            }),
            _ => Ok(GoLiteral::String(inside.into())),
        }
    }

    fn number(&mut self) -> Result<GoLiteral> {
        let (start, rest) = (self.position, self.rest());
        let is_hexadecimal =
            rest.trim_start_matches(['+', '-']).get(..2).is_some_and(|base| base.eq_ignore_ascii_case("0x"));
        let exponent = if is_hexadecimal { b'p' } else { b'e' };
        let continues = |pair: &&[u8]| match pair[1] {
            b'+' | b'-' => pair[0].to_ascii_lowercase() == exponent,
            byte => byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'.',
        };
        let text = &rest[..1 + rest.as_bytes().windows(2).take_while(continues).count()];
        self.position += text.len();
        let is_float = text.bytes().any(|byte| byte == b'.' || byte.to_ascii_lowercase() == exponent);
        let value = if is_float {
            literal::float(text).map(GoLiteral::Float)
        } else {
            literal::integer(text).map(GoLiteral::Int)
        };
        value.ok_or_else(|| {
            let help = if text == "-" || text == "+" {
                "a trim mark needs a space, as in `{{- x -}}`; add with `add a b`"
            } else {
                "put text in double quotes"
            };
            self.error(At::new(start, self.position), "this is not a number that fits in 64 bits").help(help)
        })
    }

    fn unknown_function(&self, name: &str, start: usize) -> Diagnostic {
        let write = |meant: &str| Some(Advice::new(format!("write `{meant}`"), [Rewrite::name(name, meant).sure()]));
        let help = match name {
            _ if self.errors == SyntaxErrors::Dropped => None,
            "env" | "expandenv" => Some("charts cannot read the environment; pass the value with `--set`".into()),
            "Values" | "Release" | "Chart" | "Capabilities" | "Files" | "Template" => write(&format!(".{name}")),
            "elif" | "elseif" => write("else if"),
            "endif" | "endfor" => write("end"),
            _ => Advice::spelling(name, self.functions.iter().map(|it| it.name).chain(functions::names())),
        };
        let help =
            help.unwrap_or_else(|| "if these braces are for another program, print them as {{ `{{ … }}` }}".into());
        self.error(At::new(start, self.position), format!("there is no function `{name}`")).advise(help)
    }
}
