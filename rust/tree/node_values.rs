//! A value for each node and output, in memory that follows the values that are not zero.
//!
//! With many classes most nodes hold only a few, so nodes × classes would be nearly all zeros.

use std::ops::Range;

use super::structure::Tree;
use crate::util::error::Result;
use crate::util::memory::try_reserve;

/// For each node of a tree, some outputs in ascending order with their values.
pub struct NodeValues {
    ranges: Vec<Range<usize>>,
    outputs: Vec<u16>,
    values: Vec<f64>,
}

impl NodeValues {
    /// Takes each leaf's entries from its number. A split gets `combine` of its children's values,
    /// given its id, for each output that either lists.
    pub fn from_leaves<I: ExactSizeIterator<Item = (u16, f64)>>(
        tree: &Tree,
        mut of_leaf: impl FnMut(usize) -> I,
        combine: impl Fn(usize, [f64; 2]) -> f64,
    ) -> Result<Self> {
        let ranges = vec![0..0; tree.nodes().len()];
        let mut all = Self { ranges, outputs: Vec::new(), values: Vec::new() };
        for (id, node) in tree.nodes().iter().enumerate().rev() {
            let start = all.values.len();
            if node.is_leaf() {
                let entries = of_leaf(node.leaf_number());
                all.reserve(entries.len())?;
                entries.for_each(|(output, value)| all.push(output, value));
            } else {
                all.merge_children(node.left() as usize, |values| combine(id, values))?;
            }
            all.ranges[id] = start..all.values.len();
        }
        Ok(all)
    }

    /// One node's outputs and their values.
    #[inline]
    pub fn of(&self, id: usize) -> (&[u16], &[f64]) {
        (&self.outputs[self.ranges[id].clone()], &self.values[self.ranges[id].clone()])
    }

    fn merge_children(&mut self, left: usize, combine: impl Fn([f64; 2]) -> f64) -> Result<()> {
        let mut children = [left, left + 1].map(|id| self.ranges[id].clone());
        self.reserve(children[0].len() + children[1].len())?;
        loop {
            let next = |rest: &Range<usize>| self.outputs[rest.clone()].first().copied();
            let heads = children.each_ref().map(next);
            let Some(output) = heads.into_iter().flatten().min() else { return Ok(()) };
            let values = [0, 1].map(|side| {
                let place = (heads[side] == Some(output)).then(|| children[side].next());
                place.flatten().map_or(0.0, |place| self.values[place])
            });
            self.push(output, combine(values));
        }
    }

    fn reserve(&mut self, count: usize) -> Result<()> {
        try_reserve(&mut self.outputs, count)?;
        try_reserve(&mut self.values, count)
    }

    fn push(&mut self, output: u16, value: f64) {
        self.outputs.push(output);
        self.values.push(value);
    }
}
