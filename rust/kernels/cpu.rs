//! The choice of instruction set.

use std::sync::LazyLock;

use fearless_simd::{Level, dispatch};

use crate::util::error::{Error, Result};

const OVERRIDE: &str = "HORNBEAM_SIMD";

/// An instruction set that this machine can run. The vector kernels are its methods.
#[derive(Clone, Copy, Debug)]
pub struct Cpu(pub(super) Level);

impl Cpu {
    /// The instruction set named by `HORNBEAM_SIMD`, or else the best one available.
    pub fn current() -> Result<Self> {
        static CHOSEN: LazyLock<std::result::Result<Cpu, String>> = LazyLock::new(|| {
            let Ok(wanted) = std::env::var(OVERRIDE) else { return Ok(Cpu(Level::new())) };
            let (names, cpus): (Vec<_>, Vec<_>) = Cpu::available().into_iter().unzip();
            let position = names.iter().position(|name| *name == wanted);
            position.map(|position| cpus[position]).ok_or_else(|| {
                format!("{OVERRIDE} is {wanted:?}, but this machine runs only {names:?}")
            })
        });
        CHOSEN.clone().map_err(Error::Invalid)
    }

    /// Runs plain loops with these instructions at the compiler's disposal. Only code inlined
    /// into `work`, which must itself be `#[inline(always)]`, gains by it.
    #[inline]
    pub fn vectorize<T>(self, work: impl FnOnce() -> T) -> T {
        dispatch!(self.0, _ => work())
    }

    /// Every instruction set that this machine can run, by name, from the plainest up.
    pub fn available() -> Vec<(&'static str, Self)> {
        let levels = [
            ("portable", Some(Level::baseline())),
            #[cfg(target_arch = "x86_64")]
            ("sse4.2", Level::new().as_sse4_2().map(Level::Sse4_2)),
            #[cfg(target_arch = "x86_64")]
            ("avx2", Level::new().as_avx2().map(Level::Avx2)),
            #[cfg(target_arch = "x86_64")]
            ("avx512", Level::new().as_avx512().map(Level::Avx512)),
        ];
        levels.into_iter().filter_map(|(name, level)| Some((name, Self(level?)))).collect()
    }
}
