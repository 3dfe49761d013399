//! How much a node's gradients scatter.

use super::TreeProblem;
use super::newton::Newton;
use crate::kernels::{RowList, Sums, lane_sums};
use crate::split::Places;

/// For each output, the squares of the gradients about their mean, per unit of the node's Hessian.
/// With peers, this is the part that these `shards` add.
pub(super) fn noise<S: Sums>(
    problem: &TreeProblem<S>,
    shards: &[Places],
    (id, newton): (u32, &Newton<S>),
) -> Vec<f64> {
    let TreeProblem { table, items, repeats, cpu, .. } = *problem;
    let mut rows = RowList::default();
    shards.iter().for_each(|shard| shard.list(cpu, id, &mut rows));
    let of_output = |(items, &total): (&[S], &S)| {
        let [gradient, hessian] = newton.real(total);
        let mean = gradient / hessian;
        let square = |row: u32, _| {
            let [gradient, hessian] = newton.real(items[row as usize]);
            let square = (gradient - hessian * mean).powi(2);
            [repeats.map_or(square, |repeats| square / repeats[row as usize])]
        };
        lane_sums(rows.as_slice(), None, square)[0] / hessian
    };
    items.chunks(table.n_rows).zip(newton.totals).map(of_output).collect()
}
