//! The budget of a whole run, so that many inputs which are each within their own limits cannot add up.
//!
//! [`run`] starts one for its thread, and [`crate::parallel`] passes it on. Whatever has a limit of its own calls
//! [`check`] before it starts, and adds what it took when it ends. The total does not depend on the order of the work,
//! so neither does the verdict. Outside a [`run`] nothing is counted.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::diagnostic::{Code, Diagnostic, Result};

/// The variable by which a user multiplies the budget.
pub const FACTOR_VARIABLE: &str = "PLIMSOLL_BUDGET";

const STEPS: u64 = 500_000_000;
const STEPS_PER_RELEASE: u64 = 5_000_000;
const STEPS_PER_OBJECT: u64 = 20_000;
const BYTES: u64 = 2 << 30;
const BYTES_PER_RELEASE: u64 = 16 << 20;
const BYTES_PER_VALUE: u64 = 64;

thread_local! {
    static CURRENT: RefCell<RunBudget> = const { RefCell::new(RunBudget(None)) };
}

/// A clone counts towards the same total.
#[derive(Clone)]
pub struct RunBudget(Option<Arc<Totals>>);

#[derive(Default)]
struct Totals {
    factor: f64,
    steps: Total,
    bytes: Total,
}

#[derive(Default)]
struct Total {
    used: AtomicU64,
    allowed: AtomicU64,
}

impl Total {
    fn add(&self, amount: u64) {
        // No one piece of work is that large, so the sum cannot wrap around.
        self.used.fetch_add(amount.min(u32::MAX.into()), Ordering::Relaxed);
    }

    /// The limit, if it has been passed.
    fn exceeded(&self, factor: f64) -> Option<u64> {
        let limit = (self.allowed.load(Ordering::Relaxed) as f64 * factor) as u64;
        (self.used.load(Ordering::Relaxed) > limit).then_some(limit)
    }
}

impl RunBudget {
    /// That of this thread, for another to [`enter`](Self::enter).
    pub fn current() -> Self {
        CURRENT.with_borrow(Self::clone)
    }

    pub fn enter<T>(&self, work: impl FnOnce() -> T) -> T {
        struct Restore(RunBudget);
        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.set(self.0.clone());
            }
        }
        let _outer = Restore(CURRENT.replace(self.clone()));
        work()
    }
}

/// Does `work` with a fresh budget, `factor` times the usual. None of it counts towards an outer run.
pub fn run<T>(factor: f64, work: impl FnOnce() -> T) -> T {
    let total = |allowed| Total { allowed: AtomicU64::new(allowed), ..Total::default() };
    RunBudget(Some(Arc::new(Totals { factor, steps: total(STEPS), bytes: total(BYTES) }))).enter(work)
}

/// Like [`run`], with the factor of the outer run.
pub fn run_afresh<T>(work: impl FnOnce() -> T) -> T {
    run(with_totals(|totals| totals.factor).unwrap_or(1.0), work)
}

/// Does `work` without counting it, and without refusing it.
pub fn exempt<T>(work: impl FnOnce() -> T) -> T {
    RunBudget(None).enter(work)
}

fn with_totals<T>(read: impl FnOnce(&Totals) -> T) -> Option<T> {
    CURRENT.with_borrow(|budget| budget.0.as_deref().map(read))
}

/// Raises the budget, unless it is used up. No other thread may be spending, or the verdict would depend on timing.
pub fn allow_for_releases(releases: usize) {
    allow(releases as u64 * STEPS_PER_RELEASE, releases as u64 * BYTES_PER_RELEASE);
}

/// Like [`allow_for_releases`], for objects that are about to be checked.
pub fn allow_for_objects(objects: usize) {
    allow(objects as u64 * STEPS_PER_OBJECT, 0);
}

fn allow(steps: u64, bytes: u64) {
    if check().is_ok() {
        with_totals(|totals| {
            totals.steps.allowed.fetch_add(steps, Ordering::Relaxed);
            totals.bytes.allowed.fetch_add(bytes, Ordering::Relaxed);
        });
    }
}

pub fn add_steps(steps: u64) {
    with_totals(|totals| totals.steps.add(steps));
}

/// Counts data that was read or built: the values of a tree, and bytes of text.
pub fn add_data(values: usize, bytes: usize) {
    with_totals(|totals| totals.bytes.add(values as u64 * BYTES_PER_VALUE + bytes as u64));
}

/// The error names no file, since any part of the run may be the one that finds the budget used up.
pub fn check() -> Result<()> {
    let exceeded = with_totals(|Totals { factor, steps, bytes }| {
        let steps = steps.exceeded(*factor).map(|it| format!("its templates and checks take more than {it} steps"));
        steps.or_else(|| Some(format!("it reads and renders more than {} MiB", bytes.exceeded(*factor)? >> 20)))
    });
    let Some(reason) = exceeded.flatten() else { return Ok(()) };
    Err(Diagnostic::error(Code::Limit, format!("the run as a whole is too large: {reason}"))
        .help(format!("split the input, or set {FACTOR_VARIABLE}=10 to allow ten times the usual")))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::parallel;

    #[test]
    fn the_work_of_all_threads_adds_up() {
        run(1.0, || {
            parallel::map(&[STEPS / 1000; 998], |steps| add_steps(*steps));
            parallel::beside(|| add_steps(STEPS / 1000), || add_steps(STEPS / 1000));
            assert!(check().is_ok());
            add_steps(1);
            allow_for_releases(1);
            assert!(check().is_err());
        });
    }

    #[test]
    fn an_inner_run_starts_afresh_and_leaves_the_outer_as_it_was() {
        run(1.0, || {
            run(1.0, || add_data(0, BYTES as usize + 1));
            exempt(|| add_steps(STEPS + 1));
            assert!(check().is_ok());
            add_data(0, BYTES as usize + 1);
            assert!(check().is_err() && run_afresh(check).is_ok() && exempt(check).is_ok());
        });
        assert!(check().is_ok());
    }
}
