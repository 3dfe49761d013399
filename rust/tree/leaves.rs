//! The three ways in which a tree stores its leaves.

use std::ops::Range;

use super::class_leaves::ClassLeaves;
use super::mean_leaves::MeanLeaves;
use super::structure::Tree;
use super::vector_leaves::VectorLeaves;
use crate::kernels::warm;

/// A tree's leaves, by leaf number. Inner nodes store nothing: their statistics are derived.
///
/// Vectors can hold any model. The other two are compact forms for forests, which have millions of
/// leaves.
#[derive(Clone)]
pub enum Leaves {
    /// The weight of each class.
    Classes(ClassLeaves),
    /// A mean, with the spread around it.
    Means(MeanLeaves),
    /// Values to add to some of the outputs, as in gradient boosting.
    Vectors(VectorLeaves),
}

impl Leaves {
    /// The leaves of a tree that is known to hold class weights.
    #[inline]
    pub fn as_classes(&self) -> &ClassLeaves {
        let Self::Classes(leaves) = self else { panic!("the leaves hold no classes") };
        leaves
    }

    /// The leaves of a tree that is known to hold means.
    #[inline]
    pub fn as_means(&self) -> &MeanLeaves {
        let Self::Means(leaves) = self else { panic!("the leaves hold no means") };
        leaves
    }

    /// The leaves of a tree that is known to hold vectors.
    #[inline]
    pub fn as_vectors(&self) -> &VectorLeaves {
        let Self::Vectors(leaves) = self else { panic!("the leaves hold no vectors") };
        leaves
    }

    /// The training rows in each leaf. A row that was drawn twice counts twice.
    #[inline]
    pub fn counts(&self) -> &[u32] {
        match self {
            Self::Means(leaves) => leaves.counts(),
            Self::Classes(leaves) => leaves.counts(),
            Self::Vectors(leaves) => &leaves.counts,
        }
    }

    /// Which of an ensemble's `n_outputs` the leaves add to.
    pub fn outputs(&self, n_outputs: usize) -> Range<usize> {
        match self {
            Self::Vectors(leaves) => leaves.outputs.clone(),
            Self::Classes(_) | Self::Means(_) => 0..n_outputs,
        }
    }

    /// Whether these are sound leaves for `tree`, in an ensemble of `n_outputs`.
    pub fn are_valid(&self, tree: &Tree, n_outputs: usize) -> bool {
        self.counts().len() == tree.n_leaves()
            && match self {
                Self::Means(leaves) => n_outputs == 1 && leaves.are_valid(),
                Self::Classes(leaves) => leaves.are_valid(n_outputs),
                Self::Vectors(leaves) => leaves.are_valid(n_outputs),
            }
    }

    /// Prepares the cache for `n_rows` calls of [`Leaves::add_prediction`].
    pub fn warm(&self, n_rows: usize) {
        match self {
            Self::Means(leaves) => warm(leaves.means(), n_rows),
            Self::Classes(leaves) => warm(leaves.sole_classes(), n_rows),
            Self::Vectors(leaves) => warm(&leaves.values, n_rows),
        }
    }

    /// Adds a leaf's mean, class shares or values to `sums`, which has a place for each output.
    #[inline]
    pub fn add_prediction(&self, leaf: usize, sums: &mut [f64]) {
        match self {
            Self::Means(leaves) => sums[0] += leaves.means()[leaf],
            Self::Classes(leaves) => leaves.add_shares(leaf, sums),
            Self::Vectors(leaves) => {
                let sums = &mut sums[leaves.outputs.clone()];
                sums.iter_mut().zip(leaves.of(leaf)).for_each(|(sum, value)| *sum += value);
            }
        }
    }
}
