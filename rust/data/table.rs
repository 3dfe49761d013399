//! A borrowed view of the caller's columns.

use std::ops::Range;

use ndarray::{ArrayView1, s};
use serde::{Deserialize, Serialize};

use super::Key;
use crate::error::{Result, ensure};
use crate::limits::MAX_FEATURES;

/// How a feature is split.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FeatureKind {
    /// By a threshold. NaN is missing.
    Ordered,
    /// By subsets of this many levels. Cells hold level indices; any other value is missing.
    Factor(u32),
}

/// One column, at any stride. Everything reads it through [`Table::read_keys`], which is the
/// only code that another storage, such as a sparse one, would have to extend.
#[derive(Clone, Copy)]
#[expect(missing_docs, reason = "the variants are their element types")]
pub enum Column<'a> {
    F64(ArrayView1<'a, f64>),
    F32(ArrayView1<'a, f32>),
    I64(ArrayView1<'a, i64>),
    I32(ArrayView1<'a, i32>),
    U8(ArrayView1<'a, u8>),
}

macro_rules! with_cells {
    ($column:expr, $cells:ident => $body:expr) => {
        match $column {
            Column::F64($cells) => $body,
            Column::F32($cells) => $body,
            Column::I64($cells) => $body,
            Column::I32($cells) => $body,
            Column::U8($cells) => $body,
        }
    };
}

/// Columns of equal length, each with its kind.
pub struct Table<'a> {
    columns: Vec<Column<'a>>,
    kinds: &'a [FeatureKind],
    n_rows: usize,
}

impl<'a> Table<'a> {
    /// Checks that there is one kind per column and that the lengths agree.
    pub fn new(columns: Vec<Column<'a>>, kinds: &'a [FeatureKind]) -> Result<Self> {
        let n_columns = columns.len();
        ensure!(
            (1..=MAX_FEATURES).contains(&n_columns),
            "a table needs from 1 to {MAX_FEATURES} columns, not {n_columns}"
        );
        ensure!(n_columns == kinds.len(), "expected {} columns, not {n_columns}", kinds.len());
        let length = |column: &Column| with_cells!(column, cells => cells.len());
        let n_rows = length(&columns[0]);
        ensure!(columns.iter().all(|column| length(column) == n_rows), "columns differ in length");
        Ok(Self { columns, kinds, n_rows })
    }

    /// The number of rows.
    pub fn n_rows(&self) -> usize {
        self.n_rows
    }

    /// The kind of each column.
    pub fn kinds(&self) -> &'a [FeatureKind] {
        self.kinds
    }

    /// Writes the keys of one column's `rows` to `keys`.
    #[inline]
    #[allow(clippy::unnecessary_cast, reason = "one body serves every element type")]
    pub fn read_keys<'k>(
        &self,
        feature: usize,
        rows: Range<usize>,
        keys: impl Iterator<Item = &'k mut Key>,
    ) {
        with_cells!(&self.columns[feature], cells => {
            let cells = cells.slice(s![rows]);
            let pairs = keys.zip((0..cells.len()).map(|row| cells[row] as f64));
            match self.kinds[feature] {
                FeatureKind::Ordered => pairs.for_each(|(key, cell)| *key = Key::of_number(cell)),
                FeatureKind::Factor(n) => pairs.for_each(|(key, cell)| *key = Key::of_level(cell, n)),
            }
        });
    }
}
