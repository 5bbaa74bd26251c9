//! Counts the cost of an evaluation as it runs, and stops it at the limit.

use std::cell::Cell;

use super::{Evaluation, Failure};

/// What the server allows one evaluation to cost, and all those on one object.
pub const COST_LIMIT: u64 = 1_000_000;
pub const OBJECT_COST_LIMIT: u64 = 10 * COST_LIMIT;
/// The server charges one unit to join or compare lists of any size, and guesses at a regular expression. This bounds
/// the time and memory that an object's rules really take. A step is one operation, 16 bytes read or 8 bytes built.
const WORK_LIMIT: u64 = 30_000_000;

/// What one evaluation took, or all those on one object.
#[derive(Clone, Copy, Default)]
pub struct CostUsage {
    /// As the server counts.
    pub cost: u64,
    work: u64,
}

impl CostUsage {
    pub(crate) fn of_work(steps: usize) -> Self {
        Self { cost: 0, work: steps as u64 }
    }

    /// Adds an evaluation's cost to the total for one object. Returns its result, or a failure if the total is over a
    /// limit.
    pub fn add_evaluation<T>(&mut self, Evaluation { result, usage }: Evaluation<T>) -> Result<T, Failure> {
        *self = Self { cost: self.cost.saturating_add(usage.cost), work: self.work.saturating_add(usage.work) };
        match result {
            Err(failure) if failure.is_limit() => Err(failure),
            _ if self.cost > OBJECT_COST_LIMIT => Err(Failure::ObjectCostLimit),
            _ if self.work > WORK_LIMIT => Err(Failure::WorkLimit),
            result => result,
        }
    }
}

#[derive(Default)]
pub struct CostTracker {
    pub cost: Cell<u64>,
    work: Cell<u64>,
}

impl Drop for CostTracker {
    fn drop(&mut self) {
        plimsoll_core::budget::add_steps(self.work.get().min(WORK_LIMIT));
    }
}

impl CostTracker {
    pub fn charge(&self, cost: u64) -> Result<(), Failure> {
        self.cost.set(self.cost.get().saturating_add(cost));
        if self.cost.get() > COST_LIMIT { Err(Failure::CostLimit) } else { Ok(()) }
    }

    pub fn work(&self, steps: usize) -> Result<(), Failure> {
        self.work.set(self.work.get().saturating_add(steps as u64));
        if self.work.get() > WORK_LIMIT { Err(Failure::WorkLimit) } else { Ok(()) }
    }

    /// One operation on a value of this size.
    pub fn read(&self, bytes: usize) -> Result<(), Failure> {
        self.work(1 + bytes / 16)
    }

    pub fn usage(&self) -> CostUsage {
        CostUsage { cost: self.cost.get(), work: self.work.get() }
    }

    /// Call this before building `count` values of type `T`.
    pub fn reserve<T>(&self, count: usize) -> Result<(), Failure> {
        self.work(count.saturating_mul(size_of::<T>()) / 8)
    }
}
