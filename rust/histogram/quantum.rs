//! Turning gradients and Hessians into integers.

use crate::kernels::{Sums, power_of_two_up_to};

/// Weighted sums over the rows of one score's derivatives.
#[derive(Clone, Copy, Default)]
pub struct Magnitudes {
    /// Of the gradients' absolute values.
    pub gradient: f64,
    /// Of the Hessians.
    pub hessian: f64,
}

/// The units of one tree's fixed-point sums.
#[derive(Clone, Copy)]
pub struct Quantum {
    /// Units in a gradient of 1.
    pub(super) gradient: f64,
    /// Units in a Hessian of 1. It is a power of two, so that whole weights stay exact.
    pub(super) hessian: f64,
    pub(super) count_bits: u32,
}

impl Quantum {
    /// The finest units in which no sum of the `n_rows` can overflow.
    ///
    /// They follow the sum of the magnitudes, not the largest, which an outlier would set.
    pub fn new<S: Sums>(magnitudes: &[Magnitudes], n_rows: usize) -> Self {
        const NEGLIGIBLE: f64 = 1e-140;

        let count_bits = n_rows.bit_width();
        let units = |bits: u32, part: fn(&Magnitudes) -> f64| {
            (1u64 << bits) as f64 / magnitudes.iter().map(part).fold(NEGLIGIBLE, f64::max)
        };
        let hessian = units(S::hessian_bits(count_bits), |sums| sums.hessian);
        Self {
            gradient: units(S::GRADIENT_BITS, |sums| sums.gradient),
            hessian: power_of_two_up_to(hessian),
            count_bits,
        }
    }

    /// Converts rows. Returns their sum, and the number that lose nearly all of their gradient
    /// although the loss is still curved there.
    ///
    /// Every row gets at least one unit of Hessian, so a bin is empty only if it has no rows.
    /// Weights that `are_repeats` multiply after rounding, and so equal repeated rows exactly.
    #[inline(always)]
    pub fn convert<S: Sums>(
        self,
        derivatives: &[[f64; 2]],
        (weights, are_repeats): (Option<&[f64]>, bool),
        items: &mut [S],
    ) -> (S, usize) {
        let (mut total, mut n_lost) = (S::default(), 0);
        let rows = items.iter_mut().zip(derivatives);
        if let Some(weights) = weights {
            for ((item, &pair), &weight) in rows.zip(weights) {
                let factors = if are_repeats { [1.0, weight] } else { [weight, 1.0] };
                let (sums, is_lost) = self.convert_row(pair, factors);
                (*item, total, n_lost) = (sums, total + sums, n_lost + usize::from(is_lost));
            }
        } else {
            for (item, &pair) in rows {
                let (sums, is_lost) = self.convert_row(pair, [1.0; 2]);
                (*item, total, n_lost) = (sums, total + sums, n_lost + usize::from(is_lost));
            }
        }
        (total, n_lost)
    }

    /// The factors apply before and after rounding.
    #[inline(always)]
    fn convert_row<S: Sums>(
        self,
        [gradient, hessian]: [f64; 2],
        [before, after]: [f64; 2],
    ) -> (S, bool) {
        const FEW_UNITS: f64 = 4.0;
        const FLAT: f64 = 1e-3;

        let is_curved = hessian > FLAT;
        let gradient = S::round(gradient * self.gradient * before);
        let hessian = S::round(hessian * self.hessian * before);
        let hessian = if hessian < 1.0 { 1.0 } else { hessian };
        let sums = S::of_row(gradient * after, hessian * after, self.count_bits);
        (sums, is_curved & (gradient.abs() < FEW_UNITS))
    }
}
