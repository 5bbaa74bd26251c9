//! Builds the directory of a Kustomization with the `kustomize` program, as kustomize-controller does.

use std::io::ErrorKind;
use std::path::Path;
use std::process::Command;

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result, Severity, Source};
use plimsoll_core::vfs::Vfs;
use plimsoll_core::yaml::{self, Dialect, Node};
use plimsoll_source::run_program;

use super::source_ignore::SourceIgnore;
use super::stage::{self, StagedFiles, WOULD_DOWNLOAD, needs_exec};

const MAX_MESSAGE_CHARS: usize = 1500;

/// One object, before substitution.
pub struct BuiltDocument {
    /// As Kustomize printed it. Flux substitutes in this text, so its quotes decide the types.
    pub text: String,
    /// With positions in the user's files.
    pub node: Node,
}

#[derive(Default)]
pub struct BuiltDirectory {
    pub documents: Vec<BuiltDocument>,
    pub warnings: Vec<Diagnostic>,
}

/// `spec` is that of a Flux Kustomization. No file outside `top` is read.
pub fn build(vfs: &dyn Vfs, directory: &Path, spec: &Node, top: &Path, allows_remote: bool) -> Result<BuiltDirectory> {
    let mut staged = StagedFiles::new(vfs, top, allows_remote)?;
    let place = staged.place(directory)?;
    let mut kustomization = match stage::kustomization_in(vfs, directory) {
        Some(file) => staged.place(&file).and_then(|_| stage::read_kustomization(vfs, &file))?,
        None => {
            let name = |path: &Path| format!("./{}", path.strip_prefix(directory).unwrap_or(path).display());
            let paths = stage::scan(vfs, directory, &SourceIgnore::of(directory, top)?)?;
            Node::map([("resources", Vec::from_iter(paths.iter().map(|it| Node::from(name(it)))))])
        }
    };
    add_spec(vfs, &mut kustomization, spec, directory);
    staged.add_overlay(directory, &kustomization)?;
    let printed = run(&place, allows_remote).map_err(|mut error| {
        let copy = staged.copy.path().display().to_string();
        error.notes.iter_mut().for_each(|note| *note = note.replace(&copy, ""));
        let Some(message) = error.notes.first() else { return error };
        // A patch may be for what was left out.
        let skipped = staged.skipped.first().map(|it| needs_exec(Severity::Error, WOULD_DOWNLOAD).at(it.span()));
        let skipped = skipped.map(|it| it.note(format!("without it, kustomize fails: {message}")));
        staged.causes.explain(message).or(skipped).unwrap_or(error)
    })?;
    let mut documents = Vec::new();
    for part in printed.split("\n---\n").filter(|part| !part.trim().is_empty()) {
        let text = if part.ends_with('\n') { part.to_owned() } else { format!("{part}\n") };
        let mut node = parse(&text)?;
        staged.written.retrace(&mut node, spec["path"].span());
        documents.push(BuiltDocument { text, node });
    }
    let message = format!("{WOULD_DOWNLOAD}, so its objects are left out");
    let warnings = staged.skipped.iter().map(|entry| needs_exec(Severity::Warning, &message).at(entry.span()));
    Ok(BuiltDirectory { documents, warnings: warnings.collect() })
}

/// The error has no position and quotes nothing, since nobody wrote this text and it may hold secrets.
pub fn parse(text: &str) -> Result<Node> {
    let documents = yaml::read(&Source::file("", text), Dialect::Manifest, &mut Diagnostics::new());
    let documents = documents.map_err(|error| Diagnostic::error(error.code, "the result cannot be read as YAML"))?;
    Ok(documents.into_iter().next().unwrap_or_default())
}

/// Flux writes these settings into the top kustomization file.
fn add_spec(vfs: &dyn Vfs, kustomization: &mut Node, spec: &Node, directory: &Path) {
    // This keeps Kustomize from refusing an empty file.
    if kustomization["resources"].items().is_empty() {
        *kustomization.slot("buildMetadata") = vec![Node::from("originAnnotations")].into();
    }
    for key in ["targetNamespace", "namePrefix", "nameSuffix", "buildMetadata"] {
        if !spec[key].is_null() {
            *kustomization.slot(if key == "targetNamespace" { "namespace" } else { key }) = spec[key].clone();
        }
    }
    let is_skipped = |component: &Node| {
        spec["ignoreMissingComponents"].as_bool() == Some(true)
            && component.as_str().is_some_and(|path| !vfs.exists(&directory.join(path)))
    };
    for key in ["patches", "components"].into_iter().filter(|key| !spec[*key].items().is_empty()) {
        let added = spec[key].items().iter().filter(|entry| !is_skipped(entry));
        *kustomization.slot(key) = Vec::from_iter(kustomization[key].items().iter().chain(added).cloned()).into();
    }
    for image in spec["images"].items() {
        let mut images = kustomization["images"].items().to_vec();
        match images.iter_mut().find(|own| own["name"] == image["name"]) {
            Some(own) => {
                if image.get("newTag").or(image.get("digest")).is_some() {
                    own.remove("newTag");
                    own.remove("digest");
                }
                image.fields().for_each(|(key, value)| *own.slot(key) = value.clone());
            }
            None => images.push(image.clone()),
        }
        *kustomization.slot("images") = images.into();
    }
}

/// Plugins, functions and Helm are off unless a flag enables them, and Flux enables none.
fn run(directory: &Path, allows_remote: bool) -> Result<String> {
    let mut command = Command::new("kustomize");
    command.args(["build", "--load-restrictor", "LoadRestrictionsNone"]).arg(directory);
    if !allows_remote {
        command.env("GIT_ALLOW_PROTOCOL", "none");
    }
    let failed = |message: String| Diagnostic::error(Code::ProgramFailed, message);
    let output = run_program(&mut command, "").map_err(|error| match error.kind() {
        ErrorKind::NotFound => failed("a Flux repository needs the kustomize program, which is not on PATH".into())
            .help("install Kustomize 5: https://kustomize.io"),
        _ => failed(format!("cannot run kustomize: {error}")),
    })?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    let message = String::from_utf8_lossy(&output.stderr);
    let lines = Vec::from_iter(message.lines().filter(|line| !line.starts_with("# Warning")));
    let note = String::from_iter(lines.join("\n").trim_start_matches("Error: ").chars().take(MAX_MESSAGE_CHARS));
    Err(failed("kustomize cannot build this directory".into()).note(note))
}
