//! Each loss's value, gradient and Hessian, in loops that vectorise.

use super::Loss;
use super::link::two_probabilities;
use crate::kernels::{Cpu, exp, lane_sums, ln};

/// Keeps a mean that has run away from overflowing the sums.
const MAX_LOG_MEAN: f64 = 300.0;

/// Some rows, and room for what a loss says of them. Classes are given by their numbers.
struct Rows<'a> {
    labels: &'a [f64],
    scores: &'a [f64],
    derivatives: &'a mut [[f64; 2]],
    /// For classes, the probability of each row's own stands for its loss.
    losses: &'a mut [f64],
}

impl Loss {
    /// Fills `derivatives`, laid out as the outputs × rows of `scores`, and returns the sum
    /// of the rows' weighted losses.
    ///
    /// The loss is the one that people quote. Squared error and deviance are twice the function
    /// that is differentiated. Huber's loss bends at `bends[0]` for its derivatives, which follow
    /// the residuals, and at `bends[1]` for its value, which must be comparable between rounds.
    pub fn evaluate(
        self,
        cpu: Cpu,
        (labels, weights, scores): (&[f64], Option<&[f64]>, &[f64]),
        bends: [f64; 2],
        (derivatives, scratch): (&mut [[f64; 2]], &mut Vec<f64>),
    ) -> f64 {
        scratch.resize(labels.len(), 0.0);
        let rows = Rows { labels, scores, derivatives, losses: scratch };
        cpu.vectorize(
            #[inline(always)]
            || match self {
                Self::Squared => rows.fill(|y, score| [score - y, 1.0, (score - y) * (score - y)]),
                Self::Absolute => rows.fill(|y, score| pinball(score - y, 1.0, 1.0)),
                Self::Quantile(q) => rows.fill(|y, score| pinball(score - y, 1.0 - q, q)),
                Self::Huber(_) => rows.fill(|y, score| huber(score - y, bends)),
                Self::Tweedie(1.0) => rows.fill(poisson),
                Self::Tweedie(2.0) => rows.fill(gamma),
                Self::Tweedie(power) => rows.fill(
                    #[inline(always)]
                    |y, score| tweedie(y, score, power),
                ),
                Self::Logistic => rows.fill(logistic),
                Self::Softmax => rows.softmax(),
            },
        );
        cpu.vectorize(
            #[inline(always)]
            || match self {
                Self::Logistic | Self::Softmax => log_loss(scratch, weights),
                _ => lane_sums(scratch, weights, |loss, weight| [loss * weight])[0],
            },
        )
    }
}

/// From the probabilities of the rows' own classes, which it overwrites.
#[inline(always)]
fn log_loss(mut probabilities: &mut [f64], weights: Option<&[f64]>) -> f64 {
    // One logarithm serves a product of up to 16 rows, which cannot underflow.
    const HALVINGS: usize = 4;

    for p in probabilities.iter_mut() {
        // As in scikit-learn, a row's loss is capped, so that one unseen class hides nothing.
        *p = if *p > f64::EPSILON { *p } else { f64::EPSILON };
    }
    for _ in 0..if weights.is_none() { HALVINGS } else { 0 } {
        let (kept, folded) = probabilities.split_at_mut(probabilities.len().div_ceil(2));
        kept.iter_mut().zip(folded).for_each(|(product, p)| *product *= *p);
        probabilities = kept;
    }
    for p in probabilities.iter_mut() {
        *p = 0.0 - ln(*p);
    }
    lane_sums(probabilities, weights, |loss, weight| [loss * weight])[0]
}

impl Rows<'_> {
    /// `row` gives the gradient, the Hessian and the loss.
    #[inline(always)]
    fn fill(self, row: impl Fn(f64, f64) -> [f64; 3]) {
        let outputs = self.derivatives.iter_mut().zip(self.losses);
        for ((pair, loss), (&y, &score)) in outputs.zip(self.labels.iter().zip(self.scores)) {
            let [gradient, hessian, value] = row(y, score);
            (*pair, *loss) = ([gradient, hessian], value);
        }
    }

    /// Twice the diagonal of the Hessian bounds the whole of it, so the classes can step at once.
    #[inline(always)]
    fn softmax(self) {
        const RUN: usize = 256;

        let n_rows = self.labels.len();
        for start in (0..n_rows).step_by(RUN) {
            let run = start..n_rows.min(start + RUN);
            let labels = &self.labels[run.clone()];
            let [mut highest, mut totals, mut own] = [[f64::MIN; RUN], [0.0; RUN], [0.0; RUN]];
            for scores in self.scores.chunks(n_rows) {
                for (highest, &score) in highest.iter_mut().zip(&scores[run.clone()]) {
                    *highest = if score > *highest { score } else { *highest };
                }
            }
            for (scores, pairs) in
                self.scores.chunks(n_rows).zip(self.derivatives.chunks_mut(n_rows))
            {
                // The powers wait in the first half of their pairs' room.
                let rows =
                    pairs[run.clone()].as_flattened_mut().iter_mut().zip(&scores[run.clone()]);
                for ((power, &score), (total, highest)) in rows.zip(totals.iter_mut().zip(&highest))
                {
                    *power = exp(score - highest);
                    *total += *power;
                }
            }
            let (inverses, mut powers) = (totals.map(|total| 1.0 / total), [0.0; RUN]);
            for (class, pairs) in self.derivatives.chunks_mut(n_rows).enumerate() {
                let pairs = &mut pairs[run.clone()];
                powers[..run.len()].copy_from_slice(&pairs.as_flattened()[..run.len()]);
                for (row, (pair, &label)) in (0..RUN).zip(pairs.iter_mut().zip(labels)) {
                    let (p, y) = (
                        powers[row] * inverses[row],
                        if label == class as f64 { 1.0 } else { 0.0 },
                    );
                    *pair = [p - y, 2.0 * p * (1.0 - p)];
                    own[row] += p * y;
                }
            }
            self.losses[run.clone()].copy_from_slice(&own[..run.len()]);
        }
    }
}

#[inline(always)]
fn at_most(x: f64, limit: f64) -> f64 {
    if x < limit { x } else { limit }
}

#[inline(always)]
fn pinball(excess: f64, above: f64, below: f64) -> [f64; 3] {
    let slope = if excess > 0.0 {
        above
    } else if excess < 0.0 {
        -below
    } else {
        0.0
    };
    [slope, 1.0, slope * excess]
}

#[inline(always)]
fn huber(excess: f64, [bend, reported_bend]: [f64; 2]) -> [f64; 3] {
    let inner = at_most(excess.abs(), reported_bend);
    [at_most(excess.abs(), bend).copysign(excess), 1.0, inner * (excess.abs() - inner / 2.0)]
}

#[inline(always)]
fn poisson(y: f64, score: f64) -> [f64; 3] {
    let mean = exp(at_most(score, MAX_LOG_MEAN));
    [mean - y, mean, 2.0 * (y * (ln(y) - score) - y + mean)]
}

#[inline(always)]
fn gamma(y: f64, score: f64) -> [f64; 3] {
    let log_ratio = ln(y) - score;
    let ratio = exp(at_most(log_ratio, MAX_LOG_MEAN));
    [1.0 - ratio, ratio, 2.0 * (ratio - log_ratio - 1.0)]
}

#[inline(always)]
fn tweedie(y: f64, score: f64, power: f64) -> [f64; 3] {
    let (low, high) = (1.0 - power, 2.0 - power);
    let observed = y * exp(at_most(low * score, MAX_LOG_MEAN));
    let expected = exp(at_most(high * score, MAX_LOG_MEAN));
    let saturated = if y > 0.0 { exp(high * ln(y)) / (low * high) } else { 0.0 };
    let deviance = 2.0 * (saturated - observed / low + expected / high);
    [expected - observed, high * expected - low * observed, deviance]
}

#[inline(always)]
fn logistic(y: f64, score: f64) -> [f64; 3] {
    let [first, second] = two_probabilities(score);
    [if y > 0.0 { -first } else { second }, first * second, if y > 0.0 { second } else { first }]
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The derivatives and the loss of one row.
    fn row(loss: Loss, y: f64, scores: &[f64]) -> (Vec<[f64; 2]>, f64) {
        let (mut pairs, cpu) = (vec![[0.0; 2]; scores.len()], Cpu::current().unwrap());
        let value =
            loss.evaluate(cpu, (&[y], None, scores), [0.7; 2], (&mut pairs, &mut Vec::new()));
        (pairs, value)
    }

    #[test]
    fn a_log_loss_is_the_capped_sum_of_its_rows() {
        for n_rows in 1..70 {
            let rows = Vec::from_iter(
                (0..n_rows).map(|row| if row < 40 { 0.0 } else { 1.0 / row as f64 }),
            );
            let expected: f64 = rows.iter().map(|p| -p.max(f64::EPSILON).ln()).sum();
            for weights in [None, Some(&[1.0; 70][..n_rows])] {
                assert!((log_loss(&mut rows.clone(), weights) / expected - 1.0).abs() < 1e-14);
            }
        }
    }

    #[test]
    fn derivatives_equal_numerical_ones() {
        use Loss::*;
        const STEP: f64 = 1e-6;

        let losses = [Squared, Absolute, Huber(0.9), Quantile(0.2), Logistic, Softmax];
        for loss in losses.into_iter().chain([1.0, 1.4, 2.0].map(Tweedie)) {
            let halved = if matches!(loss, Squared | Tweedie(_)) { 0.5 } else { 1.0 };
            for (y, score) in
                [0.0, 1.0].into_iter().flat_map(|y| [-2.1, 0.4, 1.3, 3.0].map(|s| (y, s)))
            {
                let y = if loss == Tweedie(2.0) { y + 0.5 } else { y };
                let width = if loss == Softmax { 3 } else { 1 };
                let at = |shift: f64| row(loss, y, &[score + shift, 0.2, -0.5][..width]);
                let (above, below, [gradient, hessian]) = (at(STEP), at(-STEP), at(0.0).0[0]);
                let slope = halved * (above.1 - below.1) / (2.0 * STEP);
                assert!((gradient - slope).abs() < 1e-7, "{loss:?} at {y}, {score}");
                let curvature = (above.0[0][0] - below.0[0][0]) / (2.0 * STEP);
                let expected = match loss {
                    Absolute | Huber(_) | Quantile(_) => 1.0,
                    Softmax => 2.0 * curvature,
                    _ => curvature,
                };
                assert!((hessian - expected).abs() < 1e-7, "{loss:?} at {y}, {score}");
            }
        }
    }
}
