//! Decrypts a file in memory, through the `sops` program.

use std::io::{ErrorKind, Write};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use plimsoll_core::diagnostic::{Code, Diagnostic, Result, Source, SourceKind};
use plimsoll_core::yaml::{self, Dialect};

static KEEPS_ENCRYPTED: AtomicBool = AtomicBool::new(false);

/// From now on this process runs no sops, and each encrypted value is its ciphertext. A file names the key servers
/// that sops contacts, so merely opening one in an editor must not decrypt it.
pub fn keep_encrypted() {
    KEEPS_ENCRYPTED.store(true, Ordering::Relaxed);
}

/// The file with the keys that its plain text has.
fn still_encrypted(file: &Source, format: &str) -> Result<Arc<Source>> {
    let text = if format == "binary" { "{}" } else { file.text() };
    let mut documents = yaml::read(&Source::file(file.name(), text), Dialect::Values, &mut Default::default())?;
    documents.iter_mut().for_each(|document| drop(document.remove("sops")));
    let text = Vec::from_iter(documents.iter().map(yaml::to_yaml)).join("---\n");
    Ok(Source::new(SourceKind::Decrypted, file.name(), text))
}

pub fn decrypt(file: &Source, format: &str) -> Result<Arc<Source>> {
    if KEEPS_ENCRYPTED.load(Ordering::Relaxed) {
        return still_encrypted(file, format);
    }
    let failed = |reason: &str| Diagnostic::error(Code::Sops, format!("cannot decrypt {}: {reason}", file.name()));
    // A copy, since the original may have been a pipe. It is still encrypted.
    let copy = tempfile::NamedTempFile::new()
        .and_then(|mut copy| copy.write_all(file.text().as_bytes()).map(|()| copy))
        .map_err(|error| failed(&error.to_string()))?;
    let output = Command::new("sops")
        .args(["--decrypt", "--input-type", format, "--output-type", format])
        .arg(copy.path())
        .stdin(Stdio::null())
        .output()
        .map_err(|error| match error.kind() {
            ErrorKind::NotFound => failed("the sops program is not on PATH").help("install sops: https://getsops.io"),
            _ => failed(&error.to_string()),
        })?;
    if !output.status.success() {
        return Err(failed("sops failed").note(String::from_utf8_lossy(&output.stderr).trim()).help(format!(
            "check that `sops --decrypt {}` works; an age key is named by SOPS_AGE_KEY_FILE",
            file.name()
        )));
    }
    let plain = Source::decode(file.name(), output.stdout).map_err(|_| failed("its content is not text"))?;
    Ok(Source::new(SourceKind::Decrypted, file.name(), plain.text()))
}
