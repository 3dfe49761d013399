//! The order in which a node tries its features.

use crate::rng::NodeRng;

/// The features that a tree may use. Of two equally good ones, the first to be drawn wins.
#[derive(Default)]
pub struct FeatureDraw {
    features: Vec<u32>,
    /// How many a node tries. Unless it draws once, it goes on until one offers a split.
    pub(super) per_split: usize,
    is_shuffled: bool,
    /// Where each drawn feature came from.
    origins: Vec<u32>,
}

impl FeatureDraw {
    /// Each node draws `per_split` of the features at random.
    pub fn random(features: Vec<u32>, per_split: usize) -> Self {
        Self { features, per_split, is_shuffled: true, origins: Vec::new() }
    }

    /// From now on, a node tries just these features, in this order.
    pub(super) fn fix(&mut self, features: &[u32]) {
        self.origins.clear();
        (self.per_split, self.is_shuffled) = (features.len(), false);
        features.clone_into(&mut self.features);
    }

    #[inline]
    pub(super) fn n_drawn(&self) -> usize {
        self.origins.len()
    }

    /// The next `count` features, or as many as are left.
    #[inline]
    pub(super) fn next(&mut self, count: usize, rng: &mut NodeRng) -> &[u32] {
        let n_features = self.features.len();
        let drawn = self.n_drawn()..n_features.min(self.n_drawn() + count);
        self.origins.extend(drawn.clone().map(|position| {
            let skip = if self.is_shuffled { rng.below(n_features - position) } else { 0 };
            self.features.swap(position, position + skip);
            (position + skip) as u32
        }));
        &self.features[drawn]
    }

    /// Puts all features back, so that no node's draws depend on those of another.
    #[inline]
    pub(super) fn restart(&mut self) {
        for (position, origin) in self.origins.drain(..).enumerate().rev() {
            self.features.swap(position, origin as usize);
        }
    }
}
