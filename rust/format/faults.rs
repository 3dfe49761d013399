//! The errors of a file that cannot be read.

use crate::util::error::{Error, Result};

pub(super) fn fault(reason: impl ToString) -> Error {
    Error::Format(reason.to_string())
}

/// The error that names the `part` of the file at fault.
pub(super) fn damage(part: &str) -> Error {
    fault(format!("the file is damaged in {part}"))
}

pub(super) fn require(condition: bool, part: &str) -> Result<()> {
    if condition { Ok(()) } else { Err(damage(part)) }
}

/// Restates what the checks of a live model say as a fault of the file.
pub(super) fn as_damage(error: Error) -> Error {
    match error {
        Error::Invalid(reason) => fault(format!("the file is damaged: {reason}")),
        other => other,
    }
}
