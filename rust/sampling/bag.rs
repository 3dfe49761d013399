//! The training rows as one tree sees them.

use crate::data::Targets;
use crate::kernels::{Cpu, lane_sums};

/// One tree's sample of the rows, such as a bootstrap sample.
#[derive(Clone, Copy)]
pub struct Bag<'a> {
    /// The labels and weights of all rows.
    pub targets: &'a Targets,
    /// The number of times that each row was drawn.
    pub counts: &'a [u32],
}

impl Bag<'_> {
    /// The row's weight times the number of its draws.
    #[inline]
    pub fn weight(&self, row: u32) -> f64 {
        let count = f64::from(self.counts[row as usize]);
        self.targets.weights.as_ref().map_or(count, |weights| count * weights[row as usize])
    }

    /// The weight of all draws.
    pub fn total_weight(&self, cpu: Cpu) -> f64 {
        let weights = self.targets.weights.as_deref();
        cpu.vectorize(
            #[inline(always)]
            || lane_sums(self.counts, weights, |count, weight| [f64::from(count) * weight])[0],
        )
    }

    /// The number of draws among `rows`.
    #[inline]
    pub fn count(&self, rows: &[u32]) -> u64 {
        rows.iter().map(|&row| u64::from(self.counts[row as usize])).sum()
    }
}
