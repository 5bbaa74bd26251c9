//! Splits an expression into tokens.

use std::ops::Range;

use super::CompileError;
use super::syntax::Literal;

/// Longer ones first.
const SYMBOLS: [&str; 24] = [
    "==", "!=", "<=", ">=", "&&", "||", ".", "(", ")", ",", "!", "<", ">", "[", "]", "{", "}", "?", ":", "+", "-", "*",
    "/", "%",
];

#[derive(Clone, Debug, PartialEq)]
pub enum Token<'a> {
    Word(&'a str),
    Symbol(&'static str),
    /// Whether it fits depends on the sign before it.
    Integer(u64),
    Literal(Literal),
    End,
}

/// The tokens and their places, ending with [`Token::End`].
pub fn tokens(source: &str) -> Result<Vec<(Token<'_>, Range<usize>)>, CompileError> {
    let mut lexer = Lexer { source, rest: source };
    let mut tokens = Vec::with_capacity(source.len() / 3);
    loop {
        lexer.take_while(|c| c.is_ascii_whitespace());
        let start = lexer.offset();
        if lexer.eat("//") {
            lexer.take_while(|c| c != '\n');
        } else if lexer.rest.is_empty() {
            tokens.push((Token::End, start..start));
            return Ok(tokens);
        } else {
            tokens.push((lexer.token()?, start..lexer.offset()));
        }
    }
}

struct Lexer<'a> {
    source: &'a str,
    rest: &'a str,
}

impl<'a> Lexer<'a> {
    fn offset(&self) -> usize {
        self.source.len() - self.rest.len()
    }

    fn error(&self, start: usize, message: &str) -> CompileError {
        CompileError::syntax(start..self.offset(), message)
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn take(&mut self, length: usize) -> Option<&'a str> {
        let (taken, rest) = self.rest.split_at_checked(length)?;
        self.rest = rest;
        Some(taken)
    }

    fn take_while(&mut self, keep: impl Fn(char) -> bool) -> &'a str {
        self.take(self.rest.find(|c| !keep(c)).unwrap_or(self.rest.len())).unwrap_or_default()
    }

    fn next(&mut self) -> Option<char> {
        self.take(self.rest.ceil_char_boundary(1))?.chars().next()
    }

    fn token(&mut self) -> Result<Token<'a>, CompileError> {
        let start = self.offset();
        if matches!(self.rest.as_bytes(), [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..]) {
            return self.number().ok_or_else(|| self.error(start, "the number is malformed or out of range"));
        }
        let word = self.take_while(|c| c.is_ascii_alphanumeric() || c == '_');
        let is_prefix = || ["", "r", "b", "br"].iter().any(|prefix| word.eq_ignore_ascii_case(prefix));
        if self.rest.starts_with(['"', '\'']) && is_prefix() {
            return self.quoted(&word.to_ascii_lowercase(), start).map(Token::Literal);
        }
        match word {
            "" => match SYMBOLS.into_iter().find(|symbol| self.eat(symbol)) {
                Some(symbol) => Ok(Token::Symbol(symbol)),
                None => Err(self.stray_character()),
            },
            "in" => Ok(Token::Symbol("in")),
            "null" => Ok(Token::Literal(Literal::Null)),
            "true" | "false" => Ok(Token::Literal(Literal::Bool(word == "true"))),
            _ => Ok(Token::Word(word)),
        }
    }

    fn stray_character(&mut self) -> CompileError {
        let start = self.offset();
        let stray = self.next().unwrap_or_default();
        let help = match stray {
            '=' | '&' | '|' => Some(format!("write `{stray}{stray}`")),
            '“' | '”' | '‘' | '’' | '`' => Some("quote text with ' or \"".into()),
            _ => None,
        };
        self.error(start, &format!("unexpected character `{}`", stray.escape_debug())).help(help)
    }

    fn number(&mut self) -> Option<Token<'a>> {
        let start = self.offset();
        let radix = if self.eat("0x") { 16 } else { 10 };
        let digits = self.take_while(|c| c.is_digit(radix));
        let whole_end = self.offset();
        for lead in [".", "e", "E", "e+", "E+", "e-", "E-"] {
            let follows =
                self.rest.strip_prefix(lead).is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
            if radix == 10 && follows && self.eat(lead) {
                self.take_while(|c| c.is_ascii_digit());
            }
        }
        if self.offset() > whole_end {
            let value: f64 = self.source[start..self.offset()].parse().ok()?;
            return value.is_finite().then_some(Token::Literal(Literal::Double(value)));
        }
        let value = u64::from_str_radix(digits, radix).ok()?;
        Some(if self.eat("u") || self.eat("U") { Token::Literal(Literal::Uint(value)) } else { Token::Integer(value) })
    }

    fn quoted(&mut self, prefix: &str, start: usize) -> Result<Literal, CompileError> {
        let (is_raw, is_bytes) = (prefix.contains('r'), prefix.contains('b'));
        let quote = ["'''", "\"\"\"", "'", "\""].into_iter().find(|quote| self.eat(quote)).unwrap_or_default();
        let mut bytes = Vec::new();
        while !self.eat(quote) {
            let at = self.offset();
            let c = match self.next().filter(|c| quote.len() == 3 || !matches!(c, '\n' | '\r')) {
                None => return Err(self.error(start, "the string has no closing quote")),
                Some('\\') if !is_raw => {
                    let c = self.escaped(is_bytes).ok_or_else(|| {
                        let help = "double the backslash, or write a raw string: r'\\d'".to_owned();
                        self.error(at, "invalid escape sequence in a string").help(help)
                    })?;
                    if is_bytes {
                        bytes.push(c as u8);
                        continue;
                    }
                    c
                }
                Some('\r') => {
                    self.eat("\n");
                    '\n'
                }
                Some(c) => c,
            };
            bytes.extend(c.encode_utf8(&mut [0; 4]).bytes());
        }
        Ok(if is_bytes { Literal::Bytes(bytes) } else { Literal::String(String::from_utf8_lossy(&bytes).into()) })
    }

    /// The character after a backslash; in a bytes literal it is below 256.
    fn escaped(&mut self, is_bytes: bool) -> Option<char> {
        let (length, radix) = match self.rest.chars().next()? {
            '0'..='3' => (3, 8),
            _ => match self.next()? {
                'x' | 'X' => (2, 16),
                'u' if !is_bytes => (4, 16),
                'U' if !is_bytes => (8, 16),
                c @ ('"' | '\'' | '\\' | '?' | '`') => return Some(c),
                c => return "\x07\x08\x0c\n\r\t\x0b".chars().nth("abfnrtv".find(c)?),
            },
        };
        let digits = self.take(length).filter(|digits| !digits.starts_with('+'))?;
        char::from_u32(u32::from_str_radix(digits, radix).ok()?)
    }
}
