//! Every built-in objective's derivatives, against finite differences of its loss.

use super::contract::{AllScores, Objective, PointLoss, ScoreBlock};
use super::{LossSettings, builtin_objective};
use crate::kernels::Cpu;
use crate::model::Link;

const STEP: f64 = 1e-6;

/// The gradient and the Hessian of the first score of one row, and its loss.
fn evaluate(objective: &dyn Objective, label: f64, scores: &[f64]) -> PointLoss {
    let (derivatives, cpu) = (&mut vec![[0.0; 2]; scores.len()], Cpu::current().unwrap());
    let (labels, losses) = (&[label], &mut [0.0]);
    let block =
        ScoreBlock { first_row: 0, labels, weights: None, scores, derivatives, losses, cpu };
    let loss = objective.evaluate(block);
    PointLoss { gradient: derivatives[0][0], hessian: derivatives[0][1], loss }
}

/// Checks that the loss's slope is `multiple` times the gradient, and that the Hessian is what
/// `hessian` makes of the gradient's slope.
fn check(name: &str, parameter: f64, multiple: f64, hessian: impl Fn(f64) -> f64) {
    let settings = LossSettings { name: name.into(), parameter: Some(parameter) };
    let mut objective = builtin_objective(&settings).unwrap();
    let rows = AllScores { labels: &[0.7], weights: None, scores: vec![0.0], all_reduce: None };
    objective.prepare(rows).unwrap();
    let n_scores = if objective.link() == Link::Softmax { 3 } else { 1 };
    let labels = if parameter == 2.0 { [0.5, 1.5] } else { [0.0, 1.0] };
    for (label, score) in labels.into_iter().flat_map(|y| [-2.1, 0.4, 1.3, 3.0].map(|s| (y, s))) {
        let at = |shift: f64| evaluate(&*objective, label, &[score + shift, 0.2, -0.5][..n_scores]);
        let (above, below, own) = (at(STEP), at(-STEP), at(0.0));
        let slope = (above.loss - below.loss) / (2.0 * STEP);
        let curvature = (above.gradient - below.gradient) / (2.0 * STEP);
        assert!((own.gradient - slope / multiple).abs() < 1e-7, "{name} at {label}, {score}");
        assert!((own.hessian - hessian(curvature)).abs() < 1e-7, "{name} at {label}, {score}");
        assert!(!objective.has_unit_hessian() || own.hessian == 1.0, "{name}");
    }
}

#[test]
fn derivatives_equal_numerical_ones() {
    check("squared_error", 0.0, 2.0, |curvature| curvature);
    check("absolute_error", 0.0, 1.0, |_| 1.0);
    check("quantile", 0.2, 1.0, |_| 1.0);
    check("huber", 0.9, 1.0, |_| 1.0);
    // The Hessian is delta / s where the curvature is its cube, with s the root of delta² + r².
    check("pseudo_huber", 0.9, 1.0, f64::cbrt);
    check("logistic", 0.0, 1.0, |curvature| curvature);
    check("softmax", 0.0, 1.0, |curvature| 2.0 * curvature);
    for power in [1.0, 1.4, 2.0] {
        check("tweedie", power, 2.0, |curvature| curvature);
    }
}
