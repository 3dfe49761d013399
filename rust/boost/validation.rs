//! Rows that a booster is judged on after each round.

use std::sync::Arc;

use super::Rows;
use super::sheet::{Shard, Sheet, Steps};
use crate::data::{CodedTable, Target};
use crate::error::{Result, ensure};
use crate::kernels::Cpu;
use crate::loss::{Loss, Metric};
use crate::model::{Member, Trees};
use crate::parallel::{Control, Spares};
use crate::peers::{Peers, average};
use crate::split::{Fork, Places};

/// What decides the best round.
pub enum Judge {
    /// The loss.
    Loss,
    /// A metric.
    Metric(Metric),
    /// A function of the means, or of the rows × classes of probabilities.
    Custom(Box<dyn Fn(Vec<f64>) -> Result<f64> + Send + Sync>),
}

pub(super) struct Validation {
    table: CodedTable,
    target: Target,
    sheet: Sheet,
    judge: Judge,
    places: Spares<Places>,
    /// The scores at the best round so far.
    pub best_scores: Vec<f64>,
}

impl Validation {
    pub fn new(
        (rows, judge): (Rows, Judge),
        start: &[f64],
        earlier: Option<&Trees>,
        control: &Control,
    ) -> Result<Self> {
        rows.validate()?;
        let suits = !matches!(&judge, Judge::Metric(metric) if !metric.suits(&rows.target.labels));
        ensure!(suits, "scoring does not suit y");
        let table = CodedTable::new(rows.table, control)?;
        let sheet = Sheet::new(&rows, start, earlier, control)?;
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
        let score = match &self.judge {
            Judge::Loss => self.sheet.loss(),
            Judge::Metric(metric) => metric.of(&outputs(), &self.target),
            Judge::Custom(score) => score(outputs())?,
        };
        let mut score = [score];
        average(peers, &mut score, |_| self.sheet.total_weight)?;
        Ok([self.sheet.loss(), score[0]])
    }

    pub fn mark_best(&mut self) {
        self.best_scores = self.sheet.scores();
    }
}
