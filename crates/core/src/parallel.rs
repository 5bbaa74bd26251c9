//! Spreads work over threads, and keeps the results in order.

use std::cmp::Reverse;
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use crate::budget::RunBudget;

/// Enough for the deepest tree that is read, in a debug build too.
const STACK_BYTES: usize = 32 << 20;
/// Less text than this is read or written in the time that it takes to start a thread.
const FEWEST_BYTES_SHARED: usize = 48 << 10;

/// Runs `work` on each item, on at most `threads` threads. After a `Break` no further item is started, so the
/// results are those of a prefix of `items`.
pub fn each<'a, T: Sync, R: Send>(
    items: &'a [T],
    threads: NonZeroUsize,
    work: impl Fn(&'a T) -> ControlFlow<R, R> + Sync,
) -> Vec<R> {
    let (next, stopped) = (AtomicUsize::new(0), AtomicBool::new(false));
    let worker = || {
        let mut results = Vec::new();
        while !stopped.load(Ordering::Relaxed) {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(item) = items.get(index) else { break };
            let outcome = work(item);
            stopped.fetch_or(outcome.is_break(), Ordering::Relaxed);
            let (ControlFlow::Break(result) | ControlFlow::Continue(result)) = outcome;
            results.push((index, result));
        }
        results
    };
    let budget = RunBudget::current();
    let other_worker = || budget.enter(worker);
    let mut results = std::thread::scope(|scope| {
        let spawn = |_| std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, other_worker).ok();
        let others: Vec<_> = (1..threads.get().min(items.len())).map_while(spawn).collect();
        let mut results = worker();
        for other in others {
            results.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_unstable_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Cores that are reserved for further threads. Nested work starts none if the work around it has taken them all.
struct SpareCores(usize);

static SPARE_CORES: LazyLock<AtomicUsize> =
    LazyLock::new(|| AtomicUsize::new(std::thread::available_parallelism().map_or(0, |cores| cores.get() - 1)));

impl SpareCores {
    fn take(wanted: usize) -> Self {
        let take = |spare: usize| Some(spare.saturating_sub(wanted));
        Self(SPARE_CORES.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take).unwrap_or(0).min(wanted))
    }
}

impl Drop for SpareCores {
    fn drop(&mut self) {
        SPARE_CORES.fetch_add(self.0, Ordering::Relaxed);
    }
}

/// Maps items on the cores that are free.
pub fn map<'a, T: Sync, R: Send>(items: &'a [T], work: impl Fn(&'a T) -> R + Sync) -> Vec<R> {
    let spare = SpareCores::take(items.len().saturating_sub(1));
    each(items, NonZeroUsize::MIN.saturating_add(spare.0), |item| ControlFlow::Continue(work(item)))
}

/// Like [`map`], for work that takes time in proportion to the `bytes` of text in each item. The largest go first, so
/// that the threads end together.
pub fn map_by_size<'a, T: Sync, R: Send>(
    items: &'a [T],
    bytes: impl Fn(&T) -> usize,
    work: impl Fn(&'a T) -> R + Sync,
) -> Vec<R> {
    let mut order = Vec::from_iter(items.iter().map(|item| Reverse(bytes(item))).zip(0..items.len()));
    if order.iter().map(|(Reverse(bytes), _)| bytes).sum::<usize>() < FEWEST_BYTES_SHARED {
        return items.iter().map(work).collect();
    }
    order.sort_unstable();
    let mut results = map(&order, |&(_, index)| (index, work(&items[index])));
    results.sort_unstable_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Runs two functions at the same time: `aside` on a new thread, and `here` on this one.
pub fn beside<A: Send, B>(aside: impl Fn() -> A + Sync, here: impl FnOnce() -> B) -> (A, B) {
    let budget = RunBudget::current();
    std::thread::scope(|scope| {
        let other = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, || budget.enter(&aside));
        let result = here();
        let joined = other.map(|other| other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        (joined.unwrap_or_else(|_| aside()), result)
    })
}

/// Like [`beside`], for work that never waits. If no core is free, `aside` runs after `here`.
pub fn beside_if_free<A: Send, B>(aside: impl Fn() -> A + Sync, here: impl FnOnce() -> B) -> (A, B) {
    // No core is reserved: the two use their time unevenly, so either may spread further.
    if SPARE_CORES.load(Ordering::Relaxed) == 0 {
        let result = here();
        return (aside(), result);
    }
    beside(aside, here)
}

/// Starts work whose result is wanted later, or never. `None` if there is no thread to be had.
pub fn spawn<R: Send + 'static>(work: impl FnOnce() -> R + Send + 'static) -> Option<std::thread::JoinHandle<R>> {
    std::thread::Builder::new().stack_size(STACK_BYTES).spawn(work).ok()
}

/// Starts work that only fills a cache, and does not wait for it.
pub fn in_background(warm_up: fn()) {
    spawn(warm_up);
}
