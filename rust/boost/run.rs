//! One booster in the making, a round at a time.

use std::sync::Arc;

use rayon::prelude::*;

use super::pivot::{pivot_of, shifted};
use super::sheet::{Shard, Sheet, Steps};
use super::sprout::{Ground, Round, Sprout};
use super::validation::Validation;
use super::{BoostSettings, Booster, CustomLoss, Head, Judge, Rows};
use crate::data::{Binning, CodedTable};
use crate::error::{Result, ensure};
use crate::kernels::Cpu;
use crate::loss::{Link, Loss, quantiles};
use crate::memory::ensure_room;
use crate::model::Member;
use crate::parallel::Control;
use crate::peers::Peers;

/// Everything about a run.
pub struct BoostJob<'a, 'cells> {
    /// The rows to learn from.
    pub training: Rows<'a, 'cells>,
    /// The rows to judge each round on, and how.
    pub validation: Option<(Rows<'a, 'cells>, Judge)>,
    /// The settings.
    pub settings: BoostSettings,
    /// Takes the place of the loss's derivatives.
    pub custom: Option<CustomLoss>,
    /// A model to add to.
    pub earlier: Option<&'a Booster>,
    /// Processes with other rows, and a sample of all rows that each of them has. It sets the
    /// bins and the start.
    pub shared: Option<(Peers, Rows<'a, 'cells>)>,
}

/// It owns all that it needs, so the caller's tables can go once it is made.
pub struct Run {
    settings: BoostSettings,
    custom: Option<CustomLoss>,
    peers: Option<Peers>,
    head: Head,
    ground: Ground,
    sheet: Sheet,
    sprouts: Vec<Sprout>,
    pub(super) validation: Option<Validation>,
    members: Vec<Arc<Member>>,
    /// Where Huber's loss bends now, and where it did at the start.
    bends: [f64; 2],
    /// What the labels and scores here lack.
    pivot: f64,
    cpu: Cpu,
}

impl Run {
    /// Bins the data on the current thread pool.
    pub fn new(job: BoostJob, control: &Control) -> Result<Self> {
        let BoostJob { mut training, validation, settings, custom, earlier, shared } = job;
        let (peers, sample) = shared.unzip();
        sample.as_ref().map_or(Ok(()), Rows::validate)?;
        training.validate()?;
        ensure!(training.table.n_rows() > 0, "a fit needs at least one row");
        let n_keys = peers.as_ref().map(|peers| peers.row_keys.len());
        ensure!(n_keys.is_none_or(|n| n == training.table.n_rows()), "each row needs a key");
        let is_shiftable =
            settings.loss.link() == Link::Identity && custom.is_none() && peers.is_none();
        let pivot = if is_shiftable { pivot_of(&training.target.labels) } else { 0.0 };
        training.subtract(pivot);
        let validation = validation.map(|(mut rows, judge)| {
            rows.subtract(pivot);
            (rows, judge.adding(pivot))
        });
        let (kinds, labels) = (training.table.kinds(), &training.target.labels);
        settings.validate(kinds.len(), labels.n_classes())?;
        let width = settings.loss.width(labels)?;
        let is_alike = |rows: &Rows| {
            rows.table.kinds() == kinds && rows.target.labels.n_classes() == labels.n_classes()
        };
        ensure!(validation.as_ref().is_none_or(|(rows, _)| is_alike(rows)), "X_val is unlike X");

        // Each score has its derivatives, their integers and its rows' order. Each cell has two bins.
        let by_rows = training.table.n_rows() * (32 + 48 * width);
        ensure_room(training.table.n_stored_cells().saturating_mul(2).saturating_add(by_rows))?;
        let typical = sample.as_ref().unwrap_or(&training);
        let weights = typical.target.weights.as_deref();
        let binning = settings.max_bins.map(|max_bins| Binning { max_bins, weights });
        let mut table = CodedTable::with_bins(typical.table, binning, control)?;
        if peers.is_some() {
            table = table.code_alike(training.table, control)?;
        }
        let ground = Ground::new(table, peers.is_some());

        let given_start = earlier.map(|earlier| shifted(earlier.head.start.clone(), -pivot));
        let start = (given_start.or_else(|| custom.as_ref()?.start.clone()))
            .unwrap_or_else(|| settings.loss.start(&typical.target, typical.offsets.as_deref()));
        let trees_per_round = if settings.shares_trees { 1 } else { width };
        let head = Head {
            link: settings.loss.link(),
            start: shifted(start.clone(), pivot),
            trees_per_round,
            decision: settings.decision.clone(),
        };
        let continues = |Booster { trees, head: own }: &Booster| {
            trees.kinds() == kinds
                && (own.link, own.trees_per_round) == (head.link, trees_per_round)
        };
        ensure!(
            head.start.len() == width && earlier.is_none_or(continues),
            "warm_start needs the same loss and multiclass; set warm_start=False to start afresh"
        );

        let earlier = earlier.map(Booster::trees);
        let sheet = Sheet::new(&training, &start, earlier, control)?;
        let validation = validation.map(|given| Validation::new(given, &start, earlier, control));
        let per_tree = width / trees_per_round;
        let sprouts =
            (0..width).step_by(per_tree).map(|k| Sprout::new(k..k + per_tree, &sheet)).collect();
        let mut run = Self {
            members: earlier.map_or_else(Vec::new, |trees| trees.members().to_vec()),
            validation: validation.transpose()?,
            bends: [0.0; 2],
            pivot,
            cpu: Cpu::current()?,
            settings,
            custom,
            peers,
            head,
            ground,
            sheet,
            sprouts,
        };
        run.refresh(&[])?;
        Ok(run)
    }

    /// The rounds so far, an earlier model's included.
    pub fn n_rounds(&self) -> usize {
        self.members.len() / self.head.trees_per_round
    }

    /// The model of the first `n_rounds`, and of at least one.
    pub fn booster(&self, n_rounds: usize) -> Result<Booster> {
        ensure!((1..=self.n_rounds()).contains(&n_rounds), "there are {} rounds", self.n_rounds());
        let kinds = Vec::from_iter(self.ground.table.columns.iter().map(|column| column.kind));
        let members = self.members[..n_rounds * self.head.trees_per_round].to_vec();
        Ok(Booster::new(&kinds, self.head.clone(), members))
    }

    /// The predictions for the validation rows at the best round.
    pub fn best_outputs(&self) -> Vec<f64> {
        let scores =
            self.validation.as_ref().map_or_else(Vec::new, |rows| rows.best_scores.clone());
        self.head.link.respond(self.cpu, shifted(scores, self.pivot), self.sheet.width)
    }

    /// About the size of the last round's trees.
    pub(super) fn bytes_per_round(&self) -> usize {
        let last = self.members.iter().rev().take(self.head.trees_per_round);
        let per_leaf = 64 + 8 * self.sheet.width / self.head.trees_per_round;
        last.map(|member| 256 + member.tree.n_leaves() * per_leaf).sum()
    }

    /// Adds a round. Returns the training loss, the validation loss and the judge's score.
    pub(super) fn advance(&mut self, control: &Control) -> Result<[f64; 3]> {
        let round = Round {
            index: self.n_rounds(),
            ground: &self.ground,
            sheet: &self.sheet,
            settings: &self.settings,
            is_custom: self.custom.is_some(),
            bend: self.bends[0],
            peers: self.peers.as_ref(),
            cpu: self.cpu,
            control,
        };
        let grow = |sprout: &mut Sprout| sprout.grow(&round).map(Arc::new);
        // Peers must all meet their exchanges in the same order.
        let members: Vec<_> = match self.peers {
            Some(_) => self.sprouts.iter_mut().map(grow).collect::<Result<_>>()?,
            None => self.sprouts.par_iter_mut().with_max_len(1).map(grow).collect::<Result<_>>()?,
        };

        let steps = Vec::from_iter(members.iter().map(|member| Steps::of(member)));
        self.refresh(&steps)?;
        let loss = (self.settings.loss, self.bends);
        let judged = self
            .validation
            .as_mut()
            .map(|rows| rows.advance((&members, &steps), self.cpu, loss, self.peers.as_ref()));
        let [validation_loss, score] = judged.transpose()?.unwrap_or([f64::NAN; 2]);
        self.members.extend(members);
        Ok([self.sheet.loss(), validation_loss, score])
    }

    /// Adds the steps of a round's trees to the scores, and evaluates the loss anew.
    fn refresh(&mut self, steps: &[Steps]) -> Result<()> {
        let add = |steps: &[Steps], index: usize, shard: &mut Shard| {
            for (steps, sprout) in steps.iter().zip(&self.sprouts) {
                shard.add_steps(steps, &sprout.rows[index]);
            }
        };
        let needs_all_scores =
            matches!(self.settings.loss, Loss::Huber(_)) || self.custom.is_some();
        if needs_all_scores {
            self.sheet
                .shards
                .par_iter_mut()
                .enumerate()
                .for_each(|(index, shard)| add(steps, index, shard));
        }
        let steps = if needs_all_scores { &[] } else { steps };
        if let Loss::Huber(share) = self.settings.loss {
            let bend = self.huber_bend(share)?;
            self.bends = [bend, if self.bends[1] > 0.0 { self.bends[1] } else { bend }];
        }
        let custom =
            self.custom.as_ref().map(|loss| (loss.derivatives)(self.sheet.scores())).transpose()?;
        let n_pairs = self.sheet.labels.len() * self.sheet.width;
        ensure!(
            custom.as_ref().is_none_or(|all| all.len() == n_pairs),
            "each score needs a gradient"
        );
        self.sheet.refresh(
            (self.cpu, |index, shard: &mut Shard| add(steps, index, shard)),
            (self.settings.loss, self.bends),
            custom.as_deref(),
            self.peers.as_ref(),
        )?;
        ensure!(
            (0..self.sheet.width).all(|output| self
                .sheet
                .magnitudes(output)
                .gradient
                .powi(2)
                .is_finite()),
            "the fit diverged; lower learning_rate"
        );
        Ok(())
    }

    /// The quantile of the sizes of the residuals that are not zero, which could leave no slope.
    fn huber_bend(&self, share: f64) -> Result<f64> {
        let sheet = &self.sheet;
        let residuals = sheet
            .shards
            .iter()
            .flat_map(|shard| shard.rows.clone().map(|row| sheet.residual(shard, row)));
        let sizes =
            Vec::from_iter(residuals.map(|[r, w]| [r.abs(), w]).filter(|item| item[0] > 0.0));
        Ok(quantiles(&mut [sizes], share, self.peers.as_ref())?[0])
    }
}
