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

/// Replaces each number by its mean over all processes, each with its own `weights`.
pub fn average(
    peers: Option<&Peers>,
    numbers: &mut [f64],
    weights: impl Fn(usize) -> f64,
) -> Result<()> {
    if peers.is_some() {
        let weighted = |(index, number)| [weights(index) * number, weights(index)];
        let mut pairs = Vec::from_iter(numbers.iter().copied().enumerate().map(weighted));
        add_up(peers, pairs.as_flattened_mut())?;
        numbers.iter_mut().zip(pairs).for_each(|(number, [sum, weight])| *number = sum / weight);
    }
    Ok(())
}

fn exchange<T>(exchange: &Exchange<T>, own: Vec<T>) -> Result<Vec<T>> {
    let len = own.len();
    let sums = exchange(own)?;
    ensure!(sums.len() == len, "the processes of a shared fit are out of step");
    Ok(sums)
}
