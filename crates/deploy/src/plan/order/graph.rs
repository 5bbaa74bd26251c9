//! Which release comes after which. It refuses an edge that would close a cycle.

use std::collections::{BTreeSet, HashSet};

use super::Predecessor;

const WORD: usize = u64::BITS as usize;

pub(super) struct Graph {
    predecessors: Vec<Vec<Predecessor>>,
    edges: HashSet<(usize, usize)>,
    /// For each release, a bit for itself and for each one that it comes after, however indirectly.
    reaches: Vec<Vec<u64>>,
}

impl Graph {
    pub fn new(releases: usize) -> Self {
        let itself = |at: usize| {
            let mut bits = vec![0; releases.div_ceil(WORD)];
            bits[at / WORD] = 1 << (at % WORD);
            bits
        };
        let reaches = (0..releases).map(itself).collect();
        Self { predecessors: vec![Vec::new(); releases], edges: HashSet::new(), reaches }
    }

    /// Returns false, and adds nothing, if the predecessor already comes after `later`.
    pub fn add(&mut self, later: usize, predecessor: Predecessor) -> bool {
        let earlier = predecessor.on;
        if has(&self.reaches[earlier], later) {
            return false;
        }
        if !has(&self.reaches[later], earlier) {
            let gained = self.reaches[earlier].clone();
            for bits in self.reaches.iter_mut().filter(|bits| has(bits, later) && !has(bits, earlier)) {
                bits.iter_mut().zip(&gained).for_each(|(word, gained)| *word |= gained);
            }
        }
        if self.edges.insert((later, earlier)) {
            self.predecessors[later].push(predecessor);
        }
        true
    }

    /// The releases from `later` to `earlier`, both included, each of which comes directly after the next.
    pub fn path(&self, later: usize, earlier: usize) -> Vec<usize> {
        let step = |at: &usize| {
            let direct = self.edges.contains(&(*at, earlier)).then_some(earlier);
            direct.or_else(|| self.predecessors[*at].iter().map(|it| it.on).find(|on| has(&self.reaches[*on], earlier)))
        };
        std::iter::successors(Some(later), step).collect()
    }

    /// At each point, the first release whose predecessors have all been listed.
    pub fn sequence(&self) -> Vec<usize> {
        let mut successors = vec![Vec::new(); self.predecessors.len()];
        self.edges.iter().for_each(|(later, earlier)| successors[*earlier].push(*later));
        let mut unmet = Vec::from_iter(self.predecessors.iter().map(Vec::len));
        let mut ready = BTreeSet::from_iter((0..unmet.len()).filter(|at| unmet[*at] == 0));
        let mut sequence = Vec::new();
        while let Some(next) = ready.pop_first() {
            sequence.push(next);
            for later in &successors[next] {
                unmet[*later] -= 1;
                ready.extend((unmet[*later] == 0).then_some(*later));
            }
        }
        sequence
    }

    pub fn into_predecessors(self) -> Vec<Vec<Predecessor>> {
        self.predecessors
    }
}

fn has(bits: &[u64], at: usize) -> bool {
    (bits[at / WORD] >> (at % WORD)) & 1 == 1
}
