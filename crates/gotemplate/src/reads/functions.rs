//! What the functions that pass data on, or that read only a part of it, do to symbols.

use plimsoll_core::diagnostic::Text;

use super::ReadAnalysis;
use super::symbol::{ANY_KEY, Collection, GAP, Possible, Symbol, Truth};
use super::tree::{ReadStep, Switch};

/// Texts are followed to learn the names of keys and of templates, which are few and short.
const MAX_TEXTS: usize = 16;
const LONGEST_TEXT: usize = 256;

impl ReadAnalysis<'_> {
    pub(super) fn call(&mut self, function: &str, arguments: &[Symbol]) -> Symbol {
        let followed = self.call_on_maps(function, arguments).or_else(|| self.call_on_lists(function, arguments));
        if let Some(result) = followed.or_else(|| self.call_logic(function, arguments)) {
            return result;
        }
        match (function, arguments) {
            ("include", [name, dot]) => {
                self.read_whole(name);
                name.texts().into_iter().for_each(|name| self.include(name, dot));
                Symbol::unknown()
            }
            ("tpl", [text, dot]) => {
                self.read_whole(text);
                let built = text.texts().into_iter().filter(|text| text.contains("{{"));
                self.tpl_literals.extend(built.map(|text| Text::from(text.replace(GAP, ANY_KEY))));
                let fingerprint = self.fingerprint("", dot);
                self.steps += self.tpl_dots.len() / 16;
                if self.tpl_dots.iter().all(|(known, _)| *known != fingerprint) {
                    self.tpl_dots.push((fingerprint, dot.clone()));
                }
                Symbol::unknown()
            }
            _ => {
                self.note_comparison(function, arguments);
                arguments.iter().for_each(|argument| self.read_whole(argument));
                self.call_on_scalars(function, arguments).unwrap_or_else(Symbol::unknown)
            }
        }
    }

    fn call_on_maps(&mut self, function: &str, arguments: &[Symbol]) -> Option<Symbol> {
        Some(match (function, arguments) {
            ("dict", _) => {
                let mut map = Collection::default();
                for pair in arguments.chunks_exact(2) {
                    self.read_whole(&pair[0]);
                    match pair[0].exact_text() {
                        Some(key) => _ = map.entries.insert(key.clone(), pair[1].clone()),
                        None => self.widen(&mut map.others, &pair[1]),
                    }
                }
                self.collect(map)
            }
            ("index" | "get", [map, keys @ ..]) => keys.iter().fold(map.clone(), |map, key| self.index(&map, key)),
            ("dig", [keys @ .., fallback, map]) => {
                let found = keys.iter().fold(map.clone(), |map, key| self.index(&map, key));
                self.either([&found, fallback]).with_truth(found.truth.filter(|truth| truth.is_true))
            }
            ("hasKey", [map, key]) => {
                let found = self.index(map, key);
                self.test(&found);
                Symbol::unknown().with_truth(found.truth.filter(|truth| truth.is_true))
            }
            ("pluck", [key, maps @ ..]) => {
                let maps = self.either(maps);
                let others = self.index(&maps, key);
                self.collect(Collection { others, ..Collection::default() })
            }
            ("pick", [map, keys @ ..]) => {
                let picked = self.collect(Collection::default());
                for key in keys {
                    let found = self.index(map, key);
                    self.change(&picked, Some(key), &found);
                }
                picked
            }
            ("deepCopy" | "mustDeepCopy" | "omit", [map, keys @ ..]) => {
                keys.iter().for_each(|key| self.read_whole(key));
                self.collect(Collection { merged: map.clone(), ..Collection::default() })
            }
            ("set", [map, key, value]) => {
                self.read_whole(key);
                self.change(map, Some(key), value);
                map.clone().with_truth(None)
            }
            ("unset", [map, key]) => {
                self.read_whole(key);
                self.change(map, Some(key), &Symbol::default());
                map.clone().with_truth(None)
            }
            ("merge" | "mustMerge" | "mergeOverwrite" | "mustMergeOverwrite", [target, sources @ ..]) => {
                sources.iter().for_each(|source| self.change(target, None, source));
                let is_own = matches!(target.possible[..], [Possible::Collection(_)]);
                if is_own { target.clone() } else { self.either(arguments) }
            }
            ("keys", maps) => {
                maps.iter().for_each(|map| drop(self.items(map)));
                Symbol::unknown()
            }
            _ => return None,
        })
    }

    fn call_on_lists(&mut self, function: &str, arguments: &[Symbol]) -> Option<Symbol> {
        let (lists, added) = match (function, arguments) {
            ("list" | "tuple", _) => {
                let entries = arguments.iter().enumerate().map(|(at, item)| (Text::from(at.to_string()), item.clone()));
                return Some(self.collect(Collection { entries: entries.collect(), ..Collection::default() }));
            }
            ("first" | "mustFirst", [list]) => return Some(self.get(list, &"0".into())),
            ("last" | "mustLast", [list]) => return Some(self.items(list)),
            ("len", [list]) => {
                self.test(list);
                self.items(list);
                return Some(Symbol::unknown());
            }
            ("append" | "mustAppend" | "push" | "mustPush" | "prepend" | "mustPrepend", [_, _]) => {
                arguments.split_at(1)
            }
            ("concat" | "rest" | "initial" | "reverse" | "compact" | "values", _) => (arguments, &[][..]),
            _ => return None,
        };
        let items: Vec<_> = lists.iter().map(|list| self.items(list)).collect();
        let others = self.either(items.iter().chain(added));
        Some(self.collect(Collection { others, ..Collection::default() }))
    }

    fn call_logic(&mut self, function: &str, arguments: &[Symbol]) -> Option<Symbol> {
        let (tested, result) = match (function, arguments) {
            ("and" | "or", _) => {
                let truth = decide(arguments, function == "or");
                return Some(Symbol { truth, is_tested: true, ..self.either(arguments) });
            }
            ("coalesce", _) => (arguments, self.either(arguments).with_truth(decide(arguments, true))),
            ("default", [_, given @ ..]) => (given, self.either(arguments).with_truth(decide(arguments, true))),
            ("ternary", [yes, no, condition @ ..]) => (condition, self.either([yes, no])),
            ("required", [message, value]) => {
                self.read_whole(message);
                (arguments, value.clone())
            }
            ("not" | "empty", [value]) => (arguments, Symbol::unknown().with_truth(value.truth.map(Truth::negated))),
            ("kindIs" | "kindOf" | "typeIs" | "typeIsLike" | "typeOf" | "all" | "any", _) => {
                (arguments, Symbol::unknown())
            }
            _ => return None,
        };
        tested.iter().for_each(|value| self.test(value));
        Some(result)
    }

    /// For functions that have read their arguments whole.
    fn call_on_scalars(&mut self, function: &str, arguments: &[Symbol]) -> Option<Symbol> {
        match (function, arguments) {
            ("eq" | "ne", [a, b]) => {
                let equal = self.compare(a, b).or_else(|| self.compare(b, a))?;
                Some(Symbol::unknown().with_truth(Some(if function == "eq" { equal } else { equal.negated() })))
            }
            ("print" | "toString", _) => join(arguments.iter().map(Symbol::texts)),
            ("printf", [format, values @ ..]) => {
                let mut literals = format.exact_text()?.split('%');
                let mut parts = vec![vec![literals.next()?]];
                for (literal, value) in literals.zip(values.iter().map(Some).chain(std::iter::repeat(None))) {
                    parts.extend([value?.texts(), vec![literal.strip_prefix(['s', 'v', 'd'])?]]);
                }
                join(parts.into_iter())
            }
            // This is how helpers take a value by its path, as in `"auth.password"`.
            ("splitList" | "split", [separator, paths]) if separator.exact_text().is_some_and(|text| text == ".") => {
                for path in paths.texts().into_iter().filter(|path| !path.starts_with(GAP)) {
                    let step = |key: &str| if key.contains(GAP) { ReadStep::Any } else { ReadStep::Key(key.into()) };
                    let place = path.split('.').fold(self.top, |place, key| self.child(place, step(key)));
                    let is_section = self.nodes[place.0].is_some_and(|node| node.as_map().is_some());
                    self.tree.record(place, self.guard, !is_section);
                }
                let entries = [("0".into(), Symbol::unknown())].into();
                Some(self.collect(Collection { entries, others: Symbol::unknown(), ..Collection::default() }))
            }
            _ => None,
        }
    }

    /// Records each text of the data that would equal what it is compared with, but for its case.
    fn note_comparison(&mut self, function: &str, arguments: &[Symbol]) {
        let sides = match (function, arguments) {
            ("eq" | "ne", _) => self.either(arguments),
            ("has" | "mustHas", [value, list]) => {
                let items = self.items(list);
                self.either([value, &items])
            }
            _ => return,
        };
        for possible in &sides.possible {
            let Possible::Place(place) = *possible else { continue };
            let Some(own) = self.nodes[place.0].and_then(|node| node.as_str()) else { continue };
            if let Some(literal) = sides.texts().into_iter().find(|it| *it != own && it.eq_ignore_ascii_case(own)) {
                self.tree.mark_miscased(place, literal);
            }
        }
    }

    /// Whether a scalar of the data equals a literal.
    fn compare(&self, value: &Symbol, literal: &Symbol) -> Option<Truth> {
        let [Possible::Place(place)] = value.possible[..] else { return None };
        let (node, literal) = (self.nodes[place.0]?, literal.exact_text()?);
        let is_true = match (node.as_str(), node.as_bool()) {
            (Some(text), _) => literal == text,
            (_, Some(flag)) => *literal == flag.to_string(),
            _ => return None,
        };
        Some(Truth { is_true, switch: Switch { place, is_compared: true } })
    }
}

/// The truth of `or` if `decisive` is true, and of `and` if it is false.
fn decide(arguments: &[Symbol], decisive: bool) -> Option<Truth> {
    let truths = || arguments.iter().map(|argument| argument.truth);
    let all_agree = || truths().next().flatten().filter(|_| truths().all(|truth| truth.is_some()));
    truths().flatten().find(|truth| truth.is_true == decisive).or_else(all_agree)
}

/// Each text that takes one choice for each part.
fn join<'t>(parts: impl Iterator<Item = Vec<&'t str>>) -> Option<Symbol> {
    let mut texts = vec![String::new()];
    for choices in parts {
        let choices = if texts.len() * choices.len() > MAX_TEXTS { vec![GAP] } else { choices };
        texts = texts.iter().flat_map(|text| choices.iter().map(move |choice| format!("{text}{choice}"))).collect();
        if texts.iter().any(|text| text.len() > LONGEST_TEXT) {
            return None;
        }
    }
    Some(Symbol { possible: texts.into_iter().map(|text| Possible::Text(text.into())).collect(), ..Symbol::default() })
}
