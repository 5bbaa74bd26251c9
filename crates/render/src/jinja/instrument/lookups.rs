//! Adds hooks that charge for hashing keys and indexing texts, which minijinja does not count.

use minijinja::machinery::Token;

use super::{Editor, Word, group_length, is_small_constant, operand_length};

const KEYWORDS: [&str; 7] = ["and", "else", "if", "in", "is", "not", "or"];

impl Editor<'_> {
    /// `words` come after the tag's own keyword, if it has one.
    pub(super) fn lookups(&mut self, words: &[Word<'_>]) {
        for at in 0..words.len() {
            let (before, rest) = words.split_at(at);
            match (before, rest) {
                ([.., (Token::Dot, _)], [(Token::Ident("changed"), _), (Token::ParenOpen, open), ..]) => {
                    self.insert(open.end, "[");
                    self.insert(rest[group_length(&rest[1..])].1.start, "]|__key");
                }
                ([.., (Token::ParenOpen | Token::Comma, _)], [(Token::Pow, _), map @ ..]) => {
                    self.after(&map[..operand_length(map)], "|__key");
                }
                (_, [(Token::BraceOpen, _), ..]) => self.map_keys(&rest[..group_length(rest)]),
                _ => {}
            }
            if starts_a_value(before, rest) {
                self.subscripts(rest, ends_in_a_test(before));
            }
        }
    }

    fn map_keys(&mut self, map: &[Word<'_>]) {
        let mut rest = &map[1..];
        while let Some(colon) = find_outside_groups(rest, |token| matches!(token, Token::Colon)) {
            self.key(&rest[..colon], rest[colon].1.start);
            let Some(comma) = find_outside_groups(rest, |token| matches!(token, Token::Comma)) else { break };
            rest = &rest[comma + 1..];
        }
    }

    fn key(&mut self, key: &[Word<'_>], end: usize) {
        if let Some((_, first)) = key.first().filter(|_| !is_small_constant(key)) {
            self.insert(first.start, "(");
            self.insert(end, ")|__key");
        }
    }

    /// Goes along the keys, calls and subscripts of the value that starts `words`.
    fn subscripts(&mut self, words: &[Word<'_>], is_argument_of_test: bool) {
        let (start, mut length, mut is_edited) = (words[0].1.start, group_length(words), false);
        while let Some((token, place)) = words.get(length) {
            let group = &words[length..length + group_length(&words[length..])];
            length += match (token, group) {
                (Token::Dot, _) => 2,
                (Token::BracketOpen, [_, inside @ .., (_, close)]) if !is_small_constant(inside) => {
                    self.insert(start, "(");
                    self.insert(place.start, "|__indexed)");
                    if find_outside_groups(inside, |token| matches!(token, Token::Colon)).is_none() {
                        self.key(inside, close.start);
                    }
                    is_edited = true;
                    group.len()
                }
                (Token::BracketOpen | Token::ParenOpen | Token::Str(_) | Token::String(_), _) => group.len(),
                _ => break,
            };
        }
        // After a test's name, a parenthesis holds the whole argument.
        if is_edited && is_argument_of_test {
            self.insert(start, "(");
            self.after(&words[..length.min(words.len())], ")");
        }
    }
}

fn starts_a_value(before: &[Word<'_>], rest: &[Word<'_>]) -> bool {
    let is_continued = match before {
        [.., (Token::Dot | Token::Pipe, _)] | [.., (Token::Dot, _), _] => true,
        [.., (Token::Ident(_), _)] => !ends_in_a_keyword(before) && !ends_in_a_test(before),
        [.., (Token::ParenClose | Token::BracketClose | Token::BraceClose | Token::Str(_) | Token::String(_), _)] => {
            true
        }
        _ => false,
    };
    let can_start = match rest.first() {
        Some((Token::Ident(name), _)) => !KEYWORDS.contains(name) && !awaits_a_test(before),
        Some((token, _)) => {
            matches!(token, Token::ParenOpen | Token::BracketOpen | Token::BraceOpen | Token::Str(_) | Token::String(_))
        }
        None => false,
    };
    can_start && !is_continued
}

fn ends_in_a_keyword(words: &[Word<'_>]) -> bool {
    !matches!(words, [.., (Token::Dot, _), _])
        && matches!(words, [.., (Token::Ident(name), _)] if KEYWORDS.contains(name))
}

fn awaits_a_test(words: &[Word<'_>]) -> bool {
    matches!(words, [.., (Token::Ident("is"), _)] | [.., (Token::Ident("is"), _), (Token::Ident("not"), _)])
}

fn ends_in_a_test(words: &[Word<'_>]) -> bool {
    words.split_last().is_some_and(|(_, before)| awaits_a_test(before))
}

pub fn find_outside_groups(words: &[Word<'_>], is_wanted: impl Fn(&Token<'_>) -> bool) -> Option<usize> {
    let next = |at: &usize| Some(at + group_length(&words[*at..])).filter(|next| *next < words.len());
    std::iter::successors((!words.is_empty()).then_some(0), next).find(|at| is_wanted(&words[*at].0))
}
