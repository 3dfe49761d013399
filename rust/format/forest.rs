//! A forest as it is stored.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::tree::{StoredLeaves, StoredTree};
use super::{fault, require};
use crate::data::FeatureKind;
use crate::error::Result;
use crate::forest::{Forest, Member, Settings, Training};
use crate::limits::{MAX_CLASSES, MAX_FEATURES, MAX_ROWS, MAX_TREES};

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
            let stored = (StoredTree::new(&member.tree), StoredLeaves::new(&member.leaves));
            postcard::to_stdvec(&stored).expect("a Vec takes any bytes")
        };
        Self {
            kinds: forest.kinds.clone(),
            n_classes: forest.n_classes,
            settings: forest.settings.clone(),
            members: forest.members.iter().map(encode).collect(),
            training: forest.training.as_ref().filter(|_| !compact).cloned(),
        }
    }

    pub fn restore(self) -> Result<Forest> {
        let Self { kinds, n_classes, settings, members, training } = self;
        require((1..=MAX_FEATURES).contains(&kinds.len()), "its features")?;
        require(n_classes.is_none_or(|n| (1..=MAX_CLASSES).contains(&n)), "its classes")?;
        require((1..=MAX_TREES).contains(&members.len()), "its number of trees")?;
        require(settings.validate(kinds.len(), n_classes).is_ok(), "its settings")?;
        if let Some(Training { n_rows, oob, .. }) = &training {
            require((1..=MAX_ROWS).contains(n_rows), "its number of rows")?;
            let oob_fits =
                oob.as_ref().is_none_or(|oob| oob.fits(*n_rows, n_classes, members.len()));
            require(oob_fits, "its out-of-bag results")?;
        }

        let decode = |bytes: Vec<u8>| {
            let (tree, leaves): (StoredTree, StoredLeaves) =
                postcard::from_bytes(&bytes).map_err(|cause| fault(&cause.to_string()))?;
            let tree = tree.restore(&kinds)?;
            let leaves = leaves.restore(tree.n_leaves(), n_classes)?;
            let width = n_classes.unwrap_or(0);
            Ok(Arc::new(Member::new(tree, leaves, width, &settings.member_decision)))
        };
        let members = members.into_iter().map(decode).collect::<Result<_>>()?;
        Ok(Forest { kinds, n_classes, settings, members, training })
    }
}
