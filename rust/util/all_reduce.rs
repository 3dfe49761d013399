//! Sums over the processes of a distributed fit.
//!
//! Every process grows the same booster on its own rows. Wherever the fit adds up rows, each sends
//! its partial sums to an all-reduce and gets the totals back, so all choose the same splits.

use super::error::{Result, ensure};

type Exchange<T> = Box<dyn Fn(Vec<T>) -> Result<Vec<T>> + Send + Sync>;

/// The caller's functions that add a list to those of the other processes, element by element.
/// Every process must get the same bits back.
pub struct AllReduce {
    /// For integers, whose addition wraps round.
    pub words: Exchange<u64>,
    /// For floats.
    pub floats: Exchange<f64>,
}

impl AllReduce {
    /// The sum of each word over all processes.
    pub fn sum_words(&self, own: Vec<u64>) -> Result<Vec<u64>> {
        exchange(&self.words, own)
    }
}

/// Replaces each number by its sum over all processes. In a local fit it does nothing.
pub fn sum_over_processes(all_reduce: Option<&AllReduce>, numbers: &mut [f64]) -> Result<()> {
    if let Some(all_reduce) = all_reduce {
        numbers.copy_from_slice(&exchange(&all_reduce.floats, numbers.to_vec())?);
    }
    Ok(())
}

/// The weighted mean over all processes, from this one's weighted sum and its weight.
pub fn mean_over_processes(all_reduce: Option<&AllReduce>, sum: f64, weight: f64) -> Result<f64> {
    let mut totals = [sum, weight];
    sum_over_processes(all_reduce, &mut totals)?;
    Ok(totals[0] / totals[1])
}

fn exchange<T>(exchange: &Exchange<T>, own: Vec<T>) -> Result<Vec<T>> {
    let len = own.len();
    let sums = exchange(own)?;
    ensure!(sums.len() == len, "the processes of a distributed fit are out of step");
    Ok(sums)
}
