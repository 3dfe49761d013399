//! Gradient boosting: rounds of trees, each a Newton step on the loss.

mod custom;
mod pivot;
mod rounds;
mod run;
mod settings;
mod sheet;
mod sprout;
mod steps;
mod validation;

use std::sync::Arc;

pub use custom::{CustomLoss, Derivatives, LossChange};
pub use rounds::{History, Schedule, boost};
pub use run::{BoostJob, Run};
use serde::Serialize;
pub use settings::BoostSettings;
pub use sheet::Rows;
pub use validation::Judge;

use crate::data::FeatureKind;
use crate::error::{Result, ensure};
use crate::kernels::Cpu;
use crate::loss::Link;
use crate::model::{Member, Trees};
use crate::predict::Decision;

/// What a booster is besides its trees.
#[derive(Clone, Serialize)]
pub struct Head {
    /// How scores become predictions.
    pub link: Link,
    /// The scores before the first round.
    pub start: Vec<f64>,
    /// The trees that each round adds.
    pub trees_per_round: usize,
    /// For classes: how to decide from the probabilities.
    pub decision: Decision,
}

/// A fitted model.
pub struct Booster {
    trees: Trees,
    head: Head,
}

impl Booster {
    pub(crate) fn new(kinds: &[FeatureKind], head: Head, members: Vec<Arc<Member>>) -> Self {
        Self {
            trees: Trees::new(kinds.to_vec(), head.start.len(), Default::default(), members),
            head,
        }
    }

    /// The trees, round by round.
    pub fn trees(&self) -> &Trees {
        &self.trees
    }

    /// Everything else.
    pub fn head(&self) -> &Head {
        &self.head
    }

    /// The same trees, with `shift` added to every starting score.
    pub fn shifted(&self, shift: f64) -> Self {
        let start = self.head.start.iter().map(|score| score + shift).collect();
        let head = Head { start, ..self.head.clone() };
        Self::new(self.trees.kinds(), head, self.trees.members().to_vec())
    }

    /// Adds the starting scores and each row's offset to the trees' sums.
    pub fn scores(&self, mut sums: Vec<f64>, offsets: Option<&[f64]>) -> Result<Vec<f64>> {
        let start = &self.head.start;
        ensure!(
            offsets.is_none_or(|all| all.len() * start.len() == sums.len()),
            "each row needs an offset"
        );
        for (row, sums) in sums.chunks_mut(start.len()).enumerate() {
            let offset = offsets.map_or(0.0, |offsets| offsets[row]);
            sums.iter_mut().zip(start).for_each(|(sum, start)| *sum += start + offset);
        }
        Ok(sums)
    }

    /// The means, or the rows × classes of probabilities, that scores stand for.
    pub fn respond(&self, scores: Vec<f64>) -> Result<Vec<f64>> {
        Ok(self.head.link.respond(Cpu::current()?, scores, self.head.start.len()))
    }
}
