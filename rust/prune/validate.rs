//! The loss on held-out rows of every subtree at once.

use super::Pruning;
use crate::data::{Labels, Target};

impl Pruning<'_> {
    /// For each of the descending `cps`, the weighted sums of the rows' losses and of their
    /// squares. `leaf_ids` says where each row ends in the whole tree.
    pub fn held_out_losses(&self, leaf_ids: &[i64], target: &Target, cps: &[f64]) -> Vec<[f64; 2]> {
        let parents = self.member.tree.parents();
        let decided: Vec<usize> = match target.labels {
            Labels::Classes { .. } => {
                (0..parents.len()).map(|id| self.regrets.least(self.stats.value.of(id)).0).collect()
            }
            Labels::Numbers(_) => Vec::new(),
        };
        let loss = |row: usize, id: usize| match &target.labels {
            Labels::Classes { classes, .. } => self.regrets.of(classes[row].into(), decided[id]),
            Labels::Numbers(numbers) => (numbers[row] - self.stats.mean(id)).powi(2),
        };

        // What each node's rows would lose if it were a leaf.
        let mut by_node = vec![[0.0; 2]; parents.len()];
        for (row, &leaf) in leaf_ids.iter().enumerate() {
            let parent = |&id: &usize| (id > 0).then(|| parents[id] as usize);
            for id in std::iter::successors(Some(leaf as usize), parent) {
                let (weight, loss) = (target.weight(row), loss(row, id));
                by_node[id] =
                    [by_node[id][0] + weight * loss, by_node[id][1] + weight * loss * loss];
            }
        }

        // From the first `cp` that a split survives, its children's losses replace its own.
        let mut changes = vec![[0.0; 2]; cps.len() + 1];
        for id in self.member.tree.splits_in_order().into_iter().map(|id| id as usize) {
            let left = self.member.tree.nodes()[id].left() as usize;
            let change = &mut changes[cps.partition_point(|&cp| !self.survives(id, cp))];
            for part in 0..2 {
                change[part] += by_node[left][part] + by_node[left + 1][part] - by_node[id][part];
            }
        }
        let mut sums = by_node[0];
        let apply = |change: &[f64; 2]| {
            sums = [sums[0] + change[0], sums[1] + change[1]];
            sums
        };
        changes[..cps.len()].iter().map(apply).collect()
    }
}
