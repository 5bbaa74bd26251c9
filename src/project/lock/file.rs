//! The lock as YAML.

use std::collections::BTreeMap;
use std::path::Path;

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result};
use plimsoll_core::vfs::Vfs;
use plimsoll_core::yaml::{self, Dialect, Fields, Node, to_yaml};
use plimsoll_render::package::Digest;
use plimsoll_source::{PackagePin, RemotePackage};

use super::{FILE_NAME, LockFile, PackageUse};

const API_VERSION: &str = "plimsoll/v1";
const KIND: &str = "Lock";
const HEADING: &str =
    "# Written by `plimsoll lock`. Commit it. `plimsoll lock --update [RELEASE]` moves to newer packages.\n";

impl LockFile {
    /// `None` if there is no such file.
    pub fn read(path: &Path, vfs: &dyn Vfs) -> Result<Option<Self>> {
        if !vfs.may_exist(path) {
            return Ok(None);
        }
        let source = vfs.source(path)?;
        let mend = |error: Diagnostic| match error.help.is_some() && error.code == Code::LockFile {
            true => error,
            false => error.help("restore the file from version control, or delete it and run `plimsoll lock`"),
        };
        let mut found = Diagnostics::new();
        let documents = yaml::read_file(&source, Dialect::Values, &mut found).map_err(mend)?;
        // A merge that kept both sides leaves two digests, and nothing says which one was reviewed.
        if let Some(repeated) = found.iter().find(|it| it.code == Code::DuplicateKey) {
            return Err(mend(Diagnostic::error(Code::LockFile, "this key is written twice").at(&repeated.span)));
        }
        match documents.as_slice() {
            [document] => Self::parse(document).map(Some).map_err(mend),
            _ => Err(mend(Diagnostic::error(Code::LockFile, format!("{} must hold one document", source.name())))),
        }
    }

    fn parse(document: &Node) -> Result<Self> {
        let mut found = Diagnostics::new();
        let fields = Fields::of(document, Code::LockFile, FILE_NAME, &["apiVersion", "kind", "packages"], &mut found)?;
        if fields.text("apiVersion")? != API_VERSION {
            let help = "a newer plimsoll may have written it; upgrade, or delete the file and run `plimsoll lock`";
            return Err(fields.invalid("apiVersion", &format!("must be {API_VERSION}")).help(help));
        }
        if fields.text("kind")? != KIND {
            return Err(fields.invalid("kind", &format!("must be {KIND}")));
        }
        let mut pins = BTreeMap::new();
        for (key, pin, span) in fields.list("packages", &mut found, |node, found| {
            entry(node, found).map(|(key, pin)| (key, pin, node.span().cloned()))
        }) {
            if pins.insert(key, pin.clone()).is_some_and(|other| other != pin) {
                found.push(Diagnostic::error(Code::LockFile, "this package is pinned twice").at(span.as_ref()));
            }
        }
        found.into_iter().next().map_or(Ok(Self { pins }), Err)
    }

    /// The same pins give the same bytes.
    pub fn to_yaml(&self) -> String {
        let entry = |((release, remote), pin): (&PackageUse, &PackagePin)| {
            let (version, sum) = match pin {
                PackagePin::Download { digest, version } => (version.clone(), ("digest", Some(digest.to_string()))),
                PackagePin::Commit(commit) => (None, ("commit", Some(commit.clone()))),
            };
            let fields = [
                ("release", Some(release.clone())),
                ("package", Some(remote.package.clone())),
                ("repo", remote.repo.clone()),
                ("requested", remote.version.clone()),
                ("version", version),
                sum,
            ];
            Node::map(fields.into_iter().filter_map(|(key, text)| Some((key, text?))))
        };
        let packages = Node::from(Vec::from_iter(self.pins.iter().map(entry)));
        let document = Node::map([("apiVersion", API_VERSION.into()), ("kind", KIND.into()), ("packages", packages)]);
        format!("{HEADING}{}", to_yaml(&document))
    }
}

fn entry(node: &Node, found: &mut Diagnostics) -> Result<(PackageUse, PackagePin)> {
    let known = ["release", "package", "repo", "requested", "version", "digest", "commit"];
    let fields = Fields::of(node, Code::LockFile, "a locked package", &known, found)?;
    let optional = |key| fields.optional_text(key).map(|text| text.map(|text| text.to_string()));
    let package = fields.text("package")?.to_string();
    let pin = if package.starts_with("git+") {
        let commit = PackagePin::commit(&fields.text("commit")?);
        commit.ok_or_else(|| fields.invalid("commit", "must be a whole commit ID"))?
    } else {
        let digest = Digest::parse(&fields.text("digest")?);
        let digest = digest.ok_or_else(|| fields.invalid("digest", "must be sha256: and 64 hexadecimal digits"))?;
        PackagePin::Download { digest, version: optional("version")? }
    };
    let remote = RemotePackage { package, repo: optional("repo")?, version: optional("requested")? };
    Ok(((fields.text("release")?.to_string(), remote), pin))
}
