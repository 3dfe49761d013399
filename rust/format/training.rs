//! What a forest remembers about its training rows, as it is stored.
//!
//! Long lists are borrowed for writing, so that saving does not copy them.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::data::{Labels, Target};
use crate::forest::{LeafRows, OutOfBag, Training};
use crate::sample::Sampling;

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

impl<'a> From<&'a Training> for StoredTraining<'a> {
    fn from(training: &'a Training) -> Self {
        let sampling = training.sampling.as_ref().map(|sampling| StoredSampling {
            replace: sampling.replace,
            draws: Cow::from(&sampling.draws),
            strata: sampling.strata.as_ref().map(Cow::from),
            groups: sampling.groups.as_ref().map(Cow::from),
        });
        Self { n_rows: training.n_rows, fingerprints: training.fingerprints, sampling }
    }
}

impl From<StoredTraining<'_>> for Training {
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

impl<'a> From<&'a Labels> for StoredLabels<'a> {
    fn from(labels: &'a Labels) -> Self {
        match labels {
            Labels::Classes { classes, n_classes } => {
                Self::Classes { classes: classes.into(), n_classes: *n_classes }
            }
            Labels::Numbers(numbers) => Self::Numbers(numbers.into()),
        }
    }
}

impl From<StoredLabels<'_>> for Labels {
    fn from(stored: StoredLabels) -> Self {
        match stored {
            StoredLabels::Classes { classes, n_classes } => {
                Self::Classes { classes: classes.into(), n_classes }
            }
            StoredLabels::Numbers(numbers) => Self::Numbers(numbers.into()),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct StoredTarget<'a> {
    labels: StoredLabels<'a>,
    weights: Option<Cow<'a, [f64]>>,
}

impl<'a> From<&'a Target> for StoredTarget<'a> {
    fn from(Target { labels, weights }: &'a Target) -> Self {
        Self { labels: labels.into(), weights: weights.as_ref().map(Cow::from) }
    }
}

impl From<StoredTarget<'_>> for Target {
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
    leaves: Cow<'a, [(u32, u32)]>,
    rows: Cow<'a, [u32]>,
}

impl<'a> From<&'a LeafRows> for StoredLeafRows<'a> {
    fn from(LeafRows { leaves, rows }: &'a LeafRows) -> Self {
        Self { leaves: leaves.into(), rows: rows.into() }
    }
}

impl From<StoredLeafRows<'_>> for LeafRows {
    fn from(StoredLeafRows { leaves, rows }: StoredLeafRows) -> Self {
        Self { leaves: leaves.into(), rows: rows.into() }
    }
}
