//! The leaves of a regression tree.

use crate::sampling::Bag;
use crate::util::limits::is_weight;

/// A regression leaf, or an inner node as the union of its leaves.
#[derive(Clone, Copy, Default)]
pub struct MeanLeaf {
    /// The training rows. One that was drawn twice counts twice.
    pub count: u32,
    /// Their weight.
    pub weight: f64,
    /// Their weighted mean.
    pub mean: f64,
    /// Their weighted sum of squares about the mean.
    pub squared_error: f64,
}

impl MeanLeaf {
    /// The statistics of these `rows` of a bag.
    #[inline]
    pub fn new(bag: Bag, labels: &[f64], rows: &[u32]) -> Self {
        // Summing differences from one of the values keeps the mean of equal values exact.
        let pivot = labels[rows[0] as usize];
        let items = || rows.iter().map(|&row| (bag.weight(row), labels[row as usize] - pivot));
        let (weight, sum) = items().fold((0.0, 0.0), |(w, s), (a, y)| (w + a, s + a * y));
        let shift = sum / weight;
        let squared_error = items().map(|(weight, y)| weight * (y - shift) * (y - shift)).sum();
        Self { count: bag.count(rows) as u32, weight, mean: pivot + shift, squared_error }
    }

    /// The statistics of both sets of rows together.
    #[inline]
    pub fn merge(self, other: Self) -> Self {
        let weight = self.weight + other.weight;
        Self {
            count: self.count.saturating_add(other.count),
            weight,
            mean: self.mean + (other.mean - self.mean) * (other.weight / weight),
            squared_error: self.squared_error + other.squared_error + self.squares_between(other),
        }
    }

    /// The squared error that merging with `other` adds, because the two means differ.
    #[inline]
    pub fn squares_between(self, other: Self) -> f64 {
        let gap = other.mean - self.mean;
        gap * gap * self.weight * (other.weight / (self.weight + other.weight))
    }

    /// What this leaf adds to the sum of squares of `count` earlier leaves whose means average
    /// `mean`, when each leaf counts as one unit of weight. It covers the spread within the leaves
    /// and between them.
    #[inline]
    pub fn added_squares(self, mean: f64, count: f64) -> f64 {
        self.squared_error / self.weight + (self.mean - mean).powi(2) * count / (count + 1.0)
    }
}

/// Regression leaves. They are most of a forest's memory, so what is implied is not stored.
#[derive(Clone)]
pub struct MeanLeaves {
    means: Vec<f64>,
    counts: Vec<u32>,
    /// It ends at the last leaf whose weight differs from its count.
    weights: Vec<f64>,
    /// It ends at the last leaf whose squared error is not 0.
    squared_errors: Vec<f64>,
    /// Each leaf's weighted impurity. It is empty where that is the squared error.
    pub deviances: Vec<f64>,
}

impl MeanLeaves {
    /// The mean of each leaf.
    #[inline]
    pub fn means(&self) -> &[f64] {
        &self.means
    }

    /// The training rows in each leaf.
    #[inline]
    pub fn counts(&self) -> &[u32] {
        &self.counts
    }

    /// All statistics of one leaf.
    #[inline]
    pub fn get(&self, leaf: usize) -> MeanLeaf {
        let (count, mean) = (self.counts[leaf], self.means[leaf]);
        let weight = self.weights.get(leaf).map_or(count.into(), |&weight| weight);
        let squared_error = self.squared_errors.get(leaf).map_or(0.0, |&error| error);
        MeanLeaf { count, weight, mean, squared_error }
    }

    /// A leaf's weighted impurity, under the criterion that the tree was grown by.
    #[inline]
    pub fn impurity(&self, leaf: usize) -> f64 {
        self.deviances.get(leaf).copied().unwrap_or_else(|| self.get(leaf).squared_error)
    }

    pub(super) fn are_valid(&self) -> bool {
        let is_valid = |leaf: MeanLeaf| is_weight(leaf.weight) && leaf.mean.is_finite();
        (0..self.means.len()).all(|leaf| is_valid(self.get(leaf)))
            && [0, self.means.len()].contains(&self.deviances.len())
            && self.squared_errors.iter().chain(&self.deviances).all(|&error| error >= 0.0)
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
            deviances: Vec::new(),
        }
    }
}
