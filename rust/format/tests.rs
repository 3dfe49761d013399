//! Files that pass the checksum must still be unable to cause a panic.

use ndarray::Array2;

use super::*;
use crate::criterion::Impurity;
use crate::data::{Column, FeatureKind, Labels, Table, Target};
use crate::forest::{Ensemble, Job, Settings, Voting};
use crate::grow::SizeLimits;
use crate::inspect::impurity_decreases;
use crate::parallel::Control;
use crate::predict::Decision;
use crate::rng::{Purpose, Rng};
use crate::sample::Sampling;
use crate::split::SplitRules;

const N_ROWS: usize = 40;
const KINDS: [FeatureKind; 3] =
    [FeatureKind::Ordered, FeatureKind::Factor(4), FeatureKind::Factor(90)];

fn job(labels: Labels) -> Job {
    let rules = SplitRules {
        impurity: Impurity::Gini,
        min_samples_split: 6,
        min_samples_leaf: 1,
        min_weight_fraction_leaf: 0.0,
        max_bins: None,
        random_splits: false,
        discount_levels: false,
    };
    let settings = Settings {
        size: SizeLimits::default(),
        rules,
        ensemble: Some(Ensemble {
            seed: 1,
            features_per_tree: 3,
            features_per_split: 1,
            oob: true,
        }),
        voting: Voting::Soft,
        member_decision: Decision::Likeliest,
        decision: Decision::Likeliest,
    };
    let sampling = Sampling { replace: true, draws: vec![40], strata: None, groups: None };
    Job { target: Target { labels, weights: None }, settings, sampling: Some(sampling), n_trees: 3 }
}

#[test]
fn files_round_trip_and_damage_never_panics() {
    let mut rng = Rng::new(0, 0, Purpose::Rows);
    let cells = Array2::from_shape_fn((N_ROWS, 3), |(_, j)| rng.below([30, 5, 90][j]) as f64);
    let table = Table::new(cells.columns().into_iter().map(Column::F64).collect(), &KINDS).unwrap();
    let classes = (0..N_ROWS).map(|_| rng.below(3) as u16).collect();
    let numbers = (0..N_ROWS).map(|_| rng.unit()).collect();
    let control = Control::default();

    for labels in [Labels::Classes { classes, n_classes: 3 }, Labels::Numbers(numbers)] {
        let forest = Forest::fit(&table, job(labels), None, &control).unwrap();
        let bytes = write(&forest, "about", false);
        let (loaded, metadata) = read(&bytes).unwrap();
        assert_eq!((write(&loaded, metadata, false), metadata), (bytes.clone(), "about"));
        let sums = |forest: &Forest| forest.sums(&table, 0..3, &control).unwrap();
        assert_eq!(sums(&loaded), sums(&forest));

        let body = bytes.len() - 4;
        let mut n_refused = 0;
        for (position, value) in (12..body).flat_map(|at| [0, 1, 77, 255].map(|value| (at, value)))
        {
            let mut damaged = bytes[..body].to_vec();
            damaged[position] = value;
            damaged.extend(crc32fast::hash(&damaged).to_le_bytes());
            match read(&damaged) {
                Err(_) => n_refused += 1,
                Ok((forest, _)) => {
                    drop(forest.sums(&table, 0..forest.members().len(), &control));
                    drop(forest.in_bag_counts(&control));
                    drop(impurity_decreases(&forest, &control));
                }
            }
        }
        assert!(n_refused > body / 4);
    }
}
