//! What every other crate speaks in: diagnostics, the YAML tree and Kubernetes objects. It does no I/O.

pub mod diagnostic;
pub mod go;
pub mod masking;
pub mod object;
pub mod parallel;
pub mod vfs;
pub mod yaml;
