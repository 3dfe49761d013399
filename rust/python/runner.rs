//! Running long work without the GIL, while Python still sees Ctrl-C and progress.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use pyo3::prelude::*;

use super::pools::{Workload, pool};
use crate::util::error::{Error, Result};
use crate::util::parallel::Control;

const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Runs `work` on a pool sized by `n_jobs`. Meanwhile the calling thread handles signals, and tells
/// `progress` the number of steps done. An exception from either stops the work.
pub fn run_watched<T: Send>(
    py: Python,
    n_jobs: Option<isize>,
    workload: Workload,
    progress: Option<&Py<PyAny>>,
    work: impl FnOnce(&Control) -> Result<T> + Send,
) -> PyResult<T> {
    // The caller is a user's function that the core itself has called, so it is already on a pool.
    // Waiting for that pool from one of its own threads could hang.
    if rayon::current_thread_index().is_some() {
        return Ok(py.detach(|| work(&Control::default()))?);
    }
    // The pool is taken while attached to Python. That keeps another thread from forking while this
    // one holds the pools' lock, which the child could then never take.
    let pool = pool(n_jobs, workload)?;
    let control = &Control::default();
    let poll = |py: Python| -> PyResult<()> {
        py.check_signals()?;
        progress.map_or(Ok(()), |report| report.call1(py, (control.steps_done(),)).map(drop))
    };
    py.detach(|| {
        let (sender, receiver) = channel();
        pool.in_place_scope(|scope| {
            scope.spawn(move |_| drop(sender.send(work(control))));
            loop {
                match receiver.recv_timeout(POLL_INTERVAL) {
                    Ok(result) => return Ok(result?),
                    // The work panicked, and the scope will pass that on.
                    Err(RecvTimeoutError::Disconnected) => return Err(Error::Interrupted.into()),
                    Err(RecvTimeoutError::Timeout) => {
                        Python::attach(poll).inspect_err(|_| control.cancel())?;
                    }
                }
            }
        })
    })
}

/// Runs a query of a fitted model, as [`run_watched`] does.
pub fn run<T: Send>(
    py: Python,
    n_jobs: Option<isize>,
    work: impl FnOnce(&Control) -> Result<T> + Send,
) -> PyResult<T> {
    run_watched(py, n_jobs, Workload::Query, None, work)
}

/// As [`run`], but work that should take fewer `nanoseconds` than waking a pool does runs on the
/// calling thread.
pub fn run_sized<T: Send>(
    py: Python,
    n_jobs: Option<isize>,
    nanoseconds: usize,
    work: impl FnOnce(&Control) -> Result<T> + Send,
) -> PyResult<T> {
    // Work this short holds up other threads less than handing over the GIL would hold up this one.
    const MIN_TO_DETACH: usize = 5000;
    const MIN_FOR_POOL: usize = 80_000;

    match nanoseconds {
        ..MIN_TO_DETACH => Ok(work(&Control::default())?),
        MIN_TO_DETACH..MIN_FOR_POOL => Ok(py.detach(|| work(&Control::default()))?),
        _ => run(py, n_jobs, work),
    }
}
