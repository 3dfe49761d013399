//! The model file, as `docs/file-format.md` describes it.
//!
//! The checksum only catches accidents, so reading trusts nothing: it checks every index, and
//! rebuilds trees through the same builder that grows them.

mod booster;
mod forest;
mod sections;
mod settings;
mod training;
mod tree;
mod version_1;

use std::io::{Read, Write};

use booster::BoosterReader;
use forest::ForestReader;
use sections::{Section, SectionReader, SectionWriter, Tag, decode};
use settings::{read_features, write_features};

use crate::boost::Booster;
use crate::error::{Error, Result};
use crate::forest::Forest;
use crate::model::Trees;

/// The version written. A new section is an addition to it; a changed one needs a new version.
pub const VERSION: u32 = 2;

const METADATA: Tag = Tag::needed("metadata");
const FEATURES: Tag = Tag::needed("features");
const FOREST: Tag = Tag::needed("forest");
const BOOSTER: Tag = Tag::needed("booster");
const TREE: Tag = Tag::needed("tree");

/// Any fitted model.
#[expect(clippy::large_enum_variant, reason = "there is one per estimator")]
pub enum Model {
    /// A single tree, a bagged ensemble or AdaBoost.
    Forest(Forest),
    /// Gradient boosting.
    Booster(Booster),
}

impl Model {
    /// Its trees.
    pub fn trees(&self) -> &Trees {
        match self {
            Self::Forest(forest) => forest.trees(),
            Self::Booster(booster) => booster.trees(),
        }
    }
}

/// What a file holds.
pub struct Contents {
    /// The model.
    pub model: Model,
    /// The text that the caller stored with it.
    pub metadata: String,
    /// The format version that the file was written in.
    pub version: u32,
}

/// Writes a model tree by tree, with the caller's `metadata`. `compact` leaves out per-row state.
pub fn write(sink: impl Write, model: &Model, metadata: &str, compact: bool) -> Result<()> {
    let mut file = SectionWriter::new(sink, VERSION)?;
    file.add(METADATA, &metadata)?;
    file.add(FEATURES, &write_features(model.trees().kinds()))?;
    match model {
        Model::Forest(forest) => forest::write(&mut file, forest, compact)?,
        Model::Booster(booster) => booster::write(&mut file, booster)?,
    }
    file.finish()
}

/// Reads a file of this version or an earlier one, tree by tree.
pub fn read(source: impl Read) -> Result<Contents> {
    let (mut file, version) = SectionReader::open(source)?;
    let parsed = match version {
        1 => version_1::read(&mut file),
        VERSION => read_sections(&mut file),
        _ => {
            return Err(fault(format!(
                "the file has format version {version}, but this hornbeam reads up to version \
                 {VERSION}; upgrade hornbeam"
            )));
        }
    };
    let (model, metadata) = file.verify(parsed)?;
    Ok(Contents { model, metadata, version })
}

fn read_sections(file: &mut SectionReader<impl Read>) -> Result<(Model, String)> {
    let metadata = decode(&file.expect(&[METADATA])?.payload)?;
    let kinds = read_features(decode(&file.expect(&[FEATURES])?.payload)?)?;
    let Section { tag, payload } = file.expect(&[FOREST, BOOSTER])?;
    let model = if tag == FOREST {
        let mut reader = ForestReader::new(kinds, decode(&payload)?)?;
        while let Some(section) = file.next(forest::SECTIONS)? {
            reader.add(section)?;
        }
        Model::Forest(reader.finish()?)
    } else {
        let mut reader = BoosterReader::new(kinds, decode(&payload)?)?;
        while let Some(section) = file.next(&[TREE])? {
            reader.add_tree(decode(&section.payload)?)?;
        }
        Model::Booster(reader.finish()?)
    };
    Ok((model, metadata))
}

fn fault(reason: impl ToString) -> Error {
    Error::Format(reason.to_string())
}

/// The error that names the `part` of the file at fault.
fn damage(part: &str) -> Error {
    fault(format!("the file is damaged in {part}"))
}

fn require(condition: bool, part: &str) -> Result<()> {
    if condition { Ok(()) } else { Err(damage(part)) }
}

#[cfg(test)]
mod tests;
