//! Sending a block of rows through a small tree by testing every node for all of them.

use fearless_simd::{dispatch, f64x8, prelude::*, u8x64};

use super::cpu::Cpu;
use super::leaf_indices::is_among;

/// The rows in a block.
pub const BLOCK_ROWS: usize = 512;

/// One byte for each row of a block.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Bytes(pub [u8; BLOCK_ROWS]);

/// Which bytes go right.
#[derive(Clone, Copy)]
pub enum ByteCondition {
    /// Those above this.
    Above(u8),
    /// Those whose bit is set, counting from the lowest bit of the first byte.
    Among([u8; 16]),
}

/// One split of a [`ByteTree`].
#[derive(Clone, Copy)]
pub struct ByteSplit {
    /// The leaf index of the rows that it splits.
    pub leaf_index: u8,
    /// The column of bytes that it reads.
    pub column: u32,
    /// Which of those go right.
    pub condition: ByteCondition,
}

/// A tree of up to 256 leaves. All rows start with leaf index 0, and split `i` gives the index `i +
/// 1` to those that it sends right.
pub struct ByteTree {
    /// Parents come before their children.
    splits: Vec<ByteSplit>,
    /// Outputs × leaf indices.
    values: Vec<f64>,
}

impl ByteTree {
    /// The most splits.
    pub const MAX_SPLITS: usize = 255;

    /// A tree from its splits, and a matrix of outputs × leaf indices.
    pub fn new(splits: Vec<ByteSplit>, values: Vec<f64>) -> Self {
        assert!(splits.len() <= Self::MAX_SPLITS);
        Self { splits, values }
    }
}

impl Cpu {
    /// Adds the values of each row's leaf to `sums`, which has a block for each output, and writes
    /// the leaf indices to `leaves`.
    #[inline]
    pub fn add_leaf_values(
        self,
        tree: &ByteTree,
        columns: &[Bytes],
        n_rows: usize,
        sums: &mut [[f64; BLOCK_ROWS]],
        leaves: &mut Bytes,
    ) {
        dispatch!(self.0, simd => add_leaf_values(simd, tree, columns, n_rows, sums, leaves));
    }
}

#[inline(always)]
fn add_leaf_values<S: Simd>(
    simd: S,
    tree: &ByteTree,
    columns: &[Bytes],
    n_rows: usize,
    sums: &mut [[f64; BLOCK_ROWS]],
    leaves: &mut Bytes,
) {
    // Each split needs the result of the one before, so several vectors of rows go through the tree
    // side by side: as many as fill half of the registers.
    if S::u8s::LEN == 64 && n_rows > 256 {
        route::<S, 8>(simd, tree, columns, 0, leaves);
    } else if S::u8s::LEN >= 32 {
        for part in 0..n_rows.div_ceil(256) {
            route::<S, 4>(simd, tree, columns, part, leaves);
        }
    } else {
        for part in 0..n_rows.div_ceil(128) {
            route::<S, 2>(simd, tree, columns, part, leaves);
        }
    }
    for (values, sums) in tree.values.chunks_exact(tree.splits.len() + 1).zip(sums) {
        let sums = &mut sums[..n_rows.next_multiple_of(8)];
        for (ids, sums) in leaves.0.as_chunks::<8>().0.iter().zip(sums.as_chunks_mut::<8>().0) {
            // SAFETY: `route` has set these leaf indices, to at most the number of splits. `values`
            // has one more entry than that.
            let value = |lane: usize| unsafe { *values.get_unchecked(usize::from(ids[lane])) };
            (f64x8::load_array_ref(simd, sums) + f64x8::from_fn(simd, value)).store_array(sums);
        }
    }
}

#[inline(always)]
fn route<S: Simd, const VECTORS: usize>(
    simd: S,
    tree: &ByteTree,
    columns: &[Bytes],
    part: usize,
    leaves: &mut Bytes,
) {
    let mut ids = [u8x64::splat(simd, 0); VECTORS];
    let mut right = u8x64::splat(simd, 0);
    for &ByteSplit { leaf_index: id, column, condition } in &tree.splits {
        let column = &columns[column as usize].0.as_chunks::<64>().0[part * VECTORS..][..VECTORS];
        right += 1;
        match condition {
            ByteCondition::Above(threshold) => {
                for (ids, bytes) in ids.iter_mut().zip(column) {
                    let goes_right = u8x64::load_array_ref(simd, bytes).simd_gt(threshold);
                    *ids = (ids.simd_eq(id) & goes_right).select(right, *ids);
                }
            }
            ByteCondition::Among(set) => {
                for (ids, bytes) in ids.iter_mut().zip(column) {
                    let goes_right = is_among(simd, u8x64::load_array_ref(simd, bytes), set);
                    *ids = (ids.simd_eq(id) & goes_right).select(right, *ids);
                }
            }
        }
    }
    for (ids, bytes) in ids.iter().zip(&mut leaves.0.as_chunks_mut().0[part * VECTORS..]) {
        ids.store_array(bytes);
    }
}
