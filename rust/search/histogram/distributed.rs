//! Adding up histograms over the processes of a distributed fit.

use crate::kernels::GradHess;
use crate::util::all_reduce::AllReduce;
use crate::util::error::Result;

/// Replaces each bin of `histograms` by its total over all processes, in one exchange.
pub fn all_reduce_histograms<S: GradHess>(
    all_reduce: &AllReduce,
    histograms: &mut [Vec<S>],
) -> Result<()> {
    let own = histograms.iter_mut().flatten().flat_map(S::words).map(|word| *word).collect();
    let totals = all_reduce.sum_words(own)?;
    let words = histograms.iter_mut().flatten().flat_map(S::words);
    words.zip(totals).for_each(|(word, total)| *word = total);
    Ok(())
}
