//! Single trees and bagged ensembles. A single tree is a forest of one, grown on every row.

mod fit;
mod member;
mod oob;
mod predict;
mod settings;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use fit::Job;
pub use member::Member;
pub use oob::OutOfBag;
pub use settings::{Ensemble, Settings, Voting};

use crate::data::FeatureKind;
use crate::sample::Sampling;

/// A fitted model.
#[derive(Clone)]
pub struct Forest {
    pub(crate) kinds: Vec<FeatureKind>,
    pub(crate) n_classes: Option<usize>,
    pub(crate) settings: Settings,
    pub(crate) members: Vec<Arc<Member>>,
    pub(crate) training: Option<Training>,
}

/// What a forest remembers about its training rows. Prediction needs none of it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Training {
    pub n_rows: usize,
    pub fingerprint: u64,
    pub sampling: Option<Sampling>,
    pub oob: Option<OutOfBag>,
}

impl Forest {
    /// The kind of each feature.
    pub fn kinds(&self) -> &[FeatureKind] {
        &self.kinds
    }

    /// The settings that it was fitted with.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The trees.
    pub fn members(&self) -> &[Arc<Member>] {
        &self.members
    }

    /// The number of values predicted for a row: one per class, or one.
    pub fn width(&self) -> usize {
        self.n_classes.unwrap_or(1)
    }

    /// The out-of-bag results, if they were gathered and kept.
    pub fn oob(&self) -> Option<&OutOfBag> {
        self.training.as_ref()?.oob.as_ref()
    }

    /// Member `index` as a single tree.
    pub fn member(&self, index: usize) -> Option<Self> {
        let decision = self.settings.member_decision.clone();
        Some(Self {
            kinds: self.kinds.clone(),
            n_classes: self.n_classes,
            settings: Settings {
                ensemble: None,
                voting: Voting::Soft,
                decision,
                ..self.settings.clone()
            },
            members: vec![self.members.get(index)?.clone()],
            training: None,
        })
    }
}
