//! Rough gains for all cuts of a histogram, so that only the promising ones need exact ones.

use fearless_simd::{dispatch, f32x16, prelude::*};

use super::cpu::Cpu;
use super::grad_hess::GradHess;

/// A histogram's length is a multiple of this.
pub const SCREEN_LANES: usize = 16;

/// What the cuts of one node share.
///
/// With `H` for a side's Hessian times `scale` plus `shift`, a cut's rough gain is
/// `factor × (g_left H_right - g_right H_left)² / (H_left H_right)`.
#[derive(Clone, Copy)]
#[expect(missing_docs, reason = "the formula above defines them")]
pub struct Screen<S> {
    pub total: S,
    pub scale: f32,
    pub shift: f32,
    pub factor: f32,
    /// A cut that leaves less than this on a side gains minus infinity.
    pub min_hessian: f32,
    pub count_bits: u32,
}

impl Cpu {
    /// Adds to `gains` those of the cuts that have `running[i] - minus` on their left, and returns
    /// the highest result.
    #[inline]
    pub fn add_rough_gains<S: GradHess>(
        self,
        screen: &Screen<S>,
        running: &[S],
        minus: S,
        gains: &mut [f32],
    ) -> f32 {
        dispatch!(self.0, simd => add_rough_gains(simd, screen, running, minus, gains))
    }

    /// The first position from `from` on whose gain is at least `floor`.
    #[inline]
    pub fn next_at_least(self, gains: &[f32], from: usize, floor: f32) -> Option<usize> {
        dispatch!(self.0, simd => next_at_least(simd, gains, from, floor))
    }
}

#[inline(always)]
fn next_at_least<V: Simd>(simd: V, gains: &[f32], from: usize, floor: f32) -> Option<usize> {
    let mut wanted = u64::MAX << (from % SCREEN_LANES);
    let vectors = gains.as_chunks::<SCREEN_LANES>().0.iter().enumerate();
    for (index, gains) in vectors.skip(from / SCREEN_LANES) {
        let hits = f32x16::load_array_ref(simd, gains).simd_ge(floor).to_bitmask() & wanted;
        if hits != 0 {
            return Some(index * SCREEN_LANES + hits.trailing_zeros() as usize);
        }
        wanted = u64::MAX;
    }
    None
}

#[inline(always)]
fn add_rough_gains<V: Simd, S: GradHess>(
    simd: V,
    screen: &Screen<S>,
    running: &[S],
    minus: S,
    gains: &mut [f32],
) -> f32 {
    let &Screen { total, scale, shift, factor, min_hessian, count_bits } = screen;
    let forbidden = f32x16::splat(simd, f32::NEG_INFINITY);
    let mut best = forbidden;
    for (sums, gains) in running.as_chunks().0.iter().zip(gains.as_chunks_mut::<SCREEN_LANES>().0) {
        let [left_gradient, left, right_gradient, right] =
            S::sides(simd, sums, [minus, total], count_bits);
        let allowed = left.min(right).simd_ge(min_hessian);
        let (left, right) = (left * scale + shift, right * scale + shift);
        let contrast = left_gradient * right - right_gradient * left;
        let gain = contrast * contrast * factor / (left * right);
        let sum = allowed.select(f32x16::load_array_ref(simd, gains) + gain, forbidden);
        sum.store_array(gains);
        best = best.max(sum);
    }
    best.reduce_max()
}
