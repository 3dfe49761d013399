//! A list that vector code can write in whole vectors.

/// Row ids or positions. Vector code writes whole vectors, so there is spare room after the end.
#[derive(Default)]
pub struct RowList {
    ids: Vec<u32>,
    len: usize,
}

impl RowList {
    /// The ids.
    #[inline]
    pub fn as_slice(&self) -> &[u32] {
        &self.ids[..self.len]
    }

    /// Removes them.
    #[inline]
    pub fn clear(&mut self) {
        self.len = 0;
    }

    /// Appends some.
    #[inline]
    pub fn extend(&mut self, ids: impl Iterator<Item = u32>) {
        self.ids.truncate(self.len);
        self.ids.extend(ids);
        self.len = self.ids.len();
    }

    /// Gives `fill` this much `room` at the end, and appends as many ids as it says that it wrote.
    #[inline]
    pub(super) fn append(&mut self, room: usize, fill: impl FnOnce(&mut [u32]) -> usize) {
        let end = self.len + room;
        if self.ids.len() < end {
            self.ids.resize(end, 0);
        }
        self.len += fill(&mut self.ids[self.len..end]);
    }
}
