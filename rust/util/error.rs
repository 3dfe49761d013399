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
    /// A fit or a result needs this many more bytes than are at hand.
    #[error(
        "this needs about {} MB more memory than it has so far, which is not available; \
         use fewer rows, columns or classes, or fewer or smaller trees",
        .0.div_ceil(1_000_000)
    )]
    OutOfMemory(usize),
    /// A file could not be read or written.
    #[error(transparent)]
    Io(#[from] std::io::Error),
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
            return Err($crate::util::error::Error::Invalid(format!($($message)+)));
        }
    };
}
pub(crate) use ensure;
