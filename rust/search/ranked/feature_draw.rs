//! The order in which a node tries its features.

use crate::util::rng::NodeRng;

/// The features that a tree may use. Of two equally good ones, the first to be drawn wins.
#[derive(Clone)]
pub struct FeatureDraw {
    features: Vec<u32>,
    /// How many a node tries.
    per_split: usize,
    is_shuffled: bool,
    /// The position that each drawn feature was swapped from, so that the swaps can be undone.
    origins: Vec<u32>,
}

impl FeatureDraw {
    /// Each node draws `per_split` of the features at random.
    pub fn random(features: Vec<u32>, per_split: usize) -> Self {
        Self { features, per_split, is_shuffled: true, origins: Vec::new() }
    }

    /// Each node tries all of the features, in this order.
    pub(super) fn in_order(features: &[u32]) -> Self {
        Self { is_shuffled: false, ..Self::random(features.to_vec(), features.len()) }
    }

    /// How many more features the node has to try. Once it has tried its share that is 0, or 1 for
    /// as long as it `draws_on` and any are left.
    #[inline]
    pub(super) fn n_due(&self, draws_on: bool) -> usize {
        let n_drawn = self.origins.len();
        self.per_split
            .saturating_sub(n_drawn)
            .max(usize::from(draws_on & (n_drawn < self.features.len())))
    }

    /// One more feature, which must be due.
    #[inline]
    pub(super) fn next_one(&mut self, rng: &mut NodeRng) -> u32 {
        let position = self.origins.len();
        let skip = if self.is_shuffled { rng.below(self.features.len() - position) } else { 0 };
        let feature = self.features[position + skip];
        self.features.swap(position, position + skip);
        self.origins.push((position + skip) as u32);
        feature
    }

    /// The next `count` features, which must be due.
    #[inline]
    pub(super) fn next(&mut self, count: usize, rng: &mut NodeRng) -> &[u32] {
        let start = self.origins.len();
        (0..count).for_each(|_| _ = self.next_one(rng));
        &self.features[start..start + count]
    }

    /// Puts all features back, so that no node's draws depend on those of another.
    #[inline]
    pub(super) fn restart(&mut self) {
        while let Some(origin) = self.origins.pop() {
            self.features.swap(self.origins.len(), origin as usize);
        }
    }
}
