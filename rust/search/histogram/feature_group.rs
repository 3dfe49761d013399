//! Groups of columns that share a histogram, and how their cells are stored.
//!
//! Columns whose codes fit a byte are bundled and stored row by row, or listed by row if they are
//! mostly one value. A wide column, which has more codes than that, is read where it is. If it has
//! too few rows for each code to deserve a bin, each node bins just the codes that it has.

use std::ops::Range;

use rayon::prelude::*;

use super::bundle::{Bundle, bundle_columns};
use super::bundle_block::BundleBlock;
use super::byte_column::ByteColumn;
use crate::data::{CodedTable, Codes};
use crate::kernels::{MAX_DENSE_COLUMNS, SCREEN_LANES, SparseRows};

/// A listed cell costs about as much as three dense ones.
const MAX_SPARSE_SHARE: f64 = 0.3;
/// A sparse group's histogram stays within the second-level cache.
const MAX_SPARSE_BINS: usize = 1 << 15;
/// Each row of a sparse group costs a mispredicted branch, as much as this many dense cells.
const MIN_SPARSE_COLUMNS: usize = 24;
/// Sparse columns that might fit in this many bundles are bundled, however few cells they have.
const FEW_BUNDLES: f64 = 32.0;
/// With this many rows for each level, a wide factor gets a histogram. Subtracting histograms is
/// then faster than binning the levels of each node.
const MIN_ROWS_PER_WIDE_BIN: usize = 32;
/// The blocks of a dense group share one list of a node's rows.
const MAX_BLOCKS: usize = 4;

/// Some columns, and where their bins lie in a histogram.
pub struct FeatureGroup {
    pub(super) columns: Vec<GroupedColumn>,
    pub(super) n_bins: usize,
    pub(super) storage: Storage,
}

pub(super) struct GroupedColumn {
    pub feature: usize,
    /// One for each stored code, and empty ones up to whole vectors.
    pub bins: Range<usize>,
    /// A stored code whose rows are not added up. Its bin is the node's total less the other bins.
    pub skipped: Option<u8>,
}

pub(super) enum Storage {
    /// The first `n_byte_columns` are in the blocks. Any others are wide, and are read where they
    /// are.
    Dense { blocks: Vec<BundleBlock>, n_byte_columns: usize },
    /// Each row's bins.
    Sparse(SparseRows),
    /// One column with too many codes for a histogram. Each node bins those that it has.
    HighCardinality,
}

impl FeatureGroup {
    /// About the additions that a row takes.
    pub(super) fn cells_per_row(&self) -> usize {
        match &self.storage {
            Storage::Dense { blocks, .. } => {
                blocks.iter().map(|block| block.mappings.len()).sum::<usize>() + self.n_wide()
            }
            _ => self.columns.len(),
        }
    }

    /// The number of columns that have bins, but more codes than a byte holds.
    pub(super) fn n_wide(&self) -> usize {
        if let Storage::Dense { n_byte_columns, .. } = self.storage {
            self.columns.len() - n_byte_columns
        } else {
            0
        }
    }

    fn of_high_cardinality(feature: usize) -> Self {
        let columns = vec![GroupedColumn { feature, bins: 0..0, skipped: None }];
        Self { columns, n_bins: 0, storage: Storage::HighCardinality }
    }

    /// Gives a dense group a column of more codes than a byte holds, to share its lists of rows.
    fn add_wide(&mut self, table: &CodedTable, feature: usize) {
        let bins = self.n_bins..self.n_bins + padded(table.columns[feature].n_stored_codes());
        self.n_bins = bins.end;
        self.columns.push(GroupedColumn { feature, bins, skipped: None });
    }
}

/// Groups all columns that are not constant. The grouping affects only speed, never a result.
pub fn group_features(table: &CodedTable) -> Vec<FeatureGroup> {
    let n_rows = table.n_rows;
    let (dense, sparse) = bundle_or_list(table);
    let (wide, high_cardinality): (Vec<_>, Vec<_>) = wide_features(table).partition(|&feature| {
        let column = &table.columns[feature];
        column.has_many_levels() && column.n_stored_codes() * MIN_ROWS_PER_WIDE_BIN <= n_rows
    });
    let mut groups = dense_groups(dense);
    let n_dense = groups.len().max(wide.len().div_ceil(MAX_BLOCKS));
    groups.resize_with(n_dense, || dense_group(&[]));
    for (turn, feature) in wide.into_iter().enumerate() {
        groups[turn % n_dense].add_wide(table, feature);
    }
    groups.extend(sparse_groups(&sparse, n_rows));
    groups.extend(high_cardinality.into_iter().map(FeatureGroup::of_high_cardinality));
    groups
}

/// Divides the columns of bytes into bundles that are stored densely, and columns that are listed.
fn bundle_or_list(table: &CodedTable) -> (Vec<Bundle<'_>>, Vec<ByteColumn<'_>>) {
    let n_rows = table.n_rows;
    let is_sparse =
        |column: &ByteColumn| column.n_others as f64 <= MAX_SPARSE_SHARE * n_rows as f64;
    let columns =
        (0..table.columns.len()).into_par_iter().filter_map(|f| ByteColumn::new(table, f));
    let mut columns: Vec<_> = columns.filter(|column| column.n_others > 0).collect();
    let are_listed = are_best_listed(columns.iter().filter(|column| is_sparse(column)), n_rows);
    let mut sparse =
        Vec::from_iter(columns.extract_if(.., |column| are_listed && is_sparse(column)));

    let mut dense = bundle_columns(&columns, n_rows);
    let is_listable =
        |bundle: &Bundle| matches!(&bundle.members[..], [column] if is_sparse(column));
    if dense.iter().filter(|bundle| is_listable(bundle)).count() >= MIN_SPARSE_COLUMNS {
        sparse.extend(
            dense.extract_if(.., |bundle| is_listable(bundle)).map(|bundle| bundle.members[0]),
        );
    }
    (dense, sparse)
}

/// Threads share the root's histogram by groups, so their number is a multiple of the threads.
fn dense_groups(bundles: Vec<Bundle>) -> Vec<FeatureGroup> {
    let n_blocks = bundles.len().div_ceil(MAX_DENSE_COLUMNS);
    let n_groups =
        n_blocks.div_ceil(MAX_BLOCKS).next_multiple_of(rayon::current_num_threads()).min(n_blocks);
    let mut groups = Vec::from_iter((0..n_groups).map(|_| Vec::new()));
    bundles.into_iter().enumerate().for_each(|(turn, bundle)| groups[turn % n_groups].push(bundle));
    groups.par_iter().map(|group| dense_group(group)).collect()
}

fn sparse_groups(columns: &[ByteColumn], n_rows: usize) -> Vec<FeatureGroup> {
    let (mut n_bins, mut n_cells) = (0, 0);
    let fits = |_: &ByteColumn, next: &ByteColumn| {
        (n_bins, n_cells) = (n_bins + padded(next.n_codes), n_cells + next.n_others);
        let fits = n_bins <= MAX_SPARSE_BINS && n_cells <= i32::MAX as usize;
        if !fits {
            (n_bins, n_cells) = (0, 0);
        }
        fits
    };
    let groups: Vec<&[ByteColumn]> = columns.chunk_by(fits).collect();
    groups.into_par_iter().map(|group| sparse_group(group, n_rows)).collect()
}

/// Groups that depend only on the number of codes in each column, so that the histograms of all
/// processes in a distributed fit line up.
pub fn group_features_by_position(table: &CodedTable) -> Vec<FeatureGroup> {
    let byte_columns =
        (0..table.columns.len()).filter_map(|feature| ByteColumn::new(table, feature));
    let singles = Vec::from_iter(byte_columns.map(|column| Bundle::of(column, table.n_rows)));
    let wide = |feature: usize| {
        let mut group = dense_group(&[]);
        group.add_wide(table, feature);
        group
    };
    singles
        .chunks(MAX_DENSE_COLUMNS)
        .map(dense_group)
        .chain(wide_features(table).map(wide))
        .collect()
}

/// Whether the sparse `columns` would cost more as bundles than as lists. The number of bundles is
/// estimated as if the columns were independent.
fn are_best_listed<'a>(
    columns: impl Iterator<Item = &'a ByteColumn<'a>> + Clone,
    n_rows: usize,
) -> bool {
    let n_bundles = columns.clone().map(|column| (column.n_codes as f64).log2() / 8.0).sum::<f64>();
    let n_listed = columns.map(|column| column.n_others).sum::<usize>() as f64 / n_rows as f64;
    n_bundles > FEW_BUNDLES.max(n_listed / MAX_SPARSE_SHARE)
}

fn wide_features(table: &CodedTable) -> impl Iterator<Item = usize> {
    (0..table.columns.len()).filter(|&feature| table.columns[feature].n_stored_codes() > 0x100)
}

fn padded(n_codes: usize) -> usize {
    n_codes.next_multiple_of(SCREEN_LANES)
}

fn even_shares<T>(items: &[T], count: usize) -> impl Iterator<Item = &[T]> {
    (0..count)
        .map(move |index| &items[index * items.len() / count..(index + 1) * items.len() / count])
}

/// Places the columns, each given with whether its commonest code is skipped, and counts the bins.
fn lay_out<'a>(
    columns: impl Iterator<Item = (&'a ByteColumn<'a>, bool)>,
) -> (Vec<GroupedColumn>, usize) {
    let mut end = 0;
    let place = |(&ByteColumn { feature, n_codes, commonest, .. }, skips): (&ByteColumn, bool)| {
        end += padded(n_codes);
        GroupedColumn {
            feature,
            bins: end - padded(n_codes)..end,
            skipped: skips.then_some(commonest),
        }
    };
    (columns.map(place).collect(), end)
}

fn dense_group(bundles: &[Bundle]) -> FeatureGroup {
    let (columns, n_bins) =
        lay_out(bundles.iter().flat_map(|bundle| {
            bundle.members.iter().map(|column| (column, bundle.members.len() > 1))
        }));
    let mut first_bins = columns.iter().map(|column| column.bins.start);
    let groups = even_shares(bundles, bundles.len().div_ceil(MAX_DENSE_COLUMNS));
    let blocks = groups.map(|group| BundleBlock::new(group, &mut first_bins)).collect();
    FeatureGroup {
        storage: Storage::Dense { blocks, n_byte_columns: columns.len() },
        columns,
        n_bins,
    }
}

fn sparse_group(byte_columns: &[ByteColumn], n_rows: usize) -> FeatureGroup {
    let (columns, n_bins) = lay_out(byte_columns.iter().map(|column| (column, true)));
    // This first holds where each row's list ends. Filling the lists backwards turns that into
    // where they start.
    let mut starts = vec![0u32; n_rows + 1];
    for column in byte_columns {
        if let Codes::U8(bytes) = column.codes {
            let pairs = starts.iter_mut().zip(bytes);
            pairs.for_each(|(length, &byte)| *length += u32::from(byte != column.commonest));
        } else {
            column.for_each_other(|row, _| starts[row] += 1);
        }
    }
    (1..starts.len()).for_each(|row| starts[row] += starts[row - 1]);
    let mut bins = vec![0; starts[starts.len() - 1] as usize];
    for (column, place) in byte_columns.iter().zip(&columns).rev() {
        column.for_each_other(|row, byte| {
            starts[row] -= 1;
            bins[starts[row] as usize] = place.bins.start as u16 + u16::from(byte);
        });
    }
    FeatureGroup { columns, n_bins, storage: Storage::Sparse(SparseRows { starts, bins }) }
}
