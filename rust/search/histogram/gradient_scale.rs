//! Quantizing gradients and Hessians: choosing their units, and rounding each row to integers.

use crate::kernels::{GradHess, power_of_two_up_to};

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
pub struct GradientScale {
    /// Units in a gradient of 1.
    pub(super) gradient: f64,
    /// Units in a Hessian of 1. It is a power of two, so that whole weights stay exact.
    pub(super) hessian: f64,
    pub(super) count_bits: u32,
}

/// What [`GradientScale::quantize`] reports of some rows.
#[derive(Clone, Copy, Default)]
pub struct Quantized<S> {
    /// Their sum.
    pub total: S,
    /// How many have a gradient that rounds to nearly nothing, although their loss is not flat.
    pub n_lost: usize,
}

impl GradientScale {
    /// The finest units in which no sum of the `n_rows` can overflow.
    ///
    /// They follow the sum of the magnitudes, not the largest, which an outlier would set.
    pub fn new<S: GradHess>(magnitudes: &[Magnitudes], n_rows: usize) -> Self {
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

    /// Quantizes some rows into `gradients`.
    ///
    /// Every row gets at least one unit of Hessian, so a bin is empty only if it has no rows.
    /// Weights that `are_repeats` multiply after rounding, which equals repeating the rows exactly.
    #[inline(always)]
    pub fn quantize<S: GradHess>(
        self,
        derivatives: &[[f64; 2]],
        weights: Option<&[f64]>,
        are_repeats: bool,
        gradients: &mut [S],
    ) -> Quantized<S> {
        let (mut total, mut n_lost) = (S::default(), 0);
        let rows = gradients.iter_mut().zip(derivatives);
        if let Some(weights) = weights {
            for ((item, &pair), &weight) in rows.zip(weights) {
                let factors = if are_repeats { [1.0, weight] } else { [weight, 1.0] };
                let (sums, is_lost) = self.quantize_row(pair, factors);
                (*item, total, n_lost) = (sums, total + sums, n_lost + usize::from(is_lost));
            }
        } else {
            for (item, &pair) in rows {
                let (sums, is_lost) = self.quantize_row(pair, [1.0; 2]);
                (*item, total, n_lost) = (sums, total + sums, n_lost + usize::from(is_lost));
            }
        }
        Quantized { total, n_lost }
    }

    /// The row's sums, and whether its gradient is lost. One factor applies before rounding, and
    /// the other after.
    #[inline(always)]
    fn quantize_row<S: GradHess>(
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
