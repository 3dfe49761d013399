//! What the trees of one round share.

use std::ops::Range;

use super::score_cache::ScoreCache;
use super::settings::BoostSettings;
use crate::data::CodedTable;
use crate::kernels::{GradHess, PackedGradHess, WideGradHess};
use crate::objective::Objective;
use crate::search::RowPartition;
use crate::search::histogram::{FeatureGroup, HistogramBuffers};
use crate::util::all_reduce::AllReduce;
use crate::util::parallel::{BufferPool, Control};
use crate::util::rng::{NodeRng, Rng, Stream};

/// The binned features in both layouts, and the buffers that all trees share.
pub(super) struct BinnedDataset {
    pub table: CodedTable,
    pub feature_groups: Vec<FeatureGroup>,
    pub packed: GradientBuffers<PackedGradHess>,
    pub wide: GradientBuffers<WideGradHess>,
}

#[derive(Default)]
pub(super) struct GradientBuffers<S: GradHess> {
    pub gradients: BufferPool<Vec<S>>,
    pub histograms: HistogramBuffers<S>,
}

impl BinnedDataset {
    pub fn new(table: CodedTable, group: fn(&CodedTable) -> Vec<FeatureGroup>) -> Self {
        Self {
            feature_groups: group(&table),
            table,
            packed: Default::default(),
            wide: Default::default(),
        }
    }
}

/// This process's place in a distributed fit.
pub struct Worker {
    /// The way to the other processes.
    pub all_reduce: AllReduce,
    /// A hash of each training row. Rows are drawn by it, so it does not matter which process has
    /// them.
    pub row_keys: Vec<u64>,
}

pub(super) struct Round<'a> {
    pub index: usize,
    pub data: &'a BinnedDataset,
    pub cache: &'a ScoreCache,
    pub settings: &'a BoostSettings,
    pub objective: &'a dyn Objective,
    pub worker: Option<&'a Worker>,
    pub control: &'a Control,
}

impl Round<'_> {
    pub fn all_reduce(&self) -> Option<&AllReduce> {
        self.worker.map(|worker| &worker.all_reduce)
    }

    /// Whether the sum of some rows' Hessians is their number.
    pub fn hessian_is_count(&self) -> bool {
        self.objective.has_unit_hessian() && self.cache.weights.is_none() && self.worker.is_none()
    }

    /// Starts a new tree for a shard's rows, with the round's share of them in the bag. Every tree
    /// of the round gets the same rows.
    pub fn draw_rows(&self, range: Range<usize>, rows: &mut RowPartition) {
        let BoostSettings { subsample, seed, size, .. } = *self.settings;
        rows.restart(range.clone(), size.max_leaves().min(self.cache.summary.n_rows));
        if let Some(worker) = self.worker.filter(|_| subsample < 1.0) {
            let (salt, keys) =
                (Rng::new(seed, self.index, Stream::Rows).bits(), &worker.row_keys[range]);
            rows.keep_in_bag_if(|place| NodeRng::of_node(keys[place] ^ salt).unit() < subsample);
        } else if subsample < 1.0 {
            let mut rng = Rng::new(seed, self.index << 32 | range.start, Stream::Rows);
            rows.subsample(((subsample * range.len() as f64).round() as usize).max(1), &mut rng);
        }
    }
}
