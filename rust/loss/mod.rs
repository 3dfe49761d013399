//! What boosting minimises, and how it measures progress.

mod centre;
mod derivatives;
mod link;
mod metric;

pub use centre::{Residuals, quantiles};
use centre::{quantile, sums_from};
pub use link::Link;
pub use metric::Metric;
use serde::Deserialize;

use crate::data::{Labels, Target};
use crate::error::{Result, ensure};
use crate::kernels::{exp, ln};

/// A starting score that stands for probability or mean zero: its exponential is exactly 0.
const NEVER: f64 = -1000.0;

/// A loss of a label and its scores.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Loss {
    /// Squared error.
    Squared,
    /// Absolute error.
    Absolute,
    /// Squared error for this share of the residuals, the smallest, and absolute error beyond.
    Huber(f64),
    /// The pinball loss of this quantile.
    Quantile(f64),
    /// The deviance for a variance that is this power of the mean: 1 is Poisson's, 2 the gamma's.
    Tweedie(f64),
    /// The log loss of two classes, with one score.
    Logistic,
    /// The log loss with a score for each class.
    Softmax,
}

impl Loss {
    /// How scores become predictions.
    pub fn link(self) -> Link {
        match self {
            Self::Tweedie(_) => Link::Log,
            Self::Logistic => Link::Logit,
            Self::Softmax => Link::Softmax,
            _ => Link::Identity,
        }
    }

    /// The number of scores of a row, after checking that the loss suits the labels.
    pub fn width(self, labels: &Labels) -> Result<usize> {
        let suits = match (self, labels.n_classes()) {
            (Self::Logistic, n_classes) => n_classes == Some(2),
            (Self::Softmax, n_classes) => n_classes.is_some(),
            (Self::Huber(share) | Self::Quantile(share), None) => 0.0 < share && share < 1.0,
            (Self::Tweedie(power), None) => (1.0..=2.0).contains(&power),
            (_, n_classes) => n_classes.is_none(),
        };
        ensure!(suits, "the loss {self:?} does not suit y");
        Ok(labels.n_classes().filter(|_| self == Self::Softmax).unwrap_or(1))
    }

    /// Whether every Hessian is 1.
    pub fn has_unit_hessian(self) -> bool {
        self.link() == Link::Identity
    }

    /// The bound on a Newton step, which under a curved link can otherwise be astronomical.
    pub fn max_step(self) -> f64 {
        match self.link() {
            Link::Identity => f64::INFINITY,
            Link::Log => 2.0,
            Link::Logit | Link::Softmax => 5.0,
        }
    }

    /// The constant scores of least loss, given each row's offset.
    pub fn start(self, target: &Target, offsets: Option<&[f64]>) -> Vec<f64> {
        let offset = |row: usize| offsets.map_or(0.0, |offsets| offsets[row]);
        let log_ratio = |a: f64, b: f64| if a > 0.0 { libm::log(a / b).min(-NEVER) } else { NEVER };
        let numbers = match &target.labels {
            Labels::Numbers(numbers) => numbers,
            Labels::Classes { classes, n_classes } => {
                let mut totals = vec![0.0; *n_classes];
                (0..classes.len())
                    .for_each(|row| totals[usize::from(classes[row])] += target.weight(row));
                let total = totals.iter().sum();
                return match (self, offsets) {
                    (Self::Softmax, _) => {
                        totals.iter().map(|&part| log_ratio(part, total)).collect()
                    }
                    (_, None) => vec![log_ratio(totals[1], totals[0])],
                    (_, Some(offsets)) => vec![logistic_intercept(target, offsets, totals[1])],
                };
            }
        };
        let rows = numbers.iter().enumerate().map(|(row, &y)| (y, offset(row), target.weight(row)));
        if let Self::Tweedie(power) = self {
            let observed = rows.clone().map(|(y, offset, w)| w * y * exp((1.0 - power) * offset));
            let expected = rows.map(|(_, offset, w)| w * exp((2.0 - power) * offset));
            return vec![log_ratio(observed.sum(), expected.sum())];
        }
        let mut residuals: Vec<[f64; 2]> = rows.map(|(y, offset, w)| [y - offset, w]).collect();
        vec![match self {
            Self::Quantile(share) => quantile(&mut residuals, share),
            // Huber's loss starts from the median, since its width depends on the residuals.
            Self::Absolute | Self::Huber(_) => quantile(&mut residuals, 0.5),
            _ => {
                let [sum, weight] = sums_from(&residuals, residuals[0][0], |_| 1.0);
                residuals[0][0] + sum / weight
            }
        }]
    }
}

/// The score at which the expected weight of class 1 is the `observed` one, by bisection.
fn logistic_intercept(target: &Target, offsets: &[f64], observed: f64) -> f64 {
    let reach = offsets.iter().fold(-ln(f64::EPSILON), |reach, offset| offset.abs().max(reach));
    let (mut low, mut high) = (-2.0 * reach, 2.0 * reach);
    for _ in 0..64 {
        let middle = low.midpoint(high);
        let expected = |(row, offset)| target.weight(row) / (1.0 + exp(-middle - offset));
        let is_short = offsets.iter().copied().enumerate().map(expected).sum::<f64>() < observed;
        *if is_short { &mut low } else { &mut high } = middle;
    }
    low
}
