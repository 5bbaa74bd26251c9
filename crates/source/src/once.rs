//! Keeps threads from downloading the same thing at the same time.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use plimsoll_core::diagnostic::{Result, Source};

/// Runs `work` while no other thread does so for `key`. One that had to wait then finds the result in the cache.
pub fn one_at_a_time<T>(key: &str, work: impl FnOnce() -> T) -> T {
    static TURNS: Mutex<BTreeMap<String, Arc<Mutex<()>>>> = Mutex::new(BTreeMap::new());
    let turn = Arc::clone(TURNS.lock().unwrap_or_else(PoisonError::into_inner).entry(key.into()).or_default());
    let _held = turn.lock().unwrap_or_else(PoisonError::into_inner);
    work()
}

type Index = OnceLock<Result<Arc<Source>>>;

/// The indexes of chart repositories that a run has read. Clones share them.
#[derive(Clone, Default)]
pub struct RepositoryIndexes(Arc<Mutex<HashMap<String, Arc<Index>>>>);

impl RepositoryIndexes {
    pub(crate) fn get(&self, key: String, download: impl FnOnce() -> Result<Arc<Source>>) -> Result<Arc<Source>> {
        let index = Arc::clone(self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default());
        index.get_or_init(download).clone()
    }
}

/// The keys may hold passwords.
impl fmt::Debug for RepositoryIndexes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("RepositoryIndexes")
    }
}
