//! Metrics of how well probabilities put the rows of a class before the others.

use crate::data::{ClassLabels, Key, Targets};
use crate::util::error::{Result, ensure};

/// The weight of the rows that have one value of a class's probability.
#[derive(Default)]
struct TiedRows {
    of_class: f64,
    of_others: f64,
}

/// The chance that a row of class 1 outscores one of class 0, with ties counting half.
pub(super) fn auc(proba: &[f64], targets: &Targets) -> Result<f64> {
    let labels: &ClassLabels = targets.try_labels()?;
    ensure!(labels.n_classes == 2, "AUC needs two classes");
    let (mut above, mut area) = (TiedRows::default(), 0.0);
    for_each_cutoff(proba, labels, 1, targets, |tied| {
        area += tied.of_others * (above.of_class + tied.of_class / 2.0);
        above.of_others += tied.of_others;
        above.of_class += tied.of_class;
    });
    Ok(area / (above.of_others * above.of_class))
}

/// The precision at each row's probability of its own class, averaged over the rows of each class
/// and then over the classes that have any.
pub(super) fn average_precision(proba: &[f64], targets: &Targets) -> Result<f64> {
    let labels: &ClassLabels = targets.try_labels()?;
    let of_class = |class: usize| {
        let (mut flagged, mut found, mut sum) = (0.0, 0.0, 0.0);
        for_each_cutoff(proba, labels, class, targets, |tied| {
            (flagged, found) = (flagged + tied.of_others + tied.of_class, found + tied.of_class);
            sum += tied.of_class * found / flagged;
        });
        (found > 0.0).then(|| sum / found)
    };
    let by_class = Vec::from_iter((0..labels.n_classes).filter_map(of_class));
    Ok(by_class.iter().sum::<f64>() / by_class.len() as f64)
}

/// Visits the distinct probabilities of one class, from the highest down.
fn for_each_cutoff(
    proba: &[f64],
    ClassLabels { classes, n_classes }: &ClassLabels,
    class: usize,
    targets: &Targets,
    mut visit: impl FnMut(TiedRows),
) {
    let column = proba.iter().skip(class).step_by(*n_classes);
    let mut rows = Vec::from_iter(column.map(|&p| Key::of_number(p)).zip(0..classes.len()));
    rows.sort_unstable_by_key(|&(key, _)| key);
    for tied in rows.chunk_by(|a, b| a.0 == b.0).rev() {
        let mut weights = [0.0; 2];
        for &(_, row) in tied {
            weights[usize::from(usize::from(classes[row]) == class)] += targets.weight(row);
        }
        visit(TiedRows { of_others: weights[0], of_class: weights[1] });
    }
}
