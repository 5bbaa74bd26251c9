//! `check --fix`: chooses the fixes that need no person, and writes them.

mod ownership;
mod readers;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use plimsoll_core::diagnostic::{Code, Diagnostic, Fix, Result, Severity, edit_saved_file};
use plimsoll_core::vfs::Vfs;
use plimsoll_source::Disk;
pub use readers::FileReaders;

/// Each diagnostic reads its document again, so one round looks at no more than this. The next takes the rest.
const MAX_FIXES: usize = 1000;
const MAX_BYTES_READ: usize = 64 << 20;

/// A fix, with the diagnostic that it mends.
pub struct Mended {
    pub diagnostic: Diagnostic,
    pub fix: Fix,
}

/// By the path that has no links in it. The fixes of one file can be applied together.
pub type FixesByFile = BTreeMap<PathBuf, Vec<Mended>>;

/// Takes the fixes that are sure. A diagnostic whose fix is left to the user gets a note that says why.
pub fn choose(diagnostics: &mut [Diagnostic], allowed: &[Code], readers: &FileReaders) -> FixesByFile {
    let (mut chosen, mut refusals, mut seen) = (FixesByFile::new(), HashMap::new(), HashSet::new());
    let (mut taken, mut bytes_read) = (0, 0);
    for diagnostic in diagnostics.iter_mut().filter(|found| is_candidate(found, allowed)) {
        let Some(span) = diagnostic.span.clone() else { continue };
        if taken == MAX_FIXES || bytes_read > MAX_BYTES_READ {
            break;
        }
        let has_one_sure_fix = matches!(&diagnostic.corrections[..], [only] if only.is_sure);
        if !has_one_sure_fix {
            diagnostic.notes.push("--fix cannot be sure what was meant".into());
            continue;
        }
        bytes_read += span.source().text().len();
        let Some(fix) = diagnostic.fixes().pop() else { continue };
        let Some(first) = fix.edits.first().map(|edit| edit.span.clone()) else { continue };
        let name = Path::new(first.source().name());
        let file = Disk.canonicalize(name).unwrap_or_else(|_| name.to_owned());
        let refusal = refusals
            .entry(file.clone())
            .or_insert_with(|| ownership::refusal(&file, first.source().text(), readers.names(&file)))
            .map(String::from)
            .or_else(|| readers.objection(&file, &span.written()))
            .or_else(|| (!fix.is_sure).then(|| "the change may reach more than this one place".into()));
        if let Some(reason) = refusal {
            diagnostic.notes.push(format!("--fix leaves this, since {reason}"));
            continue;
        }
        let others = chosen.entry(file.clone()).or_default();
        if seen.insert((file, first.range())) && others.iter().all(|other| !other.fix.collides_with(&fix)) {
            others.push(Mended { diagnostic: diagnostic.clone(), fix });
            taken += 1;
        }
    }
    chosen.retain(|_, fixes| !fixes.is_empty());
    chosen
}

pub fn is_candidate(diagnostic: &Diagnostic, allowed: &[Code]) -> bool {
    !diagnostic.corrections.is_empty() && diagnostic.severity != Severity::Note && !diagnostic.is_allowed_by(allowed)
}

/// Changes all of a file or nothing.
pub fn write(file: &Path, fixes: &[Mended]) -> Result<()> {
    let mut edits = Vec::from_iter(fixes.iter().flat_map(|mended| mended.fix.edits.iter().cloned()));
    edits.sort_by_key(|edit| (edit.span.range().start, edit.span.range().end));
    let changed = || {
        Diagnostic::error(Code::Io, format!("{} changed while it was checked", file.display())).help("run --fix again")
    };
    let bytes = edit_saved_file(&Disk.read(file)?, &edits).ok_or_else(changed)?;
    Disk.replace(file, &bytes).map_err(|error| Diagnostic::io("write", file, &error))
}
