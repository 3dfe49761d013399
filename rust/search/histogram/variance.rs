//! The variance of each node's gradients. Only factors of many levels need it, so it is lazy.

use std::sync::OnceLock;

use super::context::HistogramContext;
use super::newton::NewtonScorer;
use crate::kernels::{GradHess, RowList, for_each_ahead, prefetch};
use crate::search::RowPartition;
use crate::util::all_reduce::{AllReduce, sum_over_processes};
use crate::util::error::Result;

/// By node id.
pub(super) struct GradientVariance(Vec<NodeSquares>);

#[derive(Default)]
struct NodeSquares {
    parent: usize,
    /// The sum of each output's squared gradients, and then the number of rows. They are integers,
    /// so one child's can be found exactly from its parent's and its sibling's.
    own: OnceLock<Vec<u128>>,
    /// The same over all processes.
    shared: OnceLock<Vec<f64>>,
}

impl GradientVariance {
    pub fn new() -> Self {
        Self(vec![NodeSquares::default()])
    }

    pub fn add_children(&mut self, parent: usize) {
        self.0.extend([(); 2].map(|()| NodeSquares { parent, ..NodeSquares::default() }));
    }

    /// What a split of a leaf gains by chance in one output, for each degree of freedom.
    pub fn noise<S: GradHess>(
        &self,
        context: &HistogramContext<S>,
        shards: &[RowPartition],
        id: u32,
        newton: &NewtonScorer<S>,
        output: usize,
    ) -> f64 {
        let shared = self.0[id as usize].shared.get();
        let part = |index: usize| {
            shared.map_or_else(|| self.own(context, shards, id)[index] as f64, |all| all[index])
        };
        let [gradient, hessian] = newton.real(newton.totals[output]);
        let squares = part(output) / context.scale.gradient / context.scale.gradient;
        (squares - gradient * gradient / part(newton.totals.len())).max(0.0) / hessian
    }

    /// In a distributed fit every process must take part in each exchange, so these sums cannot be
    /// lazy. They are added up for all of these leaves at once.
    pub fn share<S: GradHess>(
        &self,
        context: &HistogramContext<S>,
        shards: &[RowPartition],
        ids: &[u32],
        all_reduce: &AllReduce,
    ) -> Result<()> {
        let mut all = Vec::from_iter(
            ids.iter().flat_map(|&id| self.own(context, shards, id)).map(|&part| part as f64),
        );
        sum_over_processes(Some(all_reduce), &mut all)?;
        for (&id, parts) in ids.iter().zip(all.chunks((all.len() / ids.len().max(1)).max(1))) {
            self.0[id as usize].shared.get_or_init(|| parts.to_vec());
        }
        Ok(())
    }

    fn own<S: GradHess>(
        &self,
        context: &HistogramContext<S>,
        shards: &[RowPartition],
        id: u32,
    ) -> &[u128] {
        let (node, sibling) =
            (&self.0[id as usize], if id % 2 == 1 { id + 1 } else { id.saturating_sub(1) });
        let count = |id: u32| shards.iter().map(|shard| shard.count(id)).sum::<usize>();
        node.own.get_or_init(|| match self.0[node.parent].own.get() {
            Some(parent) if count(sibling) < count(id) => parent
                .iter()
                .zip(self.own(context, shards, sibling))
                .map(|(all, other)| all - other)
                .collect(),
            _ => add_squares(context, shards, id),
        })
    }
}

fn add_squares<S: GradHess>(
    context: &HistogramContext<S>,
    shards: &[RowPartition],
    id: u32,
) -> Vec<u128> {
    let HistogramContext { table, gradients, repeats, cpu, .. } = *context;
    let (mut sums, mut list) = (vec![0; gradients.len() / table.n_rows + 1], RowList::default());
    for shard in shards {
        list.clear();
        shard.list(cpu, id, &mut list);
        let rows = || list.as_slice().iter().map(|&row| row as usize);
        let times = |row: usize| repeats.map_or(1, |repeats| repeats[row] as u64);
        for (sum, gradients) in sums.iter_mut().zip(gradients.chunks(table.n_rows)) {
            let square = |row: usize| {
                let size = gradients[row].gradient().unsigned_abs();
                u128::from(size)
                    * u128::from(if repeats.is_some() { size / times(row).max(1) } else { size })
            };
            let mut own = 0;
            for_each_ahead(
                list.as_slice(),
                |later| prefetch(gradients, later),
                |row| own += square(row),
            );
            *sum += own;
        }
        *sums.last_mut().expect("it ends with the rows") +=
            u128::from(rows().map(times).sum::<u64>());
    }
    sums
}
