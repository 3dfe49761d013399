//! How often two rows meet in a leaf.

use rayon::prelude::*;

use crate::data::Table;
use crate::learner::forest::Bags;
use crate::model::Ensemble;
use crate::util::error::Result;
use crate::util::memory::{ensure_room, try_buffer};
use crate::util::parallel::Control;

/// Rows × rows: the share of the trees in which both rows end in one leaf.
///
/// With the `bags` of a training table, only trees that left both rows out count. It is NaN if
/// there are none.
pub fn proximity(
    ensemble: &Ensemble,
    table: &Table,
    bags: Option<&Bags>,
    control: &Control,
) -> Result<Vec<f64>> {
    let (n_rows, n_trees) = (table.n_rows(), ensemble.members().len());
    let mut matrix: Vec<f64> = try_buffer(n_rows, n_rows)?;
    let leaves = ensemble.apply(table, 0..n_trees, control)?;

    ensure_room(size_of_val(&leaves[..]))?;
    // For each tree, the rows that count, sorted by leaf; and for each row, a bit per such tree.
    let rows_by_leaf = |tree: usize| {
        let rows = bags.map_or_else(|| (0..n_rows as u32).collect(), |bags| bags.out_of_bag(tree));
        let mut pairs = Vec::from_iter(
            rows.into_iter().map(|row| (leaves[row as usize * n_trees + tree] as u32, row)),
        );
        pairs.sort_unstable();
        pairs
    };
    let sorted: Vec<Vec<(u32, u32)>> = (0..n_trees).into_par_iter().map(rows_by_leaf).collect();
    let n_words = n_trees.div_ceil(64);
    let mut counted = vec![0u64; n_rows * n_words];
    for (tree, pairs) in sorted.iter().enumerate() {
        pairs
            .iter()
            .for_each(|&(_, row)| counted[row as usize * n_words + tree / 64] |= 1 << (tree % 64));
    }

    matrix.par_chunks_mut(n_rows.max(1)).enumerate().try_for_each(|(row, shares)| {
        control.check()?;
        let own = &counted[row * n_words..][..n_words];
        for tree in (0..n_trees).filter(|tree| own[tree / 64] >> (tree % 64) & 1 == 1) {
            let (pairs, leaf) = (&sorted[tree], leaves[row * n_trees + tree] as u32);
            let from = &pairs[pairs.partition_point(|pair| pair.0 < leaf)..];
            from.iter()
                .take_while(|pair| pair.0 == leaf)
                .for_each(|pair| shares[pair.1 as usize] += 1.0);
        }
        for (share, other) in shares.iter_mut().zip(counted.chunks(n_words)) {
            let in_common = || own.iter().zip(other).map(|(a, b)| (a & b).count_ones()).sum();
            *share /= f64::from(if bags.is_some() { in_common() } else { n_trees as u32 });
        }
        Result::Ok(())
    })?;
    Ok(matrix)
}
