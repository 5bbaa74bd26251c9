//! Finds the field that each marker of a sketch stands in.
//!
//! A sketch holds all branches at once, so it is not valid YAML. Its lines are placed by their indentation alone.

use plimsoll_core::diagnostic::{Diagnostics, Path, PathStep, Source, Span};
use plimsoll_core::yaml::{self, Dialect};
use plimsoll_gotemplate::{Sketch, Sketchbook, ValueUse};

const MAX_DEPTH: usize = 40;
const MAX_FIELDS: usize = 20_000;

/// One document of a sketch.
#[derive(Default)]
pub struct SketchedObject {
    /// As printed, with their markers. Several branches may each have one.
    pub api_versions: Vec<String>,
    pub kinds: Vec<String>,
    pub fields: Vec<(ValueUse, Path)>,
    /// A hook may be a test, which is not checked.
    pub is_hook: bool,
}

pub fn objects(text: &str, book: &Sketchbook) -> Vec<SketchedObject> {
    let scan = |document: &str| {
        let mut scanner = Scanner { book, object: SketchedObject::default(), nested: 0 };
        scanner.lines(document.strip_prefix("---").unwrap_or(document), &Path::root(), true);
        SketchedObject { is_hook: document.contains("helm.sh/hook"), ..scanner.object }
    };
    text.split("\n---").filter(|document| !document.is_ascii()).map(scan).collect()
}

/// A key or an item that later lines may be inside of.
struct Level {
    indent: usize,
    path: Path,
    is_certain: bool,
    is_item: bool,
    /// Whether it has a value, or a line that is indented more.
    is_filled: bool,
}

struct Scanner<'a> {
    book: &'a Sketchbook,
    object: SketchedObject,
    /// How many texts inside markers have been read.
    nested: usize,
}

impl Scanner<'_> {
    fn lines(&mut self, text: &str, top: &Path, is_certain: bool) {
        let (mut levels, mut block_scalar) = (Vec::<Level>::new(), None);
        let inside =
            |levels: &[Level]| levels.last().map_or((top.clone(), is_certain), |it| (it.path.clone(), it.is_certain));
        for line in text.lines() {
            let mut rest = line.trim_start_matches(' ');
            let mut indent = line.len() - rest.len();
            if rest.is_empty() || rest.starts_with('#') || block_scalar.is_some_and(|key| indent > key) {
                continue;
            }
            block_scalar = None;
            rest = rest.split(" #").next().unwrap_or(rest).trim_end();
            while let Some(item) = rest.strip_prefix("- ").or((rest == "-").then_some("")) {
                levels.retain(|level| level.indent < indent || (level.indent == indent && !level.is_item));
                let (path, is_certain) = inside(&levels);
                levels.last_mut().into_iter().for_each(|level| level.is_filled |= level.indent < indent);
                levels.push(Level { indent, path: path.join(0), is_certain, is_item: true, is_filled: true });
                levels.truncate(MAX_DEPTH);
                indent += rest.len() - item.trim_start().len();
                rest = item.trim_start();
            }
            if let Some((key, value)) = split_key(rest) {
                levels.retain(|level| level.indent < indent);
                levels.last_mut().into_iter().for_each(|level| level.is_filled = true);
                let (parent, is_certain) = inside(&levels);
                let is_certain = is_certain && key != "<<" && !key.contains(Sketchbook::is_marker);
                let path = step(&parent, key);
                block_scalar = value.starts_with(['|', '>']).then_some(indent);
                self.value(value, &path, is_certain);
                levels.push(Level { indent, path, is_certain, is_item: false, is_filled: !value.is_empty() });
                levels.truncate(MAX_DEPTH);
            } else if rest.starts_with(['|', '>']) {
                block_scalar = levels.last().map(|level| level.indent);
            } else {
                // A list may stand at the indentation of its key. After other items, so may more keys.
                let list = levels.iter().position(|it| it.indent == indent && !it.is_item && !it.is_filled);
                let has_items = list.is_some_and(|list| list + 1 < levels.len());
                if let Some(list) = list.map(|list| &levels[list]) {
                    self.value(rest, &list.path, list.is_certain && !has_items);
                }
                if list.is_none() || has_items {
                    let outer = levels.partition_point(|level| level.indent < indent);
                    let (path, is_certain) = inside(&levels[..outer]);
                    levels[..outer].last_mut().into_iter().for_each(|level| level.is_filled = true);
                    self.value(rest, &path, is_certain && !has_items);
                }
            }
        }
    }

    fn value(&mut self, text: &str, path: &Path, is_certain: bool) {
        match path.steps() {
            [key] if *key == "apiVersion".into() => self.object.api_versions.push(text.into()),
            [key] if *key == "kind".into() => self.object.kinds.push(text.into()),
            _ => {}
        }
        if let Some(sketch) = self.book.sole(text) {
            let is_quoted = text.starts_with(['"', '\'']);
            self.sketch(&if is_quoted { sketch.clone().quoted() } else { sketch.clone() }, path, is_certain);
        } else if text.chars().all(Sketchbook::is_marker) {
            // What follows a map on its line comes from another branch, or prints nothing.
            let book = self.book;
            let first = text.chars().next().and_then(|marker| book.marked(marker));
            let data = first.filter(|sketch| sketch.values.iter().any(|value| value.is_data));
            data.into_iter().for_each(|sketch| self.sketch(sketch, path, false));
        } else if text.starts_with(['{', '[']) && (path.is_root() || !text.is_ascii()) {
            let documents = yaml::read(&Source::file("", text), Dialect::Values, &mut Diagnostics::new());
            for flow in documents.iter().flatten().filter(|flow| flow.is_container()) {
                flow.walk(&mut |below, node| {
                    let path = below.steps().iter().fold(path.clone(), |path, below| match below {
                        PathStep::Key(key) => step(&path, key),
                        PathStep::Index(_) => path.join(0),
                    });
                    let text = node.span().map(Span::text).filter(|_| node.as_str().is_some());
                    let text = text.filter(|text| !text.starts_with(['{', '[']));
                    text.into_iter().for_each(|text| self.value(text, &path, is_certain));
                });
            }
        }
    }

    fn sketch(&mut self, sketch: &Sketch, path: &Path, is_certain: bool) {
        if self.object.fields.len() > MAX_FIELDS || path.steps().len() > MAX_DEPTH {
            return;
        }
        let uses = sketch.values.iter().map(|it| ValueUse { is_certain: it.is_certain && is_certain, ..it.clone() });
        self.object.fields.extend(uses.map(|value| (value, path.clone())));
        for (key, entry) in sketch.entries.iter() {
            self.sketch(entry, &if sketch.is_list { path.join(0) } else { step(path, key) }, is_certain);
        }
        if let Some(text) = sketch.text.as_deref().filter(|text| text.contains('\n') && self.nested < MAX_FIELDS) {
            self.nested += 1;
            self.lines(text, path, false);
        }
    }
}

fn step(parent: &Path, key: &str) -> Path {
    match key.trim_matches(['"', '\'']).replace(Sketchbook::DOUBT, "") {
        key if key == "<<" => parent.clone(),
        key if key.contains(Sketchbook::is_marker) => parent.join(Sketch::ANY),
        key => parent.join(key.as_str()),
    }
}

/// The key of a line, and its value without a tag or an anchor.
fn split_key(line: &str) -> Option<(&str, &str)> {
    let (key, value) = line.split_once(": ").or_else(|| Some((line.strip_suffix(':')?, "")))?;
    let value = value.trim_start();
    let value = if value.starts_with(['!', '&']) { value.split_once(' ').map_or("", |(_, rest)| rest) } else { value };
    (!key.starts_with(['{', '['])).then_some((key.trim_end(), value))
}
