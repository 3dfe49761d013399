//! The constant that fits some residuals best. A residual comes with its weight.

use super::Loss;
use crate::data::Key;
use crate::error::Result;
use crate::peers::{Peers, add_up};

/// Values with their weights.
pub type Residuals = Vec<[f64; 2]>;

/// A share of the weight is reached if no more than this share of it is lacking.
const SLACK: f64 = 1e-12;

impl Loss {
    /// Whether leaves need [`Loss::centres`], because the loss has no useful Hessian.
    pub fn searches_line(self) -> bool {
        matches!(self, Self::Absolute | Self::Huber(_) | Self::Quantile(_))
    }

    /// For each list, the minimum of a loss that [`Loss::searches_line`], with the same lists of
    /// any `peers`. Huber's bends at `bend`. It is 0 where all are empty.
    pub fn centres(
        self,
        lists: &mut [Residuals],
        bend: f64,
        peers: Option<&Peers>,
    ) -> Result<Vec<f64>> {
        let share = if let Self::Quantile(share) = self { share } else { 0.5 };
        let mut centres = quantiles(lists, share, peers)?;
        if matches!(self, Self::Huber(_)) && bend > 0.0 {
            move_to_huber_centres(&mut centres, lists, bend, peers)?;
        }
        Ok(centres)
    }
}

/// Each list's [`quantile`], with the same lists of any `peers`. It is 0 where all are empty.
pub fn quantiles(lists: &mut [Residuals], share: f64, peers: Option<&Peers>) -> Result<Vec<f64>> {
    let own = |list: &mut Residuals| if list.is_empty() { 0.0 } else { quantile(list, share) };
    match peers {
        None => Ok(lists.iter_mut().map(own).collect()),
        Some(peers) => quantiles_with_peers(lists, share, peers),
    }
}

/// Finds the values' keys a byte at a time, from the weight that all processes have at each byte.
fn quantiles_with_peers(lists: &[Residuals], share: f64, peers: &Peers) -> Result<Vec<f64>> {
    /// The bytes found so far, and the weight that is still to be passed among keys that have them.
    #[derive(Clone, Copy, Default)]
    struct Search {
        key: u64,
        wanted: f64,
    }
    // Two for each list, which find different values if the share falls between those.
    let mut searches = vec![Search::default(); 2 * lists.len()];
    for shift in (0..u64::BITS).step_by(8).rev() {
        let mut histograms = vec![[0.0; 256]; searches.len()];
        for (index, (search, histogram)) in searches.iter().zip(&mut histograms).enumerate() {
            for &[value, weight] in &lists[index / 2] {
                let rest = (Key::of_number(value).0 ^ search.key) >> shift;
                histogram.get_mut(rest as usize).into_iter().for_each(|sum| *sum += weight);
            }
        }
        add_up(Some(peers), histograms.as_flattened_mut())?;
        for (index, (search, histogram)) in searches.iter_mut().zip(&histograms).enumerate() {
            if shift == u64::BITS - 8 {
                search.wanted =
                    (share + [-SLACK, SLACK][index % 2]) * histogram.iter().sum::<f64>();
            }
            let last = histogram.iter().rposition(|&weight| weight > 0.0).unwrap_or(0);
            let mut byte = 0;
            while byte < last && (histogram[byte] == 0.0 || histogram[byte] < search.wanted) {
                (search.wanted, byte) = (search.wanted - histogram[byte], byte + 1);
            }
            search.key |= (byte as u64) << shift;
        }
    }
    let value = |search: Search| if search.key == 0 { 0.0 } else { Key(search.key).number() };
    Ok(searches.as_chunks().0.iter().map(|&[low, high]| value(low).midpoint(value(high))).collect())
}

/// The value with `share` of the weight below it; midway, if that holds between two values.
pub(super) fn quantile(mut items: &mut [[f64; 2]], share: f64) -> f64 {
    let weight_of = |items: &[[f64; 2]]| items.iter().map(|item| item[1]).sum::<f64>();
    let total = weight_of(items);
    let (mut wanted, slack) = (share * total, total * SLACK);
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

/// The weighted sum of the distances from `origin`, and the sum of the weights. Each weight is
/// multiplied by a function of its distance.
pub(super) fn sums_from(items: &[[f64; 2]], origin: f64, factor: impl Fn(f64) -> f64) -> [f64; 2] {
    let add = |[sum, total]: [f64; 2], &[value, weight]: &[f64; 2]| {
        let weight = weight * factor(value - origin);
        [sum + weight * (value - origin), total + weight]
    };
    items.iter().fold([0.0; 2], add)
}

/// Reweighted means from the medians on. Each lowers the loss.
fn move_to_huber_centres(
    centres: &mut [f64],
    lists: &[Residuals],
    bend: f64,
    peers: Option<&Peers>,
) -> Result<()> {
    const MAX_STEPS: usize = 50;

    let mut moving = Vec::from_iter(0..lists.len());
    for _ in 0..MAX_STEPS {
        let factor = |distance: f64| bend / distance.abs().max(bend);
        let mut sums =
            Vec::from_iter(moving.iter().map(|&i| sums_from(&lists[i], centres[i], factor)));
        add_up(peers, sums.as_flattened_mut())?;
        let mut steps =
            sums.into_iter().map(|[sum, total]| if total > 0.0 { sum / total } else { 0.0 });
        moving.retain(|&index| {
            let step = steps.next().expect("a step for each list");
            centres[index] += step;
            step.abs() > bend * 1e-8
        });
        if moving.is_empty() {
            break;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rng::{Purpose, Rng};

    #[test]
    fn a_weighted_quantile_is_that_of_repeated_values() {
        let mut rng = Rng::new(0, 0, Purpose::Rows);
        let alone = Peers { words: Box::new(Ok), floats: Box::new(Ok), row_keys: Vec::new() };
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
                let lists = [items.clone(), Vec::new()];
                assert_eq!(quantiles_with_peers(&lists, share, &alone).unwrap(), [expected, 0.0]);
            }
        }
    }
}
