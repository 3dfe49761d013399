//! The model file, as `docs/file-format.md` describes it.
//!
//! The checksum only catches accidents, so reading trusts nothing: it checks every index, and
//! rebuilds trees through the same builder that grows them.

mod booster;
mod forest;
mod tree;

use serde::{Deserialize, Serialize};

use crate::boost::Booster;
use crate::error::{Error, Result};
use crate::forest::Forest;
use crate::model::Trees;

const MAGIC: &[u8; 8] = b"HORNBEAM";
/// The version written. Any change to a serialised type needs a new one, and a migration.
pub const VERSION: u32 = 1;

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

#[derive(Serialize, Deserialize)]
struct Contents<'a> {
    metadata: &'a str,
    model: Stored,
}

#[derive(Serialize, Deserialize)]
#[expect(clippy::large_enum_variant, reason = "there is one per file")]
enum Stored {
    Forest(forest::Stored),
    Booster(booster::Stored),
}

/// Serialises a model with the caller's `metadata`. `compact` leaves out all per-row state.
pub fn write(model: &Model, metadata: &str, compact: bool) -> Vec<u8> {
    let model = match model {
        Model::Forest(forest) => Stored::Forest(forest::Stored::new(forest, compact)),
        Model::Booster(booster) => Stored::Booster(booster::Stored::new(booster)),
    };
    let contents = Contents { metadata, model };
    let header = [MAGIC.as_slice(), &VERSION.to_le_bytes()].concat();
    let mut bytes = postcard::to_extend(&contents, header).expect("a Vec takes any bytes");
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

/// The model and the metadata in a file's bytes.
pub fn read(bytes: &[u8]) -> Result<(Model, &str)> {
    let rest = bytes.strip_prefix(MAGIC).ok_or_else(|| fault("this is not a hornbeam file"))?;
    let truncated = || fault("the file is truncated");
    let (version, rest) = rest.split_first_chunk().ok_or_else(truncated)?;
    let version = u32::from_le_bytes(*version);
    if version != VERSION {
        return Err(Error::Format(format!(
            "the file has format version {version}, but this hornbeam reads version {VERSION}; \
             upgrade hornbeam"
        )));
    }
    let (payload, checksum) = rest.split_last_chunk().ok_or_else(truncated)?;
    if crc32fast::hash(&bytes[..bytes.len() - checksum.len()]) != u32::from_le_bytes(*checksum) {
        return Err(fault("the checksum is wrong, so the file is truncated or altered"));
    }
    let (Contents { metadata, model }, surplus) =
        postcard::take_from_bytes(payload).map_err(|cause| fault(&cause.to_string()))?;
    require(surplus.is_empty(), "its length")?;
    let model = match model {
        Stored::Forest(stored) => Model::Forest(stored.restore()?),
        Stored::Booster(stored) => Model::Booster(stored.restore()?),
    };
    Ok((model, metadata))
}

fn fault(reason: &str) -> Error {
    Error::Format(reason.into())
}

/// Fails, naming the `part` of the file at fault, unless the condition holds.
fn require(condition: bool, part: &str) -> Result<()> {
    if condition { Ok(()) } else { Err(Error::Format(format!("the file is damaged in {part}"))) }
}

/// A float as a variable-length integer. Its bytes are reversed, so that the trailing zeros of
/// round numbers take no space.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Real(u64);

impl Real {
    fn new(number: f64) -> Self {
        Self(number.to_bits().swap_bytes())
    }

    fn get(self) -> f64 {
        f64::from_bits(self.0.swap_bytes())
    }
}

#[cfg(test)]
mod tests;
