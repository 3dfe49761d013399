//! Measures of predictions, for choosing the number of rounds.

use serde::Deserialize;

use crate::data::{Key, Labels, Target};
use crate::predict::Decision;

/// A weighted measure of a model's predictions.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    /// The area under the ROC curve of two classes.
    Auc,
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
            (Self::Accuracy(rule), Some(n)) => rule.validate(n).is_ok(),
            (Self::Cost(rule, costs), Some(n)) => rule.validate(n).is_ok() && costs.len() == n * n,
            (Self::Rmse | Self::Mae, None) => true,
            _ => false,
        }
    }

    /// The measure of means, or of rows × classes of probabilities. It must suit the target.
    pub fn of(&self, outputs: &[f64], target: &Target) -> f64 {
        let mean = |value: &dyn Fn(usize) -> f64| {
            let add = |[sum, total]: [f64; 2], row| {
                [sum + target.weight(row) * value(row), total + target.weight(row)]
            };
            let [sum, total] = (0..target.labels.n_rows()).fold([0.0; 2], add);
            sum / total
        };
        match &target.labels {
            Labels::Numbers(y) if *self == Self::Mae => mean(&|row| (y[row] - outputs[row]).abs()),
            Labels::Numbers(y) => mean(&|row| (y[row] - outputs[row]).powi(2)).sqrt(),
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
                    _ => auc(outputs, classes, target),
                }
            }
        }
    }
}

/// The chance that a row of class 1 outscores one of class 0, with ties counting half.
fn auc(proba: &[f64], classes: &[u16], target: &Target) -> f64 {
    let mut rows =
        Vec::from_iter((0..classes.len()).map(|row| (Key::of_number(proba[2 * row + 1]), row)));
    rows.sort_unstable_by_key(|&(key, _)| key);
    let (mut totals, mut area) = ([0.0; 2], 0.0);
    for tied in rows.chunk_by(|a, b| a.0 == b.0) {
        let mut weights = [0.0; 2];
        tied.iter().for_each(|&(_, row)| weights[usize::from(classes[row])] += target.weight(row));
        area += weights[1] * (totals[0] + weights[0] / 2.0);
        totals = [totals[0] + weights[0], totals[1] + weights[1]];
    }
    area / (totals[0] * totals[1])
}
