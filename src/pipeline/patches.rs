//! Reads a release's patches, applies them, and points the mistakes that they bring at their lines.

use std::collections::{HashMap, HashSet};
use std::path::{Path as FilePath, PathBuf};

use plimsoll_check::{Catalog, CheckContext};
use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Path, Span, Subject};
use plimsoll_core::masking::shape;
use plimsoll_core::object::Object;
use plimsoll_core::vfs::Vfs;
use plimsoll_core::yaml::Node;
use plimsoll_render::patch::{self, ManifestPatch, PatchedObject};

/// How many objects are checked again after each of their patches. The rest keep their places in the templates.
const MAX_REPLAYED_OBJECTS: usize = 200;

#[derive(Clone, Debug)]
pub enum PatchInput {
    File(PathBuf),
    /// One document that is a part of another file. A `path` in it is relative to that file.
    Inline(Node),
}

impl PatchInput {
    /// An entry that Kustomize would apply, which lets a target match nothing.
    pub fn of_kustomize(mut entry: Node) -> Self {
        if entry.get("target").is_some() {
            *entry.slot("options").slot("optional") = true.into();
        }
        Self::Inline(entry)
    }

    pub(super) fn file(&self) -> Option<&PathBuf> {
        if let Self::File(path) = self { Some(path) } else { None }
    }
}

pub(super) fn read(vfs: &dyn Vfs, inputs: &[PatchInput], diagnostics: &mut Diagnostics) -> Vec<ManifestPatch> {
    let beside = |name: &str, entry: Option<&Span>| {
        let file = entry.map(|entry| PathBuf::from(entry.written().source().name())).unwrap_or_default();
        vfs.source(&file.parent().unwrap_or(FilePath::new("")).join(name))
    };
    let mut patches = Vec::new();
    for input in inputs {
        let documents = match input {
            PatchInput::Inline(document) => vec![document.clone()],
            PatchInput::File(path) => {
                let read = vfs.source(path).and_then(|file| Object::read_documents(&file, diagnostics));
                if read.as_ref().is_ok_and(Vec::is_empty) {
                    let error = Diagnostic::error(Code::InvalidPatch, format!("{} holds no patch", path.display()));
                    diagnostics.push(error.help("to keep a file that patches nothing, write `[]` in it"));
                }
                diagnostics.accept(read).unwrap_or_default()
            }
        };
        for document in &documents {
            patches.extend(ManifestPatch::parse(document, &beside, diagnostics));
        }
    }
    patches
}

/// The patches of one build, and what they changed.
#[derive(Default)]
pub(super) struct AppliedPatches<'a> {
    patches: &'a [ManifestPatch],
    catalog: Catalog,
    namespace: String,
    files: HashSet<String>,
    /// Each with the identity that it ended up with.
    objects: Vec<(Subject, PatchedObject)>,
}

/// What tells one mistake from another, although a patch may have moved the items of a list.
type Mistake = (Code, Path);

impl<'a> AppliedPatches<'a> {
    pub fn apply(
        patches: &'a [ManifestPatch],
        objects: &mut Vec<Object>,
        catalog: Catalog,
        namespace: &str,
        diagnostics: &mut Diagnostics,
    ) -> Self {
        let patched = patch::apply(patches, objects, &catalog, namespace, diagnostics);
        let objects = patched.into_iter().map(|it| (Subject::from(&objects[it.index]), it)).collect();
        let files = patches.iter().filter_map(|patch| patch.nearest_to(&Path::root())).map(|it| file_of(&it)).collect();
        Self { patches, catalog, namespace: namespace.into(), files, objects }
    }

    /// Patches the objects of another render in the same way.
    pub fn repeat(&self, objects: &mut Vec<Object>) {
        if !self.patches.is_empty() {
            patch::apply(self.patches, objects, &self.catalog, &self.namespace, &mut Diagnostics::new());
        }
    }

    /// Whether the diagnostic points into a file of patches, so that no value needs to be looked for.
    pub fn holds(&self, diagnostic: &Diagnostic) -> bool {
        !self.files.is_empty() && diagnostic.span.as_ref().is_some_and(|span| self.files.contains(&file_of(span)))
    }

    /// A value that a patch wrote has the patch's position already. But a patch can also remove a field, or make
    /// another one wrong. Such a diagnostic is moved to the patch before which the checks do not give it.
    pub fn blame(&self, context: &CheckContext<'_>, diagnostics: &mut [Diagnostic]) {
        let (mut replayed, mut by_name) = (HashMap::new(), HashMap::<&str, Vec<usize>>::new());
        for (at, (subject, _)) in self.objects.iter().enumerate() {
            by_name.entry(subject.name.as_str()).or_default().push(at);
        }
        for diagnostic in diagnostics {
            let Some(subject) = diagnostic.object.as_ref() else { continue };
            let mut named = by_name.get(subject.name.as_str()).into_iter().flatten().copied();
            let Some(at) = named.find(|at| is_same(&self.objects[*at].0, subject)) else { continue };
            if replayed.len() == MAX_REPLAYED_OBJECTS && !replayed.contains_key(&at) {
                continue;
            }
            let brought = replayed.entry(at).or_insert_with(|| self.brought(&self.objects[at].1, context));
            let Some(patch) = brought.get(&mistake(diagnostic)) else { continue };
            let Some(span) = patch.nearest_to(&diagnostic.field.clone().unwrap_or_default()) else { continue };
            if diagnostic.span.as_ref().map(file_of) != Some(file_of(&span)) {
                diagnostic.related.retain(|(other, _)| other.written() != span.written());
                let earlier = diagnostic.span.replace(span);
                diagnostic.related.extend(earlier.map(|span| (span.written(), "the patch makes this wrong".into())));
            }
        }
    }

    /// The last patch that brought each mistake.
    fn brought(&self, patched: &PatchedObject, context: &CheckContext<'_>) -> HashMap<Mistake, &'a ManifestPatch> {
        let mistakes = |object: &Object| {
            let mut found = Diagnostics::new();
            plimsoll_check::objects(std::slice::from_ref(object), &self.catalog, context, &mut found);
            found.iter().map(mistake).collect::<HashSet<_>>()
        };
        let (mut object, mut brought, patches) = (patched.original.clone(), HashMap::new(), self.patches);
        let mut before = mistakes(&object);
        for patch in patched.patches.iter().map(|at| &patches[*at]) {
            let Ok(Some(next)) = patch.apply_to(&object, &self.catalog) else { break };
            let after = mistakes(&next);
            brought.extend(after.difference(&before).map(|new| (new.clone(), patch)));
            (object, before) = (next, after);
        }
        brought
    }
}

/// The object may have been given its namespace since it was patched.
fn is_same(patched: &Subject, subject: &Subject) -> bool {
    (&patched.name, &patched.kind, &patched.api_version) == (&subject.name, &subject.kind, &subject.api_version)
        && patched.namespace.as_ref().zip(subject.namespace.as_ref()).is_none_or(|(own, other)| own == other)
}

fn file_of(span: &Span) -> String {
    span.written().source().name().to_owned()
}

fn mistake(diagnostic: &Diagnostic) -> Mistake {
    (diagnostic.code, diagnostic.field.as_ref().map(shape).unwrap_or_default())
}
