//! The rows that a booster is given.

use crate::data::{Table, Targets};
use crate::objective::Objective;
use crate::util::error::{Result, ensure};

/// Rows to learn from or to validate on.
pub struct Dataset<'a, 'cells> {
    /// The features.
    pub table: &'a Table<'cells>,
    /// The labels and weights.
    pub targets: Targets,
    /// A known part of each row's score.
    pub offsets: Option<Vec<f64>>,
}

impl Dataset<'_, '_> {
    /// Checks the rows, and returns the number of scores that each has under the objective.
    pub(super) fn check(&self, objective: &dyn Objective) -> Result<usize> {
        let n_rows = self.table.n_rows();
        ensure!(n_rows > 0, "a fit needs at least one row");
        ensure!(
            self.offsets.as_ref().is_none_or(|all| all.len() == n_rows),
            "each row needs an offset"
        );
        self.targets.validate(n_rows)?;
        objective.n_scores(&self.targets)
    }
}
