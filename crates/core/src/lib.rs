//! The types that every other crate shares: diagnostics, the YAML tree and Kubernetes objects. It does no I/O.
//!
//! Start with [`diagnostic::Diagnostic`], then [`yaml::Node`], which remembers where each value was written, and then
//! [`object::Object`].

pub mod budget;
pub mod diagnostic;
pub mod go;
pub mod masking;
pub mod object;
pub mod parallel;
pub mod serde_with;
pub mod vfs;
pub mod yaml;
