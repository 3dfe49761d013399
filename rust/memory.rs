//! Refusing work that the memory cannot hold. A failed allocation would end the process.

use std::fs::read_to_string;

use crate::error::{Error, Result};

/// Smaller needs are not worth reading the system's figures for.
const LARGE: usize = 256 << 20;

/// Fails unless `bytes` more could be allocated and filled. Nothing is kept.
pub(crate) fn ensure_room(bytes: usize) -> Result<()> {
    let mut probe = Vec::<u8>::new();
    let fits = probe.try_reserve_exact(bytes).is_ok() && is_backed(bytes);
    // Or the compiler may drop the allocation, and take it to have worked.
    std::hint::black_box(probe);
    if fits { Ok(()) } else { Err(Error::OutOfMemory(bytes)) }
}

/// A `rows` × `columns` buffer of default values, or an error where `vec!` would abort.
pub(crate) fn try_buffer<T: Clone + Default>(rows: usize, columns: usize) -> Result<Vec<T>> {
    let len = rows.saturating_mul(columns);
    let (mut buffer, bytes) = (Vec::new(), len.saturating_mul(size_of::<T>()));
    if !is_backed(bytes) || buffer.try_reserve_exact(len).is_err() {
        return Err(Error::OutOfMemory(bytes));
    }
    buffer.resize(len, T::default());
    Ok(buffer)
}

/// Linux grants memory that it does not have, and kills the process that then fills it.
fn is_backed(bytes: usize) -> bool {
    let of_machine = || {
        let figures = read_to_string("/proc/meminfo").ok()?;
        let kibibytes =
            |name: &str| figures.split_once(name)?.1.split_whitespace().next()?.parse().ok();
        Some((kibibytes("SwapFree:").unwrap_or(0usize) + kibibytes("MemAvailable:")?) * 1024)
    };
    let of_container = || read_to_string("/sys/fs/cgroup/memory.max").ok()?.trim().parse().ok();
    bytes < LARGE
        || [of_machine(), of_container()].into_iter().flatten().all(|limit: usize| bytes <= limit)
}
