//! The state of one thread's search, and the steps that every kind of column shares.

use super::byte_queue::ByteQueue;
use super::candidate::{BinNumbering, CutPosition, Division, ScoredDivision, SplitCandidate};
use super::context::SearchContext;
use super::leaf_limits::LeafLimits;
use super::open_node::NodeState;
use crate::criterion::{BinIndices, Bins, Criterion};
use crate::kernels::{Cpu, Cut, Cuts, RowList, RowSet};
use crate::search::{CodeCut, NodeBins, Split};
use crate::tree::SplitCondition;
use crate::util::rng::NodeRng;

/// One column's bins in the node.
#[derive(Default)]
pub(super) struct ColumnBins {
    pub bins: NodeBins,
    /// For a factor, the occupied bins, in the order of the last sweep.
    pub levels: Vec<u32>,
}

/// What one thread needs to search one column after another.
pub(super) struct ColumnSearch<'a> {
    pub context: SearchContext<'a>,
    pub cpu: Cpu,
    pub limits: LeafLimits,
    /// Draws the current column's random split.
    pub rng: NodeRng,
    /// The rows on one side of a random threshold, and the missing rows.
    pub picked: &'a mut [RowList; 2],
    pub queue: ByteQueue<'a>,
    pub cuts: &'a mut Cuts,
    /// The column that is being searched.
    pub current: &'a mut ColumnBins,
    /// The best column so far. Its bins are needed again to turn its cut into a condition.
    pub best: &'a mut ColumnBins,
    /// The node's rows in the form that a gather needs, if `has_row_set` says so.
    pub row_set: &'a mut RowSet,
    pub has_row_set: bool,
}

/// The buffers of a [`ColumnSearch`].
#[derive(Default)]
pub(super) struct ColumnBuffers {
    picked: [RowList; 2],
    cuts: Cuts,
    columns: [ColumnBins; 2],
    row_set: RowSet,
}

/// The node that is being searched.
pub(super) struct NodeInSearch<'n> {
    pub rows: &'n [u32],
    pub state: &'n mut NodeState,
    pub best: SplitCandidate,
}

impl<'a> ColumnSearch<'a> {
    pub fn new(context: SearchContext<'a>, buffers: &'a mut ColumnBuffers) -> Self {
        let ColumnBuffers { picked, cuts, columns: [current, best], row_set } = buffers;
        Self {
            context,
            cpu: context.cpu,
            limits: LeafLimits::new(&context),
            rng: NodeRng::of_node(0),
            picked,
            queue: ByteQueue::default(),
            cuts,
            current,
            best,
            row_set,
            has_row_set: false,
        }
    }

    /// Makes the current column the best one, if its search has `found` a better cut.
    #[inline]
    pub fn keep(&mut self, feature: u32, found: Option<ScoredDivision>, best: &mut SplitCandidate) {
        if let Some(ScoredDivision { gain, division }) = found {
            *best = SplitCandidate { feature, gain, division };
            std::mem::swap(&mut self.current, &mut self.best);
        }
    }

    /// Builds the histogram of the current column, over the node's own bins.
    #[inline]
    pub fn fill_node_bins(&mut self, criterion: &mut impl Criterion, rows: &[u32]) {
        let NodeBins { bin_indices, n_bins, .. } = &self.current.bins;
        let indices = BinIndices::Listed(bin_indices.as_slice());
        criterion.build_histogram(indices, *n_bins);
        self.limits.count_rows(self.context.bag, rows, indices, *n_bins);
    }

    /// The best cut after one of `bins`, if it gains more than `to_beat`.
    #[inline]
    pub fn best_in_sweep(
        &mut self,
        criterion: &mut impl Criterion,
        bins: impl Bins,
        to_beat: f64,
    ) -> Option<Cut> {
        criterion.sweep(bins.clone(), self.cuts);
        self.limits.restrict_sweep(bins, self.cuts);
        self.cpu.best_cut(self.cuts, criterion, self.limits.min_weight, to_beat)
    }

    /// Turns the best column's cut into a condition on its values.
    #[inline(always)]
    pub fn split(&self, SplitCandidate { feature, gain, division }: SplitCandidate) -> Split {
        let (table, bins) = (self.context.table, &self.best.bins);
        match division {
            Division::Ordered { position, missing_goes_right, drawn_threshold } => {
                let (below, above) = match position {
                    CutPosition::AfterBin(bin) => {
                        self.cpu.neighbours(&bins.codes, &bins.bin_indices, bin)
                    }
                    CutPosition::Between { below, above } => (below, above),
                };
                let Some(threshold) = drawn_threshold.filter(|_| below > 0) else {
                    let cut = CodeCut { below, above, missing_goes_right };
                    return Split::at_cut(table, feature, cut, gain);
                };
                let condition = SplitCondition::Threshold { threshold, missing_goes_right };
                Split { feature, condition, last_left_codes: below..above, gain }
            }
            Division::Levels { n_right, numbering } => {
                self.split_of_levels(feature, &self.best.levels[..n_right], numbering, gain)
            }
        }
    }

    fn split_of_levels(
        &self,
        feature: u32,
        right: &[u32],
        numbering: BinNumbering,
        gain: f64,
    ) -> Split {
        let table = self.context.table;
        match numbering {
            BinNumbering::FromBin(first) => {
                Split::of_levels(table, feature, right.iter().map(|bin| bin - first), gain)
            }
            BinNumbering::OfNode => {
                let codes = self.best.bins.code_of_each_bin();
                Split::of_levels(table, feature, right.iter().map(|&bin| codes[bin as usize]), gain)
            }
        }
    }
}
