//! The distribution of the labels near a row (Meinshausen, 2006): its quantiles and its spread.

use std::ops::Range;
use std::sync::Arc;

use super::Forest;
use crate::data::{Key, Labels, Table, Target};
use crate::error::{Error, Result};
use crate::model::{Member, Trees};
use crate::parallel::Control;
use crate::predict::for_each_block;
use crate::tree::{Leaves, MeanLeaves};

/// A larger leaf keeps an even sample of its draws. Other trees' samples fill in the rest.
const MAX_DRAWS_PER_LEAF: usize = 64;

/// The training labels, and which of them each tree's leaves hold.
#[derive(Clone)]
pub(crate) struct Samples {
    pub target: Target,
    pub by_tree: Vec<Arc<LeafRows>>,
}

/// The rows drawn into a tree's leaves, except into those whose mean says it all.
#[derive(Default)]
pub(crate) struct LeafRows {
    /// Ascending leaf numbers, each with the end of its part of `rows`.
    pub leaves: Vec<(u32, u32)>,
    pub rows: Vec<u32>,
}

impl LeafRows {
    /// `rows_of` a leaf were drawn `counts` times. `phase` varies the samples between trees.
    pub(super) fn new<'a>(
        member: &Member,
        rows_of: impl Fn(usize) -> &'a [u32],
        counts: &[u32],
        phase: usize,
    ) -> Self {
        let mut kept = Self::default();
        let Leaves::Means(means) = &member.leaves else { return kept };
        for leaf in (0..means.means().len()).filter(|&leaf| means.get(leaf).squared_error > 0.0) {
            let step = (means.get(leaf).count as usize).div_ceil(MAX_DRAWS_PER_LEAF);
            let draws = rows_of(leaf)
                .iter()
                .flat_map(|&row| std::iter::repeat_n(row, counts[row as usize] as usize));
            kept.rows.extend(draws.skip(phase % step).step_by(step));
            kept.leaves.push((leaf as u32, kept.rows.len() as u32));
        }
        kept.rows.shrink_to_fit();
        kept
    }

    fn of(&self, leaf: usize) -> &[u32] {
        let Ok(place) = self.leaves.binary_search_by_key(&(leaf as u32), |entry| entry.0) else {
            return &[];
        };
        let start = place.checked_sub(1).map_or(0, |before| self.leaves[before].1);
        &self.rows[start as usize..self.leaves[place].1 as usize]
    }
}

impl Samples {
    /// Whether every index is within the forest's rows and trees.
    pub(crate) fn fit(&self, n_rows: usize, n_trees: usize) -> bool {
        let is_sound = |tree: &Arc<LeafRows>| {
            tree.leaves.is_sorted_by_key(|entry| entry.1)
                && tree.leaves.iter().all(|entry| entry.1 as usize <= tree.rows.len())
                && tree.rows.iter().all(|&row| (row as usize) < n_rows)
        };
        self.target.validate(n_rows).is_ok()
            && self.by_tree.len() == n_trees
            && self.by_tree.iter().all(is_sound)
    }
}

fn means_of(member: &Member) -> Result<&MeanLeaves> {
    match &member.leaves {
        Leaves::Means(leaves) => Ok(leaves),
        _ => Err(Error::Invalid("this needs a regression forest".into())),
    }
}

/// All that is needed to list the labels in a leaf.
pub(super) struct NeighbourSource<'a> {
    members: &'a [Arc<Member>],
    samples: &'a Samples,
    pub labels: &'a [f64],
}

/// The labels that share a leaf with one row, in order, each with the weight up to and at it.
///
/// Each tree has an equal say, and divides it among the draws in the row's leaf by weight.
#[derive(Default)]
pub(super) struct Neighbours(Vec<(Key, f64)>);

impl Neighbours {
    /// Starts anew, with the row's leaf in each of some trees.
    pub fn collect(
        &mut self,
        source: &NeighbourSource,
        leaves: impl Iterator<Item = (usize, usize)>,
    ) {
        let (items, Samples { target, by_tree }) = (&mut self.0, source.samples);
        items.clear();
        for (tree, leaf) in leaves {
            let rows = by_tree[tree].of(leaf).iter().map(|&row| row as usize);
            let total: f64 = rows.clone().map(|row| target.weight(row)).sum();
            if rows.len() == 0 {
                items.push((Key::of_number(source.members[tree].prediction(leaf)), 1.0));
            }
            let item = |row| (Key::of_number(source.labels[row]), target.weight(row) / total);
            items.extend(rows.map(item));
        }
        items.sort_unstable_by_key(|item| item.0);
        (1..items.len()).for_each(|index| items[index].1 += items[index - 1].1);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The least label with this share of the weight at or below it.
    pub fn quantile(&self, share: f64) -> f64 {
        let (last, others) = self.0.split_last().expect("every tree gives an item");
        let wanted = share * last.1 * (1.0 - 1e-12);
        self.0[others.partition_point(|item| item.1 < wanted)].0.number()
    }

    /// The share of the weight below a label, and the share at or below it.
    pub fn shares_around(&self, label: f64) -> [f64; 2] {
        let (items, key) = (&self.0, Key::of_number(label));
        let weight_of_first = |count: usize| items[..count].last().map_or(0.0, |item| item.1);
        [items.partition_point(|item| item.0 < key), items.partition_point(|item| item.0 <= key)]
            .map(|count| weight_of_first(count) / weight_of_first(items.len()))
    }
}

impl Forest {
    /// Rows × `shares`: the least label with that share of the row's neighbours at or below it.
    pub fn quantiles(
        &self,
        table: &Table,
        trees: Range<usize>,
        shares: &[f64],
        control: &Control,
    ) -> Result<Vec<f64>> {
        self.trees.check(table, &trees)?;
        let source = self.neighbour_source()?;
        for_each_block(table, (shares.len(), &source.members[0].tree), |block, output| {
            let mut leaves = Vec::new();
            for member in &source.members[trees.clone()] {
                control.check()?;
                leaves.extend(
                    block.leaf_ids(&member.tree).iter().map(|&id| member.leaf_number(id) as u32),
                );
            }
            let (n_rows, mut neighbours) = (output.len() / shares.len(), Neighbours::default());
            for (row, quantiles) in output.chunks_mut(shares.len()).enumerate() {
                control.check()?;
                let own = leaves[row..].iter().step_by(n_rows).map(|&leaf| leaf as usize);
                neighbours.collect(&source, trees.clone().zip(own));
                for (quantile, &share) in quantiles.iter_mut().zip(shares) {
                    *quantile = neighbours.quantile(share);
                }
            }
            Ok(())
        })
    }

    pub(super) fn neighbour_source(&self) -> Result<NeighbourSource<'_>> {
        match &self.training("predict_quantiles")?.samples {
            Some(
                samples @ Samples { target: Target { labels: Labels::Numbers(labels), .. }, .. },
            ) => Ok(NeighbourSource { members: self.trees.members(), samples, labels }),
            _ => Err(Error::Invalid("quantiles need a regression forest".into())),
        }
    }
}

/// What one more leaf adds to the squares, within and between leaves, of `count` with this `mean`.
#[inline]
pub(super) fn add_to_spread(leaves: &MeanLeaves, leaf: usize, [mean, count]: [f64; 2]) -> f64 {
    let leaf = leaves.get(leaf);
    leaf.squared_error / leaf.weight + (leaf.mean - mean).powi(2) * count / (count + 1.0)
}

/// Rows × 2: the mean and the standard deviation of the labels of each row's neighbours.
pub fn means_and_spreads(
    trees: &Trees,
    table: &Table,
    range: Range<usize>,
    control: &Control,
) -> Result<Vec<f64>> {
    trees.check(table, &range)?;
    for_each_block(table, (2, &trees.members()[0].tree), |block, output| {
        let pairs: &mut [[f64; 2]] = output.as_chunks_mut().0;
        for (count, member) in (0u32..).map(f64::from).zip(&trees.members()[range.clone()]) {
            control.check()?;
            let leaves = means_of(member)?;
            for (&id, [sum, squares]) in block.leaf_ids(&member.tree).iter().zip(&mut *pairs) {
                *squares +=
                    add_to_spread(leaves, member.leaf_number(id), [*sum / count.max(1.0), count]);
                *sum += leaves.means()[member.leaf_number(id)];
            }
        }
        let count = range.len() as f64;
        pairs.iter_mut().for_each(|pair| *pair = [pair[0] / count, (pair[1] / count).sqrt()]);
        Ok(())
    })
}
