//! Regular expressions in Go's syntax, as the API server and Helm read them.

mod search;
mod translate;

use std::collections::HashMap;
use std::convert::Infallible;
use std::fmt;
use std::sync::{Arc, LazyLock, PoisonError, RwLock};

pub use search::{Pattern, Searcher};

const STEPS_PER_BYTE_READ: usize = 20;
const BYTES_BUILT_PER_STEP: usize = 10;
const MAX_CACHE_BYTES: usize = 192 << 20;
/// Room for the states that a pattern builds as it searches.
const SEARCH_BYTES: usize = 256 << 10;

/// A budget that searching is charged to. It fails once the budget is used up. A step takes about as long as a call in
/// a template.
pub trait ChargeSteps {
    type Error;

    fn charge(&self, steps: usize) -> Result<(), Self::Error>;
}

impl<E, F: Fn(usize) -> Result<(), E>> ChargeSteps for F {
    type Error = E;

    fn charge(&self, steps: usize) -> Result<(), E> {
        self(steps)
    }
}

pub fn no_limit(_steps: usize) -> Result<(), Infallible> {
    Ok(())
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PatternError {
    pub problem: &'static str,
    /// The part of the pattern at fault, and the byte at which it starts.
    pub fragment: String,
    pub offset: usize,
}

impl PatternError {
    /// What to do about a construct that other engines have and Go lacks.
    pub fn help(&self) -> Option<&'static str> {
        match self.fragment.as_bytes() {
            [b'(', b'?', b'=' | b'!', ..] | [b'(', b'?', b'<', b'=' | b'!', ..] => {
                Some("Go's regular expressions have no lookahead or lookbehind")
            }
            [b'\\', b'1'..=b'9'] => Some("Go's regular expressions have no backreferences"),
            [b'\\', b'u'] => Some(r"write a code point as \x{00e9}"),
            [b'\\', b'Z'] => Some(r"write \z for the end of the text"),
            [b'{', ..] if self.problem == translate::REPEAT_COUNT => {
                Some("counts, multiplied where they are nested, may not exceed 1000")
            }
            _ if self.problem == translate::TOO_LARGE => Some(r"lower the counts of Unicode classes such as \pL"),
            _ => None,
        }
    }
}

impl fmt::Display for PatternError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: `{}`", self.problem, self.fragment)
    }
}

impl std::error::Error for PatternError {}

/// Whether Go would accept the pattern. This is far cheaper than [`compile`].
pub fn validate(source: &str) -> Result<(), PatternError> {
    respell(source).map(drop)
}

/// The same expression in the syntax of `regex`.
pub fn respell(source: &str) -> Result<String, PatternError> {
    translate::translate(source).map(|translation| translation.text)
}

/// About how much memory the compiled pattern would take.
pub fn compiled_bytes(source: &str) -> Result<usize, PatternError> {
    translate::translate(source).map(|translation| translation.bytes)
}

/// A pattern that matches just this text.
pub fn quote(text: &str) -> String {
    text.chars().flat_map(|c| r"\.+*?()|[]{}^$".contains(c).then_some('\\').into_iter().chain([c])).collect()
}

pub fn compile(source: &str) -> Result<Arc<Pattern>, PatternError> {
    let Ok(searcher) = searcher(source, no_limit);
    searcher.map(|searcher| searcher.pattern)
}

/// The patterns that were compiled recently, by their text.
#[derive(Default)]
struct PatternCache {
    patterns: HashMap<String, Arc<Pattern>>,
    bytes: usize,
}

/// Compiles a pattern, or takes it from the cache. The outer error means that the budget is used up.
pub fn searcher<P: ChargeSteps>(source: &str, budget: P) -> Result<Result<Searcher<P>, PatternError>, P::Error> {
    static CACHE: LazyLock<RwLock<PatternCache>> = LazyLock::new(RwLock::default);
    if let Some(pattern) = CACHE.read().unwrap_or_else(PoisonError::into_inner).patterns.get(source) {
        return Ok(Ok(Searcher { pattern: Arc::clone(pattern), budget }));
    }
    budget.charge(source.len().min(translate::MAX_LENGTH) * STEPS_PER_BYTE_READ)?;
    let translation = match translate::translate(source) {
        Ok(translation) => translation,
        Err(error) => return Ok(Err(error)),
    };
    budget.charge(translation.bytes / BYTES_BUILT_PER_STEP)?;

    // One thread compiles at a time, which bounds the memory that compiling takes.
    let mut cache = CACHE.write().unwrap_or_else(PoisonError::into_inner);
    if !cache.patterns.contains_key(source) {
        let bytes = translation.bytes + SEARCH_BYTES;
        if cache.bytes + bytes > MAX_CACHE_BYTES {
            *cache = PatternCache::default();
        }
        cache.bytes += bytes;
        cache.patterns.extend(Pattern::new(translation).map(|pattern| (source.to_owned(), Arc::new(pattern))));
    }
    let pattern = cache.patterns.get(source).cloned().ok_or_else(|| translate::too_large(source));
    Ok(pattern.map(|pattern| Searcher { pattern, budget }))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn matches_as_go_does() {
        for (pattern, matching, other) in [
            (r"^\w+$", "a_1", "é"),
            (r"^\d$", "7", "٣"),
            (r"^\s$", "\t", "\u{b}"),
            (r"^[\w-.]+$", "a-b.c", "a/b"),
            (r"^\Qa.b\E+$", "a.bb", "axb"),
            (r"^a{,2}{$", "a{,2}{", "aa"),
            (r"^a{01}$", "a{01}", "a"),
            (r"^[a&&b]$", "&", "c"),
            (r"^[]a[]+$", "]a[", "b"),
            (r"^[^\D]$", "1", "a"),
            (r"^[[:^alpha:]x]$", "é", "a"),
            (r"\bé", "aé", " é"),
            (r"a\B", "ab", "aé"),
            (r"^a(?i)b|c$", "C", "Ab"),
            (r"^(?i:a)b$", "Ab", "AB"),
            (r"(?m)^b$", "a\nb\nc", "ab"),
            (r"^a$", "a", "a\n"),
            (r"^\101\x42\x{43}\0\_\<$", "ABC\0_<", "ABC"),
            (r"^\p{Greek}\pL\P{^Lu}$", "αbC", "abC"),
            (r"^[\x{d800}-\x{e000}]$", "\u{e000}", "a"),
            (r"^\p{Letter}\p{ASCII}\p{Any}\p{Thai}?$", "é1é", "éé1"),
            (r"^*a(|b)()$", "a", "c"),
        ] {
            let compiled = compile(pattern).unwrap();
            assert!(compiled.is_match(matching), "{pattern} on {matching:?}");
            assert!(!compiled.is_match(other), "{pattern} on {other:?}");
        }
    }

    #[test]
    fn refuses_what_go_refuses() {
        for (pattern, fragment) in [
            ("a(?!b)", "(?!"),
            ("(?<=a)b", "(?<="),
            (r"(a)\1", r"\1"),
            (r"\u00e9", r"\u"),
            ("a**", "**"),
            ("a{2}{3}", "{2}{3}"),
            ("a{1001}", "{1001}"),
            ("a{3,2}", "{3,2}"),
            ("(a{100}){11}", "{11}"),
            ("a|*", "*"),
            ("[z-a]", "z-a"),
            (r"[a-\d]", r"\d"),
            ("[[:word]:]]", "[:word]:]"),
            (r"\p{Grek}", r"\p{Grek}"),
            (r"\p{Alphabetic}", r"\p{Alphabetic}"),
            ("(?x)a", "(?x"),
            ("(?-)a", "(?-)"),
            ("[]", "[]"),
            ("(a", "(a"),
            ("a)", "a)"),
        ] {
            assert_eq!(validate(pattern).unwrap_err().fragment, fragment, "{pattern}");
        }
        assert!(validate(&"(".repeat(100_000)).is_err());
    }

    #[test]
    fn expands_groups_as_go_does() {
        let Ok(pattern) = searcher("(?P<x>a)|(?P<x>b)", no_limit);
        assert_eq!(pattern.unwrap().replace_all("b", "$x ${2}y $2y $$ $02 ${x $").unwrap(), "b by  $  ${x $");
    }

    #[test]
    fn an_empty_match_does_not_follow_another_or_split_a_character() {
        let Ok(pattern) = searcher("a*", no_limit);
        assert_eq!(pattern.unwrap().replace_all_literally("éaab", "-").unwrap(), "-é-b-");
    }

    /// The steps that finding every match takes, and how many there are.
    fn cost(source: &str, text: &str) -> (usize, usize) {
        let steps = std::cell::Cell::new(0);
        let Ok(pattern) = searcher(source, |more| no_limit(steps.replace(steps.get() + more)));
        let found = pattern.unwrap().find_all(text).count();
        (steps.get(), found)
    }

    #[test]
    fn a_search_costs_what_it_does() {
        let text = "A".repeat(3000);
        let (linear, quadratic) = (cost("[A-Z]", &text), cost(".*[^A-Z]|[A-Z]", &text));
        assert_eq!((linear.1, quadratic.1), (3000, 3000));
        assert!(linear.0 < 10_000 && quadratic.0 > 100_000, "{linear:?} {quadratic:?}");
    }

    #[test]
    fn a_pattern_with_too_many_states_still_answers() {
        let text: String = (0..4000_u32).map(|n| format!("{:b}", n.wrapping_mul(2_654_435_761) >> 16)).collect();
        let (steps, found) = cost("1[01]{24}2", &format!("{text}1{}2", "0".repeat(24)));
        assert!(found == 1 && steps > text.len(), "{steps} {found}");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn whatever_is_valid_compiles(
            pattern in r"([a-cé0-9^$.|*+?(){},:\[\]\\-]|\(\?i|\\[dWbBQEpx]|\[:alpha:\]){0,10}"
        ) {
            prop_assert_eq!(validate(&pattern).is_ok(), compile(&pattern).is_ok());
        }
    }
}
