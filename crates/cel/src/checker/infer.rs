//! Works out the types that an expression leaves open, such as that of the items of `[]`.

use std::cell::Cell;

use crate::types::{CelType, ScalarType};

/// Types can double in size at each level of an expression, so the work on one node is bounded.
const MAX_STEPS: u32 = 1500;

#[derive(Default)]
pub struct Inference<'s> {
    bindings: Vec<Option<CelType<'s>>>,
    /// The bindings that the current attempt replaced.
    undo: Vec<(usize, Option<CelType<'s>>)>,
    steps: Cell<u32>,
}

impl<'s> Inference<'s> {
    /// Resets the count of steps, and returns whether it stayed within the limit. If not, the inferred types are not
    /// valid.
    pub fn finish_node(&self) -> bool {
        self.steps.replace(0) < MAX_STEPS
    }

    fn step(&self) -> bool {
        self.steps.set(self.steps.get().saturating_add(1));
        self.steps.get() < MAX_STEPS
    }

    pub fn variable(&mut self) -> CelType<'s> {
        self.bindings.push(None);
        CelType::Variable(self.bindings.len() - 1)
    }

    /// Replaces variables by what is known of them.
    pub fn resolve(&self, ty: &CelType<'s>) -> CelType<'s> {
        match ty {
            _ if !self.step() => CelType::Dyn,
            CelType::Variable(id) => {
                self.bindings[*id].as_ref().map_or_else(|| ty.clone(), |bound| self.resolve(bound))
            }
            _ => ty.with_parameters(|parameter| self.resolve(parameter)),
        }
    }

    /// Like [`Self::resolve`], with `dyn` for what is still unknown.
    pub fn finish(&self, ty: &CelType<'s>) -> CelType<'s> {
        fn close<'s>(ty: &CelType<'s>) -> CelType<'s> {
            if let CelType::Variable(_) = ty { CelType::Dyn } else { ty.with_parameters(close) }
        }
        close(&self.resolve(ty))
    }

    pub fn unify(&mut self, a: &CelType<'s>, b: &CelType<'s>) -> bool {
        self.unify_all([(a, b)])
    }

    /// Makes each pair agree, or changes nothing.
    pub fn unify_all<'t>(&mut self, pairs: impl IntoIterator<Item = (&'t CelType<'s>, &'t CelType<'s>)>) -> bool
    where
        's: 't,
    {
        let agree = pairs.into_iter().all(|(a, b)| self.agree(a, b));
        for (id, before) in self.undo.drain(..).rev().filter(|_| !agree) {
            self.bindings[id] = before;
        }
        agree
    }

    fn agree(&mut self, a: &CelType<'s>, b: &CelType<'s>) -> bool {
        match (a, b) {
            _ if !self.step() => false,
            _ if a == b => true,
            (_, CelType::Variable(id)) if self.bindings[*id].is_some() || !self.mentions(a, *id) => self.bind(*id, a),
            (CelType::Variable(id), _) => self.bind(*id, b),
            (CelType::Dyn, _) | (_, CelType::Dyn) => true,
            (CelType::Simple(ScalarType::Null), other) | (other, CelType::Simple(ScalarType::Null)) => {
                is_nullable(other)
            }
            (CelType::List(a), CelType::List(b)) | (CelType::Optional(a), CelType::Optional(b)) => self.agree(a, b),
            (CelType::Map(a_key, a), CelType::Map(b_key, b)) => self.agree(a_key, b_key) && self.agree(a, b),
            _ => false,
        }
    }

    fn bind(&mut self, id: usize, ty: &CelType<'s>) -> bool {
        let bound = self.bindings[id].clone();
        let wider = match &bound {
            Some(bound) if !self.agree(ty, bound) => return false,
            Some(bound) => most_general(ty, bound),
            None => ty,
        };
        if self.mentions(wider, id) {
            return bound.is_some();
        }
        self.undo.push((id, self.bindings[id].replace(wider.clone())));
        true
    }

    fn mentions(&self, ty: &CelType<'s>, id: usize) -> bool {
        match ty {
            _ if !self.step() => true,
            CelType::Variable(other) => {
                *other == id || self.bindings[*other].as_ref().is_some_and(|bound| self.mentions(bound, id))
            }
            CelType::List(inner) | CelType::Optional(inner) => self.mentions(inner, id),
            CelType::Map(key, value) => self.mentions(key, id) || self.mentions(value, id),
            _ => false,
        }
    }
}

pub fn most_general<'t, 's>(a: &'t CelType<'s>, b: &'t CelType<'s>) -> &'t CelType<'s> {
    fn covers<'s>(a: &CelType<'s>, b: &CelType<'s>) -> bool {
        match (a, b) {
            (CelType::Dyn | CelType::Variable(_), _) => true,
            (CelType::List(a), CelType::List(b)) | (CelType::Optional(a), CelType::Optional(b)) => covers(a, b),
            (CelType::Map(a_key, a), CelType::Map(b_key, b)) => covers(a_key, b_key) && covers(a, b),
            _ => a == b,
        }
    }
    if covers(a, b) { a } else { b }
}

fn is_nullable(ty: &CelType<'_>) -> bool {
    use ScalarType::{Bool, Bytes, Double, Int, String, Uint};
    !matches!(
        ty,
        CelType::List(_)
            | CelType::Map(..)
            | CelType::Simple(Bool | Int | Uint | Double | String | Bytes | ScalarType::Type)
    )
}
