//! What a forest remembers about its training rows. Prediction needs none of it.

use std::sync::Arc;

use crate::data::Targets;
use crate::learner::cart::LeafRows;
use crate::sampling::Sampling;
use crate::task::{ForestTask, OutOfBag};
use crate::tree::Member;
use crate::util::limits::MAX_ROWS;

#[derive(Clone)]
pub(crate) struct TrainingState {
    pub n_rows: usize,
    /// Of the table and of the targets, to recognise them when they are given again.
    pub fingerprints: [u64; 2],
    pub sampling: Option<Sampling>,
    /// Each row's weight in the out-of-bag errors.
    pub oob_weights: Option<Vec<f64>>,
    pub oob: Option<OutOfBag>,
    /// For a bagged ensemble whose task keeps them.
    pub samples: Option<LeafSamples>,
}

/// The training labels, and which of them each tree's leaves hold.
#[derive(Clone)]
pub(crate) struct LeafSamples {
    pub targets: Targets,
    pub by_tree: Vec<Arc<LeafRows>>,
}

impl TrainingState {
    /// Whether a state from a file has the lengths and the indices that its forest implies.
    pub fn is_valid(&self, task: &dyn ForestTask, members: &[Arc<Member>]) -> bool {
        let &Self { n_rows, ref oob_weights, ref oob, ref samples, .. } = self;
        let suit_task =
            |targets: &Targets| targets.validate(n_rows).and_then(|()| task.check(targets)).is_ok();
        let is_valid_oob = |oob: &OutOfBag| {
            suit_task(&Targets { labels: oob.labels.clone(), weights: None })
                && oob.are_valid(n_rows, task.oob_layout(), members)
        };
        let are_valid_samples = |LeafSamples { targets, by_tree }: &LeafSamples| {
            task.keeps_leaf_rows()
                && suit_task(targets)
                && by_tree.len() == members.len()
                && by_tree.iter().all(|rows| rows.are_valid(n_rows))
        };
        (1..=MAX_ROWS).contains(&n_rows)
            && oob_weights.as_ref().is_none_or(|weights| weights.len() == n_rows)
            && oob.as_ref().is_none_or(is_valid_oob)
            && samples.as_ref().is_none_or(are_valid_samples)
    }
}
