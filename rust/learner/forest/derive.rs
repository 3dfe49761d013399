//! Forests made from the trees of other models, without growing any.

use std::sync::Arc;

use rayon::prelude::*;

use super::fitted::{Forest, TrainingData};
use super::training::TrainingState;
use crate::learner::cart::{ForestKind, ForestSettings};
use crate::model::Ensemble;
use crate::task::{FeatureGain, GainScorer, OobTree, OutOfBag, oob_batches};
use crate::tree::{Leaves, MeanLeaf, Member, Voting};
use crate::util::error::{Error, Result, ensure};
use crate::util::parallel::{Control, for_each_ordered};

impl Forest {
    /// Member `index` as a single tree.
    pub fn member(&self, index: usize) -> Result<Self> {
        let mut settings = ForestSettings { kind: ForestKind::Tree, ..self.settings().clone() };
        settings.task.voting = Voting::Soft;
        settings.task.decision = settings.task.member_decision.clone();
        self.with_members(settings, vec![member_at(self.ensemble(), index)?.clone()])
    }

    /// One output of a tree whose leaves hold vectors, as a regression tree that predicts it.
    pub fn of_output(ensemble: &Ensemble, index: usize, output: usize) -> Result<Self> {
        let Member { tree, leaves, .. } = &**member_at(ensemble, index)?;
        let leaves = leaves.as_vectors();
        ensure!(leaves.outputs.contains(&output), "tree {index} has no output {output}");
        let means = (0..tree.n_leaves()).map(|leaf| MeanLeaf {
            count: leaves.counts[leaf],
            weight: leaves.weights[leaf],
            mean: leaves.of(leaf)[output - leaves.outputs.start],
            squared_error: 0.0,
        });
        let member = Member::new(tree.clone(), Leaves::Means(means.collect()));
        let settings = ForestSettings::new(ForestKind::Tree, "squared_error");
        Self::of_members(ensemble.kinds(), 1, settings, vec![Arc::new(member)])
    }

    /// The forest that a fit with a higher `cp` would give, without its quantiles. Out-of-bag
    /// results are worked out again if the training `data` is given, and are otherwise dropped.
    pub fn prune(&self, cp: f64, data: Option<TrainingData>, control: &Control) -> Result<Self> {
        let mut members = Vec::new();
        let prune =
            |index| control.check().and_then(|()| Ok(self.pruning(index)?.prune(cp).member));
        for_each_ordered(0..self.ensemble().members().len(), prune, |member| {
            members.push(Arc::new(member));
            Ok(())
        })?;
        let mut pruned =
            self.with_members(ForestSettings { cp: Some(cp), ..self.settings().clone() }, members)?;
        pruned.training = self.training.clone().map(|own| TrainingState { samples: None, ..own });
        pruned.with_oob_on(data, control)
    }

    /// One forest from its `parts` in order. With the training `data` of them all, it equals the
    /// forest of a single fit, out-of-bag results included.
    pub fn join(parts: &[&Self], data: Option<TrainingData>, control: &Control) -> Result<Self> {
        let first = parts.first().ok_or_else(|| Error::Invalid("there are no trees".into()))?;
        let shape = |part: &Self| (part.ensemble().kinds().to_vec(), part.ensemble().n_outputs());
        let are_alike = parts.iter().all(|part| shape(part) == shape(first));
        ensure!(are_alike, "the parts of a forest differ in their columns or classes");

        let mut settings = first.settings().clone();
        if let ForestKind::Bagging(bagging) = &mut settings.kind {
            bagging.oob = data.is_some();
        }
        let members = parts.iter().flat_map(|part| part.ensemble().members()).cloned().collect();
        let mut joined = first.with_members(settings, members)?;
        let mut training = first.training.clone().map(|own| TrainingState { oob: None, ..own });
        if let Some(samples) = training.as_mut().and_then(|training| training.samples.as_mut()) {
            let all = parts.iter().filter_map(|part| part.training.as_ref()?.samples.as_ref());
            samples.by_tree = all.flat_map(|own| own.by_tree.clone()).collect();
        }
        let is_valid =
            |own: &TrainingState| own.is_valid(joined.task(), joined.ensemble().members());
        ensure!(
            training.as_ref().is_none_or(is_valid),
            "the parts of a forest differ in their rows"
        );
        joined.training = training;
        joined.with_oob_on(data, control)
    }

    fn with_members(&self, settings: ForestSettings, members: Vec<Arc<Member>>) -> Result<Self> {
        Self::of_members(self.ensemble().kinds(), self.ensemble().n_outputs(), settings, members)
    }

    /// Replaces the out-of-bag results by those on the training `data`, or by none.
    fn with_oob_on(mut self, data: Option<TrainingData>, control: &Control) -> Result<Self> {
        let (oob, gains) =
            data.map(|data| self.score_out_of_bag(data, control)).transpose()?.unzip();
        self.training = self.training.map(|training| TrainingState { oob, ..training });
        self.oob_gains = gains.unwrap_or_default();
        Ok(self)
    }

    fn score_out_of_bag(
        &self,
        TrainingData { table, targets }: TrainingData,
        control: &Control,
    ) -> Result<(OutOfBag, Vec<Vec<FeatureGain>>)> {
        let bags = self.bags_of(table, Some(targets), "an out-of-bag result", control)?;
        let (task, members, weights) = (self.task(), self.ensemble().members(), self.oob_weights());
        let scorer = GainScorer::new(task, targets, bags.sampling())?;
        let follow = |index: usize| {
            control.check()?;
            let (member, rows) =
                (members[index].clone(), bags.out_of_bag_leaves(index, &members[index], table));
            Ok((scorer.gains(index, &member, &rows), OobTree { member, rows }))
        };
        let mut oob = OutOfBag::new(targets.labels.clone(), task.oob_layout(), weights)?;
        let mut all_gains = Vec::new();
        for batch in oob_batches(0..members.len(), table.n_rows()) {
            let (gains, trees): (Vec<_>, Vec<_>) =
                batch.into_par_iter().map(follow).collect::<Result<_>>()?;
            oob.add(&trees, task.oob_layout(), weights, |part, trees| task.add_oob(part, trees));
            all_gains.extend(gains);
        }
        Ok((oob, all_gains))
    }
}

fn member_at(ensemble: &Ensemble, index: usize) -> Result<&Arc<Member>> {
    ensemble.members().get(index).ok_or_else(|| Error::Invalid(format!("there is no tree {index}")))
}
