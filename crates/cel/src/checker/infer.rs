//! Works out the types that an expression leaves open, such as that of the items of `[]`.

use std::cell::Cell;

use crate::types::{Simple, Type};

/// Types can double in size at each level of an expression, so the work on one node is bounded.
const MAX_STEPS: u32 = 1500;

#[derive(Default)]
pub struct Inference<'s> {
    bindings: Vec<Option<Type<'s>>>,
    /// The bindings that the current attempt replaced.
    undo: Vec<(usize, Option<Type<'s>>)>,
    steps: Cell<u32>,
}

impl<'s> Inference<'s> {
    /// Whether the steps since the last call stayed within the limit. If not, their answers mean nothing.
    pub fn settle(&self) -> bool {
        self.steps.replace(0) < MAX_STEPS
    }

    fn step(&self) -> bool {
        self.steps.set(self.steps.get().saturating_add(1));
        self.steps.get() < MAX_STEPS
    }

    pub fn variable(&mut self) -> Type<'s> {
        self.bindings.push(None);
        Type::Variable(self.bindings.len() - 1)
    }

    /// Replaces variables by what is known of them.
    pub fn resolve(&self, ty: &Type<'s>) -> Type<'s> {
        match ty {
            _ if !self.step() => Type::Dyn,
            Type::Variable(id) => self.bindings[*id].as_ref().map_or_else(|| ty.clone(), |bound| self.resolve(bound)),
            _ => ty.with_parameters(|parameter| self.resolve(parameter)),
        }
    }

    /// Like [`Self::resolve`], with `dyn` for what is still unknown.
    pub fn finish(&self, ty: &Type<'s>) -> Type<'s> {
        fn close<'s>(ty: &Type<'s>) -> Type<'s> {
            if let Type::Variable(_) = ty { Type::Dyn } else { ty.with_parameters(close) }
        }
        close(&self.resolve(ty))
    }

    pub fn unify(&mut self, a: &Type<'s>, b: &Type<'s>) -> bool {
        self.unify_all([(a, b)])
    }

    /// Makes each pair agree, or changes nothing.
    pub fn unify_all<'t>(&mut self, pairs: impl IntoIterator<Item = (&'t Type<'s>, &'t Type<'s>)>) -> bool
    where
        's: 't,
    {
        let agree = pairs.into_iter().all(|(a, b)| self.agree(a, b));
        for (id, before) in self.undo.drain(..).rev().filter(|_| !agree) {
            self.bindings[id] = before;
        }
        agree
    }

    fn agree(&mut self, a: &Type<'s>, b: &Type<'s>) -> bool {
        match (a, b) {
            _ if !self.step() => false,
            _ if a == b => true,
            (_, Type::Variable(id)) if self.bindings[*id].is_some() || !self.mentions(a, *id) => self.bind(*id, a),
            (Type::Variable(id), _) => self.bind(*id, b),
            (Type::Dyn, _) | (_, Type::Dyn) => true,
            (Type::Simple(Simple::Null), other) | (other, Type::Simple(Simple::Null)) => is_nullable(other),
            (Type::List(a), Type::List(b)) | (Type::Optional(a), Type::Optional(b)) => self.agree(a, b),
            (Type::Map(a_key, a), Type::Map(b_key, b)) => self.agree(a_key, b_key) && self.agree(a, b),
            _ => false,
        }
    }

    fn bind(&mut self, id: usize, ty: &Type<'s>) -> bool {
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

    fn mentions(&self, ty: &Type<'s>, id: usize) -> bool {
        match ty {
            _ if !self.step() => true,
            Type::Variable(other) => {
                *other == id || self.bindings[*other].as_ref().is_some_and(|bound| self.mentions(bound, id))
            }
            Type::List(inner) | Type::Optional(inner) => self.mentions(inner, id),
            Type::Map(key, value) => self.mentions(key, id) || self.mentions(value, id),
            _ => false,
        }
    }
}

pub fn most_general<'t, 's>(a: &'t Type<'s>, b: &'t Type<'s>) -> &'t Type<'s> {
    fn covers<'s>(a: &Type<'s>, b: &Type<'s>) -> bool {
        match (a, b) {
            (Type::Dyn | Type::Variable(_), _) => true,
            (Type::List(a), Type::List(b)) | (Type::Optional(a), Type::Optional(b)) => covers(a, b),
            (Type::Map(a_key, a), Type::Map(b_key, b)) => covers(a_key, b_key) && covers(a, b),
            _ => a == b,
        }
    }
    if covers(a, b) { a } else { b }
}

fn is_nullable(ty: &Type<'_>) -> bool {
    use Simple::{Bool, Bytes, Double, Int, String, Uint};
    !matches!(
        ty,
        Type::List(_) | Type::Map(..) | Type::Simple(Bool | Int | Uint | Double | String | Bytes | Simple::Type)
    )
}
