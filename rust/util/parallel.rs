//! Cancellation, and parallel work whose results are used in a fixed order.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rayon::prelude::*;

use super::error::{Error, Result};
use super::memory::try_buffer;

/// Lets another thread watch and stop a long call.
#[derive(Default)]
pub struct Control {
    cancelled: AtomicBool,
    steps_done: AtomicUsize,
}

impl Control {
    /// Asks the call to return [`Error::Interrupted`] soon.
    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    /// Fails once the call has been cancelled.
    #[inline]
    pub fn check(&self) -> Result<()> {
        if self.cancelled.load(Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    }

    /// Records finished steps, such as trees.
    pub fn advance(&self, steps: usize) {
        self.steps_done.fetch_add(steps, Relaxed);
    }

    /// The number of steps finished so far.
    pub fn steps_done(&self) -> usize {
        self.steps_done.load(Relaxed)
    }
}

/// Runs `produce` on every index in parallel, and hands the results to `consume` in index order.
///
/// Indices are claimed in order, so only about one result per thread waits for its turn.
pub fn for_each_ordered<T: Send>(
    indices: Range<usize>,
    produce: impl Fn(usize) -> Result<T> + Sync,
    consume: impl FnMut(T) -> Result<()> + Send,
) -> Result<()> {
    let unclaimed = AtomicUsize::new(indices.start);
    let in_order = Mutex::new((indices.start, BTreeMap::new(), consume));
    let stop = |_: &Error| unclaimed.store(indices.end, Relaxed);
    let work = |_| loop {
        let index = unclaimed.fetch_add(1, Relaxed);
        if index >= indices.end {
            return Ok(());
        }
        let result = produce(index).inspect_err(stop)?;
        let (next, waiting, consume) =
            &mut *in_order.lock().unwrap_or_else(PoisonError::into_inner);
        waiting.insert(index, result);
        while let Some(result) = waiting.remove(next) {
            consume(result).inspect_err(stop)?;
            *next += 1;
        }
    };
    (0..rayon::current_num_threads().min(indices.len())).into_par_iter().try_for_each(work)
}

/// An `n_rows` × `width` matrix, which `fill` computes in runs of up to `longest` rows. Its first
/// argument is a buffer that it may reuse.
///
/// Threads are used only when this is called from within a pool, so that a caller with a few rows
/// need not wake one.
pub fn fill_by_rows<T: Clone + Default + Send, S: Default>(
    n_rows: usize,
    width: usize,
    longest: usize,
    fill: impl Fn(&mut S, Range<usize>, &mut [T]) -> Result<()> + Sync,
) -> Result<Vec<T>> {
    let mut output = try_buffer(n_rows, width)?;
    if output.is_empty() {
        return Ok(output);
    }
    let in_pool = rayon::current_thread_index().is_some();
    let n_threads = if in_pool { rayon::current_num_threads() } else { 1 };
    let length = n_rows.div_ceil(n_rows.div_ceil(longest).next_multiple_of(n_threads));

    let run = |scratch: &mut S, (index, output): (usize, &mut [T])| {
        fill(scratch, index * length..index * length + output.len() / width, output)
    };
    if in_pool {
        output.par_chunks_mut(length * width).enumerate().try_for_each_init(S::default, run)?;
    } else {
        let mut scratch = S::default();
        output
            .chunks_mut(length * width)
            .enumerate()
            .try_for_each(|part| run(&mut scratch, part))?;
    }
    Ok(output)
}

/// Buffers that tasks borrow and give back, so that a fit does not allocate them anew each time.
#[derive(Default)]
pub struct BufferPool<T>(Mutex<Vec<T>>);

impl<T: Default> BufferPool<T> {
    /// A buffer with stale contents, or a new one.
    pub fn take(&self) -> T {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).pop().unwrap_or_default()
    }

    /// Keeps a buffer for later.
    pub fn give(&self, buffer: T) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(buffer);
    }
}

/// A scratch value for each thread of the current pool, which stays in that thread's cache.
pub struct PerThread<T>(Vec<Mutex<T>>);

impl<T> PerThread<T> {
    /// Makes the values.
    pub fn new(make: impl Fn() -> T) -> Self {
        Self((0..rayon::current_num_threads()).map(|_| Mutex::new(make())).collect())
    }

    /// This thread's value. Start no parallel work while holding it: this thread could pick up a
    /// task that needs the same value, and would wait for itself.
    pub fn own(&self) -> MutexGuard<'_, T> {
        self.own_first().next().expect("a pool has a thread")
    }

    /// Every thread's value in turn, starting with this thread's. Hold only one at a time.
    pub fn own_first(&self) -> impl Iterator<Item = MutexGuard<'_, T>> {
        let (earlier, later) =
            self.0.split_at(rayon::current_thread_index().unwrap_or(0) % self.0.len());
        later
            .iter()
            .chain(earlier)
            .map(|value| value.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_arrive_in_index_order() {
        let mut seen = Vec::new();
        let uneven = |index: usize| {
            std::thread::sleep(std::time::Duration::from_micros(index as u64 * 37 % 200));
            Ok(index)
        };
        let keep = |index| {
            seen.push(index);
            Ok(())
        };
        rayon::ThreadPoolBuilder::new()
            .num_threads(7)
            .build()
            .unwrap()
            .install(|| for_each_ordered(3..200, uneven, keep))
            .unwrap();
        assert_eq!(seen, (3..200).collect::<Vec<_>>());
    }

    #[test]
    fn an_error_ends_the_work() {
        let fail_at_five = |index| if index == 5 { Err(Error::Interrupted) } else { Ok(index) };
        let result = for_each_ordered(0..1000, fail_at_five, |index| {
            assert!(index < 5);
            Ok(())
        });
        std::assert_matches!(result, Err(Error::Interrupted));
    }
}
