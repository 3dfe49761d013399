//! The work on one feature group: building a node's histogram, and scanning it.

use smallvec::SmallVec;

use super::buffers::{HistogramBuffers, ThreadBuffers};
use super::context::HistogramContext;
use super::cumulative::CumulativeHistogram;
use super::feature_group::{FeatureGroup, Storage};
use super::newton::NewtonScorer;
use super::scan::{BestSplit, Scan};
use super::variance::GradientVariance;
use crate::data::with_codes;
use crate::kernels::{GradHess, SCREEN_LANES, add_by_codes};
use crate::search::RowPartition;

/// Rows are added up in runs of about this many, whose ids and gradients stay in the cache.
const ROWS_PER_RUN: usize = 1 << 14;

/// A leaf that is about to be searched.
pub(super) struct OpenLeaf<'a, S> {
    pub id: u32,
    pub newton: NewtonScorer<'a, S>,
    /// Whether it has enough rows and enough Hessian to be split.
    pub may_split: bool,
    /// By feature, if some are ruled out.
    pub allowed: Option<Vec<bool>>,
    pub seed: u64,
}

/// The search of one feature group in one tree.
pub(super) struct GroupSearch<'a, S: GradHess> {
    pub context: &'a HistogramContext<'a, S>,
    pub shards: &'a [RowPartition],
    pub variance: &'a GradientVariance,
    pub group: &'a FeatureGroup,
    /// Threads share a node that has more rows than this.
    pub grain: usize,
}

impl<S: GradHess> GroupSearch<'_, S> {
    /// Does two things. They go to two threads only if the group has wide columns, which make each
    /// slow enough to be worth it.
    #[inline]
    pub fn both<A: Send, B: Send>(
        &self,
        first: impl FnOnce() -> A + Send,
        second: impl FnOnce() -> B + Send,
    ) -> (A, B) {
        if self.group.n_wide() > 0 { rayon::join(first, second) } else { (first(), second()) }
    }

    /// The scan of a wide factor nearly always needs the variance. Working it out here lets that
    /// overlap with building the histogram.
    pub fn precompute_noise(&self, leaf: &OpenLeaf<S>) {
        if self.group.n_wide() > 0 && self.context.all_reduce.is_none() {
            self.noise(leaf, 0);
        }
    }

    /// A node's cumulative histogram, outputs × bins. It is empty for a column of high cardinality.
    pub fn build(&self, leaf: &OpenLeaf<S>) -> Vec<S> {
        let FeatureGroup { columns, n_bins, storage } = self.group;
        if matches!(storage, Storage::HighCardinality) {
            return Vec::new();
        }
        let mut histogram = self.add_rows(leaf.id, self.shards);
        for (bins, &total) in histogram.chunks_mut(*n_bins).zip(leaf.newton.totals) {
            for column in columns {
                let bins = &mut bins[column.bins.clone()];
                if let Some(skipped) = column.skipped {
                    bins[usize::from(skipped)] = self.context.cpu.vectorize(
                        #[inline(always)]
                        || bins.iter().fold(total, |rest, &bin| rest - bin),
                    );
                }
                accumulate(bins);
            }
        }
        histogram
    }

    /// Turns a parent's histogram into that of the child whose sibling is given.
    pub fn subtract(&self, parent: &mut [S], sibling: &[S]) {
        self.context.cpu.vectorize(
            #[inline(always)]
            || parent.iter_mut().zip(sibling).for_each(|(bin, &other)| *bin = *bin - other),
        );
    }

    fn add_rows(&self, id: u32, shards: &[RowPartition]) -> Vec<S> {
        let HistogramContext {
            gradients,
            buffers: HistogramBuffers { by_thread, pool },
            cpu,
            table,
            ..
        } = self.context;
        let n_rows: usize = shards.iter().map(|shard| shard.count(id)).sum();
        if shards.len() > 1 && n_rows > self.grain.max(self.group.n_bins / 2) {
            let (first, second) = shards.split_at(shards.len() / 2);
            let (mut sum, other) =
                rayon::join(|| self.add_rows(id, first), || self.add_rows(id, second));
            cpu.vectorize(
                #[inline(always)]
                || sum.iter_mut().zip(&other).for_each(|(bin, &other)| *bin = *bin + other),
            );
            pool.give([other]);
            return sum;
        }

        let scratch = &mut *by_thread.own();
        let mut histogram = pool.take(gradients.len() / table.n_rows * self.group.n_bins);
        scratch.rows.clear();
        for (index, shard) in shards.iter().enumerate() {
            shard.list(*cpu, id, &mut scratch.rows);
            if scratch.rows.as_slice().len() >= ROWS_PER_RUN || index + 1 == shards.len() {
                for (bins, gradients) in
                    histogram.chunks_mut(self.group.n_bins).zip(gradients.chunks(table.n_rows))
                {
                    self.add(bins, gradients, scratch);
                }
                scratch.rows.clear();
            }
        }
        histogram
    }

    /// Adds the rows that `scratch` lists to the bins of one output.
    fn add(
        &self,
        bins: &mut [S],
        gradients: &[S],
        ThreadBuffers { dense, rows, .. }: &mut ThreadBuffers<S>,
    ) {
        let (rows, HistogramContext { cpu, table, .. }) = (rows.as_slice(), self.context);
        match &self.group.storage {
            Storage::Sparse(lists) => lists.add(bins, gradients, rows),
            Storage::Dense { blocks, n_byte_columns } => {
                for block in blocks {
                    dense.add(&block.bytes, block.mappings.len(), gradients, rows);
                    cpu.vectorize(
                        #[inline(always)]
                        || block.drain(dense, bins),
                    );
                }
                for column in &self.group.columns[*n_byte_columns..] {
                    let bins = &mut bins[column.bins.clone()];
                    with_codes!(&table.columns[column.feature].stored, codes => {
                        add_by_codes(bins, codes, gradients, rows);
                    }, _ => unreachable!("a wide column is dense"));
                }
            }
            Storage::HighCardinality => unreachable!("it has no histogram"),
        }
    }

    /// The node's best split within the group.
    pub fn scan(&self, leaf: &OpenLeaf<S>, histogram: &[S]) -> Option<BestSplit<S>> {
        let (context, table) = (self.context, self.context.table);
        let is_allowed = |feature: usize| leaf.allowed.as_ref().is_none_or(|all| all[feature]);
        let mut columns =
            self.group.columns.iter().filter(|column| leaf.may_split && is_allowed(column.feature));
        if matches!(self.group.storage, Storage::HighCardinality) {
            return self.scan_high_cardinality(leaf, columns.next()?.feature);
        }
        let mut running = SmallVec::<_, 32>::with_capacity(self.group.columns.len());
        running.extend(columns.map(|column| CumulativeHistogram {
            feature: column.feature,
            histogram,
            stride: self.group.n_bins,
            bins: column.bins.clone(),
            has_missing: table.columns[column.feature].offset == 0
                && histogram[column.bins.start] != S::default(),
        }));
        let buffers = &mut context.buffers.by_thread.own().scan;
        Scan {
            context,
            newton: &leaf.newton,
            seed: leaf.seed,
            buffers,
            noise: &|output| self.noise(leaf, output),
        }
        .run(&running, |column, bin| bin as u32 + table.columns[column.feature].offset)
    }

    fn noise(&self, leaf: &OpenLeaf<S>, output: usize) -> f64 {
        self.variance.noise(self.context, self.shards, leaf.id, &leaf.newton, output)
    }

    fn scan_high_cardinality(&self, leaf: &OpenLeaf<S>, feature: usize) -> Option<BestSplit<S>> {
        let context @ &HistogramContext { table, gradients, cpu, .. } = self.context;
        let scratch = &mut *context.buffers.by_thread.own();
        let ThreadBuffers { rows, row_set, node_bins, .. } = scratch;
        rows.clear();
        self.shards.iter().for_each(|shard| shard.list(cpu, leaf.id, rows));
        cpu.load_rows(rows.as_slice(), row_set);
        let range = table.columns[feature].gather(cpu, row_set, &mut node_bins.codes);
        if range.is_constant() {
            return None;
        }
        node_bins.assign(cpu, range, None);

        let stride = node_bins.n_bins.next_multiple_of(SCREEN_LANES);
        let mut histogram = std::mem::take(&mut scratch.node_histogram);
        histogram.clear();
        histogram.resize(leaf.newton.totals.len() * stride, S::default());
        for (bins, gradients) in histogram.chunks_mut(stride).zip(gradients.chunks(table.n_rows)) {
            for (&bin, &row) in
                scratch.node_bins.bin_indices.as_slice().iter().zip(scratch.rows.as_slice())
            {
                bins[bin as usize] = bins[bin as usize] + gradients[row as usize];
            }
            accumulate(bins);
        }
        let has_missing = range.has_missing;
        let column = CumulativeHistogram {
            feature,
            histogram: &histogram,
            stride,
            bins: 0..stride,
            has_missing,
        };
        let codes = std::cell::LazyCell::new(|| scratch.node_bins.code_of_each_bin());
        let found = Scan {
            context,
            newton: &leaf.newton,
            seed: leaf.seed,
            buffers: &mut scratch.scan,
            noise: &|output| self.noise(leaf, output),
        }
        .run(&[column], |_, bin| codes[bin]);
        drop(codes);
        scratch.node_histogram = histogram;
        found
    }
}

/// Replaces each bin by the sum of those up to it.
#[inline]
fn accumulate<S: GradHess>(bins: &mut [S]) {
    let mut sum = S::default();
    for bin in bins.as_chunks_mut::<SCREEN_LANES>().0.as_flattened_mut() {
        sum = sum + *bin;
        *bin = sum;
    }
}
