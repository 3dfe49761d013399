//! A column's best cut, in the form in which it is compared with those of other columns.

use crate::data::CodedTable;
use crate::kernels::prefetch;

/// Where an ordered column is cut.
#[derive(Clone, Copy)]
pub(super) enum CutPosition {
    /// After this one of the node's own bins. The codes beside it are looked up only if it wins.
    AfterBin(u32),
    /// Between these two codes.
    Between { below: u32, above: u32 },
}

/// How a column's bins are divided between the children.
#[derive(Clone, Copy)]
pub(super) enum Division {
    /// The lower codes go left, except perhaps the missing rows.
    Ordered { position: CutPosition, missing_goes_right: bool, drawn_threshold: Option<f64> },
    /// The first `n_right` of the column's [`super::column::ColumnBins::levels`] go right.
    Levels { n_right: usize, numbering: BinNumbering },
}

/// What the bins of a factor stand for.
#[derive(Clone, Copy)]
pub(super) enum BinNumbering {
    /// They are the node's own, as in [`crate::search::NodeBins`].
    OfNode,
    /// They follow the codes, starting with code 0 at this bin.
    FromBin(u32),
}

/// A division, with what it gains.
#[derive(Clone, Copy)]
pub(super) struct ScoredDivision {
    pub gain: f64,
    pub division: Division,
}

/// The best cut of the columns searched so far.
#[derive(Clone, Copy)]
pub(super) struct SplitCandidate {
    pub feature: u32,
    pub gain: f64,
    pub division: Division,
}

impl SplitCandidate {
    /// What any real cut beats.
    pub const NONE: Self = Self {
        feature: 0,
        gain: f64::NEG_INFINITY,
        division: Division::Levels { n_right: 0, numbering: BinNumbering::OfNode },
    };

    #[inline]
    pub fn is_none(&self) -> bool {
        self.gain == f64::NEG_INFINITY
    }

    /// Prefetches the two values that its threshold will lie between.
    #[inline]
    pub fn prefetch_values(&self, table: &CodedTable) {
        if let Division::Ordered {
            position: CutPosition::Between { below, above },
            drawn_threshold: None,
            ..
        } = self.division
        {
            let keys = &table.columns[self.feature as usize].keys;
            [below, above].into_iter().for_each(|code| prefetch(keys, code as usize));
        }
    }
}
