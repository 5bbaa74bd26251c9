//! What a program other than Helm changes in its templates.

use std::any::Any;
use std::rc::Rc;

use super::Function;

#[derive(Clone, Default)]
pub struct TemplateExtension {
    /// They add to the usual functions, and replace those of the same name.
    pub functions: &'static [Function],
    /// What those functions get from [`crate::Call::state`].
    pub state: Option<Rc<dyn Any>>,
    /// Go's `missingkey=error`. A null then prints as `<no value>`, which only Helm removes.
    pub is_strict: bool,
}
