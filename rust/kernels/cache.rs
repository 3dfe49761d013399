//! Bringing data into the cache before it is needed.

const LINE: usize = 64;
/// How many rows ahead to prefetch.
pub(super) const AHEAD: usize = 48;

/// Calls `visit` with each of `rows`. Some rows earlier it calls `prefetch_row` with the same row,
/// so that its data is in the cache by then.
#[inline(always)]
pub fn for_each_ahead(rows: &[u32], prefetch_row: impl Fn(usize), mut visit: impl FnMut(usize)) {
    let later = rows.get(AHEAD..).unwrap_or_default();
    for (&row, &later) in rows.iter().zip(later) {
        prefetch_row(later as usize);
        visit(row as usize);
    }
    for &row in &rows[later.len()..] {
        visit(row as usize);
    }
}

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

/// Starts loading `items[index]` into the cache. An index out of range does no harm.
#[inline(always)]
pub fn prefetch<T>(items: &[T], index: usize) {
    let _address = items.as_ptr().wrapping_add(index);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing that the program can see, and never faults.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(_address.cast());
    }
}

/// Starts loading a short slice into the cache.
#[inline(always)]
pub fn prefetch_all<T>(items: &[T]) {
    let per_line = (LINE / size_of::<T>()).max(1);
    (0..items.len().div_ceil(per_line)).for_each(|line| prefetch(items, line * per_line));
    prefetch(items, items.len().wrapping_sub(1));
}

/// `len` default values, in a buffer from [`reserve_huge_pages`].
pub fn with_huge_pages<T: Clone + Default>(len: usize) -> Vec<T> {
    let mut buffer = reserve_huge_pages(len);
    buffer.resize(len, T::default());
    buffer
}

/// An empty buffer with room for `len` values. For a large one it asks Linux for huge pages, which
/// take fewer faults to fill, and make scattered reads miss the page table's cache less often.
pub fn reserve_huge_pages<T>(len: usize) -> Vec<T> {
    #[cfg_attr(not(target_os = "linux"), expect(unused_mut))]
    let mut buffer = Vec::<T>::with_capacity(len);
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 2 << 20;
        let start = buffer.as_mut_ptr().cast::<u8>();
        let skipped = start.align_offset(HUGE_PAGE);
        let length = (len * size_of::<T>()).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
        if length > 0 {
            // SAFETY: the range lies within the allocation, and this advice changes no contents.
            unsafe { libc::madvise(start.add(skipped).cast(), length, libc::MADV_HUGEPAGE) };
        }
    }
    buffer
}
