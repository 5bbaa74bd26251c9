//! Encrypts a saved plan with a passphrase, in the format of age, so that `age --decrypt` opens it too.

use std::io;
use std::path::Path;

use age::{DecryptError, scrypt};
use plimsoll_core::diagnostic::{Code, Diagnostic, Result};
use secrecy::SecretString;

use super::file::unusable;

const VARIABLE: &str = "PLIMSOLL_PLAN_KEY";
const MAGIC: &[u8] = b"age-encryption.org/";
/// How a file starts that is encrypted with a passphrase, and not for somebody's key.
pub(super) const START: &[u8] = b"age-encryption.org/v1\n-> scrypt ";
/// scrypt takes 2^N KiB. N is fixed, since a plan from a fast machine must open on a slow one.
const WORK_FACTOR: u8 = 16;
const MAX_WORK_FACTOR: u8 = 20;

/// The passphrase of saved plans.
pub struct PlanKey(SecretString);

impl PlanKey {
    /// An empty value counts as none, since that is what CI gives a job that may not see the secret.
    pub fn from_environment() -> Result<Option<Self>> {
        match std::env::var(VARIABLE) {
            Ok(text) => Ok((!text.is_empty()).then(|| Self(text.into()))),
            Err(std::env::VarError::NotPresent) => Ok(None),
            Err(_) => Err(missing_key(format!("{VARIABLE} is not valid UTF-8"))),
        }
    }

    pub(super) fn encrypt(&self, plain: &[u8]) -> io::Result<Vec<u8>> {
        let mut recipient = scrypt::Recipient::new(self.0.clone());
        recipient.set_work_factor(WORK_FACTOR);
        age::encrypt(&recipient, plain).map_err(io::Error::other)
    }
}

pub(super) fn decrypt_if_encrypted(bytes: Vec<u8>, path: &Path, key: Option<&PlanKey>) -> Result<Vec<u8>> {
    if !bytes.starts_with(MAGIC) {
        return Ok(bytes);
    }
    let help = format!("set {VARIABLE} to the passphrase with which it was saved");
    let refused = |reason: &str| Diagnostic::error(Code::PlanKey, format!("{} {reason}", path.display())).help(&help);
    let mut identity = scrypt::Identity::new(key.ok_or_else(|| refused("is encrypted"))?.0.clone());
    identity.set_max_work_factor(MAX_WORK_FACTOR);
    age::decrypt(&identity, &bytes).map_err(|error| match error {
        DecryptError::DecryptionFailed | DecryptError::NoMatchingKeys => refused("does not open with this key"),
        _ => unusable(path, "is damaged: it cannot be decrypted").help("copy it again, or make a new plan"),
    })
}

pub(super) fn missing_key(message: impl Into<String>) -> Diagnostic {
    let help = format!("set {VARIABLE} to a long passphrase, here and for `apply --plan`");
    Diagnostic::error(Code::PlanKey, message).help(help)
}
