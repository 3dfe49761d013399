//! The migration from format version 1, whose values follow one another without tags or lengths.
//!
//! Each value is encoded as the stored type that it is read into here. If one of those types ever
//! changes, move its present definition into this file.

use std::io::Read;
use std::sync::Arc;

use super::booster::BoosterReader;
use super::faults::damage;
use super::faults::fault;
use super::forest::ForestReader;
use super::sections::{SectionReader, decode};
use super::settings::read_features;
use super::training::{StoredLeafRows, StoredOutOfBag, StoredTarget, StoredTraining};
use crate::data::FeatureKind;
use crate::learner::boosting::Booster;
use crate::learner::forest::{Forest, LeafSamples, TrainingState};
use crate::learner::model::Model;
use crate::util::error::Result;

/// The model and its metadata.
pub(super) fn read_version_1(file: &mut SectionReader<impl Read>) -> Result<(Model, String)> {
    let metadata = String::from_utf8(bytes(file)?).map_err(fault)?;
    let kind_of_model: u32 = file.value()?;
    let kinds = read_features(file.value()?);
    let model = match kind_of_model {
        0 => Model::Forest(forest(file, kinds)?),
        1 => Model::Booster(booster(file, kinds)?),
        _ => return Err(damage("its kind of model")),
    };
    Ok((model, metadata))
}

fn forest(file: &mut SectionReader<impl Read>, kinds: Vec<FeatureKind>) -> Result<Forest> {
    let mut reader = ForestReader::new(kinds, file.value()?)?;
    for _ in 0..file.value::<usize>()? {
        reader.add_tree(decode(&bytes(file)?)?)?;
    }
    let has_training: bool = file.value()?;
    reader.training = has_training.then(|| training(file)).transpose()?;
    reader.finish()
}

fn training(file: &mut SectionReader<impl Read>) -> Result<TrainingState> {
    let mut training = TrainingState::from(file.value::<StoredTraining>()?);
    training.oob = file.value::<Option<StoredOutOfBag>>()?.map(Into::into);
    let samples: Option<(StoredTarget, Vec<StoredLeafRows>)> = file.value()?;
    training.samples = samples.map(|(targets, by_tree)| LeafSamples {
        targets: targets.into(),
        by_tree: by_tree.into_iter().map(|rows| Arc::new(rows.into())).collect(),
    });
    Ok(training)
}

fn booster(file: &mut SectionReader<impl Read>, kinds: Vec<FeatureKind>) -> Result<Booster> {
    let mut reader = BoosterReader::new(kinds, file.value()?)?;
    for _ in 0..file.value::<usize>()? {
        reader.add_tree(file.value()?)?;
    }
    reader.finish()
}

/// A length, and then as many bytes.
fn bytes(file: &mut SectionReader<impl Read>) -> Result<Vec<u8>> {
    let length = file.value()?;
    file.bytes(length)
}
