//! Growing the trees of a forest.

use std::sync::Arc;

use super::decimals::shorten_thresholds;
use super::oob::batches;
use super::planter::{Approach, Planted, Planter};
use super::{Bags, Forest, GainScorer, OutOfBag, Samples, Settings, Training};
use crate::data::{COARSE_BUCKETS, CodedTable, Table, Target};
use crate::error::{Result, ensure};
use crate::limits::MAX_TREES;
use crate::memory::ensure_room;
use crate::parallel::{Control, for_each_ordered};
use crate::sample::Sampling;
use crate::split::SplitRules;

/// About what a thread needs to grow a full tree, and what a node then takes with its statistics.
const WORKSPACE_BYTES_PER_ROW: usize = 200;
const BYTES_PER_NODE: usize = 36;

/// Everything about a fit except the features.
pub struct Job {
    /// The labels and weights.
    pub target: Target,
    /// The weight of each row in the out-of-bag errors: that of `target`, less any class weights.
    pub oob_weights: Option<Vec<f64>>,
    /// The settings.
    pub settings: Settings,
    /// How bags are drawn. Without it, every tree has every row once.
    pub sampling: Option<Sampling>,
    /// Whether thresholds move to the short decimals beside them, for rules that people will read.
    pub shortens_thresholds: bool,
    /// The number of the first tree to grow. Above 0, the forest is a part for [`Forest::join`].
    pub first_tree: usize,
    /// The number of trees to end with.
    pub n_trees: usize,
}

impl Job {
    pub(super) fn validate(&self, table: &Table) -> Result<()> {
        let n_trees = self.n_trees;
        ensure!((1..=MAX_TREES).contains(&n_trees), "n_estimators must be from 1 to {MAX_TREES}");
        self.target.validate(table.n_rows())?;
        let n_weights = self.oob_weights.as_ref().map_or(table.n_rows(), Vec::len);
        ensure!(n_weights == table.n_rows(), "each row needs an out-of-bag weight");
        self.settings.validate(table.kinds().len(), self.target.labels.n_classes())
    }
}

impl Forest {
    /// Fits a forest on the current thread pool, counting trees in `control`.
    ///
    /// Given an `earlier` forest of the same job, it grows only the trees that this one lacks,
    /// and ends with the forest that a single fit would give.
    pub fn fit(table: &Table, job: Job, earlier: Option<&Self>, control: &Control) -> Result<Self> {
        job.validate(table)?;
        let Job {
            target,
            oob_weights,
            settings,
            sampling,
            shortens_thresholds,
            first_tree,
            n_trees,
        } = job;
        let n_rows = table.n_rows();
        let mut coded = CodedTable::new(table, control)?;
        let SplitRules { max_bins, random_splits, .. } = settings.rules;
        if max_bins >= Some(COARSE_BUCKETS) && !random_splits {
            coded.coarsen();
        }
        let bags = Bags::new(&settings, sampling.as_ref(), n_rows)?;
        let carried = sampling.as_ref().and_then(|sampling| sampling.carried(&target));
        let in_bag = carried.as_ref().unwrap_or(&target);
        let planter = Planter::new((&coded, in_bag), &settings, sampling.is_some(), control)?;
        let gathers_oob = settings.ensemble.is_some_and(|ensemble| ensemble.oob);

        let mut training = Training {
            n_rows,
            fingerprints: [coded.fingerprint(), target.fingerprint()],
            sampling: sampling.clone(),
            oob_weights,
            oob: None,
            samples: None,
        };
        let (mut members, mut all_gains) = (Vec::new(), Vec::new());
        if let Some(earlier) = earlier {
            training = earlier.check_continuation(table, &settings, &training, n_trees)?.clone();
            (members, all_gains) = (earlier.trees.members().to_vec(), earlier.oob_gains.clone());
        } else {
            let new_oob = || OutOfBag::new(target.labels.clone(), training.oob_weights.as_deref());
            training.oob = gathers_oob.then(new_oob).transpose()?;
            let keeps_samples = settings.ensemble.is_some() && target.labels.n_classes().is_none();
            training.samples =
                keeps_samples.then(|| Samples { target: in_bag.clone(), by_tree: Vec::new() });
        }
        let gathers_gains = gathers_oob && all_gains.len() == members.len();
        let scorer =
            gathers_gains.then(|| GainScorer::new(&target, sampling.as_ref())).transpose()?;
        control.advance(members.len());
        let workspace =
            n_rows * WORKSPACE_BYTES_PER_ROW * rayon::current_num_threads().min(n_trees);
        ensure_room(workspace)?;

        let grow = |position| {
            let index = first_tree + position;
            let approach = match settings.ensemble {
                Some(_) => Approach::Drawn { index },
                None => Approach::InOrder((0..coded.columns.len() as u32).collect()),
            };
            let mut tree =
                planter.grow(&bags.draw(index), approach, gathers_oob.then_some(table))?;
            if shortens_thresholds {
                shorten_thresholds(&mut tree.member.tree, &coded);
            }
            Ok((scorer.as_ref().map(|own| own.gains(index, &tree.member, &tree.left_out)), tree))
        };
        let (missing, mut n_nodes) = (members.len()..n_trees, 0);
        let mut keep = |(gains, Planted { member, left_out, leaf_rows }), opinions: &mut Vec<_>| {
            all_gains.extend::<Option<_>>(gains);
            n_nodes += member.tree.nodes().len();
            if let Some(samples) = &mut training.samples {
                samples.by_tree.push(Arc::new(leaf_rows));
            }
            members.push(Arc::new(member));
            opinions.extend(members.last().map(|member| (member.clone(), left_out)));
            control.advance(1);
            // The first trees show what the others will take, long before the memory runs out.
            let (n_new, n_left) = (members.len() - missing.start, n_trees - members.len());
            let is_due = n_left > 0 && n_new.is_power_of_two();
            if is_due {
                ensure_room(workspace + n_nodes / n_new * BYTES_PER_NODE * n_left)
            } else {
                Ok(())
            }
        };
        for batch in batches(missing.clone(), n_rows) {
            let mut opinions = Vec::new();
            for_each_ordered(batch, grow, |planted| keep(planted, &mut opinions))?;
            if let Some(oob) = &mut training.oob {
                oob.add(&opinions, &settings, training.oob_weights.as_deref());
            }
        }
        let forest = Self::new(table.kinds(), target.labels.n_classes(), settings, members);
        Ok(Self { oob_gains: all_gains, training: Some(training), ..forest })
    }

    fn check_continuation(
        &self,
        table: &Table,
        settings: &Settings,
        fresh: &Training,
        n_trees: usize,
    ) -> Result<&Training> {
        const REMEDY: &str = "set warm_start=False to start afresh";
        let training = self.training("warm_start")?;
        ensure!(
            self.trees.kinds() == table.kinds()
                && (training.n_rows, training.fingerprints) == (fresh.n_rows, fresh.fingerprints),
            "warm_start needs the same X, y and weights as the first fit; {REMEDY}"
        );
        ensure!(
            self.settings == *settings && training.sampling == fresh.sampling,
            "warm_start allows a change of n_estimators only; {REMEDY}"
        );
        let n_grown = self.trees.members().len();
        ensure!(n_trees >= n_grown, "n_estimators is below the {n_grown} trees grown; {REMEDY}");
        Ok(training)
    }
}
