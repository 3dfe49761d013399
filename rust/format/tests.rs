//! Files that pass the checksum must still be unable to cause a panic.

use ndarray::Array2;

use super::file::{Contents, read, write};
use crate::data::{ClassLabels, FeatureKind, Matrix, NumericLabels, Table, Targets};
use crate::explain::{impurity_decreases, shap_values};
use crate::grow::SizeLimits;
use crate::learner::boosting::{BoostJob, BoostRun, BoostSettings, Dataset, Schedule, boost};
use crate::learner::cart::{Bagging, ForestKind, ForestSettings};
use crate::learner::forest::{Forest, ForestJob};
use crate::learner::model::Model;
use crate::objective::{LossSettings, builtin_objective};
use crate::sampling::Sampling;
use crate::search::histogram::HistogramRules;
use crate::util::parallel::Control;
use crate::util::rng::{Rng, Stream};

const N_ROWS: usize = 40;
const KINDS: [FeatureKind; 3] =
    [FeatureKind::Ordered, FeatureKind::Factor(4), FeatureKind::Factor(90)];

fn forest(table: &Table, targets: Targets, criterion: &str) -> Model {
    let bagging = Bagging { seed: 1, features_per_tree: 3, features_per_split: 1, oob: true };
    let mut settings = ForestSettings::new(ForestKind::Bagging(bagging), criterion);
    settings.rules.rows.min_samples_split = 6;
    let weights = Some(Vec::from_iter((0..N_ROWS).map(|row| 0.5 + (row % 2) as f64)));
    let rates = weights.clone();
    let sampling =
        Some(Sampling { replace: true, draws: vec![40], strata: None, groups: None, rates });
    let job = ForestJob {
        targets,
        oob_weights: weights,
        settings,
        sampling,
        shortens_thresholds: false,
        first_tree: 0,
        n_trees: 3,
    };
    Model::Forest(Forest::fit(table, job, None, &Control::default()).unwrap())
}

fn booster(table: &Table, targets: Targets, loss: &str) -> Model {
    let settings = BoostSettings {
        size: SizeLimits { max_depth: Some(2), max_leaf_nodes: None },
        rules: HistogramRules { features_per_split: 3, ..HistogramRules::default() },
        shares_trees: true,
        learning_rate: 0.1,
        max_bins: Some(8),
        subsample: 1.0,
        features_per_tree: 3,
        seed: 0,
        decision: Default::default(),
    };
    let job = BoostJob {
        training: Dataset { table, targets, offsets: None },
        validation: None,
        objective: builtin_objective(&LossSettings { name: loss.into(), parameter: None }).unwrap(),
        settings,
        earlier: None,
        distributed: None,
    };
    let mut run = BoostRun::new(job, &Control::default()).unwrap();
    let schedule =
        Schedule { max_rounds: 3, patience: None, higher_is_better: false, prolonging_gain: None };
    boost(&mut [&mut run], schedule, &Control::default()).unwrap();
    Model::Booster(run.booster(3).unwrap())
}

fn to_bytes(model: &Model) -> Vec<u8> {
    let mut bytes = Vec::new();
    write(&mut bytes, model, "about", false).unwrap();
    bytes
}

fn exercise(model: &Model, table: &Table) {
    let control = &Control::default();
    drop(model.ensemble().predict(table, 1, None, control));
    drop(shap_values(model.ensemble(), table, control));
    drop(impurity_decreases(model, control));
    if let Model::Forest(forest) = model {
        drop(forest.in_bag_counts(control));
        drop(forest.quantiles(table, &[0.5], control));
        drop(forest.oob_quantile_ranks(0.025, control));
        drop(forest.prune(0.01, None, control));
    }
}

#[test]
fn files_round_trip_and_damage_never_panics() {
    let mut rng = Rng::new(0, 0, Stream::Rows);
    let cells = Array2::from_shape_fn((N_ROWS, 3), |(_, j)| match rng.below([30, 5, 90][j]) {
        4 => f64::NAN,
        cell => cell as f64,
    });
    let table = Table::new(Matrix::F64(cells.view()), &KINDS).unwrap();
    let classes = (0..N_ROWS).map(|_| rng.below(3) as u16).collect();
    let numbers = (0..N_ROWS).map(|_| rng.unit()).collect();

    let classes = Targets::new(ClassLabels { classes, n_classes: 3 }, None);
    let numbers = Targets::new(NumericLabels(numbers), None);
    let models = [
        forest(&table, classes.clone(), "gini"),
        forest(&table, numbers.clone(), "squared_error"),
        forest(&table, numbers.clone(), "poisson"),
        booster(&table, classes, "softmax"),
        booster(&table, numbers, "squared_error"),
    ];
    for model in models {
        let bytes = to_bytes(&model);
        let Contents { model: loaded, metadata, version } = read(bytes.as_slice()).unwrap();
        assert_eq!((to_bytes(&loaded), metadata.as_str(), version), (bytes.clone(), "about", 2));
        let sums =
            |model: &Model| model.ensemble().sums(&table, 0..3, &Control::default()).unwrap();
        assert_eq!(sums(&loaded), sums(&model));

        let body = bytes.len() - 4;
        let mut n_refused = 0;
        for (position, value) in (12..body).flat_map(|at| [0, 1, 77, 255].map(|value| (at, value)))
        {
            let mut damaged = bytes[..body].to_vec();
            damaged[position] = value;
            damaged.extend(crc32fast::hash(&damaged).to_le_bytes());
            match read(damaged.as_slice()) {
                Err(_) => n_refused += 1,
                Ok(Contents { model, .. }) => exercise(&model, &table),
            }
        }
        assert!(n_refused > body / 4);
    }
}
