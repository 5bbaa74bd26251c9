//! A package's values file, with its comments, changed only as far as needed to hold the merged values.
//!
//! The two differ where a subchart adds its defaults, where a null leaves a key unset, and where the schema keeps a
//! number as text.

use std::ops::Range;

use plimsoll_core::diagnostic::{Diagnostics, Source};
use plimsoll_core::yaml::{self, Dialect, Map, MapEntry, Node, to_yaml};

/// YAML that reads back as `values`.
pub fn with_comments(file: &str, values: &Node) -> String {
    let lines = Vec::from_iter(file.lines());
    let edited = read(file).map(|written| {
        let mut editor = Editor { lines: &lines, next: 0, out: String::new() };
        editor.map(&written, values, lines.len());
        editor.copy_until(lines.len());
        editor.out
    });
    // An anchor that was in a replaced part, for one, leaves a file that cannot be edited line by line.
    edited
        .filter(|text| read(text).as_ref() == Some(values))
        .unwrap_or_else(|| lines.iter().map(|line| commented_out(line)).collect::<String>() + &to_yaml(values))
}

fn read(text: &str) -> Option<Node> {
    let documents = yaml::read(&Source::file("values.yaml", text), Dialect::Values, &mut Diagnostics::new()).ok()?;
    let mut documents = documents.into_iter().filter(|document| !document.is_null());
    let first = documents.next().unwrap_or_default();
    documents.next().is_none().then_some(first)
}

struct Editor<'a> {
    lines: &'a [&'a str],
    /// The first line that has not been written.
    next: usize,
    out: String,
}

impl Editor<'_> {
    /// `written` is a block map that ends before the line `end`, or null for a file of comments.
    fn map(&mut self, written: &Node, wanted: &Node, end: usize) {
        let entries = written.as_map().map(Map::entries).unwrap_or_default();
        let mut indent = 0;
        for entry in entries {
            let Some(extent) = self.extent(entry).filter(|extent| extent.start >= self.next) else { continue };
            indent = indentation(self.lines[extent.start]);
            match wanted.get(&entry.key) {
                Some(value) if *value == entry.node => {}
                Some(value) if value.fields().next().is_some() && self.is_block_map(&entry.node, &extent) => {
                    self.map(&entry.node, value, extent.end);
                }
                value => {
                    self.copy_until(extent.start);
                    let old = self.lines.get(extent.clone()).unwrap_or_default();
                    self.out.extend(old.iter().map(|line| commented_out(line)));
                    self.next = extent.end;
                    value.into_iter().for_each(|value| self.write(&entry.key, value, indent));
                }
            }
        }
        self.copy_until(end);
        for (key, value) in wanted.fields().filter(|(key, _)| written.get(key).is_none()) {
            self.write(key, value, indent);
        }
        if written.is_null() && wanted.fields().next().is_none() {
            self.out.push_str("{}\n");
        }
    }

    /// The lines of an entry whose key starts a line, without the comments after its last value.
    fn extent(&self, entry: &MapEntry) -> Option<Range<usize>> {
        let key = entry.key_span.as_ref()?;
        let start = key.line().checked_sub(1)?;
        let indent = indentation(self.lines.get(start)?);
        let is_inside = |line: &str| {
            indentation(line) > indent || (indentation(line) == indent && line.split_whitespace().next() == Some("-"))
        };
        let content = self.lines.iter().enumerate().skip(start + 1).filter(|(_, line)| !is_comment_or_blank(line));
        let last = content.take_while(|(_, line)| is_inside(line)).last().map_or(start, |(number, _)| number);
        (key.column() == indent + 1).then_some(start..last + 1)
    }

    fn is_block_map(&self, node: &Node, parent: &Range<usize>) -> bool {
        let first = node.as_map().and_then(|map| map.entries().first()).and_then(|entry| self.extent(entry));
        let has_brace = self.lines[parent.start].split(" #").next().is_some_and(|line| line.contains('{'));
        !has_brace && first.is_some_and(|first| first.start > parent.start && first.end <= parent.end)
    }

    fn copy_until(&mut self, end: usize) {
        for line in self.lines.get(self.next..end).unwrap_or_default() {
            self.out.extend([line, "\n"]);
        }
        self.next = self.next.max(end);
    }

    fn write(&mut self, key: &str, value: &Node, indent: usize) {
        for line in to_yaml(&Node::map([(key, value.clone())])).lines() {
            self.out.extend([&" ".repeat(if line.is_empty() { 0 } else { indent }), line, "\n"]);
        }
    }
}

fn indentation(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

fn is_comment_or_blank(line: &str) -> bool {
    line.trim().is_empty() || line.trim_start().starts_with('#')
}

fn commented_out(line: &str) -> String {
    let (indent, text) = line.split_at(indentation(line));
    if is_comment_or_blank(line) { format!("{line}\n") } else { format!("{indent}# {text}\n") }
}
