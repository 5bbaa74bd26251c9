//! Results that are kept until a file that they read changes.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use plimsoll_core::budget;

use super::files::{Inputs, RecordingVfs};

const KEPT_UNUSED: Duration = Duration::from_secs(600);
/// A chart that is in the download cache is ready by then, and needs no note that it is on its way.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

pub struct Cached<T> {
    /// No other result has it.
    pub id: u64,
    pub value: T,
    pub inputs: Arc<Inputs>,
}

/// Has one result for each key, so that edits add none. A result is replaced if its inputs or its `variant` change.
pub struct ResultCache<T> {
    slots: Mutex<Slots<T>>,
    /// Each result has the budget of a whole run, so that a long session does not use one up.
    budget_factor: f64,
}

/// Each with the time of its last use.
type Slots<T> = HashMap<String, (Arc<Slot<T>>, Instant)>;

struct Slot<T> {
    variant: String,
    created: Instant,
    result: OnceLock<Arc<Cached<T>>>,
    /// The result that it replaces, until it has its own.
    earlier: Mutex<Option<Arc<Cached<T>>>>,
    is_started: AtomicBool,
    has_ended: Arc<AtomicBool>,
}

impl<T: Send + Sync + 'static> ResultCache<T> {
    pub fn new(budget_factor: f64) -> Self {
        Self { slots: Mutex::default(), budget_factor }
    }

    /// `make` also gets the result that it replaces. Whatever `user` is recording comes to depend on the same inputs.
    pub fn get(
        &self,
        key: &str,
        variant: &str,
        user: &RecordingVfs,
        make: impl FnOnce(&RecordingVfs, Option<&T>) -> T,
    ) -> Arc<Cached<T>> {
        let (slot, vfs) = (self.slot(key, variant, user), RecordingVfs::new(user.files));
        let result = budget::run(self.budget_factor, || slot.fill(&vfs, make));
        user.depend_on(&result.inputs);
        result
    }

    /// The same for work that may use the network. `None` if it goes on in the background, or may not start.
    pub fn get_soon(
        &self,
        key: &str,
        may_start: bool,
        user: &RecordingVfs,
        make: impl FnOnce(&RecordingVfs, Option<&T>) -> T + Send + 'static,
    ) -> Option<Arc<Cached<T>>> {
        let slot = self.slot(key, "", user);
        if may_start && !slot.is_started.swap(true, Ordering::SeqCst) {
            let (slot, vfs, factor) = (Arc::clone(&slot), RecordingVfs::new(user.files), self.budget_factor);
            super::spawn(move || drop(budget::run(factor, || slot.fill(&vfs, make)))).ok()?;
        }
        let (is_started, generation) = (slot.is_started.load(Ordering::SeqCst), user.files.generation());
        let is_wanted = || slot.created.elapsed() < LONGEST_WAIT && user.files.generation() == generation;
        while is_started && slot.result.get().is_none() && is_wanted() {
            std::thread::sleep(Duration::from_millis(1));
        }
        match slot.result.get() {
            Some(result) => {
                user.depend_on(&result.inputs);
                return Some(Arc::clone(result));
            }
            None if is_started => user.expire_when(Arc::clone(&slot.has_ended)),
            None => {
                user.expire_on_save();
                self.slots().remove(key);
            }
        }
        None
    }

    pub fn forget_unused(&self) {
        self.slots().retain(|_, (_, used)| used.elapsed() < KEPT_UNUSED);
    }

    fn slot(&self, key: &str, variant: &str, user: &RecordingVfs) -> Arc<Slot<T>> {
        let mut slots = self.slots();
        let known = slots.get(key).map(|(slot, _)| Arc::clone(slot));
        let earlier = known.as_ref().and_then(|slot| slot.result.get().cloned());
        let is_current = earlier.as_ref().is_none_or(|result| result.inputs.are_current(user.files));
        let slot = known.filter(|slot| is_current && slot.variant == variant).unwrap_or_else(|| {
            let (result, is_started, has_ended) = Default::default();
            let (variant, earlier) = (variant.into(), Mutex::new(earlier));
            Arc::new(Slot { variant, created: Instant::now(), result, earlier, is_started, has_ended })
        });
        slots.insert(key.into(), (Arc::clone(&slot), Instant::now()));
        slot
    }

    fn slots(&self) -> MutexGuard<'_, Slots<T>> {
        self.slots.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T> Slot<T> {
    fn fill(&self, vfs: &RecordingVfs, make: impl FnOnce(&RecordingVfs, Option<&T>) -> T) -> Arc<Cached<T>> {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let result = self.result.get_or_init(|| {
            let earlier = self.earlier.lock().unwrap_or_else(PoisonError::into_inner).take();
            let value = make(vfs, earlier.as_ref().map(|it| &it.value));
            Arc::new(Cached { id: NEXT.fetch_add(1, Ordering::Relaxed), value, inputs: Arc::new(vfs.take()) })
        });
        self.has_ended.store(true, Ordering::SeqCst);
        Arc::clone(result)
    }
}
