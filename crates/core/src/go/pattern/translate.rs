//! Parses Go's syntax and spells the same expression in the syntax of `regex`.

use std::fmt::Write;

use regex_automata::util::syntax;

use super::PatternError;

pub const MAX_LENGTH: usize = 100_000;
const MAX_BYTES: usize = 128 << 20;
const MAX_NESTING: u32 = 100;
const MAX_REPEAT: u32 = 1000;
pub const REPEAT_COUNT: &str = "invalid repeat count";
pub const TOO_LARGE: &str = "expression too large";
const BAD_ESCAPE: &str = "invalid escape sequence";
const BAD_RANGE: &str = "invalid character class range";
const NOTHING: &str = r"[^\x00-\x{10ffff}]";

/// Rough sizes of a compiled pattern, in this order: the fixed part; each byte of a translated atom; an atom that
/// matches any character, such as `.`; and an atom with a Unicode class.
const PATTERN_BYTES: usize = 10_000;
const SPELLED_BYTES: usize = 40;
const ANY_CHARACTER_BYTES: usize = 1500;
const UNICODE_BYTES: usize = 60_000;
/// Ignoring case visits every character of a class, which counts as this much if the class is large.
const FOLDING_BYTES: usize = 1_000_000;

const POSIX_CLASSES: [&str; 14] = [
    "alnum", "alpha", "ascii", "blank", "cntrl", "digit", "graph", "lower", "print", "punct", "space", "upper", "word",
    "xdigit",
];
/// Every other name of four letters is an abbreviation, which only `regex` knows.
const FOUR_LETTER_SCRIPTS: [&str; 9] = ["ahom", "cham", "kawi", "lisu", "miao", "modi", "newa", "thai", "toto"];

type Result<T> = std::result::Result<T, PatternError>;

pub struct Translation {
    pub text: String,
    pub groups: usize,
    /// Go allows repeated names and names that start with a digit, so `text` has none.
    pub group_names: Vec<(String, usize)>,
    /// An estimate of the memory that compiling takes, and so of its time.
    pub bytes: usize,
    /// How many states can be live at once.
    pub width: usize,
}

pub fn translate(source: &str) -> Result<Translation> {
    if source.len() > MAX_LENGTH {
        return Err(too_large(source));
    }
    let size = Size { bytes: PATTERN_BYTES, width: 2 };
    let mut parser = Parser {
        source,
        rest: source,
        out: String::new(),
        groups: 0,
        group_names: Vec::new(),
        size,
        one_time_bytes: 0,
    };
    parser.sequence(Flags::default(), 0)?;
    if parser.eat(")") {
        return Err(parser.error("unexpected )", 0));
    }
    let Parser { out: text, groups, group_names, size, one_time_bytes, .. } = parser;
    // Each state has room for every group.
    let bytes = size.bytes.saturating_mul(1 + groups / 5).saturating_add(one_time_bytes);
    if bytes > MAX_BYTES {
        return Err(too_large(source));
    }
    Ok(Translation { text, groups, group_names, bytes, width: size.width })
}

pub fn too_large(source: &str) -> PatternError {
    PatternError { problem: TOO_LARGE, fragment: source[..source.floor_char_boundary(60)].into(), offset: 0 }
}

/// How to parse a translation.
pub fn syntax() -> syntax::Config {
    syntax::Config::new().nest_limit(8 * MAX_NESTING)
}

/// What the output so far compiles to; see [`Translation`].
#[derive(Clone, Copy)]
struct Size {
    bytes: usize,
    width: usize,
}

#[derive(Clone, Copy, Default)]
struct Flags {
    ignore_case: bool,
    multi_line: bool,
    dot_matches_newline: bool,
    lazy: bool,
}

/// What a repetition would apply to.
#[derive(Clone, Copy)]
struct Operand {
    /// Where it starts in the output.
    start: usize,
    /// The largest product of the nested counts inside it.
    copies: u32,
    before: Size,
}

struct Parser<'a> {
    source: &'a str,
    rest: &'a str,
    out: String,
    groups: usize,
    group_names: Vec<(String, usize)>,
    size: Size,
    /// The bytes that are built once, however often their atom is repeated.
    one_time_bytes: usize,
}

impl Parser<'_> {
    fn offset(&self) -> usize {
        self.source.len() - self.rest.len()
    }

    /// An error about the text from `start` to here.
    fn error(&self, problem: &'static str, start: usize) -> PatternError {
        PatternError { problem, fragment: self.source[start..self.offset()].into(), offset: start }
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn next(&mut self) -> Option<char> {
        let mut chars = self.rest.chars();
        let next = chars.next();
        self.rest = chars.as_str();
        next
    }

    /// Reads up to a closing parenthesis or the end, and returns the largest product of nested counts.
    fn sequence(&mut self, mut flags: Flags, depth: u32) -> Result<u32> {
        let (mut operand, mut last_repeat, mut most_copies) = (None::<Operand>, None, 1);
        while !self.rest.is_empty() && !self.rest.starts_with(')') {
            let (at, here) = (self.offset(), Operand { start: self.out.len(), copies: 1, before: self.size });
            if let Some((min, max)) = self.repetition() {
                let lazy = self.eat("?") != flags.lazy;
                if let Some(first) = last_repeat.replace(at) {
                    return Err(self.error("invalid nested repetition operator", first));
                }
                let missing = || self.error("missing argument to repetition operator", at);
                let operand = operand.as_mut().ok_or_else(missing)?;
                let count = max.unwrap_or(min).max(1);
                operand.copies = if max == Some(0) { 1 } else { operand.copies.saturating_mul(count) };
                if operand.copies > MAX_REPEAT || max.is_some_and(|max| max < min) {
                    return Err(self.error(REPEAT_COUNT, at));
                }
                most_copies = most_copies.max(operand.copies);
                self.repeat(operand.before, count as usize);
                self.out.insert_str(operand.start, "(?:");
                let max = max.map(|max| max.to_string()).unwrap_or_default();
                let _ = write!(self.out, "){{{min},{max}}}{}", if lazy { "?" } else { "" });
                continue;
            }
            last_repeat = None;
            if self.eat("|") {
                self.grow(SPELLED_BYTES);
                self.out.push('|');
                operand = None;
            } else if self.eat("(") {
                if let Some(copies) = self.group(&mut flags, at, depth)? {
                    most_copies = most_copies.max(copies);
                    operand = Some(Operand { copies, ..here });
                }
            } else if self.eat(r"\Q") {
                let (quoted, rest) = self.rest.split_once(r"\E").unwrap_or((self.rest, ""));
                self.rest = rest;
                for c in quoted.chars() {
                    operand = Some(Operand { start: self.out.len(), copies: 1, before: self.size });
                    self.push_atom(&literal(c.into()), flags);
                }
            } else {
                let atom = self.atom(flags)?;
                self.push_atom(&atom, flags);
                operand = Some(here);
            }
        }
        Ok(most_copies)
    }

    fn grow(&mut self, bytes: usize) {
        self.size = Size { bytes: self.size.bytes.saturating_add(bytes), width: self.size.width.saturating_add(1) };
    }

    /// Counts what came after `before` so many times, each with a state for the choice to go on.
    fn repeat(&mut self, before: Size, count: usize) {
        self.grow(SPELLED_BYTES);
        let times = |now: usize, before: usize| (now - before).saturating_mul(count).saturating_add(before);
        self.size = Size { bytes: times(self.size.bytes, before.bytes), width: times(self.size.width, before.width) };
    }

    fn push_atom(&mut self, atom: &str, flags: Flags) {
        let unicode_classes = atom.matches(r"\p").count();
        let is_large = atom.contains("[^") || atom.contains('.') || unicode_classes > 0;
        let extra = if unicode_classes > 0 { UNICODE_BYTES } else { usize::from(is_large) * ANY_CHARACTER_BYTES };
        self.grow((atom.len() + 2) * SPELLED_BYTES + extra);
        self.one_time_bytes += unicode_classes * UNICODE_BYTES / 10;
        if flags.ignore_case && atom.starts_with('[') {
            // A class is folded before it is negated. A range that ends past U+0FFF may be wide.
            let is_wide = |range: &&str| range.find('}').is_some_and(|digits| digits > 3);
            let wide = atom.split(r"-\x{").skip(1).filter(is_wide).count() + atom[1..].matches("[^").count();
            self.one_time_bytes =
                self.one_time_bytes.saturating_add((unicode_classes + wide.min(1)).saturating_mul(FOLDING_BYTES));
        }
        self.out.extend(if flags.ignore_case { ["(?i:", atom, ")"] } else { ["", atom, ""] });
    }

    /// The bounds of a repetition operator. A brace that starts no well-formed count is an ordinary character.
    fn repetition(&mut self) -> Option<(u32, Option<u32>)> {
        for (operator, bounds) in [("*", (0, None)), ("+", (1, None)), ("?", (0, Some(1)))] {
            if self.eat(operator) {
                return Some(bounds);
            }
        }
        let inside = self.rest.strip_prefix('{')?;
        let (counts, rest) = inside.split_at(inside.find(|c: char| !c.is_ascii_digit() && c != ',')?);
        let count = |text: &str| {
            let plain = text == "0" || (text.starts_with(|c| matches!(c, '1'..='9')) && !text.contains(','));
            plain.then(|| text.parse().unwrap_or(u32::MAX))
        };
        let bounds = match counts.split_once(',') {
            None => (count(counts)?, count(counts)),
            Some((min, "")) => (count(min)?, None),
            Some((min, max)) => (count(min)?, Some(count(max)?)),
        };
        self.rest = rest.strip_prefix('}')?;
        Some(bounds)
    }

    /// Reads what follows `(`. Gives `None` for `(?i)`, which only changes `outer`.
    fn group(&mut self, outer: &mut Flags, at: usize, depth: u32) -> Result<Option<u32>> {
        if depth >= MAX_NESTING {
            return Err(self.error("expression nests too deeply", at));
        }
        let mut flags = *outer;
        if self.eat("?<=") || self.eat("?<!") {
            return Err(self.error("invalid or unsupported Perl syntax", at));
        }
        let named = self.eat("?P<") || self.eat("?<");
        if named {
            let (name, rest) = self.rest.split_once('>').unwrap_or_default();
            self.rest = rest;
            if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
                return Err(self.error("invalid named capture", at));
            }
            self.group_names.push((name.into(), self.groups + 1));
        }
        if !named && self.eat("?") {
            if self.flags(&mut flags, at)? == ')' {
                *outer = flags;
                return Ok(None);
            }
            self.out.push_str("(?:");
        } else {
            self.groups += 1;
            self.out.push('(');
        }
        let copies = self.sequence(flags, depth + 1)?;
        if !self.eat(")") {
            return Err(self.error("missing closing )", at));
        }
        self.grow(4 * SPELLED_BYTES);
        self.out.push(')');
        Ok(Some(copies))
    }

    /// Reads `i-s` and returns the `:` or `)` after it.
    fn flags(&mut self, flags: &mut Flags, at: usize) -> Result<char> {
        let (mut on, mut previous) = (true, None);
        loop {
            let next = self.next();
            match next {
                Some('i') => flags.ignore_case = on,
                Some('m') => flags.multi_line = on,
                Some('s') => flags.dot_matches_newline = on,
                Some('U') => flags.lazy = on,
                Some('-') if on => on = false,
                Some(end @ (':' | ')')) if previous != Some('-') => return Ok(end),
                _ => return Err(self.error("invalid or unsupported Perl syntax", at)),
            }
            previous = next;
        }
    }

    fn atom(&mut self, flags: Flags) -> Result<String> {
        let fixed = [
            ("^", if flags.multi_line { "(?m:^)" } else { "^" }),
            ("$", if flags.multi_line { "(?m:$)" } else { "$" }),
            (".", if flags.dot_matches_newline { "(?s:.)" } else { "." }),
            (r"\A", "^"),
            (r"\z", "$"),
            (r"\b", r"(?-u:\b)"),
            (r"\B", r"(?-u:\B)"),
        ];
        if let Some((_, spelling)) = fixed.iter().find(|(written, _)| self.eat(written)) {
            return Ok((*spelling).into());
        }
        if self.rest.starts_with('[') {
            return self.class();
        }
        match self.escaped_class()? {
            Some(class) => Ok(class),
            None => self.character().map(literal),
        }
    }

    fn class(&mut self) -> Result<String> {
        let at = self.offset();
        self.next();
        let mut out = String::from(if self.eat("^") { "[^" } else { "[" });
        let mut first = true;
        while std::mem::take(&mut first) || !self.eat("]") {
            let item = self.offset();
            if self.rest.is_empty() {
                return Err(self.error("missing closing ]", at));
            }
            // Far enough for any name, so that a run of `[:` is not searched again and again.
            let near = &self.rest[..self.rest.floor_char_boundary(100)];
            if let Some((name, _)) = near.strip_prefix("[:").and_then(|near| near.split_once(":]")) {
                self.rest = &self.rest[name.len() + 4..];
                if !POSIX_CLASSES.contains(&name.strip_prefix('^').unwrap_or(name)) {
                    return Err(self.error(BAD_RANGE, item));
                }
                out.extend(["[:", name, ":]"]);
            } else if let Some(class) = self.escaped_class()? {
                out.push_str(&class);
            } else {
                let low = self.character()?;
                let is_range = self.rest.len() > 1 && !self.rest.starts_with("-]") && self.eat("-");
                let high = if is_range { self.character()? } else { low };
                if high < low {
                    return Err(self.error(BAD_RANGE, item));
                }
                out.push_str(&range(low, high));
            }
        }
        Ok(out + "]")
    }

    /// `\d` and the like, which are ASCII in Go, or `\p{Name}`.
    fn escaped_class(&mut self) -> Result<Option<String>> {
        let at = self.offset();
        let &[b'\\', letter, ..] = self.rest.as_bytes() else { return Ok(None) };
        let mut negated = letter.is_ascii_uppercase();
        let ascii = match letter.to_ascii_lowercase() {
            b'd' => Some("0-9"),
            b's' => Some(r"\t\n\f\r "),
            b'w' => Some("0-9A-Za-z_"),
            b'p' => None,
            _ => return Ok(None),
        };
        self.rest = &self.rest[2..];
        let members = match ascii {
            Some(members) => members.into(),
            None => {
                let (name, rest) = match self.rest.strip_prefix('{') {
                    Some(rest) => rest.split_once('}').unwrap_or_default(),
                    None => self.rest.split_at(self.rest.ceil_char_boundary(1)),
                };
                self.rest = rest;
                negated ^= name.starts_with('^');
                unicode_class(name.strip_prefix('^').unwrap_or(name)).ok_or_else(|| self.error(BAD_RANGE, at))?
            }
        };
        Ok(Some(format!("[{}{members}]", if negated { "^" } else { "" })))
    }

    /// One code point, plain or escaped. It may be a surrogate, which no text contains.
    fn character(&mut self) -> Result<u32> {
        let at = self.offset();
        if !self.eat(r"\") {
            return self.next().map(u32::from).ok_or_else(|| self.error("missing closing ]", at));
        }
        let is_octal = |text: &str| text.starts_with(|c: char| c.is_digit(8));
        let code = match self.next().ok_or_else(|| self.error("trailing backslash at end of expression", at))? {
            first @ '0'..='7' if first == '0' || is_octal(self.rest) => {
                let more = self.rest.bytes().take(2).take_while(|byte| matches!(byte, b'0'..=b'7')).count();
                self.rest = &self.rest[more..];
                u32::from_str_radix(&self.source[at + 1..self.offset()], 8).ok()
            }
            'x' => self.hexadecimal(),
            'a' => Some(0x07),
            'f' => Some(0x0c),
            'n' => Some(0x0a),
            'r' => Some(0x0d),
            't' => Some(0x09),
            'v' => Some(0x0b),
            c => (c.is_ascii() && !c.is_ascii_alphanumeric()).then_some(c.into()),
        };
        code.ok_or_else(|| self.error(BAD_ESCAPE, at))
    }

    fn hexadecimal(&mut self) -> Option<u32> {
        let (digits, rest) = match self.rest.strip_prefix('{') {
            Some(rest) => rest.split_once('}')?,
            None => self.rest.split_at_checked(2)?,
        };
        self.rest = rest;
        u32::from_str_radix(digits, 16).ok().filter(|code| *code <= 0x10_ffff && !digits.starts_with('+'))
    }
}

/// A general category or a script. Before Go 1.25, which some servers are built with, fewer spellings were allowed.
fn unicode_class(name: &str) -> Option<String> {
    let name = name.replace(['_', '-', ' '], "").to_ascii_lowercase();
    match name.as_str() {
        "cs" | "surrogate" => Some(NOTHING.into()),
        _ if !name.bytes().all(|byte| byte.is_ascii_alphabetic()) => None,
        _ => {
            let is_abbreviation = name.len() == 4 && !FOUR_LETTER_SCRIPTS.contains(&name.as_str());
            let properties = ["gc"].into_iter().chain((!is_abbreviation).then_some("sc"));
            let mut classes = properties.map(|property| format!(r"\p{{{property}={name}}}"));
            classes.find(|class| syntax::parse(class).is_ok())
        }
    }
}

fn literal(code: u32) -> String {
    match char::from_u32(code) {
        Some(c) if c.is_ascii_alphanumeric() => c.into(),
        Some(_) => format!(r"\x{{{code:x}}}"),
        None => NOTHING.into(),
    }
}

fn range(low: u32, high: u32) -> String {
    let low = if char::from_u32(low).is_some() { low } else { 0xe000 };
    let high = if char::from_u32(high).is_some() { high } else { 0xd7ff };
    if low <= high { format!("{}-{}", literal(low), literal(high)) } else { NOTHING.into() }
}
