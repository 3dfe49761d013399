//! Measures of predictions, for choosing the number of rounds.

use serde::Deserialize;

use crate::data::{Key, Labels, Target};
use crate::error::{Result, ensure};
use crate::peers::{self, Peers};
use crate::predict::Decision;

/// A weighted measure of a model's predictions.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    /// The area under the ROC curve of two classes.
    Auc,
    /// The mean over the classes of the area under each one's precision-recall curve.
    AveragePrecision,
    /// The share of right decisions by this rule.
    Accuracy(Decision),
    /// The mean cost of the decisions by this rule, from a matrix of true × predicted class.
    Cost(Decision, Vec<f64>),
    /// The root of the mean squared error.
    Rmse,
    /// The mean absolute error.
    Mae,
}

impl Metric {
    /// Whether the measure applies to these labels.
    pub fn suits(&self, labels: &Labels) -> bool {
        match (self, labels.n_classes()) {
            (Self::Auc, n_classes) => n_classes == Some(2),
            (Self::AveragePrecision, Some(_)) => true,
            (Self::Accuracy(rule), Some(n)) => rule.validate(n).is_ok(),
            (Self::Cost(rule, costs), Some(n)) => rule.validate(n).is_ok() && costs.len() == n * n,
            (Self::Rmse | Self::Mae, None) => true,
            _ => false,
        }
    }

    /// The measure of means, or of rows × classes of probabilities. It must suit the target.
    ///
    /// Only a measure that is a mean over rows can take in those of `peers`.
    pub fn of(&self, outputs: &[f64], target: &Target, peers: Option<&Peers>) -> Result<f64> {
        let ranks_rows = matches!(self, Self::Auc | Self::AveragePrecision);
        ensure!(!(ranks_rows && peers.is_some()), "a ranking needs all rows in one process");
        let mean = |value: &dyn Fn(usize) -> f64| {
            let add = |[sum, total]: [f64; 2], row| {
                [sum + target.weight(row) * value(row), total + target.weight(row)]
            };
            peers::mean(peers, (0..target.labels.n_rows()).fold([0.0; 2], add))
        };
        match &target.labels {
            Labels::Numbers(y) if *self == Self::Mae => mean(&|row| (y[row] - outputs[row]).abs()),
            Labels::Numbers(y) => mean(&|row| (y[row] - outputs[row]).powi(2)).map(f64::sqrt),
            &Labels::Classes { ref classes, n_classes } => {
                let decide =
                    |rule: &Decision, row| rule.decide(&outputs[row * n_classes..][..n_classes]);
                match self {
                    Self::Accuracy(rule) => {
                        mean(&|row| u8::from(decide(rule, row) == classes[row]).into())
                    }
                    Self::Cost(rule, costs) => mean(&|row| {
                        costs
                            [usize::from(classes[row]) * n_classes + usize::from(decide(rule, row))]
                    }),
                    Self::AveragePrecision => {
                        let of_class = |class| average_precision(outputs, (classes, class), target);
                        let all = Vec::from_iter((0..n_classes).filter_map(of_class));
                        Ok(all.iter().sum::<f64>() / all.len() as f64)
                    }
                    _ => Ok(auc(outputs, classes, target)),
                }
            }
        }
    }
}

/// The chance that a row of class 1 outscores one of class 0, with ties counting half.
fn auc(proba: &[f64], classes: &[u16], target: &Target) -> f64 {
    let (mut above, mut area) = ([0.0; 2], 0.0);
    for_each_cutoff(proba, (classes, 1), target, |[others, own]| {
        area += others * (above[1] + own / 2.0);
        above = [above[0] + others, above[1] + own];
    });
    area / (above[0] * above[1])
}

/// The precision at each cutoff, averaged over the rows of one class, if it has any.
fn average_precision(proba: &[f64], class: (&[u16], usize), target: &Target) -> Option<f64> {
    let (mut flagged, mut found, mut sum) = (0.0, 0.0, 0.0);
    for_each_cutoff(proba, class, target, |[others, own]| {
        (flagged, found) = (flagged + others + own, found + own);
        sum += own * found / flagged;
    });
    (found > 0.0).then(|| sum / found)
}

/// Goes down the distinct probabilities of one class. `visit` gets the weight of the other classes'
/// rows at each, and that of its own.
fn for_each_cutoff(
    proba: &[f64],
    (classes, class): (&[u16], usize),
    target: &Target,
    mut visit: impl FnMut([f64; 2]),
) {
    let column = proba[class..].iter().step_by(proba.len() / classes.len());
    let mut rows = Vec::from_iter(column.map(|&p| Key::of_number(p)).zip(0..classes.len()));
    rows.sort_unstable_by_key(|&(key, _)| key);
    for tied in rows.chunk_by(|a, b| a.0 == b.0).rev() {
        let mut weights = [0.0; 2];
        for &(_, row) in tied {
            weights[usize::from(usize::from(classes[row]) == class)] += target.weight(row);
        }
        visit(weights);
    }
}
