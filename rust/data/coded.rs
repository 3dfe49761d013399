//! Columns coded as small integers that keep the order of their cells.

use rayon::prelude::*;

use super::ranks::rank;
use super::{FeatureKind, Key, Table};
use crate::error::{Result, ensure};
use crate::kernels::{CodeRange, Cpu, Lanes, RowSet};
use crate::limits::MAX_ROWS;
use crate::parallel::Control;

/// A column's stored codes, in the narrowest integer that holds them.
#[expect(missing_docs, reason = "the variants are their element types")]
pub enum Codes {
    U8(Vec<u8>),
    U16(Vec<u16>),
    U32(Vec<u32>),
}

/// Evaluates `$body` with `$slice` bound to the stored codes, compiled once per width.
macro_rules! with_codes {
    ($codes:expr, $slice:ident => $body:expr) => {
        match $codes {
            $crate::data::Codes::U8($slice) => $body,
            $crate::data::Codes::U16($slice) => $body,
            $crate::data::Codes::U32($slice) => $body,
        }
    };
}
pub(crate) use with_codes;

/// A column in which code 0 means missing and the other codes count its distinct keys upwards.
pub struct CodedColumn {
    /// How the column is split.
    pub kind: FeatureKind,
    /// Each row's code less `offset`.
    pub stored: Codes,
    /// 1 if no cell is missing, so that 256 distinct values still fit in a byte; otherwise 0.
    pub offset: u32,
    /// The key of each code.
    pub keys: Vec<Key>,
}

impl CodedColumn {
    fn new(kind: FeatureKind, cells: &[Key]) -> Self {
        let (ranks, mut keys) = rank(cells);
        let stored = match keys.len() {
            ..=0x100 => Codes::U8(ranks.iter().map(|&rank| rank as u8).collect()),
            0x101..=0x1_0000 => Codes::U16(ranks.iter().map(|&rank| rank as u16).collect()),
            _ => Codes::U32(ranks),
        };
        let is_complete = keys[0] != Key::MISSING;
        if is_complete {
            keys.insert(0, Key::MISSING);
        }
        Self { kind, stored, offset: is_complete.into(), keys }
    }

    /// The number of distinct values, missing aside.
    #[inline]
    pub fn n_values(&self) -> usize {
        self.keys.len() - 1
    }

    /// Collects the codes of `rows`.
    #[inline]
    pub fn gather(&self, cpu: Cpu, rows: &RowSet, codes: &mut Lanes) -> CodeRange {
        with_codes!(&self.stored, stored => cpu.gather(stored, self.offset, rows, codes))
    }
}

/// A training table, coded once for all trees.
pub struct CodedTable {
    /// The columns, in the table's order.
    pub columns: Vec<CodedColumn>,
    /// The number of rows, at least 1.
    pub n_rows: usize,
}

impl CodedTable {
    /// Codes the columns of `table` in parallel.
    pub fn new(table: &Table, control: &Control) -> Result<Self> {
        let n_rows = table.n_rows();
        ensure!(
            (1..=MAX_ROWS).contains(&n_rows),
            "a fit needs from 1 to {MAX_ROWS} rows, not {n_rows}"
        );
        let code = |cells: &mut Vec<Key>, (feature, &kind)| {
            control.check()?;
            table.read_keys(feature, 0..n_rows, cells.iter_mut());
            Ok(CodedColumn::new(kind, cells))
        };
        let kinds = table.kinds().par_iter().enumerate();
        let columns = kinds.map_init(|| vec![Key::MISSING; n_rows], code).collect::<Result<_>>()?;
        Ok(Self { columns, n_rows })
    }
}
