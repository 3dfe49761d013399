//! The losses of one number that metrics, criteria and objectives share.

/// The squared error of one prediction.
#[inline(always)]
pub fn squared_error(label: f64, prediction: f64) -> f64 {
    (label - prediction) * (label - prediction)
}

/// The Poisson deviance of one prediction. `log_ratio` is `ln(label / mean)`, which each caller has
/// a cheaper way to. It must be finite even where the label is 0.
#[inline(always)]
pub fn poisson_deviance(label: f64, mean: f64, log_ratio: f64) -> f64 {
    2.0 * (label * log_ratio - label + mean)
}
