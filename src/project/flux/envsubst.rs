//! Flux's `${…}`, which is a part of the shell's parameter expansion.

use plimsoll_core::vfs::MAX_FILE_BYTES;
use plimsoll_render::package::glob::Glob;

use super::stage::MAX_NESTING;
use super::unknown::PLACEHOLDER;

/// Longer ones come first.
const OPERATORS: [&str; 18] =
    [":=", ":-", ":?", ":+", "=", ":", ",,", ",", "^^", "^", "//", "/#", "/%", "/", "##", "#", "%%", "%"];
/// Flux reads all of these as a default, whatever the shell does.
const DEFAULTS: [&str; 5] = [":=", ":-", ":?", ":+", "="];

/// Gives a variable's value, and is told whether a default is at hand.
type Variables<'a> = &'a mut dyn FnMut(&str, bool) -> String;
type Expanded = Result<String, &'static str>;

pub fn expand(text: &str, variables: Variables<'_>) -> Expanded {
    Expander { rest: text, variables, depth: 0 }.text(&[], &["$$"])
}

struct Expander<'a, 'v> {
    rest: &'a str,
    variables: Variables<'v>,
    depth: usize,
}

impl Expander<'_, '_> {
    fn take(&mut self, start: &str) -> bool {
        let rest = self.rest.strip_prefix(start);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    /// Up to one of `ends`. Each of `escapes` stands for its second character.
    fn text(&mut self, ends: &[char], escapes: &[&str]) -> Expanded {
        let mut text = String::new();
        while let Some(next) = self.rest.chars().next().filter(|next| !ends.contains(next)) {
            if let Some(escape) = escapes.iter().find(|escape| self.take(escape)) {
                text.push_str(&escape[1..]);
            } else if self.take("${") {
                text.push_str(&self.expression()?);
            } else {
                text.push(next);
                self.rest = &self.rest[next.len_utf8()..];
            }
            if text.len() > MAX_FILE_BYTES {
                return Err("the result is too large");
            }
        }
        Ok(text)
    }

    /// What follows a `${`.
    fn expression(&mut self) -> Expanded {
        self.depth += 1;
        if self.depth > MAX_NESTING {
            return Err("expressions are nested too deeply");
        }
        let is_length = self.take("#");
        let end = self.rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(self.rest.len());
        let (name, rest) = self.rest.split_at(end);
        self.rest = rest;
        if name.is_empty() {
            return Err("`${` is not followed by a name");
        }
        let operator = OPERATORS.into_iter().find(|it| !is_length && self.take(it)).unwrap_or_default();
        let (first, second) = match operator {
            "" | "," | ",," | "^" | "^^" => Default::default(),
            ":" => self.pair(':', &[])?,
            "/" | "//" | "/#" | "/%" => self.pair('/', &["$$", "\\/", "\\\\"])?,
            _ => (self.text(&['}'], &[])?, String::new()),
        };
        if !self.take("}") {
            return Err("`${` is not closed after its name");
        }
        self.depth -= 1;
        let value = (self.variables)(name, DEFAULTS.contains(&operator));
        match operator {
            // What is made from an unknown value is unknown too.
            _ if value.contains(PLACEHOLDER) => Ok(value),
            _ if is_length => Ok(value.len().to_string()),
            "//" if value.len().saturating_mul(second.len()) > MAX_FILE_BYTES => Err("the result is too large"),
            _ => Ok(operate(operator, &value, &first, &second).unwrap_or(value)),
        }
    }

    fn pair(&mut self, separator: char, escapes: &[&str]) -> Result<(String, String), &'static str> {
        let first = self.text(&[separator, '}'], escapes)?;
        self.take(&separator.to_string());
        Ok((first, self.text(&['}'], escapes)?))
    }
}

/// `None` leaves the value as it is.
fn operate(operator: &str, value: &str, first: &str, second: &str) -> Option<String> {
    let (initial, rest) = value.split_at(value.chars().next().map_or(0, char::len_utf8));
    Some(match operator {
        "" => return None,
        "," => initial.to_lowercase() + rest,
        "^" => initial.to_uppercase() + rest,
        ",," => value.to_lowercase(),
        "^^" => value.to_uppercase(),
        "/" => value.replacen(first, second, 1),
        "//" => value.replace(first, second),
        "/#" => format!("{second}{}", value.strip_prefix(first)?),
        "/%" => format!("{}{second}", value.strip_suffix(first)?),
        ":" => {
            let offset: isize = first.parse().ok()?;
            let start = usize::try_from(offset).unwrap_or_else(|_| value.len().saturating_add_signed(offset));
            let length = if second.is_empty() { usize::MAX } else { second.parse().ok()? };
            String::from_utf8_lossy(&Vec::from_iter(value.bytes().skip(start).take(length))).into_owned()
        }
        "#" | "##" | "%" | "%%" => {
            let (pattern, is_prefix) = (Glob::shell(first)?, operator.starts_with('#'));
            let cuts = (0..=value.len()).filter_map(|at| value.split_at_checked(at));
            let cuts = cuts.map(|(start, end)| if is_prefix { (start, end) } else { (end, start) });
            let kept = cuts.filter(|(cut, _)| !cut.is_empty() && pattern.matches(cut)).map(|(_, kept)| kept);
            let is_longest = operator.len() == 2;
            if is_longest { kept.min_by_key(|it| it.len()) } else { kept.max_by_key(|it| it.len()) }?.into()
        }
        _ => value.is_empty().then_some(first)?.into(),
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn expanded(text: &str) -> Expanded {
        expand(text, &mut |name, _| if name == "V" { "ab.cd.éf".into() } else { String::new() })
    }

    #[test]
    fn each_operator() {
        let text = "${V} $V $${V} ${X:=${V^}} ${V:-no} ${V:3:2} ${V#*.} ${V##*.} ${V%.*} ${V%%.*} ${V//./-} ${#V}";
        assert_eq!(expanded(text).unwrap(), "ab.cd.éf $V ${V} Ab.cd.éf ab.cd.éf cd cd.éf éf ab.cd ab ab-cd-éf 9");
        assert!(["${", "${V", "${V.x}", "${}", &"${X:=".repeat(99)].iter().all(|text| expanded(text).is_err()));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn doubling_each_dollar_keeps_any_text(text in r"(\$\{V|[$:{}/#%*\\é7=^-]){0,12}") {
            expanded(&text).ok();
            prop_assert_eq!(expanded(&text.replace('$', "$$")), Ok(text));
        }
    }
}
