//! A buffer that vector code can read in whole vectors.

pub(super) const LANES: usize = 8;

/// One `u32` per row of a node, padded to whole vectors with copies of the last row's value.
///
/// The copies change no minimum or maximum, so kernels need no separate code for the tail.
#[derive(Default)]
pub struct Lanes {
    vectors: Vec<[u32; LANES]>,
    len: usize,
}

impl Lanes {
    /// The values, without padding.
    #[inline]
    pub fn as_slice(&self) -> &[u32] {
        &self.vectors.as_flattened()[..self.len]
    }

    /// Replaces the contents with `convert` of each value in `source`.
    #[inline(always)]
    pub fn map_from(&mut self, source: &Self, convert: impl Fn(u32) -> u32) {
        let targets = self.resize(source.len).as_flattened_mut();
        for (target, &value) in targets.iter_mut().zip(source.vectors().as_flattened()) {
            *target = convert(value);
        }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(super) fn vectors(&self) -> &[[u32; LANES]] {
        &self.vectors[..self.len.div_ceil(LANES)]
    }

    /// Sets the length and returns the vectors, with stale contents, for the caller to fill.
    #[inline]
    pub(super) fn resize(&mut self, len: usize) -> &mut [[u32; LANES]] {
        self.len = len;
        let n_vectors = len.div_ceil(LANES);
        if self.vectors.len() < n_vectors {
            self.vectors.resize(n_vectors, [0; LANES]);
        }
        &mut self.vectors[..n_vectors]
    }
}
