//! How much each node's gradients scatter. Only factors of many levels ask, so it is found late.

use std::sync::OnceLock;

use super::TreeProblem;
use super::newton::Newton;
use crate::error::Result;
use crate::kernels::{RowList, Sums, for_each_ahead, prefetch};
use crate::peers::{Peers, add_up};
use crate::split::Places;

/// By node id.
pub(super) struct Scatter(Vec<Node>);

#[derive(Default)]
struct Node {
    parent: usize,
    /// The sum of each output's squared gradients, and then the number of rows. As integers, a
    /// parent's less one child's are exactly the other's.
    own: OnceLock<Vec<u128>>,
    /// The same with the peers' added.
    shared: OnceLock<Vec<f64>>,
}

impl Scatter {
    pub fn new() -> Self {
        Self(vec![Node::default()])
    }

    pub fn add_children(&mut self, parent: usize) {
        self.0.extend([(); 2].map(|()| Node { parent, ..Node::default() }));
    }

    /// What one more parameter of an output gains in a leaf if it means nothing.
    pub fn noise<S: Sums>(
        &self,
        rows: (&TreeProblem<S>, &[Places]),
        (id, newton): (u32, &Newton<S>),
        output: usize,
    ) -> f64 {
        let shared = self.0[id as usize].shared.get();
        let part = |index: usize| {
            shared.map_or_else(|| self.own(rows, id)[index] as f64, |all| all[index])
        };
        let [gradient, hessian] = newton.real(newton.totals[output]);
        let squares = part(output) / rows.0.quantum.gradient / rows.0.quantum.gradient;
        (squares - gradient * gradient / part(newton.totals.len())).max(0.0) / hessian
    }

    /// Peers cannot wait until they are asked, so they add up their parts for all these leaves.
    pub fn share<S: Sums>(
        &self,
        rows: (&TreeProblem<S>, &[Places]),
        ids: &[u32],
        peers: &Peers,
    ) -> Result<()> {
        let mut all =
            Vec::from_iter(ids.iter().flat_map(|&id| self.own(rows, id)).map(|&part| part as f64));
        add_up(Some(peers), &mut all)?;
        for (&id, parts) in ids.iter().zip(all.chunks((all.len() / ids.len().max(1)).max(1))) {
            self.0[id as usize].shared.get_or_init(|| parts.to_vec());
        }
        Ok(())
    }

    fn own<S: Sums>(&self, (problem, shards): (&TreeProblem<S>, &[Places]), id: u32) -> &[u128] {
        let (node, sibling) =
            (&self.0[id as usize], if id % 2 == 1 { id + 1 } else { id.saturating_sub(1) });
        let count = |id: u32| shards.iter().map(|shard| shard.count(id)).sum::<usize>();
        node.own.get_or_init(|| match self.0[node.parent].own.get() {
            Some(parent) if count(sibling) < count(id) => parent
                .iter()
                .zip(self.own((problem, shards), sibling))
                .map(|(all, other)| all - other)
                .collect(),
            _ => add_squares(problem, shards, id),
        })
    }
}

fn add_squares<S: Sums>(problem: &TreeProblem<S>, shards: &[Places], id: u32) -> Vec<u128> {
    let TreeProblem { table, items, repeats, cpu, .. } = *problem;
    let (mut sums, mut list) = (vec![0; items.len() / table.n_rows + 1], RowList::default());
    for shard in shards {
        list.clear();
        shard.list(cpu, id, &mut list);
        let rows = || list.as_slice().iter().map(|&row| row as usize);
        let times = |row: usize| repeats.map_or(1, |repeats| repeats[row] as u64);
        for (sum, items) in sums.iter_mut().zip(items.chunks(table.n_rows)) {
            let square = |row: usize| {
                let size = items[row].gradient().unsigned_abs();
                u128::from(size)
                    * u128::from(if repeats.is_some() { size / times(row).max(1) } else { size })
            };
            let mut own = 0;
            for_each_ahead(
                list.as_slice(),
                |later| prefetch(items, later),
                |row| own += square(row),
            );
            *sum += own;
        }
        *sums.last_mut().expect("it ends with the rows") +=
            u128::from(rows().map(times).sum::<u64>());
    }
    sums
}
