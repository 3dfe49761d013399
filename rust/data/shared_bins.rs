//! Coding the rows of one process in a distributed fit, with bins that all processes share.

use rayon::prelude::*;

use super::bins::Edges;
use super::coded_column::CodedColumn;
use super::coded_table::CodedTable;
use super::key::{Key, threshold_between};
use super::table::{FeatureKind, Table};
use crate::util::error::{Result, ensure};
use crate::util::memory::ensure_room;
use crate::util::parallel::Control;

impl CodedTable {
    /// Codes `table` with the bins of this table, which is the sample that all processes have. Each
    /// column gets a code for missing cells and one for each level or bin, whether or not `table`
    /// has such cells, so that histograms line up between processes.
    pub fn code_with_same_bins(&self, table: &Table, control: &Control) -> Result<Self> {
        let (n_rows, cpu) = (table.n_rows(), self.cpu);
        ensure!(
            n_rows > 0 && table.kinds().iter().eq(self.columns.iter().map(|column| &column.kind)),
            "a partition has no rows, or other columns than the sample"
        );
        ensure_room(n_rows * (2 * self.columns.len() + 16 * rayon::current_num_threads()))?;
        let code = |cells: &mut Vec<Key>, (feature, own): (usize, &CodedColumn)| {
            control.check()?;
            table.read_keys(feature, 0..n_rows, cells);
            let edges = match own.kind {
                FeatureKind::Factor(n_levels) => {
                    let (ranks, keys) =
                        (cells.iter().map(|key| key.0 as u32), (0..=n_levels.into()).map(Key));
                    let is_known = ranks.clone().all(|rank| rank <= n_levels);
                    ensure!(is_known, "a partition has a level that the sample lacks");
                    return Ok(CodedColumn::from_ranks(own.kind, ranks.collect(), keys.collect()));
                }
                FeatureKind::Ordered if own.is_binned => own.keys[1..].to_vec(),
                FeatureKind::Ordered => {
                    let between =
                        |[low, high]: &[Key; 2]| threshold_between(low.number(), high.number());
                    let inner = own.keys[1..].array_windows().map(between).chain([f64::INFINITY]);
                    inner.map(Key::of_number).collect()
                }
            };
            Ok(CodedColumn::binned(cells, Edges::new(edges, true), cpu))
        };
        let columns =
            self.columns.par_iter().enumerate().map_init(|| vec![Key::MISSING; n_rows], code);
        Ok(Self { columns: columns.collect::<Result<_>>()?, n_rows, cpu })
    }
}
