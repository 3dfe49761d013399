//! One booster in the making, a round at a time.

use std::sync::Arc;

use rayon::prelude::*;

use super::booster::Booster;
use super::dataset::Dataset;
use super::pivot::{pivot_of, shifted_by, subtract_pivot};
use super::round::{BinnedDataset, Round, Worker};
use super::score_cache::{IndexedValues, ScoreCache, Shard, StartingPoint};
use super::settings::BoostSettings;
use super::tree_trainer::TreeTrainer;
use super::validation::{Scoring, Validation, ValidationScores, ValidationSet};
use crate::data::{Binning, CodedTable};
use crate::model::{Ensemble, EnsembleLayout, OutputTransform};
use crate::objective::{AllScores, Objective};
use crate::search::histogram::{Magnitudes, group_features, group_features_by_position};
use crate::tree::{Member, Voting};
use crate::util::error::{Result, ensure};
use crate::util::memory::ensure_room;
use crate::util::parallel::Control;

/// Everything about a run.
pub struct BoostJob<'a, 'cells> {
    /// The rows to learn from.
    pub training: Dataset<'a, 'cells>,
    /// The rows to score each round on.
    pub validation: Option<ValidationSet<'a, 'cells>>,
    /// What to minimise.
    pub objective: Box<dyn Objective>,
    /// The settings.
    pub settings: BoostSettings,
    /// A model to add to.
    pub earlier: Option<&'a Booster>,
    /// For a fit that other processes share.
    pub distributed: Option<Distributed<'a, 'cells>>,
}

/// What a distributed fit needs besides this process's own rows.
pub struct Distributed<'a, 'cells> {
    /// This process's place in it.
    pub worker: Worker,
    /// A sample of the rows of all processes, which each of them has. It sets the bins and the base
    /// score, so that those are the same everywhere.
    pub sample: Dataset<'a, 'cells>,
}

/// The results of one round of one run.
#[derive(Clone, Copy)]
pub struct RoundRecord {
    /// The mean loss on the training rows.
    pub training_loss: f64,
    /// The results on any held-out rows.
    pub validation: Option<ValidationScores>,
}

/// It owns all that it needs, so the caller's tables can go once it is made.
pub struct BoostRun {
    settings: BoostSettings,
    objective: Box<dyn Objective>,
    worker: Option<Worker>,
    layout: EnsembleLayout,
    data: BinnedDataset,
    cache: ScoreCache,
    trainers: Vec<TreeTrainer>,
    pub(super) validation: Option<Validation>,
    members: Vec<Arc<Member>>,
    /// What has been taken off the labels and the scores.
    pivot: f64,
}

impl<'a, 'cells> BoostJob<'a, 'cells> {
    /// Checks the parts against one another, and returns the number of scores for each row.
    fn check(&self) -> Result<usize> {
        let (training, objective) = (&self.training, &*self.objective);
        let (kinds, n_scores) = (training.table.kinds(), training.check(objective)?);
        self.settings.validate(kinds.len(), n_scores)?;
        self.settings.decision.validate(training.targets.labels.n_outputs())?;
        let sample = self.distributed.as_ref().map(|own| &own.sample);
        for other in self.validation.iter().map(|set| &set.data).chain(sample) {
            let is_alike = other.check(objective)? == n_scores && other.table.kinds() == kinds;
            ensure!(is_alike, "the validation rows have other columns or classes than X and y");
        }
        let n_keys = self.distributed.as_ref().map(|own| own.worker.row_keys.len());
        ensure!(n_keys.is_none_or(|n| n == training.table.n_rows()), "each row needs a key");
        Ok(n_scores)
    }

    /// The rows that stand for those of all processes.
    fn typical_rows(&self) -> &Dataset<'a, 'cells> {
        self.distributed.as_ref().map_or(&self.training, |own| &own.sample)
    }

    fn bin_features(&self, n_scores: usize, control: &Control) -> Result<BinnedDataset> {
        // Each score has its derivatives, their integers and its rows' order. Each cell is stored
        // twice, by column and by row.
        let (table, typical) = (self.training.table, self.typical_rows());
        let by_rows = table.n_rows() * (32 + 48 * n_scores);
        ensure_room(table.n_stored_cells().saturating_mul(2).saturating_add(by_rows))?;
        let weights = typical.targets.weights.as_deref();
        let binning = self.settings.max_bins.map(|max_bins| Binning { max_bins, weights });
        let coded = CodedTable::with_bins(typical.table, binning, control)?;
        Ok(match self.distributed {
            Some(_) => BinnedDataset::new(
                coded.code_with_same_bins(table, control)?,
                group_features_by_position,
            ),
            None => BinnedDataset::new(coded, group_features),
        })
    }

    /// The scores to start from, less the pivot.
    fn base_score(&self, pivot: f64) -> Vec<f64> {
        let Dataset { targets, offsets, .. } = self.typical_rows();
        match self.earlier {
            Some(earlier) => shifted_by(earlier.ensemble.transform().base_score.clone(), -pivot),
            None => self.objective.base_score(targets, offsets.as_deref()),
        }
    }

    /// The layout of the model, which must be that of any earlier one.
    fn layout(&self, base_score: Vec<f64>, n_scores: usize) -> Result<EnsembleLayout> {
        let layout = EnsembleLayout {
            kinds: self.training.table.kinds().to_vec(),
            voting: Voting::Soft,
            transform: OutputTransform::sum(base_score, self.objective.link()),
            trees_per_round: if self.settings.shares_trees { 1 } else { n_scores },
        };
        let shape =
            |own: &EnsembleLayout| (own.kinds.clone(), own.transform.link, own.trees_per_round);
        ensure!(
            layout.transform.n_outputs() == n_scores
                && self
                    .earlier
                    .is_none_or(|earlier| shape(earlier.ensemble.layout()) == shape(&layout)),
            "warm_start needs the same loss and multiclass; set warm_start=False to start afresh"
        );
        Ok(layout)
    }
}

impl BoostRun {
    /// Bins the data on the current thread pool.
    pub fn new(mut job: BoostJob, control: &Control) -> Result<Self> {
        let n_scores = job.check()?;
        let may_shift = job.objective.depends_on_residuals_only() && job.distributed.is_none();
        let pivot = if may_shift { pivot_of(&job.training.targets) } else { 0.0 };
        subtract_pivot(&mut job.training.targets, pivot);
        let data = job.bin_features(n_scores, control)?;
        let base_score = job.base_score(pivot);
        let layout = job.layout(shifted_by(base_score.clone(), pivot), n_scores)?;

        let start = StartingPoint {
            base_score: &base_score,
            earlier: job.earlier.map(|own| &own.ensemble),
        };
        let cache = ScoreCache::new(&job.training, start, control)?;
        let per_tree = n_scores / layout.trees_per_round;
        let trainer = |first| TreeTrainer::new(first..first + per_tree, &cache);
        let mut run = Self {
            trainers: (0..n_scores).step_by(per_tree).map(trainer).collect(),
            validation: job
                .validation
                .map(|set| Validation::new(set, start, pivot, control))
                .transpose()?,
            members: start.earlier.map_or_else(Vec::new, |earlier| earlier.members().to_vec()),
            worker: job.distributed.map(|own| own.worker),
            settings: job.settings,
            objective: job.objective,
            layout,
            data,
            cache,
            pivot,
        };
        run.add_to_scores(&[])?;
        Ok(run)
    }

    /// The rounds so far, an earlier model's included.
    pub fn n_rounds(&self) -> usize {
        self.members.len() / self.layout.trees_per_round
    }

    /// The model of the first `n_rounds`, and of at least one.
    pub fn booster(&self, n_rounds: usize) -> Result<Booster> {
        ensure!((1..=self.n_rounds()).contains(&n_rounds), "there are {} rounds", self.n_rounds());
        let members = self.members[..n_rounds * self.layout.trees_per_round].to_vec();
        let ensemble = Ensemble::new(self.layout.clone(), members);
        Ok(Booster { ensemble, decision: self.settings.decision.clone() })
    }

    /// The predictions for the validation rows at the best round.
    pub fn best_predictions(&self) -> Result<Vec<f64>> {
        let scores =
            self.validation.as_ref().map_or_else(Vec::new, |rows| rows.best_scores.clone());
        self.layout.transform.predictions(shifted_by(scores, self.pivot))
    }

    /// About the size of the last round's trees.
    pub(super) fn bytes_per_round(&self) -> usize {
        let last = self.members.iter().rev().take(self.layout.trees_per_round);
        let per_leaf = 64 + 8 * self.cache.n_scores / self.layout.trees_per_round;
        last.map(|member| 256 + member.tree.n_leaves() * per_leaf).sum()
    }

    /// Adds a round.
    pub(super) fn advance(&mut self, control: &Control) -> Result<RoundRecord> {
        let round = Round {
            index: self.n_rounds(),
            data: &self.data,
            cache: &self.cache,
            settings: &self.settings,
            objective: &*self.objective,
            worker: self.worker.as_ref(),
            control,
        };
        let train = |trainer: &mut TreeTrainer| trainer.train(&round).map(Arc::new);
        // The processes of a distributed fit must all reach their exchanges in the same order.
        let members: Vec<_> = match self.worker {
            Some(_) => self.trainers.iter_mut().map(train).collect::<Result<_>>()?,
            None => {
                self.trainers.par_iter_mut().with_max_len(1).map(train).collect::<Result<_>>()?
            }
        };
        let values = Vec::from_iter(members.iter().map(|member| IndexedValues::of(member)));
        self.add_to_scores(&values)?;

        let scoring = Scoring {
            objective: &*self.objective,
            decision: &self.settings.decision,
            all_reduce: self.worker.as_ref().map(|worker| &worker.all_reduce),
        };
        let validation =
            self.validation.as_mut().map(|own| own.add_round(scoring, &members, &values));
        self.members.extend(members);
        Ok(RoundRecord {
            training_loss: self.cache.summary.mean_loss,
            validation: validation.transpose()?,
        })
    }

    /// Adds the trees of a round to the training rows' scores, and evaluates the objective anew.
    fn add_to_scores(&mut self, mut trees: &[IndexedValues]) -> Result<()> {
        let add = |trees: &[IndexedValues], index: usize, shard: &mut Shard| {
            let pairs = trees.iter().zip(&self.trainers);
            pairs.for_each(|(tree, trainer)| shard.add_tree(tree, &trainer.rows[index]));
        };
        let (cache, all_reduce) =
            (&mut self.cache, self.worker.as_ref().map(|own| &own.all_reduce));
        if self.objective.needs_all_scores() {
            cache
                .shards
                .par_iter_mut()
                .enumerate()
                .for_each(|(index, shard)| add(trees, index, shard));
            trees = &[];
            let (labels, weights) = (&cache.labels, cache.weights.as_deref());
            self.objective.prepare(AllScores {
                labels,
                weights,
                scores: cache.scores(),
                all_reduce,
            })?;
        }
        let update = |index, shard: &mut Shard| add(trees, index, shard);
        cache.refresh(
            self.data.table.cpu,
            update,
            |block| self.objective.evaluate(block),
            all_reduce,
        )?;
        let is_finite = |own: &Magnitudes| own.gradient.powi(2).is_finite();
        ensure!(
            cache.summary.magnitudes.iter().all(is_finite),
            "the fit diverged; lower learning_rate"
        );
        Ok(())
    }
}
