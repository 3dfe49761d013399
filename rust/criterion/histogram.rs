//! Adding a node's rows to the bins of a histogram.

use std::ops::Range;

use crate::kernels::{ByteHistograms, MAX_BYTE_COLUMNS, add_parts};

/// With more sums in a bin than this, the fixed-size histograms for bytes would be too large.
const MAX_BYTE_WIDTH: usize = 64;

/// A column of bytes, and the bins that its bytes stand for.
#[derive(Clone)]
pub struct ByteBins<'a> {
    /// One for each row of the table.
    pub bytes: &'a [u8],
    /// The bin of byte 0, and those that follow.
    pub bins: Range<usize>,
}

/// The bins that a node's rows fall in.
#[derive(Clone, Copy)]
pub enum BinIndices<'a> {
    /// One for each row.
    Listed(&'a [u32]),
    /// These rows, each of which falls in one bin for each of the columns.
    Bytes(&'a [u32], &'a [ByteBins<'a>]),
    /// Each bin has the rows at these positions. The other rows are in none.
    Picked(&'a [&'a [u32]]),
}

impl BinIndices<'_> {
    /// The number of times that [`Self::for_each`] calls.
    pub fn count(self) -> usize {
        match self {
            Self::Listed(bin_indices) => bin_indices.len(),
            Self::Bytes(rows, columns) => rows.len() * columns.len(),
            Self::Picked(bins) => bins.iter().map(|positions| positions.len()).sum(),
        }
    }

    /// Calls `visit` with each of a row's bins, and the row's item.
    #[inline]
    pub fn for_each<T: Copy>(self, items: &[T], mut visit: impl FnMut(usize, T)) {
        match self {
            Self::Listed(bin_indices) => {
                bin_indices.iter().zip(items).for_each(|(&bin, &item)| visit(bin as usize, item));
            }
            Self::Bytes(rows, columns) => {
                for ByteBins { bytes, bins } in columns {
                    let bin = |row: u32| bins.start + usize::from(bytes[row as usize]);
                    rows.iter().zip(items).for_each(|(&row, &item)| visit(bin(row), item));
                }
            }
            Self::Picked(bins) => {
                for (bin, positions) in bins.iter().enumerate() {
                    positions.iter().for_each(|&position| visit(bin, items[position as usize]));
                }
            }
        }
    }
}

/// Bins × width sums.
#[derive(Default)]
pub(super) struct Histogram<const PARTS: usize> {
    pub cells: Vec<[f64; PARTS]>,
    by_bytes: ByteHistograms<PARTS>,
}

impl<const PARTS: usize> Histogram<PARTS> {
    /// Starts anew with `n_bins` bins of `width` sums, and adds an item for each row. `entry` says
    /// which of its bin's sums an item adds to, and what it adds.
    #[inline]
    pub fn fill<T: Copy>(
        &mut self,
        n_bins: usize,
        width: usize,
        bin_indices: BinIndices,
        items: &[T],
        entry: impl Fn(T) -> (usize, [f64; PARTS]),
    ) {
        let shape = Shape { width, copies: copies_for(n_bins * width * PARTS, bin_indices) };
        self.cells.clear();
        self.cells.resize(n_bins * width, [0.0; PARTS]);
        match bin_indices {
            BinIndices::Bytes(rows, columns) if width <= MAX_BYTE_WIDTH => {
                self.add_bytes(shape, rows, columns, items, entry);
            }
            BinIndices::Picked(bins) if width == 1 => {
                for (cell, positions) in self.cells.iter_mut().zip(bins) {
                    let items = positions.iter().map(|&position| entry(items[position as usize]).1);
                    *cell = items.fold(*cell, add_parts);
                }
            }
            _ => self.add_one_by_one(shape, bin_indices, items, entry),
        }
    }

    #[inline]
    fn add_bytes<T: Copy>(
        &mut self,
        Shape { width, copies }: Shape,
        rows: &[u32],
        columns: &[ByteBins],
        items: &[T],
        entry: impl Fn(T) -> (usize, [f64; PARTS]),
    ) {
        let mut bytes = [[].as_slice(); MAX_BYTE_COLUMNS];
        bytes.iter_mut().zip(columns).for_each(|(bytes, column)| *bytes = column.bytes);
        let entries = rows.iter().zip(items).enumerate().map(move |(turn, (&row, &item))| {
            let (sum, added) = entry(item);
            (row, sum * copies + (turn & (copies - 1)), added)
        });
        self.by_bytes.add(&bytes[..columns.len()], width * copies, entries);
        for layer in 0..width * copies {
            for (column, ByteBins { bins, .. }) in columns.iter().enumerate() {
                let own = self.cells[bins.start * width..bins.end * width].chunks_exact_mut(width);
                let sum = layer >> copies.ilog2();
                self.by_bytes.drain(layer, column, own.map(|sums| &mut sums[sum]));
            }
        }
    }

    #[inline]
    fn add_one_by_one<T: Copy>(
        &mut self,
        Shape { width, copies }: Shape,
        bin_indices: BinIndices,
        items: &[T],
        entry: impl Fn(T) -> (usize, [f64; PARTS]),
    ) {
        let size = self.cells.len();
        self.cells.resize(size * copies, [0.0; PARTS]);
        let (cells, mut turn) = (self.cells.as_mut_slice(), 0);
        bin_indices.for_each(items, |bin, item| {
            let (sum, added) = entry(item);
            let cell = &mut cells[(turn & (copies - 1)) * size + bin * width + sum];
            (*cell, turn) = (add_parts(*cell, added), turn + 1);
        });
        let (first, others) = cells.split_at_mut(size);
        for copy in (1..copies).map(|copy| &others[(copy - 1) * size..]) {
            first.iter_mut().zip(copy).for_each(|(cell, &added)| *cell = add_parts(*cell, added));
        }
    }
}

#[derive(Clone, Copy)]
struct Shape {
    /// The sums in each bin.
    width: usize,
    /// See [`copies_for`].
    copies: usize,
}

/// How many copies of a histogram of `size` numbers the rows are added to in turn: a power of two.
///
/// An addition to a cell has to wait for the previous one to that cell, and copies put other
/// additions between the two. Merging the copies pays only if there are several rows to a cell.
#[inline]
fn copies_for(size: usize, bin_indices: BinIndices) -> usize {
    const ADDITIONS_IN_FLIGHT: usize = 12;
    const FIRST_LEVEL_CACHE: usize = 3 << 10;

    let n_columns = if let BinIndices::Bytes(_, columns) = bin_indices { columns.len() } else { 1 };
    let affordable = (bin_indices.count() / 3).min(FIRST_LEVEL_CACHE);
    let fits =
        |copies: &usize| copies * size <= affordable && copies * n_columns <= ADDITIONS_IN_FLIGHT;
    [8, 4, 2].into_iter().find(fits).unwrap_or(1)
}
