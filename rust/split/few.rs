//! Searching the ordered columns of small nodes, several nodes at a time.

use std::hint::select_unpredictable;

use super::candidate::{Division, Offer, Parting, enough_gain};
use super::drawn::draw_threshold;
use super::leaf_limits::LeafLimits;
use super::site::FeatureSet;
use super::{FeatureDraw, Problem, Site};
use crate::criterion::measure_for_few;
use crate::data::{CodedColumn, Codes, FeatureKind, Key, Labels, with_codes};
use crate::error::Result;
use crate::kernels::{ByLane, FEW_ROWS, FewMeasure, FewRows, NODE_LANES};
use crate::rng::NodeRng;

/// Past this, the pairs of a node's rows cost more than its histogram.
const MAX_ROWS_FOR_ALL_CUTS: usize = 24;

/// Whether [`FewSearch`] takes a column.
#[inline]
pub(super) fn suits_lanes(column: &CodedColumn) -> bool {
    column.kind == FeatureKind::Ordered && !matches!(column.stored, Codes::Sparse(_))
}

/// Gives each node of a group one lane or more, and each lane one drawn column after another.
pub(super) struct FewSearch<'a> {
    problem: Problem<'a>,
    /// The largest node that it takes.
    pub max_rows: usize,
    rows: &'a mut FewRows,
    ids: ByLane<[u32; FEW_ROWS]>,
    /// Those of the current group come first.
    pub nodes: Vec<SmallNode>,
}

/// How far the search of one node has come.
pub(super) struct SmallNode {
    draw: FeatureDraw,
    rng: NodeRng,
    /// The gain past which it need not look.
    enough: f64,
    /// The best offer of the columns that suit lanes.
    pub best: Offer,
    /// Whether it drew any others.
    pub has_others: bool,
    /// The features that are known to have one value.
    pub constant: FeatureSet,
}

/// One feature of one node of the group, in a lane.
#[derive(Clone, Copy, Default)]
struct Trial {
    lane: usize,
    node: usize,
    feature: u32,
}

impl<'a> FewSearch<'a> {
    /// `None` if the settings need more than a cut's weights and squares.
    pub fn new(
        problem: Problem<'a>,
        limits: &LeafLimits,
        buffer: &'a mut Option<Box<FewRows>>,
    ) -> Option<Self> {
        let Problem { bag, rules, .. } = problem;
        let measure = measure_for_few(&bag.target.labels, rules.impurity)
            .filter(|_| limits.go_by_weight())?;
        // The work grows with the square of the rows, except for one cut of a sum.
        let affordable = match measure {
            FewMeasure::SquaredError(_) if rules.random_splits => FEW_ROWS,
            _ => MAX_ROWS_FOR_ALL_CUTS,
        };
        let rows = buffer.get_or_insert_with(|| FewRows::new(measure));
        rows.min_weight = limits.min_weight;
        Some(Self {
            problem,
            max_rows: rules.max_bins.map_or(affordable, |bins| affordable.min(bins as usize)),
            rows,
            ids: [[0; FEW_ROWS]; NODE_LANES],
            nodes: Vec::with_capacity(NODE_LANES),
        })
    }

    /// Searches the first of the sites at the positions `order`, which ascend in size, and as many
    /// of the next as are worth padding to one length. Returns their number.
    pub fn search(
        &mut self,
        rows: &[u32],
        (sites, order): (&[Site], &[u32]),
        draw: &FeatureDraw,
    ) -> Result<usize> {
        let sites = order.iter().take(NODE_LANES).map(|&position| &sites[position as usize]);
        let first = sites.clone().next().expect("a site is left");
        let shortest = first.rows.len();
        let longest = self.max_rows.min(shortest + shortest / 2 + 4);
        let mut group = [first; NODE_LANES];
        let fitting = group.iter_mut().zip(sites.take_while(|site| site.rows.len() <= longest));
        let n_nodes = fitting.map(|(place, site)| *place = site).count();
        let (group, lanes_per_node) = (&group[..n_nodes], NODE_LANES / n_nodes);

        self.load(rows, group, lanes_per_node);
        while self.nodes.len() < n_nodes {
            let (draw, rng) = (draw.clone(), NodeRng::of_node(0));
            self.nodes.push(SmallNode {
                draw,
                rng,
                enough: 0.0,
                best: Offer::NONE,
                has_others: false,
                constant: FeatureSet::default(),
            });
        }
        let impurities = self.rows.impurity.iter().step_by(lanes_per_node);
        for ((node, site), &impurity) in self.nodes.iter_mut().zip(group).zip(impurities) {
            node.enough = enough_gain(impurity, self.problem.min_impurity);
            (node.rng, node.best, node.has_others) =
                (site.heritage.feature_rng(), Offer::NONE, false);
            node.constant = site.heritage.constant;
            node.draw.restart();
        }
        while self.try_more_columns(group, lanes_per_node) {
            self.problem.control.check()?;
        }
        Ok(n_nodes)
    }

    fn load(&mut self, rows: &[u32], group: &[&Site], lanes_per_node: usize) {
        let (Problem { bag, cpu, .. }, few) = (self.problem, &mut *self.rows);
        few.n_rows = group[group.len() - 1].rows.len();
        for (index, (site, ids)) in group.iter().zip(&mut self.ids).enumerate() {
            let (own, ids) = (site.rows_among(rows), &mut ids[..few.n_rows]);
            let lane = index * lanes_per_node % NODE_LANES;
            for (place, (id, weights)) in ids.iter_mut().zip(&mut few.weights).enumerate() {
                *id = own[place.min(own.len() - 1)];
                let bits = select_unpredictable(place < own.len(), bag.weight(*id).to_bits(), 0);
                weights[lane] = f64::from_bits(bits);
            }
            let pairs = few.labels.iter_mut().zip(&*ids);
            match &bag.target.labels {
                Labels::Numbers(numbers) => {
                    pairs.for_each(|(labels, &id)| labels[lane] = numbers[id as usize])
                }
                Labels::Classes { classes, .. } => {
                    pairs.for_each(|(labels, &id)| labels[lane] = classes[id as usize].into())
                }
            }
        }
        cpu.weigh_few(few, lanes_per_node);
    }

    /// Fills the lanes with columns and keeps any better cuts. False if no node needs more.
    fn try_more_columns(&mut self, group: &[&Site], lanes_per_node: usize) -> bool {
        let (mut trials, mut n_trials) = ([Trial::default(); NODE_LANES], 0);
        for (index, node) in self.nodes[..group.len()].iter_mut().enumerate() {
            for turn in 0..lanes_per_node {
                let Some(feature) = node.next_feature(&self.problem, turn > 0) else { break };
                let lane = (index * lanes_per_node + turn) % NODE_LANES;
                trials[n_trials] = Trial { lane, node: index, feature };
                n_trials += 1;
            }
        }
        let trials = &trials[..n_trials];
        if trials.is_empty() {
            return false;
        }
        let may_miss = self.gather(trials);
        let mut thresholds = [None; NODE_LANES];
        let only = self
            .problem
            .rules
            .random_splits
            .then(|| self.draw_cuts(group, trials, &mut thresholds));
        let cuts = self.problem.cpu.cut_few(self.rows, only.as_ref(), may_miss);
        for &Trial { lane, node, feature } in trials {
            let SmallNode { best, constant, .. } = &mut self.nodes[node];
            constant.insert_if(feature, cuts.is_constant >> lane & 1 == 1);
            let division = Division::Ordered {
                parting: Parting::Between(cuts.below[lane] as u32, cuts.above[lane] as u32),
                missing_goes_right: cuts.missing_goes_right >> lane & 1 == 1,
                drawn_threshold: thresholds[lane],
            };
            // Writing a worse offer to a spare place is quicker than a branch.
            let mut spare = Offer::NONE;
            let place = select_unpredictable(cuts.gain[lane] > best.gain, best, &mut spare);
            *place = Offer { feature, gain: cuts.gain[lane], division };
        }
        true
    }

    /// Collects the trials' codes, and says whether any may be missing.
    #[inline]
    fn gather(&mut self, trials: &[Trial]) -> bool {
        let (few, mut may_miss) = (&mut *self.rows, false);
        for &Trial { lane, node, feature } in trials {
            let column = &self.problem.table.columns[feature as usize];
            with_codes!(&column.stored, stored => {
                let (stored, offset) = (stored.as_slice(), i64::from(column.offset));
                for (codes, &row) in few.codes[..few.n_rows].iter_mut().zip(&self.ids[node]) {
                    codes[lane] = i64::from(stored[row as usize]) + offset;
                }
            }, _ => unreachable!("it does not suit lanes"));
            may_miss |= column.offset == 0;
        }
        may_miss
    }

    /// Draws a threshold for each trial of two values, and returns the highest codes up to them.
    #[inline]
    fn draw_cuts(
        &self,
        group: &[&Site],
        trials: &[Trial],
        thresholds: &mut ByLane<Option<f64>>,
    ) -> ByLane<i64> {
        let Problem { table, rules, cpu, .. } = self.problem;
        let ([low, high], mut cuts) = (cpu.extremes_of_few(self.rows), [0; NODE_LANES]);
        let has_two_values = |trial: &&Trial| low[trial.lane] < high[trial.lane];
        for &Trial { lane, node, feature } in trials.iter().filter(has_two_values) {
            let (column, ends) =
                (&table.columns[feature as usize], (low[lane] as u32, high[lane] as u32));
            let threshold = draw_threshold(
                column,
                ends,
                rules.max_bins,
                group[node].heritage.split_rng(feature),
            );
            let limit = Key::of_number(threshold);
            let if_left = |codes: &ByLane<i64>| {
                select_unpredictable(column.keys[codes[lane] as usize] > limit, 0, codes[lane])
            };
            cuts[lane] = self.rows.codes[..self.rows.n_rows].iter().map(if_left).fold(0, i64::max);
            thresholds[lane] = Some(threshold);
        }
        cuts
    }
}

impl SmallNode {
    /// The next drawn column that suits lanes. It does not draw on while it `awaits_offers`.
    #[inline]
    fn next_feature(&mut self, problem: &Problem, awaits_offers: bool) -> Option<u32> {
        let may_draw_on = self.best.is_none() & !awaits_offers & !problem.rules.draws_once;
        while (self.best.gain < self.enough) & (self.draw.n_due(may_draw_on & !self.has_others) > 0)
        {
            let feature = self.draw.next_one(&mut self.rng);
            if !self.constant.contains(feature) {
                if suits_lanes(&problem.table.columns[feature as usize]) {
                    return Some(feature);
                }
                self.has_others = true;
            }
        }
        None
    }
}
