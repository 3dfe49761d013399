//! A tree and its leaves as they are stored.

use serde::{Deserialize, Serialize};

use super::require;
use crate::data::FeatureKind;
use crate::error::Result;
use crate::limits::MAX_ROWS;
use crate::tree::{ClassLeaves, Leaves, MeanLeaf, Test, Tree, TreeBuilder};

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
    test: StoredTest,
}

#[derive(Serialize, Deserialize)]
enum StoredTest {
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
            test: match tree.test(node) {
                Test::Threshold { threshold, missing_goes_right: false } => {
                    StoredTest::MissingLeft(Real::new(threshold))
                }
                Test::Threshold { threshold, .. } => StoredTest::MissingRight(Real::new(threshold)),
                Test::Levels(levels) => StoredTest::Levels(levels),
            },
        });
        Self(splits.collect())
    }

    pub fn restore(self, kinds: &[FeatureKind]) -> Result<Tree> {
        require(self.0.len() < MAX_ROWS, "a tree's size")?;
        let mut builder = TreeBuilder::default();
        for StoredSplit { age, feature, test } in self.0 {
            let threshold = |threshold: Real, missing_goes_right| Test::Threshold {
                threshold: threshold.get(),
                missing_goes_right,
            };
            let test = match test {
                StoredTest::MissingLeft(real) => threshold(real, false),
                StoredTest::MissingRight(real) => threshold(real, true),
                StoredTest::Levels(levels) => Test::Levels(levels),
            };
            let suits_feature = match (&test, kinds.get(feature as usize)) {
                (Test::Threshold { threshold, .. }, Some(FeatureKind::Ordered)) => {
                    !threshold.is_nan()
                }
                (Test::Levels(levels), Some(FeatureKind::Factor(n_levels))) => {
                    levels.is_sorted_by(|a, b| a < b)
                        && levels.last().is_some_and(|key| key <= n_levels)
                }
                _ => false,
            };
            require(suits_feature, "a split")?;
            let nodes = builder.tree().nodes();
            require(
                nodes.iter().nth_back(age as usize).is_some_and(|n| n.is_leaf()),
                "a tree's shape",
            )?;
            builder.split(nodes.len() as u32 - 1 - age, feature, &test);
        }
        Ok(builder.finish())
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
            Leaves::Steps(_) => unreachable!("only a booster has steps"),
        })
    }

    pub fn restore(self, n_leaves: usize, n_classes: Option<usize>) -> Result<Leaves> {
        require(self.0.len() == n_leaves, "a tree's number of leaves")?;
        let Some(n_classes) = n_classes else {
            return self.0.into_iter().map(restore_mean).collect::<Result<_>>().map(Leaves::Means);
        };
        let mut leaves = ClassLeaves::with_capacity(n_leaves);
        for (leaf, stored) in self.0.into_iter().enumerate() {
            match stored {
                StoredLeaf::PureClass(count, class) => {
                    leaves.push(count, [(class, count.into())].into_iter());
                }
                StoredLeaf::Classes(count, entries) => {
                    leaves.push(count, entries.into_iter().map(|(class, w)| (class, w.get())));
                }
                _ => require(false, "a leaf's kind")?,
            }
            let (classes, weights) = leaves.entries(leaf);
            let is_sound = classes.is_sorted_by(|a, b| a < b)
                && classes.last().is_some_and(|&class| usize::from(class) < n_classes)
                && weights.iter().all(|&weight| is_weight(weight));
            require(is_sound, "a leaf")?;
        }
        Ok(Leaves::Classes(leaves))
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
        _ => (0, [f64::NAN; 3]),
    };
    require(is_weight(weight) && mean.is_finite() && squared_error >= 0.0, "a leaf")?;
    Ok(MeanLeaf { count, weight, mean, squared_error })
}

pub(super) fn is_weight(weight: f64) -> bool {
    weight > 0.0 && weight.is_finite()
}
