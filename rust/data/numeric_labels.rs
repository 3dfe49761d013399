//! The labels of a regression.

use std::sync::Arc;

use super::fingerprint::stable_hash;
use super::targets::{Labels, largest_magnitude, select};
use crate::util::error::{Result, ensure};
use crate::util::limits::TARGET_SCALE;

/// A number for each row.
pub struct NumericLabels(pub Vec<f64>);

impl Labels for NumericLabels {
    fn n_rows(&self) -> usize {
        self.0.len()
    }

    fn n_outputs(&self) -> usize {
        1
    }

    fn validate(&self) -> Result<()> {
        ensure!(self.0.iter().all(|number| number.is_finite()), "y must be finite");
        let scale = largest_magnitude(&self.0);
        ensure!(
            scale == 0.0 || TARGET_SCALE.contains(&scale),
            "the largest size of y is {scale:e}; rescale y to within {TARGET_SCALE:?}"
        );
        Ok(())
    }

    fn select(&self, rows: &[u32]) -> Arc<dyn Labels> {
        Arc::new(Self(select(&self.0, rows)))
    }

    fn fingerprint(&self) -> u64 {
        stable_hash(&self.0, f64::to_bits)
    }

    fn to_numbers(&self) -> Vec<f64> {
        self.0.clone()
    }
}
