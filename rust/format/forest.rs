//! The sections of a forest.

use std::io::Write;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::sections::{Section, SectionWriter, Tag, decode};
use super::settings::StoredSettings;
use super::training::{StoredLeafRows, StoredOutOfBag, StoredTarget, StoredTraining};
use super::tree::{StoredLeaves, StoredTree};
use super::{FOREST, TREE, damage, require};
use crate::data::FeatureKind;
use crate::error::Result;
use crate::forest::{CalibrationRows, FeatureGains, Forest, Samples, Settings, Training};
use crate::limits::{MAX_CLASSES, MAX_TREES};
use crate::model::Member;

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
pub(super) const SECTIONS: &[Tag] = &[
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
    n_classes: Option<usize>,
    settings: StoredSettings,
}

#[derive(Serialize, Deserialize)]
pub(super) struct StoredMember {
    tree: StoredTree,
    leaves: StoredLeaves,
    vote_weight: f64,
}

pub(super) fn write(
    file: &mut SectionWriter<impl Write>,
    forest: &Forest,
    compact: bool,
) -> Result<()> {
    let settings = forest.settings().into();
    file.add(FOREST, &StoredForest { n_classes: forest.n_classes, settings })?;
    for member in forest.trees().members() {
        let (tree, leaves) = (StoredTree::new(&member.tree), StoredLeaves::new(&member.leaves));
        file.add(TREE, &StoredMember { tree, leaves, vote_weight: member.say })?;
    }
    forest.oob_gains.iter().try_for_each(|gains| file.add(OOB_GAINS, gains))?;
    match &forest.training {
        Some(training) if !compact => write_training(file, training),
        _ => Ok(()),
    }
}

fn write_training(file: &mut SectionWriter<impl Write>, training: &Training) -> Result<()> {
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
            leaves.iter().try_for_each(|of_tree| file.add(CALIBRATION_LEAVES, of_tree))?;
        }
    }
    if let Some(Samples { target, by_tree }) = &training.samples {
        file.add(LEAF_LABELS, &StoredTarget::from(target))?;
        by_tree.iter().try_for_each(|rows| file.add(LEAF_ROWS, &StoredLeafRows::from(&**rows)))?;
    }
    Ok(())
}

/// A forest whose sections are still arriving.
pub(super) struct ForestReader {
    kinds: Vec<FeatureKind>,
    n_classes: Option<usize>,
    settings: Settings,
    members: Vec<Arc<Member>>,
    oob_gains: Vec<FeatureGains>,
    pub training: Option<Training>,
}

impl ForestReader {
    pub fn new(kinds: Vec<FeatureKind>, stored: StoredForest) -> Result<Self> {
        let (n_classes, settings) = (stored.n_classes, Settings::from(stored.settings));
        require(n_classes.is_none_or(|n| (1..=MAX_CLASSES).contains(&n)), "its classes")?;
        require(settings.validate(kinds.len(), n_classes).is_ok(), "its settings")?;
        let (members, oob_gains) = (Vec::new(), Vec::new());
        Ok(Self { kinds, n_classes, settings, members, oob_gains, training: None })
    }

    /// Takes one of [`SECTIONS`].
    pub fn add(&mut self, Section { tag, payload }: Section) -> Result<()> {
        match tag {
            TREE => self.add_tree(decode(&payload)?)?,
            OOB_GAINS => self.oob_gains.push(decode(&payload)?),
            TRAINING => self.training = Some(decode::<StoredTraining>(&payload)?.into()),
            _ => add_to_training(earlier(&mut self.training)?, tag, &payload)?,
        }
        Ok(())
    }

    pub fn add_tree(&mut self, stored: StoredMember) -> Result<()> {
        let tree = stored.tree.restore(&self.kinds)?;
        let leaves = stored.leaves.restore(tree.n_leaves(), self.n_classes)?;
        require(stored.vote_weight >= 0.0 && stored.vote_weight.is_finite(), "a tree's weight")?;
        let width = self.n_classes.unwrap_or(0);
        let mut member = Member::new(tree, leaves, width, &self.settings.member_decision);
        member.say = stored.vote_weight;
        self.members.push(Arc::new(member));
        Ok(())
    }

    pub fn finish(self) -> Result<Forest> {
        let Self { kinds, n_classes, settings, members, oob_gains, training } = self;
        require((1..=MAX_TREES).contains(&members.len()), "its number of trees")?;
        let mut features = oob_gains.iter().flatten().map(|&(feature, _)| feature as usize);
        let gains_fit = [0, members.len()].contains(&oob_gains.len())
            && features.all(|feature| feature < kinds.len());
        require(gains_fit, "its out-of-bag importance")?;
        let training_fits = training.as_ref().is_none_or(|own| own.fits(n_classes, &members));
        require(training_fits, "its record of the training rows")?;
        let mut forest = Forest::new(&kinds, n_classes, settings, members);
        (forest.oob_gains, forest.training) = (oob_gains, training);
        Ok(forest)
    }
}

fn add_to_training(training: &mut Training, tag: Tag, payload: &[u8]) -> Result<()> {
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
            earlier(&mut earlier(&mut training.oob)?.calibration)?.leaves.push(decode(payload)?);
        }
        LEAF_LABELS => {
            let target = decode::<StoredTarget>(payload)?.into();
            training.samples = Some(Samples { target, by_tree: Vec::new() });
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
