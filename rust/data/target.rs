//! What a model learns to predict, and how much each row counts.

use crate::error::{Result, ensure};
use crate::limits::{MAX_CLASSES, TARGET_SCALE, WEIGHT_SCALE};

/// One label per row.
#[derive(Clone)]
pub enum Labels {
    /// For classification.
    Classes {
        /// Each row's class, below `n_classes`.
        classes: Vec<u16>,
        /// The number of classes, some of which may have no row.
        n_classes: usize,
    },
    /// For regression.
    Numbers(Vec<f64>),
}

impl Labels {
    /// The number of rows.
    pub fn n_rows(&self) -> usize {
        match self {
            Self::Classes { classes, .. } => classes.len(),
            Self::Numbers(numbers) => numbers.len(),
        }
    }

    /// The number of classes, for classification.
    pub fn n_classes(&self) -> Option<usize> {
        match self {
            Self::Classes { n_classes, .. } => Some(*n_classes),
            Self::Numbers(_) => None,
        }
    }

    /// Checks that the labels are within their limits.
    pub fn validate(&self) -> Result<()> {
        match self {
            Self::Classes { classes, n_classes } => {
                ensure!(*n_classes <= MAX_CLASSES, "y has more than {MAX_CLASSES} classes");
                let in_range = classes.iter().all(|&class| usize::from(class) < *n_classes);
                ensure!(in_range, "y has a class outside 0..{n_classes}");
            }
            Self::Numbers(numbers) => {
                ensure!(numbers.iter().all(|number| number.is_finite()), "y must be finite");
                let scale = largest_magnitude(numbers);
                ensure!(
                    scale == 0.0 || TARGET_SCALE.contains(&scale),
                    "the largest size of y is {scale:e}; rescale y to within {TARGET_SCALE:?}"
                );
            }
        }
        Ok(())
    }
}

/// Labels with optional weights.
#[derive(Clone)]
pub struct Target {
    /// The labels.
    pub labels: Labels,
    /// A positive weight per row. A row of no weight belongs out of the table.
    pub weights: Option<Vec<f64>>,
}

impl Target {
    /// One row's weight.
    #[inline]
    pub fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    /// The target of just these rows.
    pub fn select(&self, rows: &[u32]) -> Self {
        let labels = match &self.labels {
            Labels::Classes { classes, n_classes } => {
                Labels::Classes { classes: select(classes, rows), n_classes: *n_classes }
            }
            Labels::Numbers(numbers) => Labels::Numbers(select(numbers, rows)),
        };
        Self { labels, weights: self.weights.as_ref().map(|weights| select(weights, rows)) }
    }

    /// Whether every weight is a whole number, which may stand for as many copies of its row.
    pub fn has_whole_weights(&self) -> bool {
        self.weights.iter().flatten().all(|weight| weight.fract() == 0.0)
    }

    /// Checks that there is a usable label and weight for each of `n_rows` rows.
    pub fn validate(&self, n_rows: usize) -> Result<()> {
        let n_labels = self.labels.n_rows();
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

fn largest_magnitude(numbers: &[f64]) -> f64 {
    numbers.iter().fold(0.0, |largest, number| largest.max(number.abs()))
}
