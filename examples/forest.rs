//! A random forest from Rust alone. Run with `cargo run --release --example forest`.

use hornbeam::data::{ClassLabels, FeatureKind, Matrix, Table, Targets};
use hornbeam::format;
use hornbeam::learner::cart::{Bagging, ForestKind, ForestSettings};
use hornbeam::learner::forest::{Forest, ForestJob};
use hornbeam::learner::model::Model;
use hornbeam::sampling::Sampling;
use hornbeam::util::error::Result;
use hornbeam::util::parallel::Control;
use hornbeam::util::rng::{Rng, Stream};
use ndarray::Array2;

const N_ROWS: usize = 2000;
const N_TREES: usize = 100;

fn main() -> Result<()> {
    // The class says whether a point lies within a circle.
    let mut rng = Rng::new(0, 0, Stream::Rows);
    let points = Array2::from_shape_fn((N_ROWS, 2), |_| rng.unit() - 0.5);
    let classes = points.rows().into_iter().map(|p| u16::from(p.dot(&p) < 0.16)).collect();

    let table = Table::new(Matrix::F64(points.view()), &[FeatureKind::Ordered; 2])?;
    let bagging = Bagging { seed: 0, features_per_tree: 2, features_per_split: 1, oob: true };
    let job = ForestJob {
        targets: Targets::new(ClassLabels { classes, n_classes: 2 }, None),
        settings: ForestSettings::new(ForestKind::Bagging(bagging), "gini"),
        sampling: Some(Sampling {
            replace: true,
            draws: vec![N_ROWS as u32],
            strata: None,
            groups: None,
            rates: None,
        }),
        oob_weights: None,
        shortens_thresholds: false,
        first_tree: 0,
        n_trees: N_TREES,
    };
    let control = Control::default();
    let forest = Forest::fit(&table, job, None, &control)?;
    if let Some([.., overall, _, _]) = forest.oob().map(|oob| oob.curve.as_slice()) {
        println!("Out-of-bag error: {overall:.3}");
    }

    let mut file = Vec::new();
    format::write(&mut file, &Model::Forest(forest), "", true)?;
    let loaded = format::read(file.as_slice())?.model;
    let probabilities = loaded.ensemble().predict(&table, N_TREES, None, &control)?;
    println!("The first point is inside with probability {}", probabilities[1]);
    Ok(())
}
