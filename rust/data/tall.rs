//! Binning the columns of a tall table together, since each of its rows lies together in memory.

use rayon::prelude::*;

use super::bins::{Binning, Edges};
use super::coded_column::{CodedColumn, Codes};
use super::table::{FeatureKind, Table};
use crate::kernels::Cpu;
use crate::util::error::Result;
use crate::util::parallel::Control;

/// Fewer rows stay in the cache from one column to the next.
const MIN_ROWS: usize = 1 << 16;
const ROWS_PER_TASK: usize = 1 << 13;
const RUN: usize = 256;

/// For each feature, its column if a sample shows that it needs bins, and they fit a byte.
pub(super) fn bin_together(
    table: &Table,
    binning: Option<Binning>,
    cpu: Cpu,
    control: &Control,
) -> Result<Vec<Option<CodedColumn>>> {
    let n_rows = table.n_rows();
    let binning = binning
        .filter(|binning| binning.max_bins < 0x100 && n_rows >= MIN_ROWS && table.is_by_rows());
    let start = |(feature, &kind): (usize, &FeatureKind)| {
        let binning =
            binning.filter(|_| kind == FeatureKind::Ordered && control.check().is_ok())?;
        let edges = binning.edges_of_sample(n_rows, |row| table.key(row, feature))?;
        Some((Edges::new(edges, true), vec![0u8; n_rows]))
    };
    let mut columns: Vec<_> = table.kinds().par_iter().enumerate().map(start).collect();

    let mut tasks =
        Vec::from_iter((0..n_rows).step_by(ROWS_PER_TASK).map(|first| (first, Vec::new())));
    for (feature, column) in columns.iter_mut().enumerate() {
        let Some((edges, bytes)) = column else { continue };
        for ((_, parts), bytes) in tasks.iter_mut().zip(bytes.chunks_mut(ROWS_PER_TASK)) {
            parts.push((feature, &*edges, bytes));
        }
    }
    tasks.into_par_iter().filter(|task| !task.1.is_empty()).try_for_each(
        |(first, mut parts)| {
            let (mut cells, mut bins) = ([0.0; RUN], [0; RUN]);
            for start in (first..n_rows.min(first + ROWS_PER_TASK)).step_by(RUN) {
                let rows = start..n_rows.min(start + RUN);
                table.warm(rows.clone(), parts.len());
                for (feature, edges, bytes) in &mut parts {
                    table.read(*feature, rows.clone(), &mut cells, |cell| cell);
                    edges.find_bins(cpu, &cells[..rows.len()], &mut bins);
                    bytes[start - first..]
                        .iter_mut()
                        .zip(&bins)
                        .for_each(|(byte, &bin)| *byte = bin as u8);
                }
            }
            control.check()
        },
    )?;
    let finish = |(edges, bytes): (Edges, _)| CodedColumn::of_bins(Codes::U8(bytes), edges);
    Ok(columns.into_iter().map(|column| column.map(finish)).collect())
}
