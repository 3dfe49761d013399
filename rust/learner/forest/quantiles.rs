//! Quantile regression forests (Meinshausen, 2006).
//!
//! A row's neighbours are the training rows that share a leaf with it. Each tree has the same total
//! weight, and divides that among the rows in the leaf. The weighted labels of all neighbours then
//! estimate the distribution of the row's own label.

use std::ops::Range;
use std::sync::Arc;

use super::fitted::Forest;
use super::training::LeafSamples;
use crate::data::{Key, NumericLabels, Table};
use crate::predict::for_each_block;
use crate::tree::Member;
use crate::util::error::{Error, Result, ensure};
use crate::util::parallel::{Control, fill_by_rows};

/// The numbers that [`Forest::oob_quantile_ranks`] gives for a row.
pub const RANK_COLUMNS: usize = 6;

/// All that is needed to list the labels in a leaf.
struct NeighbourSource<'a> {
    members: &'a [Arc<Member>],
    samples: &'a LeafSamples,
    labels: &'a [f64],
}

#[derive(Clone, Copy)]
struct Neighbour {
    label: Key,
    /// The weight of this neighbour and of all before it.
    weight: f64,
}

/// One row's neighbours, in the order of their labels.
#[derive(Default)]
struct Neighbours(Vec<Neighbour>);

impl Neighbours {
    /// Starts anew, from pairs of a tree and the row's leaf in it.
    fn collect(&mut self, source: &NeighbourSource, leaves: impl Iterator<Item = (usize, usize)>) {
        let (all, LeafSamples { targets, by_tree }) = (&mut self.0, source.samples);
        let neighbour =
            |label: f64, weight: f64| Neighbour { label: Key::of_number(label), weight };
        all.clear();
        for (tree, leaf) in leaves {
            let rows = by_tree[tree].of(leaf).iter().map(|&row| row as usize);
            let total: f64 = rows.clone().map(|row| targets.weight(row)).sum();
            if rows.len() == 0 {
                all.push(neighbour(source.members[tree].prediction(leaf), 1.0));
            }
            all.extend(rows.map(|row| neighbour(source.labels[row], targets.weight(row) / total)));
        }
        all.sort_unstable_by_key(|own| own.label);
        (1..all.len()).for_each(|index| all[index].weight += all[index - 1].weight);
    }

    /// The least label with this share of the weight at or below it.
    fn quantile(&self, share: f64) -> f64 {
        let (last, others) = self.0.split_last().expect("every tree gives a neighbour");
        let wanted = share * last.weight * (1.0 - 1e-12);
        self.0[others.partition_point(|own| own.weight < wanted)].label.number()
    }

    /// The share of the weight below a label, and the share at or below it.
    fn shares_around(&self, label: f64) -> [f64; 2] {
        let (all, key) = (&self.0, Key::of_number(label));
        let weight_of_first = |count: usize| all[..count].last().map_or(0.0, |own| own.weight);
        [all.partition_point(|own| own.label < key), all.partition_point(|own| own.label <= key)]
            .map(|count| weight_of_first(count) / weight_of_first(all.len()))
    }
}

impl Forest {
    /// Rows × `shares`: the least label with that share of the row's neighbours at or below it.
    pub fn quantiles(&self, table: &Table, shares: &[f64], control: &Control) -> Result<Vec<f64>> {
        let source = self.neighbour_source()?;
        self.ensemble().check(table, &(0..source.members.len()))?;
        for_each_block(table, shares.len(), &source.members[0].tree, |block, output| {
            let mut leaves = Vec::new();
            for member in source.members {
                control.check()?;
                leaves.extend(
                    block.leaf_ids(&member.tree).iter().map(|&id| member.leaf_number(id) as u32),
                );
            }
            let (n_rows, mut neighbours) = (output.len() / shares.len(), Neighbours::default());
            for (row, quantiles) in output.chunks_mut(shares.len()).enumerate() {
                control.check()?;
                let own = leaves[row..].iter().step_by(n_rows).map(|&leaf| leaf as usize);
                neighbours.collect(&source, own.enumerate());
                for (quantile, &share) in quantiles.iter_mut().zip(shares) {
                    *quantile = neighbours.quantile(share);
                }
            }
            Ok(())
        })
    }

    /// Rows × 2: the mean and the standard deviation of the labels of each row's neighbours. They
    /// follow from the leaves' statistics, so a forest without its training rows has them too.
    pub fn means_and_spreads(&self, table: &Table, control: &Control) -> Result<Vec<f64>> {
        let members = self.ensemble().members();
        ensure!(self.task().oob_layout().has_spread, "intervals need a regression forest");
        self.ensemble().check(table, &(0..members.len()))?;
        for_each_block(table, 2, &members[0].tree, |block, output| {
            let pairs: &mut [[f64; 2]] = output.as_chunks_mut().0;
            for (n_earlier, member) in (0u32..).map(f64::from).zip(members) {
                control.check()?;
                let leaves = member.leaves.as_means();
                for (&id, [sum, squares]) in block.leaf_ids(&member.tree).iter().zip(&mut *pairs) {
                    let leaf = leaves.get(member.leaf_number(id));
                    *squares += leaf.added_squares(*sum / n_earlier.max(1.0), n_earlier);
                    *sum += leaf.mean;
                }
            }
            let count = members.len() as f64;
            pairs.iter_mut().for_each(|pair| *pair = [pair[0] / count, (pair[1] / count).sqrt()]);
            Ok(())
        })
    }

    /// Where each calibration row's label falls among its neighbours in the trees that left it out.
    ///
    /// A row's [`RANK_COLUMNS`] are its weight and its label; the shares of the neighbours below
    /// that label, and at or below it; and their quantiles at `tail` and `1 - tail`. The weight is
    /// 0 if no tree left the row out. The result is empty if the forest kept no such rows.
    pub fn oob_quantile_ranks(&self, tail: f64, control: &Control) -> Result<Vec<f64>> {
        let Some(sample) = self.oob().and_then(|oob| oob.calibration.as_ref()) else {
            return Ok(Vec::new());
        };
        let source = self.neighbour_source()?;
        let fill = |neighbours: &mut Neighbours, places: Range<usize>, lines: &mut [f64]| {
            for (place, line) in places.zip(lines.as_chunks_mut::<RANK_COLUMNS>().0) {
                control.check()?;
                let leaves = sample.leaves.iter().enumerate().filter_map(|(tree, rows)| {
                    let found = rows.binary_search_by_key(&(place as u32), |own| own.row);
                    Some((tree, rows[found.ok()?].leaf as usize))
                });
                neighbours.collect(&source, leaves);
                if !neighbours.0.is_empty() {
                    let label = source.labels[sample.rows[place] as usize];
                    let [below, up_to] = neighbours.shares_around(label);
                    let [low, high] = [tail, 1.0 - tail].map(|share| neighbours.quantile(share));
                    *line = [sample.weights[place], label, below, up_to, low, high];
                }
            }
            Ok(())
        };
        fill_by_rows(sample.rows.len(), RANK_COLUMNS, 64, fill)
    }

    fn neighbour_source(&self) -> Result<NeighbourSource<'_>> {
        let samples = self.training("predict_quantiles")?.samples.as_ref();
        let samples =
            samples.ok_or_else(|| Error::Invalid("quantiles need a regression forest".into()))?;
        let NumericLabels(labels) = samples.targets.try_labels()?;
        Ok(NeighbourSource { members: self.ensemble().members(), samples, labels })
    }
}
