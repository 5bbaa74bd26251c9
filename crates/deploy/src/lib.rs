//! Everything that involves a cluster. [`plan()`] works out what would change, and [`apply()`] carries that out.
//!
//! A module imports only from those above it.

pub mod cluster;

pub mod release;

pub mod plan;

pub mod apply;

pub use apply::{Locks, OnDrift, Report, apply};
pub use cluster::{Cluster, Preview};
pub use plan::{Desired, Plan, order, plan};
