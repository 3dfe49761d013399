//! The constant that fits some residuals best. A residual comes with its weight.

use super::Loss;

impl Loss {
    /// Whether leaves need [`Loss::centre`], because the loss has no useful Hessian.
    pub fn searches_line(self) -> bool {
        matches!(self, Self::Absolute | Self::Huber(_) | Self::Quantile(_))
    }

    /// The minimum of the loss under the identity link. Huber's bends at `bend`.
    pub fn centre(self, residuals: &mut [[f64; 2]], bend: f64) -> f64 {
        match self {
            Self::Absolute => quantile(residuals, 0.5),
            Self::Quantile(share) => quantile(residuals, share),
            Self::Huber(_) => huber_centre(residuals, bend),
            _ => residuals[0][0] + mean_from(residuals, residuals[0][0], |_| 1.0),
        }
    }
}

/// The value with `share` of the weight below it; midway, if that holds between two values.
pub fn quantile(mut items: &mut [[f64; 2]], share: f64) -> f64 {
    let weight_of = |items: &[[f64; 2]]| items.iter().map(|item| item[1]).sum::<f64>();
    let total = weight_of(items);
    let (mut wanted, slack) = (share * total, total * 1e-12);
    // The least value above all of `items`.
    let mut next = None;
    loop {
        let middle = items.len() / 2;
        let (lower, &mut [value, weight], upper) =
            items.select_nth_unstable_by(middle, |a, b| a[0].total_cmp(&b[0]));
        let below = weight_of(lower);
        if !lower.is_empty() && below >= wanted - slack {
            (items, next) = (lower, Some(value));
        } else if !upper.is_empty() && below + weight < wanted - slack {
            (items, wanted) = (upper, wanted - below - weight);
        } else {
            let next = upper.iter().map(|item| item[0]).chain(next).reduce(f64::min);
            let is_between = below + weight <= wanted + slack;
            return next.filter(|_| is_between).map_or(value, |next| value.midpoint(next));
        }
    }
}

/// The mean distance from `origin`, with each weight multiplied by a function of the distance.
fn mean_from(items: &[[f64; 2]], origin: f64, factor: impl Fn(f64) -> f64) -> f64 {
    let add = |[sum, total]: [f64; 2], &[value, weight]: &[f64; 2]| {
        let weight = weight * factor(value - origin);
        [sum + weight * (value - origin), total + weight]
    };
    let [sum, total] = items.iter().fold([0.0; 2], add);
    sum / total
}

/// Reweighted means from the median on. Each lowers the loss.
fn huber_centre(residuals: &mut [[f64; 2]], bend: f64) -> f64 {
    const MAX_STEPS: usize = 50;

    let mut centre = quantile(residuals, 0.5);
    for _ in 0..if bend > 0.0 { MAX_STEPS } else { 0 } {
        let step = mean_from(residuals, centre, |distance| bend / distance.abs().max(bend));
        centre += step;
        if step.abs() <= bend * 1e-8 {
            break;
        }
    }
    centre
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rng::{Purpose, Rng};

    #[test]
    fn a_weighted_quantile_is_that_of_repeated_values() {
        let mut rng = Rng::new(0, 0, Purpose::Rows);
        for len in (1..40).cycle().take(400) {
            let mut items = Vec::from_iter(
                (0..len).map(|_| [rng.below(30), 1 + rng.below(3)].map(|x| x as f64)),
            );
            let mut all = Vec::from_iter(items.iter().flat_map(|&[x, w]| vec![x; w as usize]));
            all.sort_by(f64::total_cmp);
            for share in [0.125, 0.5, 0.75] {
                let place = share * all.len() as f64;
                let expected = all[place.ceil() as usize - 1].midpoint(all[place as usize]);
                assert_eq!(quantile(&mut items, share), expected);
            }
        }
    }
}
