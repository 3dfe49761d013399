//! Rows that a booster is judged on after each round.

use std::sync::Arc;

use super::sheet::{Shard, Sheet, Steps};
use super::{LossChange, Rows};
use crate::data::{CodedTable, Target};
use crate::error::{Result, ensure};
use crate::kernels::Cpu;
use crate::loss::{Loss, Metric};
use crate::model::{Member, Trees};
use crate::parallel::{Control, Spares};
use crate::peers::{Peers, mean};
use crate::split::{Fork, Places};

/// What decides the best round.
pub enum Judge {
    /// The loss.
    Loss,
    /// A metric, with the rows' weights in it: those of the loss, less any class weights.
    Metric(Metric, Option<Vec<f64>>),
    /// The change since the start in a loss of which only the derivatives are known.
    LossChange(LossChange),
    /// A function of the means, or of the rows × classes of probabilities. With peers, it must
    /// give all of them the score of all their rows.
    Custom(Box<dyn Fn(Vec<f64>) -> Result<f64> + Send + Sync>),
}

pub(super) struct Validation {
    table: CodedTable,
    /// With the weights that the judge uses.
    target: Target,
    sheet: Sheet,
    judge: Judge,
    places: Spares<Places>,
    /// The scores at the best round so far.
    pub best_scores: Vec<f64>,
}

impl Validation {
    pub fn new(
        (mut rows, mut judge): (Rows, Judge),
        start: &[f64],
        earlier: Option<&Trees>,
        control: &Control,
    ) -> Result<Self> {
        rows.validate()?;
        let table = CodedTable::new(rows.table, control)?;
        let sheet = Sheet::new(&rows, start, earlier, control)?;
        match &mut judge {
            Judge::Metric(metric, weights) => {
                ensure!(metric.suits(&rows.target.labels), "scoring does not suit y");
                rows.target.weights = weights.take();
                rows.validate()?;
            }
            Judge::LossChange(change) => _ = change.step_to(sheet.scores(), &rows.target)?,
            Judge::Loss | Judge::Custom(_) => {}
        }
        Ok(Self {
            table,
            target: rows.target,
            sheet,
            judge,
            places: Spares::default(),
            best_scores: Vec::new(),
        })
    }

    /// Adds a round's trees, and returns the loss and the judge's score.
    pub fn advance(
        &mut self,
        (members, steps): (&[Arc<Member>], &[Steps]),
        cpu: Cpu,
        loss: (Loss, [f64; 2]),
        peers: Option<&Peers>,
    ) -> Result<[f64; 2]> {
        let splits = Vec::from_iter(members.iter().map(|member| {
            let ids = member.tree.splits_in_order().into_iter();
            Vec::from_iter(ids.map(|id| Fork::new(&self.table, &member.tree, id)))
        }));
        let update = |_, shard: &mut Shard| {
            let mut places = self.places.take();
            for (splits, steps) in splits.iter().zip(steps) {
                places.restart(shard.rows.clone(), splits.len() + 1);
                splits.iter().for_each(|split| places.divide(split));
                places.finish();
                shard.add_steps(steps, &places);
            }
            self.places.give(places);
        };
        self.sheet.refresh((cpu, update), loss, None, peers)?;
        let outputs = || loss.0.link().respond(cpu, self.sheet.scores(), self.sheet.width);
        let score = match &mut self.judge {
            Judge::Loss => self.sheet.loss(),
            Judge::Metric(metric, _) => metric.of(&outputs(), &self.target, peers)?,
            Judge::LossChange(change) => {
                let (own, weight) =
                    (change.step_to(self.sheet.scores(), &self.target)?, self.sheet.total_weight);
                if peers.is_some() { mean(peers, [own * weight, weight])? } else { own }
            }
            Judge::Custom(score) => score(outputs())?,
        };
        Ok([self.sheet.loss(), score])
    }

    pub fn mark_best(&mut self) {
        self.best_scores = self.sheet.scores();
    }
}
