//! Growing one tree of a forest.

use super::Settings;
use super::quantiles::LeafRows;
use super::subtrees::{grow_drawn, records_for};
use crate::data::{CodedTable, Labels, Records, Table, Target};
use crate::error::Result;
use crate::grow::{Order, grow};
use crate::kernels::{Cpu, partition};
use crate::model::Member;
use crate::parallel::{ByThread, Control};
use crate::predict::finish_trips_in_place;
use crate::prune::{Pruning, Regrets};
use crate::rng::{Purpose, Rng};
use crate::sample::Bag;
use crate::split::{
    BagRows, FeatureDraw, NodeRows, Problem, RowSplitter, SearchBuffers, Site, ThreadedSearch,
};
use crate::tree::{Leaves, Tree};

/// The cells of this many left-out rows fit the first-level cache.
const TRIPS_PER_RUN: usize = 256;

/// How a tree goes through its features.
pub(super) enum Approach {
    /// On one thread, drawing them as member `index` of the ensemble.
    Drawn { index: usize },
    /// On all threads, trying all of these.
    InOrder(Vec<u32>),
}

/// A new tree.
pub(super) struct Planted {
    pub member: Member,
    /// If wanted, each row that it left out, with its leaf.
    pub left_out: Vec<(u32, u32)>,
    pub leaf_rows: LeafRows,
}

/// Grows trees on the bags of one table.
pub(super) struct Planter<'a> {
    table: &'a CodedTable,
    records: Option<Records>,
    target: &'a Target,
    /// The target that splits are chosen on, if costs alter it.
    altered: Option<Target>,
    regrets: Regrets,
    settings: &'a Settings,
    weights_are_repeats: bool,
    buffers: ByThread<SearchBuffers>,
    cpu: Cpu,
    control: &'a Control,
}

impl<'a> Planter<'a> {
    pub fn new(
        (table, target): (&'a CodedTable, &'a Target),
        settings: &'a Settings,
        samples_rows: bool,
        control: &'a Control,
    ) -> Result<Self> {
        let regrets =
            Regrets::new(&settings.member_decision, target.labels.n_classes().unwrap_or(0));
        let altered = regrets.altered(target);
        let weights_are_repeats = !samples_rows && altered.is_none() && target.has_whole_weights();
        let cpu = Cpu::current()?;
        let buffers = ByThread::new(|| SearchBuffers::new(&settings.rules));
        let records = records_for(table, settings);
        Ok(Self {
            table,
            records,
            target,
            altered,
            regrets,
            settings,
            weights_are_repeats,
            buffers,
            cpu,
            control,
        })
    }

    /// The tree for the rows drawn `counts` times. Given the `cells`, it follows the other rows too.
    pub fn grow(
        &self,
        counts: &[u32],
        approach: Approach,
        cells: Option<&Table>,
    ) -> Result<Planted> {
        let &Self { table, target, settings, cpu, control, weights_are_repeats, .. } = self;
        control.check()?;
        let (mut rows, mut left_out) = (BagRows::default(), Vec::new());
        rows.learners.restart(|drawn| {
            drawn.extend(0..table.n_rows as u32);
            let n_drawn = cpu.partition_by((drawn, &mut Vec::new()), counts, |count| count == 0);
            left_out.extend(if cells.is_some() { &drawn[n_drawn..] } else { &[] });
            drawn.truncate(n_drawn);
        });
        rows.passengers.restart(|rows| rows.extend(&left_out));

        let bag = Bag { target: self.altered.as_ref().unwrap_or(target), counts };
        let bag_weight = bag.total_weight(cpu);
        let (rules, min_impurity) = (&settings.rules, self.min_impurity());
        let problem = Problem {
            table,
            bag,
            bag_weight,
            weights_are_repeats,
            n_training_rows: if weights_are_repeats { bag_weight } else { table.n_rows as f64 },
            min_impurity,
            rules,
            cpu,
            control,
        };
        let phase = if let Approach::Drawn { index } = approach { Some(index) } else { None };
        let (tree, rows) = match approach {
            Approach::Drawn { index } => {
                let (draw, seed) = self.feature_draw(index);
                let root = Site::root(&rows, seed);
                grow_drawn(
                    (problem, self.records.as_ref()),
                    (rows, root),
                    (draw, &mut self.buffers.own()),
                    settings.size,
                )?
            }
            Approach::InOrder(features) => {
                let (search, root) =
                    (ThreadedSearch::new(problem, features, &self.buffers), Site::root(&rows, 0));
                let mut splitter = RowSplitter::new(table, search, rows, root);
                (grow(&mut splitter, settings.size, Order::ByLevel)?, splitter.rows)
            }
        };

        let leaves = Leaves::new(Bag { target, counts }, rows.learners.by_leaf(&tree));
        let follow = |cells| self.leaves_of(cells, &tree, &rows.passengers, left_out);
        let mut left_out = cells.map(follow).unwrap_or_default();
        let (width, decision) = (target.labels.n_classes().unwrap_or(1), &settings.member_decision);
        // Each leaf's id in the tree as it was grown.
        let mut ids = tree.leaf_ids();
        let mut member = Member::new(tree, leaves, width, decision);
        if let Some(cp) = settings.cp {
            let pruned = Pruning::new(&member, width, decision)?.prune(cp);
            left_out.iter_mut().for_each(|(_, leaf)| *leaf = pruned.new_leaves[*leaf as usize]);
            (member, ids) = (pruned.member, pruned.old_ids);
        }
        let sample =
            |phase| LeafRows::new(&member, |leaf| rows.learners.of(ids[leaf]), counts, phase);
        Ok(Planted { leaf_rows: phase.map(sample).unwrap_or_default(), member, left_out })
    }

    /// Pairs the `passengers`, which are these ascending `rows`, with their leaf numbers.
    fn leaves_of(
        &self,
        cells: &Table,
        tree: &Tree,
        passengers: &NodeRows,
        mut rows: Vec<u32>,
    ) -> Vec<(u32, u32)> {
        let (mut stops, all) = (passengers.stops(0..cells.n_rows()), rows.clone());
        let node = |id: u32| tree.nodes()[id as usize];
        let has_arrived = |row: u32| node(stops[row as usize]).is_leaf();
        let mut ids = vec![0; partition(&mut rows, &mut Vec::new(), has_arrived)];
        for (ids, rows) in ids.chunks_mut(TRIPS_PER_RUN).zip(rows.chunks(TRIPS_PER_RUN)) {
            cells.prefetch_rows(&rows[..ids.len()]);
            let start = |trip: usize| (rows[trip] as usize, stops[rows[trip] as usize]);
            finish_trips_in_place(cells, tree, start, ids);
        }
        rows.iter().zip(ids).for_each(|(&row, id)| stops[row as usize] = id);
        all.into_iter().map(|row| (row, node(stops[row as usize]).leaf_number() as u32)).collect()
    }

    /// The features of member `index`, and the seed of its root.
    fn feature_draw(&self, index: usize) -> (FeatureDraw, u64) {
        let ensemble = self.settings.ensemble.expect("only an ensemble draws features");
        let mut rng = Rng::new(ensemble.seed, index, Purpose::Splits);
        let mut features = Vec::from_iter(0..self.table.columns.len() as u32);
        rng.keep(&mut features, ensemble.features_per_tree);
        (FeatureDraw::random(features, ensemble.features_per_split), rng.bits())
    }

    /// A node with less risk than pruning demands of a split need not be searched. That would
    /// change an ensemble's draws, or the use of a leaf limit, so those are grown in full.
    fn min_impurity(&self) -> f64 {
        let Settings { cp, ensemble, size, .. } = self.settings;
        let may_stop =
            ensemble.is_none() && size.max_leaf_nodes.is_none() && self.regrets.is_below_impurity();
        let Some(cp) = cp.filter(|_| may_stop) else { return 0.0 };
        let weights = (0..self.table.n_rows).map(|row| self.target.weight(row));
        let root_risk = match &self.target.labels {
            Labels::Numbers(numbers) => {
                let pairs = || numbers.iter().zip(weights.clone());
                let mean = pairs().map(|(y, w)| y * w).sum::<f64>() / weights.clone().sum::<f64>();
                pairs().map(|(y, w)| w * (y - mean) * (y - mean)).sum()
            }
            Labels::Classes { classes, n_classes } => {
                let mut totals = vec![0.0; *n_classes];
                classes.iter().zip(weights).for_each(|(&c, w)| totals[usize::from(c)] += w);
                self.regrets.least((&Vec::from_iter(0..totals.len() as u16), &totals)).1
            }
        };
        // Half leaves room for rounding.
        0.5 * cp * root_risk
    }
}
