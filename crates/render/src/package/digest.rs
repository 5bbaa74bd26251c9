//! The sum that pins a download.

use std::fmt;

use plimsoll_core::diagnostic::{Code, Diagnostic, Result};
use sha2::{Digest as _, Sha256};

/// A SHA-256 sum in lower-case hexadecimal.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Digest(String);

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(data_encoding::HEXLOWER.encode(&Sha256::digest(bytes)))
    }

    /// Takes the sum with or without `sha256:`.
    pub fn parse(text: &str) -> Option<Self> {
        let hex = text.strip_prefix("sha256:").unwrap_or(text);
        (hex.len() == 64 && hex.bytes().all(|byte| byte.is_ascii_hexdigit())).then(|| Self(hex.to_lowercase()))
    }

    pub fn hex(&self) -> &str {
        &self.0
    }

    /// Its first digits, which keep names apart.
    pub fn short(&self, digits: usize) -> &str {
        self.0.get(..digits).unwrap_or(&self.0)
    }

    pub fn verify(&self, bytes: &[u8], what: &str) -> Result<()> {
        let found = Self::of(bytes);
        if found == *self {
            return Ok(());
        }
        Err(Diagnostic::error(Code::DigestMismatch, format!("{what} does not have the expected digest"))
            .note(format!("expected {self}"))
            .note(format!("received {found}"))
            .help(
                "it was damaged on the way, or replaced after it was published; ask its publisher before trusting it",
            ))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sha256:{}", self.0)
    }
}
