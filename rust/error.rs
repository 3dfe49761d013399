//! The ways in which a call can fail.

/// Why a call failed. Messages are written for the end user.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The data or the settings cannot be used.
    #[error("{0}")]
    Invalid(String),
    /// The bytes are not a model that this version can read.
    #[error("cannot load the model: {0}")]
    Format(String),
    /// A result is too large for the memory at hand.
    #[error("cannot allocate {0} bytes; work on fewer rows at a time")]
    OutOfMemory(usize),
    /// A function that the caller supplied failed.
    #[error(transparent)]
    Callback(Box<dyn std::error::Error + Send + Sync>),
    /// The caller asked the work to stop.
    #[error("interrupted")]
    Interrupted,
}

/// A result with this crate's error.
pub type Result<T> = std::result::Result<T, Error>;

/// Returns [`Error::Invalid`] with the formatted message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::Error::Invalid(format!($($message)+)));
        }
    };
}
pub(crate) use ensure;

/// A `rows` × `columns` buffer of default values, or an error where `vec!` would abort.
pub(crate) fn try_buffer<T: Clone + Default>(rows: usize, columns: usize) -> Result<Vec<T>> {
    let len = rows.saturating_mul(columns);
    let mut buffer = Vec::new();
    buffer
        .try_reserve_exact(len)
        .map_err(|_| Error::OutOfMemory(len.saturating_mul(size_of::<T>())))?;
    buffer.resize(len, T::default());
    Ok(buffer)
}
