//! Remembers the server's answers, so that releases which are planned at the same time ask each question once.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, OnceLock};

use super::{Result, locked};

type Answer<V> = Arc<OnceLock<Result<V>>>;

pub struct Memo<K, V>(Mutex<HashMap<K, Answer<V>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Clone + Eq + Hash, V: Clone> Memo<K, V> {
    /// Whoever asks while the question is open waits for its answer. A failure is shared with those, and not kept.
    pub fn get_or_ask(&self, key: K, ask: impl FnOnce() -> Result<V>) -> Result<V> {
        let answer = Arc::clone(locked(&self.0).entry(key.clone()).or_default());
        let result = answer.get_or_init(ask).clone();
        if result.is_err() {
            locked(&self.0).remove(&key);
        }
        result
    }

    pub fn insert(&self, key: K, value: V) {
        locked(&self.0).insert(key, Arc::new(OnceLock::from(Ok(value))));
    }

    pub fn forget(&self, is_outdated: impl Fn(&K) -> bool) {
        locked(&self.0).retain(|key, _| !is_outdated(key));
    }
}
