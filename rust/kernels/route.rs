//! Sending a block of rows through a small tree by testing every node for all of them.

use fearless_simd::{dispatch, f64x8, prelude::*, u8x64};

use super::Cpu;
use super::marks::is_among;

/// The rows in a block.
pub const BLOCK_ROWS: usize = 512;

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

/// A tree whose leaves fit a byte. All rows start with the mark 0, and split `i` gives the mark
/// `i + 1` to those that it sends right.
pub struct ByteTree {
    /// The mark of each split's rows, its column and its test.
    splits: Vec<(u8, u32, ByteTest)>,
    /// Outputs × marks.
    values: Vec<f64>,
}

impl ByteTree {
    /// The most splits.
    pub const MAX_SPLITS: usize = 255;

    /// A tree from its splits, and a matrix of outputs × marks.
    pub fn new(splits: Vec<(u8, u32, ByteTest)>, values: Vec<f64>) -> Self {
        assert!(splits.len() <= Self::MAX_SPLITS);
        Self { splits, values }
    }
}

impl Cpu {
    /// Adds the values of each row's leaf to `sums`, which has a block for each output.
    /// `block` is the columns and the number of their rows. `leaves` gets their marks.
    #[inline]
    pub fn add_leaf_values(
        self,
        tree: &ByteTree,
        block: (&[Bytes], usize),
        (sums, leaves): (&mut [[f64; BLOCK_ROWS]], &mut Bytes),
    ) {
        dispatch!(self.0, simd => add_leaf_values(simd, tree, block, (sums, leaves)));
    }
}

#[inline(always)]
fn add_leaf_values<S: Simd>(
    simd: S,
    tree: &ByteTree,
    (columns, n_rows): (&[Bytes], usize),
    (sums, leaves): (&mut [[f64; BLOCK_ROWS]], &mut Bytes),
) {
    // A split waits for the one before, so many vectors go side by side: half of the registers.
    if S::u8s::LEN == 64 && n_rows > 256 {
        route::<S, 8>(simd, tree, (columns, 0), leaves);
    } else if S::u8s::LEN >= 32 {
        for part in 0..n_rows.div_ceil(256) {
            route::<S, 4>(simd, tree, (columns, part), leaves);
        }
    } else {
        for part in 0..n_rows.div_ceil(128) {
            route::<S, 2>(simd, tree, (columns, part), leaves);
        }
    }
    for (values, sums) in tree.values.chunks_exact(tree.splits.len() + 1).zip(sums) {
        let sums = &mut sums[..n_rows.next_multiple_of(8)];
        for (ids, sums) in leaves.0.as_chunks::<8>().0.iter().zip(sums.as_chunks_mut::<8>().0) {
            // SAFETY: `route` has set these, to no mark above the number of splits, which is below 256 by
            // `ByteTree::new`, and within `values`.
            let value = |lane: usize| unsafe { *values.get_unchecked(usize::from(ids[lane])) };
            (f64x8::load_array_ref(simd, sums) + f64x8::from_fn(simd, value)).store_array(sums);
        }
    }
}

#[inline(always)]
fn route<S: Simd, const VECTORS: usize>(
    simd: S,
    tree: &ByteTree,
    (columns, part): (&[Bytes], usize),
    leaves: &mut Bytes,
) {
    let mut ids = [u8x64::splat(simd, 0); VECTORS];
    let mut right = u8x64::splat(simd, 0);
    for &(id, column, test) in &tree.splits {
        let column = &columns[column as usize].0.as_chunks::<64>().0[part * VECTORS..][..VECTORS];
        right += 1;
        match test {
            ByteTest::Above(threshold) => {
                for (ids, bytes) in ids.iter_mut().zip(column) {
                    let goes_right = u8x64::load_array_ref(simd, bytes).simd_gt(threshold);
                    *ids = (ids.simd_eq(id) & goes_right).select(right, *ids);
                }
            }
            ByteTest::Among(set) => {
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
