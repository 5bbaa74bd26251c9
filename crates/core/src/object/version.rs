//! The version of a Kubernetes API server.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Kubernetes 1.MINOR.PATCH. Compare with `version >= KubeVersion::minor(31)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct KubeVersion {
    pub minor: u32,
    pub patch: u32,
}

impl KubeVersion {
    pub const OLDEST: Self = Self::minor(25);
    /// The newest that plimsoll is tested against, and the one that it assumes.
    pub const NEWEST: Self = Self::minor(34);
    /// The newest whose kinds and fields plimsoll knows. They were read from its OpenAPI documents.
    pub const NEWEST_READ: Self = Self::minor(37);

    pub const fn minor(minor: u32) -> Self {
        Self { minor, patch: 0 }
    }
}

impl Default for KubeVersion {
    fn default() -> Self {
        Self::NEWEST
    }
}

/// Reads `1.31`, `v1.31.4`, and what providers report, such as `v1.31.4-eks-2d5f260` or `1.31+`.
impl FromStr for KubeVersion {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text.trim().trim_start_matches('v').split(['-', '+']).next().unwrap_or_default();
        match numbers.split('.').map(str::parse).collect::<Result<Vec<u32>, _>>().as_deref() {
            Ok(&[1, minor]) => Ok(Self::minor(minor)),
            Ok(&[1, minor, patch]) => Ok(Self { minor, patch }),
            _ => Err("expected a Kubernetes version such as 1.31"),
        }
    }
}

/// `1.31`: the patch hardly ever changes a verdict.
impl fmt::Display for KubeVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "1.{}", self.minor)
    }
}

#[cfg(test)]
mod tests {
    use super::KubeVersion;

    #[test]
    fn reads_what_providers_report() {
        assert_eq!("v1.31.4-eks-2d5f260".parse(), Ok(KubeVersion { minor: 31, patch: 4 }));
        assert_eq!("1.29+".parse(), Ok(KubeVersion::minor(29)));
        assert!("latest".parse::<KubeVersion>().is_err());
    }
}
