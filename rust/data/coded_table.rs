//! Coding a whole table, once for all the trees of a fit.

use rayon::prelude::*;

use super::bins::Binning;
use super::coded_column::CodedColumn;
use super::key::Key;
use super::table::Table;
use super::tall::bin_together;
use crate::kernels::Cpu;
use crate::util::error::{Error, Result, ensure};
use crate::util::limits::MAX_ROWS;
use crate::util::memory::ensure_room;
use crate::util::parallel::Control;

/// The keys that one thread holds while it codes a table, unless a single column has more.
const MAX_KEYS_AT_ONCE: usize = 1 << 18;
/// The rows read from one column before the next.
const RUN: usize = 256;
/// What even an empty column takes, with its small allocations. A wide sparse table has many.
const BYTES_PER_COLUMN: usize = size_of::<CodedColumn>() + 160;

/// A training table in which every column is a [`CodedColumn`].
pub struct CodedTable {
    /// The columns, in the table's order.
    pub columns: Vec<CodedColumn>,
    /// The number of rows, at least 1.
    pub n_rows: usize,
    /// The instruction set that works on it.
    pub cpu: Cpu,
}

impl CodedTable {
    /// Codes the columns of `table` in parallel, with a code for each distinct value.
    pub fn new(table: &Table, control: &Control) -> Result<Self> {
        Self::with_bins(table, None, control)
    }

    /// As [`Self::new`], but the values in one bin of `binning` share a code.
    pub fn with_bins(table: &Table, binning: Option<Binning>, control: &Control) -> Result<Self> {
        let (n_rows, cpu) = (table.n_rows(), Cpu::current()?);
        ensure!(
            (1..=MAX_ROWS).contains(&n_rows),
            "a fit needs from 1 to {MAX_ROWS} rows, not {n_rows}"
        );
        // Ranking a column takes a thread about 40 bytes a row. A stored code takes one or two.
        let workspace = 40 * n_rows * rayon::current_num_threads().min(table.kinds().len());
        let per_column = BYTES_PER_COLUMN * table.kinds().len();
        ensure_room(
            table.n_stored_cells().saturating_mul(2).saturating_add(workspace + per_column),
        )?;
        let mut columns = bin_together(table, binning, cpu, control)?;
        let mut others =
            Vec::from_iter(columns.iter_mut().enumerate().filter(|(_, column)| column.is_none()));

        // In a row-major table, adjacent columns share cache lines, so several are read together.
        let budget =
            (MAX_KEYS_AT_ONCE / n_rows).min(others.len() / (2 * rayon::current_num_threads()));
        let together = if table.is_by_rows() { budget.clamp(1, 16) } else { 1 };
        let coder = ColumnCoder { table, binning, cpu, control };
        others.par_chunks_mut(together).try_for_each_init(Vec::new, |cells, places| {
            let features = Vec::from_iter(places.iter().map(|&(feature, _)| feature));
            let coded = places.iter_mut().zip(coder.code(&features, cells)?);
            coded.for_each(|((_, place), column)| **place = Some(column));
            Ok::<_, Error>(())
        })?;
        let columns = columns.into_iter().map(|column| column.expect("all are coded")).collect();
        Ok(Self { columns, n_rows, cpu })
    }
}

struct ColumnCoder<'a, 'cells> {
    table: &'a Table<'cells>,
    binning: Option<Binning<'a>>,
    cpu: Cpu,
    control: &'a Control,
}

impl ColumnCoder<'_, '_> {
    /// Codes some dense columns, or a single sparse one. `cells` is a buffer.
    fn code(&self, features: &[usize], cells: &mut Vec<Key>) -> Result<Vec<CodedColumn>> {
        let Some(listed) = self.table.listed(features[0]) else {
            return self.code_densely(features, cells);
        };
        let mut column = CodedColumn::sparse(listed.rows, listed.keys);
        if self.binning.is_some_and(|binning| column.n_values() > binning.max_bins) {
            column.bin_like(self.code_densely(features, cells)?.remove(0));
        }
        Ok(vec![column])
    }

    fn code_densely(&self, features: &[usize], cells: &mut Vec<Key>) -> Result<Vec<CodedColumn>> {
        let (&Self { table, binning, cpu, control }, n_rows) = (self, self.table.n_rows());
        if n_rows >= 1 << 16 {
            ensure_room(48 * n_rows)?;
        }
        cells.resize(features.len() * n_rows, Key::MISSING);
        for start in (0..n_rows).step_by(RUN) {
            control.check()?;
            for (&feature, cells) in features.iter().zip(cells.chunks_mut(n_rows)) {
                table.read_keys(feature, start..n_rows.min(start + RUN), &mut cells[start..]);
            }
        }
        let code =
            |(&feature, cells)| CodedColumn::new(table.kinds()[feature], cells, binning, cpu);
        Ok(features.iter().zip(cells.chunks(n_rows)).map(code).collect())
    }
}
