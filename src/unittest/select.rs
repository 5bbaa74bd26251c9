//! Which templates a suite renders, and which of their documents an assertion is about.

use std::path::Path;

use plimsoll_core::diagnostic::{Code, Diagnostic, Result, Text, count, did_you_mean};
use plimsoll_core::vfs::join_lexically;
use plimsoll_core::yaml::Node;
use plimsoll_render::package::dependency;

use super::case::Case;
use super::post_render::MERGED;
use super::render::TemplateDocuments;
use super::suite::{Assertion, DocumentSelector};
use super::templates;

pub struct TemplateFilter {
    included: Vec<String>,
    excluded: Vec<String>,
}

impl TemplateFilter {
    pub fn of(case: &Case<'_>) -> Self {
        // A name also stands for every path that starts with it.
        let patterns = |names: &[Text]| Vec::from_iter(names.iter().map(|name| case.full_path(name) + "*"));
        let all = [Text::from("**")];
        let included = patterns(if case.suite.templates.is_empty() { &all } else { &case.suite.templates });
        Self { included, excluded: patterns(&case.suite.excluded_templates) }
    }

    pub fn accepts(&self, path: &str) -> bool {
        self.included.iter().any(|pattern| matches(pattern, path)) && !self.excludes(path)
    }

    fn excludes(&self, path: &str) -> bool {
        self.excluded.iter().any(|pattern| matches(pattern, path))
    }
}

/// `*` stands for any text, slashes included. A Jinja template may be named without its `.j2`.
fn matches(pattern: &str, path: &str) -> bool {
    let whole = |path: &str| {
        let mut parts = pattern.split('*');
        let rest = path.strip_prefix(parts.next()?)?;
        let Some(last) = parts.next_back() else { return rest.is_empty().then_some(()) };
        let rest = parts.try_fold(rest, |rest, part| Some(rest.split_once(part)?.1))?;
        rest.ends_with(last).then_some(())
    };
    whole(path).or_else(|| whole(path.strip_suffix(".j2")?)).is_some()
}

/// The documents of one template that an assertion is about.
pub struct SelectedDocuments<'a> {
    pub template: &'a str,
    /// How many the template gave in all.
    pub total: usize,
    /// Each with its index.
    pub documents: Vec<(usize, &'a Node)>,
}

impl Case<'_> {
    /// From the top of the package. A suite may leave out `templates/`.
    fn full_path(&self, name: &str) -> String {
        let has_crd_templates =
            || templates::paths(&self.package.package).iter().any(|path| path.starts_with("templates/crds/"));
        let is_whole = ["templates/", "charts/", "**"].iter().any(|start| name.starts_with(start))
            || (name.starts_with("crds/") && (self.suite.includes_crds || !has_crd_templates()))
            || (self.package.package.native().is_some() && dependency::holds(name));
        let route = String::from_iter(self.file.route.iter().map(|name| format!("charts/{name}/")));
        let directory = if is_whole { route } else { route + "templates" };
        join_lexically(Path::new(&directory), name.trim_start_matches('/')).to_string_lossy().into_owned()
    }

    /// The patterns for an assertion's templates. None means all that the suite renders.
    fn targets(&self, assertion: &Assertion) -> Vec<String> {
        let of_suite: &[Text] =
            if self.suite.templates.iter().any(|name| name.contains('*')) { &[] } else { &self.suite.templates[..] };
        let names =
            [assertion.template.as_slice(), &self.test.templates, of_suite].into_iter().find(|it| !it.is_empty());
        names.unwrap_or_default().iter().map(|name| self.full_path(name)).collect()
    }

    pub fn is_about(&self, assertion: &Assertion, template: &str) -> bool {
        let targets = self.targets(assertion);
        targets.is_empty() || targets.iter().any(|pattern| matches(pattern, template))
    }

    pub fn select<'d>(&self, assertion: &Assertion, all: &'d TemplateDocuments) -> Result<Vec<SelectedDocuments<'d>>> {
        let selector = assertion.selector.as_ref().or(self.test.selector.as_ref());
        let mut targets = self.targets(assertion);
        if all.contains_key(MERGED) {
            targets = vec![MERGED.into()];
        }
        let is_missing = |pattern: &&String| !all.keys().any(|path| matches(pattern, path));
        let missing = targets.iter().find(is_missing).filter(|_| !selector.is_some_and(|it| it.skips_empty_templates));
        if let Some(missing) = missing.cloned().or_else(|| all.is_empty().then(|| self.misspelt_pattern()).flatten()) {
            return Err(self.no_such_template(&missing, all));
        }
        let mut selected = Vec::new();
        for (template, documents) in
            all.iter().filter(|(path, _)| targets.is_empty() || targets.iter().any(|it| matches(it, path)))
        {
            let total = documents.len();
            let documents = match (selector, self.test.document_index.or(assertion.document_index)) {
                (Some(selector), _) => match selector.find(documents)? {
                    found if !found.is_empty() => found,
                    _ if selector.skips_empty_templates => continue,
                    _ => return Err(failed(format!("no document of {template} matches the selector"))),
                },
                (None, Some(index)) => {
                    let beyond = || {
                        failed(format!("{template} gives {}, so none has the index {index}", count(total, "document")))
                    };
                    vec![(index, documents.get(index).ok_or_else(beyond)?)]
                }
                (None, None) => documents.iter().enumerate().collect(),
            };
            selected.push(SelectedDocuments { template, total, documents });
        }
        let found: usize = selected.iter().map(|it| it.documents.len()).sum();
        if found > 1 && selector.is_some_and(|selector| !selector.matches_many) {
            return Err(
                failed(format!("{found} documents match the selector")).help("if that is meant, add `matchMany: true`")
            );
        }
        Ok(selected)
    }

    /// The suite's first pattern, if none can ever match. A subchart's may match with other values.
    fn misspelt_pattern(&self) -> Option<String> {
        let (filter, known) = (TemplateFilter::of(self), templates::paths(&self.package.package));
        let is_futile = |pattern: &String| {
            let is_own = pattern.starts_with("templates/") || dependency::holds(pattern);
            is_own && !known.iter().any(|path| matches(pattern, path))
        };
        self.suite.templates.first().filter(|_| filter.included.iter().all(is_futile)).map(|name| self.full_path(name))
    }

    fn no_such_template(&self, pattern: &str, rendered: &TemplateDocuments) -> Diagnostic {
        let mut known = templates::paths(&self.package.package);
        known.extend(rendered.keys().map(String::as_str));
        let exists = known.iter().any(|path| matches(pattern, path));
        let names =
            known.iter().map(|&path| if pattern.ends_with(".j2") { path } else { path.trim_end_matches(".j2") });
        let help = match did_you_mean(pattern, names).filter(|_| !exists) {
            _ if templates::directory(pattern) == "crds" && !self.suite.includes_crds => {
                "add `includeCrds: true` to the suite".into()
            }
            Some(question) => question,
            None if TemplateFilter::of(self).accepts(pattern) => {
                "check its path, and that its subchart is enabled".into()
            }
            None => "list it under the suite's `templates`, and do not exclude it".to_owned(),
        };
        Diagnostic::error(Code::NoSuchTemplate, format!("the test renders no template {pattern}")).help(help)
    }
}

impl DocumentSelector {
    fn find<'d>(&self, documents: &'d [Node]) -> Result<Vec<(usize, &'d Node)>> {
        let mut found = Vec::new();
        for (index, document) in documents.iter().enumerate() {
            let values = self.path.find(document).map_err(failed)?;
            if values.iter().any(|value| self.value.is_null() || **value == self.value) {
                found.push((index, document));
            }
        }
        Ok(found)
    }
}

pub fn failed(message: String) -> Diagnostic {
    Diagnostic::error(Code::AssertionFailed, message)
}
