//! The file of a saved plan: one JSON object, which may be encrypted as a whole.

use std::io::{Read, Write};
use std::path::Path;
use std::{fs, io};

use data_encoding::HEXLOWER;
use plimsoll_core::diagnostic::{Code, Diagnostic, Result};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use super::{PlanKey, SavedPlan, encryption};

const KIND: &str = "plimsoll-plan";
const START: &[u8] = br#"{"kind":"plimsoll-plan""#;
/// Raise it with any change to the serialised form of a plan.
const FORMAT: u64 = 1;

/// The part that every format has.
#[derive(Deserialize)]
struct Version {
    kind: String,
    format: u64,
}

#[derive(Serialize, Deserialize)]
struct Envelope<'a> {
    kind: &'a str,
    format: u64,
    /// Of `content`, as it is written. It shows damage; only encryption shows a deliberate edit.
    sha256: &'a str,
    #[serde(borrow)]
    content: &'a RawValue,
}

impl SavedPlan {
    /// Replaces the file in one step. `knows_a_secret` is for secrets in the input that are in no object.
    pub fn write(&self, path: &Path, key: Option<&PlanKey>, knows_a_secret: bool) -> Result<()> {
        if key.is_none() && (knows_a_secret || self.holds_a_secret()) {
            return Err(encryption::missing_key("the plan holds a secret, so it is saved only encrypted"));
        }
        let failed = |error: io::Error| Diagnostic::io("write", path, &error);
        if !may_replace(path).map_err(failed)? {
            return Err(unusable(path, "exists, and is not a saved plan").help("give --save another name"));
        }
        let content = serde_json::value::to_raw_value(self).map_err(|error| failed(error.into()))?;
        let envelope = Envelope { kind: KIND, format: FORMAT, sha256: &digest(&content), content: &content };
        let json = serde_json::to_vec(&envelope).map_err(|error| failed(error.into()))?;
        let bytes = match key {
            Some(key) => key.encrypt(&json).map_err(failed)?,
            None => json,
        };
        replace(path, &bytes).map_err(failed)
    }

    pub fn read(path: &Path, key: Option<&PlanKey>) -> Result<Self> {
        let bytes = fs::read(path).map_err(|error| Diagnostic::io("read", path, &error))?;
        let json = encryption::decrypt_if_encrypted(bytes, path, key)?;
        Self::parse(&json).map_err(|(reason, help)| unusable(path, &reason).help(help))
    }

    /// The error is a reason and a cure. Serde's own messages are left out, since they may quote a secret.
    fn parse(json: &[u8]) -> Result<Self, (String, &'static str)> {
        let damaged = |how: &str| (format!("is damaged: {how}"), "copy it again, or make a new plan");
        let foreign = || ("is not a saved plan".to_owned(), "`plimsoll diff --save FILE` writes one");
        let format = match serde_json::from_slice::<Version>(json) {
            Ok(Version { kind, format }) if kind == KIND => format,
            Err(error) if json.starts_with(START) => {
                return Err(damaged(if error.is_eof() { "it is cut short" } else { "it is not valid JSON" }));
            }
            _ => return Err(foreign()),
        };
        if format != FORMAT {
            let (age, help) = match format > FORMAT {
                true => ("a newer", "upgrade plimsoll, or make a new plan"),
                false => ("an older", "make a new plan"),
            };
            return Err((format!("is in format {format}, from {age} plimsoll; this one reads format {FORMAT}"), help));
        }
        let envelope: Envelope = serde_json::from_slice(json).map_err(|_| damaged("a part of it is missing"))?;
        if digest(envelope.content) != envelope.sha256 {
            return Err(damaged("its content does not match its checksum"));
        }
        serde_json::from_str(envelope.content.get()).map_err(|_| damaged("its content cannot be read"))
    }
}

/// `reason` follows the file's name.
pub(super) fn unusable(path: &Path, reason: &str) -> Diagnostic {
    Diagnostic::error(Code::PlanFile, format!("{} {reason}", path.display()))
}

fn digest(content: &RawValue) -> String {
    HEXLOWER.encode(&Sha256::digest(content.get()))
}

/// A slip such as `--save prod.yaml` must not destroy that file. An empty one is what `mktemp` makes.
fn may_replace(path: &Path) -> io::Result<bool> {
    let mut start = Vec::new();
    if path.is_file() {
        fs::File::open(path)?.take(64).read_to_end(&mut start)?;
    }
    Ok(start.is_empty() || start.starts_with(START) || start.starts_with(encryption::START))
}

/// Only its owner can read the new file.
fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // A pipe or a device must stay what it is.
    if fs::metadata(path).is_ok_and(|existing| !existing.is_file()) {
        return fs::write(path, bytes);
    }
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.into());
    let directory = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut file = tempfile::NamedTempFile::new_in(directory)?;
    file.write_all(bytes)?;
    file.persist(&path).map(drop).map_err(|error| error.error)
}
