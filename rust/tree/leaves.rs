//! What the training rows in each leaf add up to. Inner nodes' statistics are derived from these.

use std::ops::Range;

use crate::data::Labels;
use crate::kernels::warm;
use crate::sample::Bag;

/// The statistics of a tree's leaves, by leaf number.
#[derive(Clone)]
pub enum Leaves {
    /// For classification.
    Classes(ClassLeaves),
    /// For regression.
    Means(MeanLeaves),
    /// For gradient boosting.
    Steps(StepLeaves),
}

impl Leaves {
    /// Sums up each leaf's rows.
    pub fn new<'a>(bag: Bag, leaf_rows: impl ExactSizeIterator<Item = &'a [u32]>) -> Self {
        match &bag.target.labels {
            Labels::Numbers(numbers) => {
                Self::Means(leaf_rows.map(|rows| MeanLeaf::new(bag, numbers, rows)).collect())
            }
            Labels::Classes { classes, n_classes } => {
                let mut leaves = ClassLeaves::with_capacity(leaf_rows.len());
                let mut weights = vec![0.0; *n_classes];
                let mut present = Vec::new();
                for rows in leaf_rows {
                    for &row in rows {
                        let class = classes[row as usize];
                        if weights[usize::from(class)] == 0.0 {
                            present.push(class);
                        }
                        weights[usize::from(class)] += bag.weight(row);
                    }
                    present.sort_unstable();
                    let take = |class| (class, std::mem::take(&mut weights[usize::from(class)]));
                    leaves.push(bag.count(rows) as u32, present.drain(..).map(take));
                }
                Self::Classes(leaves)
            }
        }
    }

    /// The number of draws in a leaf.
    #[inline]
    pub fn count(&self, leaf: usize) -> u32 {
        match self {
            Self::Means(leaves) => leaves.get(leaf).count,
            Self::Classes(leaves) => leaves.counts[leaf],
            Self::Steps(leaves) => leaves.counts[leaf],
        }
    }

    /// Prepares the cache for `n_rows` calls of [`Leaves::add_prediction`].
    pub fn warm(&self, n_rows: usize) {
        match self {
            Self::Means(leaves) => warm(&leaves.means, n_rows),
            Self::Classes(leaves) => warm(&leaves.sole_classes, n_rows),
            Self::Steps(leaves) => warm(&leaves.steps, n_rows),
        }
    }

    /// Adds a leaf's prediction, its mean, class shares or steps, to `sums`.
    #[inline]
    pub fn add_prediction(&self, leaf: usize, sums: &mut [f64]) {
        match self {
            Self::Means(leaves) => sums[0] += leaves.means[leaf],
            Self::Classes(leaves) => leaves.add_shares(leaf, sums),
            Self::Steps(leaves) => {
                let sums = &mut sums[leaves.outputs.clone()];
                sums.iter_mut().zip(leaves.of(leaf)).for_each(|(sum, step)| *sum += step);
            }
        }
    }
}

/// What a boosted tree adds to some of the scores.
#[derive(Clone)]
pub struct StepLeaves {
    /// Those scores: one, or all.
    pub outputs: Range<usize>,
    /// Leaves × outputs, with shrinkage applied.
    pub steps: Vec<f64>,
    /// The rows that each leaf learned from.
    pub counts: Vec<u32>,
    /// Their weight.
    pub weights: Vec<f64>,
    /// The gain of each split, in the order in which they were made.
    pub gains: Vec<f64>,
}

impl StepLeaves {
    /// One leaf's steps.
    #[inline]
    pub fn of(&self, leaf: usize) -> &[f64] {
        let width = self.outputs.end - self.outputs.start;
        &self.steps[leaf * width..][..width]
    }
}

/// A regression leaf, or an inner node as the union of its leaves.
#[derive(Clone, Copy, Default)]
pub struct MeanLeaf {
    /// The number of draws.
    pub count: u32,
    /// Their weight.
    pub weight: f64,
    /// Their weighted mean.
    pub mean: f64,
    /// Their weighted sum of squares about the mean.
    pub squared_error: f64,
}

impl MeanLeaf {
    fn new(bag: Bag, numbers: &[f64], rows: &[u32]) -> Self {
        // Summing differences from one of the values keeps the mean of equal values exact.
        let pivot = numbers[rows[0] as usize];
        let items = || rows.iter().map(|&row| (bag.weight(row), numbers[row as usize] - pivot));
        let (weight, sum) = items().fold((0.0, 0.0), |(w, s), (a, y)| (w + a, s + a * y));
        let shift = sum / weight;
        let squared_error = items().map(|(weight, y)| weight * (y - shift) * (y - shift)).sum();
        Self { count: bag.count(rows) as u32, weight, mean: pivot + shift, squared_error }
    }

    /// The statistics of both sets of rows together, and the squared error that this adds.
    pub fn merge(self, other: Self) -> (Self, f64) {
        let weight = self.weight + other.weight;
        let (gap, other_share) = (other.mean - self.mean, other.weight / weight);
        let added_error = gap * gap * self.weight * other_share;
        let merged = Self {
            count: self.count.saturating_add(other.count),
            weight,
            mean: self.mean + gap * other_share,
            squared_error: self.squared_error + other.squared_error + added_error,
        };
        (merged, added_error)
    }
}

/// Regression leaves. Most of a forest's memory is theirs, so they keep only what is not implied.
#[derive(Clone)]
pub struct MeanLeaves {
    means: Vec<f64>,
    counts: Vec<u32>,
    /// Up to the last leaf whose weight is not its count.
    weights: Vec<f64>,
    /// Up to the last leaf that has any.
    squared_errors: Vec<f64>,
}

impl MeanLeaves {
    /// The mean of each leaf.
    pub fn means(&self) -> &[f64] {
        &self.means
    }

    /// All statistics of one leaf.
    #[inline]
    pub fn get(&self, leaf: usize) -> MeanLeaf {
        let (count, mean) = (self.counts[leaf], self.means[leaf]);
        let weight = self.weights.get(leaf).map_or(count.into(), |&weight| weight);
        MeanLeaf {
            count,
            weight,
            mean,
            squared_error: self.squared_errors.get(leaf).map_or(0.0, |&error| error),
        }
    }
}

impl FromIterator<MeanLeaf> for MeanLeaves {
    fn from_iter<I: IntoIterator<Item = MeanLeaf>>(leaves: I) -> Self {
        let leaves = Vec::from_iter(leaves);
        let up_to_last = |is_needed: fn(&MeanLeaf) -> bool| {
            leaves[..leaves.iter().rposition(is_needed).map_or(0, |last| last + 1)].iter()
        };
        Self {
            means: leaves.iter().map(|leaf| leaf.mean).collect(),
            counts: leaves.iter().map(|leaf| leaf.count).collect(),
            weights: up_to_last(|leaf| leaf.weight != f64::from(leaf.count))
                .map(|leaf| leaf.weight)
                .collect(),
            squared_errors: up_to_last(|leaf| leaf.squared_error != 0.0)
                .map(|leaf| leaf.squared_error)
                .collect(),
        }
    }
}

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

    /// Adds a leaf of `count` draws with the given weight by class.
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

    /// The number of draws in each leaf.
    pub fn counts(&self) -> &[u32] {
        &self.counts
    }

    /// A leaf's classes and their weights.
    #[inline]
    pub fn entries(&self, leaf: usize) -> (&[u16], &[f64]) {
        let entries = self.starts[leaf] as usize..self.starts[leaf + 1] as usize;
        (&self.classes[entries.clone()], &self.weights[entries])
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
