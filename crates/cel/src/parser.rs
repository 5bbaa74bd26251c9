//! Builds the tree of an expression, with its macros recognised and its functions looked up.

use std::ops::Range;

use plimsoll_core::diagnostic::Text;

use super::lexer::{self, Token};
use super::syntax::{Bind, CallExpr, CallStyle, CollectionItem, Expr, FieldAccess, Fold, Kind, Literal, Loop, Select};
use super::{CompileError, RequiredFeature, escape, library, types};

/// Both limits are the server's.
const MAX_CHARACTERS: usize = 100_000;
const MAX_DEPTH: usize = 250;

/// From the loosest to the tightest.
const BINARY_OPERATORS: [&[&str]; 5] =
    [&["||"], &["&&"], &["==", "!=", "<", "<=", ">", ">=", "in"], &["+", "-"], &["*", "/", "%"]];

type Result<T = Expr> = std::result::Result<T, CompileError>;

pub struct Parsed {
    pub expr: Expr,
    pub node_count: usize,
    pub required_features: Vec<RequiredFeature>,
}

pub fn parse(source: &str) -> Result<Parsed> {
    if source.chars().count() > MAX_CHARACTERS {
        return Err(CompileError::limit(0..0, format!("the expression is longer than {MAX_CHARACTERS} characters")));
    }
    let mut tokens = lexer::tokens(source)?;
    tokens.reverse();
    let mut parser = Parser { source, tokens, end: 0, depth: 0, heights: Vec::new(), required_features: Vec::new() };
    let expr = parser.expression()?;
    if parser.peek() != &Token::End {
        return Err(parser.unexpected("an operator"));
    }
    Ok(Parsed { expr, node_count: parser.heights.len(), required_features: parser.required_features })
}

struct Parser<'a> {
    source: &'a str,
    /// What is left to read, with the next token last.
    tokens: Vec<(Token<'a>, Range<usize>)>,
    /// Where the last token that was read ends.
    end: usize,
    depth: usize,
    /// The height of each node, which bounds the recursion of every later pass.
    heights: Vec<usize>,
    required_features: Vec<RequiredFeature>,
}

/// A word and where it stands.
type Word<'a> = (&'a str, Range<usize>);

impl<'a> Parser<'a> {
    fn peek(&self) -> &Token<'a> {
        self.tokens.last().map_or(&Token::End, |(token, _)| token)
    }

    fn here(&self) -> Range<usize> {
        self.tokens.last().map_or(self.end..self.end, |(_, range)| range.clone())
    }

    fn advance(&mut self) -> Token<'a> {
        self.end = self.here().end;
        self.tokens.pop().map_or(Token::End, |(token, _)| token)
    }

    fn eat(&mut self, symbol: &'static str) -> bool {
        let found = self.peek() == &Token::Symbol(symbol);
        if found {
            self.advance();
        }
        found
    }

    fn expect(&mut self, symbol: &'static str) -> Result<()> {
        if self.eat(symbol) { Ok(()) } else { Err(self.unexpected(&format!("`{symbol}`"))) }
    }

    fn unexpected(&self, expected: &str) -> CompileError {
        let found = &self.source[self.here()];
        let help = match found {
            "and" => Some("write `&&`".to_owned()),
            "or" => Some("write `||`".to_owned()),
            "in" | "true" | "false" | "null" => Some(format!("a field of this name is written `__{found}__`")),
            _ => None,
        };
        let found = if found.is_empty() { "the end of the expression".into() } else { format!("`{found}`") };
        CompileError::syntax(self.here(), format!("expected {expected}, found {found}")).help(help)
    }

    fn word(&mut self) -> Result<Word<'a>> {
        let &Token::Word(word) = self.peek() else { return Err(self.unexpected("a name")) };
        let range = self.here();
        self.advance();
        Ok((word, range))
    }

    fn optional_mark(&mut self) -> bool {
        let (range, marked) = (self.here(), self.eat("?"));
        if marked {
            self.required_features.push(RequiredFeature::new(29, "optional syntax", range));
        }
        marked
    }

    fn too_deep(&self) -> CompileError {
        CompileError::limit(self.here(), format!("the expression nests more than {MAX_DEPTH} deep"))
    }

    /// A node that reaches from `start` to the last token read.
    fn node(&mut self, start: usize, kind: Kind) -> Result {
        let children = kind.children();
        let height = 1 + children.iter().map(|child| self.heights[child.id]).max().unwrap_or(0);
        if height > MAX_DEPTH {
            return Err(self.too_deep());
        }
        let folds = match &kind {
            Kind::Literal(_) | Kind::List(_) | Kind::Map(_) => true,
            Kind::Call(call) => call.function.is_conversion(),
            _ => false,
        };
        let constant = folds && children.iter().all(|child| child.constant);
        self.heights.push(height);
        Ok(Expr { id: self.heights.len() - 1, range: start..self.end, constant, kind })
    }

    fn expression(&mut self) -> Result {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(self.too_deep());
        }
        let start = self.here().start;
        let expr =
            self.binary(0).and_then(|first| if self.eat("?") { self.conditional(start, first) } else { Ok(first) });
        self.depth -= 1;
        expr
    }

    fn conditional(&mut self, start: usize, condition: Expr) -> Result {
        let then = self.binary(0)?;
        self.expect(":")?;
        let otherwise = self.expression()?;
        self.node(start, Kind::Conditional(Box::new([condition, then, otherwise])))
    }

    /// Reads operators from the level `loosest` of [`BINARY_OPERATORS`] on.
    fn binary(&mut self, loosest: usize) -> Result {
        let start = self.here().start;
        let mut left = self.unary()?;
        while let &Token::Symbol(operator) = self.peek() {
            match BINARY_OPERATORS.iter().position(|level| level.contains(&operator)) {
                Some(level) if level >= loosest => left = self.operation(start, left, operator, level)?,
                _ => break,
            }
        }
        Ok(left)
    }

    fn operation(&mut self, start: usize, left: Expr, operator: &'static str, level: usize) -> Result {
        let (range, is_logic) = (self.here(), matches!(operator, "||" | "&&"));
        let mut operands = vec![left];
        while (is_logic || operands.len() == 1) && self.eat(operator) {
            operands.push(self.binary(level + 1)?);
        }
        if is_logic {
            self.node(start, Kind::Logic { decisive: operator == "||", terms: operands })
        } else {
            self.call(start, (operator, range), CallStyle::Function, operands)
        }
    }

    fn at_negative_number(&self) -> bool {
        matches!(
            self.tokens.as_slice(),
            [.., (Token::Integer(_) | Token::Literal(Literal::Double(_)), _), (Token::Symbol("-"), _)]
        )
    }

    fn unary(&mut self) -> Result {
        let range = self.here();
        let operator = if self.peek() == &Token::Symbol("!") { "!" } else { "-" };
        let mut applies = false;
        while !self.at_negative_number() && self.eat(operator) {
            applies = !applies;
        }
        let start = self.here().start;
        let mut operand = self.primary()?;
        while matches!(self.peek(), Token::Symbol("." | "[")) {
            operand = if self.eat(".") { self.member(start, operand) } else { self.index(start, operand) }?;
        }
        if applies {
            self.call(range.start, (operator, range), CallStyle::Function, vec![operand])
        } else {
            Ok(operand)
        }
    }

    fn index(&mut self, start: usize, operand: Expr) -> Result {
        let open = self.here().start;
        self.expect("[")?;
        let operator = if self.optional_mark() { "[?]" } else { "[]" };
        let index = self.expression()?;
        self.expect("]")?;
        self.call(start, (operator, open..self.end), CallStyle::Function, vec![operand, index])
    }

    fn member(&mut self, start: usize, operand: Expr) -> Result {
        let access = if self.optional_mark() { FieldAccess::Optional } else { FieldAccess::Value };
        let (field, field_range) = self.word()?;
        if access == FieldAccess::Value && self.eat("(") {
            let arguments = self.arguments()?;
            return self.method(start, operand, (field, field_range), arguments);
        }
        let select = Select { operand, field: field.into(), field_range, access };
        let mut expr = self.node(start, Kind::Select(Box::new(select)))?;
        if field.starts_with(char::is_uppercase)
            && let Some(name) = expr.dotted_name().filter(|name| types::named(name).is_some())
        {
            expr.kind = Kind::Name(name.into());
        }
        Ok(expr)
    }

    fn arguments(&mut self) -> Result<Vec<Expr>> {
        let mut arguments = Vec::new();
        while !self.eat(")") {
            if !arguments.is_empty() && !self.eat(",") {
                return Err(self.unexpected("`,` or `)`"));
            }
            arguments.push(self.expression()?);
        }
        Ok(arguments)
    }

    fn primary(&mut self) -> Result {
        let start = self.here().start;
        if self.eat("(") {
            let inner = self.expression();
            return inner.and_then(|inner| self.expect(")").map(|()| inner));
        }
        match self.peek() {
            Token::Symbol("[") => self.list(start),
            Token::Symbol("{") => self.map(start),
            Token::Word(_) | Token::Symbol(".") => self.name_or_function(start),
            _ => self.literal(start),
        }
    }

    fn literal(&mut self, start: usize) -> Result {
        let sign: i8 = if self.at_negative_number() && self.eat("-") { -1 } else { 1 };
        let literal = match self.peek() {
            Token::Integer(size) => i64::try_from(i128::from(*size) * i128::from(sign))
                .map(Literal::Int)
                .map_err(|_| CompileError::syntax(self.here(), "the number is out of range"))?,
            Token::Literal(Literal::Double(value)) => Literal::Double(value * f64::from(sign)),
            Token::Literal(literal) => literal.clone(),
            _ => return Err(self.unexpected("a value")),
        };
        self.advance();
        self.node(start, Kind::Literal(literal))
    }

    fn list(&mut self, start: usize) -> Result {
        let items = self
            .items("]", |parser| Ok(CollectionItem { optional: parser.optional_mark(), expr: parser.expression()? }))?;
        self.node(start, Kind::List(items))
    }

    fn map(&mut self, start: usize) -> Result {
        let entries = self.items("}", |parser| {
            let (optional, key) = (parser.optional_mark(), parser.expression()?);
            parser.expect(":")?;
            Ok((key, CollectionItem { optional, expr: parser.expression()? }))
        })?;
        self.node(start, Kind::Map(entries))
    }

    /// Reads from an opening bracket to `close`. A last comma is allowed, even with nothing before it.
    fn items<T>(&mut self, close: &'static str, item: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.advance();
        let mut items = Vec::new();
        let mut more = !self.eat(",");
        while more && self.peek() != &Token::Symbol(close) {
            items.push(item(self)?);
            more = self.eat(",");
        }
        self.expect(close).map(|()| items)
    }

    fn name_or_function(&mut self, start: usize) -> Result {
        self.eat(".");
        let (name, range) = self.word()?;
        if escape::is_reserved(name) {
            return Err(CompileError::syntax(range, format!("`{name}` is a reserved word")));
        }
        if !self.eat("(") {
            return self.node(start, Kind::Name(name.into()));
        }
        let arguments = self.arguments()?;
        if name == "has" {
            self.has(start, arguments)
        } else {
            self.call(start, (name, range), CallStyle::Function, arguments)
        }
    }

    fn has(&mut self, start: usize, arguments: Vec<Expr>) -> Result {
        match <[Expr; 1]>::try_from(arguments) {
            Ok([Expr { kind: Kind::Select(mut select), .. }]) if select.access == FieldAccess::Value => {
                select.access = FieldAccess::Presence;
                self.node(start, Kind::Select(select))
            }
            _ => Err(CompileError::syntax(start..self.end, "`has` takes one field selection")
                .help("write has(self.field), or 'key' in self.map".to_owned())),
        }
    }

    fn call(&mut self, start: usize, (name, name_range): Word<'_>, style: CallStyle, arguments: Vec<Expr>) -> Result {
        let function = library::function(name).ok_or_else(|| library::unknown_function(name, name_range.clone()))?;
        self.node(
            start,
            Kind::Call(Box::new(CallExpr { function, name_range, style, arguments, candidates: Vec::new() })),
        )
    }

    fn method(&mut self, start: usize, receiver: Expr, (name, range): Word<'_>, mut arguments: Vec<Expr>) -> Result {
        if let Kind::Name(namespace) = &receiver.kind {
            let qualified = format!("{namespace}.{name}");
            if library::function(&qualified).is_some() {
                return self.call(start, (&qualified, start..range.end), CallStyle::Function, arguments);
            }
        }
        let (fold, variables) = match (name, arguments.len()) {
            ("optMap" | "optFlatMap", 2) => return self.bind(start, receiver, (name, range), arguments),
            ("all", count @ (2 | 3)) => (Fold::All, count - 1),
            ("exists", count @ (2 | 3)) => (Fold::Exists, count - 1),
            ("exists_one", count @ 2) | ("exists_one" | "existsOne", count @ 3) => (Fold::ExistsOne, count - 1),
            ("map", 2 | 3) => (Fold::List, 1),
            ("filter", 2) => {
                // The same as map(x, condition, x).
                let item = Kind::Name(variable(&arguments[0])?);
                arguments.push(self.node(start, item)?);
                (Fold::List, 1)
            }
            ("transformList", 3 | 4) => (Fold::List, 2),
            ("transformMap", 3 | 4) => (Fold::Map, 2),
            ("transformMapEntry", 3 | 4) => (Fold::Entries, 2),
            _ => {
                arguments.insert(0, receiver);
                return self.call(start, (name, range), CallStyle::Method, arguments);
            }
        };
        let value_variable = (variables == 2).then(|| variable(&arguments[1])).transpose()?;
        let variable = variable(&arguments[0])?;
        if value_variable.as_ref() == Some(&variable) {
            return Err(CompileError::syntax(arguments[1].range.clone(), "the two variables need different names"));
        }
        if variables == 2 {
            self.required_features.push(RequiredFeature::new(33, format!("`{name}` with two variables"), range));
        }
        let mut rest = arguments.into_iter().skip(variables);
        let body = rest.next_back().ok_or_else(|| self.unexpected("a value"))?;
        let each = Loop { fold, range: receiver, variable, value_variable, filter: rest.next(), body };
        self.node(start, Kind::Loop(Box::new(each)))
    }

    fn bind(&mut self, start: usize, optional: Expr, (name, range): Word<'_>, arguments: Vec<Expr>) -> Result {
        let [first, body] = <[Expr; 2]>::try_from(arguments).map_err(|_| self.unexpected("a value"))?;
        self.required_features.push(RequiredFeature::new(29, format!("`{name}`"), range));
        let bind = Bind { optional, variable: variable(&first)?, body, flat: name == "optFlatMap" };
        self.node(start, Kind::Bind(Box::new(bind)))
    }
}

fn variable(argument: &Expr) -> Result<Text> {
    match &argument.kind {
        Kind::Name(name) if name != "__result__" => Ok(name.clone()),
        _ => Err(CompileError::syntax(argument.range.clone(), "expected the name of a variable")),
    }
}
