//! Everything that involves a cluster. A module imports only from those above it.

pub mod cluster;

pub mod release;

pub mod plan;

pub mod apply;
