//! Groups of columns that are stored row by row and added up together.

use std::borrow::Cow;
use std::ops::Range;

use rayon::prelude::*;

use crate::data::{CodedColumn, CodedTable, Codes};
use crate::kernels::{MAX_DENSE_COLUMNS, SCREEN_LANES, SparseRows, with_huge_pages};

/// A listed cell costs about as much as three dense ones.
const MAX_SPARSE_SHARE: f64 = 0.3;
/// A sparse panel's histogram stays within the second-level cache.
const MAX_SPARSE_BINS: usize = 1 << 15;
/// Each row of a sparse panel costs a mispredicted branch, as much as this many dense cells.
const MIN_SPARSE_COLUMNS: usize = 24;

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
    /// The stored code of most rows.
    pub commonest: u8,
}

pub(super) enum Storage {
    /// Rows × columns.
    Dense(Vec<u8>),
    /// Each row's bins, except the columns' commonest.
    Sparse(SparseRows),
    /// One column of too many values for a histogram. Each node ranks those that it has.
    Loose,
    /// Such a column with a histogram all the same, because other processes add to it.
    Long,
}

/// A column whose codes fit a byte.
struct Narrow<'a> {
    feature: usize,
    codes: &'a Codes,
    n_bins: usize,
    commonest: u8,
    n_others: usize,
}

/// The panels of all columns that are not constant.
pub fn panels(table: &CodedTable) -> Vec<Panel> {
    let narrow = (0..table.columns.len()).into_par_iter().filter_map(|f| Narrow::new(table, f));
    let (mut sparse, mut dense): (Vec<_>, Vec<_>) = narrow
        .filter(|column| column.n_others > 0)
        .partition(|column| column.n_others as f64 <= MAX_SPARSE_SHARE * table.n_rows as f64);
    if sparse.len() < MIN_SPARSE_COLUMNS {
        dense.append(&mut sparse);
    }

    // Threads share the root by panels, so each gets as many. No result depends on the grouping.
    let (fewest, n_threads) =
        (dense.len().div_ceil(MAX_DENSE_COLUMNS), rayon::current_num_threads());
    let n_dense = if fewest > n_threads { fewest.next_multiple_of(n_threads) } else { fewest };
    let even_share =
        |index: usize| &dense[index * dense.len() / n_dense..(index + 1) * dense.len() / n_dense];
    let mut panels: Vec<Panel> = (0..n_dense)
        .into_par_iter()
        .map(|index| dense_panel(even_share(index), table.n_rows))
        .collect();

    let (mut n_bins, mut n_cells) = (0, 0);
    let fits = |_: &Narrow, next: &Narrow| {
        (n_bins, n_cells) = (n_bins + next.n_bins, n_cells + next.n_others);
        let fits = n_bins <= MAX_SPARSE_BINS && n_cells <= i32::MAX as usize;
        if !fits {
            (n_bins, n_cells) = (0, 0);
        }
        fits
    };
    let groups: Vec<&[Narrow]> = sparse.chunk_by(fits).collect();
    panels.par_extend(groups.into_par_iter().map(|group| sparse_panel(group, table.n_rows)));

    let is_loose = |&feature: &usize| n_codes(&table.columns[feature]) > 0x100;
    panels.extend((0..table.columns.len()).filter(is_loose).map(|feature| Panel {
        columns: vec![PanelColumn { feature, bins: 0..0, commonest: 0 }],
        n_bins: 0,
        storage: Storage::Loose,
    }));
    panels
}

/// Panels that depend only on the columns' codes, so that processes can add their histograms.
pub fn panels_for_peers(table: &CodedTable) -> Vec<Panel> {
    let features = 0..table.columns.len();
    let narrow = Vec::from_iter(features.clone().filter_map(|feature| Narrow::new(table, feature)));
    let long =
        features.filter(|&feature| n_codes(&table.columns[feature]) > 0x100).map(|feature| {
            let n_bins = n_codes(&table.columns[feature]).next_multiple_of(SCREEN_LANES);
            Panel {
                columns: vec![PanelColumn { feature, bins: 0..n_bins, commonest: 0 }],
                n_bins,
                storage: Storage::Long,
            }
        });
    narrow
        .chunks(MAX_DENSE_COLUMNS)
        .map(|group| dense_panel(group, table.n_rows))
        .chain(long)
        .collect()
}

fn n_codes(column: &CodedColumn) -> usize {
    column.keys.len() - column.offset as usize
}

impl<'a> Narrow<'a> {
    fn new(table: &'a CodedTable, feature: usize) -> Option<Self> {
        let column = Some(&table.columns[feature]).filter(|column| n_codes(column) <= 0x100)?;
        let (commonest, n_others) = match &column.stored {
            Codes::Sparse(sparse) => (sparse.usual as u8, sparse.rows.len()),
            Codes::U8(bytes) => {
                // A code that dominates the column almost surely dominates a sample of it.
                let mut counts = [0u32; 256];
                let sample = bytes.iter().step_by(bytes.len().div_ceil(512));
                sample.for_each(|&byte| counts[usize::from(byte)] += 1);
                let commonest = (0..n_codes(column)).max_by_key(|&code| counts[code])? as u8;
                (
                    commonest,
                    bytes.iter().map(|&byte| u32::from(byte != commonest)).sum::<u32>() as usize,
                )
            }
            _ => return None,
        };
        let n_bins = n_codes(column).next_multiple_of(SCREEN_LANES);
        Some(Self { feature, codes: &column.stored, n_bins, commonest, n_others })
    }

    /// Calls `visit` with each row that lacks the commonest code, and its code.
    #[inline]
    fn for_each_other(&self, mut visit: impl FnMut(usize, u8)) {
        let mut check = |row, byte| {
            if byte != self.commonest {
                visit(row, byte);
            }
        };
        match self.codes {
            Codes::Sparse(sparse) => sparse
                .rows
                .iter()
                .zip(&sparse.codes)
                .for_each(|(&row, &code)| check(row as usize, code as u8)),
            Codes::U8(bytes) => bytes.iter().enumerate().for_each(|(row, &byte)| check(row, byte)),
            _ => unreachable!("the column is narrow"),
        }
    }

    fn bytes(&self, n_rows: usize) -> Cow<'a, [u8]> {
        if let Codes::U8(bytes) = self.codes {
            return Cow::Borrowed(bytes);
        }
        let mut bytes = vec![self.commonest; n_rows];
        self.for_each_other(|row, byte| bytes[row] = byte);
        Cow::Owned(bytes)
    }
}

fn lay_out(columns: &[Narrow]) -> (Vec<PanelColumn>, usize) {
    let mut end = 0;
    let place = |&Narrow { feature, n_bins, commonest, .. }: &Narrow| {
        end += n_bins;
        PanelColumn { feature, bins: end - n_bins..end, commonest }
    };
    (columns.iter().map(place).collect(), end)
}

fn dense_panel(narrow: &[Narrow], n_rows: usize) -> Panel {
    const RUN: usize = 1024;

    let width = narrow.len();
    let bytes = Vec::from_iter(narrow.iter().map(|column| column.bytes(n_rows)));
    let mut matrix = with_huge_pages(n_rows * width);
    matrix.par_chunks_mut(RUN * width).enumerate().for_each(|(run, rows)| {
        for (position, column) in bytes.iter().enumerate() {
            let pairs = rows.chunks_exact_mut(width).zip(&column[run * RUN..]);
            pairs.for_each(|(row, &byte)| row[position] = byte);
        }
    });
    let (columns, n_bins) = lay_out(narrow);
    Panel { columns, n_bins, storage: Storage::Dense(matrix) }
}

fn sparse_panel(narrow: &[Narrow], n_rows: usize) -> Panel {
    let (columns, n_bins) = lay_out(narrow);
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
