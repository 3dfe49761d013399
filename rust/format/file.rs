//! Writing and reading a whole file.

use std::io::{Read, Write};

use super::booster::{BOOSTER, BoosterReader, write_booster};
use super::faults::{as_damage, fault};
use super::forest::{FOREST, FOREST_SECTIONS, ForestReader, write_forest};
use super::sections::{Section, SectionReader, SectionWriter, Tag, decode};
use super::settings::{read_features, write_features};
use super::tree::TREE;
use super::version_1::read_version_1;
use crate::learner::model::Model;
use crate::util::error::Result;

/// The version written. A new section is an addition to it; a changed one needs a new version.
pub const VERSION: u32 = 2;

const METADATA: Tag = Tag::needed("metadata");
const FEATURES: Tag = Tag::needed("features");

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
    file.add(FEATURES, &write_features(model.ensemble().kinds()))?;
    match model {
        Model::Forest(forest) => write_forest(&mut file, forest, compact)?,
        Model::Booster(booster) => write_booster(&mut file, booster)?,
    }
    file.finish()
}

/// Reads a file of this version or an earlier one, tree by tree.
pub fn read(source: impl Read) -> Result<Contents> {
    let (mut file, version) = SectionReader::open(source)?;
    let parsed = match version {
        1 => read_version_1(&mut file),
        VERSION => read_sections(&mut file),
        _ => {
            return Err(fault(format!(
                "the file has format version {version}, but this hornbeam reads up to version \
                 {VERSION}; upgrade hornbeam"
            )));
        }
    };
    let (model, metadata) = file.verify(parsed.map_err(as_damage))?;
    Ok(Contents { model, metadata, version })
}

fn read_sections(file: &mut SectionReader<impl Read>) -> Result<(Model, String)> {
    let metadata = decode(&file.expect(&[METADATA])?.payload)?;
    let kinds = read_features(decode(&file.expect(&[FEATURES])?.payload)?);
    let Section { tag, payload } = file.expect(&[FOREST, BOOSTER])?;
    let model = if tag == FOREST {
        let mut reader = ForestReader::new(kinds, decode(&payload)?)?;
        while let Some(section) = file.next(FOREST_SECTIONS)? {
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
