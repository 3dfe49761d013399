//! Exact TreeSHAP, as an integral that Gauss–Legendre quadrature solves without error.
//!
//! For each feature on a leaf's path, let `z` be the share of the training weight that follows the
//! path at its tests, and `o` be 1 if the row does. Feature `i` then gets the leaf's value times
//! `(oᵢ - zᵢ) ∫ ∏ (zⱼ (1 - t) + oⱼ t) dt` over `j ≠ i` and `t` from 0 to 1. One walk through the
//! tree carries the product down and the sum over leaves up, with a row in each vector lane.

use std::ops::Range;
use std::sync::Arc;

use crate::data::Table;
use crate::error::Result;
use crate::kernels::Cpu;
use crate::memory::{try_filled, try_reserve};
use crate::model::{Member, NodeEntries, NodeStats, Trees};
use crate::parallel::{Control, fill_by_rows};
use crate::predict::Block;
use crate::tree::{OR_FACTORS, Tree};

/// The rows that walk a tree together.
const MOST_LANES: usize = 16;
/// A walk keeps a sum for each depth, output and quadrature point. In a very deep tree that would
/// take gigabytes, so it takes only as many points at a time as make this many sums.
const MOST_SUMS: usize = 1 << 16;

/// Each feature's place among those used, and their number.
type Columns<'a> = (&'a [u32], usize);

/// The sums that the trees give on average over their training rows.
pub fn expected_sums(trees: &Trees) -> Result<Vec<f64>> {
    let mut expected = vec![0.0; trees.width()];
    for member in trees.members() {
        let weights = NodeStats::new(trees, member)?.weight;
        let opinions = member.opinions(trees.voting(), trees.width())?;
        for id in member.tree.leaf_ids().into_iter().map(|id| id as usize) {
            let (outputs, values) = opinions.of(id);
            for (&output, value) in outputs.iter().zip(values) {
                expected[usize::from(output)] += weights[id] / weights[0] * value;
            }
        }
    }
    Ok(expected)
}

/// Rows × [`Trees::used_features`] × outputs; any other feature's value is 0. With
/// [`expected_sums`], a row's values add up to its sums.
pub fn shap_values(
    trees: &Trees,
    table: &Table,
    range: Range<usize>,
    control: &Control,
) -> Result<Vec<f64>> {
    const MAX_CELLS: usize = 1 << 16;

    trees.check(table, &range)?;
    let used = trees.used_features();
    let kinds = Vec::from_iter(used.iter().map(|&feature| trees.kinds()[feature as usize]));
    let mut columns = vec![0; trees.kinds().len()];
    used.iter().zip(0..).for_each(|(&feature, column)| columns[feature as usize] = column);
    let (table, columns) = (&table.select(used, &kinds), (&columns[..], used.len()));
    let (members, row_width) = (&trees.members()[range], used.len() * trees.width());
    let fill = |block: &mut Block, rows: Range<usize>, output: &mut [f64]| {
        // Lanes without a row would cost as much time and memory as those with one.
        let explain = if rows.len() <= 2 { explain::<2> } else { explain::<MOST_LANES> };
        block.load(table, rows)?;
        explain(trees, members, columns, block, output, control)
    };
    let block_rows = (MAX_CELLS / row_width).clamp(4 * MOST_LANES, 1024);
    fill_by_rows((table.n_rows(), row_width), block_rows, fill)
}

/// Writes the values of a block's rows to `output`.
fn explain<const LANES: usize>(
    trees: &Trees,
    members: &[Arc<Member>],
    columns: Columns,
    block: &Block,
    output: &mut [f64],
    control: &Control,
) -> Result<()> {
    let (cpu, row_width) = (Cpu::current()?, columns.1 * trees.width());
    let n_rows = output.len() / row_width;
    let mut values = try_filled([0.0; LANES], n_rows.div_ceil(LANES), row_width)?;
    for member in members {
        let (mut walk, points) = Walk::<LANES>::new(trees, member, columns)?;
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
struct Walk<'a, const LANES: usize> {
    tree: &'a Tree,
    /// Each node but the root, on the way down and on the way up.
    steps: Vec<(usize, bool)>,
    edges: Vec<Edge>,
    /// Nodes × points: what an edge multiplies the product by, and what it credits, for a row that
    /// follows the path so far and for one that leaves it here.
    factors: Vec<[f64; 4]>,
    n_points: usize,
    opinions: NodeEntries,
    outputs: Range<usize>,
    width: usize,
    follows: Vec<u16>,
    turns: Vec<u16>,
    products: Vec<[f64; LANES]>,
    sums: Vec<[f64; LANES]>,
}

impl<'a, const LANES: usize> Walk<'a, LANES> {
    /// With the quadrature points that the tree needs, of which it has room for `n_points`.
    fn new(trees: &Trees, member: &'a Member, columns: Columns) -> Result<(Self, Vec<[f64; 2]>)> {
        let (tree, width) = (&member.tree, trees.width());
        let (steps, edges, n_features) =
            trace(tree, &NodeStats::new(trees, member)?.weight, columns);
        let points = gauss_legendre(n_features.div_ceil(2).max(1));
        let (levels, outputs) =
            (edges.iter().map(|edge| edge.depth + 1).max().unwrap_or(1), member.outputs(width));
        let n_points = (MOST_SUMS / (levels * outputs.len())).clamp(1, points.len());
        let walk = Self {
            factors: Vec::new(),
            n_points,
            opinions: member.opinions(trees.voting(), width)?,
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
    fn run(&mut self, block: &Block, rows: [usize; LANES], values: &mut [[f64; LANES]]) {
        for index in 0..self.steps.len() {
            match self.steps[index] {
                (id, true) => self.descend(id, block, &rows),
                (id, false) => self.ascend(id, values),
            }
        }
    }

    #[inline(always)]
    fn descend(&mut self, id: usize, block: &Block, rows: &[usize; LANES]) {
        let Edge { parent, column, depth, previous, shares } = self.edges[id];
        let (test, n) = (self.tree.nodes()[parent], self.n_points);
        self.turns[depth] = if id == test.left() as usize {
            let goes_left =
                |row| !self.tree.sends_right::<OR_FACTORS>(test, block.row(row)[column]);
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
        let (outputs, values) = self.opinions.of(id);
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
        let (values, outputs) = (&mut values[column * self.width..], self.opinions.of(id).0);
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

/// In each lane the first choice if its bit is in the first mask, or else likewise the second.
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
    (columns, n_used): Columns,
) -> (Vec<(usize, bool)>, Vec<Edge>, usize) {
    let (nodes, parents) = (tree.nodes(), tree.parents());
    let root = Edge { shares: [1.0; 2], ..Edge::default() };
    let (mut steps, mut edges) = (Vec::new(), vec![root; nodes.len()]);
    // By feature, the node below its last test on the current path; the root if there is none.
    let mut last = vec![0; n_used];
    let mut replaced = Vec::new();
    let (mut n_features, mut most) = (0, 0);
    let children = |id: usize| {
        let left = nodes[id].left() as usize;
        [(left + 1, true), (left, true)].into_iter().filter(move |_| !nodes[id].is_leaf())
    };
    let mut pending = Vec::from_iter(children(0));
    while let Some((id, is_down)) = pending.pop() {
        steps.push((id, is_down));
        let parent = parents[id] as usize;
        let column = columns[nodes[parent].feature()] as usize;
        let last = &mut last[column];
        if is_down {
            let Edge { depth: previous, shares: [_, old], .. } = edges[*last];
            let shares = [old, old * (weights[id] / weights[parent])];
            edges[id] = Edge { parent, column, depth: edges[parent].depth + 1, previous, shares };
            n_features += usize::from(*last == 0);
            most = most.max(n_features);
            replaced.push(std::mem::replace(last, id));
            pending.extend(std::iter::once((id, false)).chain(children(id)));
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
