//! The thread pools that calls from Python run on.
//!
//! A pool finishes one call's work before it starts on the next. So a call takes an idle pool if
//! there is one, and a query never shares with a fit, which may take minutes.

use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::util::error::{Error, Result};
use crate::util::limits::MAX_THREADS;

/// Further simultaneous calls share these pools, so that the threads do not far outnumber the
/// cores.
const MAX_POOLS_PER_WORKLOAD: usize = 2;

/// How joblib and Dask tell a worker process its share of the machine. It is read once, at import,
/// because a local Dask cluster also sets it in the process that starts the workers.
pub static THREAD_LIMIT: LazyLock<Option<usize>> =
    LazyLock::new(|| std::env::var("OMP_NUM_THREADS").ok()?.parse().ok());

/// What a call uses its pool for.
#[derive(Clone, Copy, PartialEq)]
pub enum Workload {
    Fit,
    /// One worker's part of a distributed fit. It waits for the other parts, so it gets a pool of
    /// its own: on a shared one it could keep them from starting.
    DistributedFit,
    /// Anything that is asked of a fitted model.
    Query,
}

struct CachedPool {
    pool: Arc<ThreadPool>,
    process: u32,
    latest_workload: Workload,
}

impl CachedPool {
    fn n_calls(&self) -> usize {
        Arc::strong_count(&self.pool) - 1
    }
}

/// The threads for `n_jobs`, which counts back from all cores if negative, as in scikit-learn.
/// The default is every core that affinity, quota and [`THREAD_LIMIT`] allow.
fn threads_for(n_jobs: Option<isize>) -> usize {
    let cores = || std::thread::available_parallelism().map_or(1, usize::from);
    let threads = match n_jobs {
        Some(count @ 0..) => count.unsigned_abs(),
        Some(from_end) => (cores() + 1).saturating_sub(from_end.unsigned_abs()),
        None => cores().min(THREAD_LIMIT.unwrap_or(usize::MAX)),
    };
    threads.clamp(1, MAX_THREADS)
}

/// A pool for one call, which counts as busy until the result is dropped.
pub fn pool(n_jobs: Option<isize>, workload: Workload) -> Result<Arc<ThreadPool>> {
    static CACHE: Mutex<Vec<CachedPool>> = Mutex::new(Vec::new());

    let (threads, process) = (threads_for(n_jobs), std::process::id());
    if workload == Workload::DistributedFit {
        return start(threads);
    }
    let mut cache = CACHE.lock().unwrap_or_else(PoisonError::into_inner);
    // A forked child inherits the pools without their threads: even dropping one could hang.
    cache.extract_if(.., |own| own.process != process).for_each(std::mem::forget);
    let has_size = |own: &CachedPool| own.pool.current_num_threads() == threads;
    cache.retain(|own| has_size(own) || own.n_calls() > 0);

    if let Some(idle) = cache.iter_mut().find(|own| own.n_calls() == 0 && has_size(own)) {
        idle.latest_workload = workload;
        return Ok(idle.pool.clone());
    }
    let candidates = || cache.iter().filter(|own| has_size(own) && own.latest_workload == workload);
    let least_busy = candidates().min_by_key(|own| own.n_calls());
    if let Some(shared) = least_busy.filter(|_| candidates().count() >= MAX_POOLS_PER_WORKLOAD) {
        return Ok(shared.pool.clone());
    }
    let pool = start(threads)?;
    cache.push(CachedPool { pool: pool.clone(), process, latest_workload: workload });
    Ok(pool)
}

fn start(threads: usize) -> Result<Arc<ThreadPool>> {
    ThreadPoolBuilder::new()
        .num_threads(threads)
        .thread_name(|index| format!("hornbeam-{index}"))
        .build()
        .map(Arc::new)
        .map_err(|cause| Error::Invalid(format!("cannot start {threads} threads: {cause}")))
}
