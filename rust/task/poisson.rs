//! The Poisson deviance as a criterion, for counts and rates.

use crate::criterion::Deviance;
use crate::kernels::ln;
use crate::metric::poisson_deviance;
use crate::util::error::{Result, ensure};

#[derive(Default)]
pub(super) struct Poisson;

impl Deviance for Poisson {
    fn check(labels: &[f64]) -> Result<()> {
        let n_negative = labels.iter().filter(|&&label| label < 0.0).count();
        ensure!(
            n_negative == 0,
            "criterion='poisson' needs y to be 0 or more, but it is negative in {n_negative} of the \
             rows. Use another criterion, or drop those rows."
        );
        Ok(())
    }

    #[inline(always)]
    fn of(label: f64, mean: f64) -> f64 {
        // These bounds keep the logarithm finite where the label or the mean is 0, or both are.
        const LEAST: f64 = 1e-300;
        const MOST: f64 = 1e300;

        let ratio = label / mean;
        let ratio = if ratio > LEAST { ratio } else { LEAST };
        poisson_deviance(label, mean, ln(if ratio < MOST { ratio } else { MOST }))
    }

    /// A child of only zeros would predict a mean of 0, under which any count is impossible.
    #[inline(always)]
    fn allows(child_sum: f64, node_sum: f64) -> bool {
        child_sum > 1e-10 * node_sum
    }
}
