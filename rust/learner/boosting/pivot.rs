//! Taking a large common part out of the labels, so that scores keep their precision.
//!
//! Beside labels near 1e15, a small leaf value would be lost when it is added to a score. The fit
//! therefore works on the labels less a pivot, and adds that back to the base score at the end.

use crate::data::{NumericLabels, Targets};

/// Below this ratio of the labels' size to their spread, no bits that matter are lost.
const FAR: f64 = 1e6;

/// A label near the middle if all lie far from zero, or else 0. Subtracting it is exact.
pub(super) fn pivot_of(targets: &Targets) -> f64 {
    let NumericLabels(labels) = targets.labels_as();
    let mut sample = Vec::from_iter(labels.iter().copied().step_by(labels.len().div_ceil(1000)));
    sample.sort_unstable_by(f64::total_cmp);
    let [low, middle, high] = [1, 2, 3].map(|quarter| sample[quarter * sample.len() / 4]);
    if middle.abs() > FAR * (high - low) && middle.abs() > FAR { middle } else { 0.0 }
}

pub(super) fn subtract_pivot(targets: &mut Targets, pivot: f64) {
    if pivot != 0.0 {
        targets.labels =
            std::sync::Arc::new(NumericLabels(shifted_by(targets.labels.to_numbers(), -pivot)));
    }
}

pub(super) fn shifted_by(mut numbers: Vec<f64>, shift: f64) -> Vec<f64> {
    numbers.iter_mut().for_each(|number| *number += shift);
    numbers
}
