//! Refusing work that the memory cannot hold. A failed allocation would end the process.

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use super::error::{Error, Result};

/// Smaller needs are not worth reading the system's figures for.
const LARGE: usize = 64 << 20;

/// Fails unless `bytes` more could be allocated and filled. Nothing is kept.
pub(crate) fn ensure_room(bytes: usize) -> Result<()> {
    let mut probe = Vec::<u8>::new();
    let fits = probe.try_reserve_exact(bytes).is_ok() && is_backed(bytes);
    // Without this the compiler may remove the unused allocation, and assume that it succeeded.
    std::hint::black_box(probe);
    if fits { Ok(()) } else { Err(Error::OutOfMemory(bytes)) }
}

/// A `rows` × `columns` buffer of default values, or an error where `vec!` would abort.
pub(crate) fn try_buffer<T: Clone + Default>(rows: usize, columns: usize) -> Result<Vec<T>> {
    try_filled(T::default(), rows, columns)
}

/// The same, with `value` in every cell.
pub(crate) fn try_filled<T: Clone>(value: T, rows: usize, columns: usize) -> Result<Vec<T>> {
    let (mut buffer, len) = (Vec::new(), rows.saturating_mul(columns));
    try_reserve(&mut buffer, len)?;
    buffer.resize(len, value);
    Ok(buffer)
}

/// Makes room for `count` more items, or fails where `push` would abort.
#[inline]
pub(crate) fn try_reserve<T>(buffer: &mut Vec<T>, count: usize) -> Result<()> {
    if buffer.capacity() - buffer.len() >= count {
        return Ok(());
    }
    // At least doubling the buffer keeps many small additions linear in time.
    let added = count.max(buffer.len());
    let bytes = added.saturating_mul(size_of::<T>());
    let fits = is_backed(bytes) && buffer.try_reserve_exact(added).is_ok();
    if fits { Ok(()) } else { Err(Error::OutOfMemory(bytes)) }
}

/// Linux grants memory that it does not have, and kills the process that then fills it.
fn is_backed(bytes: usize) -> bool {
    bytes < LARGE || available_bytes().is_none_or(|available| bytes as u64 <= available)
}

/// What is left on the machine and in this process's control groups, if the system says.
fn available_bytes() -> Option<u64> {
    let (mut system, pid) = (System::new().ok()?, sysinfo::get_current_pid().ok()?);
    system.refresh_memory();
    let own_figures = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, own_figures);
    // A group's `free_memory` counts cached files as in use, though the kernel would drop them.
    let in_group = system.process(pid).and_then(|process| process.cgroup_limits());
    let in_group = in_group.map_or(u64::MAX, |group| group.total_memory.saturating_sub(group.rss));
    let on_machine = system.available_memory() + system.free_swap();
    (system.total_memory() > 0).then_some(on_machine.min(in_group))
}
