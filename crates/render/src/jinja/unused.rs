//! Warns of keys that the user set, that the package does not declare, and that no template read.

use plimsoll_core::diagnostic::{Advice, Code, Diagnostic, Diagnostics, Path, PathStep, Rewrite, Text};
use plimsoll_core::yaml::Node;

use super::view::{Declaration, Read, Tree};

/// Finding a suggestion takes time, and a longer list helps nobody.
const MAX_WARNINGS: usize = 100;

pub fn warn(values: &Tree, user: &Node, diagnostics: &mut Diagnostics) {
    let mut search = Search { values, path: Path::root(), warnings: Vec::new() };
    search.below(user, values.node(), &values.declaration(&Path::root()));
    // After an error much is left unread, but a near miss may be the very cause.
    let is_complete = !diagnostics.has_errors();
    let warnings = search.warnings.into_iter().filter(|warning| is_complete || warning.help.is_some());
    diagnostics.extend(warnings.map(|warning| match warning.help {
        Some(_) => warning,
        None => warning.help("`plimsoll values PACKAGE` shows the keys that have defaults"),
    }));
}

struct Search<'a> {
    values: &'a Tree,
    path: Path,
    warnings: Vec<Diagnostic>,
}

impl Search<'_> {
    fn below(&mut self, user: &Node, merged: &Node, declared: &Declaration<'_>) {
        match self.values.read(merged) {
            Some(Read::Whole) => return,
            // A free-form map that this render had no use for, such as the labels of something disabled.
            None if declared.keys().next().is_none() => return,
            _ => {}
        }
        let items = user.items().iter().enumerate().map(|(index, item)| (PathStep::Index(index), item));
        for (step, child) in items.chain(user.fields().map(|(key, child)| (key.into(), child))) {
            let Some(merged_child) = merged.step(&step).filter(|_| self.warnings.len() < MAX_WARNINGS) else {
                continue;
            };
            let inner = declared.step(&step);
            let is_known =
                inner.default.is_some() || inner.shape.is_described() || self.values.read(merged_child).is_some();
            match &step {
                PathStep::Key(key) if !is_known && !child.is_null() => self.report(key, user, merged, declared),
                _ if child.is_container() => {
                    self.path.push(step);
                    self.below(child, merged_child, &inner);
                    self.path.pop();
                }
                _ => {}
            }
        }
    }

    fn report(&mut self, key: &Text, user: &Node, merged: &Node, declared: &Declaration<'_>) {
        let missed = self.values.tracker().missed_in(&self.path);
        let read = merged.fields().filter(|(_, child)| self.values.read(child).is_some()).map(|(key, _)| key.as_str());
        let candidates = declared.keys().chain(missed.iter().map(Text::as_str)).chain(read);
        let nested = key.split_once('.').filter(|(first, _)| declared.keys().any(|known| known == *first));
        let help = match nested {
            Some((first, rest)) => {
                let is_declared = declared.step(&first.into()).keys().any(|known| known == rest);
                let nest = Rewrite::Key { from: self.path.join(key), to: self.path.join(first).join(rest) };
                let help = format!("a dot does not nest keys in a file: write `{first}: {{{rest}: …}}`");
                Some(Advice::new(help, [nest.sure_if(is_declared)]))
            }
            None => Advice::spelling(key, candidates),
        };
        let path = self.path.join(key);
        let warning = Diagnostic::warning(Code::UnusedValue, format!("{path} is set, but the package does not use it"));
        self.warnings.push(warning.at(user.key_span(key)).field(path).advise(help));
    }
}
