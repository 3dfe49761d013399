//! Bringing data into the cache before it is needed.

const LINE: usize = 64;

/// Reads through `items` in order, if that is cheaper than `n_reads` scattered reads of them.
#[inline]
pub fn warm<T: Copy>(items: &[T], n_reads: usize) {
    // Memory delivers about this many lines in order in the time of one out of order.
    const STREAMING_ADVANTAGE: usize = 8;

    if size_of_val(items) / LINE < n_reads * STREAMING_ADVANTAGE {
        for item in items.iter().step_by((LINE / size_of::<T>()).max(1)) {
            std::hint::black_box(*item);
        }
    }
}

/// Asks for `items[index]` without waiting for it. An index out of range does no harm.
#[inline(always)]
pub(super) fn prefetch<T>(items: &[T], index: usize) {
    let _address = items.as_ptr().wrapping_add(index);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing that the program can see, and never faults.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(_address.cast());
    }
}
