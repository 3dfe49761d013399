//! Searching a node's features one after another on one thread.

use std::ops::Range;

use super::candidate::{ColumnSearch, Offer};
use super::{Search, Split, SplitRules};
use crate::criterion::{Criteria, Criterion, Loaded};
use crate::data::{CodedTable, FeatureKind};
use crate::error::Result;
use crate::kernels::Cpu;
use crate::parallel::Control;
use crate::rng::Rng;
use crate::sample::Bag;

/// What all searches within one tree share.
#[derive(Clone, Copy)]
pub struct Problem<'a> {
    /// The features.
    pub table: &'a CodedTable,
    /// The labels and weights.
    pub bag: Bag<'a>,
    /// The weight of the whole bag.
    pub bag_weight: f64,
    /// Whether a row of weight 3 is as much evidence as three rows.
    pub weights_are_repeats: bool,
    /// A node of no more weighted impurity than this is not searched.
    pub min_impurity: f64,
    /// The settings.
    pub rules: &'a SplitRules,
    /// The instruction set.
    pub cpu: Cpu,
    /// Checked before each column.
    pub control: &'a Control,
}

/// The features that a tree may use, and the order in which a node tries them.
/// Of two equally good features the first wins.
pub struct FeatureDraw {
    /// The features.
    pub features: Vec<u32>,
    /// How many a node tries. Unless it draws once, it goes on until one offers a split.
    pub per_split: usize,
    /// Shuffles the features at each node, and draws random splits.
    pub rng: Option<Rng>,
}

/// A search whose cost follows the node's rows, whatever the number of values in a column.
pub struct NodeSearch<'a> {
    criteria: Criteria,
    features: FeatureSearch<'a>,
}

struct FeatureSearch<'a> {
    draw: FeatureDraw,
    /// The last node in which each feature was constant. It stays so in the nodes within.
    constant_in: Vec<Range<u32>>,
    columns: ColumnSearch<'a>,
}

impl<'a> NodeSearch<'a> {
    /// A search for one tree.
    pub fn new(problem: Problem<'a>, draw: FeatureDraw) -> Self {
        let constant_in = vec![0..0; problem.table.columns.len()];
        Self {
            criteria: Criteria::new(problem.rules.impurity),
            features: FeatureSearch { draw, constant_in, columns: ColumnSearch::new(problem) },
        }
    }

    /// Tries just these features from now on.
    pub(super) fn set_features(&mut self, features: &[u32]) {
        let draw = &mut self.features.draw;
        draw.per_split = features.len();
        features.clone_into(&mut draw.features);
    }

    pub(super) fn best_split(&mut self, rows: &[u32], node: Range<usize>) -> Result<Option<Split>> {
        let Problem { bag, rules, .. } = self.features.columns.problem;
        let rows = &rows[node.clone()];
        let needed = u64::from(rules.min_samples_split).max(2 * u64::from(rules.min_samples_leaf));
        if rows.len() < 2 || ((rows.len() as u64) < needed && bag.count(rows) < needed) {
            return Ok(None);
        }
        let node = node.start as u32..node.end as u32;
        match self.criteria.load(bag, rows) {
            Loaded::Pure => Ok(None),
            Loaded::Moments(criterion) => self.features.best_split(criterion, rows, node),
            Loaded::ClassSums(criterion) => self.features.best_split(criterion, rows, node),
        }
    }
}

impl Search for NodeSearch<'_> {
    fn find(
        &mut self,
        rows: &[u32],
        nodes: &[Range<usize>],
        splits: &mut Vec<Option<Split>>,
    ) -> Result<()> {
        for node in nodes {
            splits.push(self.best_split(rows, node.clone())?);
        }
        Ok(())
    }
}

impl FeatureSearch<'_> {
    fn best_split(
        &mut self,
        criterion: &mut impl Criterion,
        rows: &[u32],
        node: Range<u32>,
    ) -> Result<Option<Split>> {
        let Self { draw, constant_in, columns } = self;
        let Problem { table, rules, cpu, control, min_impurity, .. } = columns.problem;
        if criterion.impurity() <= min_impurity {
            return Ok(None);
        }
        cpu.load_rows(rows, &mut columns.row_set);
        let perfect_gain = (criterion.impurity() + criterion.rounder()) - criterion.rounder();

        let mut best: Option<(u32, Offer)> = None;
        for n_tried in 0..draw.features.len() {
            let to_beat = best.map_or(f64::NEG_INFINITY, |(_, offer)| offer.gain);
            let may_stop = best.is_some() || rules.draws_once;
            if (n_tried >= draw.per_split && may_stop) || to_beat >= perfect_gain {
                break;
            }
            let feature = match &mut draw.rng {
                Some(rng) => rng.draw(&mut draw.features, n_tried),
                None => draw.features[n_tried],
            };
            let constant_in = &mut constant_in[feature as usize];
            if constant_in.start <= node.start && node.end <= constant_in.end {
                continue;
            }
            control.check()?;
            let column = &table.columns[feature as usize];
            let range = column.gather(cpu, &columns.row_set, &mut columns.current.column.codes);
            if range.is_constant() {
                *constant_in = node.clone();
                continue;
            }
            let rng = draw.rng.as_mut().filter(|_| rules.random_splits);
            let offer = match column.kind {
                FeatureKind::Ordered => {
                    columns.offer_threshold(criterion, rows, (column, range), rng, to_beat)
                }
                FeatureKind::Factor(_) => {
                    columns.offer_levels(criterion, rows, (column, range), rng, to_beat)
                }
            };
            if let Some(offer) = offer {
                best = Some((feature, offer));
                columns.keep_current();
            }
        }
        Ok(best.map(|(feature, offer)| columns.split(feature, offer)))
    }
}
