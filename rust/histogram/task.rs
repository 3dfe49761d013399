//! The work on one panel: building a node's histogram, and scanning it.

use smallvec::SmallVec;

use super::newton::Newton;
use super::noise::Scatter;
use super::panel::Storage;
use super::pool::Pool;
use super::scan::{Found, Running, Scan, ScanBuffers};
use super::{Panel, TreeProblem};
use crate::data::with_codes;
use crate::kernels::{DenseBins, RowList, RowSet, SCREEN_LANES, Sums, add_by_codes};
use crate::parallel::ByThread;
use crate::split::{Places, Slotted};

/// Rows are added up in runs of about this many, whose list and items stay in the cache.
const ROWS_PER_RUN: usize = 1 << 14;

/// Buffers that outlast a tree.
pub struct Workspace<S: Sums> {
    scratch: ByThread<Scratch<S>>,
    pub(super) pool: Pool<S>,
}

impl<S: Sums> Default for Workspace<S> {
    fn default() -> Self {
        Self { scratch: ByThread::new(Scratch::default), pool: Pool::new() }
    }
}

/// One thread's buffers.
#[derive(Default)]
struct Scratch<S: Sums> {
    dense: DenseBins<S>,
    scan: ScanBuffers,
    rows: RowList,
    row_set: RowSet,
    slotted: Slotted,
    loose_histogram: Vec<S>,
}

/// A leaf that is about to be searched.
pub(super) struct Target<'a, S> {
    pub id: u32,
    pub newton: Newton<'a, S>,
    /// Whether it has the rows and the Hessian to be split.
    pub may_split: bool,
    /// By feature, if some are ruled out.
    pub allowed: Option<Vec<bool>>,
    pub seed: u64,
}

/// One panel of one tree.
pub(super) struct Task<'a, S: Sums> {
    pub problem: &'a TreeProblem<'a, S>,
    pub shards: &'a [Places],
    pub scatter: &'a Scatter,
    pub panel: &'a Panel,
    /// Threads share a node that has more rows than this.
    pub grain: usize,
}

impl<S: Sums> Task<'_, S> {
    /// Does two things, side by side if the panel's long columns make each worth another thread.
    #[inline]
    pub fn both<A: Send, B: Send>(
        &self,
        first: impl FnOnce() -> A + Send,
        second: impl FnOnce() -> B + Send,
    ) -> (A, B) {
        if self.panel.n_long() > 0 { rayon::join(first, second) } else { (first(), second()) }
    }

    /// The scan of a long factor is all but sure to ask for this, and would do it on one thread.
    pub fn foresee_noise(&self, target: &Target<S>) {
        if self.panel.n_long() > 0 && self.problem.peers.is_none() {
            self.noise(target, 0);
        }
    }

    /// A node's running sums, outputs × bins. A loose panel has none.
    pub fn build(&self, target: &Target<S>) -> Vec<S> {
        let Panel { columns, n_bins, storage } = self.panel;
        if matches!(storage, Storage::Loose) {
            return Vec::new();
        }
        let mut histogram = self.tally(target.id, self.shards);
        for (bins, &total) in histogram.chunks_mut(*n_bins).zip(target.newton.totals) {
            for column in columns {
                let bins = &mut bins[column.bins.clone()];
                if let Some(skipped) = column.skipped {
                    bins[usize::from(skipped)] = self.problem.cpu.vectorize(
                        #[inline(always)]
                        || bins.iter().fold(total, |rest, &bin| rest - bin),
                    );
                }
                accumulate(bins);
            }
        }
        histogram
    }

    /// Turns a parent's histogram into that of the child whose sibling is given.
    pub fn subtract(&self, parent: &mut [S], sibling: &[S]) {
        self.problem.cpu.vectorize(
            #[inline(always)]
            || parent.iter_mut().zip(sibling).for_each(|(bin, &other)| *bin = *bin - other),
        );
    }

    fn tally(&self, id: u32, shards: &[Places]) -> Vec<S> {
        let TreeProblem { items, workspace: Workspace { scratch, pool }, cpu, table, .. } =
            self.problem;
        let n_rows: usize = shards.iter().map(|shard| shard.count(id)).sum();
        if shards.len() > 1 && n_rows > self.grain.max(self.panel.n_bins / 2) {
            let (first, second) = shards.split_at(shards.len() / 2);
            let (mut sum, other) = rayon::join(|| self.tally(id, first), || self.tally(id, second));
            cpu.vectorize(
                #[inline(always)]
                || sum.iter_mut().zip(&other).for_each(|(bin, &other)| *bin = *bin + other),
            );
            pool.give([other]);
            return sum;
        }

        let scratch = &mut *scratch.own();
        let mut histogram = pool.take(items.len() / table.n_rows * self.panel.n_bins);
        scratch.rows.clear();
        for (index, shard) in shards.iter().enumerate() {
            shard.list(*cpu, id, &mut scratch.rows);
            if scratch.rows.as_slice().len() >= ROWS_PER_RUN || index + 1 == shards.len() {
                for (bins, items) in
                    histogram.chunks_mut(self.panel.n_bins).zip(items.chunks(table.n_rows))
                {
                    self.add(bins, items, scratch);
                }
                scratch.rows.clear();
            }
        }
        histogram
    }

    /// Adds the rows that `scratch` lists to the bins of one output.
    fn add(&self, bins: &mut [S], items: &[S], Scratch { dense, rows, .. }: &mut Scratch<S>) {
        let (rows, TreeProblem { cpu, table, .. }) = (rows.as_slice(), self.problem);
        match &self.panel.storage {
            Storage::Sparse(lists) => lists.add(bins, items, rows),
            Storage::Dense { blocks, n_narrow } => {
                for block in blocks {
                    dense.add((&block.bytes, block.outlets.len()), items, rows);
                    cpu.vectorize(
                        #[inline(always)]
                        || block.drain(dense, bins),
                    );
                }
                for column in &self.panel.columns[*n_narrow..] {
                    let bins = &mut bins[column.bins.clone()];
                    with_codes!(&table.columns[column.feature].stored, codes => {
                        add_by_codes(bins, codes, items, rows);
                    }, _ => unreachable!("a long column is dense"));
                }
            }
            Storage::Loose => unreachable!("it has no histogram"),
        }
    }

    /// The node's best split within the panel.
    pub fn scan(&self, target: &Target<S>, histogram: &[S]) -> Option<Found<S>> {
        let (problem, table) = (self.problem, self.problem.table);
        let is_allowed = |feature: usize| target.allowed.as_ref().is_none_or(|all| all[feature]);
        let mut columns = self
            .panel
            .columns
            .iter()
            .filter(|column| target.may_split && is_allowed(column.feature));
        if matches!(self.panel.storage, Storage::Loose) {
            return self.scan_loose(target, columns.next()?.feature);
        }
        let mut running = SmallVec::<_, 32>::with_capacity(self.panel.columns.len());
        running.extend(columns.map(|column| Running {
            feature: column.feature,
            histogram,
            stride: self.panel.n_bins,
            bins: column.bins.clone(),
            has_missing: table.columns[column.feature].offset == 0
                && histogram[column.bins.start] != S::default(),
        }));
        let buffers = &mut problem.workspace.scratch.own().scan;
        Scan {
            problem,
            newton: &target.newton,
            seed: target.seed,
            buffers,
            noise: &|output| self.noise(target, output),
        }
        .run(&running, |column, bin| bin as u32 + table.columns[column.feature].offset)
    }

    fn noise(&self, target: &Target<S>, output: usize) -> f64 {
        self.scatter.noise((self.problem, self.shards), (target.id, &target.newton), output)
    }

    fn scan_loose(&self, target: &Target<S>, feature: usize) -> Option<Found<S>> {
        let problem @ &TreeProblem { table, items, cpu, .. } = self.problem;
        let scratch = &mut *problem.workspace.scratch.own();
        let Scratch { rows, row_set, slotted, .. } = scratch;
        rows.clear();
        self.shards.iter().for_each(|shard| shard.list(cpu, target.id, rows));
        cpu.load_rows(rows.as_slice(), row_set);
        let range = table.columns[feature].gather(cpu, row_set, &mut slotted.codes);
        if range.is_constant() {
            return None;
        }
        slotted.assign(cpu, range, None);

        let stride = slotted.n_slots.next_multiple_of(SCREEN_LANES);
        let mut histogram = std::mem::take(&mut scratch.loose_histogram);
        histogram.clear();
        histogram.resize(target.newton.totals.len() * stride, S::default());
        for (bins, items) in histogram.chunks_mut(stride).zip(items.chunks(table.n_rows)) {
            for (&slot, &row) in
                scratch.slotted.slots.as_slice().iter().zip(scratch.rows.as_slice())
            {
                bins[slot as usize] = bins[slot as usize] + items[row as usize];
            }
            accumulate(bins);
        }
        let has_missing = range.has_missing;
        let column =
            Running { feature, histogram: &histogram, stride, bins: 0..stride, has_missing };
        let codes = std::cell::LazyCell::new(|| scratch.slotted.code_of_each_slot());
        let found = Scan {
            problem,
            newton: &target.newton,
            seed: target.seed,
            buffers: &mut scratch.scan,
            noise: &|output| self.noise(target, output),
        }
        .run(&[column], |_, slot| codes[slot]);
        drop(codes);
        scratch.loose_histogram = histogram;
        found
    }
}

/// Replaces each bin by the sum of those up to it.
#[inline]
fn accumulate<S: Sums>(bins: &mut [S]) {
    let mut sum = S::default();
    for bin in bins.as_chunks_mut::<SCREEN_LANES>().0.as_flattened_mut() {
        sum = sum + *bin;
        *bin = sum;
    }
}
