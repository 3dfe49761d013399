//! The leaves of a classification tree.

use crate::metric::Decision;
use crate::util::limits::is_weight;

/// No class has this number.
const MIXED: u16 = u16::MAX;

/// Class weights by leaf. A leaf lists only its own classes, most often one.
#[derive(Clone)]
pub struct ClassLeaves {
    counts: Vec<u32>,
    /// The class of a pure leaf, or `MIXED`. For most leaves prediction reads nothing else.
    sole_classes: Vec<u16>,
    /// Leaf `i` owns the entries `starts[i]..starts[i + 1]` of the next two.
    starts: Vec<u32>,
    classes: Vec<u16>,
    weights: Vec<f64>,
}

impl ClassLeaves {
    /// No leaves yet, with room for `n_leaves` pure ones.
    pub fn with_capacity(n_leaves: usize) -> Self {
        let mut starts = Vec::with_capacity(n_leaves + 1);
        starts.push(0);
        Self {
            counts: Vec::with_capacity(n_leaves),
            sole_classes: Vec::with_capacity(n_leaves),
            starts,
            classes: Vec::with_capacity(n_leaves),
            weights: Vec::with_capacity(n_leaves),
        }
    }

    /// Adds a leaf of `count` rows, with its classes in ascending order and the weight of each.
    pub fn push(&mut self, count: u32, entries: impl Iterator<Item = (u16, f64)>) {
        for (class, weight) in entries {
            self.classes.push(class);
            self.weights.push(weight);
        }
        self.counts.push(count);
        self.starts.push(self.classes.len() as u32);
        let (classes, _) = self.entries(self.counts.len() - 1);
        self.sole_classes.push(if let [sole] = classes { *sole } else { MIXED });
    }

    /// The training rows in each leaf.
    pub fn counts(&self) -> &[u32] {
        &self.counts
    }

    /// A leaf's classes and their weights.
    #[inline]
    pub fn entries(&self, leaf: usize) -> (&[u16], &[f64]) {
        let entries = self.starts[leaf] as usize..self.starts[leaf + 1] as usize;
        (&self.classes[entries.clone()], &self.weights[entries])
    }

    pub(super) fn sole_classes(&self) -> &[u16] {
        &self.sole_classes
    }

    /// The class that `decision` picks in each leaf.
    pub(super) fn votes(&self, decision: &Decision, n_classes: usize) -> Vec<u16> {
        let mut proba = vec![0.0; n_classes];
        let vote = |leaf: usize| match (self.entries(leaf).0, decision) {
            ([only], Decision::Likeliest) => *only,
            _ => {
                proba.fill(0.0);
                self.add_shares(leaf, &mut proba);
                decision.decide(&proba)
            }
        };
        (0..self.counts.len()).map(vote).collect()
    }

    pub(super) fn are_valid(&self, n_classes: usize) -> bool {
        let has_sound_classes = |leaf: usize| {
            let classes = self.entries(leaf).0;
            classes.is_sorted_by(|a, b| a < b)
                && classes.last().is_some_and(|&class| usize::from(class) < n_classes)
        };
        (0..self.counts.len()).all(has_sound_classes)
            && self.weights.iter().all(|&weight| is_weight(weight))
    }

    /// Adds each class's share of a leaf's weight to `sums`.
    #[inline]
    pub fn add_shares(&self, leaf: usize, sums: &mut [f64]) {
        if let Some(sum) = sums.get_mut(usize::from(self.sole_classes[leaf])) {
            *sum += 1.0;
        } else {
            let (classes, weights) = self.entries(leaf);
            let total: f64 = weights.iter().sum();
            for (&class, weight) in classes.iter().zip(weights) {
                sums[usize::from(class)] += weight / total;
            }
        }
    }
}
