//! The sizes of some gradients and Hessians.

use fearless_simd::{dispatch, f64x8, prelude::*};

use super::cpu::Cpu;

const LANES: usize = 8;

impl Cpu {
    /// The weighted sums of the gradients' absolute values and of the Hessians, added in the same
    /// order on every instruction set.
    pub fn magnitudes(self, pairs: &[[f64; 2]], weights: Option<&[f64]>) -> [f64; 2] {
        dispatch!(self.0, simd => magnitudes(simd, pairs, weights))
    }
}

#[inline(always)]
fn magnitudes<S: Simd>(simd: S, pairs: &[[f64; 2]], weights: Option<&[f64]>) -> [f64; 2] {
    let (whole, tail) = pairs.as_chunks::<LANES>();
    let (mut last, mut last_weights) = ([[[0.0; 2]; LANES]], [1.0; LANES]);
    last[0][..tail.len()].copy_from_slice(tail);
    if let Some(weights) = weights {
        last_weights[..tail.len()].copy_from_slice(&weights[whole.len() * LANES..]);
    }
    let mut sums = [f64x8::splat(simd, 0.0); 2];
    for (vectors, weights) in [(whole, weights), (&last, Some(&last_weights))] {
        for (index, pairs) in vectors.iter().enumerate() {
            let (first, second) = pairs.as_flattened().split_at(LANES);
            let (gradient, hessian) =
                f64x8::from_slice(simd, first).deinterleave(f64x8::from_slice(simd, second));
            let weight = weights.map_or(&[1.0; LANES], |weights| &weights.as_chunks().0[index]);
            let weight = f64x8::load_array_ref(simd, weight);
            sums[0] += weight * gradient.abs();
            sums[1] += weight * hessian;
        }
    }
    sums.map(|lanes| lanes.to_array().iter().sum())
}
