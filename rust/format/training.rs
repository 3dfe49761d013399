//! What a forest remembers about its training rows, as it is stored.
//!
//! Long lists are borrowed for writing, so that saving does not copy them.

use std::any::Any;
use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::data::{ClassLabels, Labels, NumericLabels, Targets};
use crate::learner::cart::LeafRows;
use crate::learner::forest::TrainingState;
use crate::sampling::Sampling;
use crate::task::OutOfBag;

#[derive(Serialize, Deserialize)]
pub(super) struct StoredTraining<'a> {
    n_rows: usize,
    fingerprints: [u64; 2],
    sampling: Option<StoredSampling<'a>>,
}

#[derive(Serialize, Deserialize)]
struct StoredSampling<'a> {
    replace: bool,
    draws: Cow<'a, [u32]>,
    strata: Option<Cow<'a, [u16]>>,
    groups: Option<Cow<'a, [u32]>>,
}

impl<'a> From<&'a TrainingState> for StoredTraining<'a> {
    fn from(training: &'a TrainingState) -> Self {
        let sampling = training.sampling.as_ref().map(|sampling| StoredSampling {
            replace: sampling.replace,
            draws: Cow::from(&sampling.draws),
            strata: sampling.strata.as_ref().map(Cow::from),
            groups: sampling.groups.as_ref().map(Cow::from),
        });
        Self { n_rows: training.n_rows, fingerprints: training.fingerprints, sampling }
    }
}

impl From<StoredTraining<'_>> for TrainingState {
    fn from(StoredTraining { n_rows, fingerprints, sampling }: StoredTraining) -> Self {
        let sampling = sampling.map(|stored| Sampling {
            replace: stored.replace,
            draws: stored.draws.into(),
            strata: stored.strata.map(Vec::from),
            groups: stored.groups.map(Vec::from),
            rates: None,
        });
        Self { n_rows, fingerprints, sampling, oob_weights: None, oob: None, samples: None }
    }
}

#[derive(Serialize, Deserialize)]
enum StoredLabels<'a> {
    Classes { classes: Cow<'a, [u16]>, n_classes: usize },
    Numbers(Cow<'a, [f64]>),
}

impl<'a> From<&'a Arc<dyn Labels>> for StoredLabels<'a> {
    fn from(labels: &'a Arc<dyn Labels>) -> Self {
        let labels: &dyn Any = &**labels;
        if let Some(ClassLabels { classes, n_classes }) = labels.downcast_ref() {
            return Self::Classes { classes: classes.into(), n_classes: *n_classes };
        }
        let NumericLabels(numbers) = labels.downcast_ref().expect("every kind of labels is stored");
        Self::Numbers(numbers.into())
    }
}

impl From<StoredLabels<'_>> for Arc<dyn Labels> {
    fn from(stored: StoredLabels) -> Self {
        match stored {
            StoredLabels::Classes { classes, n_classes } => {
                Arc::new(ClassLabels { classes: classes.into(), n_classes })
            }
            StoredLabels::Numbers(numbers) => Arc::new(NumericLabels(numbers.into())),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct StoredTarget<'a> {
    labels: StoredLabels<'a>,
    weights: Option<Cow<'a, [f64]>>,
}

impl<'a> From<&'a Targets> for StoredTarget<'a> {
    fn from(Targets { labels, weights }: &'a Targets) -> Self {
        Self { labels: labels.into(), weights: weights.as_ref().map(Cow::from) }
    }
}

impl From<StoredTarget<'_>> for Targets {
    fn from(StoredTarget { labels, weights }: StoredTarget) -> Self {
        Self { labels: labels.into(), weights: weights.map(Vec::from) }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct StoredOutOfBag<'a> {
    labels: StoredLabels<'a>,
    counts: Cow<'a, [u32]>,
    sums: Cow<'a, [f64]>,
    votes: Cow<'a, [u32]>,
    squares: Cow<'a, [f64]>,
    curve: Cow<'a, [f64]>,
    errors: Cow<'a, [f64]>,
}

impl<'a> From<&'a OutOfBag> for StoredOutOfBag<'a> {
    fn from(oob: &'a OutOfBag) -> Self {
        Self {
            labels: (&oob.labels).into(),
            counts: Cow::from(&oob.counts),
            sums: Cow::from(&oob.sums),
            votes: Cow::from(&oob.votes),
            squares: Cow::from(&oob.squares),
            curve: Cow::from(&oob.curve),
            errors: Cow::from(&oob.errors),
        }
    }
}

impl From<StoredOutOfBag<'_>> for OutOfBag {
    fn from(stored: StoredOutOfBag) -> Self {
        Self {
            labels: stored.labels.into(),
            counts: stored.counts.into(),
            sums: stored.sums.into(),
            votes: stored.votes.into(),
            squares: stored.squares.into(),
            curve: stored.curve.into(),
            errors: stored.errors.into(),
            calibration: None,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct StoredLeafRows<'a> {
    leaves: Vec<StoredLeafEnd>,
    rows: Cow<'a, [u32]>,
}

#[derive(Serialize, Deserialize)]
struct StoredLeafEnd {
    leaf: u32,
    end: u32,
}

impl<'a> From<&'a LeafRows> for StoredLeafRows<'a> {
    fn from(LeafRows { leaves, ends, rows }: &'a LeafRows) -> Self {
        let leaves = leaves.iter().zip(ends).map(|(&leaf, &end)| StoredLeafEnd { leaf, end });
        Self { leaves: leaves.collect(), rows: rows.into() }
    }
}

impl From<StoredLeafRows<'_>> for LeafRows {
    fn from(StoredLeafRows { leaves, rows }: StoredLeafRows) -> Self {
        let (leaves, ends) = leaves.into_iter().map(|own| (own.leaf, own.end)).unzip();
        Self { leaves, ends, rows: rows.into() }
    }
}
