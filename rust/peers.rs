//! Other processes that grow the same booster on other rows.
//!
//! All take the same steps, and wherever a step adds up rows, they add up each other's sums too.

use crate::error::{Result, ensure};
use crate::kernels::Sums;

type Exchange<T> = Box<dyn Fn(Vec<T>) -> Result<Vec<T>> + Send + Sync>;

/// The caller's way to add a list to those of the other processes. All must get the same bits.
pub struct Peers {
    /// For words, which wrap round.
    pub words: Exchange<u64>,
    /// For floats.
    pub floats: Exchange<f64>,
    /// A hash of each training row. Rows are drawn by it, so that it does not matter where they lie.
    pub row_keys: Vec<u64>,
}

impl Peers {
    /// Replaces each of the sums in `lists` by its total over all processes.
    pub fn add_sums<S: Sums>(&self, lists: &mut [Vec<S>]) -> Result<()> {
        let own = lists.iter_mut().flatten().flat_map(S::words).map(|word| *word).collect();
        let totals = exchange(&self.words, own)?;
        lists
            .iter_mut()
            .flatten()
            .flat_map(S::words)
            .zip(totals)
            .for_each(|(word, total)| *word = total);
        Ok(())
    }
}

/// Replaces each number by its sum over all processes, if there are others.
pub fn add_up(peers: Option<&Peers>, numbers: &mut [f64]) -> Result<()> {
    if let Some(peers) = peers {
        numbers.copy_from_slice(&exchange(&peers.floats, numbers.to_vec())?);
    }
    Ok(())
}

/// The quotient of a sum and a weight, each taken over all processes.
pub fn mean(peers: Option<&Peers>, mut sum_and_weight: [f64; 2]) -> Result<f64> {
    add_up(peers, &mut sum_and_weight)?;
    Ok(sum_and_weight[0] / sum_and_weight[1])
}

fn exchange<T>(exchange: &Exchange<T>, own: Vec<T>) -> Result<Vec<T>> {
    let len = own.len();
    let sums = exchange(own)?;
    ensure!(sums.len() == len, "the processes of a shared fit are out of step");
    Ok(sums)
}
