//! The metrics that the core measures: for early stopping, for importance and for Python's scores.

use serde::Deserialize;

use super::decision::Decision;
use super::log_loss::total_log_loss;
use super::losses::squared_error;
use super::ranking::{auc, average_precision};
use crate::data::{ClassLabels, NumericLabels, Targets};
use crate::util::all_reduce::{AllReduce, mean_over_processes};
use crate::util::error::{Result, ensure};

/// A weighted measure of a model's predictions.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    /// The area under the ROC curve of two classes.
    Auc,
    /// The mean over the classes of the area under each one's precision-recall curve.
    AveragePrecision,
    /// The mean of minus the logarithm of the true class's probability.
    LogLoss,
    /// The share of right classes.
    Accuracy,
    /// The share of wrong classes.
    Error,
    /// The mean cost of the classes, by the matrix `[true * n_classes + predicted]`.
    Cost(Vec<f64>),
    /// The mean squared error.
    Mse,
    /// Its root.
    Rmse,
    /// The mean absolute error.
    Mae,
}

/// What a model says of some rows.
#[derive(Clone, Copy)]
pub struct Predictions<'a> {
    /// Rows × outputs: numbers, or the probability of each class. It may be empty for a metric that
    /// needs only given classes.
    pub outputs: &'a [f64],
    /// For the metrics that count right and wrong classes.
    pub classes: PredictedClasses<'a>,
}

/// Where the predicted classes come from.
#[derive(Clone, Copy)]
pub enum PredictedClasses<'a> {
    /// This rule picks them from the probabilities.
    DecidedBy(&'a Decision),
    /// One for each row.
    Given(&'a [u16]),
}

impl Metric {
    /// The measure of `predictions` against `targets`. With `all_reduce` it covers the rows of all
    /// processes, which only a mean over rows can.
    pub fn measure(
        &self,
        predictions: Predictions,
        targets: &Targets,
        all_reduce: Option<&AllReduce>,
    ) -> Result<f64> {
        let rows = ScoredRows { predictions, targets, all_reduce };
        match self {
            Self::Auc => auc(rows.probabilities_to_rank()?, targets),
            Self::AveragePrecision => average_precision(rows.probabilities_to_rank()?, targets),
            Self::LogLoss => rows.mean_log_loss(),
            Self::Accuracy => rows.mean_of_classes(|truth, own| f64::from(truth == own)),
            Self::Error => rows.mean_of_classes(|truth, own| f64::from(truth != own)),
            Self::Cost(costs) => {
                let n_classes = targets.labels.n_outputs();
                ensure!(costs.len() == n_classes * n_classes, "the costs do not fit the classes");
                rows.mean_of_classes(|truth, own| costs[truth * n_classes + own])
            }
            Self::Mse => rows.mean_of_numbers(squared_error),
            Self::Rmse => rows.mean_of_numbers(squared_error).map(f64::sqrt),
            Self::Mae => rows.mean_of_numbers(|label, prediction| (label - prediction).abs()),
        }
    }
}

struct ScoredRows<'a> {
    predictions: Predictions<'a>,
    targets: &'a Targets,
    all_reduce: Option<&'a AllReduce>,
}

impl ScoredRows<'_> {
    fn outputs(&self) -> Result<&[f64]> {
        let expected = self.targets.n_rows() * self.targets.labels.n_outputs();
        ensure!(self.predictions.outputs.len() == expected, "the predictions do not fit y");
        Ok(self.predictions.outputs)
    }

    fn probabilities_to_rank(&self) -> Result<&[f64]> {
        ensure!(self.all_reduce.is_none(), "a ranking needs all rows in one process");
        self.outputs()
    }

    fn mean_of_numbers(&self, loss: impl Fn(f64, f64) -> f64) -> Result<f64> {
        let (NumericLabels(labels), outputs) = (self.targets.try_labels()?, self.outputs()?);
        self.mean(|row| loss(labels[row], outputs[row]))
    }

    /// `value` takes the true class and the predicted one.
    fn mean_of_classes(&self, value: impl Fn(usize, usize) -> f64) -> Result<f64> {
        let &ClassLabels { ref classes, n_classes } = self.targets.try_labels()?;
        match self.predictions.classes {
            PredictedClasses::Given(given) => {
                let in_range = given.iter().all(|&class| usize::from(class) < n_classes);
                ensure!(in_range && given.len() == classes.len(), "the predictions do not fit y");
                self.mean(|row| value(classes[row].into(), given[row].into()))
            }
            PredictedClasses::DecidedBy(decision) => {
                decision.validate(n_classes)?;
                let proba = self.outputs()?;
                let decide = |row: usize| decision.decide(&proba[row * n_classes..][..n_classes]);
                self.mean(|row| value(classes[row].into(), decide(row).into()))
            }
        }
    }

    fn mean_log_loss(&self) -> Result<f64> {
        let ClassLabels { classes, n_classes } = self.targets.try_labels()?;
        let rows = self.outputs()?.chunks(*n_classes).zip(classes);
        let mut own = Vec::from_iter(rows.map(|(proba, &class)| proba[usize::from(class)]));
        let sum = total_log_loss(&mut own, self.targets.weights.as_deref());
        mean_over_processes(self.all_reduce, sum, self.targets.total_weight())
    }

    fn mean(&self, value: impl Fn(usize) -> f64) -> Result<f64> {
        let (mut sum, mut total_weight) = (0.0, 0.0);
        for row in 0..self.targets.n_rows() {
            sum += self.targets.weight(row) * value(row);
            total_weight += self.targets.weight(row);
        }
        mean_over_processes(self.all_reduce, sum, total_weight)
    }
}
