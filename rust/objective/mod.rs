//! What gradient boosting minimises. An [`Objective`] holds all that depends on the loss.

use serde::Deserialize;

mod contract;
mod custom;
mod huber;
mod huber_delta;
mod least_squares;
mod logistic;
mod pinball;
mod pseudo_huber;
mod residuals;
mod softmax;
#[cfg(test)]
mod tests;
mod tweedie;

use crate::util::error::{Error, Result};
pub use contract::{AllScores, LineSearch, Objective, PointLoss, ScoreBlock};
pub use custom::{CustomObjective, Derivatives, LossChange};
use huber::Huber;
use huber_delta::HuberDelta;
use least_squares::LeastSquares;
use logistic::Logistic;
use pinball::Pinball;
use pseudo_huber::PseudoHuber;
pub use residuals::Residual;
use softmax::Softmax;
use tweedie::Tweedie;

/// A built-in loss, by its name.
#[derive(Clone, Deserialize)]
pub struct LossSettings {
    /// A name that [`builtin_objective`] knows.
    pub name: String,
    /// Its quantile or its power, if it has one.
    pub parameter: Option<f64>,
}

/// The objective that a loss's name stands for. This is the one list of losses in the core.
pub fn builtin_objective(loss: &LossSettings) -> Result<Box<dyn Objective>> {
    let parameter = loss.parameter.unwrap_or(f64::NAN);
    Ok(match loss.name.as_str() {
        "squared_error" => Box::new(LeastSquares),
        "absolute_error" => Box::new(Pinball::ABSOLUTE_ERROR),
        "quantile" => Box::new(Pinball::of_quantile(parameter)?),
        "huber" => Box::new(Huber(HuberDelta::new(parameter)?)),
        "pseudo_huber" => Box::new(PseudoHuber(HuberDelta::new(parameter)?)),
        "tweedie" => Box::new(Tweedie::new(parameter)?),
        "logistic" => Box::new(Logistic),
        "softmax" => Box::new(Softmax),
        unknown => return Err(Error::Invalid(format!("the loss {unknown:?} is unknown"))),
    })
}
