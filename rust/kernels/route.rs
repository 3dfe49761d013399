//! Sending a block of rows through a small tree by testing every node for all of them.

use fearless_simd::{dispatch, f64x8, prelude::*, u8x16, u8x64};

use super::Cpu;

/// The rows in a block.
pub const BLOCK_ROWS: usize = 256;
/// Levels are below this, so that a set of them is one 16-byte look-up table.
pub const MAX_BYTE_LEVELS: u32 = 128;
const VECTORS: usize = BLOCK_ROWS / 64;

/// One byte for each row of a block.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Bytes(pub [u8; BLOCK_ROWS]);

/// Which bytes go right.
#[derive(Clone, Copy)]
pub enum ByteTest {
    /// Those above this.
    Above(u8),
    /// Those whose bit is set, counting from the lowest bit of the first byte.
    Among([u8; 16]),
}

/// A tree whose node ids fit a byte. Split `i` has the children `2i + 1` and `2i + 2`.
pub struct ByteTree {
    /// Each split's node id, column and test.
    splits: Vec<(u8, u32, ByteTest)>,
    /// Outputs × nodes.
    values: Vec<f64>,
}

impl ByteTree {
    /// The most splits.
    pub const MAX_SPLITS: usize = 127;

    /// A tree from its splits, and a matrix of outputs × nodes.
    pub fn new(splits: Vec<(u8, u32, ByteTest)>, values: Vec<f64>) -> Self {
        assert!(splits.len() <= Self::MAX_SPLITS);
        Self { splits, values }
    }
}

impl Cpu {
    /// Adds the values of each row's leaf to `sums`, which has a block for each output.
    #[inline]
    pub fn add_leaf_values(
        self,
        tree: &ByteTree,
        columns: &[Bytes],
        sums: &mut [[f64; BLOCK_ROWS]],
    ) {
        dispatch!(self.0, simd => add_leaf_values(simd, tree, columns, sums));
    }
}

#[inline(always)]
fn add_leaf_values<S: Simd>(
    simd: S,
    tree: &ByteTree,
    columns: &[Bytes],
    sums: &mut [[f64; BLOCK_ROWS]],
) {
    let leaves = route(simd, tree, columns);
    for (values, sums) in tree.values.chunks_exact(2 * tree.splits.len() + 1).zip(sums) {
        for (ids, sums) in leaves.0.as_chunks::<8>().0.iter().zip(sums.as_chunks_mut::<8>().0) {
            // SAFETY: `route` gives only 0 and the children of splits. The last of those is twice
            // the number of splits, which is below 256 by `ByteTree::new`, and within `values`.
            let value = |lane: usize| unsafe { *values.get_unchecked(usize::from(ids[lane])) };
            (f64x8::load_array_ref(simd, sums) + f64x8::from_fn(simd, value)).store_array(sums);
        }
    }
}

#[inline(always)]
fn route<S: Simd>(simd: S, tree: &ByteTree, columns: &[Bytes]) -> Bytes {
    let bits = u8x64::from_fn(simd, |lane| 1 << (lane % 8));
    let mut ids = [u8x64::splat(simd, 0); VECTORS];
    let mut left = u8x64::splat(simd, 1);
    for &(id, column, test) in &tree.splits {
        let (column, right) = (columns[column as usize].0.as_chunks::<64>().0, left + 1);
        match test {
            ByteTest::Above(threshold) => {
                for (ids, bytes) in ids.iter_mut().zip(column) {
                    let goes_left = u8x64::load_array_ref(simd, bytes).simd_le(threshold);
                    *ids = ids.simd_eq(id).select(goes_left.select(left, right), *ids);
                }
            }
            ByteTest::Among(set) => {
                let set = u8x64::block_splat(u8x16::load_array(simd, set));
                for (ids, bytes) in ids.iter_mut().zip(column) {
                    let bytes = u8x64::load_array_ref(simd, bytes);
                    let eight = set.swizzle_dyn_within_blocks(bytes >> 3);
                    let goes_left = (eight & bits.swizzle_dyn_within_blocks(bytes & 7)).simd_eq(0);
                    *ids = ids.simd_eq(id).select(goes_left.select(left, right), *ids);
                }
            }
        }
        left += 2;
    }
    let mut leaves = Bytes([0; BLOCK_ROWS]);
    for (ids, bytes) in ids.iter().zip(leaves.0.as_chunks_mut().0) {
        ids.store_array(bytes);
    }
    leaves
}
