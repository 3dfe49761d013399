//! Permutation importance on any labelled rows: how a model scores with some columns shuffled.

use crate::data::{Shuffle, Table};
use crate::model::Ensemble;
use crate::util::error::{Result, ensure};
use crate::util::parallel::Control;
use crate::util::rng::{Rng, Stream};

/// What to shuffle.
pub struct PermutationPlan<'a> {
    /// Lists of features that are shuffled together.
    pub groups: &'a [Vec<usize>],
    /// The number of shuffles of each.
    pub n_repeats: usize,
    /// Seeds the shuffles. Within one repeat, all groups get the same order of the rows.
    pub seed: u64,
}

/// The predictions after one shuffle.
pub struct ShuffledPredictions<'a> {
    /// Rows × predictions.
    pub predictions: Vec<f64>,
    /// The features that were shuffled. There are none for the intact table.
    pub features: &'a [usize],
    /// For each row, the row whose cells it had in those features.
    pub donors: &'a [u32],
}

/// The `score` of the intact table, and then repeats × groups of its scores after each shuffle.
pub fn permutation_scores(
    ensemble: &Ensemble,
    table: &mut Table,
    offsets: Option<&[f64]>,
    plan: PermutationPlan,
    score: impl Fn(ShuffledPredictions) -> Result<f64>,
    control: &Control,
) -> Result<Vec<f64>> {
    ensure!(table.n_rows() > 0, "X has no rows to shuffle");
    let predict =
        |table: &Table| ensemble.predict(table, ensemble.members().len(), offsets, control);
    let predictions = predict(table)?;
    let mut scores = vec![score(ShuffledPredictions { predictions, features: &[], donors: &[] })?];
    // Only the columns that some split reads need to be copied.
    let is_used =
        |feature: &usize| ensemble.used_features().binary_search(&(*feature as u32)).is_ok();
    for repeat in 0..plan.n_repeats {
        let shuffle =
            Shuffle::new(table.n_rows(), &mut Rng::new(plan.seed, repeat, Stream::Shuffles));
        for features in plan.groups {
            let used = Vec::from_iter(features.iter().copied().filter(is_used));
            let columns = shuffle.apply(table, &used)?;

            let predictions = table.with_columns_replaced(&used, columns.matrix(), predict)?;
            scores.push(score(ShuffledPredictions {
                predictions,
                features,
                donors: shuffle.donors(),
            })?);
        }
    }
    Ok(scores)
}
