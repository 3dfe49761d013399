//! Columns coded as small integers that keep the order of their cells.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::bins::Edges;
use super::ranks::{rank_by_sorting, rank_few, rank_short};
use super::tall::bin_together;
use super::{Binning, Coarse, FeatureKind, Key, SparseCodes, Table};
use crate::error::{Result, ensure};
use crate::kernels::{CodeRange, Cpu, Lanes, MAX_SHORT, RowSet};
use crate::limits::MAX_ROWS;
use crate::memory::ensure_room;
use crate::parallel::Control;

/// A factor of up to this many levels has few: all their subsets can be tried, and trusted.
pub const FEW_LEVELS: usize = 10;
/// The keys that one thread holds while it codes a table, unless a single column has more.
const MAX_KEYS_AT_ONCE: usize = 1 << 18;
/// The rows read from one column before the next.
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
    /// See [`CodedTable::coarsen`].
    pub coarse: Option<Coarse>,
}

impl CodedColumn {
    fn new(kind: FeatureKind, cells: &[Key], binning: Option<Binning>, cpu: Cpu) -> Self {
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

    /// The same codes as [`Self::new`] gives, unless the column has to be binned, from the `cells`
    /// of the listed `rows`.
    fn sparse(rows: Vec<u32>, mut cells: Vec<Key>) -> Self {
        cells.push(Key::of_number(0.0));
        let (mut codes, keys) = rank_by_sorting(&cells);
        let usual = codes.pop().expect("the zero's code");
        let stored = Codes::Sparse(SparseCodes { rows, codes, usual });
        Self::of_codes(FeatureKind::Ordered, stored, &keys)
    }

    /// Replaces a sparse column's values by the bins of its `dense` form.
    fn bin_like(&mut self, dense: Self) {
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

    /// The highest of the `codes` whose key is at most `limit`, as that of the first is.
    #[inline]
    pub fn last_code_up_to(&self, limit: Key, codes: Range<u32>) -> u32 {
        // The keys are mostly out of the cache, so each step probes several, whose waits overlap.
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

/// A training table, coded once for all trees.
pub struct CodedTable {
    /// The columns, in the table's order.
    pub columns: Vec<CodedColumn>,
    /// The number of rows, at least 1.
    pub n_rows: usize,
    /// The instruction set that works on it.
    pub cpu: Cpu,
}

impl CodedTable {
    /// Codes the columns of `table` in parallel.
    pub fn new(table: &Table, control: &Control) -> Result<Self> {
        Self::with_bins(table, None, control)
    }

    /// As [`Self::new`], but merges values as `binning` says.
    pub fn with_bins(table: &Table, binning: Option<Binning>, control: &Control) -> Result<Self> {
        let (n_rows, cpu) = (table.n_rows(), Cpu::current()?);
        ensure!(
            (1..=MAX_ROWS).contains(&n_rows),
            "a fit needs from 1 to {MAX_ROWS} rows, not {n_rows}"
        );
        // Each thread ranks a column in about 40 bytes a row. Most codes take one or two.
        let workspace = 40 * n_rows * rayon::current_num_threads().min(table.kinds().len());
        ensure_room(table.n_stored_cells().saturating_mul(2).saturating_add(workspace))?;
        let binned = bin_together(table, binning, cpu, control)?;
        let others = Vec::from_iter((0..binned.len()).filter(|&feature| binned[feature].is_none()));
        // Neighbours in a row share cache lines, so as many as fit the budget are read together.
        let budget =
            (MAX_KEYS_AT_ONCE / n_rows).min(others.len() / (2 * rayon::current_num_threads()));
        let together = if table.is_by_rows() { budget.clamp(1, 16) } else { 1 };
        let code = |cells: &mut Vec<Key>, features: &[usize]| {
            let sparse =
                table.listed(features[0]).map(|(rows, cells)| CodedColumn::sparse(rows, cells));
            let needs_bins = |column: &CodedColumn| {
                binning.is_some_and(|binning| column.n_values() > binning.max_bins)
            };
            if sparse.as_ref().is_some_and(|column| !needs_bins(column)) {
                return Ok(Vec::from_iter(sparse));
            }
            if n_rows >= 1 << 16 {
                ensure_room(48 * n_rows)?;
            }
            cells.resize(together * n_rows, Key::MISSING);
            for start in (0..n_rows).step_by(RUN) {
                control.check()?;
                for (&feature, cells) in features.iter().zip(cells.chunks_mut(n_rows)) {
                    table.read_keys(feature, start..n_rows.min(start + RUN), &mut cells[start..]);
                }
            }
            let columns = features.iter().zip(cells.chunks(n_rows));
            let mut columns = columns.map(|(&feature, cells)| {
                CodedColumn::new(table.kinds()[feature], cells, binning, cpu)
            });
            let Some(mut sparse) = sparse else { return Ok(columns.collect()) };
            sparse.bin_like(columns.next().expect("a group has a column"));
            Ok(vec![sparse])
        };
        let groups: Vec<_> =
            others.par_chunks(together).map_init(Vec::new, code).collect::<Result<_>>()?;
        let mut others = groups.into_iter().flatten();
        let columns =
            binned.into_iter().filter_map(|column| column.or_else(|| others.next())).collect();
        Ok(Self { columns, n_rows, cpu })
    }
}
