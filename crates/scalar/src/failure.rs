//! How evaluating an expression fails.

use arrow::error::ArrowError;
use datafusion_common::DataFusionError;

/// An error that a row's values cause.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Failure(pub(crate) String);

pub(crate) type Outcome<T> = Result<T, Failure>;

macro_rules! fail {
    ($($message:tt)*) => { return Err($crate::failure::Failure(format!($($message)*))) };
}
pub(crate) use fail;

impl From<ArrowError> for Failure {
    fn from(error: ArrowError) -> Self {
        Self(error.to_string())
    }
}

impl From<DataFusionError> for Failure {
    fn from(error: DataFusionError) -> Self {
        Self(error.message().into_owned())
    }
}

impl From<Failure> for DataFusionError {
    fn from(failure: Failure) -> Self {
        Self::Execution(failure.0)
    }
}
