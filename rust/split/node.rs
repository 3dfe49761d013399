//! Searching a node's features one after another on one thread.

use super::candidate::{ColumnBuffers, ColumnSearch, Offer, enough_gain};
use super::few::FewSearch;
use super::site::order_by_size;
use super::{FeatureDraw, Heritage, Planned, Search, Site, SplitRules};
use crate::criterion::{Criteria, Criterion, Loaded};
use crate::data::{CodedTable, Labels};
use crate::error::Result;
use crate::kernels::{Cpu, FewRows};
use crate::parallel::Control;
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
    /// The rows of the whole fit, with any such repeats. `table` may be a copy of only some.
    pub n_training_rows: f64,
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
    criteria: &'a mut Criteria,
    features: FeatureSearch<'a>,
    few: Option<FewSearch<'a>>,
    order: &'a mut Vec<u32>,
    /// Each small site's position, the lanes' offer, and whether it drew other columns. They wait
    /// here while the values of their thresholds come to the cache.
    searched: &'a mut Vec<(u32, Offer, bool)>,
}

struct FeatureSearch<'a> {
    draw: FeatureDraw,
    columns: ColumnSearch<'a>,
}

/// One thread's buffers, which outlast a tree.
pub struct SearchBuffers {
    criteria: Criteria,
    columns: ColumnBuffers,
    few: Option<Box<FewRows>>,
    order: Vec<u32>,
    searched: Vec<(u32, Offer, bool)>,
}

impl SearchBuffers {
    /// For trees that follow these rules.
    pub fn new(rules: &SplitRules) -> Self {
        let criteria = Criteria::new(rules.impurity);
        Self {
            criteria,
            columns: Default::default(),
            few: None,
            order: Vec::new(),
            searched: Vec::new(),
        }
    }
}

impl<'a> NodeSearch<'a> {
    /// A search for one tree.
    pub fn new(problem: Problem<'a>, draw: FeatureDraw, buffers: &'a mut SearchBuffers) -> Self {
        let SearchBuffers { criteria, columns, few, order, searched } = buffers;
        let columns = ColumnSearch::new(problem, columns);
        let few = FewSearch::new(problem, &columns.limits, few);
        Self { criteria, features: FeatureSearch { draw, columns }, few, order, searched }
    }
}

impl Search for NodeSearch<'_> {
    fn find(&mut self, rows: &[u32], sites: &mut [Site], found: &mut Vec<Planned>) -> Result<()> {
        let Self { criteria, features, few, order, searched } = self;
        let problem = features.columns.problem;
        order_by_size(sites, order);
        let (mut n_kept, mut n_small) = (0, 0);
        let max_rows = few.as_ref().map_or(0, |few| few.max_rows);
        for turn in 0..order.len() {
            // Every position is written and only some are kept: a branch would often be mispredicted.
            let own = sites[order[turn] as usize].rows_among(rows);
            let is_small = own.len() <= max_rows;
            let is_kept = problem.has_enough_draws(own) & (!is_small || problem.may_be_mixed(own));
            order[n_kept] = order[turn];
            n_kept += usize::from(is_kept);
            n_small += usize::from(is_kept & is_small);
        }

        let (mut small, large) = order[..n_kept].split_at(n_small);
        searched.clear();
        while let Some(few) = few.as_mut().filter(|_| !small.is_empty()) {
            let n_searched = few.search(rows, (sites, small), &features.draw)?;
            for (&position, node) in small[..n_searched].iter().zip(&few.nodes) {
                sites[position as usize].heritage.constant = node.constant;
                node.best.prefetch(problem.table);
                searched.push((position, node.best, node.has_others));
            }
            small = &small[n_searched..];
        }
        for &(position, best, has_others) in searched.iter() {
            let site = &mut sites[position as usize];
            if has_others {
                features.find(criteria, (rows, site), Some(&best), found)?;
            } else if !best.is_none() {
                found.push(site.plan(features.columns.split(best)));
            }
        }
        let find = |&position: &u32| {
            features.find(criteria, (rows, &mut sites[position as usize]), None, found)
        };
        large.iter().try_for_each(find)
    }
}

impl Problem<'_> {
    #[inline]
    fn has_enough_draws(&self, rows: &[u32]) -> bool {
        let SplitRules { min_samples_split, min_samples_leaf, .. } = *self.rules;
        let needed = u64::from(min_samples_split).max(2 * u64::from(min_samples_leaf));
        rows.len() as u64 >= needed || self.bag.count(rows) >= needed
    }

    /// Half of the small nodes of classes are pure, and would only waste lanes.
    #[inline]
    fn may_be_mixed(&self, rows: &[u32]) -> bool {
        let Labels::Classes { classes, .. } = &self.bag.target.labels else { return true };
        let first = classes[rows[0] as usize];
        rows[1..].iter().fold(false, |any, &row| any | (classes[row as usize] != first))
    }
}

impl FeatureSearch<'_> {
    /// Plans one site's split. See [`ColumnSearch::improve`] for what is `known`.
    fn find(
        &mut self,
        criteria: &mut Criteria,
        (rows, site): (&[u32], &mut Site),
        known: Option<&Offer>,
        found: &mut Vec<Planned>,
    ) -> Result<()> {
        let node = (site.rows_among(rows), &mut site.heritage);
        let best = match criteria.load(self.columns.problem.bag, node.0) {
            Loaded::Pure => Offer::NONE,
            Loaded::Moments(criterion) => self.best_offer(criterion, node, known)?,
            Loaded::ClassSums(criterion) => self.best_offer(criterion, node, known)?,
        };
        found.extend((!best.is_none()).then(|| site.plan(self.columns.split(best))));
        Ok(())
    }

    fn best_offer(
        &mut self,
        criterion: &mut impl Criterion,
        (rows, heritage): (&[u32], &mut Heritage),
        known: Option<&Offer>,
    ) -> Result<Offer> {
        let Self { draw, columns } = self;
        let Problem { rules, control, min_impurity, .. } = columns.problem;
        let enough = enough_gain(criterion.impurity(), min_impurity);
        columns.start();
        draw.restart();

        let (mut best, mut rng) = (Offer::NONE, heritage.feature_rng());
        while let due @ 1.. = draw.n_due(best.is_none() && !rules.draws_once)
            && best.gain < enough
        {
            control.check()?;
            // Only the node's share of the features is sure to have been through the lanes.
            let known = known.filter(|_| draw.n_due(false) > 0);
            let features = draw.next(due.min(DRAWN_TOGETHER), &mut rng);
            columns.improve(criterion, (rows, heritage), (features, known), &mut best);
        }
        Ok(best)
    }
}
