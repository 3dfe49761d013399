//! A forest as it is stored.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::tree::{StoredLeaves, StoredTree};
use super::{fault, require};
use crate::data::FeatureKind;
use crate::error::Result;
use crate::forest::{Forest, Settings, Training};
use crate::limits::{MAX_CLASSES, MAX_FEATURES, MAX_ROWS, MAX_TREES};
use crate::model::Member;

#[derive(Serialize, Deserialize)]
pub(super) struct Stored {
    kinds: Vec<FeatureKind>,
    n_classes: Option<usize>,
    settings: Settings,
    /// Each member is encoded on its own, so that only one is ever held in both forms.
    members: Vec<Vec<u8>>,
    training: Option<Training>,
}

impl Stored {
    pub fn new(forest: &Forest, compact: bool) -> Self {
        let encode = |member: &Arc<Member>| {
            let stored =
                (StoredTree::new(&member.tree), StoredLeaves::new(&member.leaves), member.say);
            postcard::to_stdvec(&stored).expect("a Vec takes any bytes")
        };
        Self {
            kinds: forest.trees().kinds().to_vec(),
            n_classes: forest.n_classes,
            settings: forest.settings.clone(),
            members: forest.trees().members().iter().map(encode).collect(),
            training: forest.training.as_ref().filter(|_| !compact).cloned(),
        }
    }

    pub fn restore(self) -> Result<Forest> {
        let Self { kinds, n_classes, settings, members, training } = self;
        require((1..=MAX_FEATURES).contains(&kinds.len()), "its features")?;
        require(n_classes.is_none_or(|n| (1..=MAX_CLASSES).contains(&n)), "its classes")?;
        require((1..=MAX_TREES).contains(&members.len()), "its number of trees")?;
        require(settings.validate(kinds.len(), n_classes).is_ok(), "its settings")?;
        if let Some(Training { n_rows, oob, samples, .. }) = &training {
            require((1..=MAX_ROWS).contains(n_rows), "its number of rows")?;
            let oob_fits =
                oob.as_ref().is_none_or(|oob| oob.fits(*n_rows, n_classes, members.len()));
            require(oob_fits, "its out-of-bag results")?;
            require(
                samples.as_ref().is_none_or(|all| all.fit(*n_rows, members.len())),
                "its samples",
            )?;
        }

        let decode = |bytes: Vec<u8>| {
            let (tree, leaves, say): (StoredTree, StoredLeaves, f64) =
                postcard::from_bytes(&bytes).map_err(|cause| fault(&cause.to_string()))?;
            let tree = tree.restore(&kinds)?;
            let leaves = leaves.restore(tree.n_leaves(), n_classes)?;
            let width = n_classes.unwrap_or(0);
            require(say >= 0.0 && say.is_finite(), "a tree's say")?;
            let mut member = Member::new(tree, leaves, width, &settings.member_decision);
            member.say = say;
            Ok(Arc::new(member))
        };
        let members = members.into_iter().map(decode).collect::<Result<_>>()?;
        let mut forest = Forest::new(&kinds, n_classes, settings, members);
        forest.training = training;
        Ok(forest)
    }
}
