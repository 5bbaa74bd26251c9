//! The rules of `.helmignore`.

use std::sync::Arc;

use plimsoll_core::diagnostic::{Code, Diagnostic, Result, Source};
use plimsoll_render::package::glob::Glob;

/// Each is tried on every file.
const MAX_RULES: usize = 1000;

pub struct Ignore(Vec<Rule>);

struct Rule {
    glob: Glob,
    negated: bool,
    directories_only: bool,
    /// A pattern with no `/` is compared with the last part of the path.
    whole_path: bool,
}

impl Ignore {
    pub fn parse(source: Option<&Arc<Source>>) -> Result<Self> {
        let mut rules = Vec::from_iter(Rule::parse("templates/.?*"));
        let Some(source) = source else { return Ok(Self(rules)) };
        let mut start = 0;
        for line in source.text().split_inclusive('\n') {
            let text = line.trim();
            if !text.is_empty() && !text.starts_with('#') {
                rules.push(Rule::parse(text).ok_or_else(|| {
                    Diagnostic::error(Code::InvalidChart, "this is not a pattern that .helmignore takes")
                        .at(&source.span(start..start + line.trim_end().len()))
                        .help("use `*`, `?` and `[a-z]`; Helm has no `**`")
                })?);
            }
            if rules.len() > MAX_RULES {
                return Err(Diagnostic::error(
                    Code::Limit,
                    format!("{} has {MAX_RULES} patterns or more", source.name()),
                ));
            }
            start += line.len();
        }
        Ok(Self(rules))
    }

    /// Whether a file or any directory above it matches.
    pub fn excludes(&self, file: &str) -> bool {
        self.matches(file, false) || file.match_indices('/').any(|(at, _)| self.matches(&file[..at], true))
    }

    pub fn matches(&self, path: &str, is_directory: bool) -> bool {
        let name = path.rsplit('/').next().unwrap_or(path);
        // In Helm, `!pattern` restores nothing: it ignores everything else.
        self.0.iter().any(|rule| {
            let applies = is_directory || !rule.directories_only;
            rule.negated != (applies && rule.glob.matches(if rule.whole_path { path } else { name }))
        })
    }
}

impl Rule {
    fn parse(text: &str) -> Option<Self> {
        let (negated, text) = text.strip_prefix('!').map_or((false, text), |rest| (true, rest));
        let (directories_only, text) = text.strip_suffix('/').map_or((false, text), |rest| (true, rest));
        let glob = Glob::shell(text.strip_prefix('/').unwrap_or(text)).filter(|_| !text.contains("**"))?;
        Some(Self { glob, negated, directories_only, whole_path: text.contains('/') })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rules_match_names_paths_and_directories() {
        let source = Source::file(".helmignore", "# comment\n*.bak\n/top.txt\nci/\ndocs/*.md\n");
        let ignore = Ignore::parse(Some(&source)).unwrap();
        for path in ["a/b.bak", "top.txt", "docs/a.md", "templates/.swap"] {
            assert!(ignore.matches(path, false), "{path}");
        }
        for path in ["a/top.txt", "ci", "docs/a/b.md", "templates/a.yaml"] {
            assert!(!ignore.matches(path, false), "{path}");
        }
        assert!(ignore.matches("charts/a/ci", true));
    }
}
