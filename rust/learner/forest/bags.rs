//! The bag of each tree. Bags are not stored: they are drawn again from the forest's seed.

use crate::data::Table;
use crate::learner::cart::ForestSettings;
use crate::predict::{Path, traverse_table};
use crate::sampling::{Sampler, Sampling};
use crate::task::RowInLeaf;
use crate::tree::Member;
use crate::util::error::Result;
use crate::util::rng::{Rng, Stream};

/// Draws the bag of any tree of a forest.
pub struct Bags<'a> {
    sampler: Option<Sampler<'a>>,
    seed: u64,
    n_rows: usize,
}

impl<'a> Bags<'a> {
    pub(super) fn new(
        settings: &ForestSettings,
        sampling: Option<&'a Sampling>,
        n_rows: usize,
    ) -> Result<Self> {
        let sampler = sampling.map(|sampling| Sampler::new(sampling, n_rows)).transpose()?;
        Ok(Self { sampler, seed: settings.bagging().map_or(0, |bagging| bagging.seed), n_rows })
    }

    /// How they are drawn.
    pub fn sampling(&self) -> Option<&Sampling> {
        self.sampler.as_ref().map(|sampler| sampler.sampling)
    }

    /// How often each row is drawn for tree `index`.
    pub fn draw(&self, index: usize) -> Vec<u32> {
        match &self.sampler {
            Some(sampler) => sampler.draw(&mut Rng::new(self.seed, index, Stream::Rows)),
            None => vec![1; self.n_rows],
        }
    }

    /// The rows that tree `index` left out.
    pub fn out_of_bag(&self, index: usize) -> Vec<u32> {
        (0..).zip(self.draw(index)).filter(|&(_, count)| count == 0).map(|(row, _)| row).collect()
    }

    /// The same rows, each with its leaf in that tree. `table` is the training table.
    pub fn out_of_bag_leaves(
        &self,
        index: usize,
        member: &Member,
        table: &Table,
    ) -> Vec<RowInLeaf> {
        let rows = self.out_of_bag(index);
        let mut ids = vec![0; rows.len()];
        traverse_table(table, &member.tree, |path| Path::from_root(rows[path] as usize), &mut ids);
        let in_leaf = |(row, id)| RowInLeaf { row, leaf: member.leaf_number(id) as u32 };
        rows.into_iter().zip(ids).map(in_leaf).collect()
    }
}
