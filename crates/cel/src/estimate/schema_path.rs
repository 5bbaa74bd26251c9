//! Follows an expression through the schema, to find the size of what it names.
//!
//! The server keeps each path in a Go slice and extends it with `append`. Two paths that branch from one with
//! spare capacity therefore share their next step, and the later one overwrites it: in
//! `self.a.all(x, x.list.all(y, y == x.name))` the inner loop is charged by the size of `name`. That decides
//! whether real CRDs are accepted, so paths here share their storage in the same way.

use plimsoll_core::object::KubeVersion;

use crate::cost::Size;
use crate::escape::{is_reserved, unescape};
use crate::types::{SchemaForm, ShapeRef};

#[derive(Clone, Copy)]
pub enum SchemaStep<'e> {
    Field(&'e str),
    /// An item of a list or a value of a map.
    Element,
    Key,
    Index,
}

/// The first step stands for `self`, whatever it is. The default is the empty path, which leads nowhere.
#[derive(Clone, Copy, Default)]
pub struct SchemaPath {
    buffer: usize,
    length: usize,
}

pub struct SchemaPaths<'e> {
    /// The length of each buffer is its capacity in Go.
    buffers: Vec<Vec<SchemaStep<'e>>>,
    root: Option<ShapeRef<'e>>,
    server: KubeVersion,
}

impl<'e> SchemaPaths<'e> {
    pub fn new(root: Option<ShapeRef<'e>>, server: KubeVersion) -> Self {
        Self { buffers: vec![Vec::new()], root, server }
    }

    pub fn start(&mut self) -> SchemaPath {
        self.extend(SchemaPath::default(), SchemaStep::Element)
    }

    pub fn extend(&mut self, SchemaPath { mut buffer, length }: SchemaPath, step: SchemaStep<'e>) -> SchemaPath {
        if length == self.buffers[buffer].len() {
            let mut grown = self.buffers[buffer].clone();
            grown.resize((2 * length).max(1), step);
            buffer = self.buffers.len();
            self.buffers.push(grown);
        }
        self.buffers[buffer][length] = step;
        SchemaPath { buffer, length: length + 1 }
    }

    pub fn size(&self, path: SchemaPath) -> Option<Size> {
        self.size_after(path, None)
    }

    pub fn item_size(&self, list: SchemaPath) -> Option<Size> {
        self.size_after(list, Some(SchemaStep::Element))
    }

    fn size_after(&self, path: SchemaPath, last: Option<SchemaStep<'e>>) -> Option<Size> {
        let mut steps = self.buffers[path.buffer].get(1..path.length)?.iter().copied().chain(last);
        let mut shape = self.root?;
        while let Some(step) = steps.next() {
            shape = match (step, shape.form()) {
                // The server finds no size for a reserved word that is not escaped.
                (SchemaStep::Field(name), SchemaForm::Object) if !is_reserved(name) => {
                    shape.property(&unescape(name))?
                }
                (SchemaStep::Element, SchemaForm::List(inner, _) | SchemaForm::Map(inner)) => inner,
                (SchemaStep::Key, SchemaForm::Map(_)) => return steps.next().is_none().then_some(Size::up_to(0)),
                _ => return None,
            };
        }
        Some(Size::up_to(shape.max_size(self.server)))
    }
}
