//! What can be read from a fitted model: importance, SHAP values, partial dependence, proximity.

mod dependence;
mod importance;
mod oob_impurity;
mod oob_permutation;
mod permutation;
mod proximity;
mod shap;

pub use dependence::{GridAxis, predict_on_grid};
pub use importance::{CsrMatrix, impurity_decreases, split_counts};
pub use oob_impurity::oob_impurity_decreases;
pub use oob_permutation::{OobPermutation, oob_permutation_losses};
pub use permutation::{PermutationPlan, ShuffledPredictions, permutation_scores};
pub use proximity::proximity;
pub use shap::{expected_sums, shap_values};
