//! What the functions that pass a value on do to its sketch. Any other function gives something unknown.

use super::{GoSketcher, Sketch};

const MAX_INDENT: usize = 200;

impl GoSketcher<'_> {
    pub(super) fn call(&mut self, function: &str, arguments: &[Sketch]) -> Sketch {
        let bytes = arguments.iter().map(|it| it.text.as_ref().map_or(0, |text| text.len()) + 8 * it.size());
        if !self.book.spend(bytes.sum()) {
            return Sketch::default();
        }
        if matches!(function, "set" | "unset") || function.to_lowercase().contains("merge") {
            let changed = arguments.first().into_iter().flat_map(|map| &map.values);
            self.book.changed.extend(changed.map(|value| value.path.clone()));
        }
        let all = || Sketch::any_of(arguments.iter().cloned()).doubted();
        match (function, arguments) {
            ("include", [name, dot]) => name.constant().map(|name| self.include(name, dot)).unwrap_or_default(),
            ("toYaml" | "mustToYaml" | "toYamlPretty" | "toJson" | "mustToJson" | "toPrettyJson", [value]) => {
                value.clone().with_values(&|value| value.is_data = true)
            }
            ("indent" | "nindent", [width, value]) => self.indent(width, value, function == "nindent"),
            ("fail", _) => Sketch::text(""),
            ("trim", [value]) => Sketch::text(self.book.print(value).trim()),
            ("quote" | "squote", [value]) => value.clone().quoted(),
            ("toString" | "print", [value]) | ("required", [_, value]) => value.clone(),
            ("default", [fallback, value]) => value.clone().or(fallback.clone()),
            ("tpl" | "omit" | "pick" | "unset" | "without", [value, ..])
            | ("trimSuffix" | "trimPrefix" | "trimAll" | "trunc", [_, value])
            | ("int" | "int64" | "float64" | "deepCopy" | "mustDeepCopy" | "compact" | "uniq" | "sortAlpha", [value])
            | ("fromYaml" | "fromYamlArray" | "fromJson" | "fromJsonArray", [value]) => value.clone().doubted(),
            ("ternary", [yes, no, _]) => Sketch::any_of([yes.clone(), no.clone()]),
            ("or" | "coalesce" | "concat" | "merge" | "mustMerge" | "mergeOverwrite" | "mustMergeOverwrite", _) => {
                all()
            }
            ("append" | "prepend", [list, item]) => Sketch::any_of([list.clone(), Sketch::list([item.clone()])]),
            ("set", [map, key, value]) => {
                let added = key.constant().map(|key| Sketch::map([(key, value.clone())]));
                Sketch::any_of([map.clone(), added.unwrap_or_default()])
            }
            ("dict", _) => {
                Sketch::map(arguments.chunks_exact(2).filter_map(|pair| Some((pair[0].constant()?, pair[1].clone()))))
            }
            ("list" | "tuple", _) => Sketch::list(arguments.iter().cloned()),
            ("first", [list]) => list.index(&Sketch::text("0")),
            ("index" | "get", [map, keys @ ..]) => keys.iter().fold(map.clone(), |map, key| self.book.read(&map, key)),
            ("dig", [keys @ .., fallback, map]) => {
                keys.iter().fold(map.clone(), |map, key| self.book.read(&map, key)).or(fallback.clone())
            }
            ("printf", [format, arguments @ ..]) => self.printf(format, arguments).unwrap_or_default(),
            _ => Sketch::default(),
        }
    }

    fn indent(&mut self, width: &Sketch, value: &Sketch, starts_a_line: bool) -> Sketch {
        let text = self.book.print(value);
        let width = width.constant().and_then(|width| width.parse().ok()).filter(|width| *width <= MAX_INDENT);
        let Some(width) = width.filter(|width| self.book.spend(width * text.lines().count())) else {
            return Sketch::default();
        };
        let line = format!("\n{}", " ".repeat(width));
        Sketch::text(&format!("{}{}", &line[usize::from(!starts_a_line)..], text.replace('\n', &line)))
    }

    fn printf(&mut self, format: &Sketch, arguments: &[Sketch]) -> Option<Sketch> {
        let (mut parts, mut arguments) = (format.constant()?.split('%'), arguments.iter());
        let mut text = parts.next()?.to_owned();
        for part in parts {
            text += &self.book.print(arguments.next()?);
            text += part.strip_prefix(['s', 'v', 'd', 'q'])?;
        }
        Some(Sketch::text(&text))
    }
}
