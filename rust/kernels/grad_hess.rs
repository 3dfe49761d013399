//! Gradients and Hessians quantized to integers, whose sums are exact in any order.
//!
//! That makes histograms the same on any number of threads or processes, and lets one child's
//! histogram be found exactly by subtracting the other's from the parent's.

use std::ops::{Add, Sub};

use fearless_simd::{f32x16, i32x16, prelude::*, u64x8};

use super::math::ROUNDER;

/// The gradient, the Hessian and perhaps the number of some rows, as integers.
///
/// `count_bits` is the number of bits that the count of all rows takes.
pub trait GradHess:
    Copy + Default + PartialEq + Add<Output = Self> + Sub<Output = Self> + Send + Sync
{
    /// The magnitudes of all gradients may add up to 2 to this power.
    const GRADIENT_BITS: u32;

    /// The same for Hessians.
    fn hessian_bits(count_bits: u32) -> u32;

    /// One row, from whole numbers.
    fn of_row(gradient: f64, hessian: f64, count_bits: u32) -> Self;

    /// The gradient.
    fn gradient(self) -> i64;

    /// The Hessian.
    fn hessian(self, count_bits: u32) -> i64;

    /// The number of rows, if it is kept.
    fn count(self, count_bits: u32) -> Option<u64>;

    /// The words, which add up as the sums do.
    fn words(&mut self) -> &mut [u64];

    /// For 16 cuts, the gradient and the Hessian on the left and then on the right, as 32-bit
    /// floats. `ends` holds what to subtract from `sums` to get the left side, and the total of the
    /// node.
    fn sides<V: Simd>(
        simd: V,
        sums: &[Self; 16],
        ends: [Self; 2],
        count_bits: u32,
    ) -> [f32x16<V>; 4];

    /// The nearest whole number, for magnitudes below `2^51`.
    #[inline(always)]
    fn round(number: f64) -> f64 {
        (number + ROUNDER) - ROUNDER
    }
}

#[inline(always)]
fn integer(whole: f64) -> u64 {
    (whole + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits())
}

/// A gradient and a Hessian as the halves of one word, so that one instruction adds both.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PackedGradHess(u64);

impl Add for PackedGradHess {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self(self.0.wrapping_add(other.0))
    }
}

impl Sub for PackedGradHess {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self(self.0.wrapping_sub(other.0))
    }
}

impl GradHess for PackedGradHess {
    const GRADIENT_BITS: u32 = 30;

    fn hessian_bits(_: u32) -> u32 {
        30
    }

    #[inline(always)]
    fn of_row(gradient: f64, hessian: f64, _: u32) -> Self {
        Self(integer(gradient) << 32 | integer(hessian))
    }

    #[inline(always)]
    fn gradient(self) -> i64 {
        self.0.cast_signed() >> 32
    }

    #[inline(always)]
    fn hessian(self, _: u32) -> i64 {
        (self.0 as u32).into()
    }

    #[inline(always)]
    fn count(self, _: u32) -> Option<u64> {
        None
    }

    fn words(&mut self) -> &mut [u64] {
        std::slice::from_mut(&mut self.0)
    }

    #[inline(always)]
    fn sides<V: Simd>(
        simd: V,
        sums: &[Self; 16],
        [minus, total]: [Self; 2],
        _: u32,
    ) -> [f32x16<V>; 4] {
        let first = u64x8::from_fn(simd, |lane| sums[lane].0) - minus.0;
        let second = u64x8::from_fn(simd, |lane| sums[8 + lane].0) - minus.0;
        let (hessian, gradient) =
            first.bitcast::<i32x16<V>>().deinterleave(second.bitcast::<i32x16<V>>());
        let right_gradient = i32x16::splat(simd, total.gradient() as i32) - gradient;
        let right_hessian = i32x16::splat(simd, total.hessian(0) as i32) - hessian;
        [
            gradient.to_float(),
            hessian.to_float(),
            right_gradient.to_float(),
            right_hessian.to_float(),
        ]
    }
}

/// A gradient in one word. The other has the Hessian in its high bits and the count in its low
/// ones.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(align(16))]
pub struct WideGradHess([u64; 2]);

impl Add for WideGradHess {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self([self.0[0].wrapping_add(other.0[0]), self.0[1].wrapping_add(other.0[1])])
    }
}

impl Sub for WideGradHess {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self([self.0[0].wrapping_sub(other.0[0]), self.0[1].wrapping_sub(other.0[1])])
    }
}

impl GradHess for WideGradHess {
    const GRADIENT_BITS: u32 = 50;

    fn hessian_bits(count_bits: u32) -> u32 {
        // The Hessians of 10,000 classes must still add up within a word.
        (62 - count_bits).min(48)
    }

    #[inline(always)]
    fn of_row(gradient: f64, hessian: f64, count_bits: u32) -> Self {
        Self([integer(gradient), integer(hessian) << count_bits | 1])
    }

    #[inline(always)]
    fn gradient(self) -> i64 {
        self.0[0].cast_signed()
    }

    #[inline(always)]
    fn hessian(self, count_bits: u32) -> i64 {
        (self.0[1] >> count_bits).cast_signed()
    }

    #[inline(always)]
    fn count(self, count_bits: u32) -> Option<u64> {
        Some(self.0[1] & ((1 << count_bits) - 1))
    }

    fn words(&mut self) -> &mut [u64] {
        &mut self.0
    }

    #[inline(always)]
    fn sides<V: Simd>(
        simd: V,
        sums: &[Self; 16],
        [minus, total]: [Self; 2],
        count_bits: u32,
    ) -> [f32x16<V>; 4] {
        // Only AVX-512 can convert vectors of 64-bit integers to floats. This trick with the bits
        // vectorises on every instruction set.
        let real =
            |whole: i64| f64::from_bits(ROUNDER.to_bits().wrapping_add_signed(whole)) - ROUNDER;
        let mut sides = [[0.0; 16]; 4];
        for (lane, &sum) in sums.iter().enumerate() {
            let (gradient, hessian) = ((sum - minus).gradient(), (sum - minus).hessian(count_bits));
            sides[0][lane] = real(gradient) as f32;
            sides[1][lane] = real(hessian) as f32;
            sides[2][lane] = real(total.gradient() - gradient) as f32;
            sides[3][lane] = real(total.hessian(count_bits) - hessian) as f32;
        }
        sides.map(|side| f32x16::load_array(simd, side))
    }
}
