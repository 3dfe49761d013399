//! The log loss, for the metric and for the objectives that minimise it.

use crate::kernels::{ln, weighted_sum};

/// The weighted sum of minus the logarithms of `probabilities`, which it overwrites. They are the
/// probabilities of the rows' true classes.
#[inline(always)]
pub fn total_log_loss(mut probabilities: &mut [f64], weights: Option<&[f64]>) -> f64 {
    // Without weights, rows are multiplied together before the logarithm, which is the slow step.
    // Four halvings make products of up to 16 rows, and those cannot underflow.
    const HALVINGS: usize = 4;

    for p in probabilities.iter_mut() {
        // scikit-learn's floor, which keeps one confident mistake from making the loss infinite.
        *p = if *p > f64::EPSILON { *p } else { f64::EPSILON };
    }
    for _ in 0..if weights.is_none() { HALVINGS } else { 0 } {
        let (kept, folded) = probabilities.split_at_mut(probabilities.len().div_ceil(2));
        kept.iter_mut().zip(folded).for_each(|(product, p)| *product *= *p);
        probabilities = kept;
    }
    for p in probabilities.iter_mut() {
        *p = 0.0 - ln(*p);
    }
    weighted_sum(probabilities, weights)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_the_capped_sum_of_its_rows() {
        for n_rows in 1..70 {
            let rows = Vec::from_iter(
                (0..n_rows).map(|row| if row < 40 { 0.0 } else { 1.0 / row as f64 }),
            );
            let expected: f64 = rows.iter().map(|p| -p.max(f64::EPSILON).ln()).sum();
            for weights in [None, Some(&[1.0; 70][..n_rows])] {
                let found = total_log_loss(&mut rows.clone(), weights);
                assert!((found / expected - 1.0).abs() < 1e-14);
            }
        }
    }
}
