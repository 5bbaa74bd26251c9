//! Everything that a chart learns from outside its files and values: the cluster, the clock, time zones and randomness.
//! The answers never change within a run, so a second render gives the same objects.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use jiff::tz::TimeZone;
use plimsoll_core::diagnostic::{Result, Text};
use plimsoll_core::yaml::Node;

/// Past these, questions are not kept one by one.
const MOST_API_QUESTIONS: usize = 1000;
const LONGEST_API: usize = 512;

/// The arguments of Helm's `lookup`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Lookup {
    pub api_version: Text,
    pub kind: Text,
    /// Empty for every namespace, or for a kind that has none.
    pub namespace: Text,
    /// Empty for a list.
    pub name: Text,
}

/// What templates have asked about `.Capabilities.APIVersions`.
#[derive(Clone, Debug, Default)]
pub struct ApiQuestions {
    /// The arguments of `Has`.
    pub about: BTreeSet<Text>,
    /// They have read the list itself, say with `range`.
    pub is_about_all: bool,
}

pub trait Host: Sync {
    /// The object or list as the server returns it; `None` if there is no such object, or no cluster.
    fn lookup(&self, query: &Lookup) -> Result<Option<Node>>;

    /// Notes that the output may depend on whether this API is served, or for `None` on all that are.
    fn note_api_question(&self, api: Option<&str>);

    fn now(&self) -> jiff::Timestamp;

    /// The zone that Go calls `Local`.
    fn local_time_zone(&self) -> TimeZone;

    /// The zone with exactly this IANA name, such as `Europe/Berlin`.
    fn time_zone(&self, name: &str) -> Option<TimeZone>;

    /// Secret random bytes, from which random texts, numbers and UUIDs are derived.
    fn seed(&self) -> [u8; 32];

    /// Calls `make` the first time for each key, and returns that result from then on. Private keys, certificates and
    /// password hashes are made this way: they are slow, and they take their randomness from the operating system.
    fn memoize(&self, key: [u8; 32], make: &dyn Fn() -> Result<String>) -> Result<String>;
}

type Reader<'a> = dyn Fn(&Lookup) -> Result<Option<Node>> + Send + Sync + 'a;

/// It has a lock of its own, so that several can be made at once.
type Memo = Arc<Mutex<Option<String>>>;

/// The real host. It reads the clock and the seed once, and asks the cluster once for each lookup.
pub struct CachedHost<'a> {
    now: jiff::Timestamp,
    seed: [u8; 32],
    read: Box<Reader<'a>>,
    lookups: Mutex<HashMap<Lookup, Option<Node>>>,
    api_questions: Mutex<ApiQuestions>,
    memoized: Arc<Mutex<HashMap<[u8; 32], Memo>>>,
}

impl<'a> CachedHost<'a> {
    /// With no cluster, every `lookup` is empty.
    pub fn offline() -> Self {
        Self::with_cluster(|_| Ok(None))
    }

    pub fn with_cluster(read: impl Fn(&Lookup) -> Result<Option<Node>> + Send + Sync + 'a) -> Self {
        Self {
            now: jiff::Timestamp::now(),
            seed: rand::random(),
            read: Box::new(read),
            lookups: Mutex::default(),
            api_questions: Mutex::default(),
            memoized: Arc::default(),
        }
    }

    /// A host with the same clock, randomness and private keys, in another cluster.
    pub fn in_cluster<'b>(&self, read: impl Fn(&Lookup) -> Result<Option<Node>> + Send + Sync + 'b) -> CachedHost<'b> {
        let (now, seed, memoized) = (self.now, self.seed, Arc::clone(&self.memoized));
        CachedHost {
            now,
            seed,
            read: Box::new(read),
            lookups: Mutex::default(),
            api_questions: Mutex::default(),
            memoized,
        }
    }

    /// What templates have looked up, with the answers.
    pub fn lookups(&self) -> Vec<(Lookup, Option<Node>)> {
        Vec::from_iter(self.lookups.lock().unwrap_or_else(PoisonError::into_inner).clone())
    }

    pub fn api_questions(&self) -> ApiQuestions {
        self.api_questions.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// The Secrets that templates have looked up. Of a list, the records of releases are left out for their size.
    pub fn secrets_read(&self) -> Vec<Node> {
        let lookups = self.lookups.lock().unwrap_or_else(PoisonError::into_inner);
        let is_record = |secret: &Node| {
            secret["type"].as_str().is_some_and(|it| it.starts_with("helm.sh/") || it.starts_with("plimsoll/"))
        };
        let mut secrets = Vec::new();
        for (query, answer) in lookups.iter().filter(|(query, _)| query.kind == "Secret") {
            let Some(answer) = answer else { continue };
            match query.name.is_empty() {
                true => secrets.extend(answer["items"].items().iter().filter(|item| !is_record(item)).cloned()),
                false => secrets.push(answer.clone()),
            }
        }
        secrets
    }
}

impl Host for CachedHost<'_> {
    fn lookup(&self, query: &Lookup) -> Result<Option<Node>> {
        let mut lookups = self.lookups.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(answer) = lookups.get(query) {
            return Ok(answer.clone());
        }
        let answer = (self.read)(query)?;
        lookups.insert(query.clone(), answer.clone());
        Ok(answer)
    }

    fn note_api_question(&self, api: Option<&str>) {
        let mut questions = self.api_questions.lock().unwrap_or_else(PoisonError::into_inner);
        match api.filter(|api| api.len() <= LONGEST_API && questions.about.len() < MOST_API_QUESTIONS) {
            Some(api) => _ = questions.about.insert(api.into()),
            None => questions.is_about_all = true,
        }
    }

    fn now(&self) -> jiff::Timestamp {
        self.now
    }

    fn local_time_zone(&self) -> TimeZone {
        TimeZone::system()
    }

    fn time_zone(&self, name: &str) -> Option<TimeZone> {
        TimeZone::get(name).ok().filter(|zone| zone.iana_name() == Some(name))
    }

    fn seed(&self) -> [u8; 32] {
        self.seed
    }

    fn memoize(&self, key: [u8; 32], make: &dyn Fn() -> Result<String>) -> Result<String> {
        let memo = Arc::clone(self.memoized.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default());
        let mut memo = memo.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(made) = &*memo {
            return Ok(made.clone());
        }
        Ok(memo.insert(make()?).clone())
    }
}
