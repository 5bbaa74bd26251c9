//! Reads one values file: its documents, merged in order.

use std::sync::Arc;

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result, Source};
use plimsoll_core::object::Secrets;
use plimsoll_core::vfs::Vfs;
use plimsoll_core::yaml;
use plimsoll_core::yaml::{Map, Node};

use super::{Decrypt, ValuesDialect, layer, sops};

/// The files that one `-f` names: Helm splits it at commas.
pub fn names<'a>(vfs: &dyn Vfs, argument: &'a str) -> Vec<&'a str> {
    if vfs.is_file(argument.as_ref()) {
        return vec![argument];
    }
    argument.split(',').filter(|name| !name.is_empty()).collect()
}

/// Reads a file that the user named, and decrypts it if sops wrote it.
pub fn load(
    vfs: &dyn Vfs,
    decrypt: Decrypt<'_>,
    name: &str,
    dialect: ValuesDialect,
    secrets: &mut Secrets,
    warnings: &mut Diagnostics,
) -> Result<Node> {
    if name.starts_with("http://") || name.starts_with("https://") {
        return Err(Diagnostic::error(Code::Io, "values are not read from URLs")
            .help("download the file first, or pipe it in: curl -fsSL URL | plimsoll … -f -"));
    }
    let source = without_heading(vfs.source(name.as_ref())?);
    sops::refuse_flat_formats(&source)?;
    let mut documents = documents(&source, dialect, warnings)?;
    if documents.iter().any(sops::is_encrypted) {
        documents = sops::decrypt(decrypt, &source, &documents, dialect, secrets)?;
    }
    merged(documents)
}

/// Gives a map the numbers that it would have if it were a file, since a chart can tell an integer from a float.
pub fn inline(mut values: Node, dialect: ValuesDialect) -> Node {
    let dialect = yaml::Dialect::from(dialect);
    values.walk_mut(&mut |node| node.value = dialect.number(std::mem::take(&mut node.value)));
    values
}

/// `helm get values` prints a heading that would read as a key. It becomes a comment, so that no line moves.
fn without_heading(source: Arc<Source>) -> Arc<Source> {
    match source.text().lines().next() {
        Some("USER-SUPPLIED VALUES:" | "COMPUTED VALUES:") => {
            Source::file(source.name(), format!("# {}", source.text()))
        }
        _ => source,
    }
}

/// Reads the text of a values file, such as a package's defaults. The result is always a map.
pub fn read(source: &Arc<Source>, dialect: ValuesDialect, warnings: &mut Diagnostics) -> Result<Node> {
    merged(documents(source, dialect, warnings)?)
}

impl From<ValuesDialect> for yaml::Dialect {
    fn from(dialect: ValuesDialect) -> Self {
        match dialect {
            ValuesDialect::Native => Self::Values,
            ValuesDialect::Helm => Self::HelmValues,
        }
    }
}

fn documents(source: &Arc<Source>, dialect: ValuesDialect, warnings: &mut Diagnostics) -> Result<Vec<Node>> {
    let mut documents = yaml::read_file(source, dialect.into(), warnings)?;
    if dialect == ValuesDialect::Helm {
        drop_unseparated(source, &mut documents, warnings);
    }
    Ok(documents)
}

/// Helm cuts a file at each `---` and reads only the first document of each piece, not one after `...`.
fn drop_unseparated(source: &Source, documents: &mut Vec<Node>, warnings: &mut Diagnostics) {
    let mut previous_start = None;
    documents.retain(|document| {
        let start = document.span().map_or(0, |span| span.range().start);
        let since = previous_start.replace(start).and_then(|previous| source.text().get(previous..start));
        let is_read = since.is_none_or(|text| text.contains("\n---"));
        if !is_read {
            let warning = Diagnostic::warning(Code::LostValue, "as in Helm, a chart does not see this document");
            warnings.push(warning.at(document.span()).help("put a line `---` before it"));
        }
        is_read
    });
}

pub fn merged(documents: Vec<Node>) -> Result<Node> {
    let mut values = Node::from(Map::new());
    for document in documents {
        if document.as_map().is_none() {
            let message = format!("a values file holds a map, not a value of type {}", document.type_name());
            return Err(Diagnostic::error(Code::ValuesSyntax, message)
                .at(document.span())
                .help("write lines of `key: value`, with a space after the colon"));
        }
        layer::merge(&mut values, document);
    }
    Ok(values)
}
