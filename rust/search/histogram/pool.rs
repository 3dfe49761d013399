//! Histograms to reuse. Fresh ones would cost page faults in every tree.

use std::collections::BTreeMap;

use crate::kernels::GradHess;
use crate::util::parallel::PerThread;

/// Each thread's spare histograms, by length. There are never more than were once in use together.
pub(super) struct HistogramPool<S>(PerThread<BTreeMap<usize, Vec<Vec<S>>>>);

impl<S: GradHess> HistogramPool<S> {
    pub fn new() -> Self {
        Self(PerThread::new(BTreeMap::new))
    }

    /// An empty histogram.
    pub fn take(&self, len: usize) -> Vec<S> {
        let spare = self.0.own_first().find_map(|mut spares| spares.get_mut(&len)?.pop());
        let mut histogram = spare.unwrap_or_default();
        histogram.clear();
        histogram.resize(len, S::default());
        histogram
    }

    pub fn give(&self, histograms: impl IntoIterator<Item = Vec<S>>) {
        let mut spares = self.0.own();
        for histogram in histograms.into_iter().filter(|histogram| !histogram.is_empty()) {
            spares.entry(histogram.len()).or_default().push(histogram);
        }
    }
}
