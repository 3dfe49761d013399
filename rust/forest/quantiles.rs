//! The distribution of the labels near a row (Meinshausen, 2006): its quantiles and its spread.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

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
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Samples {
    pub target: Target,
    pub by_tree: Vec<Arc<LeafRows>>,
}

/// The rows drawn into a tree's leaves, except into those whose mean says it all.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct LeafRows {
    /// Ascending leaf numbers, each with the end of its part of `rows`.
    leaves: Vec<(u32, u32)>,
    rows: Vec<u32>,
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

impl Forest {
    /// Rows × `shares`: the least label with that share of the row's neighbours at or below it.
    ///
    /// Each tree has an equal say, and divides it among the draws in the row's leaf by weight.
    pub fn quantiles(
        &self,
        table: &Table,
        trees: Range<usize>,
        shares: &[f64],
        control: &Control,
    ) -> Result<Vec<f64>> {
        self.trees.check(table, &trees)?;
        let Some(Samples {
            target: target @ Target { labels: Labels::Numbers(labels), .. },
            by_tree,
        }) = &self.training("predict_quantiles")?.samples
        else {
            return Err(Error::Invalid("quantiles need a regression forest".into()));
        };
        let members = &self.trees.members()[trees.clone()];
        for_each_block(table, (shares.len(), &self.trees.members()[0].tree), |block, output| {
            let mut leaves = Vec::new();
            for member in members {
                control.check()?;
                leaves.extend(
                    block.leaf_ids(&member.tree).iter().map(|&id| member.leaf_number(id) as u32),
                );
            }
            let (n_rows, mut items) = (output.len() / shares.len(), Vec::new());
            for (row, quantiles) in output.chunks_mut(shares.len()).enumerate() {
                control.check()?;
                items.clear();
                let own = leaves[row..].iter().step_by(n_rows).map(|&leaf| leaf as usize);
                for ((member, rows), leaf) in members.iter().zip(&by_tree[trees.clone()]).zip(own) {
                    let rows = rows.of(leaf).iter().map(|&row| row as usize);
                    let total: f64 = rows.clone().map(|row| target.weight(row)).sum();
                    if rows.len() == 0 {
                        items.push((Key::of_number(member.prediction(leaf)), 1.0));
                    }
                    items.extend(
                        rows.map(|row| (Key::of_number(labels[row]), target.weight(row) / total)),
                    );
                }
                pick_quantiles(&mut items, shares, quantiles);
            }
            Ok(())
        })
    }
}

fn pick_quantiles(items: &mut [(Key, f64)], shares: &[f64], quantiles: &mut [f64]) {
    items.sort_unstable_by_key(|item| item.0);
    (1..items.len()).for_each(|index| items[index].1 += items[index - 1].1);
    let (last, others) = items.split_last().expect("every tree gives an item");
    for (quantile, share) in quantiles.iter_mut().zip(shares) {
        let wanted = share * last.1 * (1.0 - 1e-12);
        *quantile = items[others.partition_point(|item| item.1 < wanted)].0.number();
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
