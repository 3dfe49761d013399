//! What a forest remembers about its training rows. Prediction needs none of it.

use std::sync::Arc;

use super::{Forest, OutOfBag, Samples, Settings};
use crate::data::{CodedTable, Table, Target};
use crate::error::{Error, Result, ensure};
use crate::limits::MAX_ROWS;
use crate::memory::try_buffer;
use crate::model::Member;
use crate::parallel::{Control, for_each_ordered};
use crate::predict::finish_trips_in_place;
use crate::rng::{Purpose, Rng};
use crate::sample::{Sampler, Sampling};

#[derive(Clone)]
pub(crate) struct Training {
    pub n_rows: usize,
    /// Of the table and of the target.
    pub fingerprints: [u64; 2],
    pub sampling: Option<Sampling>,
    /// See [`super::Job::oob_weights`].
    pub oob_weights: Option<Vec<f64>>,
    pub oob: Option<OutOfBag>,
    /// For a regression ensemble.
    pub samples: Option<Samples>,
}

impl Training {
    /// Whether every length and index is what a forest of these `members` implies.
    pub fn fits(&self, n_classes: Option<usize>, members: &[Arc<Member>]) -> bool {
        let Self { n_rows, oob_weights, oob, samples, .. } = self;
        (1..=MAX_ROWS).contains(n_rows)
            && oob_weights.as_ref().is_none_or(|weights| weights.len() == *n_rows)
            && oob.as_ref().is_none_or(|oob| oob.fits(*n_rows, n_classes, members))
            && samples.as_ref().is_none_or(|samples| samples.fit(*n_rows, members.len()))
    }
}

/// The bag of each tree, from the forest's seed.
pub struct Bags<'a> {
    sampler: Option<Sampler<'a>>,
    seed: u64,
    n_rows: usize,
}

impl<'a> Bags<'a> {
    pub(super) fn new(
        settings: &Settings,
        sampling: Option<&'a Sampling>,
        n_rows: usize,
    ) -> Result<Self> {
        let sampler = sampling.map(|sampling| Sampler::new(sampling, n_rows)).transpose()?;
        Ok(Self { sampler, seed: settings.ensemble.map_or(0, |ensemble| ensemble.seed), n_rows })
    }

    /// How they are drawn.
    pub fn sampling(&self) -> Option<&Sampling> {
        self.sampler.as_ref().map(|sampler| sampler.sampling)
    }

    /// How often each row is drawn for tree `index`.
    pub fn draw(&self, index: usize) -> Vec<u32> {
        match &self.sampler {
            Some(sampler) => sampler.draw(&mut Rng::new(self.seed, index, Purpose::Rows)),
            None => vec![1; self.n_rows],
        }
    }

    /// The rows that tree `index` left out.
    pub fn left_out(&self, index: usize) -> Vec<u32> {
        (0..).zip(self.draw(index)).filter(|&(_, count)| count == 0).map(|(row, _)| row).collect()
    }

    /// The same rows, each with its leaf in that tree. `table` is the training table.
    pub fn left_out_leaves(&self, index: usize, member: &Member, table: &Table) -> Vec<(u32, u32)> {
        let rows = self.left_out(index);
        let mut ids = vec![0; rows.len()];
        finish_trips_in_place(table, &member.tree, |trip| (rows[trip] as usize, 0), &mut ids);
        rows.into_iter().zip(ids.into_iter().map(|id| member.leaf_number(id) as u32)).collect()
    }
}

impl Forest {
    /// How often each row was drawn for each tree, as a trees × rows matrix.
    pub fn in_bag_counts(&self, control: &Control) -> Result<Vec<u32>> {
        let training = self.training("in_bag_counts")?;
        let n_trees = self.trees.members().len();
        let mut counts = try_buffer(n_trees, training.n_rows)?;
        let bags = Bags::new(&self.settings, training.sampling.as_ref(), training.n_rows)?;
        let mut by_tree = counts.chunks_mut(training.n_rows);
        let keep = |bag: Vec<u32>| {
            by_tree.next().expect("a row per tree").copy_from_slice(&bag);
            Ok(())
        };
        for_each_ordered(0..n_trees, |index| control.check().map(|()| bags.draw(index)), keep)?;
        Ok(counts)
    }

    /// The trees' bags, after checking that the table, and any target, are those of the fit.
    pub fn bags_of(
        &self,
        (table, target): (&Table, Option<&Target>),
        purpose: &str,
        control: &Control,
    ) -> Result<Bags<'_>> {
        let Training { n_rows, fingerprints, sampling, .. } = self.training(purpose)?;
        let is_own = |target: &Target| {
            target.validate(*n_rows).is_ok()
                && (target.labels.n_classes(), target.fingerprint())
                    == (self.n_classes, fingerprints[1])
        };
        ensure!(
            (table.kinds(), table.n_rows()) == (self.trees.kinds(), *n_rows)
                && target.is_none_or(is_own)
                && CodedTable::new(table, control)?.fingerprint() == fingerprints[0],
            "{purpose} needs the training data of the fit, with its weights and in its order"
        );
        Bags::new(&self.settings, sampling.as_ref(), *n_rows)
    }

    pub(super) fn training(&self, purpose: &str) -> Result<&Training> {
        self.training.as_ref().ok_or_else(|| {
            Error::Invalid(format!(
                "{purpose} needs the per-row state that save(compact=True) drops; \
                 fit again, or load a model saved in full"
            ))
        })
    }
}
