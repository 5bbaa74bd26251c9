//! Tells whether other values render the same as the user's own.

use std::cell::OnceCell;

use plimsoll_core::diagnostic::{Diagnostic, Diagnostics};
use plimsoll_core::yaml::Node;
use plimsoll_render::Rendered;

use crate::pipeline::rerender::Rerender;

pub struct Baseline<'a> {
    pub user: &'a Node,
    rerender: Rerender<'a>,
    /// `None` if it failed.
    rendered: Option<&'a Rendered>,
    /// A failed render may have stopped at the values schema, which the others skip, so it is made again.
    failed: OnceCell<Option<(Rendered, Diagnostics)>>,
}

impl<'a> Baseline<'a> {
    pub fn new(user: &'a Node, rendered: Option<&'a Rendered>, rerender: Rerender<'a>) -> Self {
        Self { user, rerender, rendered, failed: OnceCell::new() }
    }

    pub fn has_failed(&self) -> bool {
        self.rendered.is_none()
    }

    /// `None` if too much work has been done.
    pub fn is_same_with(&self, change: impl FnOnce(&mut Node)) -> Option<bool> {
        let errors = |found: &Diagnostics| {
            Vec::from_iter(found.iter().filter(|found| found.is_error()).map(Diagnostic::to_string))
        };
        let (own, own_errors) = match self.rendered {
            Some(rendered) => (rendered, Vec::new()),
            None => {
                let (rendered, found) = self.failed.get_or_init(|| self.rerender.run(self.user)).as_ref()?;
                (rendered, errors(found))
            }
        };
        let mut values = self.user.clone();
        change(&mut values);
        let (other, found) = self.rerender.run(&values)?;
        Some(own.objects == other.objects && own.notes == other.notes && own_errors == errors(&found))
    }
}
