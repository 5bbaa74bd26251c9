//! Shares the server's answers between releases, also where each needs one that is newer than its question.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use crate::cluster;

/// An answer, and when it was asked for.
type Slot<V> = Arc<Mutex<Option<(Instant, V)>>>;

pub(super) struct SharedAnswers<K, V>(Mutex<HashMap<K, Slot<V>>>);

impl<K, V> Default for SharedAnswers<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Clone> SharedAnswers<K, V> {
    /// An answer to a question that was sent after `since`, or any answer if that is `None`. Those who ask while a
    /// question is open wait for it, and then share that answer or the next.
    pub fn get(&self, key: K, since: Option<Instant>, ask: impl FnOnce() -> cluster::Result<V>) -> cluster::Result<V> {
        let slot = Arc::clone(self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default());
        let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, answer)) = slot.as_ref().filter(|(asked, _)| since.is_none_or(|since| *asked > since)) {
            return Ok(answer.clone());
        }
        let (asked, answer) = (Instant::now(), ask()?);
        *slot = Some((asked, answer.clone()));
        Ok(answer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_from_before_the_question_is_shared_only_if_any_will_do() {
        let answers = SharedAnswers::<&str, u8>::default();
        let get = |since, answer| answers.get("pods", since, || Ok(answer)).ok();
        assert_eq!([get(None, 1), get(None, 2)], [Some(1), Some(1)]);
        assert_eq!(get(Some(Instant::now()), 3), Some(3));
    }
}
