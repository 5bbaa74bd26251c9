//! Texts that Go programs read in their own way, and that we must read alike.

pub mod duration;
pub mod pattern;
pub mod semver;
pub mod url;
