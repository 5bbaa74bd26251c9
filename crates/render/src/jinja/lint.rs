//! Finds idioms of Helm and of text templates that would silently give a wrong result in a Jinja package.

use std::sync::Arc;

use minijinja::machinery::Token;
use plimsoll_core::diagnostic::{Advice, Code, Diagnostic, Diagnostics, Source, Span};
use plimsoll_core::yaml::Node;

use super::instrument::{Word, group_length};
use super::{filters, output};
use crate::package::Files;

const PRINT_IT: &str = "print the value itself: a map stays a map and a string stays that string, at any indentation";
const USE_PARTIAL: &str = "write `key: {{ partial(\"_file.yaml.j2\") }}`, which returns data and needs no indentation";

/// The last filter of a printed expression, if that filter only makes sense inside text.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TextOnlyFilter {
    Json,
    /// With its width, if that is a constant.
    Indent(Option<u64>),
}

impl TextOnlyFilter {
    pub fn of(words: &[Word<'_>]) -> Option<Self> {
        // Joined to other text, it is part of a string that the author means to build.
        if words.iter().any(|word| matches!(word.0, Token::Tilde)) {
            return None;
        }
        (0..words.len()).find_map(|at| match &words[at..] {
            [(Token::Pipe, _), (Token::Ident(name), _), arguments @ ..]
                if matches!(*name, "tojson" | "indent") && group_length(arguments) == arguments.len() =>
            {
                Some(match (*name, arguments) {
                    ("tojson", _) => Self::Json,
                    (_, [_, (Token::Int(width), _), _]) => Self::Indent(Some(*width)),
                    _ => Self::Indent(None),
                })
            }
            _ => None,
        })
    }

    /// For an expression that stands where a whole value belongs.
    pub fn refuse(self, span: &Span) -> Diagnostic {
        let (message, otherwise) = match self {
            Self::Json => ("`tojson` makes a string here, quotes and all", "if you want JSON in a string, use to_json"),
            Self::Indent(_) => {
                ("`indent` would add spaces to the value itself", "it is only for text in a block scalar")
            }
        };
        Diagnostic::error(Code::HelmHabit, message).at(span).help(PRINT_IT).note(otherwise)
    }

    /// For an expression inside text, `column` characters into its line of that text.
    pub fn check_in_text(self, span: &Span, column: usize) -> Option<Diagnostic> {
        matches!(self, Self::Indent(Some(width)) if width > 0 && column == 0).then(|| {
            Diagnostic::warning(Code::HelmHabit, "`indent` shifts every line of this text but the first")
                .at(span)
                .help("remove it: a block scalar's own indentation is not part of its text")
        })
    }
}

pub fn tag(tag: &[Word<'_>], source: &Arc<Source>, diagnostics: &mut Diagnostics) {
    let helm_idiom =
        |message: &str, word: &Word<'_>| Diagnostic::error(Code::HelmHabit, message).at(&source.span(word.1.clone()));
    match tag {
        [(Token::BlockStart, start), include @ (Token::Ident("include"), _), ..] => {
            let line = source.text().get(..start.start).and_then(|text| text.rsplit('\n').next()).unwrap_or_default();
            let strips_it = source.span(start.start..include.1.start).text().contains('-');
            if !line.is_empty() && line.chars().all(|c| matches!(c, ' ' | '\t' | '-')) && !strips_it {
                diagnostics.push(
                    helm_idiom("only the first line of an indented include is indented", include).help(USE_PARTIAL),
                );
            }
        }
        [(Token::BlockStart, _), (Token::Ident("filter"), _), filters @ ..] => {
            let indent = filters.iter().find(|word| matches!(word.0, Token::Ident("indent")));
            diagnostics.extend(
                indent.map(|word| helm_idiom("a filter block makes one string, not YAML", word).help(USE_PARTIAL)),
            );
        }
        [(Token::TemplateData(text), range)] if text.contains(output::PLACEHOLDER_START) => {
            let error = Diagnostic::error(Code::TemplateSyntax, "the noncharacter U+FDD0 cannot be used in a template");
            diagnostics.push(error.at(&source.span(range.clone())));
        }
        _ => {}
    }
    for pair in tag.windows(2) {
        if let [(Token::Pipe, _), (Token::Ident(name), range)] = pair
            && !filters::names().any(|known| known == *name)
        {
            let code = if advice(name).is_some() { Code::HelmHabit } else { Code::UnknownFilter };
            let error = Diagnostic::error(code, format!("there is no filter `{name}`")).at(&source.span(range.clone()));
            diagnostics.push(
                error.advise(advice(name).map(Advice::from).or_else(|| Advice::spelling(name, filters::names()))),
            );
        }
    }
}

/// A string that looks like YAML, printed on a line of its own as Helm's `include` and `toYaml` are.
pub fn text_for_structure(site: &Span, printed: &Node) -> Option<Diagnostic> {
    let text = printed.as_str().filter(|_| printed.span.is_none())?.trim_start();
    let first_line = text.lines().next()?;
    let looks_like_yaml = first_line.contains(": ") || first_line.ends_with(':') || first_line.starts_with("- ");
    let before = site.source().text().get(..site.range().start)?.trim_end_matches(' ');
    let is_indented = before.ends_with('\n') && before.len() < site.range().start;
    (looks_like_yaml && is_indented).then(|| {
        Diagnostic::warning(Code::HelmHabit, "this is one string, although it looks like YAML")
            .at(site)
            .note("a macro and to_yaml give text; if text is meant, put the expression on its key's line")
            .help("print the data itself, or share it with partial(\"_file.yaml.j2\")")
    })
}

/// A selector that a loop or a condition left with no lines at all.
pub fn blank_selector(key: &Span) -> Option<Diagnostic> {
    let after = key.source().text().get(key.range().end..)?.strip_prefix(':')?;
    after.trim_start().starts_with("{%").then(|| {
        Diagnostic::warning(Code::Emptied, format!("nothing was written under {}, so it restricts nothing", key.text()))
            .at(key)
            .help("if that can be meant, print the map itself, or tag it `!omit-empty`")
    })
}

/// What to write in place of a function of Helm's.
pub fn advice(name: &str) -> Option<&'static str> {
    Some(match name {
        "quote" | "squote" => {
            "remove it, since a string stays a string; `| string` makes one, and `| shell_quote` is for shells"
        }
        "nindent" => PRINT_IT,
        "toYaml" | "toJson" => "print the value itself; to embed a document in a string, use to_yaml or to_json",
        "include" | "template" | "tpl" => USE_PARTIAL,
        "b64enc" => "use b64encode",
        "b64dec" => "use b64decode",
        "sha256sum" => "use sha256",
        "trunc" => "use a slice: name[:63]",
        "trimSuffix" | "trimPrefix" => "use trim_suffix or trim_prefix",
        "printf" => "use \"%s-%s\" | format(a, b), or a ~ \"-\" ~ b",
        "toString" => "use string",
        "mergeOverwrite" => "use merge",
        "hasKey" => "use \"key\" in map",
        "semverCompare" => "use version | semver(\">=1.30\")",
        "randAlphaNum" | "random" | "uuidv4" => "nothing is random, except generated_secret() in a Secret's stringData",
        "lookup" | "now" => {
            "a template depends on its inputs alone: pass this as a value, or read it with file(\"path\")"
        }
        _ => return None,
    })
}

/// A file that looks like a template but would never be rendered.
pub fn stray_file(files: &Files, path: &str) -> Option<Diagnostic> {
    let (directory, name) = path.rsplit_once('/')?;
    let (stem, extension) = name.rsplit_once('.').filter(|(stem, _)| !stem.is_empty() && !stem.starts_with('.'))?;
    let stem = stem.split('.').next()?;
    ["yaml", "yml", "json", "j2", "jinja", "jinja2", "tpl"].contains(&extension).then(|| {
        Diagnostic::error(Code::StrayTemplate, format!("{} would not be rendered", files.name(path)))
            .help(format!("rename it to {directory}/{stem}.yaml.j2, or to _{name} if other templates import it"))
    })
}
