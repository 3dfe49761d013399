//! The nodes of a tree in one flat array.

use std::hint::select_unpredictable;

use super::node::{Cases, Node, SplitCondition};
use crate::data::Key;

/// A tree's nodes, each after its parent. Only [`TreeBuilder`] makes one, so every child id is
/// within the array and every feature is below [`Tree::n_features_needed`].
#[derive(Clone, Debug)]
pub struct Tree {
    nodes: Vec<Node>,
    level_lists: Vec<u32>,
    n_features_needed: usize,
    splits_factors: bool,
}

impl Tree {
    /// The nodes by id. The root is node 0.
    #[inline]
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// The number of leaves.
    pub fn n_leaves(&self) -> usize {
        self.nodes.len().div_ceil(2)
    }

    /// The id of each leaf, by leaf number.
    pub fn leaf_ids(&self) -> Vec<u32> {
        // A branch here would often be mispredicted, so every id is written, and the count advances
        // only for leaves.
        let (mut ids, mut n_leaves) = (vec![0; self.n_leaves() + 1], 0);
        for (id, node) in (0..).zip(&self.nodes) {
            ids[n_leaves] = id;
            n_leaves += usize::from(node.is_leaf());
        }
        ids.truncate(n_leaves);
        ids
    }

    /// The ids of the inner nodes, in the order in which they were split.
    pub fn splits_in_order(&self) -> Vec<u32> {
        // A branch here would often be mispredicted, so leaves are written too, to a spare place at
        // the end.
        let n_splits = self.nodes.len() / 2;
        let mut ids = vec![0; n_splits + 1];
        for (id, node) in (0..).zip(&self.nodes) {
            ids[select_unpredictable(node.is_leaf(), n_splits, node.left() as usize / 2)] = id;
        }
        ids.truncate(n_splits);
        ids
    }

    /// The leaf index that each node had while it was a leaf. A left child keeps its parent's, and
    /// the right child of the `i`th split gets `i + 1`. So a split changes the index of only one
    /// side's rows.
    pub fn leaf_indices(&self) -> Vec<u32> {
        let mut leaf_indices = vec![0; self.nodes.len()];
        for (id, right) in self.splits_in_order().into_iter().zip(1..) {
            (leaf_indices[2 * right - 1], leaf_indices[2 * right]) =
                (leaf_indices[id as usize], right as u32);
        }
        leaf_indices
    }

    /// The parent of each node. The root is its own.
    pub fn parents(&self) -> Vec<u32> {
        std::iter::once(0)
            .chain(self.splits_in_order().into_iter().flat_map(|id| [id; 2]))
            .collect()
    }

    /// One more than the highest feature of any node.
    pub fn n_features_needed(&self) -> usize {
        self.n_features_needed
    }

    /// Whether any node splits a factor.
    pub fn splits_factors(&self) -> bool {
        self.splits_factors
    }

    /// The condition of an inner node.
    pub fn condition(&self, node: Node) -> SplitCondition {
        node.condition(&self.level_lists)
    }

    /// See [`Node::sends_right`].
    #[inline(always)]
    pub fn sends_right<const CASES: Cases>(&self, node: Node, key: Key) -> bool {
        node.sends_right::<CASES>(key, &self.level_lists)
    }

    /// Replaces each threshold for which `moved`, given its feature too, returns another number.
    pub fn move_thresholds(&mut self, moved: impl Fn(usize, f64) -> Option<f64>) {
        for id in self.splits_in_order() {
            let node = &mut self.nodes[id as usize];
            if let Some(new) =
                node.threshold_key().and_then(|key| moved(node.feature(), key.number()))
            {
                node.set_threshold(new);
            }
        }
    }

    /// A value for each node: `of_leaf` of a leaf's number, and `merge` of a split's two children.
    pub fn merge_upwards<T: Copy + Default>(
        &self,
        of_leaf: impl Fn(usize) -> T,
        merge: impl Fn(T, T) -> T,
    ) -> Vec<T> {
        let mut values = vec![T::default(); self.nodes.len()];
        for (id, node) in self.nodes.iter().enumerate().rev() {
            let left = node.left() as usize;
            values[id] = if node.is_leaf() {
                of_leaf(node.leaf_number())
            } else {
                merge(values[left], values[left + 1])
            };
        }
        values
    }

    /// A value for each node: 0 for a leaf, and for a split `of_split` of its id and its left
    /// child's.
    pub fn map_splits(&self, of_split: impl Fn(usize, usize) -> f64) -> Vec<f64> {
        let value = |(id, node): (usize, &Node)| {
            if node.is_leaf() { 0.0 } else { of_split(id, node.left() as usize) }
        };
        self.nodes.iter().enumerate().map(value).collect()
    }

    /// The depth of each node.
    pub fn depths(&self) -> Vec<u32> {
        let mut depths = vec![0; self.nodes.len()];
        for (id, node) in self.nodes.iter().enumerate().filter(|(_, node)| !node.is_leaf()) {
            let below = depths[id] + 1;
            depths[node.left() as usize..][..2].fill(below);
        }
        depths
    }
}

/// A tree that starts as one leaf and grows by splitting leaves.
pub struct TreeBuilder(Tree);

impl Default for TreeBuilder {
    fn default() -> Self {
        Self(Tree {
            nodes: vec![Node::leaf(0, 0)],
            level_lists: Vec::new(),
            n_features_needed: 1,
            splits_factors: false,
        })
    }
}

impl TreeBuilder {
    /// The tree so far. Its leaves are not yet numbered.
    #[inline]
    pub fn tree(&self) -> &Tree {
        &self.0
    }

    /// Gives leaf `id` a condition and two new leaves, and returns it as an inner node.
    #[inline(always)]
    pub fn split(&mut self, id: u32, feature: u32, condition: &SplitCondition) -> Node {
        let tree = &mut self.0;
        let left = i32::try_from(tree.nodes.len()).expect("the row limit bounds the nodes") as u32;
        let node = Node::inner(feature, condition, left, &mut tree.level_lists);
        tree.nodes[id as usize] = node;
        tree.nodes.extend([Node::leaf(left, 0), Node::leaf(left + 1, 0)]);
        tree.n_features_needed = tree.n_features_needed.max(node.feature() + 1);
        tree.splits_factors |= matches!(condition, SplitCondition::Levels(_));
        node
    }

    /// Numbers the leaves in the order of their ids.
    pub fn finish(mut self) -> Tree {
        for (id, number) in self.0.leaf_ids().into_iter().zip(0..) {
            self.0.nodes[id as usize] = Node::leaf(id, number);
        }
        self.0.nodes.shrink_to_fit();
        self.0
    }
}
