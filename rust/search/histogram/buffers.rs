//! Buffers that outlast a tree.

use super::pool::HistogramPool;
use crate::kernels::{DenseBins, GradHess, RowList, RowSet};
use crate::search::NodeBins;
use crate::util::parallel::PerThread;

/// The buffers of all threads.
pub struct HistogramBuffers<S: GradHess> {
    pub(super) by_thread: PerThread<ThreadBuffers<S>>,
    pub(super) pool: HistogramPool<S>,
}

impl<S: GradHess> Default for HistogramBuffers<S> {
    fn default() -> Self {
        Self { by_thread: PerThread::new(ThreadBuffers::default), pool: HistogramPool::new() }
    }
}

#[derive(Default)]
pub(super) struct ThreadBuffers<S: GradHess> {
    pub dense: DenseBins<S>,
    pub scan: ScanBuffers,
    pub rows: RowList,
    /// These three serve the columns of high cardinality.
    pub row_set: RowSet,
    pub node_bins: NodeBins,
    pub node_histogram: Vec<S>,
}

#[derive(Default)]
pub(super) struct ScanBuffers {
    /// The rough gains by bin with missing rows on the left, and then with them on the right.
    pub rough: Vec<f32>,
    pub peaks: Vec<Peak>,
    pub levels: Vec<Level>,
}

/// The highest rough gain of one column, with its missing rows on one side.
#[derive(Clone, Copy)]
pub(super) struct Peak {
    pub gain: f32,
    /// The column's position in the scan.
    pub index: usize,
    pub missing_goes_right: bool,
}

/// One level of a factor in a node. Of several outputs it holds the one in which levels differ
/// most.
#[derive(Clone, Copy, Default)]
pub(super) struct Level {
    pub bin: usize,
    /// Its gradient, less its share of the node's.
    pub excess: f64,
    pub hessian: f64,
    /// Its place in the order of the levels' values. No cut parts levels that share one.
    pub rank: usize,
}
