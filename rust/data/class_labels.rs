//! The labels of a classification.

use std::sync::Arc;

use super::fingerprint::stable_hash;
use super::targets::{Labels, Targets, select};
use crate::util::error::{Result, ensure};
use crate::util::limits::MAX_CLASSES;

/// A class for each row.
pub struct ClassLabels {
    /// Each row's class, below `n_classes`.
    pub classes: Vec<u16>,
    /// The number of classes, some of which may have no row.
    pub n_classes: usize,
}

impl ClassLabels {
    /// The total weight of each class, where `targets` has these labels.
    pub fn class_weights(&self, targets: &Targets) -> Vec<f64> {
        let mut totals = vec![0.0; self.n_classes];
        for (row, &class) in self.classes.iter().enumerate() {
            totals[usize::from(class)] += targets.weight(row);
        }
        totals
    }
}

impl Labels for ClassLabels {
    fn n_rows(&self) -> usize {
        self.classes.len()
    }

    fn n_outputs(&self) -> usize {
        self.n_classes
    }

    fn validate(&self) -> Result<()> {
        let n_classes = self.n_classes;
        ensure!(n_classes <= MAX_CLASSES, "y has more than {MAX_CLASSES} classes");
        let in_range = self.classes.iter().all(|&class| usize::from(class) < n_classes);
        ensure!(in_range, "y has a class outside 0..{n_classes}");
        Ok(())
    }

    fn select(&self, rows: &[u32]) -> Arc<dyn Labels> {
        Arc::new(Self { classes: select(&self.classes, rows), n_classes: self.n_classes })
    }

    fn fingerprint(&self) -> u64 {
        stable_hash(&self.classes, u64::from)
    }

    fn to_numbers(&self) -> Vec<f64> {
        self.classes.iter().map(|&class| class.into()).collect()
    }
}
