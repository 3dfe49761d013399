//! The size of residual at which a robust loss turns from quadratic to linear.

use super::contract::AllScores;
use super::residuals::{Residual, check_quantile, weighted_quantiles};
use crate::util::error::Result;

/// A quantile of the sizes of the training residuals, as in Friedman's M-regression. So the loss
/// suits `y` in any units, and stays robust as the residuals shrink.
pub(super) struct HuberDelta {
    quantile: f64,
    /// As of the last round. The derivatives use it.
    pub current: f64,
    /// As of the start. The reported loss uses it, so that rounds can be compared.
    pub initial: f64,
}

impl HuberDelta {
    pub fn new(quantile: f64) -> Result<Self> {
        check_quantile(quantile)?;
        Ok(Self { quantile, current: 0.0, initial: 0.0 })
    }

    /// Residuals of exactly 0 are left out. If most rows had them, the delta would be 0, and the
    /// other rows would have no gradient.
    pub fn update(
        &mut self,
        AllScores { labels, weights, scores, all_reduce }: AllScores,
    ) -> Result<()> {
        let size = |(row, (label, score)): (usize, (&f64, f64))| Residual {
            value: (label - score).abs(),
            weight: weights.map_or(1.0, |weights| weights[row]),
        };
        let mut sizes = Vec::with_capacity(labels.len());
        sizes.extend(
            labels.iter().zip(scores).enumerate().map(size).filter(|size| size.value > 0.0),
        );
        self.current = weighted_quantiles(&mut [sizes], self.quantile, all_reduce)?[0];
        if self.initial == 0.0 {
            self.initial = self.current;
        }
        Ok(())
    }
}
