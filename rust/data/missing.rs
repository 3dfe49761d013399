//! Which columns have missing cells.

use std::ops::Range;

use rayon::prelude::*;

use super::table::Table;

impl Table<'_> {
    /// Those of the `features` that have a missing cell. It uses threads only within a pool.
    pub fn with_missing_cells(&self, features: &[usize]) -> Vec<usize> {
        let length = self.rows_per_visit();
        let flag = |mut flags: Vec<bool>, run: usize| {
            let rows = run * length..self.n_rows().min((run + 1) * length);
            if !self.is_surely_complete(None, rows.clone()) {
                for (flag, &feature) in flags.iter_mut().zip(features) {
                    *flag = *flag || self.has_missing_cell(feature, rows.clone());
                }
            }
            flags
        };
        let (runs, unflagged) = (0..self.n_rows().div_ceil(length), || vec![false; features.len()]);
        let flags = if rayon::current_thread_index().is_some() {
            let either =
                |a: Vec<bool>, b| a.into_iter().zip(b).map(|(a, b): (_, bool)| a | b).collect();
            runs.into_par_iter().fold(unflagged, flag).reduce(unflagged, either)
        } else {
            runs.fold(unflagged(), flag)
        };
        features.iter().zip(flags).filter(|&(_, flag)| flag).map(|(&feature, _)| feature).collect()
    }

    fn has_missing_cell(&self, feature: usize, rows: Range<usize>) -> bool {
        let mut has_missing = false;
        if !self.is_surely_complete(Some(feature), rows.clone()) {
            self.visit(feature, rows, |_, cell| has_missing |= cell.is_nan());
        }
        has_missing
    }
}
