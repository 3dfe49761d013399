//! One column, coded as small integers that keep the order of its cells.

use std::ops::Range;
use std::sync::Arc;

use super::bins::{Binning, Edges};
use super::key::Key;
use super::ranks::{rank_by_sorting, rank_few, rank_short};
use super::sparse::SparseCodes;
use super::table::FeatureKind;
use crate::kernels::{CodeRange, Cpu, Lanes, MAX_SHORT, RowSet};

/// Up to this many levels, every subset of a factor can be tried, and the best is unlikely to win
/// by chance.
pub const FEW_LEVELS: usize = 10;
/// The cells that are binned at a time.
const RUN: usize = 256;

/// A column's stored codes, in the narrowest integer that holds them.
#[expect(missing_docs, reason = "the variants are their element types")]
pub enum Codes {
    U8(Vec<u8>),
    U16(Vec<u16>),
    U32(Vec<u32>),
    Sparse(SparseCodes),
}

impl Codes {
    fn narrowest(ranks: Vec<u32>, n_codes: usize) -> Self {
        match n_codes {
            ..=0x100 => Self::U8(ranks.iter().map(|&rank| rank as u8).collect()),
            0x101..=0x1_0000 => Self::U16(ranks.iter().map(|&rank| rank as u16).collect()),
            _ => Self::U32(ranks),
        }
    }
}

/// Evaluates `$body` with `$slice` bound to the stored codes, compiled once per width.
macro_rules! with_codes {
    ($codes:expr, $slice:ident => $body:expr, $sparse:pat => $otherwise:expr) => {
        match $codes {
            $crate::data::Codes::U8($slice) => $body,
            $crate::data::Codes::U16($slice) => $body,
            $crate::data::Codes::U32($slice) => $body,
            $crate::data::Codes::Sparse($sparse) => $otherwise,
        }
    };
}
pub(crate) use with_codes;

/// A column in which code 0 means missing and the other codes count its distinct keys upwards.
pub struct CodedColumn {
    /// How the column is split.
    pub kind: FeatureKind,
    /// Each row's code less `offset`.
    pub stored: Codes,
    /// 1 if no cell is missing, so that 256 distinct values still fit in a byte; otherwise 0.
    pub offset: u32,
    /// The key of each code: a value, or the upper edge of a bin.
    pub keys: Arc<[Key]>,
    /// Whether codes stand for bins, so that only their keys can be thresholds.
    pub is_binned: bool,
    /// For a column of many values, a second and coarser coding, if the fit asked for one.
    pub coarse: Option<Coarse>,
}

/// A column's codes grouped in buckets of equal size, so that each fits a byte.
///
/// A large node needs no finer view, and reads a half or a quarter of the memory.
pub struct Coarse {
    /// Each row's bucket. Missing cells have bucket 0.
    pub bytes: Vec<u8>,
    /// The number of codes in a bucket.
    pub run: u32,
}

impl CodedColumn {
    pub(super) fn new(
        kind: FeatureKind,
        cells: &[Key],
        binning: Option<Binning>,
        cpu: Cpu,
    ) -> Self {
        let binning = binning.filter(|_| kind == FeatureKind::Ordered);
        let n_present = |keys: &[Key]| keys.len() - usize::from(keys[0] == Key::MISSING);
        let few = rank_few(cells)
            .filter(|(_, keys)| binning.is_none_or(|binning| n_present(keys) <= binning.max_bins));
        if few.is_none()
            && let Some(edges) = binning.and_then(|binning| binning.edges(cells))
        {
            return Self::binned(cells, Edges::new(edges, cells.contains(&Key::MISSING)), cpu);
        }
        if cells.len() <= MAX_SHORT {
            let mut keys = [Key::MISSING; MAX_SHORT];
            let (ranks, n_keys) = rank_short(cells, &mut keys, cpu);
            return Self::of_codes(kind, Codes::U8(ranks), &keys[..n_keys]);
        }
        let (ranks, keys) = few.unwrap_or_else(|| rank_by_sorting(cells));
        Self::from_ranks(kind, ranks, keys)
    }

    /// A sparse column, from the `cells` of the listed `rows`. Its codes are those that
    /// [`Self::new`] gives without bins.
    pub(super) fn sparse(rows: Vec<u32>, mut cells: Vec<Key>) -> Self {
        cells.push(Key::of_number(0.0));
        let (mut codes, keys) = rank_by_sorting(&cells);
        let usual = codes.pop().expect("the zero's code");
        let stored = Codes::Sparse(SparseCodes { rows, codes, usual });
        Self::of_codes(FeatureKind::Ordered, stored, &keys)
    }

    /// Replaces a sparse column's values by the bins of its `dense` form.
    pub(super) fn bin_like(&mut self, dense: Self) {
        if let (Codes::Sparse(sparse), true) = (&mut self.stored, dense.is_binned) {
            let bin = |code: u32| {
                let key = self.keys[(code + self.offset) as usize];
                dense.keys.partition_point(|&edge| edge < key) as u32 - dense.offset
            };
            sparse.codes.iter_mut().chain([&mut sparse.usual]).for_each(|code| *code = bin(*code));
            (self.keys, self.offset, self.is_binned) = (dense.keys, dense.offset, true);
        }
    }

    /// The cells in these bins.
    pub(super) fn binned(cells: &[Key], edges: Edges, cpu: Cpu) -> Self {
        let (mut ranks, mut numbers) = (vec![0; cells.len()], [0.0; RUN]);
        for (cells, ranks) in cells.chunks(RUN).zip(ranks.chunks_mut(RUN)) {
            numbers.iter_mut().zip(cells).for_each(|(to, &key)| *to = key.number());
            edges.find_bins(cpu, &numbers[..cells.len()], ranks);
        }
        Self::of_bins(Codes::narrowest(ranks, edges.keys.len()), edges)
    }

    pub(super) fn of_bins(stored: Codes, edges: Edges) -> Self {
        Self { is_binned: true, ..Self::of_codes(FeatureKind::Ordered, stored, &edges.keys) }
    }

    pub(super) fn from_ranks(kind: FeatureKind, ranks: Vec<u32>, keys: Vec<Key>) -> Self {
        Self::of_codes(kind, Codes::narrowest(ranks, keys.len()), &keys)
    }

    fn of_codes(kind: FeatureKind, stored: Codes, keys: &[Key]) -> Self {
        let is_complete = keys[0] != Key::MISSING;
        let keys = std::iter::once(&Key::MISSING)
            .chain(&keys[usize::from(!is_complete)..])
            .copied()
            .collect();
        Self { kind, stored, offset: is_complete.into(), keys, is_binned: false, coarse: None }
    }

    /// The highest of the `codes` whose key is at most `limit`. The first of them must qualify.
    #[inline]
    pub fn last_code_up_to(&self, limit: Key, codes: Range<u32>) -> u32 {
        // The keys are mostly out of the cache, so each step of the search reads several at once,
        // and their waits for memory overlap.
        const WAYS: usize = 8;

        let (mut last, mut keys) =
            (codes.start as usize, &self.keys[codes.start as usize + 1..codes.end as usize]);
        while keys.len() >= WAYS {
            let step = keys.len() / WAYS;
            let passed = step * (1..WAYS).filter(|way| keys[way * step - 1] <= limit).count();
            (last, keys) = (last + passed, &keys[passed..][..keys.len() - (WAYS - 1) * step]);
        }
        (last + keys.iter().filter(|&&key| key <= limit).count()) as u32
    }

    /// The number of distinct values, missing aside.
    #[inline]
    pub fn n_values(&self) -> usize {
        self.keys.len() - 1
    }

    /// Whether it is a factor with so many levels that some will differ by chance.
    #[inline]
    pub fn has_many_levels(&self) -> bool {
        self.kind != FeatureKind::Ordered && self.n_values() > FEW_LEVELS
    }

    /// Every code, from that of missing rows up.
    #[inline]
    pub fn all_codes(&self) -> Range<u32> {
        0..self.keys.len() as u32
    }

    /// The number of codes that `stored` can hold.
    #[inline]
    pub fn n_stored_codes(&self) -> usize {
        self.keys.len() - self.offset as usize
    }

    /// Collects the codes of `rows`.
    #[inline]
    pub fn gather(&self, cpu: Cpu, rows: &RowSet, codes: &mut Lanes) -> CodeRange {
        with_codes!(&self.stored, stored => cpu.gather(stored, self.offset, rows, codes), sparse => {
            let listed = sparse.rows.iter().zip(&sparse.codes).map(|(&row, &code)| (row, code + self.offset));
            rows.gather_sparse(listed, sparse.usual + self.offset, codes)
        })
    }
}
