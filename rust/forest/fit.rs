//! Growing the trees of a forest.

use std::sync::Arc;

use super::{Forest, Member, OutOfBag, Settings, Training};
use crate::data::{CodedTable, Table, Target, fingerprint};
use crate::error::{Error, Result, ensure, try_buffer};
use crate::grow::{Order, grow};
use crate::kernels::{Cpu, partition};
use crate::limits::MAX_TREES;
use crate::parallel::{Control, for_each_ordered};
use crate::rng::{Purpose, Rng};
use crate::sample::{Bag, Sampler, Sampling};
use crate::split::{FeatureDraw, NodeSearch, Problem, ThreadedSearch};
use crate::tree::Leaves;

/// Everything about a fit except the features.
pub struct Job {
    /// The labels and weights.
    pub target: Target,
    /// The settings.
    pub settings: Settings,
    /// How bags are drawn. Without it, every tree has every row once.
    pub sampling: Option<Sampling>,
    /// The number of trees to end with.
    pub n_trees: usize,
}

impl Forest {
    /// Fits a forest on the current thread pool, counting trees in `control`.
    ///
    /// Given an `earlier` forest of the same job, it grows only the trees that this one lacks,
    /// and ends with the forest that a single fit would give.
    pub fn fit(table: &Table, job: Job, earlier: Option<&Self>, control: &Control) -> Result<Self> {
        let Job { target, settings, sampling, n_trees } = job;
        let (n_rows, n_classes) = (table.n_rows(), target.labels.n_classes());
        ensure!((1..=MAX_TREES).contains(&n_trees), "n_estimators must be from 1 to {MAX_TREES}");
        target.validate(n_rows)?;
        settings.validate(table.kinds().len(), n_classes)?;
        let coded = CodedTable::new(table, control)?;
        let planter = Planter {
            table: &coded,
            target: &target,
            settings: &settings,
            bags: Bags::new(&settings, sampling.as_ref(), n_rows)?,
            cpu: Cpu::current()?,
            control,
        };

        let fingerprint = fingerprint(&coded, &target);
        let mut training = Training { n_rows, fingerprint, sampling: sampling.clone(), oob: None };
        let mut members = Vec::new();
        if let Some(earlier) = earlier {
            training = earlier.check_continuation(table, &settings, &training, n_trees)?.clone();
            members.clone_from(&earlier.members);
        } else if planter.gathers_oob() {
            training.oob = Some(OutOfBag::new(target.labels.clone())?);
        }
        control.advance(members.len());

        let keep = |(member, left_out): (Member, Vec<(u32, u32)>)| {
            if let Some(oob) = &mut training.oob {
                oob.add(&member, &left_out, &settings);
            }
            members.push(Arc::new(member));
            control.advance(1);
        };
        let n_grown = earlier.map_or(0, |earlier| earlier.members.len());
        for_each_ordered(n_grown..n_trees, |index| planter.grow(index), keep)?;
        let kinds = table.kinds().to_vec();
        Ok(Self { kinds, n_classes, settings, members, training: Some(training) })
    }

    /// How often each row was drawn for each tree, as a trees × rows matrix.
    pub fn in_bag_counts(&self, control: &Control) -> Result<Vec<u32>> {
        let training = self.training("in_bag_counts")?;
        let bags = Bags::new(&self.settings, training.sampling.as_ref(), training.n_rows)?;
        let mut counts = try_buffer(self.members.len(), training.n_rows)?;
        let mut by_tree = counts.chunks_mut(training.n_rows);
        let keep = |bag: Vec<u32>| by_tree.next().expect("a row per tree").copy_from_slice(&bag);
        let draw = |index| control.check().map(|()| bags.draw(index));
        for_each_ordered(0..self.members.len(), draw, keep)?;
        Ok(counts)
    }

    fn training(&self, purpose: &str) -> Result<&Training> {
        self.training.as_ref().ok_or_else(|| {
            Error::Invalid(format!(
                "{purpose} needs the per-row state that save(compact=True) drops; \
                 fit again, or load a model saved in full"
            ))
        })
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
            self.kinds == table.kinds()
                && (training.n_rows, training.fingerprint) == (fresh.n_rows, fresh.fingerprint),
            "warm_start needs the same X, y and weights as the first fit; {REMEDY}"
        );
        ensure!(
            self.settings == *settings && training.sampling == fresh.sampling,
            "warm_start allows a change of n_estimators only; {REMEDY}"
        );
        let n_grown = self.members.len();
        ensure!(n_trees >= n_grown, "n_estimators is below the {n_grown} trees grown; {REMEDY}");
        Ok(training)
    }
}

/// The bag of each tree, from the forest's seed.
struct Bags<'a> {
    sampler: Option<Sampler<'a>>,
    seed: u64,
    n_rows: usize,
}

impl<'a> Bags<'a> {
    fn new(settings: &Settings, sampling: Option<&'a Sampling>, n_rows: usize) -> Result<Self> {
        let sampler = sampling.map(|sampling| Sampler::new(sampling, n_rows)).transpose()?;
        Ok(Self { sampler, seed: settings.ensemble.map_or(0, |ensemble| ensemble.seed), n_rows })
    }

    fn draw(&self, index: usize) -> Vec<u32> {
        match &self.sampler {
            Some(sampler) => sampler.draw(&mut Rng::new(self.seed, index, Purpose::Rows)),
            None => vec![1; self.n_rows],
        }
    }
}

/// Grows any tree of a forest from its index.
struct Planter<'a> {
    table: &'a CodedTable,
    target: &'a Target,
    settings: &'a Settings,
    bags: Bags<'a>,
    cpu: Cpu,
    control: &'a Control,
}

impl Planter<'_> {
    fn gathers_oob(&self) -> bool {
        self.settings.ensemble.is_some_and(|ensemble| ensemble.oob)
    }

    /// The member, and each left-out row with its leaf.
    fn grow(&self, index: usize) -> Result<(Member, Vec<(u32, u32)>)> {
        let &Self { table, target, settings, cpu, control, .. } = self;
        control.check()?;
        let counts = self.bags.draw(index);
        let bag = Bag { target, counts: &counts };
        let mut drawn = Vec::from_iter(0..table.n_rows as u32);
        let n_drawn = partition(&mut drawn, &mut Vec::new(), |row| counts[row as usize] == 0);
        let left_out = if self.gathers_oob() { drawn[n_drawn..].to_vec() } else { Vec::new() };
        drawn.truncate(n_drawn);

        let bag_weight = drawn.iter().map(|&row| bag.weight(row)).sum();
        let weights_are_repeats = self.bags.sampler.is_none() && target.has_whole_weights();
        let rules = &settings.rules;
        let problem = Problem { table, bag, bag_weight, weights_are_repeats, rules, cpu, control };
        let rows = (drawn, left_out.clone());
        let grown = if let Some(ensemble) = settings.ensemble {
            let mut rng = Rng::new(ensemble.seed, index, Purpose::Splits);
            let mut all = Vec::from_iter(0..table.columns.len() as u32);
            let features = rng.choose(&mut all, ensemble.features_per_tree).to_vec();
            let draw =
                FeatureDraw { features, per_split: ensemble.features_per_split, rng: Some(rng) };
            grow(
                table,
                &mut NodeSearch::new(problem, draw),
                rows,
                settings.size,
                Order::DepthFirst,
            )?
        } else {
            grow(table, &mut ThreadedSearch::new(problem), rows, settings.size, Order::ByLevel)?
        };

        let leaves = Leaves::new(bag, grown.learners.by_leaf(&grown.tree));
        // In the order of the rows, the out-of-bag sums are one pass through memory.
        let leaf_of = grown.passengers.leaf_of_each(&grown.tree, table.n_rows);
        let left_out = left_out.into_iter().map(|row| (row, leaf_of[row as usize])).collect();
        let n_classes = target.labels.n_classes().unwrap_or(0);
        Ok((Member::new(grown.tree, leaves, n_classes, &settings.member_decision), left_out))
    }
}
