//! The top of a tree, within which most rows reach their leaves.

use std::collections::BinaryHeap;

use crate::kernels::ByteTree;
use crate::tree::Member;

/// If more of the training rows than this go on below the subtree, compiling it saves too little.
const MAX_SHARE_BEYOND: f64 = 0.35;

/// The splits that the most training rows pass, as many as a [`ByteTree`] holds.
pub(super) struct HotSubtree {
    /// Parents come before their children.
    pub splits: Vec<HotSplit>,
    /// By leaf index of the subtree: the node of the whole tree that its rows have reached.
    pub ends: Vec<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct HotSplit {
    pub id: u32,
    /// The leaf index that its rows have before it is made.
    pub leaf_index: u8,
}

impl HotSubtree {
    /// `None` if too many rows go on below it.
    pub fn of(Member { tree, leaves, .. }: &Member) -> Option<Self> {
        let counts = tree.merge_upwards(|leaf| leaves.counts()[leaf] as f32, |a, b| a + b);
        // Floats from zero up are in the order of their bits, which a heap can compare.
        let by_count = |id: u32, leaf_index: u8| {
            let is_split = !tree.nodes()[id as usize].is_leaf();
            is_split.then_some((counts[id as usize].to_bits(), HotSplit { id, leaf_index }))
        };
        let mut hot = Self { splits: Vec::new(), ends: vec![0] };
        let mut waiting = BinaryHeap::from_iter(by_count(0, 0));
        while hot.splits.len() < ByteTree::MAX_SPLITS
            && let Some((_, split)) = waiting.pop()
        {
            let left = tree.nodes()[split.id as usize].left();
            hot.splits.push(split);
            hot.ends[usize::from(split.leaf_index)] = left;
            hot.ends.push(left + 1);
            waiting.extend(by_count(left, split.leaf_index));
            waiting.extend(by_count(left + 1, hot.splits.len() as u8));
        }
        let beyond: f64 =
            waiting.iter().map(|(_, split)| f64::from(counts[split.id as usize])).sum();
        (beyond <= MAX_SHARE_BEYOND * f64::from(counts[0])).then_some(hot)
    }
}
