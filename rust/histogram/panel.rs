//! Groups of columns that are stored row by row and added up together.

use std::ops::Range;

use rayon::prelude::*;

use super::block::Block;
use super::bundle::{Bundle, bundles};
use super::narrow::Narrow;
use crate::data::{CodedTable, Codes};
use crate::kernels::{MAX_DENSE_COLUMNS, SCREEN_LANES, SparseRows};

/// A listed cell costs about as much as three dense ones.
const MAX_SPARSE_SHARE: f64 = 0.3;
/// A sparse panel's histogram stays within the second-level cache.
const MAX_SPARSE_BINS: usize = 1 << 15;
/// Each row of a sparse panel costs a mispredicted branch, as much as this many dense cells.
const MIN_SPARSE_COLUMNS: usize = 24;
/// Sparse columns that may fit this many bundles are worth a try, however few cells they list.
const FEW_BUNDLES: f64 = 32.0;
/// With this many rows to a level, subtracting histograms beats ranking the levels of each node.
const MIN_ROWS_PER_LONG_BIN: usize = 32;
/// The blocks of a dense panel share one list of a node's rows.
const MAX_BLOCKS: usize = 4;

/// Some columns, and where their bins lie in a histogram.
pub struct Panel {
    pub(super) columns: Vec<PanelColumn>,
    pub(super) n_bins: usize,
    pub(super) storage: Storage,
}

pub(super) struct PanelColumn {
    pub feature: usize,
    /// One for each stored code, and empty ones up to whole vectors.
    pub bins: Range<usize>,
    /// A stored code whose rows are not added up, since they are all the rest.
    pub skipped: Option<u8>,
}

pub(super) enum Storage {
    /// The columns of bytes. Those after them have more codes, and are read where they are.
    Dense { blocks: Vec<Block>, n_narrow: usize },
    /// Each row's bins.
    Sparse(SparseRows),
    /// One column of too many values for a histogram. Each node ranks those that it has.
    Loose,
}

impl Panel {
    /// About the additions that a row takes.
    pub(super) fn cells_per_row(&self) -> usize {
        match &self.storage {
            Storage::Dense { blocks, .. } => {
                blocks.iter().map(|block| block.outlets.len()).sum::<usize>() + self.n_long()
            }
            _ => self.columns.len(),
        }
    }

    /// The number of columns that have bins, but more codes than a byte holds.
    pub(super) fn n_long(&self) -> usize {
        if let Storage::Dense { n_narrow, .. } = self.storage {
            self.columns.len() - n_narrow
        } else {
            0
        }
    }

    fn loose(feature: usize) -> Self {
        let columns = vec![PanelColumn { feature, bins: 0..0, skipped: None }];
        Self { columns, n_bins: 0, storage: Storage::Loose }
    }

    /// Gives a dense panel a column of more codes than a byte holds, to share its lists of rows.
    fn add_long(&mut self, table: &CodedTable, feature: usize) {
        let bins = self.n_bins..self.n_bins + padded(table.columns[feature].n_stored_codes());
        self.n_bins = bins.end;
        self.columns.push(PanelColumn { feature, bins, skipped: None });
    }
}

/// The panels of all columns that are not constant. No result depends on the grouping.
pub fn panels(table: &CodedTable) -> Vec<Panel> {
    let n_rows = table.n_rows;
    let is_sparse = |column: &Narrow| column.n_others as f64 <= MAX_SPARSE_SHARE * n_rows as f64;
    let narrow = (0..table.columns.len()).into_par_iter().filter_map(|f| Narrow::new(table, f));
    let mut narrow: Vec<_> = narrow.filter(|column| column.n_others > 0).collect();
    let are_listed = are_best_listed(narrow.iter().filter(|column| is_sparse(column)), n_rows);
    let mut sparse =
        Vec::from_iter(narrow.extract_if(.., |column| are_listed && is_sparse(column)));

    let mut dense = bundles(&narrow, n_rows);
    let is_listable =
        |bundle: &Bundle| matches!(&bundle.members[..], [column] if is_sparse(column));
    if dense.iter().filter(|bundle| is_listable(bundle)).count() >= MIN_SPARSE_COLUMNS {
        sparse.extend(
            dense.extract_if(.., |bundle| is_listable(bundle)).map(|bundle| bundle.members[0]),
        );
    }

    let (long, loose): (Vec<_>, Vec<_>) = wide_features(table).partition(|&feature| {
        let column = &table.columns[feature];
        column.has_many_levels() && column.n_stored_codes() * MIN_ROWS_PER_LONG_BIN <= n_rows
    });

    // Threads share the root by panels, so each gets as many.
    let (n_blocks, n_threads) =
        (dense.len().div_ceil(MAX_DENSE_COLUMNS), rayon::current_num_threads());
    let n_dense = n_blocks.div_ceil(MAX_BLOCKS).next_multiple_of(n_threads).min(n_blocks);
    let mut groups = Vec::from_iter((0..n_dense).map(|_| Vec::new()));
    dense.into_iter().enumerate().for_each(|(turn, bundle)| groups[turn % n_dense].push(bundle));
    let mut panels: Vec<Panel> = groups.par_iter().map(|group| dense_panel(group)).collect();
    drop(groups);
    let n_hosts = n_dense.max(long.len().div_ceil(MAX_BLOCKS));
    panels.resize_with(n_hosts, || dense_panel(&[]));
    for (turn, feature) in long.into_iter().enumerate() {
        panels[turn % n_hosts].add_long(table, feature);
    }

    let (mut n_bins, mut n_cells) = (0, 0);
    let fits = |_: &Narrow, next: &Narrow| {
        (n_bins, n_cells) = (n_bins + padded(next.n_codes), n_cells + next.n_others);
        let fits = n_bins <= MAX_SPARSE_BINS && n_cells <= i32::MAX as usize;
        if !fits {
            (n_bins, n_cells) = (0, 0);
        }
        fits
    };
    let groups: Vec<&[Narrow]> = sparse.chunk_by(fits).collect();
    panels.par_extend(groups.into_par_iter().map(|group| sparse_panel(group, n_rows)));
    panels.extend(loose.into_iter().map(Panel::loose));
    panels
}

/// Panels that depend only on the columns' codes, so that processes can add their histograms.
pub fn panels_for_peers(table: &CodedTable) -> Vec<Panel> {
    let narrow = (0..table.columns.len()).filter_map(|feature| Narrow::new(table, feature));
    let singles = Vec::from_iter(narrow.map(|column| Bundle::of(column, table.n_rows)));
    let long = |feature: usize| {
        let mut panel = dense_panel(&[]);
        panel.add_long(table, feature);
        panel
    };
    singles
        .chunks(MAX_DENSE_COLUMNS)
        .map(dense_panel)
        .chain(wide_features(table).map(long))
        .collect()
}

/// Whether the sparse `columns` would cost more as bundles, supposing that they are independent.
fn are_best_listed<'a>(
    columns: impl Iterator<Item = &'a Narrow<'a>> + Clone,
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
fn lay_out<'a>(columns: impl Iterator<Item = (&'a Narrow<'a>, bool)>) -> (Vec<PanelColumn>, usize) {
    let mut end = 0;
    let place = |(&Narrow { feature, n_codes, commonest, .. }, skips): (&Narrow, bool)| {
        end += padded(n_codes);
        PanelColumn {
            feature,
            bins: end - padded(n_codes)..end,
            skipped: skips.then_some(commonest),
        }
    };
    (columns.map(place).collect(), end)
}

fn dense_panel(bundles: &[Bundle]) -> Panel {
    let (columns, n_bins) =
        lay_out(bundles.iter().flat_map(|bundle| {
            bundle.members.iter().map(|column| (column, bundle.members.len() > 1))
        }));
    let mut first_bins = columns.iter().map(|column| column.bins.start);
    let groups = even_shares(bundles, bundles.len().div_ceil(MAX_DENSE_COLUMNS));
    let blocks = groups.map(|group| Block::new(group, &mut first_bins)).collect();
    Panel { storage: Storage::Dense { blocks, n_narrow: columns.len() }, columns, n_bins }
}

fn sparse_panel(narrow: &[Narrow], n_rows: usize) -> Panel {
    let (columns, n_bins) = lay_out(narrow.iter().map(|column| (column, true)));
    // Each row's end at first, which filling it backwards turns into its start.
    let mut starts = vec![0u32; n_rows + 1];
    for column in narrow {
        if let Codes::U8(bytes) = column.codes {
            let pairs = starts.iter_mut().zip(bytes);
            pairs.for_each(|(length, &byte)| *length += u32::from(byte != column.commonest));
        } else {
            column.for_each_other(|row, _| starts[row] += 1);
        }
    }
    (1..starts.len()).for_each(|row| starts[row] += starts[row - 1]);
    let mut bins = vec![0; starts[starts.len() - 1] as usize];
    for (column, place) in narrow.iter().zip(&columns).rev() {
        column.for_each_other(|row, byte| {
            starts[row] -= 1;
            bins[starts[row] as usize] = place.bins.start as u16 + u16::from(byte);
        });
    }
    Panel { columns, n_bins, storage: Storage::Sparse(SparseRows { starts, bins }) }
}
