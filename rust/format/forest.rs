//! The sections of a forest.

use std::io::Write;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::faults::{damage, require};
use super::sections::{Section, SectionWriter, Tag, decode};
use super::settings::StoredSettings;
use super::training::{StoredLeafRows, StoredOutOfBag, StoredTarget, StoredTraining};
use super::tree::{Real, StoredLeaves, StoredTree, TREE};
use crate::data::FeatureKind;
use crate::learner::cart::ForestSettings;
use crate::learner::forest::{Forest, LeafSamples, TrainingState};
use crate::model::EnsembleBuilder;
use crate::task::{CalibrationRows, FeatureGain, RowInLeaf};
use crate::tree::{Leaves, MeanLeaves};
use crate::util::error::Result;
use crate::util::limits::MAX_CLASSES;

pub(super) const FOREST: Tag = Tag::needed("forest");
const CRITERION: Tag = Tag::needed("criterion");
const LEAF_DEVIANCES: Tag = Tag::needed("leaf deviances");
const OOB_GAINS: Tag = Tag::optional("oob gains");
const TRAINING: Tag = Tag::needed("training");
const DRAW_RATES: Tag = Tag::needed("draw rates");
const OOB_WEIGHTS: Tag = Tag::needed("oob weights");
const OOB: Tag = Tag::needed("oob");
const CALIBRATION_ROWS: Tag = Tag::needed("calibration rows");
const CALIBRATION_LEAVES: Tag = Tag::needed("calibration leaves");
const LEAF_LABELS: Tag = Tag::needed("leaf labels");
const LEAF_ROWS: Tag = Tag::needed("leaf rows");

/// All that may follow the "forest" section.
pub(super) const FOREST_SECTIONS: &[Tag] = &[
    CRITERION,
    LEAF_DEVIANCES,
    TREE,
    OOB_GAINS,
    TRAINING,
    DRAW_RATES,
    OOB_WEIGHTS,
    OOB,
    CALIBRATION_ROWS,
    CALIBRATION_LEAVES,
    LEAF_LABELS,
    LEAF_ROWS,
];

#[derive(Serialize, Deserialize)]
pub(super) struct StoredForest {
    /// Present if the leaves hold class weights.
    n_classes: Option<usize>,
    settings: StoredSettings,
}

impl StoredForest {
    /// The criterion, unless a section names another.
    fn implied_criterion(&self) -> &'static str {
        match self.n_classes {
            Some(_) if self.settings.uses_entropy => "entropy",
            Some(_) => "gini",
            None => "squared_error",
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct StoredForestTree {
    tree: StoredTree,
    leaves: StoredLeaves,
    vote_weight: f64,
}

#[derive(Serialize, Deserialize)]
struct StoredGain {
    feature: u32,
    gain: f64,
    signed_gain: f64,
}

#[derive(Serialize, Deserialize)]
struct StoredRowInLeaf {
    row: u32,
    leaf: u32,
}

pub(super) fn write_forest(
    file: &mut SectionWriter<impl Write>,
    forest: &Forest,
    compact: bool,
) -> Result<()> {
    let (ensemble, criterion) = (forest.ensemble(), &forest.settings().task.criterion);
    let has_classes = matches!(ensemble.members()[0].leaves, Leaves::Classes(_));
    let stored = StoredForest {
        n_classes: has_classes.then(|| ensemble.n_outputs()),
        settings: forest.settings().into(),
    };
    file.add(FOREST, &stored)?;
    if criterion != stored.implied_criterion() {
        file.add(CRITERION, criterion)?;
    }
    for member in ensemble.members() {
        if let Leaves::Means(MeanLeaves { deviances, .. }) = &member.leaves
            && !deviances.is_empty()
        {
            file.add(LEAF_DEVIANCES, &Vec::from_iter(deviances.iter().copied().map(Real::new)))?;
        }
        let (tree, leaves) = (StoredTree::new(&member.tree), StoredLeaves::new(&member.leaves));
        file.add(TREE, &StoredForestTree { tree, leaves, vote_weight: member.weight })?;
    }
    for gains in forest.oob_gains() {
        let store =
            |&FeatureGain { feature, gain, signed_gain }| StoredGain { feature, gain, signed_gain };
        file.add(OOB_GAINS, &Vec::from_iter(gains.iter().map(store)))?;
    }
    forest.training.as_ref().filter(|_| !compact).map_or(Ok(()), |own| write_training(file, own))
}

fn write_training(file: &mut SectionWriter<impl Write>, training: &TrainingState) -> Result<()> {
    file.add(TRAINING, &StoredTraining::from(training))?;
    if let Some(rates) = training.sampling.as_ref().and_then(|sampling| sampling.rates.as_ref()) {
        file.add(DRAW_RATES, rates)?;
    }
    if let Some(weights) = &training.oob_weights {
        file.add(OOB_WEIGHTS, weights)?;
    }
    if let Some(oob) = &training.oob {
        file.add(OOB, &StoredOutOfBag::from(oob))?;
        if let Some(CalibrationRows { rows, weights, leaves }) = &oob.calibration {
            file.add(CALIBRATION_ROWS, &(rows, weights))?;
            for of_tree in leaves {
                let store = |&RowInLeaf { row, leaf }| StoredRowInLeaf { row, leaf };
                file.add(CALIBRATION_LEAVES, &Vec::from_iter(of_tree.iter().map(store)))?;
            }
        }
    }
    if let Some(LeafSamples { targets, by_tree }) = &training.samples {
        file.add(LEAF_LABELS, &StoredTarget::from(targets))?;
        by_tree.iter().try_for_each(|rows| file.add(LEAF_ROWS, &StoredLeafRows::from(&**rows)))?;
    }
    Ok(())
}

/// A forest whose sections are still arriving.
pub(super) struct ForestReader {
    builder: EnsembleBuilder,
    settings: ForestSettings,
    has_classes: bool,
    /// Those of the tree that comes next.
    deviances: Vec<f64>,
    oob_gains: Vec<Vec<FeatureGain>>,
    pub training: Option<TrainingState>,
}

impl ForestReader {
    pub fn new(kinds: Vec<FeatureKind>, stored: StoredForest) -> Result<Self> {
        let (n_outputs, criterion) = (stored.n_classes.unwrap_or(1), stored.implied_criterion());
        require(n_outputs <= MAX_CLASSES, "its classes")?;
        let settings = stored.settings.restore(criterion);
        let layout = settings.layout(&kinds, n_outputs);
        Ok(Self {
            builder: EnsembleBuilder::new(layout, settings.task.member_decision.clone())?,
            settings,
            has_classes: stored.n_classes.is_some(),
            deviances: Vec::new(),
            oob_gains: Vec::new(),
            training: None,
        })
    }

    /// Takes one of [`FOREST_SECTIONS`].
    pub fn add(&mut self, Section { tag, payload }: Section) -> Result<()> {
        match tag {
            CRITERION => self.settings.task.criterion = decode(&payload)?,
            LEAF_DEVIANCES => {
                self.deviances = decode::<Vec<_>>(&payload)?.into_iter().map(Real::get).collect()
            }
            TREE => self.add_tree(decode(&payload)?)?,
            OOB_GAINS => {
                let restore = |StoredGain { feature, gain, signed_gain }| FeatureGain {
                    feature,
                    gain,
                    signed_gain,
                };
                self.oob_gains.push(decode::<Vec<_>>(&payload)?.into_iter().map(restore).collect());
            }
            TRAINING => self.training = Some(decode::<StoredTraining>(&payload)?.into()),
            _ => add_to_training(earlier(&mut self.training)?, tag, &payload)?,
        }
        Ok(())
    }

    pub fn add_tree(
        &mut self,
        StoredForestTree { tree, leaves, vote_weight }: StoredForestTree,
    ) -> Result<()> {
        let leaves = if self.has_classes {
            Leaves::Classes(leaves.into_classes()?)
        } else {
            let mut means = leaves.into_means()?;
            means.deviances = std::mem::take(&mut self.deviances);
            Leaves::Means(means)
        };
        self.builder.add_tree(tree.into_splits(), leaves, vote_weight)
    }

    pub fn finish(self) -> Result<Forest> {
        let mut forest = Forest::new(self.builder.finish()?, self.settings)?;
        let (members, n_features) = (forest.ensemble().members(), forest.ensemble().kinds().len());
        let has_valid_gains = [0, members.len()].contains(&self.oob_gains.len())
            && self.oob_gains.iter().flatten().all(|own| (own.feature as usize) < n_features);
        require(has_valid_gains, "its out-of-bag importance")?;
        let has_valid_training =
            self.training.as_ref().is_none_or(|own| own.is_valid(forest.task(), members));
        require(has_valid_training, "its record of the training rows")?;
        (forest.oob_gains, forest.training) = (self.oob_gains, self.training);
        Ok(forest)
    }
}

fn add_to_training(training: &mut TrainingState, tag: Tag, payload: &[u8]) -> Result<()> {
    match tag {
        DRAW_RATES => earlier(&mut training.sampling)?.rates = Some(decode(payload)?),
        OOB_WEIGHTS => training.oob_weights = Some(decode(payload)?),
        OOB => training.oob = Some(decode::<StoredOutOfBag>(payload)?.into()),
        CALIBRATION_ROWS => {
            let (rows, weights) = decode(payload)?;
            let calibration = CalibrationRows { rows, weights, leaves: Vec::new() };
            earlier(&mut training.oob)?.calibration = Some(calibration);
        }
        CALIBRATION_LEAVES => {
            let restore = |StoredRowInLeaf { row, leaf }| RowInLeaf { row, leaf };
            let of_tree = decode::<Vec<_>>(payload)?.into_iter().map(restore).collect();
            earlier(&mut earlier(&mut training.oob)?.calibration)?.leaves.push(of_tree);
        }
        LEAF_LABELS => {
            let targets = decode::<StoredTarget>(payload)?.into();
            training.samples = Some(LeafSamples { targets, by_tree: Vec::new() });
        }
        LEAF_ROWS => {
            let rows = decode::<StoredLeafRows>(payload)?.into();
            earlier(&mut training.samples)?.by_tree.push(Arc::new(rows));
        }
        _ => unreachable!("every section is handled"),
    }
    Ok(())
}

/// What an earlier section must have set.
fn earlier<T>(part: &mut Option<T>) -> Result<&mut T> {
    part.as_mut().ok_or_else(|| damage("the order of its sections"))
}
