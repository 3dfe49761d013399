//! What a model learns to predict, and how much each row counts.

use std::any::Any;
use std::sync::Arc;

use super::fingerprint::stable_hash;
use crate::util::error::{Error, Result, ensure};
use crate::util::limits::WEIGHT_SCALE;

/// One kind of `y`, such as classes or numbers.
///
/// Code that serves every kind, such as sampling, the split search and the bookkeeping of a fit,
/// sees labels only through this trait. A forest task or an objective asks for the type that it
/// understands with [`Targets::try_labels`], so a new kind is a new type and changes no other.
pub trait Labels: Any + Send + Sync {
    /// The number of rows.
    fn n_rows(&self) -> usize;

    /// The number of values that a prediction of one row has, such as a probability per class.
    fn n_outputs(&self) -> usize;

    /// Checks everything that later code relies on, since labels also come from model files.
    fn validate(&self) -> Result<()>;

    /// The labels of these rows, in this order, with the same outputs.
    fn select(&self, rows: &[u32]) -> Arc<dyn Labels>;

    /// A hash of the labels. Saved forests hold it, so it must never change between versions.
    fn fingerprint(&self) -> u64;

    /// One number for each row, which is how an objective's vector loop reads them.
    fn to_numbers(&self) -> Vec<f64>;
}

/// Labels with optional weights.
#[derive(Clone)]
pub struct Targets {
    /// The labels.
    pub labels: Arc<dyn Labels>,
    /// A positive weight per row. The caller removes rows of zero weight from the table.
    pub weights: Option<Vec<f64>>,
}

impl Targets {
    /// Takes the labels and the weights. [`Self::validate`] checks them.
    pub fn new(labels: impl Labels, weights: Option<Vec<f64>>) -> Self {
        Self { labels: Arc::new(labels), weights }
    }

    /// The same labels under other weights.
    pub fn with_weights(&self, weights: Option<Vec<f64>>) -> Self {
        Self { labels: self.labels.clone(), weights }
    }

    /// The number of rows.
    pub fn n_rows(&self) -> usize {
        self.labels.n_rows()
    }

    /// The labels, or an error if they are of another kind.
    #[inline]
    pub fn try_labels<L: Labels>(&self) -> Result<&L> {
        let labels: &dyn Any = &*self.labels;
        labels.downcast_ref().ok_or_else(|| {
            Error::Invalid("the criterion, loss or metric does not suit this kind of y".into())
        })
    }

    /// The labels, once [`Self::try_labels`] has shown them to be of this kind.
    #[inline]
    pub fn labels_as<L: Labels>(&self) -> &L {
        self.try_labels().expect("the kind of the labels has been checked")
    }

    /// One row's weight.
    #[inline]
    pub fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    /// The weight of all rows together.
    pub fn total_weight(&self) -> f64 {
        self.weights.as_ref().map_or(self.n_rows() as f64, |weights| weights.iter().sum())
    }

    /// The targets of just these rows.
    pub fn select(&self, rows: &[u32]) -> Self {
        let weights = self.weights.as_ref().map(|weights| select(weights, rows));
        Self { labels: self.labels.select(rows), weights }
    }

    /// Whether every weight is a whole number, and so may stand for that many copies of its row.
    pub fn has_whole_weights(&self) -> bool {
        self.weights.iter().flatten().all(|weight| weight.fract() == 0.0)
    }

    /// A hash that almost surely changes if any label or weight does.
    pub fn fingerprint(&self) -> u64 {
        let weights = stable_hash(self.weights.as_deref().unwrap_or_default(), f64::to_bits);
        stable_hash(&[self.labels.fingerprint(), weights], u64::from)
    }

    /// Checks that there is a usable label and weight for each of `n_rows` rows.
    pub fn validate(&self, n_rows: usize) -> Result<()> {
        let n_labels = self.n_rows();
        ensure!(n_labels == n_rows, "X has {n_rows} rows but y has {n_labels}");
        if let Some(weights) = &self.weights {
            ensure!(weights.len() == n_rows, "{n_rows} rows have {} weights", weights.len());
            ensure!(weights.iter().all(|&weight| weight > 0.0), "weights must be positive");
            let scale = largest_magnitude(weights);
            ensure!(
                WEIGHT_SCALE.contains(&scale),
                "the largest weight is {scale:e}; rescale sample_weight to within {WEIGHT_SCALE:?}"
            );
        }
        self.labels.validate()
    }
}

/// The items of these rows.
pub fn select<T: Copy>(items: &[T], rows: &[u32]) -> Vec<T> {
    rows.iter().map(|&row| items[row as usize]).collect()
}

pub(super) fn largest_magnitude(numbers: &[f64]) -> f64 {
    numbers.iter().fold(0.0, |largest, number| largest.max(number.abs()))
}
