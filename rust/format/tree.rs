//! A tree and its leaves as they are stored.

use serde::{Deserialize, Serialize};

use super::faults::damage;
use super::sections::Tag;
use crate::model::SplitSpec;
use crate::tree::{ClassLeaves, Leaves, MeanLeaf, MeanLeaves, SplitCondition, Tree};
use crate::util::error::Result;

pub(super) const TREE: Tag = Tag::needed("tree");

/// A float as a variable-length integer. Its bytes are reversed, so that the trailing zeros of
/// round numbers take no space.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Real(u64);

impl Real {
    pub fn new(number: f64) -> Self {
        Self(number.to_bits().swap_bytes())
    }

    pub fn get(self) -> f64 {
        f64::from_bits(self.0.swap_bytes())
    }
}

/// The splits, in the order in which they were made.
#[derive(Serialize, Deserialize)]
pub(super) struct StoredTree(Vec<StoredSplit>);

#[derive(Serialize, Deserialize)]
struct StoredSplit {
    /// How many nodes had been added since the one that was split.
    age: u32,
    feature: u32,
    condition: StoredCondition,
}

#[derive(Serialize, Deserialize)]
enum StoredCondition {
    MissingLeft(Real),
    MissingRight(Real),
    Levels(Vec<u32>),
}

impl StoredTree {
    pub fn new(tree: &Tree) -> Self {
        let inner = tree.splits_in_order().into_iter().map(|id| (id, tree.nodes()[id as usize]));
        let splits = inner.map(|(id, node)| StoredSplit {
            age: node.left() - 1 - id,
            feature: node.feature() as u32,
            condition: match tree.condition(node) {
                SplitCondition::Threshold { threshold, missing_goes_right: false } => {
                    StoredCondition::MissingLeft(Real::new(threshold))
                }
                SplitCondition::Threshold { threshold, .. } => {
                    StoredCondition::MissingRight(Real::new(threshold))
                }
                SplitCondition::Levels(levels) => StoredCondition::Levels(levels),
            },
        });
        Self(splits.collect())
    }

    /// The splits as [`crate::model::EnsembleBuilder`] takes them, which checks them.
    pub fn into_splits(self) -> impl ExactSizeIterator<Item = SplitSpec> {
        self.0.into_iter().enumerate().map(|(position, StoredSplit { age, feature, condition })| {
            let threshold = |threshold: Real, missing_goes_right| SplitCondition::Threshold {
                threshold: threshold.get(),
                missing_goes_right,
            };
            let condition = match condition {
                StoredCondition::MissingLeft(real) => threshold(real, false),
                StoredCondition::MissingRight(real) => threshold(real, true),
                StoredCondition::Levels(levels) => SplitCondition::Levels(levels),
            };
            // An age beyond the root wraps round to an id that no node has.
            SplitSpec { node: (2 * position as u32).wrapping_sub(age), feature, condition }
        })
    }
}

/// Without row weights, a leaf's weight is its count and is left out.
#[derive(Serialize, Deserialize)]
enum StoredLeaf {
    /// A count and its one class.
    PureClass(u32, u16),
    /// A count, and the weight of each class.
    Classes(u32, Vec<(u16, Real)>),
    /// A count and its one value.
    PureMean(u32, Real),
    /// A count, weight, mean and squared error.
    Mean(u32, Real, Real, Real),
}

#[derive(Serialize, Deserialize)]
pub(super) struct StoredLeaves(Vec<StoredLeaf>);

impl StoredLeaves {
    pub fn new(leaves: &Leaves) -> Self {
        Self(match leaves {
            Leaves::Means(leaves) => {
                (0..leaves.means().len()).map(|leaf| store_mean(leaves.get(leaf))).collect()
            }
            Leaves::Classes(leaves) => {
                let store = |(leaf, &count): (usize, &u32)| match leaves.entries(leaf) {
                    ([class], [weight]) if *weight == f64::from(count) => {
                        StoredLeaf::PureClass(count, *class)
                    }
                    (classes, weights) => {
                        let entries = classes.iter().zip(weights);
                        StoredLeaf::Classes(
                            count,
                            entries.map(|(&c, &w)| (c, Real::new(w))).collect(),
                        )
                    }
                };
                leaves.counts().iter().enumerate().map(store).collect()
            }
            Leaves::Vectors(_) => unreachable!("a forest has no such leaves"),
        })
    }

    pub fn into_classes(self) -> Result<ClassLeaves> {
        let mut leaves = ClassLeaves::with_capacity(self.0.len());
        for stored in self.0 {
            match stored {
                StoredLeaf::PureClass(count, class) => {
                    leaves.push(count, [(class, count.into())].into_iter())
                }
                StoredLeaf::Classes(count, entries) => {
                    leaves.push(count, entries.into_iter().map(|(class, w)| (class, w.get())));
                }
                _ => return Err(damage("a leaf's kind")),
            }
        }
        Ok(leaves)
    }

    pub fn into_means(self) -> Result<MeanLeaves> {
        self.0.into_iter().map(restore_mean).collect()
    }
}

fn store_mean(MeanLeaf { count, weight, mean, squared_error }: MeanLeaf) -> StoredLeaf {
    if weight == f64::from(count) && squared_error == 0.0 {
        StoredLeaf::PureMean(count, Real::new(mean))
    } else {
        StoredLeaf::Mean(count, Real::new(weight), Real::new(mean), Real::new(squared_error))
    }
}

fn restore_mean(stored: StoredLeaf) -> Result<MeanLeaf> {
    let (count, [weight, mean, squared_error]) = match stored {
        StoredLeaf::PureMean(count, mean) => (count, [count.into(), mean.get(), 0.0]),
        StoredLeaf::Mean(count, weight, mean, error) => {
            (count, [weight, mean, error].map(Real::get))
        }
        _ => return Err(damage("a leaf's kind")),
    };

    Ok(MeanLeaf { count, weight, mean, squared_error })
}
