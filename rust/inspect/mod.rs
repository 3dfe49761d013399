//! What can be read from a fitted model.

mod dependence;
mod importance;
mod oob_impurity;
mod oob_permutation;
mod proximity;
mod shap;

pub use dependence::{Axis, sums_on_grid};
pub use importance::{ByTree, impurity_decreases, split_counts};
pub use oob_impurity::oob_impurity_decreases;
pub use oob_permutation::{Permutation, oob_permutation_losses};
pub use proximity::proximity;
pub use shap::{expected_sums, shap_values};
