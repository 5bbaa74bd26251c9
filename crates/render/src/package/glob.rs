//! The two kinds of file pattern that charts use. They are not compiled to regular expressions, which would slow down a
//! long `.helmignore`.

/// Braces may multiply a pattern into this many.
const MAX_ALTERNATIVES: usize = 1024;

/// Each alternative is a sequence of parts.
#[derive(Clone, Debug)]
pub struct Glob(Vec<Vec<Part>>);

#[derive(Clone, Debug)]
enum Part {
    Char(char),
    /// `?`
    AnyChar,
    /// `*`
    WithinName,
    /// `**`
    Anything,
    Class {
        negated: bool,
        ranges: Vec<(char, char)>,
    },
}

impl Glob {
    /// `*`, `?` and `[^a-z]`, as in `.helmignore` and `--show-only`.
    pub fn shell(pattern: &str) -> Option<Self> {
        let (mut chars, mut parts) = (pattern.chars(), Vec::new());
        while let Some(c) = chars.next() {
            parts.push(part(c, &mut chars, '^')?);
        }
        Some(Self(vec![parts]))
    }

    /// `*`, `**`, `?`, `[!a-z]` and `{a,b}`, as in `.Files.Glob`.
    pub fn extended(pattern: &str) -> Option<Self> {
        let mut chars = pattern.chars();
        // For each open brace: what came before it, and its finished alternatives.
        let mut open: Vec<(Self, Self)> = Vec::new();
        let mut current = vec![Vec::new()];
        while let Some(c) = chars.next() {
            match (c, open.last_mut()) {
                ('{', _) => open.push((Self(std::mem::replace(&mut current, vec![Vec::new()])), Self(Vec::new()))),
                (',', Some((_, finished))) => finished.0.extend(std::mem::replace(&mut current, vec![Vec::new()])),
                ('}', Some(_)) => {
                    let (Self(before), Self(mut inside)) = open.pop()?;
                    inside.append(&mut current);
                    if before.len() * inside.len() > MAX_ALTERNATIVES {
                        return None;
                    }
                    let joined =
                        |head: &Vec<Part>| Vec::from_iter(inside.iter().map(|tail| [&head[..], tail].concat()));
                    current = before.iter().flat_map(joined).collect();
                }
                _ => {
                    let deep = c == '*' && chars.as_str().starts_with('*');
                    let part = if deep { chars.next().map(|_| Part::Anything) } else { part(c, &mut chars, '!') }?;
                    current.iter_mut().for_each(|parts| parts.push(part.clone()));
                }
            }
        }
        open.is_empty().then_some(Self(current))
    }

    /// Matching takes time in proportion to this.
    pub fn size(&self) -> usize {
        self.0.iter().map(Vec::len).sum()
    }

    pub fn matches(&self, path: &str) -> bool {
        self.0.iter().any(|parts| matches(parts, path))
    }
}

fn part(first: char, chars: &mut std::str::Chars, negation: char) -> Option<Part> {
    Some(match first {
        '*' => Part::WithinName,
        '?' => Part::AnyChar,
        '\\' => Part::Char(chars.next()?),
        '[' => {
            let negated = chars.as_str().starts_with(negation) && chars.next().is_some();
            let mut ranges = Vec::new();
            loop {
                let low = match chars.next()? {
                    ']' => break,
                    '\\' => chars.next()?,
                    c => c,
                };
                ranges.push((low, if chars.as_str().starts_with('-') { chars.nth(1)? } else { low }));
            }
            Part::Class { negated, ranges }
        }
        c => Part::Char(c),
    })
}

/// Follows every way through the pattern at once, so that no pattern takes exponential time.
fn matches(parts: &[Part], path: &str) -> bool {
    // Most paths fail on the fixed text at either end.
    let differs = |(part, c): (&Part, char)| if let Part::Char(fixed) = part { Some(*fixed != c) } else { None };
    let (start, end) = (parts.iter().zip(path.chars()), parts.iter().rev().zip(path.chars().rev()));
    if start.map_while(differs).chain(end.map_while(differs)).any(|differs| differs) {
        return false;
    }
    let skip_stars = |reached: &mut [bool]| {
        for (at, part) in parts.iter().enumerate() {
            reached[at + 1] |= reached[at] && matches!(part, Part::WithinName | Part::Anything);
        }
    };
    let mut reached = vec![false; parts.len() + 1];
    reached[0] = true;
    skip_stars(&mut reached);
    for c in path.chars() {
        reached[parts.len()] = false;
        for (at, part) in parts.iter().enumerate().rev() {
            let (stays, advances) = match part {
                Part::Char(expected) => (false, c == *expected),
                Part::AnyChar => (false, c != '/'),
                Part::WithinName => (c != '/', false),
                Part::Anything => (true, false),
                Part::Class { negated, ranges } => {
                    (false, ranges.iter().any(|(low, high)| (*low..=*high).contains(&c)) != *negated)
                }
            };
            reached[at + 1] |= reached[at] && advances;
            reached[at] &= stays;
        }
        skip_stars(&mut reached);
        if !reached.contains(&true) {
            return false;
        }
    }
    reached[parts.len()]
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Glob;

    #[test]
    fn patterns_match_paths() {
        for (pattern, inside, outside) in [
            ("files/*", "files/a.txt", "files/a/b.txt"),
            ("files/**", "files/a/b.txt", "other/a"),
            ("**.json", "a/b/c.json", "a/b/c.yaml"),
            ("a/**/*.txt", "a/b/c.txt", "a/c.txt"),
            ("*.{yaml,y{m,a}l}", "a.yml", "a.json"),
            ("[!a-c]?", "d1", "b1"),
            ("a\\*", "a*", "ab"),
        ] {
            let glob = Glob::extended(pattern).unwrap();
            assert!(glob.matches(inside) && !glob.matches(outside), "{pattern}");
        }
        assert!(Glob::shell("{a,b}").unwrap().matches("{a,b}"));
        assert!(Glob::shell("[a").is_none() && Glob::extended("{a").is_none());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn agrees_with_a_regular_expression(parts in prop::collection::vec(0..5usize, 0..6), path in "[a/b]{0,6}") {
            const SPELLINGS: [(&str, &str); 5] = [("a", "a"), ("/", "/"), ("?", "[^/]"), ("*b", "[^/]*b"), ("**a", ".*a")];
            let (pattern, regex): (String, String) = parts.iter().map(|part| SPELLINGS[*part]).unzip();
            let expected = regex::Regex::new(&format!("^{regex}$")).unwrap().is_match(&path);
            prop_assert_eq!(Glob::extended(&pattern).unwrap().matches(&path), expected);
        }
    }
}
