//! Growing the trees of a forest in parallel, and gathering their out-of-bag results.

use std::ops::Range;
use std::sync::Arc;

use super::bags::Bags;
use super::fitted::Forest;
use super::training::{LeafSamples, TrainingState};
use crate::data::{COARSE_BUCKETS, CodedTable, Table, Targets};
use crate::learner::cart::{
    FeatureOrder, ForestSettings, ForestTrainer, TrainedTree, TrainingRows, shorten_thresholds,
};
use crate::sampling::Sampling;
use crate::search::ranked::SplitRules;
use crate::task::{
    FeatureGain, ForestTask, GainScorer, OobTree, OutOfBag, forest_task, oob_batches,
};
use crate::tree::Member;
use crate::util::error::{Result, ensure};
use crate::util::limits::MAX_TREES;
use crate::util::memory::ensure_room;
use crate::util::parallel::{Control, for_each_ordered};

/// About what a thread needs to grow a full tree, and what a node then takes with its statistics.
const WORKSPACE_BYTES_PER_ROW: usize = 200;
const BYTES_PER_NODE: usize = 36;

/// Everything about a fit except the features.
pub struct ForestJob {
    /// The labels and weights.
    pub targets: Targets,
    /// The weight of each row in the out-of-bag errors: that of `targets`, less any class weights.
    pub oob_weights: Option<Vec<f64>>,
    /// The settings.
    pub settings: ForestSettings,
    /// How bags are drawn. Without it, every tree has every row once.
    pub sampling: Option<Sampling>,
    /// Whether thresholds move to the short decimals beside them, for rules that people will read.
    pub shortens_thresholds: bool,
    /// The number of the first tree to grow. Above 0, the forest is a part for [`Forest::join`].
    pub first_tree: usize,
    /// The number of trees to end with.
    pub n_trees: usize,
}

impl ForestJob {
    /// Checks the job against its table, and picks its task.
    pub(crate) fn checked_task(&self, table: &Table) -> Result<Arc<dyn ForestTask>> {
        ensure!(
            (1..=MAX_TREES).contains(&self.n_trees),
            "n_estimators must be from 1 to {MAX_TREES}"
        );
        self.targets.validate(table.n_rows())?;
        let n_weights = self.oob_weights.as_ref().map_or(table.n_rows(), Vec::len);
        ensure!(n_weights == table.n_rows(), "each row needs an out-of-bag weight");
        self.settings.validate(table.kinds().len())?;
        let task = forest_task(&self.settings.task, self.targets.labels.n_outputs())?;
        task.check(&self.targets)?;
        Ok(task)
    }

    fn gathers_oob(&self) -> bool {
        self.settings.bagging().is_some_and(|bagging| bagging.oob)
    }
}

impl Forest {
    /// Fits a forest on the current thread pool, counting trees in `control`.
    ///
    /// Given an `earlier` forest of the same job, it grows only the trees that this one lacks,
    /// and ends with the forest that a single fit would give.
    pub fn fit(
        table: &Table,
        job: ForestJob,
        earlier: Option<&Self>,
        control: &Control,
    ) -> Result<Self> {
        let task = &*job.checked_task(table)?;
        let mut coded = CodedTable::new(table, control)?;
        let SplitRules { max_bins, random_splits, .. } = job.settings.rules;
        if max_bins >= Some(COARSE_BUCKETS) && !random_splits {
            coded.coarsen();
        }
        let sampling = job.sampling.as_ref();
        let bags = Bags::new(&job.settings, sampling, table.n_rows())?;
        let corrected = sampling.and_then(|sampling| sampling.correct_weights(&job.targets));
        let targets = corrected.as_ref().unwrap_or(&job.targets);
        let rows =
            TrainingRows { table: &coded, targets, weights_may_be_repeats: sampling.is_none() };

        let mut growing = match earlier {
            Some(earlier) => GrowingForest::continuing(earlier, &job, table, &coded)?,
            None => GrowingForest::new(&job, task, rows)?,
        };
        // A forest from an older file may have out-of-bag results but no gains.
        let gathers_gains = job.gathers_oob() && growing.oob_gains.len() == growing.members.len();
        let scorer =
            gathers_gains.then(|| GainScorer::new(task, &job.targets, sampling)).transpose()?;
        let trainer = ForestTrainer::new(rows, task, &job.settings, control);
        let train = |position: usize| {
            let index = job.first_tree + position;
            let order = match job.settings.bagging() {
                Some(bagging) => FeatureOrder::Drawn { bagging, index },
                None => FeatureOrder::Fixed((0..coded.columns.len() as u32).collect()),
            };
            let mut tree =
                trainer.train(&bags.draw(index), order, job.gathers_oob().then_some(table))?;
            if job.shortens_thresholds {
                shorten_thresholds(&mut tree.member.tree, &coded);
            }
            let gains = scorer.as_ref().map(|own| own.gains(index, &tree.member, &tree.out_of_bag));
            Ok(ScoredTree { tree, gains })
        };
        growing.add_trees(job.n_trees, task, train, control)?;

        let GrowingForest { members, oob_gains, training } = growing;
        let mut forest = Self::of_members(
            table.kinds(),
            targets.labels.n_outputs(),
            job.settings.clone(),
            members,
        )?;
        (forest.oob_gains, forest.training) = (oob_gains, Some(training));
        Ok(forest)
    }
}

struct ScoredTree {
    tree: TrainedTree,
    gains: Option<Vec<FeatureGain>>,
}

/// The trees so far, and their results.
struct GrowingForest {
    members: Vec<Arc<Member>>,
    oob_gains: Vec<Vec<FeatureGain>>,
    training: TrainingState,
}

impl GrowingForest {
    fn new(job: &ForestJob, task: &dyn ForestTask, rows: TrainingRows) -> Result<Self> {
        let new_oob = || {
            OutOfBag::new(job.targets.labels.clone(), task.oob_layout(), job.oob_weights.as_deref())
        };
        let keeps_samples = job.settings.bagging().is_some() && task.keeps_leaf_rows();
        let training = TrainingState {
            n_rows: rows.table.n_rows,
            fingerprints: [rows.table.fingerprint(), job.targets.fingerprint()],
            sampling: job.sampling.clone(),
            oob_weights: job.oob_weights.clone(),
            oob: job.gathers_oob().then(new_oob).transpose()?,
            samples: keeps_samples
                .then(|| LeafSamples { targets: rows.targets.clone(), by_tree: Vec::new() }),
        };
        Ok(Self { members: Vec::new(), oob_gains: Vec::new(), training })
    }

    fn continuing(
        earlier: &Forest,
        job: &ForestJob,
        table: &Table,
        coded: &CodedTable,
    ) -> Result<Self> {
        const REMEDY: &str = "set warm_start=False to start afresh";

        let (training, members) = (earlier.training("warm_start")?, earlier.ensemble().members());
        ensure!(
            (earlier.ensemble().kinds(), training.n_rows) == (table.kinds(), table.n_rows())
                && earlier.ensemble().n_outputs() == job.targets.labels.n_outputs()
                && training.fingerprints == [coded.fingerprint(), job.targets.fingerprint()],
            "warm_start needs the same X, y and weights as the first fit; {REMEDY}"
        );
        ensure!(
            *earlier.settings() == job.settings && training.sampling == job.sampling,
            "warm_start allows a change of n_estimators only; {REMEDY}"
        );
        let n_grown = members.len();
        ensure!(
            job.n_trees >= n_grown,
            "n_estimators is below the {n_grown} trees grown; {REMEDY}"
        );
        Ok(Self {
            members: members.to_vec(),
            oob_gains: earlier.oob_gains.clone(),
            training: training.clone(),
        })
    }

    /// Trains trees by their positions, in parallel, until there are `n_trees`.
    fn add_trees(
        &mut self,
        n_trees: usize,
        task: &dyn ForestTask,
        train: impl Fn(usize) -> Result<ScoredTree> + Sync,
        control: &Control,
    ) -> Result<()> {
        let (missing, n_rows) = (self.members.len()..n_trees, self.training.n_rows);
        control.advance(missing.start);
        let mut memory = MemoryForecast::new(&missing, n_rows)?;
        for batch in oob_batches(missing, n_rows) {
            let mut trees = Vec::new();
            for_each_ordered(batch, &train, |scored| {
                memory.add(&scored.tree.member)?;
                trees.push(self.keep(scored));
                control.advance(1);
                Ok(())
            })?;
            if let Some(oob) = &mut self.training.oob {
                let weights = self.training.oob_weights.as_deref();
                oob.add(&trees, task.oob_layout(), weights, |part, trees| {
                    task.add_oob(part, trees)
                });
            }
        }
        Ok(())
    }

    fn keep(&mut self, ScoredTree { tree, gains }: ScoredTree) -> OobTree {
        let member = Arc::new(tree.member);
        self.members.push(member.clone());
        self.oob_gains.extend(gains);
        if let Some(samples) = &mut self.training.samples {
            samples.by_tree.push(Arc::new(tree.leaf_rows));
        }
        OobTree { member, rows: tree.out_of_bag }
    }
}

/// Works out from the first trees what the others will take, so that a forest that cannot fit in
/// memory is refused long before the memory runs out.
struct MemoryForecast {
    workspace: usize,
    n_nodes: usize,
    n_grown: usize,
    n_left: usize,
}

impl MemoryForecast {
    fn new(trees: &Range<usize>, n_rows: usize) -> Result<Self> {
        let workspace =
            n_rows * WORKSPACE_BYTES_PER_ROW * rayon::current_num_threads().min(trees.end);
        ensure_room(workspace)?;
        Ok(Self { workspace, n_nodes: 0, n_grown: 0, n_left: trees.len() })
    }

    fn add(&mut self, member: &Member) -> Result<()> {
        self.n_nodes += member.tree.nodes().len();
        (self.n_grown, self.n_left) = (self.n_grown + 1, self.n_left - 1);
        if self.n_left > 0 && self.n_grown.is_power_of_two() {
            ensure_room(
                self.workspace + self.n_nodes / self.n_grown * BYTES_PER_NODE * self.n_left,
            )?;
        }
        Ok(())
    }
}
