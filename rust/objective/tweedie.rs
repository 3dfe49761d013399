//! The deviance of a Tweedie distribution under a log link. Its variance is a power of its mean:
//! 1 gives Poisson's distribution, and 2 the gamma.

use super::contract::log_ratio;
use super::contract::{Objective, PointLoss, ScoreBlock, at_most};
use crate::data::{NumericLabels, Targets};
use crate::kernels::{exp, ln};
use crate::metric::poisson_deviance;
use crate::model::Link;
use crate::util::error::{Result, ensure};

/// Keeps a mean that has run away from overflowing the sums.
const MAX_LOG_MEAN: f64 = 300.0;

pub(super) struct Tweedie {
    power: f64,
}

impl Tweedie {
    pub fn new(power: f64) -> Result<Self> {
        ensure!((1.0..=2.0).contains(&power), "tweedie_power must be from 1 to 2, not {power}");
        Ok(Self { power })
    }
}

impl Objective for Tweedie {
    fn link(&self) -> Link {
        Link::Log
    }

    fn base_score(&self, targets: &Targets, offsets: Option<&[f64]>) -> Vec<f64> {
        let (mut observed, mut expected) = (0.0, 0.0);
        for (row, label) in targets.labels_as::<NumericLabels>().0.iter().enumerate() {
            let (offset, weight) =
                (offsets.map_or(0.0, |offsets| offsets[row]), targets.weight(row));
            observed += weight * label * exp((1.0 - self.power) * offset);
            expected += weight * exp((2.0 - self.power) * offset);
        }
        vec![log_ratio(observed, expected)]
    }

    /// The general formula divides by 0 at both ends of the range of powers.
    fn evaluate(&self, block: ScoreBlock) -> f64 {
        match self.power {
            1.0 => block.evaluate_each(poisson),
            2.0 => block.evaluate_each(gamma),
            power => block.evaluate_each(
                #[inline(always)]
                |label, score| between(label, score, power),
            ),
        }
    }

    fn max_leaf_value(&self) -> f64 {
        2.0
    }
}

#[inline(always)]
fn poisson(label: f64, score: f64) -> PointLoss {
    let mean = exp(at_most(score, MAX_LOG_MEAN));
    PointLoss {
        gradient: mean - label,
        hessian: mean,
        loss: poisson_deviance(label, mean, ln(label) - score),
    }
}

#[inline(always)]
fn gamma(label: f64, score: f64) -> PointLoss {
    let log_ratio = ln(label) - score;
    let ratio = exp(at_most(log_ratio, MAX_LOG_MEAN));
    PointLoss { gradient: 1.0 - ratio, hessian: ratio, loss: 2.0 * (ratio - log_ratio - 1.0) }
}

#[inline(always)]
fn between(label: f64, score: f64, power: f64) -> PointLoss {
    let (low, high) = (1.0 - power, 2.0 - power);
    let observed = label * exp(at_most(low * score, MAX_LOG_MEAN));
    let expected = exp(at_most(high * score, MAX_LOG_MEAN));
    let saturated = if label > 0.0 { exp(high * ln(label)) / (low * high) } else { 0.0 };
    PointLoss {
        gradient: expected - observed,
        hessian: high * expected - low * observed,
        loss: 2.0 * (saturated - observed / low + expected / high),
    }
}
