//! Exact TreeSHAP, as an integral that Gauss–Legendre quadrature solves without error.
//!
//! For each feature on a leaf's path, let `z` be the share of the training weight that follows the
//! path at its tests, and `o` be 1 if the row does. Feature `i` then gets the leaf's value times
//! `(oᵢ - zᵢ) ∫ ∏ (zⱼ (1 - t) + oⱼ t) dt` over `j ≠ i` and `t` from 0 to 1. One walk through the
//! tree carries the product down and the sum over leaves up, with a row in each vector lane.

use std::ops::Range;

use crate::data::Table;
use crate::kernels::Cpu;
use crate::model::Ensemble;
use crate::predict::RowBlock;
use crate::tree::{Member, NodeStats, NodeValues, OR_FACTORS, Tree};
use crate::util::error::Result;
use crate::util::memory::{try_filled, try_reserve};
use crate::util::parallel::{Control, fill_by_rows};

/// The rows that walk a tree together.
const MOST_LANES: usize = 16;
/// A walk keeps a sum for each depth, output and quadrature point. In a very deep tree that would
/// take gigabytes, so it takes only as many points at a time as make this many sums.
const MOST_SUMS: usize = 1 << 16;

/// Each feature's place among those used, and their number.
#[derive(Clone, Copy)]
struct UsedColumns<'a> {
    of_feature: &'a [u32],
    count: usize,
}

/// The sums that the trees give on average over their training rows.
pub fn expected_sums(ensemble: &Ensemble) -> Result<Vec<f64>> {
    let mut expected = vec![0.0; ensemble.n_outputs()];
    for member in ensemble.members() {
        let weights = NodeStats::new(member)?.weight;
        let leaf_values = member.leaf_values(ensemble.voting(), ensemble.n_outputs())?;
        for id in member.tree.leaf_ids().into_iter().map(|id| id as usize) {
            let (outputs, values) = leaf_values.of(id);
            for (&output, value) in outputs.iter().zip(values) {
                expected[usize::from(output)] += weights[id] / weights[0] * value;
            }
        }
    }
    Ok(expected)
}

/// Rows × [`Ensemble::used_features`] × outputs. Any other feature's value is 0. A row's values add
/// up to its scores, less the scores that [`expected_sums`] stand for.
pub fn shap_values(ensemble: &Ensemble, table: &Table, control: &Control) -> Result<Vec<f64>> {
    const MAX_CELLS: usize = 1 << 16;

    ensemble.check(table, &(0..ensemble.members().len()))?;
    let used = ensemble.used_features();
    let kinds = Vec::from_iter(used.iter().map(|&feature| ensemble.kinds()[feature as usize]));
    let mut columns = vec![0; ensemble.kinds().len()];
    used.iter().zip(0..).for_each(|(&feature, column)| columns[feature as usize] = column);
    let (table, columns) =
        (&table.select(used, &kinds), UsedColumns { of_feature: &columns, count: used.len() });
    let row_width = used.len() * ensemble.n_outputs();
    let fill = |block: &mut RowBlock, rows: Range<usize>, output: &mut [f64]| {
        // Lanes without a row would cost as much time and memory as those with one.
        let explain = if rows.len() <= 2 { explain::<2> } else { explain::<MOST_LANES> };
        block.load(table, rows)?;
        explain(ensemble, columns, block, output, control)
    };
    let block_rows = (MAX_CELLS / row_width).clamp(4 * MOST_LANES, 1024);
    let mut values = fill_by_rows(table.n_rows(), row_width, block_rows, fill)?;
    ensemble.transform().aggregate(&mut values, ensemble.members().len());
    Ok(values)
}

/// Writes the values of a block's rows to `output`.
fn explain<const LANES: usize>(
    ensemble: &Ensemble,

    columns: UsedColumns,
    block: &RowBlock,
    output: &mut [f64],
    control: &Control,
) -> Result<()> {
    let (cpu, row_width) = (Cpu::current()?, columns.count * ensemble.n_outputs());
    let n_rows = output.len() / row_width;
    let mut values = try_filled([0.0; LANES], n_rows.div_ceil(LANES), row_width)?;
    for member in ensemble.members() {
        let (mut walk, points) = ShapWalk::<LANES>::new(ensemble, member, columns)?;
        for points in points.chunks(walk.n_points) {
            walk.take_points(points)?;
            for (group, values) in values.chunks_mut(row_width).enumerate() {
                control.check()?;
                let rows = std::array::from_fn(|lane| (group * LANES + lane).min(n_rows - 1));
                cpu.vectorize(
                    #[inline(always)]
                    || walk.run(block, rows, values),
                );
            }
        }
    }
    for (row, output) in output.chunks_mut(row_width).enumerate() {
        let values = &values[row / LANES * row_width..];
        output.iter_mut().zip(values).for_each(|(cell, lanes)| *cell = lanes[row % LANES]);
    }
    Ok(())
}

/// Entering or leaving a node, in a depth-first walk.
#[derive(Clone, Copy)]
enum WalkStep {
    Down(usize),
    Up(usize),
}

/// The way into a node from its parent.
#[derive(Clone, Copy, Default)]
struct Edge {
    parent: usize,
    /// The place of the parent's feature among those used.
    column: usize,
    depth: usize,
    /// The depth of the last edge above on the same feature, or 0.
    previous: usize,
    /// The feature's `z` before and after this edge.
    shares: [f64; 2],
}

/// One tree's constants, and stacks by depth.
struct ShapWalk<'a, const LANES: usize> {
    tree: &'a Tree,
    /// Each node but the root, on the way down and on the way up.
    steps: Vec<WalkStep>,
    edges: Vec<Edge>,
    /// Nodes × points: four numbers for each edge. The first two multiply the product: for a row
    /// that follows the path through the edge, and for one that leaves the path there. The last two
    /// are the weights with which the sum over the leaves below is credited to the edge's feature,
    /// for the same two cases.
    factors: Vec<[f64; 4]>,
    n_points: usize,
    leaf_values: NodeValues,
    outputs: Range<usize>,
    width: usize,
    /// By depth: a bit for each lane whose row follows the path at every split on that edge's
    /// feature.
    follows: Vec<u16>,
    /// By depth: a bit for each lane whose row takes that edge.
    turns: Vec<u16>,
    products: Vec<[f64; LANES]>,
    sums: Vec<[f64; LANES]>,
}

impl<'a, const LANES: usize> ShapWalk<'a, LANES> {
    /// The walk, and the quadrature points that the tree needs. The walk has room for `n_points` of
    /// them at a time.
    fn new(
        ensemble: &Ensemble,
        member: &'a Member,
        columns: UsedColumns,
    ) -> Result<(Self, Vec<[f64; 2]>)> {
        let (tree, width) = (&member.tree, ensemble.n_outputs());
        let (steps, edges, n_features) = trace(tree, &NodeStats::new(member)?.weight, columns);
        let points = gauss_legendre(n_features.div_ceil(2).max(1));
        let (levels, outputs) = (
            edges.iter().map(|edge| edge.depth + 1).max().unwrap_or(1),
            member.leaves.outputs(width),
        );
        let n_points = (MOST_SUMS / (levels * outputs.len())).clamp(1, points.len());
        let walk = Self {
            factors: Vec::new(),
            n_points,
            leaf_values: member.leaf_values(ensemble.voting(), width)?,
            follows: vec![u16::MAX; levels],
            turns: vec![0; levels],
            sums: try_filled([0.0; LANES], levels * n_points, outputs.len())?,
            products: vec![[1.0; LANES]; levels * n_points],
            tree,
            steps,
            edges,
            outputs,
            width,
        };
        Ok((walk, points))
    }

    /// Makes the next runs add these points' part of the integral.
    fn take_points(&mut self, points: &[[f64; 2]]) -> Result<()> {
        let factors_of = |&Edge { shares: [old, new], .. }: &Edge| {
            points.iter().map(move |&[t, weight]| {
                let [before, after] = [old, new].map(|z| z * (1.0 - t) + t);
                let credited = (1.0 - old) / before;
                let credits = [(1.0 - new) / after - credited, -1.0 / (1.0 - t) - credited];
                [after / before, new * (1.0 - t) / before, weight * credits[0], weight * credits[1]]
            })
        };
        self.n_points = points.len();
        self.factors.clear();
        try_reserve(&mut self.factors, self.edges.len() * points.len())?;
        self.factors.extend(self.edges.iter().flat_map(factors_of));
        Ok(())
    }

    #[inline(always)]
    fn run(&mut self, block: &RowBlock, rows: [usize; LANES], values: &mut [[f64; LANES]]) {
        for index in 0..self.steps.len() {
            match self.steps[index] {
                WalkStep::Down(id) => self.descend(id, block, &rows),
                WalkStep::Up(id) => self.ascend(id, values),
            }
        }
    }

    #[inline(always)]
    fn descend(&mut self, id: usize, block: &RowBlock, rows: &[usize; LANES]) {
        let Edge { parent, column, depth, previous, shares } = self.edges[id];
        let (split, n) = (self.tree.nodes()[parent], self.n_points);
        self.turns[depth] = if id == split.left() as usize {
            let goes_left =
                |row| !self.tree.sends_right::<OR_FACTORS>(split, block.row(row)[column]);
            rows.iter().rev().fold(0, |bits, &row| bits << 1 | u16::from(goes_left(row)))
        } else {
            !self.turns[depth]
        };
        let followed = self.follows[previous];
        self.follows[depth] = followed & self.turns[depth];

        let (above, products) = self.products[(depth - 1) * n..].split_at_mut(n);
        let astray = if shares[0] > 0.0 { shares[1] / shares[0] } else { 0.0 };
        for ((product, above), &[along, away, ..]) in
            products.iter_mut().zip(&*above).zip(&self.factors[id * n..])
        {
            let factor = by_case::<LANES>([self.follows[depth], followed], [along, away, astray]);
            *product = std::array::from_fn(|lane| above[lane] * factor[lane]);
        }
        let (outputs, values) = self.leaf_values.of(id);
        let level = &mut self.sums[depth * self.outputs.len() * n..];
        for (&output, value) in outputs.iter().zip(values) {
            let sums = &mut level[(usize::from(output) - self.outputs.start) * n..][..n];
            sums.iter_mut()
                .zip(&*products)
                .for_each(|(sum, product)| *sum = product.map(|x| x * value));
        }
    }

    #[inline(always)]
    fn ascend(&mut self, id: usize, values: &mut [[f64; LANES]]) {
        let Edge { column, depth, previous, .. } = self.edges[id];
        let (n, level) = (self.n_points, self.n_points * self.outputs.len());
        let (above, sums) = self.sums[(depth - 1) * level..].split_at_mut(level);
        let (values, outputs) = (&mut values[column * self.width..], self.leaf_values.of(id).0);
        for (point, &[.., along, away]) in self.factors[id * n..][..n].iter().enumerate() {
            let credit =
                by_case::<LANES>([self.follows[depth], self.follows[previous]], [along, away, 0.0]);
            for output in outputs.iter().map(|&output| usize::from(output)) {
                let place = (output - self.outputs.start) * n + point;
                let (value, sum, above) = (&mut values[output], sums[place], &mut above[place]);
                *value = std::array::from_fn(|lane| value[lane] + sum[lane] * credit[lane]);
                *above = std::array::from_fn(|lane| above[lane] + sum[lane]);
            }
        }
    }
}

/// For each lane: the first choice if its bit is set in the first mask, or else the second choice
/// if it is set in the second, or else the third.
#[inline(always)]
fn by_case<const LANES: usize>([first, second]: [u16; 2], choices: [f64; 3]) -> [f64; LANES] {
    let mut lanes = [0.0; LANES];
    for (lane, value) in lanes.iter_mut().enumerate() {
        let otherwise = if u64::from(second) & 1 << lane != 0 { choices[1] } else { choices[2] };
        *value = if u64::from(first) & 1 << lane != 0 { choices[0] } else { otherwise };
    }
    lanes
}

/// The steps of a depth-first walk, each node's edge, and the most features on one path.
fn trace(
    tree: &Tree,
    weights: &[f64],
    UsedColumns { of_feature: columns, count: n_used }: UsedColumns,
) -> (Vec<WalkStep>, Vec<Edge>, usize) {
    let (nodes, parents) = (tree.nodes(), tree.parents());
    let root = Edge { shares: [1.0; 2], ..Edge::default() };
    let (mut steps, mut edges) = (Vec::new(), vec![root; nodes.len()]);
    // By feature, the node below its last test on the current path; the root if there is none.
    let mut last = vec![0; n_used];
    let mut replaced = Vec::new();
    let (mut n_features, mut most) = (0, 0);
    let children = |id: usize| {
        let left = nodes[id].left() as usize;
        [left + 1, left].map(WalkStep::Down).into_iter().filter(move |_| !nodes[id].is_leaf())
    };
    let mut pending = Vec::from_iter(children(0));
    while let Some(step @ (WalkStep::Down(id) | WalkStep::Up(id))) = pending.pop() {
        steps.push(step);
        let parent = parents[id] as usize;
        let column = columns[nodes[parent].feature()] as usize;
        let last = &mut last[column];
        if let WalkStep::Down(_) = step {
            let Edge { depth: previous, shares: [_, old], .. } = edges[*last];
            let shares = [old, old * (weights[id] / weights[parent])];
            edges[id] = Edge { parent, column, depth: edges[parent].depth + 1, previous, shares };
            n_features += usize::from(*last == 0);
            most = most.max(n_features);
            replaced.push(std::mem::replace(last, id));
            pending.extend(std::iter::once(WalkStep::Up(id)).chain(children(id)));
        } else {
            *last = replaced.pop().expect("pushed on the way down");
            n_features -= usize::from(*last == 0);
        }
    }
    (steps, edges, most)
}

/// The `n` points in `(0, 1)` and their weights, exact for polynomials of degree below `2n`.
fn gauss_legendre(n: usize) -> Vec<[f64; 2]> {
    // The Legendre polynomial of degree n, and its slope.
    let legendre = |x: f64| {
        let next = |(p, q): (f64, f64), k: f64| (((2.0 * k - 1.0) * x * p - (k - 1.0) * q) / k, p);
        let (value, lower) = (1..=n).map(|k| k as f64).fold((1.0, 0.0), next);
        (value, n as f64 * (x * value - lower) / (x * x - 1.0))
    };
    let point = |index: usize| {
        let guess = libm::cos(std::f64::consts::PI * (index as f64 + 0.75) / (n as f64 + 0.5));
        let root = (0..5).fold(guess, |x, _| x - legendre(x).0 / legendre(x).1);
        [(1.0 - root) / 2.0, 1.0 / ((1.0 - root * root) * legendre(root).1.powi(2))]
    };
    (0..n).map(point).collect()
}
