//! Seeded random numbers whose streams never change between versions or platforms.

use rand_xoshiro::rand_core::{Rng as Generator, SeedableRng};
use rand_xoshiro::{SplitMix64, Xoshiro256PlusPlus};

/// What a stream of random numbers is used for. Because they are separate, a bootstrap sample can
/// be drawn again without growing its tree again.
#[derive(Clone, Copy)]
pub enum Stream {
    /// Drawing a tree's rows.
    Rows = 0,
    /// Drawing a tree's features and thresholds.
    Splits = 1,
    /// Shuffling a column to measure its importance.
    Shuffles = 2,
}

/// One stream of random numbers.
#[derive(Clone)]
pub struct Rng<G = Xoshiro256PlusPlus>(G);

/// A stream that costs nothing to start, so that each node can have its own.
pub type NodeRng = Rng<SplitMix64>;

impl NodeRng {
    /// The stream of a node with this seed.
    #[inline]
    pub fn of_node(seed: u64) -> Self {
        Self(SplitMix64::seed_from_u64(seed))
    }
}

impl Rng {
    /// One of the streams for one tree of the model with the given seed.
    pub fn new(seed: u64, tree: usize, stream: Stream) -> Self {
        let mix = |value| SplitMix64::seed_from_u64(value).next_u64();
        let tree_seed = mix(mix(seed).wrapping_add(tree as u64));
        Self(Xoshiro256PlusPlus::seed_from_u64(tree_seed ^ stream as u64))
    }
}

impl<G: Generator> Rng<G> {
    /// 64 random bits.
    #[inline]
    pub fn bits(&mut self) -> u64 {
        self.0.next_u64()
    }

    /// A uniform integer in `0..bound`, with a bias below `bound / 2^64`.
    #[inline]
    pub fn below(&mut self, bound: usize) -> usize {
        ((u128::from(self.0.next_u64()) * bound as u128) >> 64) as usize
    }

    /// A uniform number in `[0, 1)`.
    #[inline]
    pub fn unit(&mut self) -> f64 {
        (self.0.next_u64() >> 11) as f64 / (1u64 << 53) as f64
    }

    /// One step of a shuffle: swaps a random item of `items[position..]` into `position`.
    #[inline]
    pub fn draw<T: Copy>(&mut self, items: &mut [T], position: usize) -> T {
        items.swap(position, position + self.below(items.len() - position));
        items[position]
    }

    /// Drops all but `count` random items. If that is all of them, nothing is drawn.
    pub fn keep<T: Copy>(&mut self, items: &mut Vec<T>, count: usize) {
        if count < items.len() {
            self.choose(items, count);
            items.truncate(count);
        }
    }

    /// Moves `count` random items to the front, and returns them.
    pub fn choose<'a, T: Copy>(&mut self, items: &'a mut [T], count: usize) -> &'a [T] {
        for position in 0..count {
            self.draw(items, position);
        }
        &items[..count]
    }
}
