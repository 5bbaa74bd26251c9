//! Finds the files outside its standard folders that a package's templates name in `file()` and `files()`.
//!
//! A package may share its directory with anything else, so what no template names is never read, and never packed.

use std::collections::BTreeSet;

use plimsoll_render::package::Files;
use plimsoll_render::package::glob::Glob;

/// Where a path that is wholly computed may lead.
const COMPUTED: &str = "files/";
/// Each is tried on every file.
const MAX_PATTERNS: usize = 1000;

#[derive(Default)]
pub struct NamedFiles {
    paths: BTreeSet<String>,
    /// What each path starts with, and the pattern for all of it if there is one.
    patterns: Vec<(String, Option<Glob>)>,
}

impl NamedFiles {
    pub fn of(package: &Files) -> Self {
        let mut named = Self::default();
        for template in package.under("templates").filter_map(|path| package.source(path).ok().flatten()) {
            let text = template.text();
            for (at, _) in text.match_indices("file") {
                let (before, rest) = (&text[..at], &text[at + "file".len()..]);
                let (is_pattern, rest) = rest.strip_prefix('s').map_or((false, rest), |rest| (true, rest));
                let is_own_word = !before.ends_with(|c: char| c.is_alphanumeric() || matches!(c, '_' | '.'));
                if let Some(argument) = rest.trim_start().strip_prefix('(').filter(|_| is_own_word) {
                    named.add(argument.trim_start(), is_pattern);
                }
            }
        }
        named
    }

    fn add(&mut self, argument: &str, is_pattern: bool) {
        let quote = argument.chars().next().filter(|first| matches!(first, '"' | '\''));
        let (literal, after) = quote.and_then(|quote| argument[1..].split_once(quote)).unwrap_or_default();
        let (literal, is_whole) = (literal.trim_start_matches("./"), after.trim_start().starts_with(')'));
        if is_whole && !is_pattern {
            self.paths.insert(literal.into());
            return;
        }
        let start = literal.split(['*', '?', '[', '{', '%']).next().unwrap_or_default();
        let glob = Glob::extended(literal).filter(|_| is_whole);
        let is_at_top = glob.is_some() && !literal.contains('/') && !literal.contains("**");
        let start = if start.is_empty() && !is_at_top { COMPUTED } else { start };
        if self.patterns.len() < MAX_PATTERNS {
            self.patterns.push((start.into(), glob));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.paths.is_empty() && self.patterns.is_empty()
    }

    /// For a directory, whether such a file may be inside it. Only its whole path names a hidden file.
    pub fn includes(&self, path: &str, is_directory: bool) -> bool {
        let inside = format!("{path}/");
        let is_named = match is_directory {
            true => self.paths.range(inside.clone()..).next().is_some_and(|next| next.starts_with(&inside)),
            false => self.paths.contains(path),
        };
        let matches = |(start, glob): &(String, Option<Glob>)| match is_directory {
            true => start.starts_with(&inside) || (!start.is_empty() && inside.starts_with(start)),
            false => path.starts_with(start) && glob.as_ref().is_none_or(|glob| glob.matches(path)),
        };
        is_named || (!super::is_hidden(path) && self.patterns.iter().any(matches))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_call_can_reach_is_read() {
        let all = ["a.conf", "b.key", "conf/.swp", "conf/x.ini", "conf/y.txt", "files/z", "other/x.ini"];
        for (call, expected) in [
            ("file('./a.conf')", &["a.conf"][..]),
            ("file ( \"conf/.swp\" )", &["conf/.swp"]),
            ("file('conf/' ~ name)", &["conf/x.ini", "conf/y.txt"]),
            ("file('conf/%s.ini' | format(name))", &["conf/x.ini", "conf/y.txt"]),
            ("files('conf/*.ini')", &["conf/x.ini"]),
            ("files('*.conf')", &["a.conf"]),
            ("files('**')", &["files/z"]),
            ("file(values.path)", &["files/z"]),
            ("profile('b.key') ~ values.file('b.key')", &[]),
        ] {
            let named = NamedFiles::of(&Files::of(&[("templates/a.yaml.j2", call)]));
            let is_read = |path: &&str| {
                path.split_once('/').is_none_or(|(parent, _)| named.includes(parent, true))
                    && named.includes(path, false)
            };
            assert_eq!(Vec::from_iter(all.into_iter().filter(is_read)), expected, "{call}");
        }
    }
}
