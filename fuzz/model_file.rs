//! Loads arbitrary bytes with their checksum mended, and uses whatever model results.

#![no_main]

use hornbeam::data::{Matrix, Table};
use hornbeam::explain;
use hornbeam::format::{self, Contents};
use hornbeam::learner::model::Model;
use hornbeam::util::parallel::Control;
use ndarray::Array2;

const CELLS: [f64; 7] = [0.0, 1.0, f64::NAN, -2.5, 3.0, f64::INFINITY, 70.0];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut file = bytes[..bytes.len().saturating_sub(4)].to_vec();
    file.extend(crc32fast::hash(&file).to_le_bytes());
    if let Ok(Contents { model, metadata, .. }) = format::read(file.as_slice()) {
        let mut again = Vec::new();
        format::write(&mut again, &model, &metadata, false).expect("a Vec takes any bytes");
        assert!(format::read(again.as_slice()).is_ok());
        // One row takes another way through the trees than a block does.
        [1, 17].into_iter().for_each(|n_rows| exercise(&model, n_rows));
    }
});

fn exercise(model: &Model, n_rows: usize) {
    let (ensemble, control) = (model.ensemble(), &Control::default());
    let (kinds, n_trees) = (ensemble.kinds(), ensemble.members().len());
    let cells = Array2::from_shape_fn((n_rows, kinds.len()), |(i, j)| CELLS[(i + 3 * j) % 7]);
    let table = Table::new(Matrix::F64(cells.view()), kinds).expect("it has the columns");
    ensemble.predict(&table, n_trees, None, control).expect("a loaded model predicts");
    drop(ensemble.predict_trees(&table, 0..n_trees, control));
    if n_rows > 1 {
        return;
    }
    drop(explain::shap_values(ensemble, &table, control));
    drop(explain::impurity_decreases(model, control));
    if let Model::Forest(forest) = model {
        drop(forest.quantiles(&table, &[0.5], control));
        drop(forest.oob_quantile_ranks(0.025, control));
        drop(forest.pruning(0).map(|pruning| (pruning.table(0.0), pruning.prune(0.01))));
    }
}
