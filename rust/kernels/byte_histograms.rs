//! Building the histograms of several columns of bytes in one pass over the rows.

use super::math::add_parts;

/// The most columns in one pass.
pub const MAX_BYTE_COLUMNS: usize = 8;
/// The padding keeps the same bin of different columns from competing for one set of the cache.
const STRIDE: usize = 256 + 8;

/// Layers × columns × bytes of sums. A layer holds one of the sums that each bin has, such as the
/// weight of one class. The sizes are fixed, so a byte can index them without a bounds check.
#[derive(Default)]
pub struct ByteHistograms<const PARTS: usize>(Vec<[[[f64; PARTS]; STRIDE]; MAX_BYTE_COLUMNS]>);

impl<const PARTS: usize> ByteHistograms<PARTS> {
    /// Adds up `entries`, each of which is a row, a layer and what to add there, in the bins of the
    /// row's bytes.
    pub fn add(
        &mut self,
        columns: &[&[u8]],
        n_layers: usize,
        entries: impl Iterator<Item = (u32, usize, [f64; PARTS])>,
    ) {
        if self.0.len() < n_layers {
            self.0.resize(n_layers, [[[0.0; PARTS]; STRIDE]; MAX_BYTE_COLUMNS]);
        }
        macro_rules! unrolled {
            ($($count:literal)+) => {
                match columns.len() {
                    $($count => self.add_unrolled::<$count>(std::array::from_fn(|k| columns[k]), entries),)+
                    _ => panic!("a pass takes from 1 to {MAX_BYTE_COLUMNS} columns"),
                }
            };
        }
        unrolled!(1 2 3 4 5 6 7 8);
    }

    #[inline(never)]
    fn add_unrolled<const N: usize>(
        &mut self,
        columns: [&[u8]; N],
        entries: impl Iterator<Item = (u32, usize, [f64; PARTS])>,
    ) {
        let (layers, n_rows) = (self.0.as_mut_slice(), columns[0].len());
        assert!(columns.iter().all(|column| column.len() == n_rows));
        for (row, layer, added) in entries {
            assert!((row as usize) < n_rows);
            for (cells, column) in layers[layer].iter_mut().zip(columns) {
                // SAFETY: by the two assertions above.
                let cell = &mut cells[usize::from(unsafe { *column.get_unchecked(row as usize) })];
                *cell = add_parts(*cell, added);
            }
        }
    }

    /// Adds the first cells of one column in one layer to `targets`, leaving zeros.
    #[inline]
    pub fn drain<'a>(
        &mut self,
        layer: usize,
        column: usize,
        targets: impl Iterator<Item = &'a mut [f64; PARTS]>,
    ) {
        for (target, cell) in targets.zip(&mut self.0[layer][column]) {
            *target = add_parts(*target, *cell);
            *cell = [0.0; PARTS];
        }
    }
}
