//! A project: the releases that belong together, resolved for one environment.
//!
//! `model` holds the types that every command works on. `file` reads `plimsoll.yaml` into them, and a single release
//! on the command line is [`Project::of_one`]. Nothing here fetches a package or asks a cluster.

pub mod file;
pub mod flux;
pub mod helmfile;
mod hook;
mod keys;
pub mod lock;
mod logins;
mod model;
mod order;
mod print;
mod select;
mod shared_values;
pub mod starter;

pub use hook::ProjectHook;
pub use keys::{add_flags, flag_of};
pub use model::{DisabledRelease, Need, Project, ProjectRelease, RunOptions};
pub use print::HIDDEN;
pub use select::{LabelSelector, select};
pub use shared_values::{SharedValues, UnreadPlaces};

/// The most names in one message.
const MOST_LISTED: usize = 20;

/// `a, b, c`, cut short if there are many.
pub fn listed<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let mut names = names.into_iter();
    let shown = names.by_ref().take(MOST_LISTED).collect::<Vec<_>>().join(", ");
    match names.count() {
        0 => shown,
        rest => format!("{shown} and {rest} more"),
    }
}
