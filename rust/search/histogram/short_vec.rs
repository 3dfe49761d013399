//! A list that needs no allocation while it is short.

/// Most lists here have an item for each output of a tree, and so mostly just one.
pub(super) type ShortVec<T> = smallvec::SmallVec<T, 2>;
