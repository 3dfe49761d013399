//! Rounding gains before they are compared.
//!
//! Two cuts that are equally good in exact arithmetic can differ in their last bits, because their
//! sums were added in different orders. Rounding makes them equal again, so that the stated rule
//! for ties picks the winner, and not the noise.

use super::math::power_of_two_up_to;

/// Rounds the gains of one node to about `2^-32` of its impurity, which bounds their errors.
///
/// It holds a large power of two. Adding that to a gain pushes the noisy bits out of the sum, and
/// taking it off again is exact, so a loop may compare the sums and take it off only at the end.
#[derive(Clone, Copy)]
pub struct GainRounder(pub(super) f64);

impl GainRounder {
    /// For a node of this weighted impurity.
    #[inline(always)]
    pub fn for_impurity(impurity: f64) -> Self {
        Self(power_of_two_up_to(impurity) * f64::from(1 << 20))
    }

    /// The rounded gain.
    #[inline(always)]
    pub fn round(self, gain: f64) -> f64 {
        (gain + self.0) - self.0
    }
}

/// Rounds a gain to 32 bits of its own size. That suits boosting, where sums are exact integers and
/// only the formula of the gain adds noise.
#[inline]
pub fn round_newton_gain(gain: f64) -> f64 {
    const NOISE: u64 = (1 << 20) - 1;
    f64::from_bits((gain.to_bits() + NOISE / 2) & !NOISE)
}
