//! Tables as the caller holds them, and coded for growing.

mod alike;
mod bins;
mod coarse;
mod coded;
mod fingerprint;
mod key;
mod missing;
mod precision;
mod ranks;
mod records;
mod repeats;
mod sparse;
mod table;
mod tall;
mod target;

pub use bins::Binning;
pub use coarse::{COARSE_BUCKETS, Coarse};
pub(crate) use coded::with_codes;
pub use coded::{CodedColumn, CodedTable, Codes, FEW_LEVELS};
pub use key::{Key, threshold_between};
pub use precision::Precision;
pub use records::Records;
pub use repeats::{find_copies, row_hashes};
pub use sparse::{SparseCodes, SparseMatrix};
pub use table::{FeatureKind, Matrix, Table};
pub use target::{Labels, Target, select};
