//! Go's `text/template` with the functions of Sprig and Helm. It knows nothing of charts.
//!
//! Start at [`Engine`]: `parse` reads a template and `exec` runs it. Every function is an entry in one of the tables
//! that `functions` lists. The cluster, the clock, time zones and randomness come in through [`Host`].
//! [`ReadAnalysis`] finds what templates can read, without running them, and [`GoSketcher`] where they print it.

mod budget;
mod call;
mod collection;
mod exec;
mod explain;
mod extension;
mod format;
mod functions;
mod host;
mod literal;
mod output;
mod parse;
mod reads;
mod sketch;
mod string;
mod syntax;
mod template_file;
#[cfg(test)]
mod tests;
pub mod types;
mod value;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

pub use call::{Call, Function, Param};
pub use collection::{GoList, GoMap, GoStruct};
pub use extension::TemplateExtension;
pub use functions::{to_yaml, to_yaml_pretty, write_pretty};
pub use host::{ApiQuestions, CachedHost, Host, Lookup};
pub use output::Volatile;
use plimsoll_core::diagnostic::{Code, Diagnostic, Result, Source, SourceKind, Span, Text};
pub use reads::{Branches, ReadAnalysis, ReadCursor, ReadTree, ReadVerdict, Symbol, ValueSwitch, is_true};
pub use sketch::{GoSketcher, Sketch, Sketchbook, ValueUse};
pub use string::Str;
pub use template_file::TemplateFile;
pub use types::GoType;
pub use value::{GoValue, Integers};

use self::budget::{MemoryCharge, TemplateBudget};
use self::exec::CallSite;
use self::output::Buffer;
use self::parse::{ParsedTemplate, SyntaxErrors};
use self::syntax::Block;

/// How many of the calls that led to an error it shows.
const CALLERS_SHOWN: usize = 6;
/// Charts give the same few texts to `tpl` again and again.
const TPL_TEXTS_KEPT: usize = 1024;
const LONGEST_TPL_TEXT_KEPT: usize = 4096;
const BYTES_PARSED_PER_STEP: usize = 4;
/// The most memory that an operand or an action adds to a tree.
const BYTES_PER_NODE: usize = 256;

/// The templates of a chart and its dependencies, for one render.
pub struct Engine<'a> {
    host: &'a dyn Host,
    extension: TemplateExtension,
    budget: TemplateBudget,
    sources: Vec<Arc<Source>>,
    templates: Definitions,
    /// The calls of `tpl` that are running, outermost first.
    inline: RefCell<Vec<(Rc<Inline>, Span)>>,
    parsed_inline: RefCell<HashMap<String, Rc<Inline>>>,
    printed: Cell<usize>,
    /// Steps that were charged for what the host already had.
    memoized_steps: Cell<usize>,
    /// Holds no text, only the volatile calls that the running file is assumed to print.
    assumed_output: RefCell<Buffer>,
    random_counter: RefCell<functions::RandomCounter>,
    /// Whether the running file has looked up a Secret or a ConfigMap.
    reads_stored: Cell<bool>,
    go_wording: Cell<Option<String>>,
}

/// The files that an engine has parsed, for another render with the same files.
#[derive(Clone)]
pub struct ParsedTemplates {
    sources: Vec<Arc<Source>>,
    templates: Definitions,
}

pub struct TemplateOutput {
    /// The printed text, whose positions lead back to the templates.
    pub source: Arc<Source>,
    /// The random or time-dependent calls whose results it holds.
    pub volatile: Vec<Volatile>,
    /// Whether it looked up a Secret or a ConfigMap, which is how a chart keeps what it generated before.
    pub reads_stored: bool,
}

type Definitions = HashMap<Text, Rc<Template>>;

struct Template {
    file: File,
    body: Arc<Block>,
}

#[derive(Clone)]
struct File {
    source: Arc<Source>,
    /// The place in [`Engine::sources`]. Text given to `tpl` has none, and is out of range.
    index: u32,
    _memory: Rc<MemoryCharge>,
}

/// A text given to `tpl`. What it defines lasts only while it runs.
struct Inline {
    main: Template,
    definitions: Definitions,
}

impl<'a> Engine<'a> {
    pub fn new(host: &'a dyn Host) -> Self {
        Self::extended(host, TemplateExtension::default())
    }

    pub fn extended(host: &'a dyn Host, extension: TemplateExtension) -> Self {
        Self {
            host,
            extension,
            budget: TemplateBudget::new(budget::MAX_STEPS),
            sources: Vec::new(),
            templates: HashMap::new(),
            inline: RefCell::default(),
            parsed_inline: RefCell::default(),
            printed: Cell::new(0),
            memoized_steps: Cell::new(0),
            assumed_output: RefCell::default(),
            random_counter: RefCell::default(),
            reads_stored: Cell::new(false),
            go_wording: Cell::default(),
        }
    }

    pub fn with_parsed(host: &'a dyn Host, ParsedTemplates { sources, templates }: ParsedTemplates) -> Self {
        Self { sources, templates, ..Self::new(host) }
    }

    pub fn parsed(&self) -> ParsedTemplates {
        ParsedTemplates { sources: self.sources.clone(), templates: self.templates.clone() }
    }

    /// How Helm's message for the last error would end, which test suites quote: the exact text of a `fail` or a
    /// `required`, or Go's words for one of the commonest mistakes.
    pub fn take_go_wording(&self) -> Option<String> {
        self.go_wording.take()
    }

    /// Parses a file as the template `name`. Its definitions replace those of files added before it.
    pub fn add(&mut self, name: &str, source: Arc<Source>) -> Result<()> {
        let (parsed, memory) = self.budget.nested(|| self.parse(&source, SyntaxErrors::Shown))?;
        self.define(name, source, &parsed, memory);
        Ok(())
    }

    /// Like [`Self::add`], and at the same cost to the budget, but the file may have been parsed already.
    pub fn add_file(&mut self, name: &str, file: &TemplateFile) -> Result<()> {
        let source = Arc::clone(file.source());
        let Some((parsed, nodes)) = self.extension.functions.is_empty().then(|| file.parsed()).flatten() else {
            return self.add(name, source);
        };
        let memory = MemoryCharge::new(nodes * BYTES_PER_NODE);
        self.budget.spend(*nodes).map_err(|error| error.at(&source.span(0..0)))?;
        self.define(name, source, parsed, memory);
        Ok(())
    }

    fn parse(&self, source: &Arc<Source>, errors: SyntaxErrors) -> Result<(ParsedTemplate, MemoryCharge)> {
        let memory = MemoryCharge::default();
        let charge = || {
            memory.grow(BYTES_PER_NODE);
            self.budget.spend(1)
        };
        let parsed = parse::parse(source, self.extension.functions, errors, &charge)?;
        Ok((parsed, memory))
    }

    fn define(&mut self, name: &str, source: Arc<Source>, parsed: &ParsedTemplate, memory: MemoryCharge) {
        let file = File { source: Arc::clone(&source), index: self.sources.len() as u32, _memory: Rc::new(memory) };
        for (name, body) in parsed.definitions.iter().chain([(&Text::from(name), &parsed.body)]) {
            if !(parse::is_blank(body, &source) && self.templates.contains_key(name)) {
                self.templates.insert(name.clone(), Rc::new(Template { file: file.clone(), body: Arc::clone(body) }));
            }
        }
        self.sources.push(source);
    }

    pub fn host(&self) -> &'a dyn Host {
        self.host
    }

    pub fn execute(&self, name: &str, data: &GoValue) -> Result<TemplateOutput> {
        plimsoll_core::budget::check()?;
        let template = self.find(name)?;
        self.random_counter.replace(functions::RandomCounter::new(name));
        self.reads_stored.set(false);
        let mut out = Buffer::default();
        let result = exec::run(self, &template, data.clone(), &mut out);
        self.assumed_output.take().volatile.iter().for_each(|volatile| out.note_volatile(volatile));
        result?;
        if !self.extension.is_strict {
            out.remove_no_value();
        }
        self.printed.set(self.printed.get() + out.bytes.len());
        let start = template.file.source.span(0..0);
        budget::check_size(self.printed.get()).map_err(|error| error.at(&start))?;

        let origin = |piece: &output::OutputPiece| {
            Some((piece.offset as usize, self.sources.get(piece.file as usize)?.span(piece.at.range())))
        };
        let origins = out.pieces.iter().filter_map(origin).collect();
        let generated = |text| Source::generated(template.file.source.name(), text, origins);
        match String::from_utf8(out.bytes) {
            Ok(text) => Ok(TemplateOutput {
                source: generated(text),
                volatile: out.volatile.into_iter().map(Rc::unwrap_or_clone).collect(),
                reads_stored: self.reads_stored.get(),
            }),
            Err(error) => {
                let (at, text) = (error.utf8_error().valid_up_to(), String::from_utf8_lossy(error.as_bytes()));
                Err(Diagnostic::error(Code::Template, "this prints bytes that are not UTF-8")
                    .at(&generated(text.into_owned()).span(at..at).written())
                    .help(
                        "encode binary data with `b64enc`; `trunc` and `substr` count bytes, and can cut a character",
                    ))
            }
        }
    }

    /// The steps that were really taken, and those that reading the output will take.
    pub fn into_steps(self) -> u64 {
        (self.budget.steps_used().saturating_sub(self.memoized_steps.get())
            + self.printed.get() / BYTES_PARSED_PER_STEP) as u64
    }

    fn find(&self, name: &str) -> Result<Rc<Template>> {
        let inline = self.inline.borrow();
        self.budget.record((inline.len() + 1) * (name.len() + 32) / 256);
        let found = inline
            .iter()
            .rev()
            .find_map(|(inline, _)| inline.definitions.get(name))
            .or_else(|| self.templates.get(name));
        found.cloned().ok_or_else(|| {
            let words =
                format!("error calling include: template: no template {name:?} associated with template \"gotpl\"");
            self.go_wording.set(Some(words));
            explain::no_template(name, self.templates.keys().map(Text::as_str))
        })
    }

    fn include(&self, name: &str, data: GoValue, site: CallSite, out: &mut Buffer) -> Result<()> {
        self.budget.spend(4)?;
        exec::run(self, &*self.find(name)?, data, out)
            .map_err(|error| called_from(error, &site.span(), "included from here"))
    }

    fn tpl(&self, text: &Str, data: GoValue, site: CallSite) -> Result<Str> {
        if !text.contains("{{") && !text.contains(output::NO_VALUE) {
            return Ok(text.clone());
        }
        let inline = self.parse_inline(text, SyntaxErrors::Shown).map_err(|error| relocate(error, text, site))?;
        let caller = self.written(site);
        self.inline.borrow_mut().push((Rc::clone(&inline), caller));
        let mut out = Buffer::default();
        let result = exec::run(self, &inline.main, data, &mut out);
        self.inline.borrow_mut().pop();
        result.map_err(|error| relocate(error, text, site))?;
        if !self.extension.is_strict {
            out.remove_no_value();
        }
        out.pieces.clear();
        Ok(out.into_string())
    }

    fn parse_inline(&self, text: &str, errors: SyntaxErrors) -> Result<Rc<Inline>> {
        if let Some(inline) = self.parsed_inline.borrow().get(text) {
            return Ok(Rc::clone(inline));
        }
        self.budget.spend(text.len() / 4)?;
        let source = Source::new(SourceKind::Generated, "tpl", text);
        let (parsed, memory) = self.parse(&source, errors)?;
        memory.grow(text.len());
        let file = File { source, index: u32::MAX, _memory: Rc::new(memory) };
        let definitions = parsed
            .definitions
            .into_iter()
            .filter(|(name, body)| !(parse::is_blank(body, &file.source) && self.templates.contains_key(name)))
            .map(|(name, body)| (name, Rc::new(Template { file: file.clone(), body })))
            .collect();
        let inline = Rc::new(Inline { main: Template { file, body: parsed.body }, definitions });
        let mut kept = self.parsed_inline.borrow_mut();
        if kept.len() < TPL_TEXTS_KEPT && text.len() <= LONGEST_TPL_TEXT_KEPT {
            kept.insert(text.to_owned(), Rc::clone(&inline));
        }
        Ok(inline)
    }

    /// The site, or if it is in text given to `tpl`, the call in a file that ran that text.
    fn written(&self, site: CallSite) -> Span {
        let caller = || self.inline.borrow().last().map(|(_, caller)| caller.clone());
        (site.file.source.kind() == SourceKind::Generated).then(caller).flatten().unwrap_or_else(|| site.span())
    }

    fn assume_printed(&self, volatile: &Rc<Volatile>) {
        self.assumed_output.borrow_mut().note_volatile(volatile);
    }
}

fn is_inline(span: &Span) -> bool {
    span.source().kind() == SourceKind::Generated
}

fn called_from(error: Diagnostic, caller: &Span, label: &str) -> Diagnostic {
    let is_shown = error.span.iter().chain(error.related.iter().map(|(span, _)| span)).any(|span| span == caller);
    if is_shown || is_inline(caller) || error.related.len() >= CALLERS_SHOWN {
        error
    } else {
        error.related(caller, label)
    }
}

/// Moves an error out of the text that `tpl` ran, which is never shown: to the values file that holds
/// the text if that is known, and otherwise to the call.
fn relocate(mut error: Diagnostic, text: &Str, call: CallSite) -> Diagnostic {
    const LABEL: &str = "run by this `tpl`";
    error.related.retain(|(span, _)| !is_inline(span));
    let Some(inside) = error.span.clone().filter(is_inline) else { return called_from(error, &call.span(), LABEL) };
    let written = text.provenance().and_then(|provenance| provenance.written.as_ref());
    if written.is_some_and(|written| written.source().kind() == SourceKind::Decrypted) {
        let hidden = Diagnostic::error(error.code, "an encrypted value is run as a template, and fails");
        return called_from(
            hidden.at(written).sensitive().help("write `{{` in it as `{{ \"{{\" }}`"),
            &call.span(),
            LABEL,
        );
    }
    let Some(written) = written else {
        let note = format!("this is at line {}, column {} of the text given to `tpl`", inside.line(), inside.column());
        let is_innermost = error.notes.is_empty();
        return if is_innermost { error.note(note) } else { error }.at(&call.span());
    };
    called_from(error.at(&find_in(written, &inside).unwrap_or_else(|| written.clone())), &call.span(), LABEL)
}

/// Where a part of a string stands in the YAML scalar that spells it, going by the rest of its line.
fn find_in(scalar: &Span, part: &Span) -> Option<Span> {
    let line = part.whole_line();
    let earlier = line.source().text()[..line.range().start].matches(line.text()).count();
    let (offset, _) = scalar.text().match_indices(line.text()).nth(earlier)?;
    let start = scalar.range().start + offset + part.range().start - line.range().start;
    Some(scalar.source().span(start..start + part.range().len()))
}
