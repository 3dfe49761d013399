//! Feeding small nodes to the vector kernel, several at a time.
//!
//! Up to eight nodes of similar size form a group. Each gets one lane or more, and each lane takes
//! one of its node's drawn columns after another, until every node has tried its share. Factors and
//! sparse columns are only noted, and are searched afterwards by the general way.

use std::hint::select_unpredictable;

use super::candidate::{CutPosition, Division, SplitCandidate};
use super::context::SearchContext;
use super::feature_draw::FeatureDraw;
use super::leaf_limits::LeafLimits;
use super::open_node::{FeatureSet, OpenNode};
use super::random_threshold::draw_threshold;
use crate::data::{CodedColumn, Codes, FeatureKind, Key, with_codes};
use crate::kernels::{ByLane, MAX_SMALL_NODE_ROWS, NODE_LANES, SmallNodeBatch, SmallNodeCriterion};
use crate::util::error::Result;
use crate::util::rng::NodeRng;

/// In a larger node, comparing all pairs of rows costs more than a histogram.
const MAX_ROWS_FOR_ALL_CUTS: usize = 24;

/// What a task gives the small-node kernel.
#[derive(Clone, Copy)]
pub struct SmallNodeInput<'a> {
    /// How cuts are scored.
    pub criterion: SmallNodeCriterion,
    /// The labels of all rows.
    pub labels: SmallNodeLabels<'a>,
}

/// The labels that the kernel can read.
#[derive(Clone, Copy)]
pub enum SmallNodeLabels<'a> {
    /// A number for each row.
    Numbers(&'a [f64]),
    /// A class for each row.
    Classes(&'a [u16]),
}

/// Whether the kernel takes a column.
#[inline]
pub(super) fn suits_kernel(column: &CodedColumn) -> bool {
    column.kind == FeatureKind::Ordered && !matches!(column.stored, Codes::Sparse(_))
}

/// One thread's search of small nodes.
pub(super) struct SmallNodeSearch<'a> {
    context: SearchContext<'a>,
    /// The largest node that it takes.
    pub max_rows: usize,
    labels: SmallNodeLabels<'a>,
    batch: &'a mut SmallNodeBatch,
    ids: ByLane<[u32; MAX_SMALL_NODE_ROWS]>,
    /// The nodes of the current group, and then spare ones.
    nodes: Vec<SmallNode>,
}

/// How far the search of one node has come.
pub(super) struct SmallNode {
    draw: FeatureDraw,
    rng: NodeRng,
    /// The gain at which its search can stop.
    enough: f64,
    /// The best cut of the columns that the kernel takes.
    pub best: SplitCandidate,
    /// Whether it drew any other columns.
    pub has_other_columns: bool,
    /// The features that are known to have one value.
    pub constant: FeatureSet,
}

/// One feature of one node of the group, in a lane.
#[derive(Clone, Copy, Default)]
struct LaneColumn {
    lane: usize,
    node: usize,
    feature: u32,
}

impl<'a> SmallNodeSearch<'a> {
    /// `None` if the limits on leaves need more than the weights of a cut's sides.
    pub fn new(
        context: SearchContext<'a>,
        SmallNodeInput { criterion, labels }: SmallNodeInput<'a>,
        limits: &LeafLimits,
        buffer: &'a mut Option<Box<SmallNodeBatch>>,
    ) -> Option<Self> {
        if !limits.go_by_weight() {
            return None;
        }
        // The work grows with the square of the rows, except for one random cut of a plain sum.
        let affordable = match criterion {
            SmallNodeCriterion::SquaredError(_) if context.rules.random_splits => {
                MAX_SMALL_NODE_ROWS
            }
            _ => MAX_ROWS_FOR_ALL_CUTS,
        };
        let batch = buffer.get_or_insert_with(|| SmallNodeBatch::new(criterion));
        batch.min_weight = limits.min_weight;
        Some(Self {
            context,
            max_rows: context
                .rules
                .max_bins
                .map_or(affordable, |bins| affordable.min(bins as usize)),
            labels,
            batch,
            ids: [[0; MAX_SMALL_NODE_ROWS]; NODE_LANES],
            nodes: Vec::with_capacity(NODE_LANES),
        })
    }

    /// False if a node is pure. About half of the small nodes of classes are, and would waste
    /// lanes.
    #[inline]
    pub fn may_be_mixed(&self, rows: &[u32]) -> bool {
        let SmallNodeLabels::Classes(classes) = self.labels else { return true };
        let first = classes[rows[0] as usize];
        rows[1..].iter().fold(false, |any, &row| any | (classes[row as usize] != first))
    }

    /// Searches the first of the nodes at the positions `order`, which ascend in size, and as many
    /// of the next as are worth padding to one length. It returns the results for those.
    pub fn search(
        &mut self,
        rows: &[u32],
        open_nodes: &[OpenNode],
        order: &[u32],
        draw: &FeatureDraw,
    ) -> Result<&[SmallNode]> {
        let waiting = order.iter().take(NODE_LANES).map(|&position| &open_nodes[position as usize]);
        let first = waiting.clone().next().expect("a node is left");
        let shortest = first.rows.len();
        let longest = self.max_rows.min(shortest + shortest / 2 + 4);
        let mut group = [first; NODE_LANES];
        let fitting = group.iter_mut().zip(waiting.take_while(|node| node.rows.len() <= longest));
        let n_nodes = fitting.map(|(place, node)| *place = node).count();
        let (group, lanes_per_node) = (&group[..n_nodes], NODE_LANES / n_nodes);

        self.load(rows, group, lanes_per_node);
        self.restart_nodes(group, lanes_per_node, draw);
        while self.try_more_columns(group, lanes_per_node) {
            self.context.control.check()?;
        }
        Ok(&self.nodes[..n_nodes])
    }

    #[inline]
    fn restart_nodes(&mut self, group: &[&OpenNode], lanes_per_node: usize, draw: &FeatureDraw) {
        while self.nodes.len() < group.len() {
            self.nodes.push(SmallNode {
                draw: draw.clone(),
                rng: NodeRng::of_node(0),
                enough: 0.0,
                best: SplitCandidate::NONE,
                has_other_columns: false,
                constant: FeatureSet::default(),
            });
        }
        let impurities = self.batch.impurity.iter().step_by(lanes_per_node);
        for ((node, open_node), &impurity) in self.nodes.iter_mut().zip(group).zip(impurities) {
            node.enough = self.context.enough_gain(impurity);
            node.rng = open_node.state.feature_rng();
            node.best = SplitCandidate::NONE;
            node.has_other_columns = false;
            node.constant = open_node.state.constant;
            node.draw.restart();
        }
    }

    fn load(&mut self, rows: &[u32], group: &[&OpenNode], lanes_per_node: usize) {
        let (SearchContext { bag, cpu, .. }, batch) = (self.context, &mut *self.batch);
        batch.n_rows = group[group.len() - 1].rows.len();
        for (index, (open_node, ids)) in group.iter().zip(&mut self.ids).enumerate() {
            let (own, ids) = (open_node.rows_among(rows), &mut ids[..batch.n_rows]);
            let lane = index * lanes_per_node % NODE_LANES;
            for (place, (id, weights)) in ids.iter_mut().zip(&mut batch.weights).enumerate() {
                *id = own[place.min(own.len() - 1)];
                let bits = select_unpredictable(place < own.len(), bag.weight(*id).to_bits(), 0);
                weights[lane] = f64::from_bits(bits);
            }
            let pairs = batch.labels.iter_mut().zip(&*ids);
            match self.labels {
                SmallNodeLabels::Numbers(numbers) => {
                    pairs.for_each(|(labels, &id)| labels[lane] = numbers[id as usize])
                }
                SmallNodeLabels::Classes(classes) => {
                    pairs.for_each(|(labels, &id)| labels[lane] = classes[id as usize].into())
                }
            }
        }
        cpu.sum_small_nodes(batch, lanes_per_node);
    }

    /// Fills the lanes with columns and keeps any better cuts. False if no node needs more.
    fn try_more_columns(&mut self, group: &[&OpenNode], lanes_per_node: usize) -> bool {
        let (mut lanes_used, mut n_used) = ([LaneColumn::default(); NODE_LANES], 0);
        for (index, node) in self.nodes[..group.len()].iter_mut().enumerate() {
            for turn in 0..lanes_per_node {
                let Some(feature) = node.next_feature(&self.context, turn > 0) else { break };
                let lane = (index * lanes_per_node + turn) % NODE_LANES;
                lanes_used[n_used] = LaneColumn { lane, node: index, feature };
                n_used += 1;
            }
        }
        let lanes_used = &lanes_used[..n_used];
        if lanes_used.is_empty() {
            return false;
        }
        let may_miss = self.gather(lanes_used);
        let mut thresholds = [None; NODE_LANES];
        let only = self
            .context
            .rules
            .random_splits
            .then(|| self.draw_cuts(group, lanes_used, &mut thresholds));
        let cuts = self.context.cpu.cut_small_nodes(self.batch, only.as_ref(), may_miss);
        for &LaneColumn { lane, node, feature } in lanes_used {
            let SmallNode { best, constant, .. } = &mut self.nodes[node];
            constant.insert_if(feature, cuts.is_constant >> lane & 1 == 1);
            let division = Division::Ordered {
                position: CutPosition::Between {
                    below: cuts.below[lane] as u32,
                    above: cuts.above[lane] as u32,
                },
                missing_goes_right: cuts.missing_goes_right >> lane & 1 == 1,
                drawn_threshold: thresholds[lane],
            };
            // A branch here would often be mispredicted, so a worse cut is written too, to a spare
            // place.
            let mut spare = SplitCandidate::NONE;
            let place = select_unpredictable(cuts.gain[lane] > best.gain, best, &mut spare);
            *place = SplitCandidate { feature, gain: cuts.gain[lane], division };
        }
        true
    }

    /// Collects the codes of each lane's column, and says whether any may be missing.
    #[inline]
    fn gather(&mut self, lanes_used: &[LaneColumn]) -> bool {
        let (batch, mut may_miss) = (&mut *self.batch, false);
        for &LaneColumn { lane, node, feature } in lanes_used {
            let column = &self.context.table.columns[feature as usize];
            with_codes!(&column.stored, stored => {
                let (stored, offset) = (stored.as_slice(), i64::from(column.offset));
                for (codes, &row) in batch.codes[..batch.n_rows].iter_mut().zip(&self.ids[node]) {
                    codes[lane] = i64::from(stored[row as usize]) + offset;
                }
            }, _ => unreachable!("the kernel takes no sparse column"));
            may_miss |= column.offset == 0;
        }
        may_miss
    }

    /// Draws a threshold for each lane that has two different values, and returns the highest code
    /// on the left of each.
    #[inline]
    fn draw_cuts(
        &self,
        group: &[&OpenNode],
        lanes_used: &[LaneColumn],
        thresholds: &mut ByLane<Option<f64>>,
    ) -> ByLane<i64> {
        let SearchContext { table, rules, cpu, .. } = self.context;
        let ([low, high], mut cuts) = (cpu.code_ranges_of_small_nodes(self.batch), [0; NODE_LANES]);
        let has_two_values = |own: &&LaneColumn| low[own.lane] < high[own.lane];
        for &LaneColumn { lane, node, feature } in lanes_used.iter().filter(has_two_values) {
            let (column, rng) =
                (&table.columns[feature as usize], group[node].state.split_rng(feature));
            let threshold =
                draw_threshold(column, low[lane] as u32, high[lane] as u32, rules.max_bins, rng);
            let limit = Key::of_number(threshold);
            let if_left = |codes: &ByLane<i64>| {
                select_unpredictable(column.keys[codes[lane] as usize] > limit, 0, codes[lane])
            };
            cuts[lane] =
                self.batch.codes[..self.batch.n_rows].iter().map(if_left).fold(0, i64::max);
            thresholds[lane] = Some(threshold);
        }
        cuts
    }
}

impl SmallNode {
    /// The next drawn column that the kernel takes. A node goes beyond its share of the features
    /// only while it has no cut, which it cannot know while it `awaits_results` of other lanes.
    #[inline]
    fn next_feature(&mut self, context: &SearchContext, awaits_results: bool) -> Option<u32> {
        let may_draw_on = self.best.is_none() & !awaits_results & !context.rules.draws_once;
        while (self.best.gain < self.enough)
            & (self.draw.n_due(may_draw_on & !self.has_other_columns) > 0)
        {
            let feature = self.draw.next_one(&mut self.rng);
            if !self.constant.contains(feature) {
                if suits_kernel(&context.table.columns[feature as usize]) {
                    return Some(feature);
                }
                self.has_other_columns = true;
            }
        }
        None
    }
}
