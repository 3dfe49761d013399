//! Adding a node's rows to the bins of a histogram.

use std::ops::Range;

use crate::kernels::{ByteCells, MAX_BYTE_COLUMNS, add_parts};

/// Wider rows of sums would make the layers for bytes too large.
const MAX_BYTE_WIDTH: usize = 64;

/// The bins that a node's rows fall in.
#[derive(Clone, Copy)]
pub enum Slots<'a> {
    /// One for each row.
    Listed(&'a [u32]),
    /// For these rows, one in each column of bytes. A column's range has a bin for each byte.
    Bytes(&'a [u32], &'a [(&'a [u8], Range<usize>)]),
    /// Each bin has the rows at these positions. The other rows are in none.
    Picked(&'a [&'a [u32]]),
}

impl Slots<'_> {
    /// The number of times that [`Self::for_each`] calls.
    pub fn count(self) -> usize {
        match self {
            Self::Listed(slots) => slots.len(),
            Self::Bytes(rows, columns) => rows.len() * columns.len(),
            Self::Picked(bins) => bins.iter().map(|positions| positions.len()).sum(),
        }
    }

    /// Calls `visit` with each of a row's bins, and the row's item.
    #[inline]
    pub fn for_each<T: Copy>(self, items: &[T], mut visit: impl FnMut(usize, T)) {
        match self {
            Self::Listed(slots) => {
                slots.iter().zip(items).for_each(|(&slot, &item)| visit(slot as usize, item));
            }
            Self::Bytes(rows, columns) => {
                for (bytes, bins) in columns {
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
pub(super) struct Tally<const PARTS: usize> {
    pub cells: Vec<[f64; PARTS]>,
    by_bytes: ByteCells<PARTS>,
}

impl<const PARTS: usize> Tally<PARTS> {
    /// Starts anew. `entry` says which of its bin's sums an item adds to, and what.
    #[inline]
    pub fn fill<T: Copy>(
        &mut self,
        (n_bins, width): (usize, usize),
        (slots, items): (Slots, &[T]),
        entry: impl Fn(T) -> (usize, [f64; PARTS]),
    ) {
        let (size, copies) = (n_bins * width, copies_for(n_bins * width * PARTS, slots));
        self.cells.clear();
        self.cells.resize(size, [0.0; PARTS]);
        match slots {
            Slots::Bytes(rows, columns) if width <= MAX_BYTE_WIDTH => {
                let mut bytes = [[].as_slice(); MAX_BYTE_COLUMNS];
                bytes.iter_mut().zip(columns).for_each(|(bytes, column)| *bytes = column.0);
                let entries =
                    rows.iter().zip(items).enumerate().map(move |(turn, (&row, &item))| {
                        let (sum, added) = entry(item);
                        (row, sum * copies + (turn & (copies - 1)), added)
                    });
                self.by_bytes.add((&bytes[..columns.len()], width * copies), entries);
                for layer in 0..width * copies {
                    for (column, (_, bins)) in columns.iter().enumerate() {
                        let own = self.cells[bins.start * width..bins.end * width]
                            .chunks_exact_mut(width);
                        let sum = layer >> copies.ilog2();
                        self.by_bytes.drain((layer, column), own.map(|sums| &mut sums[sum]));
                    }
                }
            }
            Slots::Picked(bins) if width == 1 => {
                for (cell, positions) in self.cells.iter_mut().zip(bins) {
                    let items = positions.iter().map(|&position| entry(items[position as usize]).1);
                    *cell = items.fold(*cell, add_parts);
                }
            }
            _ => {
                self.cells.resize(size * copies, [0.0; PARTS]);
                let (cells, mut turn) = (self.cells.as_mut_slice(), 0);
                slots.for_each(items, |bin, item| {
                    let (sum, added) = entry(item);
                    let cell = &mut cells[(turn & (copies - 1)) * size + bin * width + sum];
                    (*cell, turn) = (add_parts(*cell, added), turn + 1);
                });
                let (first, others) = cells.split_at_mut(size);
                for copy in (1..copies).map(|copy| &others[(copy - 1) * size..]) {
                    first
                        .iter_mut()
                        .zip(copy)
                        .for_each(|(cell, &added)| *cell = add_parts(*cell, added));
                }
            }
        }
    }
}

/// How many copies of a histogram of `size` numbers take turns: a power of two.
///
/// Consecutive additions to one cell wait for each other, unless several others come between.
/// Copies pay for their merging once there are several rows to a cell.
#[inline]
fn copies_for(size: usize, slots: Slots) -> usize {
    const ADDITIONS_IN_FLIGHT: usize = 12;
    const FIRST_LEVEL_CACHE: usize = 3 << 10;

    let n_columns = if let Slots::Bytes(_, columns) = slots { columns.len() } else { 1 };
    let affordable = (slots.count() / 3).min(FIRST_LEVEL_CACHE);
    let fits =
        |copies: &usize| copies * size <= affordable && copies * n_columns <= ADDITIONS_IN_FLIGHT;
    [8, 4, 2].into_iter().find(fits).unwrap_or(1)
}
