//! Durations, regular expressions, versions and URLs. Kubernetes and Helm are written in Go, so we must read these as
//! Go does.

pub mod duration;
pub mod pattern;
pub mod semver;
pub mod url;
