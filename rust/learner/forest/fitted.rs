//! A fitted forest: its ensemble, and what it knows beyond that.

use std::sync::Arc;

use super::bags::Bags;
use super::training::TrainingState;
use crate::data::{CodedTable, FeatureKind, Table, Targets};
use crate::learner::cart::{ForestSettings, Pruning};
use crate::model::Ensemble;
use crate::task::{FeatureGain, ForestTask, OutOfBag, forest_task};
use crate::tree::Member;
use crate::util::error::{Error, Result, ensure};
use crate::util::memory::try_buffer;
use crate::util::parallel::{Control, for_each_ordered};

/// A single tree, a bagged ensemble or AdaBoost.
pub struct Forest {
    ensemble: Ensemble,
    task: Arc<dyn ForestTask>,
    settings: ForestSettings,
    /// For each tree, if they were gathered with the out-of-bag results; otherwise empty.
    pub(crate) oob_gains: Vec<Vec<FeatureGain>>,
    pub(crate) training: Option<TrainingState>,
}

/// A forest's training rows, given again after the fit.
#[derive(Clone, Copy)]
pub struct TrainingData<'a, 'cells> {
    /// The features.
    pub table: &'a Table<'cells>,
    /// The labels and weights.
    pub targets: &'a Targets,
}

impl Forest {
    /// A forest that remembers no training rows.
    pub(crate) fn new(ensemble: Ensemble, settings: ForestSettings) -> Result<Self> {
        settings.validate(ensemble.kinds().len())?;
        let task = forest_task(&settings.task, ensemble.n_outputs())?;
        let suit_task = ensemble.members().iter().all(|member| task.accepts(&member.leaves));
        ensure!(suit_task, "the leaves do not suit the criterion");
        Ok(Self { ensemble, task, settings, oob_gains: Vec::new(), training: None })
    }

    /// The same, from trees that were grown with these settings.
    pub(crate) fn of_members(
        kinds: &[FeatureKind],
        n_outputs: usize,
        settings: ForestSettings,
        members: Vec<Arc<Member>>,
    ) -> Result<Self> {
        Self::new(Ensemble::new(settings.layout(kinds, n_outputs), members), settings)
    }

    /// The trees.
    pub fn ensemble(&self) -> &Ensemble {
        &self.ensemble
    }

    /// What it learned.
    pub fn task(&self) -> &dyn ForestTask {
        &*self.task
    }

    /// The settings that it was fitted with.
    pub fn settings(&self) -> &ForestSettings {
        &self.settings
    }

    /// The out-of-bag results, if they were gathered and kept.
    pub fn oob(&self) -> Option<&OutOfBag> {
        self.training.as_ref()?.oob.as_ref()
    }

    /// The weight of each row in the out-of-bag errors, unless all count the same.
    pub fn oob_weights(&self) -> Option<&[f64]> {
        self.training.as_ref()?.oob_weights.as_deref()
    }

    /// Each tree's gains on its out-of-bag rows. Empty unless the fit gathered them.
    pub fn oob_gains(&self) -> &[Vec<FeatureGain>] {
        &self.oob_gains
    }

    /// The ways to prune member `index`.
    pub fn pruning(&self, index: usize) -> Result<Pruning<'_>> {
        Pruning::new(&self.ensemble.members()[index], self.task())
    }

    /// How often each row was drawn for each tree, as a trees × rows matrix.
    pub fn in_bag_counts(&self, control: &Control) -> Result<Vec<u32>> {
        let TrainingState { n_rows, sampling, .. } = self.training("in_bag_counts")?;
        let n_trees = self.ensemble.members().len();
        let mut counts = try_buffer(n_trees, *n_rows)?;
        let bags = Bags::new(&self.settings, sampling.as_ref(), *n_rows)?;
        let mut by_tree = counts.chunks_mut(*n_rows);
        let keep = |bag: Vec<u32>| {
            by_tree.next().expect("a row per tree").copy_from_slice(&bag);
            Ok(())
        };
        for_each_ordered(0..n_trees, |index| control.check().map(|()| bags.draw(index)), keep)?;
        Ok(counts)
    }

    /// The trees' bags, after checking that the table and any targets are those of the fit. An
    /// error names the `purpose`.
    pub fn bags_of(
        &self,
        table: &Table,
        targets: Option<&Targets>,
        purpose: &str,
        control: &Control,
    ) -> Result<Bags<'_>> {
        let TrainingState { n_rows, fingerprints, sampling, .. } = self.training(purpose)?;
        let are_own = |targets: &Targets| {
            targets.validate(*n_rows).and_then(|()| self.task.check(targets)).is_ok()
                && targets.fingerprint() == fingerprints[1]
        };
        ensure!(
            (table.kinds(), table.n_rows()) == (self.ensemble.kinds(), *n_rows)
                && targets.is_none_or(are_own)
                && CodedTable::new(table, control)?.fingerprint() == fingerprints[0],
            "{purpose} needs the training data of the fit, with its weights and in its order"
        );
        Bags::new(&self.settings, sampling.as_ref(), *n_rows)
    }

    pub(super) fn training(&self, purpose: &str) -> Result<&TrainingState> {
        self.training.as_ref().ok_or_else(|| {
            Error::Invalid(format!(
                "{purpose} needs the per-row state that save(compact=True) drops; \
                 fit again, or load a model saved in full"
            ))
        })
    }
}
