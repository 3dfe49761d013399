//! From the sums of the trees' leaves to predictions. Every kind of model takes this one path.

use serde::Serialize;

use super::link::Link;
use crate::kernels::Cpu;
use crate::util::error::{Result, ensure};

/// How the trees' sums become scores.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Aggregation {
    /// They are taken as they are, as in boosting.
    Sum,
    /// They are divided by the number of trees, as in a forest.
    Mean,
}

/// A row's scores are its aggregated sums, plus the base score, plus any offset. Its predictions
/// are the inverse link of those.
#[derive(Clone, Serialize)]
pub struct OutputTransform {
    /// How the trees are combined.
    pub aggregation: Aggregation,
    /// One for each output: the scores of a model without trees.
    pub base_score: Vec<f64>,
    /// How scores relate to predictions.
    pub link: Link,
}

impl OutputTransform {
    /// The transform of a model that predicts the mean of its trees.
    pub fn mean(n_outputs: usize) -> Self {
        let base_score = vec![0.0; n_outputs];
        Self { aggregation: Aggregation::Mean, base_score, link: Link::Identity }
    }

    /// The transform of a model that adds its trees to a base score.
    pub fn sum(base_score: Vec<f64>, link: Link) -> Self {
        Self { aggregation: Aggregation::Sum, base_score, link }
    }

    /// The number of sums, and of scores, for each row.
    pub fn n_outputs(&self) -> usize {
        self.base_score.len()
    }

    /// The number of predicted values for each row.
    pub fn n_predictions(&self) -> usize {
        if self.link == Link::Logit { 2 } else { self.n_outputs() }
    }

    /// Scales the sums of `n_trees`, or any parts of them such as SHAP values, as scores are.
    pub fn aggregate(&self, sums: &mut [f64], n_trees: usize) {
        if self.aggregation == Aggregation::Mean && n_trees > 1 {
            sums.iter_mut().for_each(|sum| *sum /= n_trees as f64);
        }
    }

    /// Turns rows × outputs of the sums of `n_trees` into scores. A row's offset applies to all of
    /// its outputs.
    pub fn scores(
        &self,
        mut sums: Vec<f64>,
        n_trees: usize,
        offsets: Option<&[f64]>,
    ) -> Result<Vec<f64>> {
        let n_outputs = self.n_outputs();
        let has_all_offsets = offsets.is_none_or(|all| all.len() * n_outputs == sums.len());
        ensure!(has_all_offsets, "each row needs an offset");
        self.aggregate(&mut sums, n_trees);
        if offsets.is_some() || self.base_score.iter().any(|&base| base != 0.0) {
            for (row, sums) in sums.chunks_mut(n_outputs).enumerate() {
                let offset = offsets.map_or(0.0, |offsets| offsets[row]);
                sums.iter_mut().zip(&self.base_score).for_each(|(sum, base)| *sum += base + offset);
            }
        }
        Ok(sums)
    }

    /// Turns rows × outputs of scores into rows × [`Self::n_predictions`].
    pub fn predictions(&self, scores: Vec<f64>) -> Result<Vec<f64>> {
        Ok(self.link.invert(Cpu::current()?, scores, self.n_outputs()))
    }
}
