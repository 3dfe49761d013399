//! Fast prediction for the tops of many trees: cells are coded once, and every test reads a byte.

use std::mem::take;
use std::ops::Range;
use std::sync::Arc;

use super::byte_columns::{ByteBlock, Coder, Planner};
use super::top::Top;
use super::{Member, Trees};
use crate::data::Table;
use crate::error::Result;
use crate::kernels::{BLOCK_ROWS, ByteTree, Bytes, Cpu};
use crate::parallel::{Control, fill_by_rows};
use crate::predict::finish_trips_in_place;

/// Class leaves list only their own classes, which beats a full row of this many.
const MAX_OUTPUTS_PER_TREE: usize = 32;

/// A model's trees as tests on columns of bytes.
pub(super) struct Bytewise {
    pub coder: Coder,
    trees: Vec<Compiled>,
}

struct Compiled {
    top: ByteTree,
    /// For each mark, the inner node at which its rows go on, or 0. Empty if no row does.
    onward: Vec<u32>,
}

#[derive(Default)]
struct Scratch {
    block: ByteBlock,
    sums: Vec<[f64; BLOCK_ROWS]>,
    opinion: Vec<f64>,
}

impl Bytewise {
    /// `None` if a tree or a factor is too large.
    pub fn new(trees: &Trees) -> Option<Self> {
        let fits =
            |member: &&Arc<Member>| member.outputs(trees.width()).len() <= MAX_OUTPUTS_PER_TREE;
        let tops = trees.members().iter().map(|member| Top::of(Some(member).filter(fits)?));
        let tops = tops.collect::<Option<Vec<_>>>()?;
        let mut planner = Planner::new(trees, &tops)?;
        let compile = |(member, top): (&Arc<Member>, &Top)| {
            let node = |id: u32| member.tree.nodes()[id as usize];
            let split = |&(id, mark): &(u32, u8)| {
                let (column, test) =
                    planner.restate(node(id).feature(), member.tree.test(node(id)));
                (mark, column, test)
            };
            let ends = top.ends.iter().filter(|_| top.ends.len() < member.tree.n_leaves());
            Compiled {
                top: ByteTree::new(
                    top.splits.iter().map(split).collect(),
                    values_by_mark(trees, member, top),
                ),
                onward: ends.map(|&id| if node(id).is_leaf() { 0 } else { id }).collect(),
            }
        };
        let compiled = trees.members().iter().zip(&tops).map(compile).collect();
        Some(Self { coder: planner.finish(), trees: compiled })
    }

    /// As [`Trees::sums`], to the bit, for the `model` that it was made from.
    pub fn sums(
        &self,
        model: &Trees,
        table: &Table,
        trees: Range<usize>,
        control: &Control,
    ) -> Result<Vec<f64>> {
        let (cpu, width) = (Cpu::current()?, model.width());
        let fill = |scratch: &mut Scratch, rows: Range<usize>, output: &mut [f64]| {
            control.check()?;
            let Scratch { block, sums, opinion } = scratch;
            self.coder.code(cpu, table, rows.clone(), block);
            sums.clear();
            sums.resize(width, [0.0; BLOCK_ROWS]);
            opinion.resize(width, 0.0);
            let mut marks = Bytes([0; BLOCK_ROWS]);
            let members = &model.members()[trees.clone()];
            for (tree, member) in self.trees[trees.clone()].iter().zip(members) {
                let outputs = member.outputs(width);
                let own = (&mut sums[outputs.clone()], &mut marks);
                cpu.add_leaf_values(&tree.top, (&block.columns, rows.len()), own);
                let arrive = |place: usize, leaf: usize| {
                    member.add_opinion(leaf, model.voting(), opinion);
                    outputs.clone().for_each(|k| sums[k][place] += take(&mut opinion[k]));
                };
                if !tree.onward.is_empty() {
                    tree.go_on((table, rows.start), &marks.0[..rows.len()], member, arrive);
                }
            }
            for (index, sums) in sums.iter().enumerate() {
                output[index..]
                    .iter_mut()
                    .step_by(width)
                    .zip(sums)
                    .for_each(|(to, sum)| *to = *sum);
            }
            Ok(())
        };
        fill_by_rows((table.n_rows(), width), BLOCK_ROWS, fill)
    }
}

impl Compiled {
    /// Calls `arrive` with the place and the leaf of each row, from `first` on, that goes further.
    fn go_on(
        &self,
        (table, first): (&Table, usize),
        marks: &[u8],
        member: &Member,
        mut arrive: impl FnMut(usize, usize),
    ) {
        // Every trip is written and only real ones are kept: a branch would often be mispredicted.
        let (mut trips, mut n_trips) = ([(0, 0); BLOCK_ROWS], 0);
        for (place, &mark) in (0u16..).zip(marks) {
            trips[n_trips % BLOCK_ROWS] = (place, mark);
            n_trips += usize::from(self.onward[usize::from(mark)] > 0);
        }
        let start = |trip: usize| {
            (first + usize::from(trips[trip].0), self.onward[usize::from(trips[trip].1)])
        };
        let ids = &mut [0; BLOCK_ROWS][..n_trips];
        finish_trips_in_place(table, &member.tree, start, ids);
        trips.iter().zip(ids).for_each(|(trip, id)| arrive(trip.0.into(), member.leaf_number(*id)));
    }
}

/// Outputs × marks, with 0 for rows that go on.
fn values_by_mark(trees: &Trees, member: &Member, top: &Top) -> Vec<f64> {
    let (outputs, n_marks) = (member.outputs(trees.width()), top.ends.len());
    let (mut values, mut opinion) = (vec![0.0; outputs.len() * n_marks], vec![0.0; trees.width()]);
    for (mark, &id) in top.ends.iter().enumerate() {
        if member.tree.nodes()[id as usize].is_leaf() {
            member.add_opinion(member.leaf_number(id), trees.voting(), &mut opinion);
        }
        let column = values[mark..].iter_mut().step_by(n_marks);
        column.zip(&mut opinion[outputs.clone()]).for_each(|(value, part)| *value = take(part));
    }
    values
}
