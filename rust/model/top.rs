//! The part of a tree that most rows never get beyond.

use std::collections::BinaryHeap;

use super::Member;
use crate::kernels::ByteTree;

/// If more of the training rows go further, the top saves too little of their way.
const MAX_SHARE_BEYOND: f64 = 0.35;

/// The splits that the most rows pass, as many as a [`ByteTree`] holds.
pub(super) struct Top {
    /// Each one's node id, and the mark of its rows. Parents come first.
    pub splits: Vec<(u32, u8)>,
    /// The node at which the rows of each mark have arrived after them.
    pub ends: Vec<u32>,
}

impl Top {
    /// `None` if too many rows go beyond it.
    pub fn of(member: &Member) -> Option<Self> {
        let nodes = member.tree.nodes();
        let mut counts = vec![0.0f32; nodes.len()];
        for (id, node) in nodes.iter().enumerate().rev() {
            let left = node.left() as usize;
            counts[id] = if node.is_leaf() {
                member.leaves.count(node.leaf_number()) as f32
            } else {
                counts[left] + counts[left + 1]
            };
        }
        // The bits of floats from zero up are in their order.
        let entry = |id: u32, mark: u8| {
            (!nodes[id as usize].is_leaf()).then_some((counts[id as usize].to_bits(), id, mark))
        };
        let mut top = Self { splits: Vec::new(), ends: vec![0] };
        let mut waiting = BinaryHeap::from_iter(entry(0, 0));
        while top.splits.len() < ByteTree::MAX_SPLITS
            && let Some((_, id, mark)) = waiting.pop()
        {
            let left = nodes[id as usize].left();
            top.splits.push((id, mark));
            top.ends[usize::from(mark)] = left;
            top.ends.push(left + 1);
            waiting.extend(
                entry(left, mark).into_iter().chain(entry(left + 1, top.splits.len() as u8)),
            );
        }
        let beyond: f64 = waiting.iter().map(|entry| f64::from(counts[entry.1 as usize])).sum();
        (beyond <= MAX_SHARE_BEYOND * f64::from(counts[0])).then_some(top)
    }
}
