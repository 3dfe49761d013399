//! Taking a large common part out of the labels, so that scores keep their precision.

use super::{Judge, Rows};
use crate::data::Labels;

/// Below this ratio of the labels' size to their spread, no bits that matter are lost.
const FAR: f64 = 1e6;

/// A label near the middle if all lie far from zero, or else 0. Subtracting it is exact.
pub(super) fn pivot_of(labels: &Labels) -> f64 {
    let Labels::Numbers(numbers) = labels else { return 0.0 };
    let mut sample =
        Vec::from_iter(numbers.iter().copied().step_by(numbers.len().div_ceil(1000).max(1)));
    sample.sort_unstable_by(f64::total_cmp);
    let [low, middle, high] = [1, 2, 3].map(|quarter| sample[quarter * sample.len() / 4]);
    if middle.abs() > FAR * (high - low) && middle.abs() > FAR { middle } else { 0.0 }
}

impl Rows<'_, '_> {
    pub(super) fn subtract(&mut self, pivot: f64) {
        if let Labels::Numbers(numbers) = &mut self.target.labels {
            numbers.iter_mut().for_each(|number| *number -= pivot);
        }
    }
}

impl Judge {
    /// The judge for predictions that lack the pivot. The built-in ones see only residuals.
    pub(super) fn adding(self, pivot: f64) -> Self {
        let Self::Custom(score) = self else { return self };
        Self::Custom(Box::new(move |outputs| score(shifted(outputs, pivot))))
    }
}

pub(super) fn shifted(mut numbers: Vec<f64>, by: f64) -> Vec<f64> {
    numbers.iter_mut().for_each(|number| *number += by);
    numbers
}
