//! Weighted quantiles and means of residuals, from which the losses of numbers start and step.

use crate::data::{Key, NumericLabels, Targets};
use crate::util::all_reduce::{AllReduce, sum_over_processes};
use crate::util::error::{Result, ensure};

/// A share of the weight counts as reached if it is short by no more than this share.
const SLACK: f64 = 1e-12;

/// A row's label less its score.
#[derive(Clone, Copy)]
pub struct Residual {
    /// That difference.
    pub value: f64,
    /// The row's weight.
    pub weight: f64,
}

/// The residuals where the scores are only the offsets.
pub(super) fn initial_residuals(targets: &Targets, offsets: Option<&[f64]>) -> Vec<Residual> {
    let residual = |(row, label): (usize, &f64)| Residual {
        value: label - offsets.map_or(0.0, |offsets| offsets[row]),
        weight: targets.weight(row),
    };
    targets.labels_as::<NumericLabels>().0.iter().enumerate().map(residual).collect()
}

pub(super) fn check_quantile(quantile: f64) -> Result<()> {
    ensure!(0.0 < quantile && quantile < 1.0, "quantile must lie between 0 and 1, not {quantile}");
    Ok(())
}

/// The weighted sum of the distances from `origin`, and the sum of the weights. Each weight is
/// first multiplied by a function of its distance.
pub(super) fn sums_about(items: &[Residual], origin: f64, factor: impl Fn(f64) -> f64) -> [f64; 2] {
    let add = |[sum, total]: [f64; 2], &Residual { value, weight }: &Residual| {
        let weight = weight * factor(value - origin);
        [sum + weight * (value - origin), total + weight]
    };
    items.iter().fold([0.0; 2], add)
}

/// The value with `share` of the weight below it. If that holds anywhere between two values, it is
/// their midpoint. It is found by quickselect, which reorders `items`.
pub(super) fn weighted_quantile(mut items: &mut [Residual], share: f64) -> f64 {
    let weight_of = |items: &[Residual]| items.iter().map(|item| item.weight).sum::<f64>();
    let total = weight_of(items);
    let (mut wanted, slack) = (share * total, total * SLACK);
    // The least value above all that are still among `items`.
    let mut next = None;
    loop {
        let middle = items.len() / 2;
        let (lower, &mut Residual { value, weight }, upper) =
            items.select_nth_unstable_by(middle, |a, b| a.value.total_cmp(&b.value));
        let below = weight_of(lower);
        if !lower.is_empty() && below >= wanted - slack {
            (items, next) = (lower, Some(value));
        } else if !upper.is_empty() && below + weight < wanted - slack {
            (items, wanted) = (upper, wanted - below - weight);
        } else {
            let next = upper.iter().map(|item| item.value).chain(next).reduce(f64::min);
            let is_between = below + weight <= wanted + slack;
            return next.filter(|_| is_between).map_or(value, |next| value.midpoint(next));
        }
    }
}

/// Each list's [`weighted_quantile`], or 0 if it is empty. With `all_reduce`, each list stands for
/// the union of that list in all processes.
pub(super) fn weighted_quantiles(
    lists: &mut [Vec<Residual>],
    share: f64,
    all_reduce: Option<&AllReduce>,
) -> Result<Vec<f64>> {
    let own = |list: &mut Vec<Residual>| {
        if list.is_empty() { 0.0 } else { weighted_quantile(list, share) }
    };
    match all_reduce {
        None => Ok(lists.iter_mut().map(own).collect()),
        Some(all_reduce) => distributed_quantiles(lists, share, all_reduce),
    }
}

/// A radix select, which sends no rows. It finds the key of each quantile one byte at a time, from
/// a histogram of the next byte among the keys that start with the bytes found so far.
fn distributed_quantiles(
    lists: &[Vec<Residual>],
    share: f64,
    all_reduce: &AllReduce,
) -> Result<Vec<f64>> {
    #[derive(Clone, Copy, Default)]
    struct KeySearch {
        /// The bytes found so far.
        key: u64,
        /// The weight that is still to be passed, among the keys that start with them.
        wanted: f64,
    }
    // Each list has two searches, for a little less and a little more than the share. They end at
    // different values if the share falls between two.
    let mut searches = vec![KeySearch::default(); 2 * lists.len()];
    for shift in (0..u64::BITS).step_by(8).rev() {
        let mut histograms = vec![[0.0; 256]; searches.len()];
        for (index, (search, histogram)) in searches.iter().zip(&mut histograms).enumerate() {
            for &Residual { value, weight } in &lists[index / 2] {
                let rest = (Key::of_number(value).0 ^ search.key) >> shift;
                histogram.get_mut(rest as usize).into_iter().for_each(|sum| *sum += weight);
            }
        }
        sum_over_processes(Some(all_reduce), histograms.as_flattened_mut())?;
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
    let value = |search: KeySearch| if search.key == 0 { 0.0 } else { Key(search.key).number() };
    Ok(searches.as_chunks().0.iter().map(|&[low, high]| value(low).midpoint(value(high))).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::util::rng::{Rng, Stream};

    #[test]
    fn a_weighted_quantile_is_that_of_repeated_values() {
        let mut rng = Rng::new(0, 0, Stream::Rows);
        let alone = AllReduce { words: Box::new(Ok), floats: Box::new(Ok) };
        for len in (1..40).cycle().take(400) {
            let draw =
                |_| Residual { value: rng.below(30) as f64, weight: 1.0 + rng.below(3) as f64 };
            let mut items = Vec::from_iter((0..len).map(draw));
            let mut all =
                Vec::from_iter(items.iter().flat_map(|own| vec![own.value; own.weight as usize]));
            all.sort_by(f64::total_cmp);
            for share in [0.125, 0.5, 0.75] {
                let place = share * all.len() as f64;
                let expected = all[place.ceil() as usize - 1].midpoint(all[place as usize]);
                assert_eq!(weighted_quantile(&mut items, share), expected);
                let lists = [items.clone(), Vec::new()];
                assert_eq!(distributed_quantiles(&lists, share, &alone).unwrap(), [expected, 0.0]);
            }
        }
    }
}
