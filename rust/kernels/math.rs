//! Arithmetic without branches or library calls, which vectorises and is the same everywhere.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

/// Adding this to a number below `2^51` rounds it to an integer, which is then in the sum's low
/// bits.
pub(super) const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;

/// `e^x` to a few units in the last place. It is 0 below -708, and stops growing at 709.
#[inline(always)]
pub fn exp(x: f64) -> f64 {
    // The high part has so few bits that its multiples are exact.
    const LN_2_HIGH: f64 = f64::from_bits(LN_2.to_bits() & !0xFFFF_FFFF);
    const LN_2_LOW: f64 = (LN_2 - LN_2_HIGH) + 2.319_046_813_846_299_6e-17;
    const TAYLOR: [f64; 13] = {
        let (mut terms, mut power) = ([1.0; 13], 1);
        while power < terms.len() {
            terms[power] = terms[power - 1] / power as f64;
            power += 1;
        }
        terms
    };

    let capped = if x > 709.0 { 709.0 } else { x };
    let shifted = capped * LOG2_E + ROUNDER;
    let twos = shifted - ROUNDER;
    let rest = (capped - twos * LN_2_HIGH) - twos * LN_2_LOW;
    let power_of_two = f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52);
    let result = polynomial(&TAYLOR, rest) * power_of_two;
    if x < -708.0 { 0.0 } else { result }
}

/// The natural logarithm of a positive number, to a few units in the last place. At 0 it is -709.
#[inline(always)]
pub fn ln(x: f64) -> f64 {
    const INVERSE_ODDS: [f64; 10] = {
        let (mut terms, mut index) = ([0.0; 10], 0);
        while index < terms.len() {
            terms[index] = 2.0 / (2 * index + 1) as f64;
            index += 1;
        }
        terms
    };

    // x = 2^twos × mantissa, with the mantissa between √½ and √2.
    let twos = x.to_bits().wrapping_sub(FRAC_1_SQRT_2.to_bits()).cast_signed() >> 52;
    let mantissa = f64::from_bits(x.to_bits().wrapping_sub((twos << 52).cast_unsigned()));
    let twos = f64::from_bits(ROUNDER.to_bits().wrapping_add_signed(twos)) - ROUNDER;
    let tanh = (mantissa - 1.0) / (mantissa + 1.0);
    twos * LN_2 + tanh * polynomial(&INVERSE_ODDS, tanh * tanh)
}

/// Horner's rule, with the even and the odd powers in separate chains, which the processor can run
/// side by side.
#[inline(always)]
fn polynomial<const N: usize>(coefficients: &[f64; N], x: f64) -> f64 {
    let square = x * x;
    let mut chains = [0.0; 2];
    for power in (0..N).rev() {
        let chain = &mut chains[power % 2];
        *chain =
            if power + 2 < N { *chain * square + coefficients[power] } else { coefficients[power] };
    }
    chains[0] + x * chains[1]
}

/// The sums of `terms(item, weight)`, added in an order that no instruction set changes.
#[inline(always)]
pub fn lane_sums<T: Copy, const N: usize>(
    items: &[T],
    weights: Option<&[f64]>,
    terms: impl Fn(T, f64) -> [f64; N],
) -> [f64; N] {
    const LANES: usize = 8;

    let mut sums = [[0.0; LANES]; N];
    let (whole, tail) = items.as_chunks::<LANES>();
    for (index, items) in whole.iter().enumerate() {
        let weights = weights.map_or([1.0; LANES], |weights| weights.as_chunks().0[index]);
        for lane in 0..LANES {
            let terms = terms(items[lane], weights[lane]);
            (0..N).for_each(|part| sums[part][lane] += terms[part]);
        }
    }
    let mut totals: [f64; N] = sums.map(|lanes| lanes.iter().sum());
    for (index, &item) in (whole.len() * LANES..).zip(tail) {
        let terms = terms(item, weights.map_or(1.0, |weights| weights[index]));
        (0..N).for_each(|part| totals[part] += terms[part]);
    }
    totals
}

/// The weighted sum of `values`, by [`lane_sums`].
#[inline(always)]
pub fn weighted_sum(values: &[f64], weights: Option<&[f64]>) -> f64 {
    lane_sums(values, weights, |value, weight| [value * weight])[0]
}

/// The sums of two short arrays, part by part.
#[inline(always)]
pub fn add_parts<const N: usize>(a: [f64; N], b: [f64; N]) -> [f64; N] {
    std::array::from_fn(|part| a[part] + b[part])
}

/// The highest power of two that is at most a positive `x`, or 0 if `x` is subnormal.
#[inline(always)]
pub fn power_of_two_up_to(x: f64) -> f64 {
    const EXPONENT_BITS: u64 = 0x7FF << 52;
    f64::from_bits(x.to_bits() & EXPONENT_BITS)
}
