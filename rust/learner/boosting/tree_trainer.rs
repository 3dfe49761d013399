//! Growing one tree of a round.

use std::ops::Range;

use rayon::prelude::*;

use super::leaf_values::LeafFitter;
use super::round::{BinnedDataset, GradientBuffers, Round};
use super::score_cache::{ScoreCache, Shard};
use crate::data::CodedTable;
use crate::grow::{GrowthOrder, grow_tree};
use crate::kernels::{GradHess, with_huge_pages};
use crate::search::RowPartition;
use crate::search::histogram::{
    GradientScale, HistogramContext, HistogramSplitter, Quantized, all_reduce_histograms,
};
use crate::tree::{Leaves, Member};
use crate::util::error::Result;
use crate::util::rng::{Rng, Stream};

/// With more rows than this, each one's share of a packed sum's 30 bits would be too coarse.
const MAX_PACKED_ROWS: usize = 1 << 24;

/// Grows one tree of every round: the one for some of the scores.
pub(super) struct TreeTrainer {
    outputs: Range<usize>,
    /// For each shard, which leaf of the latest tree each row is in.
    pub rows: Vec<RowPartition>,
}

/// A tree's quantized gradients.
struct Gradients<S> {
    /// Outputs × rows.
    by_row: Vec<S>,
    scale: GradientScale,
    /// By output: the sum over the rows in the bag.
    totals: Vec<S>,
    /// See [`Quantized::n_lost`].
    n_lost: usize,
}

impl TreeTrainer {
    pub fn new(outputs: Range<usize>, cache: &ScoreCache) -> Self {
        Self { outputs, rows: cache.shards.iter().map(|_| RowPartition::default()).collect() }
    }

    /// Packed sums are the fast way. Wide ones serve where rows must be counted, or where packing
    /// would round most gradients to nothing.
    pub fn train(&mut self, round: &Round) -> Result<Member> {
        let Round { data, settings, .. } = *round;
        let may_pack = settings.max_bins.is_some()
            && round.worker.is_none()
            && data.table.n_rows <= MAX_PACKED_ROWS
            && (!settings.rules.rows.can_rule_out_cuts() || round.hessian_is_count());
        if may_pack {
            let gradients = self.quantize(round, &data.packed)?;
            if 2 * gradients.n_lost <= gradients.by_row.len() {
                return self.grow(round, gradients, &data.packed);
            }
            data.packed.gradients.give(gradients.by_row);
        }
        let gradients = self.quantize(round, &data.wide)?;
        self.grow(round, gradients, &data.wide)
    }

    /// Draws the rows, and quantizes their derivatives.
    fn quantize<S: GradHess>(
        &mut self,
        round: &Round,
        buffers: &GradientBuffers<S>,
    ) -> Result<Gradients<S>> {
        let (cache, CodedTable { n_rows, cpu, .. }) = (round.cache, &round.data.table);
        let scale = GradientScale::new::<S>(
            &cache.summary.magnitudes[self.outputs.clone()],
            cache.summary.n_rows,
        );
        let (mut by_row, mut totals, mut n_lost) = (buffers.gradients.take(), Vec::new(), 0);
        if by_row.is_empty() {
            by_row = with_huge_pages(self.outputs.len() * n_rows);
        }
        for (output, gradients) in self.outputs.clone().zip(by_row.chunks_mut(*n_rows)) {
            let of_shard = |(shard, rows, gradients): (&Shard, &mut RowPartition, &mut [S])| {
                if output == self.outputs.start {
                    round.draw_rows(shard.rows.clone(), rows);
                }
                let (derivatives, weights) = (shard.derivatives(output), cache.weights_of(shard));
                let mut own = cpu.vectorize(
                    #[inline(always)]
                    || scale.quantize(derivatives, weights, cache.weights_are_repeats, gradients),
                );
                if !rows.has_all_in_bag() {
                    rows.for_each_out_of_bag(|place| own.total = own.total - gradients[place]);
                }
                own
            };
            let by_shard = gradients.par_chunks_mut(cache.shards[0].rows.len());
            let add = |a: Quantized<S>, b: Quantized<S>| Quantized {
                total: a.total + b.total,
                n_lost: a.n_lost + b.n_lost,
            };
            let all = (&cache.shards, &mut self.rows, by_shard)
                .into_par_iter()
                .map(of_shard)
                .reduce(Quantized::default, add);
            totals.push(all.total);
            n_lost += all.n_lost;
        }
        if let Some(all_reduce) = round.all_reduce() {
            all_reduce_histograms(all_reduce, std::slice::from_mut(&mut totals))?;
        }
        Ok(Gradients { by_row, scale, totals, n_lost })
    }

    fn grow<S: GradHess>(
        &mut self,
        round: &Round,
        gradients: Gradients<S>,
        buffers: &GradientBuffers<S>,
    ) -> Result<Member> {
        let Round {
            data: BinnedDataset { table, feature_groups, .. },
            cache,
            settings,
            control,
            ..
        } = *round;
        let mut rng = Rng::new(
            settings.seed,
            round.index * cache.n_scores + self.outputs.start,
            Stream::Splits,
        );
        let mut features = Vec::from_iter(0..table.columns.len() as u32);
        rng.keep(&mut features, settings.features_per_tree);
        let context = HistogramContext {
            table,
            feature_groups,
            features: &features,
            gradients: &gradients.by_row,
            scale: gradients.scale,
            hessian_is_count: round.hessian_is_count(),
            repeats: cache.weights.as_deref().filter(|_| cache.weights_are_repeats),
            rules: &settings.rules,
            max_depth: settings.size.max_depth,
            max_leaf_value: round.objective.max_leaf_value(),
            buffers: &buffers.histograms,
            all_reduce: round.all_reduce(),
            cpu: table.cpu,
            control,
        };
        let mut splitter = HistogramSplitter::new(&context, &mut self.rows, gradients.totals, rng);
        let tree = grow_tree(&mut splitter, settings.size, GrowthOrder::ByLevel)?;
        let gains = splitter.finish();
        buffers.gradients.give(gradients.by_row);

        let fitter =
            LeafFitter { round, tree: &tree, rows: &mut self.rows, outputs: self.outputs.clone() };
        let leaves = fitter.fit(gains)?;
        Ok(Member::new(tree, Leaves::Vectors(leaves)))
    }
}
