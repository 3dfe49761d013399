//! Tables as the caller holds them, the same coded for growing trees, and their targets.
//!
//! A [`Table`] borrows the caller's arrays. A [`Key`] is any of its cells as an integer that keeps
//! the order of the values. A [`CodedTable`] replaces each cell by its code, which is the rank of
//! its value or of its bin within the column.

mod bins;
mod class_labels;
mod coarse;
mod coded_column;
mod coded_table;
mod fingerprint;
mod key;
mod missing;
mod numeric_labels;
mod precision;
mod ranks;
mod repeats;
mod row_major;
mod shared_bins;
mod shuffled;
mod sparse;
mod table;
mod tall;
mod targets;

pub use bins::Binning;
pub use class_labels::ClassLabels;
pub use coarse::COARSE_BUCKETS;
pub(crate) use coded_column::with_codes;
pub use coded_column::{Coarse, CodedColumn, Codes, FEW_LEVELS};
pub use coded_table::CodedTable;
pub use key::{Key, threshold_between};
pub use numeric_labels::NumericLabels;
pub use precision::Precision;
pub use repeats::{find_copies, row_hashes};
pub use row_major::RowMajorCodes;
pub use shuffled::{Shuffle, ShuffledColumns};
pub use sparse::{SparseCodes, SparseMatrix};
pub use table::{FeatureKind, Matrix, Table};
pub use targets::{Labels, Targets, select};
