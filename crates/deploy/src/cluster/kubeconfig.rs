//! Finds, merges and updates kubeconfig files as client-go does. No error quotes one: any line may hold a secret.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use base64::prelude::{BASE64_STANDARD, Engine};
use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result};
use plimsoll_core::vfs::Vfs;
use plimsoll_core::yaml;
use plimsoll_core::yaml::{Dialect, Node};
use plimsoll_source::Disk;

/// kubectl holds a kubeconfig's lock only while it writes the file.
const LOCK_PAUSES: [Duration; 10] = [Duration::from_millis(100); 10];

/// The merged files. The first to give a name, or a current context, wins.
#[derive(Default)]
pub(super) struct Kubeconfig {
    pub current_context: Option<String>,
    pub contexts: BTreeMap<String, Section>,
    pub clusters: BTreeMap<String, Section>,
    pub users: BTreeMap<String, Section>,
}

impl Kubeconfig {
    /// Only a file given by flag has to exist.
    pub(super) fn load(given: Option<&Path>) -> Result<Self> {
        let existing = |paths: Vec<PathBuf>| paths.into_iter().filter(|path| path.exists()).collect();
        let paths = match (given, env::var_os("KUBECONFIG").filter(|paths| !paths.is_empty())) {
            (Some(path), _) => vec![path.to_owned()],
            (None, Some(paths)) => existing(env::split_paths(&paths).collect()),
            (None, None) => existing(Vec::from_iter(env::home_dir().map(|home| home.join(".kube/config")))),
        };
        let mut merged = Self::default();
        for path in paths {
            let file = std::path::absolute(&path).unwrap_or(path);
            for node in documents(&file)? {
                merged.add(&Section { node, file: file.clone() })?;
            }
        }
        Ok(merged)
    }

    fn add(&mut self, root: &Section) -> Result<()> {
        for (key, expected) in [("kind", "Config"), ("apiVersion", "v1")] {
            if root.text(key)?.is_some_and(|actual| actual != expected) {
                return Err(root.error(key, format!("this is not a kubeconfig, whose `{key}` is {expected}")));
            }
        }
        self.current_context = self.current_context.take().or(root.text("current-context")?.map(String::from));
        let lists = [("context", &mut self.contexts), ("cluster", &mut self.clusters), ("user", &mut self.users)];
        for (noun, merged) in lists {
            let mut names = HashSet::new();
            for entry in root.sections(&format!("{noun}s"))? {
                let name = entry.text("name")?.unwrap_or_default();
                if !names.insert(name.to_owned()) {
                    let error = entry.error("name", format!("the kubeconfig has two {noun}s named `{name}`"));
                    return Err(error.help("remove or rename one"));
                }
                merged.entry(name.into()).or_insert(entry.section(noun)?.unwrap_or_default());
            }
        }
        Ok(())
    }
}

fn documents(file: &Path) -> Result<Vec<Node>> {
    let unreadable = |reason: &str| invalid(format!("{} is not a kubeconfig: {reason}", file.display()));
    let source = Disk.source(file).map_err(Diagnostic::sensitive)?;
    let documents = yaml::read(&source, Dialect::Values, &mut Diagnostics::new())
        .map_err(|error| unreadable("it is not valid YAML").at(error.span.as_ref()))?;
    match documents.iter().find(|document| document.as_map().is_none()) {
        Some(other) => Err(unreadable("expected a map with `clusters`, `users` and `contexts`").at(other.span())),
        None => Ok(documents),
    }
}

/// A map in a kubeconfig. A field that is null or empty counts as absent.
#[derive(Clone, Default)]
pub(super) struct Section {
    pub node: Node,
    /// The kubeconfig, from whose directory a relative path counts.
    pub file: PathBuf,
}

impl Section {
    pub(super) fn has(&self, key: &str) -> bool {
        let value = &self.node[key];
        let is_empty = value.as_str() == Some("") || value.as_list().is_some_and(<[Node]>::is_empty);
        !(value.is_null() || is_empty || value.as_bool() == Some(false))
    }

    fn typed<'a, T>(&'a self, key: &str, expected: &str, read: impl Fn(&'a Node) -> Option<T>) -> Result<Option<T>> {
        let given = self.node.get(key).filter(|value| !value.is_null());
        given.map(|value| read(value).ok_or_else(|| self.error(key, format!("`{key}` must be {expected}")))).transpose()
    }

    pub(super) fn text(&self, key: &str) -> Result<Option<&str>> {
        Ok(self.typed(key, "text, in quotes if need be", Node::as_str)?.filter(|text| !text.is_empty()))
    }

    pub(super) fn required(&self, key: &str) -> Result<&str> {
        self.text(key)?.ok_or_else(|| self.error(key, format!("the kubeconfig lacks `{key}` here")))
    }

    pub(super) fn flag(&self, key: &str) -> Result<bool> {
        Ok(self.typed(key, "true or false", Node::as_bool)?.unwrap_or_default())
    }

    pub(super) fn texts(&self, key: &str) -> Result<Vec<String>> {
        let read = |list: &Node| list.as_list()?.iter().map(|item| item.as_str().map(String::from)).collect();
        Ok(self.typed(key, "a list of texts, in quotes if need be", read)?.unwrap_or_default())
    }

    pub(super) fn section(&self, key: &str) -> Result<Option<Self>> {
        self.typed(key, "a map", |node| self.nested(node))
    }

    pub(super) fn sections(&self, key: &str) -> Result<Vec<Self>> {
        let read = |list: &Node| list.as_list()?.iter().map(|item| self.nested(item)).collect();
        Ok(self.typed(key, "a list of maps", read)?.unwrap_or_default())
    }

    fn nested(&self, node: &Node) -> Option<Self> {
        node.as_map().map(|_| Self { node: node.clone(), file: self.file.clone() })
    }

    pub(super) fn path(&self, key: &str) -> Result<Option<PathBuf>> {
        Ok(self.text(key)?.map(|path| self.file.parent().unwrap_or(&self.file).join(path)))
    }

    /// The content of the file that `key` names.
    pub(super) fn read(&self, key: &str) -> Result<Option<Vec<u8>>> {
        let read = |path: PathBuf| Disk.read(&path).map_err(|error| self.error(key, error.message.clone()));
        self.path(key)?.map(read).transpose()
    }

    /// What `KEY-data` holds as base64, or else the file that `KEY` names.
    pub(super) fn pem(&self, key: &str) -> Result<Option<Vec<u8>>> {
        let inline = format!("{key}-data");
        let Some(encoded) = self.text(&inline)? else { return self.read(key) };
        let decoded = BASE64_STANDARD.decode(encoded.split_whitespace().collect::<String>());
        decoded.map(Some).map_err(|_| self.error(&inline, format!("`{inline}` is not base64")))
    }

    pub(super) fn refuse_both(&self, one: &str, other: &str) -> Result<()> {
        if self.has(one) && self.has(other) {
            return Err(self.error(other, format!("`{one}` and `{other}` cannot both be set")).help("remove one"));
        }
        Ok(())
    }

    /// Replaces a field, and forgets where it was written.
    pub(super) fn set(&mut self, key: &str, value: impl Into<Node>) {
        self.node.remove(key);
        *self.node.slot(key) = value.into();
    }

    /// Points at the field, or at the section if that lacks it.
    pub(super) fn error(&self, key: &str, message: impl Into<String>) -> Diagnostic {
        invalid(message).at(self.node.get(key).map_or(self.node.span(), Node::span))
    }
}

pub(super) fn invalid(message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(Code::Kubeconfig, message).sensitive()
}

/// Changes one user in `file` as that is now, under the lock that kubectl takes.
pub(super) fn update_user(file: &Path, name: &str, change: impl FnOnce(&mut Node)) -> Result<()> {
    let lock = file.with_added_extension("lock");
    let mut pauses = LOCK_PAUSES.into_iter();
    while let Err(error) = fs::File::create_new(&lock) {
        let pause = pauses.next().filter(|_| error.kind() == io::ErrorKind::AlreadyExists);
        std::thread::sleep(pause.ok_or_else(|| Diagnostic::io("create", &lock, &error))?);
    }
    let updated = documents(file).and_then(|mut documents| {
        let mut users = documents.iter_mut().filter_map(|root| root.get_mut("users")?.as_list_mut()).flatten();
        let Some(entry) = users.find(|entry| entry["name"].as_str() == Some(name)) else { return Ok(()) };
        change(entry.slot("user"));
        let text = Vec::from_iter(documents.iter().map(yaml::to_yaml)).join("---\n");
        // A file that is mounted by itself cannot be replaced.
        let written = replace(file, &text).or_else(|error| match error.kind() {
            io::ErrorKind::ResourceBusy => fs::write(file, &text),
            _ => Err(error),
        });
        written.map_err(|error| Diagnostic::io("write", file, &error))
    });
    fs::remove_file(&lock).ok();
    updated
}

/// No reader sees half a file, and a link, the owner and the mode stay as they are.
fn replace(file: &Path, text: &str) -> io::Result<()> {
    let target = file.canonicalize()?;
    let before = fs::OpenOptions::new().write(true).open(&target)?.metadata()?;
    let mut next = tempfile::NamedTempFile::new_in(target.parent().unwrap_or(&target))?;
    next.write_all(text.as_bytes())?;
    next.as_file().set_permissions(before.permissions())?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        fchown(next.as_file(), Some(before.uid()), Some(before.gid())).ok();
    }
    next.as_file().sync_all()?;
    next.persist(target).map(drop).map_err(|failure| failure.error)
}
