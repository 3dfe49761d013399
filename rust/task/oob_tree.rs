//! A tree with the rows that its bag left out.

use std::ops::Range;
use std::sync::Arc;

use crate::tree::Member;

/// A row, and the number of the leaf that it reaches.
#[derive(Clone, Copy, Default)]
pub struct RowInLeaf {
    /// The row.
    pub row: u32,
    /// The leaf's number.
    pub leaf: u32,
}

/// A tree with its out-of-bag rows.
pub struct OobTree {
    /// The tree.
    pub member: Arc<Member>,
    /// In ascending order of the rows.
    pub rows: Vec<RowInLeaf>,
}

impl OobTree {
    /// Those within a range.
    #[inline]
    pub fn rows_within(&self, range: &Range<usize>) -> &[RowInLeaf] {
        let position = |end: usize| self.rows.partition_point(|own| (own.row as usize) < end);
        &self.rows[position(range.start)..position(range.end)]
    }
}
