//! Growing one tree of a round.

use std::ops::Range;

use rayon::prelude::*;

use super::BoostSettings;
use super::sheet::Sheet;
use super::steps::Stepper;
use crate::data::CodedTable;
use crate::error::Result;
use crate::grow::{Order, grow};
use crate::histogram::{
    HistogramSplitter, Panel, Quantum, TreeProblem, Workspace, panels, panels_for_peers,
};
use crate::kernels::{Cpu, Packed, Sums, Wide, with_huge_pages};
use crate::model::Member;
use crate::parallel::{Control, Spares};
use crate::peers::Peers;
use crate::predict::Decision;
use crate::rng::{NodeRng, Purpose, Rng};
use crate::split::Places;
use crate::tree::{Leaves, Tree};

/// Past this, a row's share of 30 bits is too coarse.
const MAX_PACKED_ROWS: usize = 1 << 24;

/// The features in both layouts, and the buffers that all trees share.
pub(super) struct Ground {
    pub table: CodedTable,
    panels: Vec<Panel>,
    packed: Buffers<Packed>,
    wide: Buffers<Wide>,
}

#[derive(Default)]
struct Buffers<S: Sums> {
    items: Spares<Vec<S>>,
    workspace: Workspace<S>,
}

impl Ground {
    pub fn new(table: CodedTable, has_peers: bool) -> Self {
        let panels = if has_peers { panels_for_peers(&table) } else { panels(&table) };
        Self { panels, table, packed: Buffers::default(), wide: Buffers::default() }
    }
}

/// What the trees of one round share.
pub(super) struct Round<'a> {
    pub index: usize,
    pub ground: &'a Ground,
    pub sheet: &'a Sheet,
    pub settings: &'a BoostSettings,
    pub is_custom: bool,
    /// Where Huber's loss bends in this round.
    pub bend: f64,
    pub peers: Option<&'a Peers>,
    pub cpu: Cpu,
    pub control: &'a Control,
}

/// One tree of every round, with the rows of its nodes in each shard.
pub(super) struct Sprout {
    outputs: Range<usize>,
    pub rows: Vec<Places>,
}

impl Sprout {
    pub fn new(outputs: Range<usize>, sheet: &Sheet) -> Self {
        Self { outputs, rows: sheet.shards.iter().map(|_| Places::default()).collect() }
    }

    /// Packed sums are the fast way. Wide ones serve where counts or more bits are needed.
    pub fn grow(&mut self, round: &Round) -> Result<Member> {
        let Round { ground, settings, sheet, .. } = *round;
        let may_pack = settings.max_bins.is_some()
            && round.peers.is_none()
            && ground.table.n_rows <= MAX_PACKED_ROWS
            && (settings.rules.min_samples_leaf <= 1 || round.hessian_is_count());
        let packed = if may_pack { self.search(round, &ground.packed, true)? } else { None };
        let (tree, gains) = match packed {
            Some(grown) => grown,
            None => self.search(round, &ground.wide, false)?.expect("it never gives up"),
        };
        let stepper =
            Stepper { round, tree: &tree, rows: &mut self.rows, outputs: self.outputs.clone() };
        let leaves = Leaves::Steps(stepper.leaves(gains)?);
        Ok(Member::new(tree, leaves, sheet.width, &Decision::Likeliest))
    }

    /// The tree and its splits' gains, unless it `may_give_up` and most gradients round to nothing.
    fn search<S: Sums>(
        &mut self,
        round: &Round,
        buffers: &Buffers<S>,
        may_give_up: bool,
    ) -> Result<Option<(Tree, Vec<f64>)>> {
        let Round { ground: Ground { table, panels, .. }, sheet, settings, cpu, control, .. } =
            *round;
        let magnitudes =
            Vec::from_iter(self.outputs.clone().map(|output| sheet.magnitudes(output)));
        let quantum = Quantum::new::<S>(&magnitudes, sheet.n_rows());
        let mut items = buffers.items.take();
        let (mut totals, n_lost) = self.load(round, quantum, &mut items);
        round.peers.map_or(Ok(()), |peers| peers.add_sums(std::slice::from_mut(&mut totals)))?;
        if may_give_up && 2 * n_lost > items.len() {
            buffers.items.give(items);
            return Ok(None);
        }

        let stream = round.index * sheet.width + self.outputs.start;
        let mut rng = Rng::new(settings.seed, stream, Purpose::Splits);
        let mut features = Vec::from_iter(0..table.columns.len() as u32);
        rng.keep(&mut features, settings.features_per_tree);
        let problem = TreeProblem {
            table,
            panels,
            features: &features,
            items: &items,
            quantum,
            hessian_is_count: round.hessian_is_count(),
            repeats: sheet.weights.as_deref().filter(|_| sheet.weights_are_repeats),
            rules: &settings.rules,
            max_depth: settings.size.max_depth,
            max_step: settings.loss.max_step(),
            workspace: &buffers.workspace,
            peers: round.peers,
            cpu,
            control,
        };
        let mut splitter = HistogramSplitter::new(&problem, &mut self.rows, totals, rng);
        let tree = grow(&mut splitter, settings.size, Order::ByLevel)?;
        let gains = splitter.finish();
        buffers.items.give(items);
        Ok(Some((tree, gains)))
    }

    /// Draws the rows and converts their derivatives. Returns the root's sums, and the number of
    /// gradients lost.
    fn load<S: Sums>(
        &mut self,
        round: &Round,
        quantum: Quantum,
        items: &mut Vec<S>,
    ) -> (Vec<S>, usize) {
        let Round { sheet, cpu, .. } = *round;
        let (n_rows, length) = (sheet.labels.len(), sheet.shards[0].rows.len());
        if items.is_empty() {
            *items = with_huge_pages(self.outputs.len() * n_rows);
        }
        let mut n_lost = 0;
        let mut totals = Vec::new();
        for (output, items) in self.outputs.clone().zip(items.chunks_mut(n_rows)) {
            let parts =
                (&sheet.shards, &mut self.rows, items.par_chunks_mut(length)).into_par_iter();
            let load = |(shard, rows, items): (&super::sheet::Shard, &mut Places, &mut [S])| {
                if output == self.outputs.start {
                    round.draw(shard.rows.clone(), rows);
                }
                let weights = (sheet.weights_of(shard), sheet.weights_are_repeats);
                let (mut total, n_lost) = cpu.vectorize(
                    #[inline(always)]
                    || quantum.convert(shard.derivatives(output), weights, items),
                );
                if !rows.draws_all() {
                    rows.for_each_left_out(|place| total = total - items[place]);
                }
                (total, n_lost)
            };
            let (total, lost) =
                parts.map(load).reduce(Default::default, |a, b| (a.0 + b.0, a.1 + b.1));
            totals.push(total);
            n_lost += lost;
        }
        (totals, n_lost)
    }
}

impl Round<'_> {
    fn hessian_is_count(&self) -> bool {
        self.settings.loss.has_unit_hessian()
            && !self.is_custom
            && self.sheet.weights.is_none()
            && self.peers.is_none()
    }

    /// Puts the round's share of a shard's rows in the bag, the same for each of its trees.
    fn draw(&self, range: Range<usize>, rows: &mut Places) {
        let BoostSettings { subsample, seed, size, .. } = *self.settings;
        rows.restart(range.clone(), size.max_leaves().min(self.sheet.n_rows()));
        if let Some(peers) = self.peers.filter(|_| subsample < 1.0) {
            let (salt, keys) =
                (Rng::new(seed, self.index, Purpose::Rows).bits(), &peers.row_keys[range]);
            rows.keep_drawn_if(|place| NodeRng::of_node(keys[place] ^ salt).unit() < subsample);
        } else if subsample < 1.0 {
            let mut rng = Rng::new(seed, self.index << 32 | range.start, Purpose::Rows);
            rows.keep_drawn(((subsample * range.len() as f64).round() as usize).max(1), &mut rng);
        }
    }
}
