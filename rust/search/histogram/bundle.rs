//! Feature bundling: columns that share one byte, and so one addition to a histogram for each row.
//!
//! The byte numbers the combinations of codes that occur in the table. So two columns of 16 values
//! fit in one bundle, and so do all the columns of a one-hot code.

use std::borrow::Cow;

use rayon::prelude::*;

use super::byte_column::ByteColumn;

/// A bundle may have one combination for each this many rows. With more, passing each combination's
/// sum on to its columns would cost more than bundling saves.
const ROWS_PER_COMBINATION: usize = 48;
/// A column tries to join this many of the latest bundles.
const OPEN_BUNDLES: usize = 4;
/// Threads take runs of this many columns.
const COLUMNS_PER_RUN: usize = 64;

/// One or more columns that share a byte.
pub(super) struct Bundle<'a> {
    pub members: Vec<ByteColumn<'a>>,
    /// Each row's combination. For a single column, that is its code.
    pub bytes: Cow<'a, [u8]>,
    pub n_combinations: usize,
    /// Combinations × members: their codes. Empty for a single column.
    pub codes: Vec<u8>,
}

impl<'a> Bundle<'a> {
    pub fn of(column: ByteColumn<'a>, n_rows: usize) -> Self {
        Self {
            members: vec![column],
            bytes: column.bytes(n_rows),
            n_combinations: column.n_codes,
            codes: Vec::new(),
        }
    }

    /// Takes in a single column, unless that makes more than `limit` combinations.
    fn join(&mut self, single: &Self, limit: usize) -> bool {
        const UNSEEN: u16 = u16::MAX;

        let n_codes = single.n_combinations;
        if self.n_combinations.max(n_codes) > limit {
            return false;
        }
        let mut numbers = vec![UNSEEN; self.n_combinations * n_codes];
        let (mut bytes, mut pairs) = (vec![0; self.bytes.len()], Vec::new());
        for (byte, (&own, &code)) in bytes.iter_mut().zip(self.bytes.iter().zip(&*single.bytes)) {
            let number = &mut numbers[usize::from(own) * n_codes + usize::from(code)];
            if *number == UNSEEN {
                if pairs.len() == limit {
                    return false;
                }
                *number = pairs.len() as u16;
                pairs.push((own, code));
            }
            *byte = *number as u8;
        }
        let (width, mut codes) = (self.members.len(), Vec::new());
        for &(own, code) in &pairs {
            codes.extend(if width == 1 {
                std::slice::from_ref(&own)
            } else {
                &self.codes[usize::from(own) * width..][..width]
            });
            codes.push(code);
        }
        (self.codes, self.n_combinations) = (codes, pairs.len());
        self.members.extend(&single.members);
        self.bytes = Cow::Owned(bytes);
        true
    }
}

/// The columns in as few bundles as a quick search finds.
pub(super) fn bundle_columns<'a>(columns: &[ByteColumn<'a>], n_rows: usize) -> Vec<Bundle<'a>> {
    let limit = (n_rows / ROWS_PER_COMBINATION).min(256);
    let bundle_run = |columns: &[ByteColumn<'a>]| {
        let (mut open, mut closed) = (Vec::<Bundle>::new(), Vec::new());
        for single in columns.iter().map(|&column| Bundle::of(column, n_rows)) {
            if 2 * single.n_combinations > limit {
                closed.push(single);
            } else if !open
                .iter_mut()
                .rev()
                .take(OPEN_BUNDLES)
                .any(|open| open.join(&single, limit))
            {
                open.push(single);
            }
        }
        open.into_iter().chain(closed)
    };
    columns.par_chunks(COLUMNS_PER_RUN).flat_map_iter(bundle_run).collect()
}
