//! Forests made from the trees of others, without growing any.

use std::sync::Arc;

use rayon::prelude::*;

use super::oob::batches;
use super::{FeatureGains, Forest, GainScorer, OutOfBag, Settings, Training};
use crate::data::{Table, Target};
use crate::error::{Error, Result, ensure};
use crate::model::Member;
use crate::parallel::{Control, for_each_ordered};
use crate::prune::Pruning;

impl Forest {
    /// The ways to prune member `index`.
    pub fn pruning(&self, index: usize) -> Result<Pruning<'_>> {
        let decision = &self.settings.member_decision;
        Pruning::new(&self.trees.members()[index], self.trees.width(), decision)
    }

    /// The forest that a fit with a higher `cp` would give, without its quantiles. Out-of-bag
    /// results are worked out again if the training `data` is given, and are otherwise dropped.
    pub fn prune(
        &self,
        cp: f64,
        data: Option<(&Table, &Target)>,
        control: &Control,
    ) -> Result<Self> {
        let settings = Settings { cp: Some(cp), ..self.settings.clone() };
        settings.validate(self.trees.kinds().len(), self.n_classes)?;
        let mut members = Vec::new();
        let prune =
            |index| control.check().and_then(|()| Ok(self.pruning(index)?.prune(cp).member));
        for_each_ordered(0..self.trees.members().len(), prune, |member| {
            members.push(Arc::new(member));
            Ok(())
        })?;
        let training = self.training.clone().map(|training| Training { samples: None, ..training });
        self.with(settings, members, training).assessed(data, control)
    }

    /// One forest from its `parts` in order. With the training `data` of them all, it equals the
    /// forest of a single fit, out-of-bag results included.
    pub fn join(
        parts: &[&Self],
        data: Option<(&Table, &Target)>,
        control: &Control,
    ) -> Result<Self> {
        let first = parts.first().ok_or_else(|| Error::Invalid("there are no trees".into()))?;
        let is_alike = |part: &&Self| {
            (part.trees.kinds(), part.n_classes) == (first.trees.kinds(), first.n_classes)
        };
        ensure!(
            parts.iter().all(is_alike),
            "the parts of a forest differ in their columns or classes"
        );
        let members: Vec<_> = parts.iter().flat_map(|part| part.trees.members()).cloned().collect();
        let mut training = first.training.clone();
        if let Some(samples) = training.as_mut().and_then(|training| training.samples.as_mut()) {
            let all = parts.iter().filter_map(|part| part.training.as_ref()?.samples.as_ref());
            samples.by_tree = all.flat_map(|own| own.by_tree.clone()).collect();
            ensure!(
                samples.fit(samples.target.labels.n_rows(), members.len()),
                "the parts of a forest differ in their rows"
            );
        }
        let mut settings = first.settings.clone();
        settings.ensemble.iter_mut().for_each(|ensemble| ensemble.oob = data.is_some());
        first.with(settings, members, training).assessed(data, control)
    }

    fn with(
        &self,
        settings: Settings,
        members: Vec<Arc<Member>>,
        training: Option<Training>,
    ) -> Self {
        Self { training, ..Self::new(self.trees.kinds(), self.n_classes, settings, members) }
    }

    /// Replaces the out-of-bag results by those on the training `data`, or by none.
    fn assessed(mut self, data: Option<(&Table, &Target)>, control: &Control) -> Result<Self> {
        let results = data.map(|(table, target)| self.assess(table, target, control));
        let (oob, gains) = results.transpose()?.unzip();
        self.training = self.training.map(|training| Training { oob, ..training });
        Ok(Self { oob_gains: gains.unwrap_or_default(), ..self })
    }

    fn assess(
        &self,
        table: &Table,
        target: &Target,
        control: &Control,
    ) -> Result<(OutOfBag, Vec<FeatureGains>)> {
        let bags = self.bags_of((table, Some(target)), "an out-of-bag result", control)?;
        let weights = self.oob_weights();
        let scorer = GainScorer::new(target, bags.sampling())?;
        let follow = |index: usize| {
            control.check()?;
            let member = &self.trees.members()[index];
            let left_out = bags.left_out_leaves(index, member, table);
            Ok((scorer.gains(index, member, &left_out), (member.clone(), left_out)))
        };
        let (mut oob, mut all_gains) = (OutOfBag::new(target.labels.clone(), weights)?, Vec::new());
        for batch in batches(0..self.trees.members().len(), table.n_rows()) {
            let (gains, opinions): (Vec<_>, Vec<_>) =
                batch.into_par_iter().map(follow).collect::<Result<_>>()?;
            oob.add(&opinions, &self.settings, weights);
            all_gains.extend(gains);
        }
        Ok((oob, all_gains))
    }
}
