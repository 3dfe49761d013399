//! Searching a node's features one after another on one thread.

use super::candidate::{ColumnSearch, Offer};
use super::site::order_by_size;
use super::{FeatureDraw, Heritage, Planned, Search, Site, Split, SplitRules};
use crate::criterion::{Criteria, Criterion, Loaded};
use crate::data::CodedTable;
use crate::error::Result;
use crate::kernels::Cpu;
use crate::parallel::Control;
use crate::rng::NodeRng;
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
    /// Checked before each few columns.
    pub control: &'a Control,
}

/// Features are drawn this many at a time, so that a perfect split spares most of the others.
const DRAWN_TOGETHER: usize = 8;

/// A search whose cost follows the node's rows, whatever the number of values in a column.
pub struct NodeSearch<'a> {
    criteria: Criteria,
    pub(super) features: FeatureSearch<'a>,
    order: Vec<u32>,
}

pub(super) struct FeatureSearch<'a> {
    pub draw: FeatureDraw,
    columns: ColumnSearch<'a>,
}

impl<'a> NodeSearch<'a> {
    /// A search for one tree.
    pub fn new(problem: Problem<'a>, draw: FeatureDraw) -> Self {
        Self {
            criteria: Criteria::new(problem.rules.impurity),
            features: FeatureSearch { draw, columns: ColumnSearch::new(problem) },
            order: Vec::new(),
        }
    }

    #[inline]
    pub(super) fn best_split(&mut self, rows: &[u32], site: &mut Site) -> Result<Option<Split>> {
        let Problem { bag, rules, .. } = self.features.columns.problem;
        let rows = &rows[site.rows.start as usize..site.rows.end as usize];
        let needed = u64::from(rules.min_samples_split).max(2 * u64::from(rules.min_samples_leaf));
        if rows.len() < 2 || ((rows.len() as u64) < needed && bag.count(rows) < needed) {
            return Ok(None);
        }
        match self.criteria.load(bag, rows) {
            Loaded::Pure => Ok(None),
            Loaded::Moments(criterion) => {
                self.features.best_split(criterion, rows, &mut site.heritage)
            }
            Loaded::ClassSums(criterion) => {
                self.features.best_split(criterion, rows, &mut site.heritage)
            }
        }
    }
}

impl Search for NodeSearch<'_> {
    fn find(&mut self, rows: &[u32], sites: &mut [Site], found: &mut Vec<Planned>) -> Result<()> {
        order_by_size(sites, &mut self.order);
        for turn in 0..self.order.len() {
            let site = &mut sites[self.order[turn] as usize];
            found.extend(self.best_split(rows, site)?.map(|split| site.plan(split)));
        }
        Ok(())
    }
}

impl FeatureSearch<'_> {
    fn best_split(
        &mut self,
        criterion: &mut impl Criterion,
        rows: &[u32],
        heritage: &mut Heritage,
    ) -> Result<Option<Split>> {
        let Self { draw, columns } = self;
        let Problem { rules, control, min_impurity, .. } = columns.problem;
        if criterion.impurity() <= min_impurity {
            return Ok(None);
        }
        let perfect_gain = (criterion.impurity() + criterion.rounder()) - criterion.rounder();
        columns.start(criterion, rows, NodeRng::of_node(heritage.seed.rotate_left(32)));
        draw.restart();

        let (mut best, mut rng) = (Offer::NONE, NodeRng::of_node(heritage.seed));
        while best.gain < perfect_gain {
            let draws_on = best.is_none() && !rules.draws_once;
            let due = draw.per_split.saturating_sub(draw.n_drawn()).max(draws_on.into());
            let features = draw.next(due.min(DRAWN_TOGETHER), &mut rng);
            if features.is_empty() {
                break;
            }
            control.check()?;
            columns.improve(criterion, (rows, heritage), features, &mut best);
        }
        Ok((!best.is_none()).then(|| columns.split(best)))
    }
}
