//! Measures of predictions, and the rules that turn class probabilities into classes.

mod decision;
mod log_loss;
mod losses;
mod named;
mod ranking;
mod regrets;

pub use decision::Decision;
pub use log_loss::total_log_loss;
pub use losses::{poisson_deviance, squared_error};
pub use named::{Metric, PredictedClasses, Predictions};
pub use regrets::Regrets;
