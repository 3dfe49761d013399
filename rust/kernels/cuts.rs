//! Picking the best of a column's candidate cuts.

use fearless_simd::{dispatch, f64x8, mask64x8, prelude::*};

use super::cpu::Cpu;
use super::ties::GainRounder;

const WIDTH: usize = 8;

/// Candidate cuts, each as the weight on its left and one number that its criterion defines.
#[derive(Default)]
pub struct Cuts {
    pairs: Vec<[f64; 2]>,
    len: usize,
}

impl Cuts {
    /// Sets the number of cuts and returns their `[left weight, value]` pairs to be filled.
    #[inline]
    pub fn resize(&mut self, len: usize) -> &mut [[f64; 2]] {
        self.len = len;
        if self.pairs.len() < len + WIDTH {
            self.pairs.resize(len + WIDTH, [0.0; 2]);
        }
        // Padding has no weight on its left, so it is never picked.
        self.pairs[len..len + WIDTH].fill([0.0; 2]);
        &mut self.pairs[..len]
    }

    /// Rules out the cut at `position`.
    #[inline]
    pub fn forbid(&mut self, position: usize) {
        self.pairs[position] = [0.0; 2];
    }
}

/// How a criterion turns the pairs in [`Cuts`] into gains.
pub trait Gain {
    /// The weight of the whole node.
    fn weight(&self) -> f64;

    /// The node's impurity times its weight, which no gain exceeds.
    fn impurity(&self) -> f64;

    /// The gains of eight cuts, from the weights of their sides and their values. A cut that the
    /// criterion forbids gains minus infinity.
    fn gains<S: Simd>(&self, left: f64x8<S>, right: f64x8<S>, value: f64x8<S>) -> f64x8<S>;
}

/// The fall in squared error of eight cuts, per unit of the node's weight. `left` and `right` are
/// the weights of their sides. `excess` is the left side's weighted sum of labels, less what that
/// would be at the node's mean.
#[inline(always)]
pub fn squared_error_gains<S: Simd>(left: f64x8<S>, right: f64x8<S>, excess: f64x8<S>) -> f64x8<S> {
    excess * excess / (left * right)
}

/// Which of eight cuts leave at least `min_weight` on each side.
#[inline(always)]
pub(super) fn leaves_enough_weight<S: Simd>(
    left: f64x8<S>,
    right: f64x8<S>,
    min_weight: f64,
) -> mask64x8<S> {
    left.min(right).simd_ge(min_weight)
}

/// The best of some cuts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cut {
    /// Its position among them.
    pub position: usize,
    /// Its rounded gain.
    pub gain: f64,
    /// The weight on its left.
    pub left_weight: f64,
}

impl Cpu {
    /// The first cut of highest gain, if that is above `to_beat`. Each side must weigh at least
    /// `min_weight`, which must be above 0.
    #[inline]
    pub fn best_cut(
        self,
        cuts: &Cuts,
        gain: &impl Gain,
        min_weight: f64,
        to_beat: f64,
    ) -> Option<Cut> {
        dispatch!(self.0, simd => best_cut(simd, cuts, gain, min_weight, to_beat))
    }
}

#[inline(always)]
fn best_cut<S: Simd>(
    simd: S,
    cuts: &Cuts,
    gain: &impl Gain,
    min_weight: f64,
    to_beat: f64,
) -> Option<Cut> {
    let total = f64x8::splat(simd, gain.weight());
    let GainRounder(rounder) = GainRounder::for_impurity(gain.impurity());
    let forbidden = f64x8::splat(simd, f64::NEG_INFINITY);
    let mut positions = f64x8::from_fn(simd, |lane| lane as f64);
    let (mut best, mut best_positions) = (forbidden, positions);
    for pairs in cuts.pairs[..cuts.len.next_multiple_of(WIDTH)].as_chunks::<WIDTH>().0 {
        let (first, second) = pairs.as_flattened().split_at(WIDTH);
        let (left, value) =
            f64x8::from_slice(simd, first).deinterleave(f64x8::from_slice(simd, second));
        let right = total - left;
        let allowed = leaves_enough_weight(left, right, min_weight);
        let scores = allowed.select(gain.gains(left, right, value) + rounder, forbidden);
        best_positions = scores.simd_gt(best).select(positions, best_positions);
        best = best.max(scores);
        positions += WIDTH as f64;
    }
    let score = best.reduce_max();
    let gain = score - rounder;
    if gain > to_beat {
        let position = best.simd_eq(score).select(best_positions, positions).reduce_min() as usize;
        Some(Cut { position, gain, left_weight: cuts.pairs[position][0] })
    } else {
        None
    }
}
